//! SpOT-Light's figure 7: the querier's keys go into bins, and each bin has a small polynomial.
//!
//! Its sets O1 and O2 go as one sorted list, which tells less.

use std::ops::RangeInclusive;

use psi_kernel::binary::Backend;
use zeroize::Zeroizing;

use super::placement::{Bins, EMPTY, point};
use super::spot::{Alice, Bob, OPENING_BYTES, ROW_BYTES, bytes_of, input, row_of};
use super::{Charged, Members, OneOff, OwnTags, Reply, Run, Sizes, Tags};
use crate::crypto::labels;
use crate::crypto::ot::sparse::{BATCH, MAX_ROWS};
use crate::crypto::polynomial::small::{Evaluate, Interpolate, Row};
use crate::crypto::secret::Key;
use crate::key::{Item, Side};
use crate::parallel::prelude::*;
use crate::{Digest, Result};

/// Bins that one thread interpolates at a time: at the usual size, just under four batches of rows.
const BINS_AT_ONCE: usize = 92;

const MESSAGE_BINS: usize = 8 * BINS_AT_ONCE;

/// The publisher's keys that are in memory together. The more there are, the more share a bin's polynomial.
const KEYS_AT_ONCE: RangeInclusive<u64> = 1 << 10..=1 << 18;

/// A hash, two rows, two places in the order by bin, and two tags.
const BYTES_PER_KEY: u64 = 32 + 2 * (ROW_BYTES as u64 + 8 + 32);

pub struct SpotFast;

impl OneOff for SpotFast {
    fn max_keys(&self) -> u64 {
        MAX_ROWS / 2
    }

    fn traffic(&self, sizes: Sizes) -> (u64, u64) {
        let Bins { count, size } = Bins::new(sizes.querier);
        (OPENING_BYTES.0 + (count * size * ROW_BYTES) as u64, OPENING_BYTES.1)
    }

    fn reply(&self, sizes: Sizes, fpr: f64) -> Reply {
        Reply::short(2 * sizes.publisher, sizes, fpr)
    }

    fn memory(&self, sizes: Sizes, side: Side) -> RangeInclusive<u64> {
        let Bins { count, size } = Bins::new(sizes.querier);
        let slots = (count * size) as u64;
        let message = (count.min(MESSAGE_BINS) * size) as u64;
        let held = message * 6 * ROW_BYTES as u64
            + slots * if side == Side::Querier { 32 + 4 } else { ROW_BYTES as u64 };
        let batch =
            |keys: &u64| if side == Side::Querier { 0 } else { sizes.publisher.min(*keys) * BYTES_PER_KEY };
        held + batch(KEYS_AT_ONCE.start())..=held + batch(KEYS_AT_ONCE.end())
    }

    fn ask(&self, run: &Run, items: Members, tags: OwnTags) -> Result<()> {
        let items = items(run.sizes.querier as usize)?;
        let channel = run.channel;
        let bins = Bins::new(run.sizes.querier);
        let bob = Bob::handshake(run)?;
        let mut hashes = items;
        for hashes in hashes.chunks_mut(1 << 18) {
            channel.compute(|| bob.seed.hash(hashes));
            channel.keep_alive()?;
        }
        let slots = bins.place(&hashes, || channel.keep_alive())?;
        let binned = Binned { bob, bins, hashes, dummies: run.secret.derive(labels::SPOT_DUMMIES) };
        let mut rows = Zeroizing::new(Vec::new());
        let mut digests = Vec::new();
        let chunk = BINS_AT_ONCE * bins.size;
        for (first, slots) in
            (0..).step_by(MESSAGE_BINS * bins.size).zip(slots.chunks(MESSAGE_BINS * bins.size))
        {
            rows.resize(slots.len(), Row::default());
            digests.resize(slots.len(), Digest([0; 32]));
            channel.compute(|| {
                let chunks = slots
                    .par_chunks(chunk)
                    .zip(rows.par_chunks_mut(chunk))
                    .zip(digests.par_chunks_mut(chunk));
                chunks.enumerate().try_for_each(|(at, ((slots, rows), digests))| {
                    binned.interpolate(first + at * chunk, slots, rows, digests);
                    channel.keep_alive()
                })
            })?;
            let mut real = slots.iter().zip(&digests).filter(|(key, _)| **key != EMPTY);
            real.try_for_each(|(key, digest)| tags(*key as usize, digest))?;
            channel.send_pieces(rows.iter().map(bytes_of).collect::<Vec<_>>().as_flattened())?;
        }
        Ok(())
    }

