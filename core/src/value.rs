//! What a SQL value means, whichever engine and type it came from.
//!
//! Hosts hand over a value's text (or a binary value's bytes) and one of these types.

use std::borrow::Cow;

use crate::{Result, error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, serde::Deserialize)]
pub enum Type {
    /// Also every type whose text is the same in both engines: dates, timestamps, UUIDs, enums.
    #[default]
    Text,
    Bytes,
    /// An integer or an exact decimal.
    Number,
    Float32,
    Float64,
    /// `true` or `false`.
    Boolean,
    /// A timestamp followed by its offset from UTC.
    Instant,
    Json,
}

impl Type {
    /// The one spelling of a value that both engines agree on, or `None` for a NaN or an infinity.
    pub fn canonical(self, raw: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
        let text = || std::str::from_utf8(raw).unwrap_or_default();
        Ok(match self {
            Type::Text | Type::Bytes | Type::Boolean | Type::Json => Some(raw.into()),
            Type::Number => number(text()).map(owned_or_borrowed),
            Type::Float32 => float(text().parse::<f32>().ok(), f32::MANTISSA_DIGITS)?,
            Type::Float64 => float(text().parse::<f64>().ok(), f64::MANTISSA_DIGITS)?,
            Type::Instant => Some(instant(text()).map_or(raw.into(), |utc| utc.into_bytes().into())),
        })
    }

    /// The value as JSON on one line. A number keeps every digit, and what JSON has no type for is a string.
    pub fn json(self, raw: &[u8]) -> String {
        let text = String::from_utf8_lossy(raw);
        let string = |text: &str| serde_json::Value::from(text).to_string();
        let is_json = |text: &str| serde_json::from_str::<&serde_json::value::RawValue>(text).is_ok();
        match self {
            Type::Bytes => string(&format!("\\x{}", hex::encode(raw))),
            Type::Instant => string(&instant(&text).unwrap_or(text.into_owned())),
            Type::Number if text.starts_with('.') || text.starts_with("-.") => text.replacen('.', "0.", 1),
            Type::Text => string(&text),
            _ if is_json(&text) => text.replace('\n', " "),
            Type::Json => string(&text),
            _ if text.to_lowercase().contains("nan") => string("NaN"),
            _ => string(if text.starts_with('-') { "-Infinity" } else { "Infinity" }),
        }
    }
}

fn owned_or_borrowed(text: Cow<'_, str>) -> Cow<'_, [u8]> {
    match text {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    }
}

/// Drops the zeros that only show a decimal's scale.
fn number(text: &str) -> Option<Cow<'_, str>> {
    if !text.ends_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let short = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    // DuckDB writes no leading zero for a decimal that has only a fraction.
    Some(match short {
        "" | "-" | "-0" => "0".into(),
        _ if short.starts_with('.') => format!("0{short}").into(),
        _ if short.starts_with("-.") => format!("-0{}", &short[1..]).into(),
        _ => short.into(),
    })
}

fn float<F: Into<f64> + ToString + Copy>(
    value: Option<F>,
    exact_bits: u32,
) -> Result<Option<Cow<'static, [u8]>>> {
    let Some(value) = value.filter(|&value| value.into().is_finite()) else { return Ok(None) };
    let size = value.into().abs();
    if size >= (1u64 << exact_bits) as f64 {
        let problem = "a floating-point key is too large to be exact, so its last digits may be lost already";
        let error = error!(BadData, "{problem}; load the column as text or as an integer");
        return Err(error.with_example(value.to_string().as_bytes()));
    }
    let text = if size == 0.0 { "0".to_owned() } else { value.to_string() };
    Ok(Some(text.into_bytes().into()))
}

/// The same moment in UTC, so that a session's time zone changes no key.
fn instant(text: &str) -> Option<String> {
    let utc = text.parse::<jiff::Timestamp>().ok()?;
    Some(format!("{}+00", utc.strftime("%Y-%m-%d %H:%M:%S%.f")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(ty: Type, text: &str) -> Option<String> {
        ty.canonical(text.as_bytes()).unwrap().map(|bytes| String::from_utf8(bytes.to_vec()).unwrap())
    }

    #[test]
    fn a_number_has_one_spelling() {
        for (ty, text, expected) in [
            (Type::Number, "42.00", "42"),
            (Type::Number, "4200", "4200"),
            (Type::Number, "-0.00", "0"),
            (Type::Number, "-.50", "-0.5"),
            (Type::Number, ".00", "0"),
            (Type::Float64, "42.0", "42"),
            (Type::Float64, "1e+15", "1000000000000000"),
            (Type::Float64, "-0.0", "0"),
            (Type::Float32, "0.1", "0.1"),
            (Type::Text, "042", "042"),
            (Type::Instant, "2026-01-02 03:04:05.5+01", "2026-01-02 02:04:05.5+00"),
        ] {
            assert_eq!(key(ty, text).unwrap(), expected);
        }
        assert_eq!(key(Type::Float64, "nan"), None);
        assert_eq!(key(Type::Number, "NaN"), None);
    }

    #[test]
    fn an_inexact_float_is_an_error() {
        assert!(Type::Float64.canonical(b"9007199254740991").is_ok());
        assert!(Type::Float64.canonical(b"9007199254740992").is_err());
        assert!(Type::Float32.canonical(b"16777216").is_err());
    }
}
