//! The result of an aggregate, whichever protocol made it.

use std::collections::HashMap;

use psi_core::protocol::aggregate::Amount;
use psi_core::protocol::circuit::GroupTotals;
use serde::{Deserialize, Serialize};

/// A row of the result. Saved runs hold these.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ResultCell {
    pub publisher_group: Option<String>,
    pub querier_group: Option<String>,
    pub is_remainder: bool,
    /// The matches and the querier's sums, unless they were withheld.
    pub figures: Option<(i64, Vec<Amount>)>,
    /// The standard deviation of the noise on the matches, and then on each of those sums.
    pub deviations: Vec<f64>,
    #[serde(default)]
    pub publisher_sums: Vec<Amount>,
    #[serde(default)]
    pub publisher_deviations: Vec<f64>,
    #[serde(default)]
    pub publisher_totals: Option<GroupTotals>,
    /// A repeat counts this again, in the source that it reads anyway.
    #[serde(skip)]
    pub own: OwnCounts,
}

/// What the querier's source alone says of one of its groups.
#[derive(Clone, Copy, Default)]
pub struct OwnCounts {
    pub keys: u64,
    pub clamped_keys: u64,
    pub trimmed_rows: u64,
    pub rows_outside_period: u64,
}

/// Adds what comes from this side alone, and takes the name off a remainder that a publisher has given one.
pub fn completed(cells: &[ResultCell], groups: &[Option<String>], counts: &[OwnCounts]) -> Vec<ResultCell> {
    let counts: HashMap<_, _> = groups.iter().zip(counts).collect();
    let complete = |cell: &ResultCell| ResultCell {
        own: counts.get(&cell.querier_group).map_or(OwnCounts::default(), |counts| **counts),
        publisher_group: cell.publisher_group.clone().filter(|_| !cell.is_remainder),
        ..cell.clone()
    };
    cells.iter().map(complete).collect()
}
