//! Hashes and fillers, in every kind.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use openssl::hash::{MessageDigest, hash};
use psi_core::Digest;
use psi_core::key::{Reading, Type};

use crate::{KINDS, normalize, read};

const TAKE_HASHES: [&str; 5] = ["email", "email_google", "email_uid2", "phone", "phone_meta"];
const TAKE_IDS: [&str; 2] = ["exact", "text"];

fn spellings(digest: &[u8]) -> [String; 6] {
    let hex = hex::encode(digest);
    [
        format!("0x{}", hex.to_uppercase()),
        format!("\\x{hex}"),
        format!("\\\\x{hex}"),
        format!("\u{200b}\"{hex}\""),
        STANDARD.encode(digest),
        hex,
    ]
}

#[test]
fn a_sha256_is_the_key_an_id_or_invalid() {
    let digest = Digest::of(b"bo@fir.example").0;
    for kind in KINDS {
        for text in spellings(&digest) {
            let reading = read(kind, "", Type::Text, text.as_bytes());
            let expected = match kind {
                _ if TAKE_HASHES.contains(&kind) => Reading::Key(digest),
                _ if TAKE_IDS.contains(&kind) => Reading::Key(Digest::of(text.as_bytes()).0),
                _ => Reading::Invalid("a SHA-256 hash, and this kind takes no hashes"),
            };
            assert_eq!(reading, expected, "{kind} {text}");
        }
    }
}

#[test]
fn other_hashes_are_named() {
    for (function, name) in [(MessageDigest::md5(), "MD5"), (MessageDigest::sha1(), "SHA-1")] {
        let digest = hash(function, b"bo@fir.example").unwrap();
        for kind in KINDS.into_iter().filter(|kind| !TAKE_IDS.contains(kind) && *kind != "uuid") {
            for text in spellings(&digest) {
                assert!(normalize(kind, "", &text).unwrap_err().contains(name), "{kind} {text}");
            }
            assert!(
                matches!(read(kind, "", Type::Bytes, &digest), Reading::Invalid(why) if why.contains(name))
            );
        }
    }
}

#[test]
fn text_with_the_length_of_a_hash_is_text() {
    let address = b"thirty.two.byte.long@fir.example";
    assert_eq!(address.len(), 32);
    assert_eq!(read("email", "", Type::Bytes, address), read("email", "", Type::Text, address));
    assert!(normalize("name", "", "Wolfeschlegelsteinhausenbergerdorffwelchevo").is_ok());
}

#[test]
fn no_kind_makes_a_key_of_a_filler_or_its_hash() {
    let words =
        ["NULL", "null", "undefined", "None", "N/A", "#N/A", "\\N", "NaN", "[not provided]", "(null)"];
    let typed = ["", "test@test.com", "noemail@gmail.com", "none@none.com", "+10000000000", "19999999999"];
    let hashes = words.iter().chain(&typed).map(|filler| Digest::of(filler.as_bytes()).0).chain([[0; 32]]);
    let hashes: Vec<_> = hashes.collect();
    let md5_of_nothing = hex::encode(hash(MessageDigest::md5(), b"").unwrap());
    let spelled = hashes.iter().flat_map(|digest| spellings(digest));
    let texts: Vec<_> = spelled.chain(words.map(str::to_owned)).chain([md5_of_nothing]).collect();
    for kind in KINDS {
        for text in &texts {
            assert!(normalize(kind, "US", text).is_err(), "{kind} {text}");
        }
        for digest in &hashes {
            assert!(!matches!(read(kind, "US", Type::Bytes, digest), Reading::Key(_)), "{kind}");
        }
    }
}

#[test]
fn codes_that_resemble_fillers_are_ids() {
    for kind in TAKE_IDS {
        for code in ["NA", "NAN", "0", "test", "nullable"] {
            assert_eq!(normalize(kind, "", code).as_deref(), Ok(code));
        }
    }
}
