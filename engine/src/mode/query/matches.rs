//! What a query found. A key's *rank* is its place among the querier's distinct items.

use roaring::RoaringTreemap;

use crate::rows::spill::{Sorted, SpillBudget, packed};

pub struct Matches {
    pub ranks: RoaringTreemap,
    /// Empty unless records were wanted.
    pub records: Sorted<RankedRecord<'static>>,
}

packed! {
    /// The shared record of a key that matched.
    pub struct RankedRecord<'a> {
        pub rank: u64,
        pub record: &'a [u8],
    }
}

/// How much of a match the caller has a use for.
#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    Keys,
    KeysAndRecords,
}

impl Matches {
    pub fn without_records(ranks: RoaringTreemap, spill: &SpillBudget) -> Self {
        Self { ranks, records: Sorted::empty(spill) }
    }
}
