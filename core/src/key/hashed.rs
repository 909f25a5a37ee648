//! Recognises a value that is a hash, however it is written.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::{Invalid, cell, filler_hashes};
use crate::Digest;
use crate::key::Type;

/// The sizes in bytes of MD5, SHA-1 and the SHA-2 family.
const SIZES: [usize; 6] = [16, 20, 28, 32, 48, 64];

/// The bytes of a value that has the form of a hash.
pub struct Hashed(Vec<u8>);

impl Hashed {
    /// Takes binary, hex with or without a prefix, and base64 in either alphabet.
    pub fn parse(ty: Type, value: &[u8]) -> Option<Self> {
        // Text kept in a binary column may happen to have the length of a hash.
        let is_binary = || std::str::from_utf8(value).map_or(true, |text| text.contains(char::is_control));
        if ty == Type::Bytes && SIZES.contains(&value.len()) && is_binary() {
            return Some(Self(value.to_vec()));
        }
        // The shortest spelling is that of an MD5 in base64. None has a dot, as addresses do near their end.
        if value.len() < 24 || value.iter().rev().any(|byte| *byte == b'.') {
            return None;
        }
        let wraps = |c: char| c.is_whitespace() || matches!(c, '"' | '\'') || cell::is_invisible(c);
        let text = std::str::from_utf8(value).ok()?.trim_matches(wraps);
        from_hex(text).or_else(|| from_base64(text)).map(Self)
    }

    pub fn is_of_filler(&self) -> bool {
        // Programs that lack a hash write zeros.
        self.0.iter().all(|byte| *byte == 0) || filler_hashes::is_hash(&self.0)
    }

    /// Whether it has the size of a UUID.
    pub fn has_sixteen_bytes(&self) -> bool {
        self.0.len() == 16
    }

    /// The digest, or why a hash of this size can equal no key.
    pub fn sha256(&self) -> Result<Digest, Invalid> {
        self.0[..].try_into().map(Digest).map_err(|_| match self.0.len() {
            16 => "an MD5 hash; only SHA-256 can match",
            20 => "a SHA-1 hash; only SHA-256 can match",
            _ => "a SHA-224, SHA-384 or SHA-512 hash; only SHA-256 can match",
        })
    }

    /// Why a kind that takes no hashes skips this one.
    pub fn refusal(&self) -> Invalid {
        match self.0.len() {
            16 => "an MD5 hash, and this kind takes no hashes",
            20 => "a SHA-1 hash, and this kind takes no hashes",
            32 => "a SHA-256 hash, and this kind takes no hashes",
            _ => "a hash, and this kind takes no hashes",
        }
    }
}

/// PostgreSQL prints `\x` before a `bytea`, and doubles the backslash in `COPY`. SQL Server prints `0x`.
fn from_hex(text: &str) -> Option<Vec<u8>> {
    let prefixes = ["0x", "\\x", "\\\\x", "sha256:"];
    let digits = prefixes.iter().find_map(|prefix| cell::strip_prefix(text, prefix)).unwrap_or(text);
    SIZES.contains(&(digits.len() / 2)).then(|| hex::decode(digits).ok())?
}

fn from_base64(text: &str) -> Option<Vec<u8>> {
    let bare = text.trim_end_matches('=');
    let size = bare.len() * 3 / 4;
    // A long word is base64 too, so without padding only a SHA-256 counts, and only in mixed case.
    let looks_random = || size == 32 && has_both_cases(bare);
    if !SIZES.contains(&size) || !(bare.len() < text.len() || looks_random()) {
        return None;
    }
    STANDARD_NO_PAD.decode(bare).or_else(|_| URL_SAFE_NO_PAD.decode(bare)).ok()
}

/// Capitals after the first letter, and small letters. One SHA-256 in two billion lacks either in base64.
fn has_both_cases(text: &str) -> bool {
    text.bytes().skip(1).any(|byte| byte.is_ascii_uppercase())
        && text.bytes().any(|byte| byte.is_ascii_lowercase())
}
