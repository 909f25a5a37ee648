//! SpOT-Light's figure 5: one polynomial through all of the querier's keys.
//!
//! As in its section 5.2, the polynomial is cut into slices over a smaller field. Each is sent when it
//! is ready, and all use one subproduct tree.

use std::ops::{Range, RangeInclusive};

use zeroize::Zeroizing;

use super::spot::{Alice, Bob, OPENING_BYTES, ROW_BYTES, bytes_of, input, row_of};
use super::{Charged, Members, OneOff, OwnTags, Reply, Run, Sizes, Tags};
use crate::crypto::ot::sparse::{BATCH, MAX_ROWS};
use crate::crypto::polynomial::Width;
use crate::crypto::polynomial::small::Row;
use crate::key::{Item, Side};
use crate::parallel::prelude::*;
use crate::{Digest, Result};

const FIELD: Width = Width::Bits112;
const SLICES: usize = ROW_BYTES / FIELD.bytes();

/// Keys whose tags are in memory together.
const KEYS_AT_ONCE: usize = 32 * BATCH;

pub struct SpotLow;

impl OneOff for SpotLow {
    fn max_keys(&self) -> u64 {
        MAX_ROWS
    }

    fn traffic(&self, sizes: Sizes) -> (u64, u64) {
        (OPENING_BYTES.0 + sizes.querier * ROW_BYTES as u64, OPENING_BYTES.1)
    }

    fn reply(&self, sizes: Sizes, fpr: f64) -> Reply {
        Reply::short(sizes.publisher, sizes, fpr)
    }

    fn memory(&self, sizes: Sizes, side: Side) -> RangeInclusive<u64> {
        let trees =
            sizes.tree_memory(side, FIELD, ROW_BYTES as u64 + if side == Side::Querier { 16 } else { 32 });
        // The publisher drops each slice that it has used, unless it has several trees.
        let kept = if side == Side::Publisher && sizes.publisher > sizes.tree_keys() { SLICES } else { 1 };
        let slices = sizes.querier * (kept * FIELD.bytes()) as u64;
        trees.start() + slices..=trees.end() + slices
    }

    fn work(&self, sizes: Sizes) -> (f64, f64) {
        sizes.tree_work(60.0)
    }

    fn ask(&self, run: &Run, items: Members, tags: OwnTags) -> Result<()> {
        let items = items(run.sizes.querier as usize)?;
        let channel = run.channel;
        let bob = Bob::handshake(run)?;
        let mut hashes = items;
        let tick = &|| run.channel.keep_alive();
        let mut rows = Zeroizing::new(vec![Row::default(); hashes.len()]);
        let mut digests = Vec::new();
        for (at, (hashes, rows)) in
            hashes.chunks_mut(KEYS_AT_ONCE).zip(rows.chunks_mut(KEYS_AT_ONCE)).enumerate()
        {
            digests.resize(hashes.len(), Digest([0; 32]));
            channel.compute(|| {
                let chunks = hashes
                    .par_chunks_mut(BATCH)
                    .zip(rows.par_chunks_mut(BATCH))
                    .zip(digests.par_chunks_mut(BATCH));
                chunks.try_for_each(|((hashes, rows), digests)| {
                    bob.seed.hash(hashes);
                    bob.rows(&hashes.iter().map(input).collect::<Vec<_>>(), |_| 0, rows, digests);
                    tick()
                })
            })?;
            (at * KEYS_AT_ONCE..).zip(&digests).try_for_each(|(key, digest)| tags(key, digest))?;
        }
        let bytes = point_bytes(&hashes);
        drop(hashes);
        let map = channel.compute(move || run.points(FIELD, &bytes, tick).interpolation())?;
        (0..SLICES).try_for_each(|slice| {
            let mut values = Zeroizing::new(Vec::with_capacity(rows.len() * FIELD.bytes()));
            rows.iter().for_each(|row| values.extend_from_slice(&bytes_of(row)[place(slice)]));
            channel.send_pieces(&channel.compute(|| map.apply(&values, tick))?)
        })
    }

    fn evaluate(&self, run: &Run, _: Charged, items: Members, tags: Tags) -> Result<()> {
        let channel = run.channel;
        let alice = Alice::handshake(run)?;
        let tick = &|| run.channel.keep_alive();
        let coefficients = run.sizes.querier as usize;
        let mut slices = [const { Vec::new() }; SLICES];
        while let mut hashes = items(run.sizes.tree_keys() as usize)?
            && !hashes.is_empty()
        {
            let map = channel.compute(|| {
                hashes
                    .chunks_mut(KEYS_AT_ONCE)
                    .try_for_each(|hashes| tick().map(|()| alice.seed.hash(hashes)))?;
                run.points(FIELD, &point_bytes(&hashes), tick).evaluation(coefficients)
            })?;
            let mut values = vec![[0; ROW_BYTES]; hashes.len()];
            for (slice, polynomial) in slices.iter_mut().enumerate() {
                if polynomial.is_empty() {
                    *polynomial = channel.receive_exactly(coefficients * FIELD.bytes(), "the polynomial")?;
                }
                let found = channel.compute(|| map.apply(polynomial, tick))?;
                values
                    .iter_mut()
                    .zip(found.chunks(FIELD.bytes()))
                    .for_each(|(row, found)| row[place(slice)].copy_from_slice(found));
                if run.sizes.publisher <= run.sizes.tree_keys() {
                    *polynomial = Vec::new();
                }
            }
            drop(map);
            for (hashes, values) in hashes.chunks(KEYS_AT_ONCE).zip(values.chunks(KEYS_AT_ONCE)) {
                let digests = hashes.par_chunks(BATCH).zip(values.par_chunks(BATCH)).flat_map_iter(
                    |(hashes, values)| {
                        let mut rows = Zeroizing::new(vec![[Row::default(); 2]; hashes.len()]);
                        alice.q.rows(&hashes.iter().map(input).collect::<Vec<_>>(), &mut rows);
                        rows.iter()
                            .zip(values)
                            .map(|([q, _], p)| alice.tag(q, &row_of(p)))
                            .collect::<Vec<_>>()
                    },
                );
                tick().and_then(|()| tags(&channel.compute(|| digests.collect::<Vec<_>>()), &[]))?;
            }
        }
        Ok(())
    }
}

/// Where a slice lies in a row.
fn place(slice: usize) -> Range<usize> {
    slice * FIELD.bytes()..(slice + 1) * FIELD.bytes()
}

fn point_bytes(hashes: &[Item]) -> Vec<u8> {
    hashes.iter().map(|hash| &hash[16..][..FIELD.bytes()]).collect::<Vec<_>>().concat()
}
