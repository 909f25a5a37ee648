//! What a publisher states of a version. No cap or width in it may follow from its heaviest key.

use serde::{Deserialize, Serialize};

use super::outline::Outline;
use crate::protocol::aggregate::{Amount, MAX_SUMS, NANOS};

pub const MAX_GROUPS: usize = 256;

pub const MAX_GROUP_NAME_BYTES: usize = 256;

/// A sum's bound, in its units.
pub const MAX_BOUND: u64 = (1 << 40) - 1;

pub const MAX_IDENTIFIERS: u64 = 1 << 32;

/// A lookup gives a tag, which shows the circuit that it was found, and then the payload.
pub const TAG_BYTES: usize = 8;

pub const MAX_PAYLOAD_BYTES: usize = 1024 - TAG_BYTES;

/// What a column of the type `DECIMAL(38, 9)` can hold.
const MAX_TOTAL: u128 = 10u128.pow(38) - 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Schema {
    pub outline: Outline,
    pub groups: Vec<PublishedGroup>,
    /// One for each of the outline's sums.
    pub measures: Vec<Measure>,
    /// A key's payload has this many tracks, each of which is in one group at a time.
    pub tracks: usize,
    /// How often a track may change.
    pub steps: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PublishedGroup {
    pub name: Option<String>,
    pub is_remainder: bool,
    /// Present if the publisher shows them.
    pub totals: Option<GroupTotals>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GroupTotals {
    pub keys: u64,
    pub sums: Vec<Amount>,
}

/// A sum's unit, and the most units that a value may have without its sign.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measure {
    pub decimals: u32,
    pub bound: u64,
}

/// The number of identifiers that a publisher states: its own, rounded up to two significant digits.
pub fn padded_identifiers(identifiers: u64) -> u64 {
    let identifiers = identifiers.max(1);
    identifiers.next_multiple_of(10u64.pow(identifiers.ilog10().saturating_sub(1)))
}

/// The bits of a value within `bound`, in two's complement.
pub fn width_of(bound: u64) -> usize {
    1 + bits_for(bound + 1)
}

/// The bits that tell `count` things apart.
pub fn bits_for(count: u64) -> usize {
    count.next_power_of_two().ilog2() as usize
}

impl Measure {
    /// The measure with that unit, unless `bound` is too many of it.
    pub fn new(decimals: u32, bound: Amount) -> Option<Self> {
        let units = bound.0 / Self { decimals, bound: 0 }.unit();
        (1..=MAX_BOUND.into()).contains(&units).then_some(Self { decimals, bound: units as u64 })
    }

    /// In the billionths of an [`Amount`].
    pub fn unit(self) -> i128 {
        NANOS / 10i128.pow(self.decimals)
    }

    pub fn amount(self, units: i64) -> Amount {
        Amount(i128::from(units) * self.unit())
    }
}

impl Schema {
    /// That of a dataset with one alternative, and no group, sum or time.
    pub fn of_count() -> Self {
        let outline = Outline { key: vec![Vec::new()], ..Outline::default() };
        let group = PublishedGroup { name: None, is_remainder: false, totals: None };
        Self { outline, groups: vec![group], measures: Vec::new(), tracks: 1, steps: 1 }
    }

    /// Whether a schema from a peer is within the limits. The other methods rely on it.
    pub fn is_possible(&self) -> bool {
        let Self { outline, groups, measures, .. } = self;
        let is_measure =
            |measure: &Measure| measure.decimals <= 9 && (1..=MAX_BOUND).contains(&measure.bound);
        let are_totals = |totals: &GroupTotals| {
            totals.sums.len() == measures.len()
                && totals.sums.iter().all(|sum| sum.0.unsigned_abs() <= MAX_TOTAL)
        };
        (1..=16).contains(&outline.key.len())
            && (1..=MAX_GROUPS).contains(&groups.len())
            && groups.iter().all(|group| group.totals.as_ref().is_none_or(are_totals))
            && groups.iter().flat_map(|group| &group.name).all(|name| name.len() <= MAX_GROUP_NAME_BYTES)
            && measures.len() == outline.sums.len()
            && measures.len() <= MAX_SUMS
            && measures.iter().all(is_measure)
            && outline.time.as_ref().is_none_or(|time| time.period.check().is_ok())
            && (1..=MAX_GROUPS).contains(&self.tracks)
            && (1..=if self.ticks() == 1 { 1 } else { 8 * MAX_PAYLOAD_BYTES }).contains(&self.steps)
            && self.payload_bytes() <= MAX_PAYLOAD_BYTES
    }

    pub fn alternatives(&self) -> usize {
        self.outline.key.len()
    }

    /// Without time there is one, which all rows cover.
    pub fn ticks(&self) -> u64 {
        self.outline.time.as_ref().map_or(1, |time| time.period.ticks())
    }

    pub fn tick_bits(&self) -> usize {
        bits_for(self.ticks())
    }

    pub fn group_bits(&self) -> usize {
        bits_for(self.groups.len() as u64)
    }

    pub fn widths(&self) -> impl Iterator<Item = usize> {
        self.measures.iter().map(|measure| width_of(measure.bound))
    }

    /// A track's state is a bit that says whether it is within a row, that row's group, and its values.
    pub fn state_bits(&self) -> usize {
        1 + self.group_bits() + self.widths().sum::<usize>()
    }

    /// A step is a tick, and the XOR of the states before it and from it on.
    pub fn step_bits(&self) -> usize {
        self.tick_bits() + self.state_bits()
    }

    pub fn payload_bytes(&self) -> usize {
        self.tracks.saturating_mul(self.steps).saturating_mul(self.step_bits()).div_ceil(8)
    }

    /// The tag and the payload.
    pub fn value_bytes(&self) -> usize {
        TAG_BYTES + self.payload_bytes()
    }
}
