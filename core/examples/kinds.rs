//! What reading one value costs under each kind, its SHA-256 included, on one thread.

use std::hint::black_box;
use std::time::Instant;

use psi_core::key::{Kind, Reading, Region, Type};

/// A kind, a region, and a value in which each `#` stands for a digit.
const CASES: [(&str, Option<&str>, &str); 21] = [
    ("exact", None, "customer-######"),
    ("email", None, "Ann.Lee####@Example.com"),
    ("email_google", None, "Ann.Lee####+news@gmail.com"),
    ("email_uid2", None, "Ann.Lee####+news@gmail.com"),
    ("phone", None, "+1415555####"),
    ("phone", Some("US"), "(415) 555-####"),
    ("phone", Some("GB"), "020 7946 ####"),
    ("phone", Some("DE"), "0151 2345####"),
    ("phone", None, "44113496####"),
    ("domain", None, "https://www.acme####.co.uk/about?ref=1"),
    ("domain", None, "www.bücher####.de"),
    ("company_domain", None, "ann.lee@acme####.com"),
    ("name", None, "José-María Núñez ####"),
    ("name", None, "Андрей Королёв ####"),
    ("company_name", None, "The Acme #### Trading Co., Ltd."),
    ("salesforce_id", None, "001D00####IqhSL"),
    ("phone_meta", None, "+1415555####"),
    ("postal", None, "8####-1234"),
    ("date", None, "19##-03-1#"),
    ("date", None, "March 1#, 19##"),
    ("uuid", None, "{0F8FAD5B-D9CB-469F-A165-70867728####}"),
];

const VALUES: usize = 10_000;
const ROUNDS: usize = 20;

fn main() -> psi_core::Result<()> {
    println!("{:<15} {:<6} {:>12} {:>10}  value", "kind", "region", "first use µs", "µs a value");
    for (name, code, shape) in CASES {
        let kind = Kind::named(name)?;
        let region = code.map(Region::parse).transpose()?;
        let values: Vec<_> = (0..VALUES).map(|number| filled(shape, number)).collect();
        let mut scratch = String::new();
        let mut microseconds = |values: &[String]| {
            let start = Instant::now();
            for value in values {
                let reading = kind.read(Type::Text, Some(value.as_bytes()), region, &mut scratch);
                assert!(matches!(black_box(reading), Ok(Reading::Key(_))), "{value}");
            }
            start.elapsed().as_secs_f64() * 1e6 / values.len() as f64
        };
        let first = microseconds(&values[..1]);
        let best = (0..ROUNDS).map(|_| microseconds(&values)).fold(f64::INFINITY, f64::min);
        println!("{name:<15} {:<6} {first:>12.0} {best:>10.2}  {shape}", code.unwrap_or("-"));
    }
    Ok(())
}

fn filled(shape: &str, number: usize) -> String {
    let mut digits = std::iter::successors(Some(number), |rest| Some(rest / 10)).map(|rest| rest % 10);
    let mut digit = || char::from(b'0' + digits.next().unwrap_or(0) as u8);
    shape.chars().map(|c| if c == '#' { digit() } else { c }).collect()
}
