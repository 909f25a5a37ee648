//! Turns libphonenumber's metadata into the static tables of `src/key/phone/plan.rs` and `src/key/region.rs`.
//!
//! The `phonenumber` crate parses every country's patterns on first use, which each PostgreSQL backend
//! would pay for, and then matches under one lock. A table costs nothing until a country is met.

use std::path::Path;
use std::{env, fs};

use phonenumber::Mode;
use phonenumber::metadata::{DATABASE, Descriptor, Metadata};

fn main() {
    // The crate lists a calling code's main country first, and lookups rely on that order.
    let countries: Vec<_> = (1..1000u16).filter_map(|code| DATABASE.by_code(&code)).flatten().collect();
    let plans: Vec<_> = countries.iter().map(|country| plan(country)).collect();
    write("plans.rs", format!("static PLANS: [Plan; {}] = [\n{}\n];\n", plans.len(), plans.join(",\n")));
    // Worldwide services such as +800 are filed under "001".
    let regions: Vec<_> = countries.iter().map(|country| country.id()).filter(|id| id.len() == 2).collect();
    write("regions.rs", format!("static WITH_PLAN: [&str; {}] = {regions:?};\n", regions.len()));
    println!("cargo::rerun-if-changed=build.rs");
}

fn write(name: &str, code: String) {
    let out = env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR");
    fs::write(Path::new(&out).join(name), code).expect("OUT_DIR is writable");
}

fn plan(country: &Metadata) -> String {
    let all = country.descriptors();
    let services = [
        all.mobile(),
        all.fixed_line(),
        all.toll_free(),
        all.premium_rate(),
        all.shared_cost(),
        all.personal_number(),
        all.voip(),
        all.pager(),
        all.uan(),
        all.voicemail(),
    ];
    let services: Vec<_> = services.into_iter().flatten().collect();
    let lengths = services.iter().flat_map(|service| service.possible_length());
    let trunk = country.national_prefix_for_parsing().map(|prefix| prefix.as_str());
    let fields = [
        ("region", format!("{:?}", country.id())),
        ("code", country.country_code().to_string()),
        ("lengths", lengths.fold(0u32, |bits, length| bits | 1 << length).to_string()),
        ("usual_length", usual_length(country).to_string()),
        ("exit", prefix(country.international_prefix().map(|prefix| prefix.as_str()))),
        ("trunk", prefix(trunk.or(country.national_prefix()))),
        ("rewrite", format!("{:?}", country.national_prefix_transform_rule())),
        ("general", whole(&[all.general()])),
        ("assigned", whole(&services)),
        ("mobile", whole(all.mobile().as_slice())),
    ];
    format!("Plan {{ {} }}", fields.map(|(name, value)| format!("{name}: {value}")).join(", "))
}

/// That of a mobile number, or of a shorter landline if the country writes those with no trunk prefix.
fn usual_length(country: &Metadata) -> usize {
    let has_no_prefix = |example: &&str| {
        phonenumber::parse(None, format!("+{}{example}", country.country_code())).is_ok_and(|number| {
            let written = number.format().mode(Mode::National).to_string();
            written.chars().filter(char::is_ascii_digit).eq(example.chars())
        })
    };
    let mobile = country.descriptors().mobile().and_then(Descriptor::example);
    let landline = country.descriptors().fixed_line().and_then(Descriptor::example).filter(has_no_prefix);
    mobile.into_iter().chain(landline).map(str::len).min().unwrap_or(0)
}

fn prefix(source: Option<&str>) -> String {
    source.map_or("None".to_owned(), |source| format!("Some({})", pattern(&format!("^(?:{source})"))))
}

fn whole(services: &[&Descriptor]) -> String {
    let sources: Vec<_> = services.iter().map(|service| service.national_number().as_str()).collect();
    pattern(&format!("^(?:{})$", sources.join("|")))
}

/// Unicode's `\d` would make every pattern many times slower to compile.
fn pattern(source: &str) -> String {
    format!("Pattern::new({:?})", source.replace(char::is_whitespace, "").replace(r"\d", "[0-9]"))
}
