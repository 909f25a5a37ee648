//! Reading a ledger from its first item to its last.

use psi_core::key::Item;
use psi_core::{Digest, Result, error};

use super::entries::Entries;
use super::format::CHUNK_ENTRIES;
use super::{Chunk, Differ, LedgerFormat, Masked, StoredLedger, patch};
use crate::rows::spill::first_bytes;

pub struct LedgerReader<'a> {
    entries: Entries<'a>,
    pub format: LedgerFormat,
}

impl<'a> LedgerReader<'a> {
    pub fn new(format: &LedgerFormat, chunks: impl Iterator<Item = Result<Chunk>> + Send + 'a) -> Self {
        Self { entries: Entries::new(format.entry_bytes(), chunks), format: format.clone() }
    }

    /// A stored ledger as its patches leave it. `load` gives the blob of a name.
    pub fn stored(
        format: &LedgerFormat,
        stored: StoredLedger,
        load: impl Fn(Digest) -> Result<Vec<u8>> + Copy + Send + 'a,
    ) -> Self {
        let damaged = || {
            error!(Storage, "the dataset's stored keys are damaged; publish it again with replace := true")
        };
        let entries_of = |format: LedgerFormat, names: Vec<Digest>| {
            let entry_bytes = format.entry_bytes();
            let chunks = names.into_iter().map(move |name| format.open(&load(name)?).ok_or_else(damaged));
            Entries::new(entry_bytes, chunks)
        };
        let patches = stored.patches.into_iter().map(|patch| entries_of(format.of_patches(), patch.chunks));
        let base = entries_of(format.clone(), stored.chunks);
        // The patches are small, so they are merged with one another first.
        let entries = match patches.reduce(patch::apply) {
            Some(patches) => patch::apply(base, patches),
            None => base,
        };
        Self { entries, format: format.clone() }
    }

    /// The next `count` items, or fewer at the end.
    pub fn items(&mut self, count: usize, tick: impl Fn() -> Result<()>) -> Result<Vec<Item>> {
        let mut items = Vec::new();
        while items.len() < count
            && let Some(entry) = self.entries.peek()?
        {
            items.push(first_bytes(entry));
            self.entries.skip();
            if items.len() % CHUNK_ENTRIES == 1 {
                tick()?;
            }
        }
        Ok(items)
    }

    /// Items must be asked for in order.
    pub fn find(&mut self, item: &Item) -> Result<Option<Masked>> {
        while let Some(entry) = self.entries.peek()?.filter(|entry| entry[..item.len()] <= item[..]) {
            let found = entry.starts_with(item).then(|| self.format.read(entry));
            self.entries.skip();
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub fn next_masked(&mut self) -> Result<Option<Masked>> {
        Ok(self.next_entry()?.map(|(_, masked)| masked))
    }

    pub fn next_entry(&mut self) -> Result<Option<(Item, Masked)>> {
        let Some(entry) = self.entries.peek()? else { return Ok(None) };
        let read = (first_bytes(entry), self.format.read(entry));
        self.entries.skip();
        Ok(Some(read))
    }

    /// Lets `read` see the next entry's bytes.
    pub fn with_next<T>(&mut self, read: impl FnOnce(&[u8]) -> T) -> Result<Option<T>> {
        let Some(result) = self.entries.peek()?.map(read) else { return Ok(None) };
        self.entries.skip();
        Ok(Some(result))
    }

    /// Begins the patch that leads from this ledger to a new one.
    pub fn into_differ(self) -> Differ<'a> {
        Differ::new(self.entries)
    }
}
