//! What a SQL value means, whichever engine and type it came from.
//!
//! Hosts hand over a value's text (or a binary value's bytes) and one of these types.

use std::borrow::Cow;
use std::fmt;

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
    /// An array, a row, an interval or another type that each engine writes its own way. It can be shared, but is no key.
    Other(TypeName),
}

/// A type's name as its engine spells it, cut to a size that keeps [`Type`] a plain value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(from = "String")]
pub struct TypeName([u8; TypeName::MAX_BYTES]);

impl TypeName {
    const MAX_BYTES: usize = 31;
}

impl From<String> for TypeName {
    fn from(mut name: String) -> Self {
        if name.len() > Self::MAX_BYTES {
            name.truncate(name.floor_char_boundary(Self::MAX_BYTES - 3));
            name.push_str("...");
        }
        Self(std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(b' ')))
    }
}

impl fmt::Display for TypeName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(String::from_utf8_lossy(&self.0).trim_end())
    }
}

impl Type {
    /// The one spelling of a value that both engines agree on, or `None` for a NaN or an infinity.
    pub fn canonical(self, raw: &[u8]) -> Result<Option<Cow<'_, [u8]>>> {
        let text = || std::str::from_utf8(raw).unwrap_or_default();
        Ok(match self {
            Type::Text | Type::Bytes | Type::Boolean => Some(raw.into()),
            Type::Json => json_scalar(text().trim())?.map(owned_or_borrowed),
            Type::Other(name) => {
                return Err(error!(
                    BadData,
                    "a value of type {name} cannot be matched, as engines write it in different ways; unnest an \
                     array, take a field of a row, or cast it to a number or to text that both sides write alike"
                ));
            }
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
            Type::Text | Type::Other(_) => string(&text),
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

/// What a JSON value holds: a string's text, a number as any other type spells it, and nothing for `null`.
fn json_scalar(json: &str) -> Result<Option<Cow<'_, str>>> {
    let refused = |problem: &str| Err(error!(BadData, "{problem}").with_example(json.as_bytes()));
    match json.as_bytes() {
        [b'[', ..] => refused("a JSON array cannot be matched; unnest it, so that each row has one value"),
        [b'{', ..] => refused("a JSON object cannot be matched; take one of its fields, as with ->>"),
        [b'"', ..] => match serde_json::from_str::<String>(json) {
            Ok(text) => Ok(Some(text.into())),
            Err(_) => refused("a JSON string is not valid Unicode"),
        },
        b"null" => Ok(Some("".into())),
        b"true" | b"false" => Ok(Some(json.into())),
        _ => Ok(without_exponent(json).and_then(|plain| Some(number(&plain)?.into_owned().into()))),
    }
}

/// A JSON number with its point moved, as `jsonb` writes it. `None` for anything that no float could hold.
fn without_exponent(json: &str) -> Option<String> {
    let (mantissa, exponent) = json.split_once(['e', 'E']).unwrap_or((json, "0"));
    let exponent = exponent.parse::<isize>().ok().filter(|exponent| (-400..=400).contains(exponent))?;
    let (sign, unsigned) = mantissa.strip_prefix('-').map_or(("", mantissa), |rest| ("-", rest));
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    // Zeros on both sides leave the point room to move.
    let zeros = "0".repeat(exponent.unsigned_abs());
    let digits = format!("{zeros}{whole}{fraction}{zeros}");
    if whole.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let (whole, fraction) = digits.split_at((zeros.len() + whole.len()).checked_add_signed(exponent)?);
    Some(format!("{sign}{}.{fraction}0", whole.trim_start_matches('0')))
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
            (Type::Json, "4.20e1", "42"),
            (Type::Json, "-25E-3", "-0.025"),
            (Type::Json, "1e3", "1000"),
            (Type::Json, "-0.0", "0"),
            (Type::Json, "12345678901234567890123", "12345678901234567890123"),
            (Type::Json, r#" "\u00e9 042" "#, "é 042"),
            (Type::Json, "null", ""),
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
