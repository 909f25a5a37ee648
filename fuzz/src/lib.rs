//! A harness for each parser. It takes any bytes, and panics if the code under it does or breaks a promise.

#![forbid(unsafe_code)]

mod arguments;
mod circuit;
mod circuit_rows;
mod delta;
mod edits;
mod exchange;
mod filter;
mod input;
mod kinds;
mod manifest;
mod one_off;
mod tagged;
mod wire;

use psi_core::{Cause, Result};

pub struct Target {
    pub name: &'static str,
    /// Valid inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Whether the input was accepted.
    pub run: fn(&[u8]) -> bool,
    /// What a run may allocate whatever the size of its input, in MiB.
    pub fixed_memory: usize,
}

macro_rules! targets {
    ($($name:ident: $memory:expr),*) => {
        &[$(Target { name: stringify!($name), seeds: $name::seeds, run: $name::run, fixed_memory: $memory }),*]
    };
}

pub static TARGETS: &[Target] = targets![
    manifest: 4, wire: 4, filter: 20, delta: 4, tagged: 16, one_off: 16, exchange: 128, arguments: 4, kinds: 32,
    circuit: 256, circuit_rows: 128
];

/// Bad input is refused in words fit to show, and is never taken for a fault of our own.
#[track_caller]
fn accepted<T>(outcome: Result<T>) -> Option<T> {
    if let Err(error) = &outcome {
        assert!(error.code().cause() != Cause::Local && !error.to_string().contains('\0'), "{error:?}");
    }
    outcome.ok()
}

#[cfg(test)]
mod tests {
    /// A seed that is refused would leave the fuzzer at the first check.
    #[test]
    fn every_seed_is_accepted() {
        for target in super::TARGETS {
            let seeds = (target.seeds)();
            assert!(!seeds.is_empty(), "{}", target.name);
            for seed in seeds {
                assert!((target.run)(&seed), "{}: {}", target.name, seed.escape_ascii());
            }
        }
    }
}
