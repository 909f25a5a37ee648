//! `publish`: from a source to a dataset, switching the pointer last.

use psi_core::{Result, ensure};

use super::datasets::{forget_grants, lock, sweep};
use crate::build::{self, Recipe};
use crate::job::Work;
use crate::records::Dataset;
use crate::{Call, Database, Input};

pub fn plan(call: &Call, db: &Database) -> Result<Vec<Input>> {
    Ok(vec![Recipe::of(call, &db.settings)?.input()?])
}

pub fn publish(work: &mut Work) -> Result<()> {
    let (name, recipe) = (work.call.name("name")?, Recipe::of(&work.call, &work.db.settings)?);
    work.db.keypair()?;
    lock(&work.db, &name)?;
    let old = work.db.get::<Dataset>(&name)?;
    ensure!(
        old.is_none() || work.call.flag("replace")?,
        AlreadyExists,
        "dataset '{name}' already exists; pass replace := true to publish it anew and keep its grants"
    );
    let built = work.with_threads(|work| {
        let version = old.as_ref().map_or(1, |old| old.description.version + 1);
        let dataset = build::version(work, &name, version, recipe)?;
        if old.is_none() {
            forget_grants(&work.db, &name)?;
        }
        work.cancel.check()?;
        work.db.update(&name, |_| Ok(dataset.clone())).map(drop)
    });
    // Whatever this leaves behind goes with the next change.
    _ = sweep(&work.db, &name);
    built?;
    let Dataset { description, rows_read, skipped, filter_bytes, .. } = work.db.dataset(&name)?;
    work.emit(&[
        &name,
        &description.version,
        &rows_read,
        &description.parameters.keys,
        &skipped,
        &filter_bytes,
    ])
}
