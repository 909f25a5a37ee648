//! The steps that make a version of a dataset: read the source, mask what is new, encode the parts, store them.
//!
//! A first publication is a refresh from nothing, and a rotation is a refresh that may reuse no masking.

pub mod attachment;
pub mod draft;
mod keeper;
mod losses;
pub mod mask;
mod members;
pub mod parts;
pub mod resume;

use psi_connectors::SIGNATURE_BYTES;
use psi_core::crypto::secret::{Secret, random_id};
use psi_core::dataset::{Description, Form, Manifest, Parameters};
use psi_core::filter::Layout;
use psi_core::key::Rules;
use psi_core::{Digest, Result};

use crate::context::Context;
use crate::state::archive::{Archive, PartChange};
use crate::state::database::Database;
use crate::state::dataset::{Changes, Dataset};
use crate::state::ledger::{LedgerReader, StoredLedger};
use crate::state::recipe::Recipe;

/// A version that is to be made.
pub struct Build<'a> {
    pub name: &'a str,
    pub recipe: Recipe,
    /// The version that the new one takes the place of.
    pub old: Option<&'a Dataset>,
    /// How the new version follows from `old`, unless the dataset starts afresh.
    pub refresh: Option<Refresh>,
    /// The share of `old`'s keys that may be gone.
    pub max_removed: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Refresh {
    SameSecret,
    NewSecret,
}

/// A version whose parts and ledger are stored.
pub struct BuiltVersion {
    pub manifest: Manifest,
    pub ledger: StoredLedger,
    /// Present if the parts follow from those of the version before.
    pub part_changes: Option<Vec<PartChange>>,
    pub rows_read: u64,
    pub skipped: u64,
    pub changes: Changes,
}

impl Build<'_> {
    /// Describes the new version, but for its public key and its date.
    pub fn description(
        &self,
        epoch: String,
        rules: Rules,
        form: Form,
        layout: Layout,
        keys: u64,
    ) -> Description {
        let recipe = &self.recipe;
        Description {
            dataset: self.name.to_owned(),
            epoch,
            version: self.old.map_or(1, |old| old.description.version + 1),
            protocol: recipe.protocol.clone(),
            kind: recipe.kind.clone(),
            parameters: Parameters {
                reveal: recipe.reveal,
                rules,
                fallback: recipe.fallback,
                form,
                fpr: recipe.key_fpr(),
                layout,
                // Only a grant's edition names columns.
                share: Vec::new(),
                public_key: None,
                setup: Vec::new(),
                keys,
                published_at: 0,
            },
        }
    }

    /// Stores the last blobs of a version, and returns the record that would publish it.
    pub fn record(&self, context: &Context, secret: &Secret, built: BuiltVersion) -> Result<Dataset> {
        let db = &context.db;
        let BuiltVersion { manifest, ledger, part_changes, rows_read, skipped, changes } = built;
        let blob = manifest.encode()?;
        let dataset = Dataset {
            id: self.old.map_or_else(random_id, |old| old.id.clone()),
            manifest: Digest::of(&blob),
            // Records that a tag alone opens are served no longer.
            previous: self
                .continued()
                .filter(|old| old.description.parameters.form.records().is_none())
                .map(|old| old.manifest),
            archive: Archive::store(db, &manifest, ledger, self.continued(), part_changes)?,
            secret: db.vault()?.seal_dataset_secret(&manifest.description.epoch, secret)?,
            rows_read,
            skipped,
            changes,
            filter_bytes: manifest.total_bytes() + (blob.len() + SIGNATURE_BYTES) as u64,
            description: manifest.description,
            recipe: self.recipe.clone(),
            revisions: self.recipe.key_spec()?.revisions(),
            circuit: None,
            editions: Default::default(),
        };
        self.check_replaced_keys(context, &dataset, secret)?;
        db.store.put_blob(self.name, dataset.manifest, blob)?;
        Ok(dataset)
    }

    /// The keys that the new version's are compared with.
    pub fn ledger_before<'b>(&'b self, db: &'b Database) -> Result<Option<LedgerReader<'b>>> {
        let open =
            |old: &'b Dataset| Archive::open_ledger(db, old, old.manifest, &old.open_secret(&db.vault()?)?);
        self.before().map(open).transpose()
    }

    /// The version whose keys the new one is compared with.
    fn before(&self) -> Option<&Dataset> {
        self.refresh.and(self.old)
    }

    /// The version whose secret the new one keeps.
    pub fn continued(&self) -> Option<&Dataset> {
        self.old.filter(|_| self.refresh == Some(Refresh::SameSecret))
    }
}
