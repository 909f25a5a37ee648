//! How much a dataset tells a partner.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::choose;

/// The most that a partner can learn from a dataset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reveal {
    Matches,
    /// The querier blinds every key alike and gets the answers sorted, so it cannot tell them apart.
    Count,
    /// Sums and counts by group.
    Aggregate,
}

impl Reveal {
    pub const ALL: [Self; 3] = [Self::Matches, Self::Count, Self::Aggregate];

    pub fn named(name: &str) -> Result<Self> {
        choose("reveal", name, &Self::ALL, |reveal| reveal.name()).copied()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Matches => "matches",
            Self::Count => "count",
            Self::Aggregate => "aggregate",
        }
    }
}
