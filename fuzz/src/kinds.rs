//! The normaliser of every kind, for every type of value and every region.

use std::sync::LazyLock;

use psi_core::key::Type;
use psi_core::key::Type::*;
use psi_core::key::{Kind, Reading, Region};

use crate::accepted;
use crate::input::{Input, seed};

const TYPES: [Type; 8] = [Text, Bytes, Number, Float32, Float64, Boolean, Instant, Json];

const KINDS: [(&str, &[&str]); 15] = [
    ("exact", &["a"]),
    ("text", &[" e\u{301}\u{1100}\u{1161} "]),
    ("email", &["İ.Σ@Example.com", "tMmiiTI7IaAcPpQPFQ65uMVCWH8av9jw4cwf/F5HVRQ="]),
    ("email_google", &["Ann. Lee+x@googlemail.com"]),
    (
        "email_uid2",
        &["Ann.Lee+x@Gmail.com", "b4c9a289323b21a01c3e940f150eb9b8c542587f1abfd8f0e1cc1ffc5e475514"],
    ),
    (
        "phone",
        &["+44 (0)20 7946 0000", "tel:+1-415-555-0100;ext=12", "(415) 555-0100", "011 54 9 11 2345 6789"],
    ),
    ("domain", &["https://u@www.Bücher.co.uk:8443/a?b#c", "Ann <ann@xn--bcher-kva.de>", "例え。中国"]),
    ("company_domain", &["mailto:ann@mail.acme.com", "linkedin.com"]),
    ("name", &["José-María O’Brien", "Νίκος Королёв", "مُحَمَّد ｶﾞｸ कि 한"]),
    ("postal", &["sw1a 1aa", "02134-1234", "=\"２１３４\""]),
    (
        "date",
        &[
            "Wed, Mar 4th, 2026 11:30 pm GMT+0100 (CET)",
            "2026-03-03T23:30:00.5-05:00",
            "2026年3月4日",
            "3/4/2026",
        ],
    ),
    ("uuid", &["{123E4567-e89b-12d3-a456-426614174000}", "urn:uuid:123e4567e89b12d3a456426614174000"]),
    ("phone_meta", &["+1 650 555 1212"]),
    ("company_name", &["The Müller GmbH & Co. KG", "Acme S.p.A.", "株式会社アクメ"]),
    ("salesforce_id", &["001D000000IqhSL", "001d000000iqhsliaz"]),
];

/// None and the United States come first.
static REGIONS: LazyLock<Vec<Option<Region>>> = LazyLock::new(|| {
    let codes = ('A'..='Z').flat_map(|a| ('A'..='Z').map(move |b| format!("{a}{b}")));
    let known = ["US".to_owned()].into_iter().chain(codes).filter_map(|code| Region::parse(&code).ok());
    [None].into_iter().chain(known.map(Some)).collect()
});

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    let kind = Kind::named(input.pick(&KINDS).0).unwrap();
    let ty = *input.pick(&TYPES);
    let region = *input.pick(&REGIONS);
    let value = input.0;
    shares_as_json(ty, value);
    let read = |ty, value: &[u8], region| accepted(kind.read(ty, Some(value), region, &mut "stale".into()));
    let Some(key @ Reading::Key(_)) = read(ty, value, region) else { return false };
    let canonical = kind.readable(ty, value, region).unwrap().unwrap();
    // Without its plus sign, a number may not show its country.
    if !matches!(kind.name, "exact" | "phone_meta") {
        // The other side may have any region, or none. A name may grow past the limit as it is decomposed.
        for again in [region, None].map(|region| read(Text, canonical.as_bytes(), region)) {
            assert!(
                [Some(key), Some(Reading::Invalid("too long"))].contains(&again),
                "{canonical:?}: {again:?}"
            );
        }
    }
    true
}

fn shares_as_json(ty: Type, value: &[u8]) {
    let json = ty.json(value);
    // A number is written by the host, and is taken at its word.
    if ty != Number {
        assert!(!json.contains(['\0', '\n']) && serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok());
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let texts = (0..)
        .zip(KINDS)
        .flat_map(|(kind, (_, texts))| texts.iter().map(move |text| seed(&[kind, 0, 1], text)));
    let typed = ["bytes", "-.50", "0.1", "1e+15", "true", "2026-01-02 03:04:05.5+01", "\"\\u00e9\"\n"];
    texts.chain((1..).zip(typed).map(|(ty, text)| seed(&[1, ty, 0], text))).collect()
}
