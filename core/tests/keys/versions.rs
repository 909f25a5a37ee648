//! An upgrade of outside data must change the version of the kinds that read it.
//!
//! If a test here fails, update the version in `src/key/kind.rs` and the table in `docs/kinds.md`.

use psi_core::key::Kind;

const LOCK: &str = include_str!("../../../Cargo.lock");

#[test]
fn each_version_names_the_data_in_this_build() {
    let unicode = format!("unicode-{}", dotted(char::UNICODE_VERSION));
    let nfkd = format!("nfkd-{}", dotted(unicode_normalization::UNICODE_VERSION));
    let phones = format!("libphonenumber-{}", locked("phonenumber").split_once('+').unwrap().1);
    let icu = locked("icu_normalizer_data");
    assert_eq!(icu, locked("icu_properties_data"), "the version names one release of ICU's data");
    let domains = format!("psl-{}+idna-{}+icu-{icu}", locked("psl"), locked("idna"));
    for (kind, data) in [
        ("email_google", &unicode),
        ("email_uid2", &unicode),
        ("phone", &phones),
        ("domain", &domains),
        ("company_domain", &domains),
        ("name", &format!("{unicode}+{nfkd}")),
    ] {
        let version = Kind::named(kind).unwrap().version;
        assert_eq!(version.split_once('+').unwrap().1, data, "{kind}");
    }
}

/// The adapter chooses whose Unicode data `idna` reads, and only its 1.2 releases choose ICU's.
#[test]
fn idna_reads_the_data_that_the_version_names() {
    assert!(locked("idna_adapter").starts_with("1.2."));
}

#[test]
fn the_manual_lists_every_version() {
    let manual = include_str!("../../../docs/kinds.md");
    for kind in crate::KINDS {
        let (name, version) = (format!("`{kind}`"), format!("| `{}` |", Kind::named(kind).unwrap().version));
        assert!(manual.lines().any(|line| line.contains(&name) && line.contains(&version)), "{kind}");
    }
}

fn locked(package: &str) -> &'static str {
    let name = format!("name = \"{package}\"");
    let mut lines = LOCK.lines().skip_while(|&line| line != name).skip(1);
    let version = lines.next().and_then(|line| line.split('"').nth(1)).unwrap();
    assert!(lines.all(|line| line != name), "Cargo.lock has two releases of {package}");
    version
}

fn dotted((major, minor, patch): (u8, u8, u8)) -> String {
    format!("{major}.{minor}.{patch}")
}
