//! The list of a dataset's private blobs: its ledger, and the steps from earlier versions.

use psi_core::crypto::secret::Secret;
use psi_core::dataset::{Manifest, delta};
use psi_core::{Digest, Result};
use serde::{Deserialize, Serialize};

use super::database::Database;
use super::dataset::Dataset;
use super::ledger::{LedgerFormat, LedgerReader, Patch, StoredLedger};
use super::record::{decode, encode};

/// Itself a blob, so that a dataset's record stays small.
#[derive(Serialize, Deserialize)]
pub struct Archive {
    ledger: Vec<Digest>,
    #[serde(default)]
    patches: Vec<Patch>,
    #[serde(default)]
    own_copy: Option<Vec<Digest>>,
    /// If queries read the ledger, that of the version before, for those that have pinned it.
    #[serde(default)]
    previous_ledger: Vec<Digest>,
    #[serde(default)]
    previous_patches: Vec<Patch>,
    #[serde(default)]
    previous_own_copy: Option<Vec<Digest>>,
    /// Oldest first. The last leads to the current version.
    pub history: Vec<Past>,
}

/// An earlier version, and how each of its parts became the next version's.
#[derive(Serialize, Deserialize)]
pub struct Past {
    pub version: u64,
    pub manifest: Digest,
    pub changes: Vec<PartChange>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PartChange {
    None,
    Step {
        blob: Digest,
        bytes: u64,
    },
    /// Too much for a step.
    Whole,
}

impl PartChange {
    /// The step's blob and its size.
    pub fn step(self) -> Option<(Digest, u64)> {
        if let PartChange::Step { blob, bytes } = self { Some((blob, bytes)) } else { None }
    }
}

impl Archive {
    pub fn of(db: &Database, dataset: &Dataset) -> Result<Self> {
        decode(
            "archive",
            &dataset.description.dataset,
            &String::from_utf8_lossy(&db.blob(dataset, dataset.archive)?),
        )
    }

    /// Keeps as much history as is cheaper to send than the version itself.
    pub fn store(
        db: &Database,
        new: &Manifest,
        ledger: StoredLedger,
        continued: Option<&Dataset>,
        changes: Option<Vec<PartChange>>,
    ) -> Result<Digest> {
        let mut history = Vec::new();
        let mut previous = StoredLedger::default();
        if let Some(old) = continued {
            let before = Self::of(db, old)?;
            if old.protocol()?.reads_every_key() {
                previous = before.ledger();
            } else if let Some(changes) = changes {
                history = before.history;
                history.push(Past { version: old.description.version, manifest: old.manifest, changes });
            }
        }
        let bytes = |history: &[Past]| steps(history).map(|(_, bytes)| bytes).sum::<u64>();
        while history.len() > delta::MAX_STEPS || bytes(&history) > new.total_bytes() {
            history.remove(0);
        }
        let archive = Self {
            ledger: ledger.chunks,
            patches: ledger.patches,
            own_copy: ledger.own_copy,
            previous_own_copy: previous.own_copy,
            previous_ledger: previous.chunks,
            previous_patches: previous.patches,
            history,
        };
        let blob = encode(&archive)?.into_bytes();
        let digest = Digest::of(&blob);
        db.store.put_blob(&new.description.dataset, digest, blob).map(|()| digest)
    }

    /// Opens the ledger of a dataset's current version or, by its manifest, of the one before.
    pub fn open_ledger<'a>(
        db: &'a Database,
        dataset: &'a Dataset,
        manifest: Digest,
        secret: &Secret,
    ) -> Result<LedgerReader<'a>> {
        let stored = Self::of(db, dataset)?.ledger_of(dataset, manifest);
        let format = match manifest == dataset.manifest {
            true => LedgerFormat::new(secret, &dataset.description)?,
            false => LedgerFormat::new(secret, &db.manifest(dataset, manifest)?.0.description)?,
        };
        let format = format.with_own_copy(stored.own_copy.is_some());
        Ok(LedgerReader::stored(&format, stored, move |name| db.blob(dataset, name)))
    }

    pub fn ledger(&self) -> StoredLedger {
        StoredLedger {
            chunks: self.ledger.clone(),
            patches: self.patches.clone(),
            own_copy: self.own_copy.clone(),
        }
    }

    pub fn ledger_of(&self, dataset: &Dataset, manifest: Digest) -> StoredLedger {
        if manifest == dataset.manifest { self.ledger() } else { self.previous_ledger() }
    }

    fn previous_ledger(&self) -> StoredLedger {
        StoredLedger {
            chunks: self.previous_ledger.clone(),
            patches: self.previous_patches.clone(),
            own_copy: self.previous_own_copy.clone(),
        }
    }

    pub fn blobs(&self) -> impl Iterator<Item = Digest> {
        let steps = steps(&self.history).map(|(blob, _)| blob);
        self.ledger().blobs().chain(self.previous_ledger().blobs()).chain(steps)
    }
}

fn steps(history: &[Past]) -> impl Iterator<Item = (Digest, u64)> {
    history.iter().flat_map(|past| &past.changes).filter_map(|change| change.step())
}
