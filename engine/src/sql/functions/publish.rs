//! `publish`, `refresh` and `rotate`.

use psi_core::{Result, ensure};

use crate::mode::build::Refresh;
use crate::publisher::versions;
use crate::rows::input::Input;
use crate::sql::call::Call;
use crate::sql::cells::Cell;
use crate::sql::circuit_options::move_period;
use crate::sql::param::Param;
use crate::sql::requests::{self, OnExists};
use crate::sql::work::Work;
use crate::state::database::Database;
use crate::state::dataset::{Changes, Dataset};
use crate::state::recipe::Recipe;

pub fn plan(call: &Call, db: &Database) -> Result<Vec<Input>> {
    Ok(vec![requests::recipe(call, call.required(Param::Source)?, &db.settings)?.input()?])
}

/// A stored source is read as whoever stored it, and a new one as the caller.
pub fn plan_refresh(call: &Call, db: &Database) -> Result<Vec<Input>> {
    let recipe = next_recipe(call, db, &db.dataset(&call.name(Param::Name)?)?)?;
    let stored_by = call.text(Param::Source).is_none().then(|| recipe.owner.clone());
    Ok(vec![Input { stored_by, ..recipe.input()? }])
}

pub fn publish(work: &Work) -> Result<()> {
    let publication =
        requests::publication(&work.call, work.call.required(Param::Source)?, &work.db.settings)?;
    let dataset = match requests::on_exists(&work.call)? {
        OnExists::Refresh => versions::publish_or_refresh(work, publication)?,
        OnExists::Error | OnExists::Replace => versions::publish(work, publication, versions::from_source)?,
    };
    emit(work, &dataset, &[])
}

pub fn refresh(work: &Work) -> Result<()> {
    next_version(work, Refresh::SameSecret)
}

pub fn rotate(work: &Work) -> Result<()> {
    next_version(work, Refresh::NewSecret)
}

/// The row of a version, with `more` before its last four columns.
pub fn emit(work: &Work, dataset: &Dataset, more: &[&dyn Cell]) -> Result<()> {
    let Dataset { description, recipe, rows_read, skipped, filter_bytes, .. } = dataset;
    let version: [&dyn Cell; 6] =
        [&description.dataset, &description.version, rows_read, &dataset.keys(), skipped, filter_bytes];
    let counts = dataset.circuit.unwrap_or_default();
    let last: [&dyn Cell; 4] =
        [&recipe.reveal.name(), &recipe.share_list(), &counts.trimmed_rows, &counts.rows_outside_period];
    work.emit(&[&version, more, &last].concat())
}

fn next_version(work: &Work, refresh: Refresh) -> Result<()> {
    let call = &work.call;
    let db = &work.db;
    let name = call.name(Param::Name)?;
    let max_removed = requests::max_removed(call)?;
    db.lock_dataset(&name)?;
    ensure!(
        plan_refresh(call, db)? == work.inputs,
        Stale,
        "dataset '{name}' was replaced as this call began"
    );
    let old = db.dataset(&name)?;
    let dataset = versions::refresh(work, &old, next_recipe(call, db, &old)?, refresh, max_removed)?;
    let Changes { added, removed, changed } = &dataset.changes;
    emit(work, &dataset, &[added, removed, changed])
}

fn next_recipe(call: &Call, db: &Database, old: &Dataset) -> Result<Recipe> {
    let mut recipe = old.recipe.clone();
    move_period(call, recipe.circuit.as_mut())?;
    Ok(match call.text(Param::Source) {
        Some(source) => Recipe { source: source.to_owned(), owner: db.settings.caller.clone(), ..recipe },
        None => recipe,
    })
}
