//! Shared columns: a record for each key, all of one length, each under a key that only that key's tag gives.
//!
//! A record's text has a line for each shared row, which is a JSON array of the row's values, and is padded
//! with zeros. A part is its entries in order: a fingerprint, then the sealed record.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::crypto::secret::{Key, SEAL_OVERHEAD};
use crate::filter::{Fingerprint, MAX_PART_BITS};
use crate::key::Type;
use crate::{Result, ensure};

pub const MAX_RECORD_BYTES: usize = 1 << 16;

/// The average; a part may then hold four times that.
const PART_BYTES: u64 = 4 << 20;

/// In all rows of one record. Names of 400 bytes stay under it at any width.
const MAX_NAME_BYTES: usize = 16 << 20;

const FINGERPRINT_BYTES: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Records {
    pub part_bits: u8,
    /// The length of every record's text.
    pub width: u32,
}

impl Records {
    /// For up to `capacity` records, none longer than `longest`.
    pub fn plan(capacity: u64, longest: usize) -> Result<Self> {
        // In steps, so that the width tells little of the longest record and seldom changes.
        let mut records = Self { part_bits: 0, width: longest.max(1).next_multiple_of(16) as u32 };
        records.part_bits =
            (capacity * records.entry_bytes() as u64).div_ceil(PART_BYTES).next_power_of_two().ilog2() as u8;
        ensure!(
            records.is_possible(),
            BadData,
            "the shared columns are too large for so many keys; share less"
        );
        Ok(records)
    }

    pub fn is_possible(&self) -> bool {
        self.part_bits <= MAX_PART_BITS && self.width as usize <= MAX_RECORD_BYTES
    }

    /// Whether no record of this width can unfold into too much, when each of its rows is given the names.
    pub fn can_name(&self, names: &[String]) -> bool {
        let rows = (self.width as usize + 1) / (2 * names.len() + 2);
        rows.saturating_mul(serde_json::to_vec(names).map_or(usize::MAX, |json| json.len())) <= MAX_NAME_BYTES
    }

    /// Which of the list's parts has the record of a fingerprint.
    pub fn part_of(&self, fingerprint: Fingerprint) -> usize {
        crate::filter::prefix(fingerprint, self.part_bits)
    }

    pub fn entry_bytes(&self) -> usize {
        FINGERPRINT_BYTES + self.width as usize + SEAL_OVERHEAD
    }

    /// `nonces` is a key of the publisher's and the version in which the text last changed. So an entry
    /// stays the same while its text does, which keeps deltas small, and is fresh after any change.
    pub fn entry(
        &self,
        fingerprint: Fingerprint,
        key: &Key,
        nonces: (&Key, u64),
        text: &[u8],
    ) -> Result<Vec<u8>> {
        ensure!(text.len() <= self.width as usize, Internal, "a record is wider than planned");
        let fingerprint = fingerprint.to_be_bytes();
        let mut padded = text.to_vec();
        padded.resize(self.width as usize, 0);
        Ok([&fingerprint[..], &key.seal_repeatably(nonces, &fingerprint, &padded)?].concat())
    }

    /// A key's record. One that is missing, or does not open, is no error: the filter may have been wrong,
    /// and an error for one chosen key could tell a publisher that it was asked about.
    pub fn open(&self, part: &[u8], fingerprint: Fingerprint, key: &Key) -> Option<Vec<u8>> {
        let fingerprint = fingerprint.to_be_bytes();
        let size = self.entry_bytes();
        let mut low = 0;
        let mut high = part.len() / size;
        while low < high {
            let middle = low.midpoint(high);
            let (found, sealed) = part[middle * size..][..size].split_at(FINGERPRINT_BYTES);
            match found.cmp(&fingerprint) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => {
                    return key
                        .open(&fingerprint, sealed)?
                        .split(|byte| *byte == 0)
                        .next()
                        .map(<[u8]>::to_vec);
                }
            }
        }
        None
    }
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
    let object = |line| {
        let values: Vec<&RawValue> =
            serde_json::from_slice(line).ok().filter(|v: &Vec<_>| v.len() == names.len())?;
        let fields = names
            .iter()
            .zip(values)
            .map(|(name, value)| format!("{}:{value}", serde_json::Value::from(&name[..])));
        Some(format!("{{{}}}", fields.collect::<Vec<_>>().join(",")))
    };
    record.split(|byte| *byte == b'\n').map(object).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_opens_only_with_its_own_key() {
        let records = Records::plan(10, 20).unwrap();
        let key = |n: u128| Key::new([n as u8; 32]);
        let text = |n: u128| vec![b'x'; n as usize];
        let entries: Vec<_> =
            (1..=20).map(|n| records.entry(n, &key(n), (&key(99), 1), &text(n)).unwrap()).collect();
        assert!(entries.iter().all(|entry| entry.len() == records.entry_bytes()));
        let part = entries.concat();
        for (n, other) in (0..=21).flat_map(|n| (0..=21).map(move |other| (n, other))) {
            let expected = (n == other && (1..=20).contains(&n)).then(|| text(n));
            assert_eq!(records.open(&part, n, &key(other)), expected);
        }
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
