//! Calendar dates, and moments in them.

mod clock;
mod words;

use std::fmt::Write;

use jiff::civil::Date;

use super::{Invalid, Region, cell};

const MALFORMED: Invalid = "not a date";
const IMPOSSIBLE: Invalid = "no such date";
const SHORT_YEAR: Invalid = "year without four digits";

/// `YYYY-MM-DD`.
pub fn iso(value: &str, region: Option<Region>, out: &mut String) -> Result<(), Invalid> {
    let text = cell::plain(value)?;
    let (day, clock) = clock::split(&text)?;
    let written = calendar(day, region)?;
    let date = clock.map_or(Ok(written), |clock| clock.day_in_utc(written))?;
    if is_filler(written) || is_filler(date) {
        return Err(cell::PLACEHOLDER);
    }
    write!(out, "{date}").map_err(|_| MALFORMED)
}

/// Microseconds since 1970, of a time or of a date's midnight. Without a zone either is in UTC.
pub fn moment(value: &str, region: Option<Region>) -> Result<i64, Invalid> {
    let text = cell::plain(value)?;
    match &*text {
        "infinity" => return Ok(i64::MAX),
        "-infinity" => return Ok(i64::MIN),
        _ => {}
    }
    let (day, clock) = clock::split(&text)?;
    let midnight = calendar(day, region)?.duration_since(Date::constant(1970, 1, 1)).as_micros() as i64;
    Ok(midnight + clock.map_or(0, clock::Clock::microseconds))
}

/// Systems without NULL write the first or the last day that they can.
///
/// Unix's 1970-01-01 is not among them, as it is the birthday of living people.
fn is_filler(date: Date) -> bool {
    const DAYS: [(i16, i8, i8); 13] = [
        // MySQL, Windows and SQL Server begin here.
        (1000, 1, 1),
        (1601, 1, 1),
        (1753, 1, 1),
        // Spreadsheets count from these.
        (1899, 12, 30),
        (1899, 12, 31),
        (1900, 1, 1),
        (1904, 1, 1),
        // People type these for "long ago" and "never".
        (1111, 11, 11),
        (1800, 1, 1),
        (1901, 1, 1),
        (2999, 12, 31),
        (3000, 1, 1),
        // Oracle's applications end here.
        (4712, 12, 31),
    ];
    !(1000..9999).contains(&date.year()) || DAYS.contains(&(date.year(), date.month(), date.day()))
}

#[derive(Clone, Copy)]
enum Field {
    /// One or two digits.
    Short(i8),
    Year(i16),
    Month(i8),
}

fn calendar(text: &str, region: Option<Region>) -> Result<Date, Invalid> {
    use Field::*;
    let (year, month, day) = match fields(text)? {
        [Year(year), Short(month) | Month(month), Short(day)]
        | [Short(day), Month(month), Year(year)]
        | [Month(month), Short(day), Year(year)] => (year, month, day),
        [Short(first), Short(second), Year(year)] => match month_comes_first(first, second, region)? {
            true => (year, first, second),
            false => (year, second, first),
        },
        fields if fields.iter().any(|field| matches!(field, Year(_))) => return Err(MALFORMED),
        _ => return Err(SHORT_YEAR),
    };
    Date::new(year, month, day).map_err(|_| IMPOSSIBLE)
}

fn fields(text: &str) -> Result<[Field; 3], Invalid> {
    if text.len() == 8 && cell::is_digits(text) {
        return Ok([field(&text[..4])?, field(&text[4..6])?, field(&text[6..])?]);
    }
    // A minus sign makes a year before the common era.
    if text.starts_with('-') {
        return Err(MALFORMED);
    }
    let mut fields = [Field::Short(0); 3];
    let mut slots = fields.iter_mut();
    for token in tokens(text).filter(|token| !words::is_filler(token)) {
        *slots.next().ok_or(MALFORMED)? = field(token)?;
    }
    if slots.next().is_some() { Err(MALFORMED) } else { Ok(fields) }
}

/// Runs of digits and runs of anything else, so that `04MAR2026` has three.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    let separates = |c| matches!(c, ' ' | '\t' | '-' | '/' | '.' | ',');
    std::iter::from_fn(move || {
        text = text.trim_start_matches(separates);
        let digits = text.chars().next()?.is_ascii_digit();
        let end = text.find(|c: char| separates(c) || c.is_ascii_digit() != digits).unwrap_or(text.len());
        let token;
        (token, text) = text.split_at(end);
        Some(token)
    })
}

fn field(token: &str) -> Result<Field, Invalid> {
    let field = match (cell::is_digits(token), token.len()) {
        (true, 1 | 2) => token.parse().ok().map(Field::Short),
        (true, 4) => token.parse().ok().map(Field::Year),
        (true, _) => None,
        (false, _) => words::month(token).map(Field::Month),
    };
    field.ok_or(MALFORMED)
}

fn month_comes_first(first: i8, second: i8, region: Option<Region>) -> Result<bool, Invalid> {
    /// These use both orders, or put the year first and have no habit for when it comes last.
    const UNDECIDED: [&str; 16] =
        ["BZ", "CA", "CN", "GH", "HU", "JP", "KE", "KP", "KR", "KY", "LT", "MN", "PA", "PH", "TW", "ZA"];
    match region {
        Some(region) if region.has_zip_codes() => Ok(true),
        Some(region) if !UNDECIDED.contains(&region.code()) => Ok(false),
        _ if first == second || first > 12 || second > 12 => Ok(first <= 12),
        Some(_) => Err("region has no fixed order of day and month"),
        None => Err("day and month ambiguous without region"),
    }
}
