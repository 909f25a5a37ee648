//! Private intersection-sum, with the publisher as the gate.
//!
//! The publisher lists H(x)^a with each key's group. The querier returns short hashes of H(x)^ab, and sends
//! H(y)^b with its own group's number and its totals under additive ElGamal. The publisher raises those to a,
//! adds up the matches of each pair of groups, and releases the cells that its terms allow.

mod amount;
mod asker;
mod gate;
mod groups;
mod logarithm;

pub use amount::{Amount, NANOS};
pub use asker::{Asker, Figures};
pub use gate::{Gate, Totals};
pub use groups::{Group, Points};
use psi_kernel::Element;
use serde::{Deserialize, Serialize};

use crate::crypto::labels;
use crate::crypto::noise::{Scale, TAIL_SCALES};
use crate::policy::EPSILON_UNITS;
use crate::{Digest, Result, ensure, error};

pub const MAX_SUMS: usize = 16;
pub const MAX_CELLS: usize = 1 << 14;

/// The most that a sum's values may add up to without their signs, in units of their last decimal place.
pub const MAX_RANGE: u64 = 1 << 44;

/// Enough for 40 statistical bits with 2^28 keys on each side.
pub const HASH_BYTES: usize = 12;

/// All that a querier says of its query in the clear.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The version whose points it used.
    pub manifest: Digest,
    pub groups: u16,
    pub sums: u8,
    /// For each sum, what a key's total was clamped to, in its units.
    pub bounds: Option<Vec<u64>>,
    #[serde(with = "hex")]
    pub public_key: Element,
}

/// One of the querier's keys, as the publisher gets it.
pub struct QueryEntry<'a> {
    pub point: Element,
    pub group: u16,
    pub ciphertexts: &'a [u8],
}

impl Plan {
    pub fn cells(&self, publisher_groups: usize) -> usize {
        publisher_groups * usize::from(self.groups)
    }

    /// A blinded key, its group's number, and two points for each sum.
    pub fn entry_bytes(&self) -> usize {
        34 + 64 * usize::from(self.sums)
    }

    /// Takes apart an entry that came from a querier.
    pub fn read_entry<'a>(&self, entry: &'a [u8]) -> Result<QueryEntry<'a>> {
        let split = || {
            let (point, rest) = entry.split_first_chunk()?;
            let (group, ciphertexts) = rest.split_first_chunk()?;
            Some(QueryEntry { point: *point, group: u16::from_be_bytes(*group), ciphertexts })
        };
        let parsed = split().filter(|parsed| entry.len() == self.entry_bytes() && parsed.group < self.groups);
        parsed.ok_or_else(|| error!(Malformed, "an entry of the query is not well formed"))
    }

    /// A released cell's count, and two points for each sum.
    pub fn cell_bytes(&self) -> usize {
        8 + 64 * usize::from(self.sums)
    }

    /// Refuses what cannot be answered. `epsilon` is in [`EPSILON_UNITS`].
    pub fn check(&self, publisher_groups: usize, epsilon: Option<u64>) -> Result<()> {
        let cells = self.cells(publisher_groups);
        let sums = usize::from(self.sums);
        let fitting = |bounds: &Vec<u64>| {
            bounds.len() == sums && bounds.iter().all(|bound| (1..=MAX_RANGE).contains(bound))
        };
        ensure!(
            cells > 0 && sums <= MAX_SUMS && self.bounds.as_ref().is_none_or(fitting),
            Malformed,
            "the query's plan is impossible"
        );
        ensure!(
            cells <= MAX_CELLS,
            BadData,
            "{publisher_groups} groups of the publisher's by {} of the querier's are too many cells, over {MAX_CELLS}; \
             group more coarsely",
            self.groups
        );
        let Some(epsilon) = epsilon else { return Ok(()) };
        ensure!(
            sums == 0 || self.bounds.is_some(),
            NotAllowed,
            "this grant adds noise (epsilon), so it needs max_value := the most that one key may add to each sum"
        );
        ensure!(
            self.scales(epsilon)
                .all(|scale| (cells as f64 + TAIL_SCALES) * scale.value() <= MAX_RANGE as f64),
            NotAllowed,
            "the noise for this max_value is out of range; lower it, round the values, or ask for fewer cells"
        );
        Ok(())
    }

    /// The scale of the discrete Laplace noise on the count and on each sum. They share
    /// epsilon equally, and one key is in one cell, where it moves the count by 1 and a sum by its bound.
    fn scales(&self, epsilon: u64) -> impl Iterator<Item = Scale> {
        let shares = (1 + u128::from(self.sums)) * u128::from(EPSILON_UNITS);
        [&1].into_iter()
            .chain(self.bounds.iter().flatten())
            .map(move |bound| Scale { numerator: shares * u128::from(*bound), denominator: epsilon.into() })
    }

    /// Of the noise on the count and on each sum, in their units.
    pub fn deviations(&self, epsilon: Option<u64>) -> Vec<f64> {
        let Some(epsilon) = epsilon else { return vec![0.0; 1 + usize::from(self.sums)] };
        self.scales(epsilon).map(Scale::standard_deviation).collect()
    }
}

/// What both sides compare a doubly masked point by.
pub fn short_hash(point: &[u8]) -> [u8; HASH_BYTES] {
    let Digest(digest) = Digest::of_all(&[labels::SHORT_HASH, point]);
    std::array::from_fn(|i| digest[i])
}

#[cfg(test)]
mod tests;
