//! From a row's columns of time to the ticks that it counts for.

use psi_core::key::{Region, Type, moment};
use psi_core::policy::Time;
use psi_core::protocol::circuit::{Period, Stretches, Timing, Touches};
use psi_core::{Error, Result, error};

use crate::rows::interval;
use crate::rows::spill::Field;
use crate::rows::values::Batch;

/// How one side reads its columns of time.
pub enum Clock<'a> {
    Timeless,
    Publisher { timing: &'a Timing, region: Option<Region> },
    Querier { period: Period, event_time: &'a str, region: Option<Region> },
}

/// A row counts from the tick `from` up to the tick `until`. The rest decides between touches.
#[derive(Clone, Copy, PartialEq)]
pub struct When {
    pub from: u64,
    pub until: u64,
    pub time: Time,
    pub priority: f64,
}

/// Gives one row's values of the columns that are there, in turn.
struct Cells<'a> {
    batch: &'a Batch,
    row: usize,
    column: usize,
    region: Option<Region>,
}

impl Clock<'_> {
    pub fn has_time(&self) -> bool {
        !matches!(self, Self::Timeless)
    }

    /// What stands for the time of a row that [`Clock::read`] finds outside the period, if the row is kept.
    ///
    /// The publisher chooses the period, so the size of a query must not depend on it.
    pub fn outside_period(&self) -> Option<When> {
        matches!(self, Self::Querier { .. }).then_some(When::NEVER)
    }

    /// `None` if the row's time is NULL, or has nothing to do with the period.
    pub fn read(&self, batch: &Batch, row: usize, column: usize) -> Result<Option<When>> {
        match *self {
            Self::Timeless => Ok(Some(When::ALWAYS)),
            Self::Querier { period, event_time, region } => {
                let time = Cells { batch, row, column, region }.time(event_time)?;
                let tick = time.filter(|time| period.contains(*time)).map(|time| period.tick_of(time));
                Ok(tick.map(|tick| When::between(&period, tick, tick + 1)))
            }
            Self::Publisher { timing: Timing { period, stretches }, region } => {
                let mut cells = Cells { batch, row, column, region };
                match stretches {
                    Stretches::Touches(touches) => touch(period, touches, &mut cells),
                    Stretches::Stated { valid_from, valid_until } => {
                        let from = valid_from.as_ref().map_or(Ok(None), |name| cells.time(name))?;
                        let until = valid_until.as_ref().map_or(Ok(None), |name| cells.time(name))?;
                        Ok(stated(period, from.unwrap_or(Time::MIN), until.unwrap_or(Time::MAX)))
                    }
                }
            }
        }
    }
}

/// A touch before the period counts if its lookback reaches into it. One within it is kept even if it covers no tick.
fn touch(period: &Period, touches: &Touches, cells: &mut Cells) -> Result<Option<When>> {
    let time = cells.time(&touches.event_time)?;
    let priority = touches.priority.as_ref().map_or(Ok(0.0), |name| cells.priority(name))?;
    let lookback = match &touches.lookback_column {
        Some(name) => cells.seconds(name)?.or(touches.lookback_seconds),
        None => touches.lookback_seconds.or(Some(u64::MAX)),
    };
    let Some((time, lookback)) = time.zip(lookback) else { return Ok(None) };
    let from = period.tick_of(time) + 1;
    let until = from.saturating_add_unsigned(lookback / period.tick_seconds);
    let when = When { time, priority, ..When::between(period, from, until) };
    Ok((when.from < when.until || period.contains(time)).then_some(when))
}

fn stated(period: &Period, from: Time, until: Time) -> Option<When> {
    let meets_period = from < period.end && until > period.start;
    // The period's last tick may be a short one.
    let until = if until >= period.end { i64::MAX } else { period.tick_of(until) };
    Some(When::between(period, period.tick_of(from), until))
        .filter(|when| meets_period && when.from < when.until)
}

impl When {
    pub const ALWAYS: Self = Self { from: 0, until: 1, time: 0, priority: 0.0 };
    pub const NEVER: Self = Self { until: 0, ..Self::ALWAYS };

    fn between(period: &Period, from: i64, until: i64) -> Self {
        Self { from: period.clip(from), until: period.clip(until), ..Self::ALWAYS }
    }
}

impl Field<'_> for When {
    fn write(self, out: &mut Vec<u8>) {
        [self.from, self.until, self.time as u64, self.priority.to_bits()]
            .into_iter()
            .for_each(|word| word.write(out));
    }

    fn read(bytes: &mut &[u8]) -> Self {
        let [from, until, time, priority] = [(); 4].map(|()| u64::read(bytes));
        Self { from, until, time: time as Time, priority: f64::from_bits(priority) }
    }
}

impl<'a> Cells<'a> {
    /// An empty text is NULL, as in a CSV file.
    fn next(&mut self) -> Option<(Type, &'a str)> {
        self.column += 1;
        let (ty, value) = self.batch.get(self.column - 1, self.row);
        let text = std::str::from_utf8(value?).unwrap_or("\u{fffd}").trim();
        let text = if ty == Type::Json { text.trim_matches('"') } else { text };
        (!text.is_empty()).then_some((ty, text))
    }

    fn time(&mut self, name: &str) -> Result<Option<Time>> {
        let Some((_, text)) = self.next() else { return Ok(None) };
        moment(text, self.region).map(Some).map_err(|reason| {
            let advice = "cast it to a timestamp, or pass region := for the order of day and month";
            unreadable(name, &format!("a time ({reason}); {advice}"), text)
        })
    }

    /// NULL is the lowest.
    fn priority(&mut self, name: &str) -> Result<f64> {
        let Some((_, text)) = self.next() else { return Ok(f64::NEG_INFINITY) };
        let truth = ["false", "true"].iter().position(|word| text.eq_ignore_ascii_case(word));
        let number = text.parse::<f64>().ok().filter(|number| !number.is_nan());
        // Adding zero makes -0 the same as 0.
        let priority = truth.map(|truth| truth as f64).or(number).map(|priority| priority + 0.0);
        priority.ok_or_else(|| unreadable(name, "a number or a boolean, as priority needs", text))
    }

    fn seconds(&mut self, name: &str) -> Result<Option<u64>> {
        let Some((_, text)) = self.next() else { return Ok(None) };
        let seconds = interval::seconds(text).filter(|_| !interval::is_ambiguous_interval(text));
        seconds.map(Some).ok_or_else(|| unreadable(name, "an interval with its unit, such as '7 days'", text))
    }
}

fn unreadable(column: &str, expected: &str, text: &str) -> Error {
    error!(BadData, "a value in column \"{column}\" is not {expected}").with_example(text.as_bytes())
}
