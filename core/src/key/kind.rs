//! The table of kinds, and the rules that they share.

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use unicode_normalization::UnicodeNormalization;

use super::{Region, date, domain, email, name, phone, postal, uuid};
use crate::error::choose;
use crate::value::Type;
use crate::{Digest, Result};

/// Why a value is not a key of its kind: a few fixed words.
pub type Invalid = &'static str;

/// Writes the canonical form of trimmed, non-empty text.
type Rule = fn(&str, Option<Region>, &mut String) -> std::result::Result<(), Invalid>;

pub struct Kind {
    pub name: &'static str,
    /// Travels with a dataset. It changes whenever some value's canonical form would, so it names
    /// the release of all outside data that the rule reads; `tests/keys/versions.rs` holds it to that.
    pub version: &'static str,
    /// `None` leaves the value untouched.
    rule: Option<Rule>,
    also: Also,
}

/// What a kind accepts beside text for its rule.
#[derive(PartialEq)]
enum Also {
    Nothing,
    /// The SHA-256 of a canonical form stands for it.
    Hashes,
    /// A binary value of 16 bytes stands for its hex.
    SixteenBytes,
}

const DOMAIN_VERSION: &str = "1+psl-2.1.281+idna-1.1.0+icu-2.4.0";

static KINDS: [Kind; 12] = [
    Kind { name: "exact", version: "1", rule: None, also: Also::Nothing },
    kind("text", "1", text, Also::Nothing),
    kind("email", "1", email::plain, Also::Hashes),
    kind("email_google", "1+unicode-17.0.0", email::google, Also::Hashes),
    kind("email_uid2", "1+unicode-17.0.0", email::uid2, Also::Hashes),
    kind("phone", "1+libphonenumber-9.0.33", phone::e164, Also::Hashes),
    kind("domain", DOMAIN_VERSION, domain::registrable, Also::Nothing),
    kind("company_domain", DOMAIN_VERSION, domain::company, Also::Nothing),
    kind("name", "1+unicode-17.0.0+nfkd-18.0.0", name::folded, Also::Nothing),
    kind("postal", "1", postal::code, Also::Nothing),
    kind("date", "1", date::iso, Also::Nothing),
    kind("uuid", "1", uuid::hyphenated, Also::SixteenBytes),
];

const fn kind(name: &'static str, version: &'static str, rule: Rule, also: Also) -> Kind {
    Kind { name, version, rule: Some(rule), also }
}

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
        region: Option<Region>,
        out: &'a mut String,
    ) -> std::result::Result<Canonical<'a>, Invalid> {
        let Some(rule) = self.rule else { return Ok(Canonical::Plain(value)) };
        out.clear();
        if let (Also::Hashes, Type::Bytes, Ok(digest)) = (&self.also, ty, value.try_into()) {
            return hashed(Digest(digest));
        }
        if let (Also::SixteenBytes, Type::Bytes, 16) = (&self.also, ty, value.len()) {
            rule(&hex::encode(value), region, out)?;
            return Ok(Canonical::Plain(out.as_bytes()));
        }
        let text = std::str::from_utf8(value).map_err(|_| "not UTF-8")?.trim();
        if let Some(digest) = (self.also == Also::Hashes).then(|| spelled_digest(text)).flatten() {
            return hashed(digest);
        }
        if !text.is_empty() {
            rule(text, region, out)?;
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

fn text(value: &str, _: Option<Region>, out: &mut String) -> std::result::Result<(), Invalid> {
    if value.is_ascii() {
        out.push_str(value);
    } else {
        out.extend(value.nfc());
    }
    Ok(())
}
