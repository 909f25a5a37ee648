//! Prints, as JSON, the microseconds that each protocol takes from a key to its fingerprint on one thread.

use std::time::Instant;

use psi_core::crypto::secret::Secret;
use psi_core::protocol::{Options, Tag};
use psi_core::registry::{PROTOCOLS, Way};
use psi_core::{Digest, Result};

fn main() -> Result<()> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread");
    let mut times = serde_json::Map::new();
    for protocol in PROTOCOLS {
        let Way::Tagged(tagged) = protocol.way else { continue };
        let publisher = tagged.publisher(&Secret::random()?, &Options::PLAIN)?;
        let items: Vec<_> = (0..tagged.chunk_keys).map(|n| Digest::of(&n.to_le_bytes()).0).collect();
        let mut best = f64::INFINITY;
        for _ in 0..40 {
            let started = Instant::now();
            std::hint::black_box(pool.install(|| publisher.mask(&items))?.iter().map(Tag::fingerprint).max());
            best = best.min(1e6 * started.elapsed().as_secs_f64() / items.len() as f64);
        }
        times.insert(protocol.name.to_owned(), best.into());
    }
    println!("{}", serde_json::json!({ "microseconds_per_key": times }));
    Ok(())
}
