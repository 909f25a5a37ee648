//! Our reading of the phone metadata, against the `phonenumber` crate's.

use phonenumber::Mode;
use phonenumber::metadata::DATABASE;
use proptest::strategy::{Strategy, ValueTree};

use crate::normalize;
use crate::properties::seeded;

/// Each country's example numbers with other last digits, as the crate writes them.
#[test]
fn every_country_s_numbers_read_back() {
    let mut countries: Vec<_> = DATABASE.iter().filter(|country| country.id().len() == 2).collect();
    countries.sort_by_key(|country| country.id());
    let mut runner = seeded(0);
    let mut compared = 0;
    let mut wrong = Vec::new();
    for country in countries {
        let all = country.descriptors();
        for example in [all.mobile(), all.fixed_line()].into_iter().flatten().filter_map(|d| d.example()) {
            for _ in 0..5 {
                let tail = (0..1000u32).new_tree(&mut runner).unwrap().current();
                let e164 = format!("+{}{}{tail:03}", country.country_code(), &example[..example.len() - 3]);
                let Ok(number) = phonenumber::parse(None, &e164) else { continue };
                if !number.is_valid() || number.format().mode(Mode::E164).to_string() != e164 {
                    continue;
                }
                // Argentina's landlines get the 9 of its mobile numbers.
                let e164 = if country.id() == "AR" { e164.replace("+541", "+5491") } else { e164 };
                for mode in [Mode::E164, Mode::International, Mode::National, Mode::Rfc3966] {
                    let written = number.format().mode(mode).to_string();
                    let ours = normalize("phone", country.id(), &written);
                    if ours.as_ref() != Ok(&e164) {
                        wrong.push(format!("{} {written}: {ours:?}, not {e164}", country.id()));
                    }
                    compared += 1;
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(compared > 8000, "{compared}");
}
