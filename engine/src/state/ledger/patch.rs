//! The difference between two ledgers, so that a refresh writes only what it has changed.

use std::cmp::Ordering;

use psi_core::Result;

use super::Chunk;
use super::entries::Entries;

/// A reader holds a chunk of every patch, so these are smaller than the ledger's own.
const CHUNK_ENTRIES: usize = 1 << 12;

/// The last byte of a patch's entry.
const REMOVED: u8 = 0;
const STAYS: u8 = 1;

/// Makes the patch that leads from a stored ledger to a new one.
pub struct Differ<'a> {
    old: Entries<'a>,
    chunk: Chunk,
    pub entries: u64,
}

/// Takes each chunk of a patch.
type Sink<'s> = &'s mut dyn FnMut(&[u8]) -> Result<()>;

impl<'a> Differ<'a> {
    pub(super) fn new(old: Entries<'a>) -> Self {
        let chunk = Vec::with_capacity(CHUNK_ENTRIES * (old.entry_bytes + 1)).into();
        Self { old, chunk, entries: 0 }
    }

    /// Takes the next chunk of the new ledger.
    pub fn push(&mut self, chunk: &[u8], sink: Sink) -> Result<()> {
        for new in chunk.chunks(self.old.entry_bytes) {
            self.remove_before(Some(new), sink)?;
            let old = self.old.peek()?.filter(|old| order(old, new).is_eq());
            let is_same = old == Some(new);
            if old.is_some() {
                self.old.skip();
            }
            if !is_same {
                self.chunk.extend_from_slice(new);
                self.end_entry(STAYS, sink)?;
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, sink: Sink) -> Result<()> {
        self.remove_before(None, sink)?;
        if self.chunk.is_empty() { Ok(()) } else { sink(&self.chunk) }
    }

    /// Notes that the old entries before `new`, or all that are left, are gone.
    fn remove_before(&mut self, new: Option<&[u8]>, sink: Sink) -> Result<()> {
        while let Some(old) = self.old.peek()?.filter(|old| new.is_none_or(|new| order(old, new).is_lt())) {
            self.chunk.extend_from_slice(old);
            self.old.skip();
            self.end_entry(REMOVED, sink)?;
        }
        Ok(())
    }

    fn end_entry(&mut self, fate: u8, sink: Sink) -> Result<()> {
        self.chunk.push(fate);
        self.entries += 1;
        if self.entries.is_multiple_of(CHUNK_ENTRIES as u64) {
            sink(&self.chunk)?;
            self.chunk.clear();
        }
        Ok(())
    }
}

/// `older` as `patch` changes it. If `older` is a patch itself, so is the result, and it keeps the removals.
pub(super) fn apply<'a>(mut older: Entries<'a>, mut patch: Entries<'a>) -> Entries<'a> {
    let entry_bytes = older.entry_bytes;
    let mut next_chunk = move || -> Result<Option<Chunk>> {
        let mut chunk = Chunk::from(Vec::with_capacity(CHUNK_ENTRIES * entry_bytes));
        while chunk.len() < CHUNK_ENTRIES * entry_bytes {
            match (older.peek()?, patch.peek()?) {
                (None, None) => break,
                (old, Some(new)) if old.is_none_or(|old| order(old, new).is_ge()) => {
                    let replaces = old.is_some_and(|old| order(old, new).is_eq());
                    if new.len() == entry_bytes || new[entry_bytes] == STAYS {
                        chunk.extend_from_slice(&new[..entry_bytes]);
                    }
                    patch.skip();
                    if replaces {
                        older.skip();
                    }
                }
                (old, _) => {
                    chunk.extend_from_slice(old.unwrap_or_default());
                    older.skip();
                }
            }
        }
        Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
    };
    Entries::new(entry_bytes, std::iter::from_fn(move || next_chunk().transpose()))
}

/// Of two entries, by their items.
fn order(a: &[u8], b: &[u8]) -> Ordering {
    a[..32].cmp(&b[..32])
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const ENTRY_BYTES: usize = 48;

    fn bytes(ledger: &BTreeMap<u8, u8>) -> Vec<u8> {
        ledger.iter().flat_map(|(item, value)| [[*item; 16], [*item; 16], [*value; 16]].concat()).collect()
    }

    fn entries(entry_bytes: usize, bytes: Vec<u8>) -> Entries<'static> {
        Entries::new(entry_bytes, [Ok(bytes.into())].into_iter())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn patches_lead_to_the_last_ledger(ledgers in vec(btree_map(0u8..12, 0u8..2, 0..12), 2..6)) {
            let patches = ledgers.windows(2).map(|pair| {
                let old = entries(ENTRY_BYTES, bytes(&pair[0]));
                let mut differ = Differ::new(old);
                let mut patch = Vec::new();
                let mut sink = |chunk: &[u8]| {
                    patch.extend_from_slice(chunk);
                    Ok(())
                };
                differ.push(&bytes(&pair[1]), &mut sink).and_then(|()| differ.finish(&mut sink)).unwrap();
                entries(ENTRY_BYTES + 1, patch)
            });
            let mut patched = apply(entries(ENTRY_BYTES, bytes(&ledgers[0])), patches.reduce(apply).unwrap());
            let mut found = Vec::new();
            while let Some(entry) = patched.peek().unwrap() {
                found.extend_from_slice(entry);
                patched.skip();
            }
            prop_assert_eq!(found, bytes(ledgers.last().unwrap()));
        }
    }
}
