//! The kinds of key, through their public interface.

mod companies;
mod emails;
mod hashes;
mod phone_crate;
mod properties;
mod tables;
mod vectors;
mod versions;

use psi_core::key::{Invalid, Kind, Reading, Region, Type};

const KINDS: [&str; 15] = [
    "exact",
    "text",
    "email",
    "email_google",
    "email_uid2",
    "phone",
    "domain",
    "company_domain",
    "name",
    "postal",
    "date",
    "uuid",
    "phone_meta",
    "company_name",
    "salesforce_id",
];

/// An empty `region` is none.
fn read(kind: &str, region: &str, ty: Type, raw: &[u8]) -> Reading {
    Kind::named(kind).unwrap().read(ty, Some(raw), parse(region), &mut "stale".to_owned()).unwrap()
}

/// The canonical form, or why there is none.
fn normalize(kind: &str, region: &str, text: &str) -> Result<String, Invalid> {
    let readable = Kind::named(kind).unwrap().readable(Type::Text, text.as_bytes(), parse(region)).unwrap();
    match read(kind, region, Type::Text, text.as_bytes()) {
        Reading::Key(_) => Ok(readable.unwrap()),
        Reading::Empty => Err("empty"),
        Reading::Invalid(reason) => Err(reason),
    }
}

fn parse(region: &str) -> Option<Region> {
    (!region.is_empty()).then(|| Region::parse(region).unwrap())
}
