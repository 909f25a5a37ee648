//! The publisher's copy of all shared columns, from which each grant's are cut. It never leaves the database.
//!
//! It is a record for each entry of the ledger, in that order, in batches that are sealed under the dataset's secret.

use psi_core::crypto::labels;
use psi_core::crypto::secret::Secret;
use psi_core::key::Item;
use psi_core::{Digest, Error, Result, error};

use super::archive::Archive;
use super::database::Database;
use super::dataset::Dataset;
use super::ledger::{LedgerReader, name_of_sealed};
use crate::rows::spill::{BatchReader, BatchWriter, Raw};

pub struct OwnCopy<'a> {
    ledger: LedgerReader<'a>,
    records: BatchReader<'a, Raw>,
}

/// One key of the dataset.
pub struct OwnRecord {
    pub item: Item,
    /// Zero if the protocol's tags last for one query.
    pub record_key: [u8; 32],
    pub record: Vec<u8>,
}

impl<'a> OwnCopy<'a> {
    /// Stores the records that `write` gives, and returns the names of their blobs.
    pub fn store(
        db: &Database,
        dataset: &str,
        secret: &Secret,
        write: impl FnOnce(&mut BatchWriter<Raw>) -> Result<()>,
    ) -> Result<Vec<Digest>> {
        let key = secret.derive(labels::OWN_COPY);
        let mut names = Vec::new();
        let mut records = BatchWriter::new(|batch| {
            let sealed = key.seal(&[], batch)?;
            let name = name_of_sealed(&sealed);
            names.push(name);
            db.store.put_blob(dataset, name, sealed)
        });
        write(&mut records)?;
        records.finish()?;
        Ok(names)
    }

    /// That of the current version or, by its manifest, of the one before.
    pub fn open(db: &'a Database, dataset: &'a Dataset, manifest: Digest, secret: &Secret) -> Result<Self> {
        let stored = Archive::of(db, dataset)?.ledger_of(dataset, manifest);
        let mut names = stored.own_copy.ok_or_else(damaged)?.into_iter();
        let key = secret.derive(labels::OWN_COPY);
        let open = move |name| key.open(&[], &db.blob(dataset, name)?).ok_or_else(damaged);
        let records = BatchReader::new(move || names.next().map(&open).transpose());
        Ok(Self { ledger: Archive::open_ledger(db, dataset, manifest, secret)?, records })
    }

    pub fn next(&mut self) -> Result<Option<OwnRecord>> {
        let Some((item, masked)) = self.ledger.next_entry()? else { return Ok(None) };
        let record = self.records.next()?.ok_or_else(damaged)?.to_vec();
        Ok(Some(OwnRecord { item, record_key: masked.detail.key, record }))
    }
}

fn damaged() -> Error {
    error!(Storage, "the dataset's stored columns are damaged; publish it again with replace := true")
}
