//! Blinded keys out and evaluated ones back, with many batches in flight.

use psi_connectors::{Link, WINDOW};
use psi_core::Result;
use psi_core::protocol::{Protocol, Reveal};
use psi_core::secret::Secret;
use rayon::prelude::*;

use crate::keys::Distinct;
use crate::progress::Progress;
use crate::spill::{Room, Sorted, Sorter};

const BATCH_KEYS: usize = 4096;

/// The fingerprint of each distinct item, followed by its rank and, `with_records`, its record's key.
pub fn run(
    link: &mut dyn Link,
    protocol: &Protocol,
    reveal: Reveal,
    with_records: bool,
    items: &Sorted,
    room: &Room,
    progress: &mut Progress,
) -> Result<Sorted> {
    let querier = (protocol.querier)(&Secret::random()?, reveal)?;
    // A publisher that sorts the whole answer says nothing until it has every key.
    let window = if reveal == Reveal::Matches { WINDOW as u64 } else { u64::MAX };
    let (mut unsent, mut unanswered) = (Distinct::of(items), Distinct::of(items));
    let (mut sent, mut answered, mut rank) = (0, 0, 0u64);
    let mut fingerprints = Sorter::new(room);
    loop {
        while sent - answered < window {
            let batch = unsent.take(BATCH_KEYS)?;
            if batch.is_empty() {
                break;
            }
            link.send(&querier.blind(sent, &batch)?)?;
            sent += 1;
        }
        if answered == sent {
            return fingerprints.finish();
        }
        let batch = unanswered.take(BATCH_KEYS)?;
        let tags = querier.finalize(answered, &batch, &link.receive()?)?;
        let derived = tags.par_iter().map(|tag| (tag.fingerprint(), with_records.then(|| tag.record_key())));
        for (fingerprint, key) in &derived.collect::<Vec<_>>() {
            let key = key.as_ref().map_or(&[][..], |key| key.expose());
            fingerprints.push(&[&fingerprint.to_be_bytes(), &rank.to_be_bytes(), key])?;
            rank += 1;
        }
        answered += 1;
        progress.advance(batch.len())?;
    }
}
