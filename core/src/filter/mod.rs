//! Compact sets of fingerprints, split into parts by prefix.
//!
//! A filter is one module and one line of `FILTERS`.

pub(crate) mod bits;
mod bloom;
mod cuckoo;
mod golomb;
pub(crate) mod multiset;

use serde::{Deserialize, Serialize};

use crate::error::choose;
use crate::{Error, Result, ensure, error};

/// 128 uniform bits of a tag.
pub type Fingerprint = u128;

pub const MAX_PART_BYTES: u64 = 16 << 20;
pub const MAX_PART_BITS: u8 = 16;

/// The range of false-positive rates that 128-bit fingerprints serve at any size.
pub const FPR_RANGE: std::ops::RangeInclusive<f64> = 1e-20..=0.5;

/// Keeps the work on one part well under a second, and its size under the limit.
const KEYS_PER_PART: u64 = 1 << 18;

/// A filter's shape. It is stated in whole numbers, so that no reader repeats floating-point work.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    /// The most keys at which the false-positive rate holds.
    pub capacity: u64,
    /// A fingerprint's first `part_bits` bits choose its part.
    pub part_bits: u8,
    /// How many places a part has. What a place is depends on the filter.
    pub slots: u32,
    /// How many bits each key is checked on within its place.
    pub bits: u8,
}

impl Layout {
    /// For a version of `keys` keys that has no filter.
    pub fn without_filter(keys: u64) -> Self {
        Self { capacity: keys, part_bits: 0, slots: 0, bits: 0 }
    }

    pub fn parts(&self) -> usize {
        1 << self.part_bits
    }

    pub fn part_of(&self, fingerprint: Fingerprint) -> usize {
        prefix(fingerprint, self.part_bits)
    }
}

pub(crate) fn prefix(fingerprint: Fingerprint, bits: u8) -> usize {
    fingerprint.unbounded_shr(128 - u32::from(bits)) as usize
}

pub trait Filter: Sync {
    fn name(&self) -> &'static str;

    /// The `slots` and `bits` of a part that is to hold `keys` keys on average.
    fn size(&self, keys: f64, fpr: f64) -> (u32, u8);

    /// Whether the other methods can work with a layout that came from a peer.
    fn accepts(&self, layout: &Layout) -> bool;

    /// One part, from all its fingerprints in order. It differs as little as it can from `base`.
    fn encode(&self, layout: &Layout, sorted: &[Fingerprint], base: Option<&[u8]>) -> Result<Vec<u8>>;

    /// What `patch` needs to make `new` of `old`. It starts with a list, as `write_list` writes it.
    fn diff(&self, layout: &Layout, old: &[u8], new: &[u8]) -> Result<Vec<u8>>;

    /// Neither argument is trusted.
    fn patch(&self, layout: &Layout, old: &[u8], delta: &[u8]) -> Result<Vec<u8>>;

    /// Reads a whole part from a peer. One that passes answers every lookup, and about equally fast:
    /// a part that failed or stalled on a chosen key would tell its maker who holds that key.
    fn check(&self, layout: &Layout, part: &[u8]) -> Result<()>;

    /// Which of some fingerprints, in order and all of this part, it holds. The part is not trusted.
    fn lookup(&self, layout: &Layout, part: &[u8], sorted: &[Fingerprint]) -> Result<Vec<bool>>;
}

impl PartialEq for dyn Filter {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl std::fmt::Debug for dyn Filter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

static FILTERS: [&dyn Filter; 3] = [&golomb::Golomb, &cuckoo::Cuckoo, &bloom::Bloom];

pub const DEFAULT: &str = "golomb";

pub fn named(name: &str) -> Result<&'static dyn Filter> {
    choose("filter", name, &FILTERS, |filter| filter.name()).copied()
}

/// A layout for `keys` keys with room for a quarter more.
pub fn plan(filter: &dyn Filter, keys: u64, fpr: f64) -> Result<Layout> {
    let capacity = keys.saturating_add(keys.div_ceil(4)).max(1);
    let part_bits = capacity.div_ceil(KEYS_PER_PART).next_power_of_two().ilog2() as u8;
    ensure!(
        part_bits <= MAX_PART_BITS,
        BadData,
        "{keys} keys are too many for one dataset; split the source"
    );
    let (slots, bits) = filter.size(capacity as f64 / f64::from(1u32 << part_bits), fpr);
    Ok(Layout { capacity, part_bits, slots, bits })
}

/// SplitMix64's finaliser, which spreads every bit of its input over its output.
fn mix(mut x: u64) -> u64 {
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

fn damaged() -> Error {
    error!(Malformed, "a part of the filter is not well formed; ask the publisher to publish it again")
}

#[cfg(test)]
mod tests;
