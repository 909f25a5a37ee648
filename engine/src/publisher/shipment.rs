//! A version's blobs as they are handed to a partner: whole, or as deltas from the version that it has.

use psi_connectors::Keypair;
use psi_core::dataset::{Manifest, delta};
use psi_core::error::printable;
use psi_core::{Code, Digest, Result, error};

use crate::state::archive::{Archive, PartChange, Past};
use crate::state::database::Database;
use crate::state::dataset::Dataset;

/// The version that a partner already has.
#[derive(Clone, Copy)]
pub enum Since {
    Manifest(Digest),
    Version(u64),
}

/// One version's blobs, as they are sent.
pub struct Shipment<'a> {
    pub manifest: Manifest,
    blob: Vec<u8>,
    db: &'a Database,
    dataset: &'a Dataset,
    keypair: Keypair,
    /// From the partner's version on; empty if that is not in the history.
    history: Vec<Past>,
}

impl<'a> Shipment<'a> {
    /// `digest` is the current manifest's or the previous one's.
    pub fn new(db: &'a Database, dataset: &'a Dataset, digest: Digest, since: Option<Since>) -> Result<Self> {
        let (manifest, blob) = db.manifest(dataset, digest)?;
        let mut history = Vec::new();
        if let Some(since) = since.filter(|_| digest == dataset.manifest) {
            let held = |past: &Past| match since {
                Since::Manifest(digest) => past.manifest == digest,
                Since::Version(version) => past.version == version,
            };
            let archive = unless_replaced(Archive::of(db, dataset))?;
            history = archive
                .into_iter()
                .flat_map(|archive| archive.history)
                .skip_while(|past| !held(past))
                .collect();
        }
        Ok(Self { manifest, blob, db, dataset, keypair: db.keypair()?, history })
    }

    pub fn signed_manifest(&self) -> Result<Vec<u8>> {
        self.keypair.sign(&self.blob)
    }

    /// Whether the partner has this part as it is.
    pub fn is_unchanged(&self, index: usize) -> bool {
        !self.history.is_empty() && self.changes(index).all(|change| matches!(change, PartChange::None))
    }

    /// A part's name and blob, or its delta's where that is smaller.
    pub fn part(&self, index: usize) -> Result<(String, Vec<u8>)> {
        let part = &self.manifest.parts[index];
        let bytes: u64 = self.changes(index).filter_map(PartChange::step).map(|(_, bytes)| bytes).sum();
        let steps = self
            .changes(index)
            .filter_map(PartChange::step)
            .map(|(blob, _)| self.db.blob(self.dataset, blob));
        if let Some(first) = self.history.first()
            && bytes < part.bytes
            && !self.changes(index).any(|change| matches!(change, PartChange::Whole))
            && let Some(steps) = unless_replaced(steps.collect::<Result<Vec<_>>>())?
        {
            let blob = delta::encode(&self.manifest.description, &part.name, first.manifest, &steps)?;
            let signed = self.keypair.sign(&blob)?;
            if signed.len() as u64 <= part.bytes {
                return Ok((delta::name(&part.name), signed));
            }
        }
        Ok((part.name.clone(), self.db.blob(self.dataset, part.blob)?))
    }

    pub fn index_of(&self, name: &str) -> Result<usize> {
        let index = self.manifest.parts.iter().position(|part| part.name == name);
        index.ok_or_else(|| error!(Malformed, "there is no part '{}'", printable(name, 40)))
    }

    fn changes(&self, index: usize) -> impl Iterator<Item = PartChange> {
        self.history.iter().map(move |past| past.changes.get(index).copied().unwrap_or(PartChange::Whole))
    }
}

/// A refresh keeps the parts of the version that it replaces, but not its history. The parts then go whole.
fn unless_replaced<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if error.code() == Code::Stale => Ok(None),
        read => read.map(Some),
    }
}
