//! The cases that the Public Suffix List and the advertising vendors publish.

use std::io::Write;

use psi_core::Digest;
use psi_core::key::{Reading, Type};

use crate::{normalize, read};

#[test]
fn the_suffix_list_s_cases_hold() {
    let Some(text) = vectors("public_suffix_tests.txt") else { return };
    let cases: Vec<_> =
        text.lines().filter(|line| !line.starts_with("//")).filter_map(|line| line.split_once(' ')).collect();
    assert!(!cases.is_empty());
    for (host, domain) in cases {
        let expected = (domain != "null").then(|| idna::domain_to_ascii(domain).unwrap());
        assert_eq!(normalize("domain", "", host).ok(), expected, "{host}");
    }
}

#[test]
fn the_vendors_examples_hold() {
    let Some(text) = vectors("vendor_normalization.csv") else { return };
    assert!(text.lines().count() > 1);
    for line in text.lines().skip(1) {
        let fields: Vec<_> = line.trim_matches('"').split("\",\"").collect();
        let [source, what, input, normalized, sha256, _] = fields[..] else { panic!("{line}") };
        let kind = match source {
            _ if what.starts_with("phone") => "phone",
            "uid2" => "email_uid2",
            "meta_capi" => "email",
            _ => "email_google",
        };
        let region = what.strip_prefix("phone_national_").unwrap_or_default();
        assert_eq!(normalize(kind, region, input).unwrap_or_default(), normalized, "{line}");
        if let Some(digest) = Digest::from_hex(sha256) {
            for form in [input, sha256] {
                assert_eq!(read(kind, region, Type::Text, form.as_bytes()), Reading::Key(digest.0), "{line}");
            }
        }
    }
}

fn vectors(file: &str) -> Option<String> {
    let path = format!("{}/../../shared/vectors/{file}", env!("CARGO_MANIFEST_DIR"));
    let text = std::fs::read_to_string(&path).ok();
    if text.is_none() {
        // Written past the test harness's capture, so that a skip shows in a passing run.
        let mut stderr = std::io::stderr();
        writeln!(stderr, "SKIPPED: published cases, as {path} is absent").unwrap();
    }
    text
}
