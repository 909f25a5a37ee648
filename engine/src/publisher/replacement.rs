//! The rule that a dataset never comes to disclose more under a grant.

use psi_core::{Cancel, Result, ensure};

use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::disclosure::Disclosure;
use crate::state::recipe::Recipe;
use crate::system::file_lock::LockMode;

/// Refuses to replace `old` by a dataset of `recipe` if some partner's grant would then disclose more.
pub fn check_replacement(db: &Database, old: &Dataset, recipe: &Recipe) -> Result<()> {
    let name = &old.description.dataset;
    let mut holders = Vec::new();
    let mut more = String::new();
    for (partner, _, grant) in db.grants_of(old)? {
        ensure!(
            recipe.verifiable || !grant.mutual,
            NotReady,
            "the grant of dataset '{name}' to '{partner}' is mutual, which needs verifiable := true; nothing was changed"
        );
        if let Some(beyond) = grant.disclosure_of(recipe).beyond(&Disclosure::of(&old.recipe)) {
            holders.push(format!("'{partner}'"));
            more = beyond;
        }
    }
    ensure!(
        holders.is_empty(),
        NotReady,
        "dataset '{name}' would disclose more than it did when it was granted: {more}; nothing was changed. \
         Repeat its present options (see psi.datasets), or first psi.revoke the grants of {}",
        holders.join(", ")
    );
    Ok(())
}

/// The same check at the last moment, with no grant under way and none to begin before this call commits.
pub fn check_switch(db: &Database, old: &Dataset, recipe: &Recipe, cancel: &Cancel) -> Result<()> {
    if widening(old, recipe).is_some() {
        lock_grants(db, &old.description.dataset, LockMode::Exclusive, cancel)?;
    }
    check_replacement(db, old, recipe)
}

/// The dataset that a grant is to be made for. It cannot come to disclose more before this call commits.
pub fn hold_for_grant(db: &Database, name: &str, cancel: &Cancel) -> Result<Dataset> {
    let seen = db.dataset(name)?;
    lock_grants(db, name, LockMode::Shared, cancel)?;
    let dataset = db.dataset(name)?;
    ensure!(
        widening(&seen, &dataset.recipe).is_none(),
        NotReady,
        "dataset '{name}' was replaced during this call, and now discloses more; see psi.datasets before you grant it"
    );
    Ok(dataset)
}

fn widening(old: &Dataset, recipe: &Recipe) -> Option<String> {
    Disclosure::of(recipe).beyond(&Disclosure::of(&old.recipe))
}

fn lock_grants(db: &Database, name: &str, mode: LockMode, cancel: &Cancel) -> Result<()> {
    db.lock_name(
        &format!("grants of {name}"),
        mode,
        cancel,
        &format!("granting or replacing dataset '{name}'"),
    )
}
