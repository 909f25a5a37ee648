//! Shared columns as text. A key's *record* has a line for each of its rows, which is a JSON array of the row's values.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::crypto::secret::{Key, SEAL_OVERHEAD};
use crate::filter::{Fingerprint, MAX_PART_BITS};
use crate::key::Type;
use crate::{Result, error};

pub const MAX_RECORD_BYTES: usize = 1 << 16;

pub const MAX_COLUMNS: usize = 100;

/// Of all columns' names together.
const MAX_LIST_BYTES: usize = 8192;

/// In all rows of one record. Names of 400 bytes stay under it at any width.
const MAX_NAME_BYTES: usize = 16 << 20;

const FINGERPRINT_BYTES: usize = 16;

/// How a version that a release up to 0.3.0 made holds its records: padded with zeros to one length, each under a key
/// that its tag alone gives. A part is its entries in order: a fingerprint, then the sealed record.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Records {
    pub part_bits: u8,
    /// The length of every record's text.
    pub width: u32,
}

impl Records {
    pub fn is_possible(&self) -> bool {
        self.part_bits <= MAX_PART_BITS && self.width as usize <= MAX_RECORD_BYTES
    }

    /// Which of the list's parts has the record of a fingerprint.
    pub fn part_of(&self, fingerprint: Fingerprint) -> usize {
        crate::filter::prefix(fingerprint, self.part_bits)
    }

    pub fn entry_bytes(&self) -> usize {
        FINGERPRINT_BYTES + self.width as usize + SEAL_OVERHEAD
    }

    /// A key's record. One that is missing, or does not open, is no error: the filter may have been wrong,
    /// and an error for one chosen key could tell a publisher that it was asked about.
    pub fn open(&self, part: &[u8], fingerprint: Fingerprint, key: &Key) -> Option<Vec<u8>> {
        let sealed = find_entry(part, self.entry_bytes(), fingerprint)?;
        key.open(&fingerprint.to_be_bytes(), sealed)?.split(|byte| *byte == 0).next().map(<[u8]>::to_vec)
    }
}

/// Cuts records down to some of their columns.
#[derive(Clone)]
pub struct Cut {
    positions: Vec<usize>,
    keeps_all: bool,
}

impl Cut {
    pub fn new(all: &[String], kept: &[String]) -> Self {
        let positions = kept.iter().filter_map(|name| all.iter().position(|column| column == name)).collect();
        Self { positions, keeps_all: all == kept }
    }

    /// The rows are made distinct and sorted afterwards, since their number or their order would betray other columns.
    pub fn of(&self, record: &[u8]) -> Result<Vec<u8>> {
        if self.positions.is_empty() {
            return Ok(Vec::new());
        }
        if self.keeps_all {
            return Ok(record.to_vec());
        }
        let cut_line = |line| {
            let values: Vec<&RawValue> = serde_json::from_slice(line).ok()?;
            let kept =
                self.positions.iter().map(|position| values.get(*position)).collect::<Option<Vec<_>>>()?;
            serde_json::to_vec(&kept).ok()
        };
        let lines = record.split(|byte| *byte == b'\n').map(cut_line).collect::<Option<BTreeSet<_>>>();
        let lines = lines.ok_or_else(|| error!(BadData, "a shared value of type JSON is not valid"))?;
        Ok(Vec::from_iter(lines).join(&b'\n'))
    }
}

/// What follows `start` in the entry that begins with it. The part's entries are sorted, and of one size.
pub(super) fn find_entry(part: &[u8], entry_bytes: usize, start: u128) -> Option<&[u8]> {
    let start = start.to_be_bytes();
    let mut low = 0;
    let mut high = part.len() / entry_bytes;
    while low < high {
        let middle = low.midpoint(high);
        let (found, rest) = part[middle * entry_bytes..][..entry_bytes].split_at(start.len());
        match found.cmp(&start) {
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
            Ordering::Equal => return Some(rest),
        }
    }
    None
}

