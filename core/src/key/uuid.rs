//! UUIDs.

use super::{Invalid, Region, cell, filler_hashes};

const MALFORMED: Invalid = "not a UUID of 32 hex digits";

/// Where the hyphens stand in the usual spelling.
const HYPHENS: [usize; 4] = [8, 13, 18, 23];

/// Lower case with hyphens, as both engines print their own type.
pub fn hyphenated(value: &str, _: Option<Region>, out: &mut String) -> Result<(), Invalid> {
    let text = cell::plain(value)?;
    let text = undecorated(&text).as_bytes();
    let has_hyphens = text.len() == 36 && HYPHENS.iter().all(|&at| text[at] == b'-');
    for (at, byte) in text.iter().enumerate() {
        if has_hyphens && HYPHENS.contains(&at) {
            continue;
        }
        if !byte.is_ascii_hexdigit() {
            return Err(MALFORMED);
        }
        if HYPHENS.contains(&out.len()) {
            out.push('-');
        }
        out.push(byte.to_ascii_lowercase().into());
    }
    match out.as_str() {
        // A phone whose owner refuses tracking reports the first as its advertising id.
        "00000000-0000-0000-0000-000000000000" | "ffffffff-ffff-ffff-ffff-ffffffffffff" => {
            Err(cell::PLACEHOLDER)
        }
        _ if out.len() != 36 => Err(MALFORMED),
        id if is_md5_of_filler(id) => Err(cell::PLACEHOLDER),
        _ => Ok(()),
    }
}

/// `md5(column)::uuid` is a common way to make ids.
fn is_md5_of_filler(id: &str) -> bool {
    let digits = id.chars().filter_map(|c| c.to_digit(16));
    let number = digits.fold(0u128, |number, digit| number << 4 | u128::from(digit));
    filler_hashes::is_hash(&number.to_be_bytes())
}

fn undecorated(text: &str) -> &str {
    let enclosed = |(open, close)| text.strip_prefix(open)?.strip_suffix(close);
    let text = [('{', '}'), ('(', ')')].into_iter().find_map(enclosed).unwrap_or(text);
    ["urn:uuid:", "0x", "\\x"].iter().find_map(|prefix| cell::strip_prefix(text, prefix)).unwrap_or(text)
}
