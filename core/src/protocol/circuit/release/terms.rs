//! The terms under which cells are released, and the noise that follows from them.

use serde::{Deserialize, Serialize};

use crate::crypto::noise::{Scale, TAIL_SCALES};
use crate::policy::{EPSILON_UNITS, Terms};
use crate::protocol::circuit::statement::shape::{MAX_TOTAL, Shape};
use crate::{Result, ensure, error};

/// No count comes near this, and a larger threshold could wrap around.
const MAX_THRESHOLD: u64 = 1 << 61;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ReleaseTerms {
    /// In [`EPSILON_UNITS`].
    pub epsilon: Option<u64>,
    pub min_count: u64,
    /// Whether the querier is trusted to put an identifier into one bin only.
    pub is_honest: bool,
}

impl ReleaseTerms {
    /// The publisher opens with its nonce and these terms.
    pub const OPENING_BYTES: usize = 16 + 8 + 8 + 1;

    pub const EXACT: Self = Self { epsilon: None, min_count: 0, is_honest: true };

    /// Of a grant's terms in force.
    pub fn of(terms: &Terms) -> Self {
        Self { epsilon: terms.epsilon, min_count: terms.min_count.unwrap_or(0), is_honest: terms.honest }
    }

    pub(crate) fn opening(&self, nonce: &[u8; 16]) -> Vec<u8> {
        let epsilon = self.epsilon.unwrap_or(0).to_le_bytes();
        [&nonce[..], &epsilon, &self.min_count.to_le_bytes(), &[self.is_honest.into()]].concat()
    }

    pub(crate) fn from_opening(opening: &[u8]) -> Result<Self> {
        let (&[_, _, epsilon, min_count], &[is_honest @ (0 | 1)]) = opening.as_chunks() else {
            return Err(error!(Malformed, "the publisher's terms are not well formed"));
        };
        let epsilon = Some(u64::from_le_bytes(epsilon)).filter(|epsilon| *epsilon > 0);
        Ok(Self { epsilon, min_count: u64::from_le_bytes(min_count), is_honest: is_honest == 1 })
    }

    pub(super) fn threshold(&self) -> u64 {
        self.min_count.min(MAX_THRESHOLD)
    }

    /// Refuses a query whose noise could overflow.
    pub fn check(&self, shape: &Shape) -> Result<()> {
        ensure!(
            self.scales(shape).iter().all(|scale| TAIL_SCALES * scale.value() < (MAX_TOTAL / 2) as f64),
            NotAllowed,
            "the noise for this max_value is out of range; lower it, round the values, or ask for fewer sums"
        );
        Ok(())
    }

    /// Of the noise in each lane, in its units.
    pub fn deviations(&self, shape: &Shape) -> Vec<f64> {
        let mut deviations: Vec<_> = self.scales(shape).into_iter().map(Scale::standard_deviation).collect();
        deviations.resize(shape.lanes(), 0.0);
        deviations
    }

    /// One for each lane, or none without noise. The lanes share epsilon equally.
    pub(crate) fn scales(&self, shape: &Shape) -> Vec<Scale> {
        let Some(epsilon) = self.epsilon else { return Vec::new() };
        let factor = self.places_moved(shape) * shape.lanes() as u128 * u128::from(EPSILON_UNITS);
        most_from_one_place(shape)
            .map(|most| Scale { numerator: factor * most, denominator: epsilon.into() })
            .collect()
    }

    /// How many places' worth one key of the publisher's can move a lane.
    ///
    /// It has an identifier for each alternative. Without it, a place that found it by any but the last may fall back
    /// to another key, which takes from one cell and adds to another. A cheat can put an item into all its three bins.
    pub(crate) fn places_moved(&self, shape: &Shape) -> u128 {
        let copies = if self.is_honest { 1 } else { 3 };
        copies * (2 * shape.schema.alternatives() as u128 - 1)
    }
}

/// For each lane, the most that one place adds over all cells, whatever its inputs and its payload are.
pub fn most_from_one_place(shape: &Shape) -> impl Iterator<Item = u128> {
    let tracks = shape.schema.tracks as u128;
    let slots = shape.plan.most_slots();
    let keys = slots.min(shape.cells()) as u128;
    let querier_sums = shape.plan.bounds.iter().map(|bound| u128::from(*bound));
    // The querier can flip bits of a payload blindly, so the publisher's values are bounded only by their width.
    let publisher_sums = shape.schema.widths().map(move |width| (slots as u128) << (width - 1));
    [keys].into_iter().chain(querier_sums).chain(publisher_sums).map(move |most| tracks * most)
}