pub fn are_few(names: &[String]) -> bool {
    names.len() <= MAX_COLUMNS && names.iter().map(String::len).sum::<usize>() <= MAX_LIST_BYTES
}

/// Whether a peer's record is what `names` promise. Without columns it is empty.
pub fn is_record(names: &[String], record: &[u8]) -> bool {
    if names.is_empty() { record.is_empty() } else { rows(names, record).is_some() }
}

/// `None` also if the record would unfold into too much, when each of its rows is given the names.
fn rows<'a>(names: &[String], record: &'a [u8]) -> Option<Vec<Vec<&'a RawValue>>> {
    let row = |line| serde_json::from_slice(line).ok().filter(|values: &Vec<_>| values.len() == names.len());
    let rows = record.split(|byte| *byte == b'\n').map(row).collect::<Option<Vec<_>>>()?;
    let is_small = rows.len() == 1 || rows.len() * serde_json::to_vec(names).ok()?.len() <= MAX_NAME_BYTES;
    is_small.then_some(rows)
}

/// Writes one row's line.
pub fn write_line<'a>(values: impl Iterator<Item = (Type, Option<&'a [u8]>)>, line: &mut Vec<u8>) {
    line.clear();
    for (ty, value) in values {
        line.push(if line.is_empty() { b'[' } else { b',' });
        line.extend(value.map_or("null".to_owned(), |value| ty.json(value)).bytes());
    }
    line.push(b']');
}

/// Each row of a record as a JSON object. `None` if the record is not what `names` promise.
pub fn objects(names: &[String], record: &[u8]) -> Option<Vec<String>> {
    let object = |values: Vec<&RawValue>| {
        let fields = names
            .iter()
            .zip(values)
            .map(|(name, value)| format!("{}:{value}", serde_json::Value::from(&name[..])));
        format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
    };
    Some(rows(names, record)?.into_iter().map(object).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_record_betrays_no_other_column() {
        let [all, tier] = [&["owner", "tier"][..], &["tier"]]
            .map(|names| Vec::from_iter(names.iter().map(|name| name.to_string())));
        let cut = Cut::new(&all, &tier);
        let three_owners = b"[\"a\",\"silver\"]\n[\"b\",\"gold\"]\n[\"c\",\"silver\"]";
        assert_eq!(cut.of(three_owners).unwrap(), b"[\"gold\"]\n[\"silver\"]");
        assert_eq!(Cut::new(&all, &[]).of(three_owners).unwrap(), b"");
    }

    /// The widest record holds 16,384 rows of `[0]`, and each would be given the name.
    #[test]
    fn a_record_that_would_unfold_into_gigabytes_is_none() {
        let widest = vec![&b"[0]"[..]; 16_384].join(&b'\n');
        assert!(is_record(&["n".repeat(400)], &widest));
        assert!(!is_record(&["n".repeat(8000)], &widest));
        assert!(is_record(&["n".repeat(8000)], b"[0]"));
    }

    #[test]
    fn values_keep_their_type_and_every_digit() {
        let values = [
            (Type::Number, Some("-.50")),
            (Type::Number, Some("123456789012345678901234567890")),
            (Type::Float64, Some("nan")),
            (Type::Float32, Some("1e+20")),
            (Type::Text, Some("é\n\"")),
            (Type::Boolean, Some("true")),
            (Type::Json, Some("{\"a\":\n1}")),
            (Type::Bytes, Some("\0")),
            (Type::Text, None),
        ];
        let mut line = Vec::new();
        let names = "abcdefghi".chars().map(String::from).collect::<Vec<_>>();
        write_line(values.into_iter().map(|(ty, value)| (ty, value.map(str::as_bytes))), &mut line);
        let expected = r#"{"a":-0.50,"b":123456789012345678901234567890,"c":"NaN","d":1e+20,"e":"é\n\"","f":true,"g":{"a": 1},"h":"\\x00","i":null}"#;
        assert_eq!(objects(&names, &line).unwrap(), [expected]);
        assert_eq!(objects(&names[1..], &line), None);
    }
}
