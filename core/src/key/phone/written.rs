//! Takes the digits out of a phone number as someone wrote it.

use crate::key::{Invalid, cell};

const MALFORMED: Invalid = "not a single phone number";

pub struct Written {
    pub digits: String,
    pub has_plus: bool,
    /// Whether it holds `(0)`: a zero to dial from inside the country only.
    pub has_optional_zero: bool,
    /// How many digits stand before the first separator; all of them if there is none.
    pub first_group: usize,
}

impl Written {
    pub fn parse(value: &str) -> Result<Self, Invalid> {
        let text = cell::plain(value)?;
        if is_rounded(&text) {
            return Err(cell::ROUNDED);
        }
        let text = without_extension(without_label(&text))?;
        if text.starts_with('-') || has_decimals(text) {
            return Err(MALFORMED);
        }
        let mut digits = String::with_capacity(text.len());
        let mut has_plus = false;
        let mut first_group = None;
        for byte in text.bytes() {
            match byte {
                b'0'..=b'9' => digits.push(byte.into()),
                b'+' if digits.is_empty() => has_plus = true,
                b' ' | b'\t' | b'-' | b'.' | b'/' | b'(' | b')' | b'[' | b']' => {
                    first_group = first_group.or((!digits.is_empty()).then_some(digits.len()));
                }
                _ => return Err(MALFORMED),
            }
        }
        if digits.is_empty() {
            return Err(MALFORMED);
        }
        let first_group = first_group.unwrap_or(digits.len());
        Ok(Self { digits, has_plus, has_optional_zero: text.contains("(0)"), first_group })
    }
}

/// A spreadsheet keeps at most six digits of a long number, and a reader that takes `4.47E+11` for a
/// float fills the rest with zeros.
fn is_rounded(text: &str) -> bool {
    (text.len() >= 10 && text.ends_with("00000") && !text.starts_with('0') && cell::is_digits(text))
        || cell::is_scientific(text)
}

fn has_decimals(text: &str) -> bool {
    text.split_once('.').is_some_and(|(whole, fraction)| fraction.len() <= 2 && cell::is_digits(whole))
}

fn without_label(text: &str) -> &str {
    const LABELS: [&str; 8] = ["telephone", "tel", "phone", "mobile", "cell", "callto", "sms", "whatsapp"];
    let rest = LABELS.iter().find_map(|label| cell::strip_prefix(text, label));
    rest.map_or(text, |rest| rest.trim_start_matches([':', '.', '/', ' ']))
}

/// E.164 has no extensions. Any other tail, such as a second number, makes the value invalid.
fn without_extension(text: &str) -> Result<&str, Invalid> {
    let Some(at) = text.find(|c: char| c.is_ascii_alphabetic() || matches!(c, ',' | ';' | '#')) else {
        return Ok(text);
    };
    let (number, tail) = text.split_at(at);
    let tail = tail.trim_start_matches([',', ';', ' ']);
    let marked =
        ["extension", "extn", "ext", "x", "#"].iter().find_map(|mark| cell::strip_prefix(tail, mark));
    let extension =
        marked.unwrap_or(tail).trim_start_matches(['.', ':', '=', ' ']).trim_end_matches(['#', ')']);
    // After a bare comma, more digits than this are likelier another line of the same area.
    let longest = if marked.is_some() { 6 } else { 4 };
    let is_extension = cell::is_digits(extension) && extension.len() <= longest;
    if is_extension || tail.is_empty() { Ok(number) } else { Err(MALFORMED) }
}
