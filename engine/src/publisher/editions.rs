//! Making the editions that grants need between two versions.

use psi_core::{Result, ensure, error};

use super::sweep::sweep;
use crate::context::Context;
use crate::mode::editions::add_editions;
use crate::state::archive::Archive;
use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::edition::Selection;
use crate::state::grant::{Grant, grant_parties};

/// Makes the edition of a grant that is about to be stored, unless it is there.
pub fn provide(context: &Context, dataset: &Dataset, selection: &Selection) -> Result<()> {
    let db = &context.db;
    let name = &dataset.description.dataset;
    if dataset.has_edition(selection) {
        return Ok(());
    }
    db.wait_for_dataset(name, &context.cancel)?;
    let mut current = db.dataset(name)?;
    let has_same_columns = current.recipe.share == dataset.recipe.share && current.id == dataset.id;
    ensure!(has_same_columns, NotReady, "dataset '{name}' was replaced during this call; see psi.datasets");
    ensure!(
        can_make(db, &current, selection)?,
        NotReady,
        "this version of dataset '{name}' was made by an earlier release or by a cluster; run psi.refresh before a grant \
         that is mutual, or that has only some of its columns"
    );
    let made = context.with_threads(|| {
        let in_use: Vec<_> = Selection::all(db, &current)?.iter().map(|other| other.id.to_string()).collect();
        current.editions.retain(|id, _| in_use.contains(id));
        add_editions(context, &mut current, None, std::slice::from_ref(selection))?;
        db.update(name, |stored: Option<Dataset>| {
            let stored = stored.filter(|stored| stored.manifest == current.manifest);
            let stored = stored.ok_or_else(|| error!(Stale, "dataset '{name}' changed during this call"))?;
            Ok(Dataset { editions: current.editions.clone(), ..stored })
        })
    });
    _ = sweep(db, name);
    made.map(drop)
}

/// Seals a partner's columns under new secrets, once it has lost an identity.
pub fn renew_for_partner(context: &Context, partner_name: &str) -> Result<()> {
    let db = &context.db;
    for key in db.keys_where::<Grant>(|(_, holder)| holder == partner_name)? {
        let Some(dataset) = db.get::<Dataset>(grant_parties(&key).0)? else { continue };
        for (name, partner, grant) in db.grants_of(&dataset)? {
            if let Some(selection) =
                Selection::of(&grant, &dataset, &name, &partner).filter(|_| name == partner_name)
            {
                provide(context, &dataset, &selection)?;
            }
        }
    }
    Ok(())
}

/// Adds the editions of the grants in force to a version that is about to be published.
pub(super) fn add_for_grants(
    context: &Context,
    dataset: &mut Dataset,
    continued: Option<&Dataset>,
) -> Result<()> {
    let mut selections = Vec::new();
    for selection in Selection::all(&context.db, dataset)? {
        if can_make(&context.db, dataset, &selection)? {
            selections.push(selection);
        }
    }
    add_editions(context, dataset, continued, &selections)
}

fn can_make(db: &Database, dataset: &Dataset, selection: &Selection) -> Result<bool> {
    Ok(Archive::of(db, dataset)?.ledger().own_copy.is_some()
        && (dataset.recipe.verifiable || !selection.mutual))
}
