//! What holds for every kind and every value.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use psi_core::key::{Reading, Type};

use crate::{KINDS, normalize, read};

const REGIONS: [&str; 14] = ["", "", "US", "GB", "DE", "IT", "RU", "BR", "AR", "MX", "SG", "BY", "JM", "AQ"];

/// Random text is nearly always invalid, so most of these come close to some kind.
const SHAPES: [&str; 13] = [
    r"(?s).{0,24}",
    r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hangul}\p{Katakana}\p{M}\p{Cf}\p{Sk} 'a-z-]{1,8}",
    r"(tel:|')?(\+|00|011|0|8)?(1|44|49|39|52|54|55|7|375)? ?(\(0\))?[0-9]{2,4}[ -]?[0-9]{4,8}( x1|\.0)?",
    r"\+?[0-9]{3,15}",
    r"[0-9０-９A-Ca-c .-]{3,11}",
    r#"(http://|mailto:|A <)?([a-cé.+]{1,4}@)?([a-cAßü。_*-]{1,3}\.){1,3}(com|co\.uk|ck|中国)[/:>."]?[a@ ]{0,3}"#,
    r"[a-cAİΣ.+ ]{1,6}@(Gmail|googlemail|acme)\.com",
    r"(20[0-9]{2}|[0-9]{1,2}|Mär)[-/. ]([0-9]{1,2}|mar)[-/. ]([0-9]{1,2}|[19]999)([T ][0-2][0-9]:30 ?(pm|Z|[+-]1[0-9])?)?",
    r"[0-9:TZ+é年 -]{1,20}",
    r"(\{|urn:uuid:)?[0-9a-fA-F]{8}(-?[0-9a-f]{4}){3}-?[0-9a-fé]{12}\}?",
    r#"(mailto:|A <|"|')?[a-cÉ.'\u{301}\u{200b}+"-]{1,4}[@＠][a-cüＡ.-]{1,4}\.(com|рф)[>."; ]{0,2}"#,
    r"((The|Acme|Co|&|\+|and|S\.A\.|S|A|GmbH|Inc|Test|株式会社|OOO)[ ,.]?){1,5}",
    r"00[0-9a-cA-C]{13}([A-Ha-h]{3})?",
];

pub fn seeded(cases: u32) -> TestRunner {
    let config = Config { cases, failure_persistence: None, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha))
}

#[test]
fn a_canonical_form_is_its_own() {
    for shape in SHAPES {
        let texts = proptest::string::string_regex(shape).unwrap();
        let outcome = seeded(10_000).run(&(texts, select(&REGIONS[..])), |(text, region)| {
            // Without its plus sign, a number may not show its country.
            for kind in KINDS.into_iter().filter(|kind| *kind != "phone_meta") {
                let Ok(canonical) = normalize(kind, region, &text) else { continue };
                // The other side may have any region, or none.
                for region in [region, ""] {
                    let again = normalize(kind, region, &canonical);
                    prop_assert_eq!(again.as_ref(), Ok(&canonical), "{}", kind);
                }
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

#[test]
fn no_bytes_cause_a_panic() {
    let outcome = seeded(10_000).run(&proptest::collection::vec(any::<u8>(), 0..40), |bytes| {
        for kind in KINDS {
            for ty in [Type::Text, Type::Bytes, Type::Number, Type::Instant] {
                read(kind, "US", ty, &bytes);
            }
        }
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn huge_values_are_refused_unread() {
    let huge = "1é\u{301}.".repeat(200_000);
    for kind in [
        "phone",
        "domain",
        "company_domain",
        "name",
        "postal",
        "date",
        "uuid",
        "email",
        "company_name",
        "salesforce_id",
    ] {
        assert_eq!(read(kind, "US", Type::Text, huge.as_bytes()), Reading::Invalid("too long"), "{kind}");
    }
}
