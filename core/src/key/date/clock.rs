//! The time of day that may follow a date.

use jiff::Span;
use jiff::civil::Date;

use super::IMPOSSIBLE;
use crate::key::{Invalid, cell};

const MALFORMED: Invalid = "unreadable time or time zone";
const MINUTES_A_DAY: i32 = 24 * 60;

pub struct Clock {
    /// From the start of the written day, in UTC if an offset was given.
    minutes: i32,
    /// Within that minute.
    microseconds: i64,
}

impl Clock {
    /// A column of timestamps with a time zone is read in UTC, and its text must give the same key.
    pub fn day_in_utc(self, written: Date) -> Result<Date, Invalid> {
        match self.minutes.div_euclid(MINUTES_A_DAY) {
            0 => Ok(written),
            days => written.checked_add(Span::new().days(days)).map_err(|_| IMPOSSIBLE),
        }
    }

    /// From the start of the written day.
    pub fn microseconds(self) -> i64 {
        i64::from(self.minutes) * 60_000_000 + self.microseconds
    }
}

/// The text of the date, and the time after it if there is one.
pub fn split(text: &str) -> Result<(&str, Option<Clock>), Invalid> {
    let Some((before, _)) = text.split_once(':') else { return Ok((text, None)) };
    let (day, time) = text.split_at(before.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    // ISO 8601 puts a T before the time, and every other form a space.
    let day = day.strip_suffix(['T', 't', ' ']).ok_or(MALFORMED)?;
    Ok((day, Some(clock(time).ok_or(MALFORMED)?)))
}

fn clock(text: &str) -> Option<Clock> {
    let (mut hour, rest) = number(text, 23)?;
    let (minute, mut rest) = number(rest.strip_prefix(':')?, 59)?;
    let mut microseconds = 0;
    if let Some(after_colon) = rest.strip_prefix(':') {
        let seconds;
        (seconds, rest) = number(after_colon, 60)?;
        let fraction = rest.strip_prefix(['.', ',']).unwrap_or_default();
        let digits = fraction.bytes().take_while(u8::is_ascii_digit).chain(std::iter::repeat(b'0')).take(6);
        microseconds = digits.fold(seconds.into(), |sum: i64, digit| 10 * sum + i64::from(digit - b'0'));
        if rest.starts_with(['.', ',']) {
            rest = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
        }
    }
    rest = rest.trim_ascii_start();
    for (half, start) in [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)] {
        if let Some(after) = cell::strip_prefix(rest, half) {
            hour = hour % 12 + start;
            rest = after.trim_ascii_start();
        }
    }
    Some(Clock { minutes: hour * 60 + minute - offset(rest)?, microseconds })
}

/// Minutes ahead of UTC. Names such as CST mean different zones in different places.
fn offset(text: &str) -> Option<i32> {
    // JavaScript adds the zone's name in brackets after the offset.
    let text = text.split_once(" (").map_or(text, |(offset, _)| offset);
    let text = ["Z", "UTC", "GMT"].iter().find_map(|name| cell::strip_prefix(text, name)).unwrap_or(text);
    if text.is_empty() {
        return Some(0);
    }
    let (hours, rest) = number(text.strip_prefix(['+', '-'])?, 23)?;
    let (minutes, rest) = if rest.is_empty() { (0, "") } else { number(rest.trim_start_matches(':'), 59)? };
    let sign = if text.starts_with('-') { -1 } else { 1 };
    rest.is_empty().then_some(sign * (hours * 60 + minutes))
}

/// One or two digits, and what follows them.
fn number(text: &str, most: i32) -> Option<(i32, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take(2).take_while(u8::is_ascii_digit).count());
    digits.parse().ok().filter(|&number| number <= most).map(|number| (number, rest))
}
