//! Storing a new version's ledger: whole, or as a patch on that of the version before.

use psi_core::crypto::secret::Secret;
use psi_core::{Digest, Result};

use super::resume::Resume;
use crate::state::archive::Archive;
use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::ledger::{Chunk, LedgerFormat, LedgerReader, Patch, StoredLedger, name_of_sealed};

pub struct Keeper<'a> {
    db: &'a Database,
    dataset: &'a str,
    format: &'a LedgerFormat,
    resume: Option<&'a Resume>,
    /// The ledger that is to be patched, and its entries.
    base: Option<(StoredLedger, LedgerReader<'a>)>,
}

impl<'a> Keeper<'a> {
    pub fn new(
        db: &'a Database,
        dataset: &'a str,
        format: &'a LedgerFormat,
        resume: Option<&'a Resume>,
    ) -> Self {
        Self { db, dataset, format, resume, base: None }
    }

    /// For a version of `keys` keys that keeps the secret of `old`.
    pub fn following(mut self, old: &'a Dataset, secret: &Secret, keys: u64) -> Result<Self> {
        let stored = Archive::of(self.db, old)?.ledger();
        if stored.takes_patch(old.keys(), keys) {
            self.base = Some((stored, Archive::open_ledger(self.db, old, old.manifest, secret)?));
        }
        Ok(self)
    }

    /// `chunks` are those of the whole new ledger.
    pub fn keep(mut self, chunks: impl IntoIterator<Item = Chunk>) -> Result<StoredLedger> {
        let mut names = Vec::new();
        let Some((mut stored, old)) = self.base.take() else {
            for chunk in chunks {
                let sealed = self.format.seal(&chunk)?;
                self.resume.inspect(|resume| resume.keep(names.len(), &sealed));
                names.push(self.store(sealed)?);
            }
            return Ok(StoredLedger { chunks: names, ..StoredLedger::default() });
        };
        let format = self.format.of_patches();
        let mut differ = old.into_differ();
        let mut store = |chunk: &[u8]| self.store(format.seal(chunk)?).map(|name| names.push(name));
        chunks.into_iter().try_for_each(|chunk| differ.push(&chunk, &mut store))?;
        differ.finish(&mut store)?;
        stored
            .patches
            .extend((differ.entries > 0).then_some(Patch { chunks: names, entries: differ.entries }));
        Ok(stored)
    }

    fn store(&self, sealed: Vec<u8>) -> Result<Digest> {
        let name = name_of_sealed(&sealed);
        self.db.store.put_blob(self.dataset, name, sealed).map(|()| name)
    }
}
