//! Publishing, refreshing and removing a dataset. A new version's blobs are stored first, and its pointer last.

use psi_core::policy::Spending;
use psi_core::{Result, ensure, error};
use serde_json::Value;

use super::editions::add_for_grants;
use super::replacement::{check_replacement, check_switch};
use super::sweep::sweep;
use crate::context::Context;
use crate::mode::Mode;
use crate::mode::build::resume::Resume;
use crate::mode::build::{Build, Refresh};
use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::grant::{Grant, grant_parties};
use crate::state::recipe::Recipe;
use crate::state::reports;

/// What a call that publishes a dataset afresh asks for.
pub struct Publication {
    pub name: String,
    pub recipe: Recipe,
    pub replace: bool,
    pub max_removed: f64,
}

/// Stores a version's blobs, and returns the record that would publish them.
pub type Make = fn(&Context, &Build) -> Result<Dataset>;

/// Makes a version from the call's source, in the way of the recipe's mode.
pub fn from_source(context: &Context, build: &Build) -> Result<Dataset> {
    Mode::of(build.recipe.protocol()?, build.recipe.reveal).publish(context, build)
}

/// Takes the name for this call, and gives the dataset that is to be replaced.
pub fn reserve(db: &Database, publication: &Publication) -> Result<Option<Dataset>> {
    let name = &publication.name;
    db.keypair()?;
    db.lock_dataset(name)?;
    let Some(old) = db.get::<Dataset>(name)? else { return Ok(None) };
    ensure!(
        publication.replace,
        AlreadyExists,
        "dataset '{name}' already exists; use psi.refresh, or pass on_exists := 'refresh', or replace := true to publish it anew and keep its grants"
    );
    check_replacement(db, &old, &publication.recipe)?;
    Ok(Some(old))
}

/// Publishes the version that `make` builds, under a new secret key.
pub fn publish(context: &Context, publication: Publication, make: Make) -> Result<Dataset> {
    let old = reserve(&context.db, &publication)?;
    let Publication { name, recipe, max_removed, .. } = publication;
    switch(context, &Build { name: &name, recipe, old: old.as_ref(), refresh: None, max_removed }, make)
}

/// Refreshes the dataset if there is one with the same options, and else publishes it.
pub fn publish_or_refresh(context: &Context, publication: Publication) -> Result<Dataset> {
    let Publication { name, recipe, max_removed, .. } = &publication;
    context.db.lock_dataset(name)?;
    let Some(old) = context.db.get::<Dataset>(name)? else {
        context.db.keypair()?;
        let first =
            Build { name, recipe: recipe.clone(), old: None, refresh: None, max_removed: *max_removed };
        return switch(context, &first, from_source);
    };
    if let Some(option) = recipe.differing_option(&old.recipe) {
        return Err(error!(
            AlreadyExists,
            "dataset '{name}' exists, and differs from this call in its {option}; nothing was changed. Repeat its \
             options (see psi.datasets), or publish it anew with on_exists := 'replace'"
        ));
    }
    refresh(context, &old, recipe.clone(), Refresh::SameSecret, *max_removed)
}

/// Publishes the version that follows `old`, whose name this call has locked.
pub fn refresh(
    context: &Context,
    old: &Dataset,
    mut recipe: Recipe,
    refresh: Refresh,
    max_removed: f64,
) -> Result<Dataset> {
    let db = &context.db;
    recipe.owner = db.store.renamed(&recipe.owner)?;
    // After psi.reset_master_key the old keys cannot be read, and a rotation starts afresh.
    let is_lost = refresh == Refresh::NewSecret && old.open_secret(&db.vault()?).is_err();
    db.keypair()?;
    let refresh = (!is_lost).then_some(refresh);
    let build = Build { name: &old.description.dataset, recipe, old: Some(old), refresh, max_removed };
    switch(context, &build, from_source)
}

/// False if there was no such dataset, which is an error unless `if_exists`.
pub fn unpublish(context: &Context, name: &str, if_exists: bool) -> Result<bool> {
    let db = &context.db;
    db.lock_dataset(name)?;
    let change = context.dataset_change(name);
    let grants = db.keys_where::<Grant>(|(dataset, _)| dataset == name)?;
    let removed = db.remove_audited(name, |old: Option<&Dataset>| {
        let mut terms = old.map_or(Value::Null, Dataset::for_audit);
        terms["grants"] = grants.iter().map(|key| grant_parties(key).1).collect();
        Ok(change.entry(Some(terms), None))
    })?;
    if removed.is_none() && !if_exists {
        db.dataset(name)?;
    }
    forget_grants(db, name)?;
    sweep(db, name)?;
    Resume::forget(db, name)?;
    Ok(removed.is_some())
}

fn switch(context: &Context, build: &Build, make: Make) -> Result<Dataset> {
    let Context { db, cancel, .. } = context;
    let Build { name, old, .. } = *build;
    let switched = context.with_threads(|| {
        // What a killed call left may be what fills the disk.
        _ = sweep(db, name);
        let mut dataset = make(context, build)?;
        match old {
            Some(old) => check_switch(db, old, &dataset.recipe, cancel)?,
            None => forget_grants(db, name)?,
        }
        add_for_grants(context, &mut dataset, build.continued())?;
        // The master key may have been rotated since the secret was sealed.
        dataset.reseal(&db.vault_for_storing(cancel)?)?;
        cancel.check()?;
        Resume::forget(db, name)?;
        let entry =
            context.dataset_change(name).entry(old.map(Dataset::for_audit), Some(dataset.for_audit()));
        db.update_audited(name, |_| Ok((dataset.clone(), entry.clone())))
    });
    // Whatever this leaves behind goes with the next change.
    _ = sweep(db, name);
    switched
}

fn forget_grants(db: &Database, name: &str) -> Result<()> {
    reports::forget_dataset(&db.settings.home, name)?;
    db.remove_where::<Grant>(|(dataset, _)| dataset == name)?;
    db.remove_where::<Spending>(|(dataset, _)| dataset == name)
}
