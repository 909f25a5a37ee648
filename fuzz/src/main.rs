//! libFuzzer's way in. `PSI_FUZZ_TARGET` names the target, and its seeds are written to `PSI_FUZZ_CORPUS`.

#![cfg_attr(feature = "libfuzzer", no_main)]

use std::alloc::System;
use std::sync::LazyLock;
use std::{env, fs};

use cap::Cap;
use psi_fuzz::{TARGETS, Target};

/// A value may cost its sender one bit, take 16 bytes here, and be copied a few times.
const MEMORY_PER_BYTE: usize = 1024;

/// libFuzzer's own limit needs a sanitizer, which stable Rust lacks.
#[global_allocator]
static MEMORY: Cap<System> = Cap::new(System, usize::MAX);

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("PSI_FUZZ_TARGET").expect("PSI_FUZZ_TARGET");
    TARGETS.iter().find(|target| target.name == name).expect("a target's name")
});

fn sow() {
    let Ok(corpus) = env::var("PSI_FUZZ_CORPUS") else { return };
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        assert!((TARGET.run)(seed), "seed {number} is refused");
        fs::write(format!("{corpus}/seed-{number}"), seed).expect("a folder for the corpus");
    }
}

fn check(data: &[u8]) {
    _ = MEMORY.set_limit(MEMORY.allocated() + (TARGET.fixed_memory << 20) + MEMORY_PER_BYTE * data.len());
    (TARGET.run)(data);
    _ = MEMORY.set_limit(usize::MAX);
}

#[cfg(feature = "libfuzzer")]
libfuzzer_sys::fuzz_target!(init: sow(), |data: &[u8]| check(data));

/// Without libFuzzer, this runs the files that it is given.
#[cfg(not(feature = "libfuzzer"))]
fn main() {
    sow();
    env::args_os().skip(1).for_each(|path| check(&fs::read(path).expect("a file to run")));
}
