//! The terms of a grant, and their defaults.

use serde::{Deserialize, Serialize};

use super::reveal::Reveal;

/// Microseconds since 1970, UTC.
pub type Time = i64;

/// Epsilon is counted in billionths, so that ten times 0.1 is exactly 1.
pub const EPSILON_UNITS: u64 = 1_000_000_000;

/// Where a partner is to learn less than the matches, many queries would tell it more. And where each
/// costs work in all of the dataset's keys, many would be a burden.
const DEFAULT_MAX_QUERIES: u64 = 100;

const DEFAULT_MIN_COUNT: u64 = 50;

/// Noise averages out over many queries, so by default a partner gets this many for life.
const DEFAULT_NOISY_QUERIES: u64 = 12;

/// What a publisher allows one partner on one dataset.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub max_keys: u64,
    pub max_queries: Option<u64>,
    /// The length of the rolling window, in seconds.
    pub period: u64,
    pub expires: Option<Time>,
    /// An aggregate's cell with fewer matches is withheld.
    pub min_count: Option<u64>,
    /// What each query spends, and all may spend for life, in [`EPSILON_UNITS`].
    pub epsilon: Option<u64>,
    pub max_epsilon: Option<u64>,
    /// The default of `max_epsilon` follows this, so that raising `epsilon` does not raise the limit for life.
    #[serde(default)]
    pub lowest_epsilon: Option<u64>,
    /// Whether the partner is trusted not to work out more than the dataset is meant to reveal.
    #[serde(default)]
    pub honest: bool,
    /// The most that one query of a circuit may send and receive.
    #[serde(default)]
    pub max_bytes: Option<u64>,
}

impl Terms {
    pub const DEFAULT_PERIOD_SECONDS: u64 = 30 * 86_400;
    pub const DEFAULT_MAX_BYTES: u64 = 64_000_000_000;

    /// The values of `trust`, by whether the partner is taken to be honest.
    pub const TRUST: [&str; 2] = ["none", "honest"];

    pub(crate) fn with_limited_queries(self) -> Self {
        Self { max_queries: self.max_queries.or(Some(DEFAULT_MAX_QUERIES)), ..self }
    }

    /// For a dataset that has a threshold and noise. A bare count is withheld only on request.
    pub(crate) fn with_release_defaults(self, reveal: Reveal) -> Self {
        let default_min_count = if reveal == Reveal::Aggregate { DEFAULT_MIN_COUNT } else { 0 };
        let lowest_epsilon = self.lowest_epsilon.or(self.epsilon);
        let default_max_epsilon = lowest_epsilon.map(|epsilon| epsilon.saturating_mul(DEFAULT_NOISY_QUERIES));
        Self {
            min_count: self.min_count.or(Some(default_min_count)),
            max_epsilon: self.max_epsilon.or(default_max_epsilon),
            ..self
        }
    }

    pub(crate) fn without_release(self) -> Self {
        Self { min_count: None, epsilon: None, max_epsilon: None, ..self }
    }

    pub fn trust(&self) -> &'static str {
        Self::TRUST[usize::from(self.honest)]
    }

    pub fn keys_left(&self, used: Usage) -> u64 {
        self.max_keys.saturating_sub(used.keys)
    }

    pub fn queries_left(&self, used: Usage) -> Option<u64> {
        self.max_queries.map(|max| max.saturating_sub(used.queries))
    }

    pub fn epsilon_left(&self, spent: u64) -> Option<u64> {
        self.max_epsilon.map(|max| max.saturating_sub(spent))
    }
}

/// What some queries have taken of a budget.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub keys: u64,
    pub queries: u64,
}

impl Usage {
    pub(super) fn plus(self, other: Usage) -> Usage {
        Usage {
            keys: self.keys.saturating_add(other.keys),
            queries: self.queries.saturating_add(other.queries),
        }
    }
}

/// Epsilon as SQL shows it.
pub fn epsilon_of(units: u64) -> f64 {
    units as f64 / EPSILON_UNITS as f64
}
