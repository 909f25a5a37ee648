//! What a caller writes: key specifications, names, numbers, intervals, times, sizes, urls and keys.

use psi_connectors::{Identity, Url};
use psi_core::interop::pair::PairKey;
use psi_core::key::{KeySpec, Region};
use psi_core::protocol::aggregate::{Amount, NANOS};
use psi_engine::in_process::Param;
use psi_engine::{Call, columns, parse_size};

use crate::accepted;
use crate::input::{Input, seed};

/// Whether it accepts the text, and some that it does.
type Parser = (fn(&str) -> bool, &'static [&'static str]);

const PARSERS: [Parser; 14] = [
    (spec, &["email | name, postal", "EXACT"]),
    (names, &[r#"e mail | "a,|""b" , size 5"#, "a"]),
    (|text| accepted(columns::list("share", text)).is_some(), &[r#"a, "b""#]),
    (amount, &["-.50", " +12345678901234567890.123456789000 "]),
    (url, &["grpc+tls://a.example:1/", "[::1]:7433"]),
    (|text| accepted(Region::parse(text)).is_some(), &["uk"]),
    (|text| parse_size(text).is_some(), &["512MB", "1.5 GiB"]),
    (
        |text| accepted(Identity::parse(text)).is_some(),
        &["sha256:00112233445566778899aabbccddeeff00112233445566778899AABBCCDDEEFF"],
    ),
    (
        |text| accepted(PairKey::new(Some(text), Some(text))).is_some(),
        &["AQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQE="],
    ),
    (
        |text| accepted(Call::named("purge", &[("remote", text)]).unwrap().remote()).is_some(),
        &["bigco.customers"],
    ),
    (
        |text| accepted(Call::named("grant", &[("max_keys", text)]).unwrap().count(Param::MaxKeys)).is_some(),
        &["12", "1e6"],
    ),
    (
        |text| {
            accepted(Call::named("publish", &[("fpr", text)]).unwrap().number(Param::Fpr, 0.0..=0.5))
                .is_some()
        },
        &["1e-9"],
    ),
    (
        |text| accepted(Call::named("grant", &[("period", text)]).unwrap().seconds(Param::Period)).is_some(),
        &["1 year 2 months 3 days 04:05:06.7", "P1Y2M3W4DT5H6M7.8S", "9 hours, 1.5 minutes"],
    ),
    (
        |text| accepted(Call::named("grant", &[("expires", text)]).unwrap().moment(Param::Expires)).is_some(),
        &["2030-01-31 12:00:00.5+01:30", "-009999-01-31T12:00", "9999-12-30", "2030-01-31T12:00Z[UTC]"],
    ),
];

pub fn run(data: &[u8]) -> bool {
    let mut input = Input(data);
    let (parse, _) = input.pick(&PARSERS);
    str::from_utf8(input.0).is_ok_and(parse)
}

fn spec(text: &str) -> bool {
    let Some(spec) = accepted(KeySpec::parse(text)) else { return false };
    let shown = spec.to_string();
    assert_eq!(KeySpec::of_dataset(&shown, &spec.rules()).unwrap().to_string(), shown);
    true
}

/// Any name can be written in quotes.
fn names(text: &str) -> bool {
    let Some(parsed) = accepted(columns::alternatives("key", text)) else { return false };
    let quoted = |names: &Vec<String>| {
        names.iter().map(|name| format!("\"{}\"", name.replace('"', "\"\""))).collect::<Vec<_>>().join(",")
    };
    assert_eq!(
        columns::alternatives("key", &parsed.iter().map(quoted).collect::<Vec<_>>().join("|")),
        Ok(parsed)
    );
    true
}

fn amount(text: &str) -> bool {
    let Some(amount) = Amount::parse(text) else { return false };
    assert_eq!((Amount::parse(&amount.to_string()), amount.0 % amount.unit_within(NANOS)), (Some(amount), 0));
    true
}

fn url(text: &str) -> bool {
    let Some(url) = accepted(Url::parse(text)) else { return false };
    assert_eq!(Url::parse(&url.to_string()), Ok(url));
    true
}

pub fn seeds() -> Vec<Vec<u8>> {
    (0..)
        .zip(PARSERS)
        .flat_map(|(number, (_, texts))| texts.iter().map(move |text| seed(&[number], text)))
        .collect()
}
