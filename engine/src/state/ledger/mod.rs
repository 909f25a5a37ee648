//! What a side remembers of each key, so that it never masks one twice: sealed chunks, in item order.

mod entries;
mod format;
mod patch;
mod reader;

pub use self::entries::Chunk;
pub use self::format::{Detail, LedgerFormat, LedgerWriter, Masked, name_of_sealed};
pub use self::patch::Differ;
pub use self::reader::LedgerReader;
use psi_core::Digest;
use serde::{Deserialize, Serialize};

/// Each patch makes the ledger slower to read, so with so many it is written whole again.
const MAX_PATCHES: usize = 30;

/// The blobs of a dataset's ledger.
#[derive(Clone, Default)]
pub struct StoredLedger {
    pub chunks: Vec<Digest>,
    /// Oldest first.
    pub patches: Vec<Patch>,
    /// The blobs of the publisher's own copy, if it keeps one. The entries then have their record keys.
    pub own_copy: Option<Vec<Digest>>,
}

/// The entries that one refresh added, changed or removed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Patch {
    pub chunks: Vec<Digest>,
    pub entries: u64,
}

impl StoredLedger {
    /// Whether the next version, which has `keys` keys, is better stored as one more patch.
    pub fn takes_patch(&self, old_keys: u64, keys: u64) -> bool {
        let patched: u64 = self.patches.iter().map(|patch| patch.entries).sum();
        self.patches.len() < MAX_PATCHES && patched + old_keys.abs_diff(keys) < keys / 4
    }

    pub fn blobs(self) -> impl Iterator<Item = Digest> {
        let patches = self.patches.into_iter().flat_map(|patch| patch.chunks);
        self.chunks.into_iter().chain(patches).chain(self.own_copy.into_iter().flatten())
    }
}
