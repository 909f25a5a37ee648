//! What a query found. A key's *rank* is its place among the querier's distinct items.

use psi_core::Digest;
use roaring::RoaringTreemap;

use crate::rows::spill::{Sorted, SpillBudget, packed};

pub struct Matches {
    pub ranks: RoaringTreemap,
    /// Empty unless records were wanted.
    pub records: Sorted<RankedRecord<'static>>,
    /// The keys that the source has gained since its request went out as files.
    pub not_asked: RoaringTreemap,
    /// If a count is that of a request's keys and not of the source's, how many those were.
    pub counted: Option<u64>,
    /// Present if the grant is mutual. It is not saved with a run, whose repeat reports nothing.
    pub evidence: Option<Evidence>,
}

/// What a report of the matches is made from.
pub struct Evidence {
    pub query_id: String,
    pub secret_id: Digest,
    pub roots: Sorted<RankedRoot>,
}

packed! {
    /// The shared record of a key that matched.
    pub struct RankedRecord<'a> {
        pub rank: u64,
        pub record: &'a [u8],
    }
}

packed! {
    pub struct RankedRoot {
        pub rank: u64,
        pub root: [u8; 32],
    }
}

packed! {
    /// When a key first matched.
    pub struct RankedTime {
        pub rank: u64,
        pub time: u64,
    }
}

/// How much of a match the caller has a use for.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Keys,
    KeysAndRecords,
}

impl Matches {
    pub fn new(ranks: RoaringTreemap, records: Sorted<RankedRecord<'static>>) -> Self {
        Self { ranks, records, not_asked: RoaringTreemap::new(), counted: None, evidence: None }
    }

    pub fn without_records(ranks: RoaringTreemap, spill: &SpillBudget) -> Self {
        Self::new(ranks, Sorted::empty(spill))
    }
}
