//! Times the circuits of last touch alone, beside the AES calls that they need. `make bench` runs it.

use std::hint::black_box;
use std::time::Instant;

use psi_core::protocol::circuit::{Period, Proposal, Schema, Shape, Stretches, Timing, rehearse};
use psi_kernel::cipher::{Cipher, Wide};

const KEYS: u32 = 4096;

fn main() -> psi_core::Result<()> {
    let period = Period { start: 0, end: 91 * 86_400 * 1_000_000, tick_seconds: 60 };
    let mut schema = Schema { steps: 16, ..Schema::of_count() };
    schema.groups = vec![schema.groups[0].clone(); 16];
    schema.outline.time =
        Some(Timing { period, stretches: Stretches::Stated { valid_from: None, valid_until: None } });
    let plan =
        Proposal { group_bits: 6, bounds: vec![50_000], ..Proposal::of_count([KEYS, 0, 0, 0, 0, 0, 0]) };

    let started = Instant::now();
    let blocks = rehearse(&Shape::new(&schema, 1, &plan)?)?.aes_blocks;
    let circuits = started.elapsed();

    // Long runs under one key, within the first-level cache, are the fastest that AES gets.
    let cipher = Cipher::new(&[0; 16]);
    let mut rows = [Wide::ZERO; 64];
    let started = Instant::now();
    (0..blocks / (64 * Wide::BLOCKS as u64)).for_each(|_| cipher.encrypt(black_box(&mut rows)));
    let [circuits, aes] =
        [circuits, started.elapsed()].map(|time| 1e6 * time.as_secs_f64() / f64::from(KEYS));
    println!(r#"{{"microseconds_per_key":{{"circuits":{circuits:.3},"aes":{aes:.3}}}}}"#);
    Ok(())
}
