//! Intervals as people and engines write them.

/// The seconds of an interval. A month is 30 days and a year 365.25, as in both engines' `extract(epoch ...)`.
pub fn seconds(interval: &str) -> Option<u64> {
    let span: jiff::Span = interval.to_ascii_lowercase().parse().ok()?;
    let days = f64::from(span.get_years()) * 365.25 + f64::from(span.get_months()) * 30.0;
    let rest = span.years(0).months(0).total((jiff::Unit::Second, jiff::SpanRelativeTo::days_are_24_hours()));
    Some((days * 86_400.0 + rest.ok()?) as u64)
}

/// Whether an interval has no unit, or an `m` that could be months as well as minutes.
///
/// Read the short way, such a period would hand out a month's budget every minute.
pub fn is_ambiguous_interval(interval: &str) -> bool {
    let interval = interval.trim().to_ascii_lowercase();
    let units: Vec<_> =
        interval.split(|c: char| !c.is_alphabetic()).filter(|unit| !unit.is_empty()).collect();
    let is_bare_number = interval.parse::<f64>().is_ok() || (units.is_empty() && !interval.contains(':'));
    // ISO 8601 tells `P1M` from `PT1M`, and beside hours or seconds an `m` is minutes.
    let is_settled = interval.starts_with('p') || units.iter().any(|unit| unit.starts_with(['h', 's']));
    is_bare_number || (units.contains(&"m") && !is_settled)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_as_people_and_engines_write_them() {
        for (text, expected) in [
            ("30 days", Some(2_592_000)),
            ("1 Month", Some(2_592_000)),
            ("1 day 02:00:03", Some(93_603)),
            ("36:00:00", Some(129_600)),
            ("90.000000 seconds", Some(90)),
            ("1 year", Some(31_557_600)),
            ("-1 day", Some(0)),
            ("soon", None),
        ] {
            assert_eq!(seconds(text), expected, "{text}");
        }
    }

    #[test]
    fn a_unit_must_be_there_and_have_one_meaning() {
        for text in ["1M", "1m", " 6 m ", "1y 6m", "30", "1.5", "@ 30", "1e3"] {
            assert!(is_ambiguous_interval(text), "{text}");
        }
        for text in ["1 month", "1 mon", "5 min", "1h 30m", "P1M", "PT1M", "30d", "36:00:00"] {
            assert!(!is_ambiguous_interval(text), "{text}");
        }
    }
}
