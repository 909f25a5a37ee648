//! `publish`, `refresh` and `rotate`: each makes a version, and switches the dataset's pointer last.

use psi_core::policy::Terms;
use psi_core::protocol::Reveal;
use psi_core::{Result, ensure};

use super::datasets::{forget_grants, lock, sweep};
use crate::build::{Build, Recipe, Resume, Sequel};
use crate::job::Work;
use crate::records::{Changes, Dataset, grant_parties};
use crate::values::Cell;
use crate::{Call, Database, Input};

const DEFAULT_MAX_REMOVED: f64 = 0.5;

pub fn plan(call: &Call, db: &Database) -> Result<Vec<Input>> {
    Ok(vec![Recipe::of(call, call.required("source")?, &db.settings)?.input()?])
}

/// A stored source is read as whoever stored it, and a new one as the caller.
pub fn plan_sequel(call: &Call, db: &Database) -> Result<Vec<Input>> {
    let recipe = sequel_recipe(call, db, &db.dataset(&call.name("name")?)?);
    Ok(vec![Input {
        stored_by: call.text("source").is_none().then(|| recipe.owner.clone()),
        ..recipe.input()?
    }])
}

pub fn publish(work: &mut Work) -> Result<()> {
    let (name, recipe, old) = prepare(work, work.call.required("source")?)?;
    switch(work, Build { name: &name, recipe, old: old.as_ref(), sequel: None }, |build, work| {
        build.run(work)
    })
}

/// Takes the name for this call, and gives it with the recipe and the dataset that is to be replaced.
pub fn prepare(work: &Work, source: &str) -> Result<(String, Recipe, Option<Dataset>)> {
    let (name, recipe) = (work.call.name("name")?, Recipe::of(&work.call, source, &work.db.settings)?);
    work.db.keypair()?;
    lock(&work.db, &name)?;
    let old = work.db.get::<Dataset>(&name)?;
    ensure!(
        old.is_none() || work.call.flag("replace")?,
        AlreadyExists,
        "dataset '{name}' already exists; use psi.refresh, or pass replace := true to publish it anew and keep its grants"
    );
    if old.is_some() && recipe.reveal != Reveal::Aggregate {
        check_grants(&work.db, &name)?;
    }
    Ok((name, recipe, old))
}

pub fn refresh(work: &mut Work) -> Result<()> {
    sequel(work, true)
}

pub fn rotate(work: &mut Work) -> Result<()> {
    sequel(work, false)
}

/// Grants outlive a replacement, and only an aggregate can keep to their noise and thresholds.
fn check_grants(db: &Database, name: &str) -> Result<()> {
    db.list::<Terms>()?.iter().try_for_each(|(key, terms)| {
        let (dataset, partner) = grant_parties(key);
        ensure!(
            dataset != name || terms.epsilon.or(terms.min_count.filter(|count| *count > 0)).is_none(),
            NotReady,
            "the grant to '{partner}' has epsilon or min_count, which need reveal := 'aggregate'; pass that, or revoke it first"
        );
        Ok(())
    })
}

fn sequel(work: &mut Work, same_secret: bool) -> Result<()> {
    let Work { call, db, .. } = work;
    let (name, max_removed) =
        (call.name("name")?, call.number("max_removed", 0.0..=1.0)?.unwrap_or(DEFAULT_MAX_REMOVED));
    lock(db, &name)?;
    ensure!(plan_sequel(call, db)? == work.inputs, Stale, "dataset '{name}' was replaced as this call began");
    let old = db.dataset(&name)?;
    let recipe = sequel_recipe(call, db, &old);
    switch(
        work,
        Build { name: &name, recipe, old: Some(&old), sequel: Some(Sequel { same_secret, max_removed }) },
        |build, work| build.run(work),
    )
}

fn sequel_recipe(call: &Call, db: &Database, old: &Dataset) -> Recipe {
    let recipe = old.recipe.clone();
    match call.text("source") {
        Some(source) => Recipe { source: source.to_owned(), owner: db.settings.caller.clone(), ..recipe },
        None => recipe,
    }
}

pub fn switch(work: &mut Work, build: Build, make: fn(Build, &mut Work) -> Result<Dataset>) -> Result<()> {
    let (name, is_new, is_sequel) = (build.name, build.old.is_none(), build.sequel.is_some());
    let built = work.with_threads(|work| {
        // What a killed call left may be what fills the disk.
        _ = sweep(&work.db, name);
        let dataset = make(build, work)?;
        if is_new {
            forget_grants(&work.db, name)?;
        }
        work.cancel.check()?;
        Resume::forget(&work.db, name)?;
        work.db.update(name, |_| Ok(dataset.clone())).map(drop)
    });
    // Whatever this leaves behind goes with the next change.
    _ = sweep(&work.db, name);
    built?;
    let Dataset { description, rows_read, skipped, filter_bytes, changes, .. } = work.db.dataset(name)?;
    let Changes { added, removed, changed } = changes;
    let row: [&dyn Cell; 9] = [
        &name,
        &description.version,
        &rows_read,
        &description.parameters.keys,
        &skipped,
        &filter_bytes,
        &added,
        &removed,
        &changed,
    ];
    work.emit(&row[..if is_sequel { 9 } else { 6 }])
}
