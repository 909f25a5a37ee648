//! From a table's values to fixed-width items: equal keys give equal items on both sides.

mod cell;
mod company;
mod date;
mod domain;
mod email;
mod filler;
mod filler_hashes;
mod hashed;
mod kind;
mod name;
mod phone;
mod postal;
mod region;
mod salesforce;
mod spec;
mod uuid;
mod value;

pub use date::moment;
pub use domain::FREE_MAIL;
pub use kind::{Canonical, Kind};
pub use region::Region;
pub use spec::{Fallback, KeySpec, Rules, Side};
pub use value::{Type, TypeName};

use crate::{Digest, Result, ensure};

/// A value is normalised whole, in memory and without a pause in which to cancel.
const MAX_VALUE_BYTES: usize = 16 << 20;

/// The SHA-256 of a key's canonical form, unless a protocol has its own [`Hash`]: the input of every protocol.
pub type Item = [u8; 32];

/// From a canonical form to its item.
pub type Hash = fn(&[u8]) -> Item;

/// Why a value is not a key of its kind: a few fixed words.
pub type Invalid = &'static str;

/// What one value turned out to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    Key(Item),
    Empty,
    Invalid(Invalid),
}

/// How a value was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spelling {
    Plain,
    /// As the SHA-256 of its canonical form.
    Hashed,
}

impl Kind {
    /// Normalises and hashes one value. `scratch` only saves an allocation.
    pub fn read(
        &self,
        ty: Type,
        raw: Option<&[u8]>,
        region: Option<Region>,
        scratch: &mut String,
    ) -> Result<Reading> {
        self.read_by(None, ty, raw, region, scratch).map(|(reading, _)| reading)
    }

    /// The same, with a protocol's own hash in place of SHA-256, and with the value's spelling.
    pub fn read_by(
        &self,
        hash: Option<Hash>,
        ty: Type,
        raw: Option<&[u8]>,
        region: Option<Region>,
        scratch: &mut String,
    ) -> Result<(Reading, Spelling)> {
        let Some(raw) = raw else { return Ok((Reading::Empty, Spelling::Plain)) };
        let Some(value) = ty.canonical(bounded(raw)?)? else {
            return Ok((Reading::Invalid("not a finite number"), Spelling::Plain));
        };
        let reading = match (self.normalize(ty, &value, region, scratch), hash) {
            (Ok(Canonical::Plain([])), _) => Reading::Empty,
            (Ok(Canonical::Plain(bytes)), _) => {
                Reading::Key(hash.map_or_else(|| Digest::of(bytes).0, |hash| hash(bytes)))
            }
            (Ok(Canonical::Hashed(digest)), None) => return Ok((Reading::Key(digest.0), Spelling::Hashed)),
            (Ok(Canonical::Hashed(_)), Some(_)) => {
                Reading::Invalid("a hash, which this protocol can only match as kind 'exact'")
            }
            (Err(reason), _) => Reading::Invalid(reason),
        };
        Ok((reading, Spelling::Plain))
    }

    /// The canonical form for people to read; `None` if the value is empty or invalid.
    pub fn readable(&self, ty: Type, raw: &[u8], region: Option<Region>) -> Result<Option<String>> {
        let Some(value) = ty.canonical(bounded(raw)?)? else { return Ok(None) };
        Ok(match self.normalize(ty, &value, region, &mut String::new()) {
            Ok(Canonical::Plain([])) | Err(_) => None,
            Ok(Canonical::Plain(bytes)) => {
                Some(std::str::from_utf8(bytes).map_or_else(|_| hex::encode(bytes), str::to_owned))
            }
            Ok(Canonical::Hashed(digest)) => Some(digest.to_string()),
        })
    }
}

fn bounded(raw: &[u8]) -> Result<&[u8]> {
    ensure!(
        raw.len() <= MAX_VALUE_BYTES,
        BadData,
        "a key has {} bytes, over the limit of {} MiB; leave that row out, or match on the column's sha256",
        raw.len(),
        MAX_VALUE_BYTES >> 20
    );
    Ok(raw)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(kind: &str, text: &str) -> Reading {
        Kind::named(kind).unwrap().read(Type::Text, Some(text.as_bytes()), None, &mut String::new()).unwrap()
    }

    #[test]
    fn exact_keeps_everything_and_text_composes() {
        assert_ne!(read("exact", " a"), read("exact", "a"));
        assert_eq!(read("exact", ""), Reading::Empty);
        assert_eq!(read("text", " e\u{301}\u{a0}"), read("text", "\u{e9}"));
        assert_ne!(read("text", "A"), read("text", "a"));
        assert_eq!(read("text", " \t"), Reading::Empty);
    }

    #[test]
    fn an_address_and_its_hashes_are_one_key() {
        let hex = "b4c9a289323b21a01c3e940f150eb9b8c542587f1abfd8f0e1cc1ffc5e475514";
        let expected = Reading::Key(Digest::from_hex(hex).unwrap().0);
        let base64 = "tMmiiTI7IaAcPpQPFQ65uMVCWH8av9jw4cwf/F5HVRQ=";
        for form in [" USER@Example.com ", hex, &hex.to_uppercase(), base64, &base64.replace('/', "_")[..43]]
        {
            assert_eq!(read("email", form), expected, "{form}");
        }
        for bad in ["user", "@example.com", "user@", "a b@example.com", "a@b@example.com"] {
            assert!(matches!(read("email", bad), Reading::Invalid(_)), "{bad}");
        }
    }
}
