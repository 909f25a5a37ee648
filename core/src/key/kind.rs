//! The table of kinds, and the rules that they share.

use unicode_normalization::UnicodeNormalization;

use super::hashed::Hashed;
use super::{
    Invalid, Region, cell, company, date, domain, email, filler, name, phone, postal, salesforce, uuid,
};
use crate::error::choose;
use crate::key::Type;
use crate::{Digest, Result};

/// Writes the canonical form of trimmed, non-empty text.
type Rule = fn(&str, Option<Region>, &mut String) -> std::result::Result<(), Invalid>;

pub struct Kind {
    pub name: &'static str,
    /// Stands in a dataset's manifest. The number before any `+` rises only when clean values get other
    /// keys. The rest means nothing now, but queriers up to 0.2.0 compare the whole text, so it stays.
    pub version: &'static str,
    /// Changes whenever any value's key would, so it names the release of all outside data that the
    /// rule reads; `tests/keys/versions.rs` holds it to that. It is shown, and never a reason to refuse.
    pub revision: &'static str,
    /// `None` leaves the value untouched.
    rule: Option<Rule>,
    hashes: Hashes,
}

/// What a kind makes of a value that has the form of a hash.
#[derive(Clone, Copy, PartialEq)]
enum Hashes {
    /// The SHA-256 of a canonical form stands for it.
    Stand,
    /// It is an id like any other.
    AreIds,
    /// It could only miss, so it is invalid.
    Invalid,
    /// The same, but sixteen bytes are a UUID.
    InvalidButUuids,
}

const DOMAIN_VERSION: &str = "1+psl-2.1.281+idna-1.1.0+icu-2.4.0";
const DOMAIN_REVISION: &str = "1.1+psl-2.1.281+idna-1.1.0+icu-2.4.0";
const EMAIL_REVISION: &str = "1.1+unicode-17.0.0+nfkd-18.0.0+idna-1.1.0+icu-2.4.0";
const NAME_REVISION: &str = "1.1+unicode-17.0.0+nfkd-18.0.0";
const PHONE_REVISION: &str = "1.1+libphonenumber-9.0.33";

static KINDS: [Kind; 15] = [
    Kind { name: "exact", version: "1", revision: "1.1", rule: None, hashes: Hashes::AreIds },
    kind("text", "1", "1.1", text, Hashes::AreIds),
    kind("email", "1", EMAIL_REVISION, email::plain, Hashes::Stand),
    kind("email_google", "1+unicode-17.0.0", EMAIL_REVISION, email::google, Hashes::Stand),
    kind("email_uid2", "1+unicode-17.0.0", EMAIL_REVISION, email::uid2, Hashes::Stand),
    kind("phone", "1+libphonenumber-9.0.33", PHONE_REVISION, phone::e164, Hashes::Stand),
    kind("phone_meta", "1", PHONE_REVISION, phone::digits, Hashes::Stand),
    kind("domain", DOMAIN_VERSION, DOMAIN_REVISION, domain::registrable, Hashes::Invalid),
    kind("company_domain", DOMAIN_VERSION, DOMAIN_REVISION, domain::company, Hashes::Invalid),
    kind("company_name", "1", NAME_REVISION, company::bare, Hashes::Invalid),
    kind("name", "1+unicode-17.0.0+nfkd-18.0.0", NAME_REVISION, name::folded, Hashes::Invalid),
    kind("postal", "1", "1.1", postal::code, Hashes::Invalid),
    kind("date", "1", "1.1", date::iso, Hashes::Invalid),
    kind("uuid", "1", "1.1", uuid::hyphenated, Hashes::InvalidButUuids),
    kind("salesforce_id", "1", "1.1", salesforce::long_id, Hashes::Invalid),
];

const fn kind(
    name: &'static str,
    version: &'static str,
    revision: &'static str,
    rule: Rule,
    hashes: Hashes,
) -> Kind {
    Kind { name, version, revision, rule: Some(rule), hashes }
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

    /// Whether clean values get the same keys here as under that version of the kind.
    pub fn agrees_with(&self, version: &str) -> bool {
        version.split('+').next() == self.version.split('+').next()
    }

    pub fn normalize<'a>(
        &self,
        ty: Type,
        value: &'a [u8],
        region: Option<Region>,
        out: &'a mut String,
    ) -> std::result::Result<Canonical<'a>, Invalid> {
        out.clear();
        if let Some(hash) = Hashed::parse(ty, value) {
            match self.hashes {
                Hashes::Stand => return standing_for_a_key(&hash),
                Hashes::InvalidButUuids if hash.has_sixteen_bytes() => {}
                Hashes::Invalid | Hashes::InvalidButUuids => return Err(hash.refusal()),
                Hashes::AreIds if hash.is_of_filler() => return Err(cell::PLACEHOLDER),
                Hashes::AreIds => {}
            }
        }
        let canonical = match self.rule {
            None => value,
            Some(rule)
                if self.hashes == Hashes::InvalidButUuids && ty == Type::Bytes && value.len() == 16 =>
            {
                rule(&hex::encode(value), region, out)?;
                out.as_bytes()
            }
            Some(rule) => {
                let text = std::str::from_utf8(value).map_err(|_| "not UTF-8")?.trim();
                if !text.is_empty() {
                    rule(text, region, out)?;
                }
                out.as_bytes()
            }
        };
        // Folding can take away the brackets or colons that hid a hash.
        if self.hashes == Hashes::Invalid
            && let Some(hash) = Hashed::parse(Type::Text, canonical)
        {
            return Err(hash.refusal());
        }
        if filler::is_word(value) || filler::is_word(canonical) {
            return Err(cell::PLACEHOLDER);
        }
        Ok(Canonical::Plain(canonical))
    }
}

fn standing_for_a_key(hash: &Hashed) -> std::result::Result<Canonical<'static>, Invalid> {
    let digest = hash.sha256()?;
    if !hash.is_of_filler() {
        return Ok(Canonical::Hashed(digest));
    }
    // A blank is empty rather than invalid, hashed or not.
    if digest == Digest::of(b"") { Ok(Canonical::Plain(b"")) } else { Err(cell::PLACEHOLDER) }
}

fn text(value: &str, _: Option<Region>, out: &mut String) -> std::result::Result<(), Invalid> {
    if value.is_ascii() {
        out.push_str(value);
    } else {
        out.extend(value.nfc());
    }
    Ok(())
}
