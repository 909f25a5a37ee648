//! The table of kinds, and the rules that they share.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use unicode_normalization::UnicodeNormalization;

use super::email;
use crate::error::choose;
use crate::value::Type;
use crate::{Digest, Result};

/// Why a value is not a key of its kind: a few fixed words.
pub type Invalid = &'static str;

/// Writes the canonical form of trimmed, non-empty text.
type Rule = fn(&str, &mut String) -> std::result::Result<(), Invalid>;

pub struct Kind {
    pub name: &'static str,
    /// Travels with a dataset. It changes whenever some value's canonical form would.
    pub version: &'static str,
    /// `None` leaves the value untouched.
    rule: Option<Rule>,
    /// Whether the SHA-256 of a canonical form stands for it.
    accepts_hashes: bool,
}

static KINDS: [Kind; 3] = [
    Kind { name: "exact", version: "1", rule: None, accepts_hashes: false },
    Kind { name: "text", version: "1", rule: Some(text), accepts_hashes: false },
    Kind { name: "email", version: "1", rule: Some(email::plain), accepts_hashes: true },
];

pub enum Canonical<'a> {
    /// Empty for an empty value.
    Plain(&'a [u8]),
    Hashed(Digest),
}

impl Kind {
    pub fn named(name: &str) -> Result<&'static Kind> {
        choose("kind", name, &KINDS, |kind| kind.name)
    }

    pub fn normalize<'a>(
        &self,
        ty: Type,
        value: &'a [u8],
        out: &'a mut String,
    ) -> std::result::Result<Canonical<'a>, Invalid> {
        let Some(rule) = self.rule else { return Ok(Canonical::Plain(value)) };
        if let (true, Type::Bytes, Ok(digest)) = (self.accepts_hashes, ty, value.try_into()) {
            return hashed(Digest(digest));
        }
        let text = std::str::from_utf8(value).map_err(|_| "not UTF-8")?.trim();
        if let Some(digest) = self.accepts_hashes.then(|| spelled_digest(text)).flatten() {
            return hashed(digest);
        }
        out.clear();
        if !text.is_empty() {
            rule(text, out)?;
        }
        Ok(Canonical::Plain(out.as_bytes()))
    }
}

/// Pipelines that hash a column also hash its blanks, and those must not match each other.
fn hashed(digest: Digest) -> std::result::Result<Canonical<'static>, Invalid> {
    static OF_NOTHING: std::sync::LazyLock<Digest> = std::sync::LazyLock::new(|| Digest::of(b""));
    Ok(if digest == *OF_NOTHING { Canonical::Plain(b"") } else { Canonical::Hashed(digest) })
}

/// A SHA-256 written as hex or as base64 in either alphabet.
fn spelled_digest(text: &str) -> Option<Digest> {
    if text.len() == 64 {
        return Digest::from_hex(text);
    }
    let bare = Some(text.strip_suffix('=').unwrap_or(text)).filter(|bare| bare.len() == 43)?;
    let bytes = STANDARD_NO_PAD.decode(bare).or_else(|_| URL_SAFE_NO_PAD.decode(bare)).ok()?;
    bytes.try_into().ok().map(Digest)
}

fn text(value: &str, out: &mut String) -> std::result::Result<(), Invalid> {
    if value.is_ascii() {
        out.push_str(value);
    } else {
        out.extend(value.nfc());
    }
    Ok(())
}
