//! Masking a dataset's keys, on all threads.

use std::time::{Duration, Instant};

use psi_core::Result;
use psi_core::protocol::{CHUNK_KEYS, Publisher};
use psi_core::secret::Nonce;
use psi_core::share::Records;
use rayon::prelude::*;

use super::members::{Member, Walk};
use crate::Values;
use crate::progress::Progress;
use crate::spill::{Room, Sorted, Sorter};

/// Batches grow until threads seldom wait for each other, and a cancellation still waits only a moment.
const FIRST_STEP: usize = 1024;
const LARGEST_STEP_BYTES: usize = 8 << 20;
const STEP_TIME: Duration = Duration::from_millis(40);

/// Each member's fingerprint, or with `records` its whole entry, which starts with that.
pub fn run(
    publisher: &dyn Publisher,
    records: Option<Records>,
    mut members: Walk,
    room: &Room,
    progress: &mut Progress,
) -> Result<Sorted> {
    let largest = LARGEST_STEP_BYTES / records.map_or(64, |records| records.entry_bytes());
    let mut take =
        |count| std::iter::from_fn(|| members.next().transpose()).take(count).collect::<Result<Vec<_>>>();
    let (mut entries, mut step, mut masked) =
        (Sorter::new(room), FIRST_STEP.min(largest), Vec::<Values>::new());
    let mut batch = take(step)?;
    while !(batch.is_empty() && masked.is_empty()) {
        let started = Instant::now();
        // While one batch is masked, one thread files the batch before it and fetches the next.
        let (next, newly_masked) = rayon::join(
            || {
                masked.iter().flat_map(Values::iter).try_for_each(|entry| entries.push(&[entry]))?;
                take(step)
            },
            || {
                batch
                    .par_chunks(CHUNK_KEYS)
                    .with_max_len(1)
                    .map(|chunk| mask(publisher, records, chunk))
                    .collect::<Result<_>>()
            },
        );
        progress.advance(batch.len())?;
        (batch, masked) = (next?, newly_masked?);
        if started.elapsed() < STEP_TIME {
            step = (2 * step).min(largest);
        }
    }
    entries.finish()
}

fn mask(publisher: &dyn Publisher, records: Option<Records>, members: &[Member]) -> Result<Values> {
    let (items, mut entries) =
        (members.iter().map(|member| member.item).collect::<Vec<_>>(), Values::default());
    for (tag, member) in publisher.mask(&items).iter().zip(members) {
        match records {
            None => entries.push(Some(&tag.fingerprint().to_be_bytes())),
            Some(records) => entries.push(Some(&records.entry(
                tag.fingerprint(),
                &tag.record_key(),
                Nonce::random(),
                &member.record,
            )?)),
        }
    }
    Ok(entries)
}