    fn evaluate(&self, run: &Run, _: Charged, items: Members, tags: Tags) -> Result<()> {
        let channel = run.channel;
        let bins = Bins::new(run.sizes.querier);
        let alice = Alice::handshake(run)?;
        let at_once = (KEYS_AT_ONCE.start() + run.spare_bytes / BYTES_PER_KEY).min(*KEYS_AT_ONCE.end());
        let mut polynomials = Vec::new();
        let mut rows = Zeroizing::new(Vec::new());
        let mut order = Vec::new();
        let mut digests = Vec::new();
        while let mut hashes = items(at_once as usize)?
            && !hashes.is_empty()
        {
            rows.resize(hashes.len(), [Row::default(); 2]);
            channel.compute(|| {
                hashes.par_chunks_mut(BATCH).zip(rows.par_chunks_mut(BATCH)).try_for_each(|(hashes, rows)| {
                    alice.seed.hash(hashes);
                    alice.q.rows(&hashes.iter().map(input).collect::<Vec<_>>(), rows);
                    channel.keep_alive()
                })
            })?;
            // The first rows were computed while the querier placed its keys.
            polynomials.reserve_exact(bins.count * bins.size - polynomials.len());
            while let left @ 1.. = bins.count * bins.size - polynomials.len() {
                let message =
                    channel.receive_exactly(left.min(MESSAGE_BINS * bins.size) * ROW_BYTES, "polynomials")?;
                polynomials.extend(message.chunks(ROW_BYTES).map(row_of));
            }
            order_by_bin(bins, &hashes, &mut order);
            digests.resize(order.len(), Digest([0; 32]));
            channel.compute(|| {
                order.par_chunks(BATCH).zip(digests.par_chunks_mut(BATCH)).try_for_each(|(order, digests)| {
                    let values = values(bins, &polynomials, &hashes, order);
                    let own: Zeroizing<Vec<Row>> = Zeroizing::new(
                        order.iter().map(|(_, row)| rows.as_flattened()[*row as usize]).collect(),
                    );
                    for (digest, (q, p)) in digests.iter_mut().zip(own.iter().zip(&values)) {
                        *digest = alice.tag(q, p);
                    }
                    channel.keep_alive()
                })
            })?;
            tags(&digests, &[])?;
        }
        Ok(())
    }
}

struct Binned {
    bob: Bob,
    bins: Bins,
    hashes: Vec<Item>,
    dummies: Key,
}

impl Binned {
    /// The polynomials of whole bins from slot `first` on, and the tag of what is in each slot.
    fn interpolate(&self, first: usize, slots: &[u32], rows: &mut [Row], tags: &mut [Digest]) {
        let dummy = |slot: usize| Digest::of_all(&[self.dummies.expose(), &(slot as u64).to_le_bytes()]).0;
        let hashes = (first..)
            .zip(slots)
            .map(|(slot, key)| self.hashes.get(*key as usize).copied().unwrap_or_else(|| dummy(slot)));
        let hashes: Vec<Item> = hashes.collect();
        let second = |at: usize| u64::from(self.bins.of(&hashes[at])[0] != (first + at) / self.bins.size);
        self.bob.rows(&hashes.iter().map(input).collect::<Vec<_>>(), second, rows, tags);
        let points = (0..)
            .zip(slots.iter().zip(&hashes))
            .map(|(at, (key, hash))| if *key == EMPTY { at } else { point(hash) });
        Backend::selected().run(Interpolate {
            size: self.bins.size,
            points: &points.collect::<Vec<_>>(),
            rows,
        });
    }
}

/// Each bin that a key may be in, with the number of the key's row for it, in the order of the bins.
fn order_by_bin(bins: Bins, hashes: &[Item], order: &mut Vec<(u32, u32)>) {
    let choices = || hashes.iter().flat_map(|hash| bins.of(hash));
    let mut starts = vec![0u32; bins.count + 1];
    choices().for_each(|bin| starts[bin + 1] += 1);
    (0..bins.count).for_each(|bin| starts[bin + 1] += starts[bin]);
    order.resize(2 * hashes.len(), (0, 0));
    for (row, bin) in (0..).zip(choices()) {
        order[starts[bin] as usize] = (bin as u32, row);
        starts[bin] += 1;
    }
}

/// The bin's polynomial at the key's point, for each entry of `order`.
fn values(bins: Bins, polynomials: &[Row], hashes: &[Item], order: &[(u32, u32)]) -> Vec<Row> {
    let points: Vec<_> = order.iter().map(|(_, row)| point(&hashes[*row as usize / 2])).collect();
    let mut values = vec![Row::default(); order.len()];
    let mut done = 0;
    for same in order.chunk_by(|a, b| a.0 == b.0) {
        let coefficients = &polynomials[same[0].0 as usize * bins.size..][..bins.size];
        let range = done..done + same.len();
        done = range.end;
        Backend::selected().run(Evaluate {
            coefficients,
            points: &points[range.clone()],
            values: &mut values[range],
        });
    }
    values
}
