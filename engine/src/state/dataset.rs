//! The record of a published dataset, and reading its blobs.

use std::collections::BTreeMap;

use psi_core::crypto::secret::Secret;
use psi_core::dataset::{Description, Manifest};
use psi_core::key::Rules;
use psi_core::policy::Terms;
use psi_core::registry::Protocol;
use psi_core::{Code, Digest, Result, ensure, error};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::database::Database;
use super::recipe::Recipe;
use super::record::Record;
use super::store::Table;
use super::vault::{Sealed, Vault};

/// The one pointer to a published version: writing it publishes the blobs that it names.
#[derive(Clone, Serialize, Deserialize)]
pub struct Dataset {
    /// Drawn when the name is first published, so that no grant passes to a later dataset of that name.
    #[serde(default)]
    pub id: String,
    pub description: Description,
    pub manifest: Digest,
    /// The manifest before, if that version has the same secret.
    pub previous: Option<Digest>,
    pub archive: Digest,
    pub secret: Sealed,
    pub recipe: Recipe,
    pub rows_read: u64,
    pub skipped: u64,
    pub changes: Changes,
    pub filter_bytes: u64,
    /// The revision of each kind's rules that made its keys. Releases up to 0.2.0 recorded none.
    #[serde(default)]
    pub revisions: Rules,
    #[serde(default)]
    pub circuit: Option<CircuitCounts>,
    /// One for each grant that has shared columns or is mutual, by the id of its selection.
    #[serde(default)]
    pub editions: BTreeMap<String, Edition>,
}

/// A version as one grant's partner gets it. Its fields take the place of the dataset's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Edition {
    pub description: Description,
    pub manifest: Digest,
    pub previous: Option<Digest>,
    pub archive: Digest,
}

/// What only the publisher of a circuit knows of its source.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct CircuitCounts {
    /// The description states a rounded number.
    pub identifiers: u64,
    pub trimmed_rows: u64,
    pub rows_outside_period: u64,
}

/// Keys, since the version before.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Changes {
    pub added: u64,
    pub removed: u64,
    pub changed: u64,
}

impl Record for Dataset {
    const TABLE: Table = Table::Datasets;
}

impl Dataset {
    pub fn protocol(&self) -> Result<&'static Protocol> {
        self.description.protocol()
    }

    pub fn keys(&self) -> u64 {
        self.circuit.map_or(self.description.parameters.keys, |counts| counts.identifiers)
    }

    /// A grant's terms with their defaults. Those follow the dataset, which may be replaced under a grant.
    pub fn terms_in_force(&self, terms: &Terms) -> Terms {
        let reveal = self.description.parameters.reveal;
        self.protocol().map_or_else(|_| terms.clone(), |protocol| protocol.terms_in_force(terms, reveal))
    }

    /// Refuses a query that has pinned a version which is gone. The one before the current one stays for such queries.
    pub fn check_pinned(&self, manifest: Digest) -> Result<()> {
        let is_kept = manifest == self.manifest || Some(manifest) == self.previous;
        ensure!(is_kept, Stale, "dataset '{}' changed during the query", self.description.dataset);
        Ok(())
    }

    pub fn open_secret(&self, vault: &Vault) -> Result<Secret> {
        vault.dataset_secret(&self.description.epoch, &self.secret)
    }

    /// Seals its secret under the newest master key.
    pub fn reseal(&mut self, vault: &Vault) -> Result<()> {
        self.secret = vault.seal_dataset_secret(&self.description.epoch, &self.open_secret(vault)?)?;
        Ok(())
    }

    /// Without the source, whose text may hold keys.
    pub fn for_audit(&self) -> Value {
        let recipe = &self.recipe;
        let mut options = json!({
            "version": self.description.version,
            "keys": self.keys(),
            "key": recipe.keys.key,
            "kind": recipe.kind,
            "fallback": recipe.fallback.name(),
            "reveal": recipe.reveal.name(),
            "protocol": recipe.protocol,
            "share": recipe.share_list(),
            "group_by": recipe.group_by,
            "min_group": recipe.group_by.as_ref().map(|_| recipe.min_group),
        });
        if let Some(circuit) = &recipe.circuit {
            options["sum"] = json!(circuit.outline.sums);
            options["max_value"] = json!(circuit.bound_list());
            options["show_totals"] = json!(circuit.show_totals);
            options["time"] = json!(circuit.outline.time);
        }
        options
    }
}

impl Database {
    pub(crate) fn dataset(&self, name: &str) -> Result<Dataset> {
        let missing =
            || error!(NotFound, "there is no dataset '{name}'; see psi.datasets, or call psi.publish");
        self.get(name)?.ok_or_else(missing)
    }

    /// A blob of a version, which may have been replaced since its record was read.
    pub(crate) fn blob(&self, dataset: &Dataset, digest: Digest) -> Result<Vec<u8>> {
        let name = &dataset.description.dataset;
        if let Some(blob) = self.store.blob(name, digest)? {
            return Ok(blob);
        }
        let has_it = |now: Dataset| {
            now.manifest == dataset.manifest
                || now.editions.values().any(|edition| edition.manifest == dataset.manifest)
        };
        let current = self.get::<Dataset>(name)?.is_some_and(has_it);
        ensure!(current, Stale, "dataset '{name}' changed while it was being read");
        Err(error!(Storage, "a blob of dataset '{name}' is missing; restore a backup, or publish it again"))
    }

    pub(crate) fn manifest(&self, dataset: &Dataset, digest: Digest) -> Result<(Manifest, Vec<u8>)> {
        let blob = self.blob(dataset, digest)?;
        let name = &dataset.description.dataset;
        let whole = Digest::of(&blob) == digest;
        ensure!(
            whole,
            Storage,
            "the manifest of dataset '{name}' is damaged; restore a backup, or publish it again"
        );
        Ok((Manifest::decode(blob.clone().into()).map_err(|error| error.with_code(Code::Storage))?, blob))
    }
}
