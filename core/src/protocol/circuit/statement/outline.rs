//! The publisher's half of the query, by the names of its columns.

use serde::{Deserialize, Serialize};

use crate::error::choose;
use crate::policy::Time;
use crate::{Result, ensure};

const MICROSECONDS: i64 = 1_000_000;

/// A tick's number has at most 32 bits.
const MAX_TICKS: u64 = 1 << 32;

/// Within this many microseconds of 1970, no difference of times overflows.
const MAX_TIME: Time = 1 << 60;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outline {
    /// The columns of each alternative.
    pub key: Vec<Vec<String>>,
    /// The country by which national numbers and dates are read.
    pub region: Option<String>,
    pub person: Option<String>,
    pub group_by: Vec<String>,
    pub sums: Vec<String>,
    pub time: Option<Timing>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    pub period: Period,
    pub stretches: Stretches,
}

/// The time from `start` up to `end`, cut into ticks.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Period {
    pub start: Time,
    pub end: Time,
    pub tick_seconds: u64,
}

/// Where the stretch of time that a row counts for comes from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Stretches {
    Touches(Touches),
    Stated { valid_from: Option<String>, valid_until: Option<String> },
}

/// Each row is a touch, which counts from the tick after its own.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Touches {
    pub event_time: String,
    pub credit: Credit,
    pub priority: Option<String>,
    /// With a column too, this is for the rows in which that is NULL.
    pub lookback_seconds: Option<u64>,
    pub lookback_column: Option<String>,
}

/// Which of the touches that cover a moment gets the credit for it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credit {
    Last,
    First,
    /// Every group that has one.
    Any,
}

impl Credit {
    pub fn named(name: &str) -> Result<Self> {
        choose("credit", name, &[Self::Last, Self::First, Self::Any], |credit| credit.name()).copied()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Last => "last",
            Self::First => "first",
            Self::Any => "any",
        }
    }
}

impl Timing {
    /// The steps that a track needs for any `rows` stretches. A stretch takes a second step only if it can end early.
    pub fn steps_for(&self, rows: u64) -> u64 {
        match self.steps_per_row() {
            0 => 1,
            steps => rows.saturating_mul(steps),
        }
    }

    /// The least cap on rows that gives a track so many steps.
    pub fn rows_for(&self, steps: u64) -> u64 {
        steps.div_ceil(self.steps_per_row().max(1))
    }

    /// Zero if every stretch lasts to the period's end, so that a track has only one.
    fn steps_per_row(&self) -> u64 {
        match &self.stretches {
            _ if self.period.ticks() == 1 => 0,
            Stretches::Stated { valid_until: None, .. } => 0,
            Stretches::Touches(Touches { lookback_seconds: None, lookback_column: None, credit, .. }) => {
                u64::from(*credit != Credit::Any)
            }
            _ => 2,
        }
    }
}

impl Period {
    pub fn check(&self) -> Result<()> {
        let is_sane = [self.start, self.end].iter().all(|time| (-MAX_TIME..MAX_TIME).contains(time))
            && (1..1 << 32).contains(&self.tick_seconds);
        ensure!(is_sane, BadArgument, "the period or its resolution is out of range");
        ensure!(self.start < self.end, BadArgument, "period_end must be later than period_start");
        ensure!(
            self.ticks() <= MAX_TICKS,
            BadArgument,
            "the period has over {MAX_TICKS} ticks; shorten it, or choose a coarser resolution"
        );
        Ok(())
    }

    pub fn ticks(&self) -> u64 {
        self.end.abs_diff(self.start).div_ceil(self.tick_seconds * MICROSECONDS as u64)
    }

    pub fn contains(&self, time: Time) -> bool {
        (self.start..self.end).contains(&time)
    }

    /// It is negative before the period.
    pub fn tick_of(&self, time: Time) -> i64 {
        time.saturating_sub(self.start).div_euclid(self.tick_seconds as i64 * MICROSECONDS)
    }

    /// The nearest tick from the period's first to the one after its last.
    pub fn clip(&self, tick: i64) -> u64 {
        tick.clamp(0, self.ticks() as i64) as u64
    }
}
