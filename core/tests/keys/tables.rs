//! Values as people write them, and what each must become.

use psi_core::Digest;
use psi_core::key::{FREE_MAIL, Reading, Region, Type};

use crate::{normalize, read};

/// Each row is a region, a canonical form or the reason for having none, and values between ` | `.
#[track_caller]
pub fn check(kind: &str, rows: &[(&str, Result<&str, &str>, &str)]) {
    let mut wrong = Vec::new();
    for &(region, expected, values) in rows {
        for value in values.split(" | ") {
            let actual = normalize(kind, region, value);
            if actual.as_deref().map_err(|reason| *reason) != expected {
                wrong.push(format!("{value:?} in {region:?}: {actual:?}, not {expected:?}"));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn regions_are_countries() {
    assert_eq!(Region::parse(" uk ").unwrap(), Region::parse("GB").unwrap());
    for bad in ["", "XX", "EU", "USA", "001", "é"] {
        assert!(Region::parse(bad).is_err(), "{bad}");
    }
}

#[test]
fn vendors_differ_over_gmail() {
    check(
        "email_google",
        &[
            ("", Ok("annlee@gmail.com"), "Ann.Lee+a.b+c@Gmail.com | ann lee@gmail.com"),
            ("", Ok("annlee@googlemail.com"), "ann.lee+x@googlemail.com"),
            ("", Ok("ann.lee+x@notgmail.com"), "Ann.Lee+x@notgmail.com"),
            ("", Err("nothing before or after the @ sign"), "+x@gmail.com | ..@gmail.com"),
        ],
    );
    check(
        "email_uid2",
        &[
            ("", Ok("annlee@gmail.com"), "Ann.Lee+x@gmail.com"),
            ("", Ok("ann.lee+x@googlemail.com"), "ann.lee+x@googlemail.com"),
            ("", Err("white space inside"), "ann lee@gmail.com"),
        ],
    );
}

#[test]
fn phones_without_a_region() {
    let needs_region = Err("national form without region");
    let rounded = Err("scientific notation lost digits; export as text");
    check(
        "phone",
        &[
            ("", Ok("+14155550100"), "+1 (415) 555-0100 | 1.415.555.0100 | '+14155550100 | 14155550100.0"),
            ("", Ok("+14155550100"), "tel:+1-415-555-0100;ext=12 | +1 415 555 0100 x12 | =\"+14155550100\""),
            (
                "",
                Ok("+14155550100"),
                "＋１ ４１５ ５５５ ０１００ | \u{202a}+1 415\u{2011}555\u{2011}0100\u{202c}",
            ),
            ("", Ok("+14155550100"), "001 415 555 0100 | +1 415 555 0100 (ext. 7) | +١٤١٥٥٥٥٠١٠٠"),
            ("", Ok("+442079460000"), "+44 (0)20 7946 0000 | +44 020 7946 0000 | 011 44 20 7946 0000"),
            ("", Ok("+447700900123"), "+44 7700 900123 | 0044 7700 900123 | (+44) 07700 900123"),
            ("", Ok("+390212345678"), "+39 02 1234 5678 | +39 (0)2 1234 5678"),
            ("", Ok("+525512345678"), "+52 1 55 1234 5678 | +52 55 1234 5678"),
            ("", Ok("+15550100123"), "+1 555 010 0123"),
            ("", Ok("+80012345678"), "+800 1234 5678"),
            ("", needs_region, "4155550100 | 2125550100 | 4792345678 | 6562345678 | (415) 555-0100"),
            ("", needs_region, "020 7946 0000 | 0114 960 1234 | 131 2234 5678 | 51987654321 | 89161234567"),
            ("", rounded, "4.47E+11 | 4,47912e+11 | 4E+11 | 447000000000 | 447912000000.0"),
            ("", Err("wrong number of digits for the country"), "+1 555 0100 | +1 415 555 01000 | +44"),
            ("", Err("unknown country code"), "+999 123 456 789 | +0 415 555 0100"),
            ("", Err("not a single phone number"), "1-800-FLOWERS | n/a | - | +14155550100, +14155550101"),
            ("", Err("not a single phone number"), "-14155550100 | 1415555010.5 | +14155550100; 5550101"),
        ],
    );
}

#[test]
fn phones_with_a_region() {
    check(
        "phone",
        &[
            ("US", Ok("+14155550100"), "4155550100 | (415) 555-0100 | 1 415 555 0100 | 4155550100.0"),
            ("US", Ok("+442079460000"), "011 44 20 7946 0000 | 0044 20 7946 0000 | 442079460000"),
            ("US", Err("area code missing"), "555-0100"),
            ("US", Err("placeholder value"), "999-999-9999 | 123-456-7890 | 1111111111"),
            ("US", Err("wrong number of digits for the country"), "000-000-0000 | 020 7946 0000"),
            ("CA", Ok("+14165550100"), "416 555 0100"),
            ("UK", Ok("+447700900123"), "07700 900123 | 7700900123 | 447700900123 | 0044 7700 900123"),
            ("GB", Ok("+441134960987"), "0113 496 0987"),
            ("GB", Err("area code missing"), "946 0000"),
            ("DE", Ok("+4915123456789"), "0151 23456789 | 4915123456789 | 15123456789.0"),
            ("DE", Ok("+4930123456"), "030/123456 | (030) 12 34 56"),
            ("DE", Err("area code missing"), "2345678"),
            ("DE", Err("national or international; add + and country code"), "441134960987"),
            ("SE", Err("national or international; add + and country code"), "468127117"),
            ("FR", Ok("+33123456789"), "01 23 45 67 89"),
            ("IT", Ok("+393912345678"), "391 234 5678 | 393912345678"),
            ("IN", Ok("+919123456789"), "91234 56789 | 09123456789 | 919123456789"),
            ("CN", Ok("+8613122345678"), "13122345678"),
            ("RU", Ok("+78001234567"), "8 800 123-45-67 | 8001234567"),
            ("BR", Ok("+5551987654321"), "(51) 98765-4321 | 51987654321 | 0 21 51 98765 4321"),
            ("BR", Err("area code missing"), "98765-4321"),
            ("AR", Ok("+5491123456789"), "011 15-2345-6789 | +54 9 11 2345 6789"),
            ("AR", Ok("+5491123456789"), "011 2345-6789 | +54 11 2345 6789 | 1123456789"),
            ("", Ok("+5493514567890"), "+54 351 456 7890 | +54 9 351 456 7890"),
            ("", Ok("+548001234567"), "+54 800 123 4567"),
            ("BR", Ok("+5521997654321"), "+55 21 9765-4321 | (21) 9765-4321 | +55 21 99765-4321"),
            ("BR", Ok("+552132654321"), "(21) 3265-4321"),
            ("BR", Ok("+558007654321"), "0800 765 4321"),
            ("UY", Err("national or international; add + and country code"), "59821987 | 59899123"),
            ("UY", Ok("+59821234567"), "2123 4567 | 59821234567"),
            ("AU", Ok("+442079460000"), "0011 44 20 7946 0000"),
            ("SG", Ok("+442079460000"), "001 44 20 7946 0000 | 0044 20 7946 0000"),
        ],
    );
}

#[test]
fn meta_writes_no_plus_sign() {
    check(
        "phone_meta",
        &[
            ("", Ok("14155550100"), "+1 415 555 0100 | 14155550100 | 001 415 555 0100"),
            ("GB", Ok("447700900123"), "07700 900123"),
            ("", Err("national form without region"), "4155550100"),
        ],
    );
    let hashed = read("phone_meta", "", Type::Text, Digest::of(b"14155550100").to_string().as_bytes());
    assert_eq!(hashed, read("phone_meta", "", Type::Text, b"+1 415 555 0100"));
}

#[test]
fn salesforce_ids() {
    check(
        "salesforce_id",
        &[
            ("", Ok("001D000000IqhSLIAZ"), "001D000000IqhSL | 001D000000IqhSLIAZ | '001D000000IqhSL"),
            ("", Ok("001D000000IqhSLIAZ"), "001d000000iqhsliaz | 001D000000IQHSLIAZ"),
            ("", Ok("001d000000iqhslAAA"), "001d000000iqhsl"),
            ("", Err("last three characters do not fit the id"), "001D000000IqhSL9AZ | 001D000000IqhSLBAZ"),
            ("", Err("not a Salesforce id of 15 or 18 characters"), "001D000000IqhS | 001D000000Iqh-L"),
            ("", Err("placeholder value"), "000000000000000AAA | 001000000000000"),
        ],
    );
}

#[test]
fn domains() {
    let malformed = Err("not a host, URL or e-mail address");
    check(
        "domain",
        &[
            (
                "",
                Ok("acme.co.uk"),
                "ACME.co.uk. | https://ann:pw@www.acme.co.uk:8443/a?b=c@d.com#e | *.acme.co.uk",
            ),
            (
                "",
                Ok("acme.com"),
                "ann@mail.acme.com | \"Lee, Ann\" <ann@acme.com> | mailto:ann@acme.com?cc=b@c.org",
            ),
            ("", Ok("acme.com"), "acme.com/@ann | //acme.com | http//acme.com | http://https://acme.com/a b"),
            (
                "",
                Ok("acme.com"),
                "ａｃｍｅ。com | \u{feff}acme.com; | acme.com:80 | https://acme.com\\@other.com",
            ),
            ("", Ok("xn--bcher-kva.de"), "www.BÜCHER.de | bu\u{308}cher.de | XN--BCHER-KVA.de"),
            ("", Ok("xn--fa-hia.de"), "faß.de"),
            ("", Ok("ann.github.io"), "https://ann.github.io/"),
            ("", Ok("gmail.com"), "ann@gmail.com"),
            ("", Err("no name before the public suffix"), "co.uk | localhost | n/a"),
            ("", Err("no name before the public suffix"), "www.co.uk | https://www.gov.au/x | www.acme"),
            ("", Err("placeholder value"), "none.com | ann@noemail.com"),
            ("", Err("unknown public suffix"), "acme.com.uk"),
            ("", Err("IP address"), "192.0.2.1 | http://[2001:db8::1]/"),
            ("", Err("several values; keep one a row"), "a.com, b.com | a@a.com b@b.com | a.com/x b.com"),
            ("", Err("several values; keep one a row"), "A <a@a.com>, B <b@b.com> | a@a.com, B <b@b.com>"),
            ("", malformed, "Acme Inc. | a..com | ann@ | ann.lee/sales@acme.com | 1.5"),
        ],
    );
    check(
        "company_domain",
        &[
            ("", Ok("acme.com"), "ann@acme.com | https://www.acme.com/about"),
            ("", Ok("linkedin.com"), "ann@linkedin.com | https://www.linkedin.com/"),
            ("", Ok("live.io"), "live.io"),
            (
                "",
                Err(FREE_MAIL),
                "ann@GMail.com | yahoo.co.jp | a@hotmail.fr | a@outlook.com.br | a@vip.qq.com",
            ),
            ("", Err("page on a shared site"), "linkedin.com/company/acme | ann@acme.onmicrosoft.com"),
            (
                "",
                Err("page on a shared site"),
                "fir.okta.com | fir.lightning.force.com | fir.mystrikingly.com",
            ),
            (
                "",
                Err("page on a shared site"),
                "amazon.co.uk/shops/fir | ebay.de/str/fir | dnb.com/business/fir",
            ),
            ("", Ok("amazon.de"), "www.amazon.de | ann@amazon.de"),
            ("", Err("placeholder value"), "none@none.com | N.A."),
        ],
    );
}

#[test]
fn names() {
    check(
        "name",
        &[
            ("", Ok("obrien"), "O'Brien | O’BRIEN | o brien | Oʼbrien | O´Brien"),
            ("", Ok("josemaria"), "José-María | Jose\u{301} Maria | ＪＯＳＥ\u{3000}ＭＡＲＩＡ"),
            ("", Ok("strauss"), "Strauß | STRAUẞ"),
            ("", Ok("lukaszsoren"), "Łukasz Søren"),
            ("", Ok("isik"), "Işık | IŞIK | İşik"),
            ("", Ok("nguyenduc"), "Nguyễn Đức"),
            ("", Ok("νικοσ"), "Νίκος | ΝΙΚΟΣ"),
            ("", Ok("андрейкоролев"), "Андрей Королёв | АНДРЕЙ КОРОЛЕВ"),
            ("", Ok("محمد"), "مُحَمَّد | محـمد"),
            ("", Ok("ガク"), "ｶﾞｸ | カ\u{3099}ク"),
            ("", Ok("किरण"), "किरण"),
            ("", Ok("김민준"), "김 민준"),
            ("", Ok("na"), "Na"),
            ("", Err("placeholder value"), "N/A | #N/A | Unknown | n.a. | null | (Not Provided) | TBD"),
            ("", Err("no letters"), "- | 123"),
            ("", Err("damaged text; check the file's encoding"), "M?ller | M\u{fffd}ller | MÃ¼ller"),
        ],
    );
}

#[test]
fn postal_codes() {
    check(
        "postal",
        &[
            ("", Ok("SW1A1AA"), "sw1a 1aa | SW1A-1AA"),
            ("", Ok("02134"), "02134 | 02134-1234 | 021341234 | '02134"),
            ("", Ok("2134"), "2134"),
            ("", Ok("1000001"), "〒１００−０００１"),
            ("", Ok("01310100"), "01310-100 | 01.310-100"),
            ("", Err("not a postal code"), "N/A | none | 12 | 213.4 | -2134 | 12345678901"),
            ("", Err("placeholder value"), "00000 | 00000-0000 | 99999"),
            ("US", Ok("02134"), "2134 | 2134.0 | 21341234 | 2134-1234"),
            ("US", Ok("00601"), "601 | 6011234"),
            ("US", Err("not a ZIP code"), "100-0001 | 01310-100"),
        ],
    );
}

#[test]
fn dates() {
    let day = Ok("2026-03-04");
    check(
        "date",
        &[
            ("", day, "2026-03-04 | 2026/3/4 | 20260304 | 2026年3月4日 | 2026. 3. 4."),
            ("", day, "4 March 2026 | Mar. 4th, 2026 | 04MAR2026 | Wednesday, March 4, 2026"),
            ("", day, "4. März 2026 | 4 de marzo de 2026 | 2026-03-04 23:59:59.999 | 2026-03-04T00:00Z"),
            ("", day, "2026-03-03T23:30:00-05:00 | 2026-03-05 12:30 AM +0100 | 4 Mar 2026 at 9:15 pm"),
            ("", day, "Wed Mar 04 2026 10:00:00 GMT+0100 (Central European Standard Time)"),
            ("", Ok("2026-03-13"), "13/03/2026 | 03/13/2026"),
            ("", Ok("2026-03-03"), "3/3/2026"),
            ("", Err("day and month ambiguous without region"), "03/04/2026 | 3.4.2026"),
            ("", Err("year without four digits"), "03/04/26 | 4-Mar-26"),
            ("", Err("no such date"), "2026-02-29 | 2026-13-01 | 0000-00-00 | 03042026"),
            ("", Err("placeholder value"), "0001-01-01 | 9999-12-31 | 1/1/1900 | 1899-12-30 | 1753-01-01"),
            ("", Err("placeholder value"), "1900-01-01T00:00:00+01:00 | 1899-12-31 19:00-05"),
            ("", Ok("1970-01-01"), "1970-01-01"),
            ("", Err("not a date"), "46085 | March 2026 | 4 jui 2026 | 2026-03-04 BC | infinity"),
            ("", Err("unreadable time or time zone"), "2026-03-04 25:00 | 2026-03-04 10:00 CST"),
            ("US", day, "03/04/2026 | 3/4/2026 1:05:00 PM"),
            ("US", Err("no such date"), "13/03/2026"),
            ("GB", day, "04/03/2026 | 2026-03-04"),
            ("CA", Err("region has no fixed order of day and month"), "03/04/2026"),
        ],
    );
}

#[test]
fn uuids() {
    let id = Ok("0f8fad5b-d9cb-469f-a165-70867728950e");
    check(
        "uuid",
        &[
            ("", id, "{0F8FAD5B-D9CB-469F-A165-70867728950E} | 0f8fad5bd9cb469fa16570867728950e"),
            ("", id, "URN:UUID:0f8fad5b-d9cb-469f-a165-70867728950e"),
            ("", Err("placeholder value"), "00000000-0000-0000-0000-000000000000"),
            ("", Err("not a UUID of 32 hex digits"), "0f8fad5b | 0f8fad5bd-9cb-469f-a165-70867728950e"),
        ],
    );
}

#[test]
fn other_types_give_their_text_s_key() {
    let id = 0x0f8fad5b_d9cb_469f_a165_70867728950e_u128.to_be_bytes();
    for (kind, ty, raw, canonical) in [
        ("phone", Type::Number, &b"4155550100"[..], "+14155550100"),
        ("phone", Type::Float64, b"14155550100.0", "+14155550100"),
        ("phone", Type::Bytes, &Digest::of(b"+14155550100").0, "+14155550100"),
        ("postal", Type::Number, b"2134", "02134"),
        ("date", Type::Number, b"20260304", "2026-03-04"),
        ("date", Type::Instant, b"2026-03-03 23:30:00-05", "2026-03-04"),
        ("uuid", Type::Bytes, &id, "0f8fad5b-d9cb-469f-a165-70867728950e"),
    ] {
        assert_eq!(read(kind, "US", ty, raw), Reading::Key(Digest::of(canonical.as_bytes()).0), "{kind}");
    }
}
