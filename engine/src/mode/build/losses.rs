//! Telling a failed load from a change in the data, by the keys that a new version has lost.

use psi_core::crypto::secret::Secret;
use psi_core::dataset::Description;
use psi_core::key::KeySpec;
use psi_core::{Code, Result, ensure};

use super::Build;
use crate::context::Context;
use crate::state::archive::Archive;
use crate::state::dataset::{Changes, Dataset};

const ITEMS_AT_ONCE: usize = 1 << 14;

impl Build<'_> {
    /// Refuses what the numbers of a source's rows and keys already show to be wrong.
    pub fn check_size(&self, rows: u64, keys: u64) -> Result<()> {
        ensure!(
            rows == 0 || keys > 0,
            BadData,
            "none of the source's {rows} rows has a key: key := '{}' is NULL, empty or skipped in all; nothing was \
             changed. Check the column with psi.profile",
            self.recipe.keys.key
        );
        self.check_removed(self.old_keys().saturating_sub(keys))
    }

    /// Completes the changes that lead to a version of `keys` keys, unless too many are gone.
    pub fn with_removed(&self, changes: Changes, keys: u64) -> Result<Changes> {
        let removed = (self.before().map_or(0, Dataset::keys) + changes.added).saturating_sub(keys);
        if self.before().is_some_and(|old| self.has_keys_like(old)) {
            self.check_removed(removed)?;
        }
        Ok(Changes { removed, ..changes })
    }

    fn check_removed(&self, removed: u64) -> Result<()> {
        let old = self.old_keys();
        let limit = self.max_removed;
        ensure!(
            removed as f64 <= limit * old as f64,
            BadData,
            "the source has lost {removed} or more of the dataset's {old} keys, over max_removed ({limit}), which \
             is how a failed load looks; nothing was changed. If it is meant, pass max_removed := 1"
        );
        Ok(())
    }

    /// Holds a replacement to `max_removed` key by key, as a refresh is while it masks.
    ///
    /// Only the sizes can be compared if the keys are of another kind, or if the old ones are damaged.
    pub(super) fn check_replaced_keys(
        &self,
        context: &Context,
        new: &Dataset,
        secret: &Secret,
    ) -> Result<()> {
        let Some(old) = self.old.filter(|_| self.refresh.is_none() && self.max_removed < 1.0) else {
            return Ok(());
        };
        let same_hash = old.protocol()?.foreign.is_some() == new.protocol()?.foreign.is_some();
        if !self.has_keys_like(old) || !same_hash {
            return Ok(());
        }
        match removed_keys(context, old, new, secret) {
            Ok(removed) => self.check_removed(removed),
            Err(error) if matches!(error.code(), Code::Storage | Code::MasterKey) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Whether a row that stays keeps its keys, so that a key that is gone means a row that is.
    fn has_keys_like(&self, old: &Dataset) -> bool {
        let Description { kind, parameters, .. } = &old.description;
        *kind == self.recipe.kind
            && parameters.fallback == self.recipe.fallback
            && KeySpec::of_dataset(kind, &parameters.rules).is_ok()
    }

    fn old_keys(&self) -> u64 {
        self.old.map_or(0, Dataset::keys)
    }
}

fn removed_keys(context: &Context, old: &Dataset, new: &Dataset, new_secret: &Secret) -> Result<u64> {
    let db = &context.db;
    let old_secret = old.open_secret(&db.vault()?)?;
    let mut before = Archive::open_ledger(db, old, old.manifest, &old_secret)?;
    let mut after = Archive::open_ledger(db, new, new.manifest, new_secret)?;
    let mut removed = 0;
    while let items @ [_, ..] = &before.items(ITEMS_AT_ONCE, || context.cancel.check())?[..] {
        for item in items {
            removed += u64::from(after.find(item)?.is_none());
        }
    }
    Ok(removed)
}
