//! A version's ledger: each identifier with its alternative and its key's payload, sealed, in the order of the items.

use psi_core::Result;
use psi_core::key::Item;
use psi_core::protocol::circuit::{Identifier, lookup_of};

use super::excess::Misfits;
use crate::context::Context;
use crate::mode::build::Build;
use crate::rows::spill::{Packed, Sorted, packed};
use crate::state::dataset::Changes;
use crate::state::ledger::{LedgerFormat, LedgerReader, StoredLedger, name_of_sealed};
use crate::state::progress::Progress;

const CHUNK_BYTES: usize = 1 << 20;

packed! {
    /// An entry of the ledger, as it is stored.
    pub struct LedgerEntry<'a> {
        pub item: Item,
        /// Of what the key's rows mean, which tells a refresh whether they have changed.
        pub digest: [u8; 8],
        pub alternative: u8,
        pub payload: &'a [u8],
    }
}

pub type Entries = Sorted<LedgerEntry<'static>>;

/// What a pass over the entries finds.
#[derive(Default)]
pub struct Census {
    /// The identifiers that only one key has.
    pub identifiers: u64,
    pub shared: Misfits,
    /// How many times a key loses a shared identifier.
    pub losses: u64,
}

pub fn census(entries: &Entries) -> Result<Census> {
    let mut census = Census::default();
    let mut entries = entries.cursor();
    while let Some(LedgerEntry { item, .. }) = entries.next()? {
        let mut holders = 1;
        while entries.next_if(|entry| entry.item == item)?.is_some() {
            holders += 1;
        }
        if holders == 1 {
            census.identifiers += 1;
        } else {
            census.shared.note(&item);
            census.losses += holders;
        }
    }
    Ok(census)
}

/// Stores the identifiers that only one key has, and compares them with those of the version before.
///
/// A shared one is taken from all its keys. Were it left with one, removing that key would change another's entry.
pub fn store(
    context: &Context,
    build: &Build,
    format: &LedgerFormat,
    entries: &Entries,
    progress: &mut Progress,
) -> Result<(StoredLedger, Changes)> {
    let db = &context.db;
    let mut before = build.ledger_before(db)?;
    let mut ledger = StoredLedger::default();
    let mut changes = Changes::default();
    let mut chunk = zeroize::Zeroizing::new(Vec::with_capacity(2 * CHUNK_BYTES));
    let mut entries = entries.cursor();
    while let Some(entry @ LedgerEntry { item, digest, .. }) = entries.next()? {
        let start = chunk.len();
        LedgerEntry::pack(entry, &mut chunk);
        if entries.peek()?.is_some_and(|next| next.item == item) {
            entries.skip_while(|next| next.item == item)?;
            chunk.truncate(start);
        } else {
            let old = before.as_mut().map_or(Ok(None), |ledger| ledger.find(&item))?;
            changes.added += u64::from(old.is_none());
            changes.changed += u64::from(old.is_some_and(|old| old.detail.digest != digest));
        }
        if chunk.len() >= CHUNK_BYTES || (!chunk.is_empty() && entries.peek()?.is_none()) {
            let sealed = format.seal(&chunk)?;
            ledger.chunks.push(name_of_sealed(&sealed));
            db.store.put_blob(build.name, name_of_sealed(&sealed), sealed)?;
            progress.advance(chunk.len() / format.entry_bytes())?;
            chunk.clear();
        }
    }
    Ok((ledger, changes))
}

/// Overwrites `identifier` with the ledger's next, or gives false at its end.
pub fn read_next(ledger: &mut LedgerReader, identifier: &mut Identifier) -> Result<bool> {
    let read = ledger.with_next(|bytes| {
        let entry = LedgerEntry::unpack(bytes);
        identifier.item = lookup_of(&entry.item);
        identifier.alternative = entry.alternative;
        identifier.payload.copy_from_slice(entry.payload);
    });
    Ok(read?.is_some())
}
