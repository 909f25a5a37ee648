//! What the backends' field tests share.

use num_bigint::BigUint;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Checks a property if the CPU has `features`.
pub fn check_if<S: Strategy>(present: bool, features: &str, strategy: S, property: impl Fn(S::Value)) {
    if !present {
        // Written past the test harness's capture, so that a skip shows in a passing run.
        let note = format!("SKIPPED: a field test, as this CPU lacks {features}\n");
        return std::io::Write::write_all(&mut std::io::stderr(), note.as_bytes()).unwrap();
    }
    let config = Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(25519),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&strategy, |input| {
        property(input);
        Ok(())
    });
    outcome.unwrap();
}

pub fn p() -> BigUint {
    (BigUint::from(1u8) << 255) - 19u8
}
