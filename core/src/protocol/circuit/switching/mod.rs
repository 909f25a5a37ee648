//! Oblivious switching (Mohassel, Sadeghian): the querier permutes values that the two sides hold in shares.
//!
//! For each switch the querier chooses whether it crosses. The publisher masks both of its shares with the pad for
//! "straight", and sends what turns the pad for "cross" into a swap.

pub mod network;

use psi_kernel::cipher::Wide;

use self::network::{Crossings, Layer};
use super::garbling::hash::{Hash, Unit};
use super::garbling::wires::{Offset, WIRES_PER_BLOCK};
use super::pipeline::{BATCH_BYTES, Link, Size, Stage};
use super::statement::shape::Shape;
use crate::Result;
use crate::crypto::band::{BLOCK_BYTES, xor_into};
use crate::crypto::ot::batch::Blocks;
use crate::crypto::ot::extension::{BITS, Receiver, Sender, spread};
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::parallel::prelude::*;
use crate::scratch::Shelf;

/// So many blocks of switches are one thread's work at a time.
const BLOCKS_PER_UNIT: usize = 16;

/// Some neighbouring switches of one layer.
pub struct Batch {
    number: usize,
    layer: Layer,
    /// A multiple of a power of two that is at least `count`.
    first: usize,
    count: usize,
    pub size: Size,
}

struct Switching<'a> {
    shape: &'a Shape<'a>,
    seed: Key,
    crossings: &'a Crossings,
    shares: &'a mut dyn Shelf,
}

pub fn batches(shape: &Shape) -> Vec<Batch> {
    // A batch holds two shares and up to two pads of each switch.
    let at_once = (BATCH_BYTES / 2 / shape.stride()).next_power_of_two();
    let mut batches = Vec::new();
    for layer in network::layers(shape.bins()) {
        for first in (0..layer.switches).step_by(at_once) {
            let count = at_once.min(layer.switches - first);
            let size =
                Size { blocks: count.div_ceil(BITS), answer_bytes: count * shape.schema.value_bytes() };
            batches.push(Batch { number: batches.len(), layer, first, count, size });
        }
    }
    batches
}

pub fn answer(link: &mut Link<Sender>, shares: &mut dyn Shelf) -> Result<()> {
    let shape = &link.run.shape;
    let seed = link.seed.clone();
    let offset = Offset::of_publisher(&link.transfers);
    let value_bytes = shape.schema.value_bytes();
    let stride = shape.stride();
    for batch in batches(shape) {
        link.answer(batch.size, |blocks, answer| {
            let mut pads = batch.pads(shape, &seed, |block| {
                offset.wires(blocks, block, 0).map(|straight| [straight, straight ^ offset.wide()])
            });
            let mut switches = pads.chunks_mut(2 * stride).zip(answer.chunks_mut(value_bytes));
            batch.update(shape, shares, |lower, upper| {
                let Some((pads, correction)) = switches.next() else { return };
                let (straight, cross) = pads.split_at_mut(stride);
                xor_into(lower, straight);
                xor_into(cross, lower);
                xor_into(cross, upper);
                xor_into(upper, straight);
                correction.copy_from_slice(&cross[..value_bytes]);
            })
        })?;
    }
    Ok(())
}

pub fn ask(link: &mut Link<Receiver>, crossings: &Crossings, shares: &mut dyn Shelf) -> Result<()> {
    let shape = &link.run.shape;
    link.ask_all(&mut Switching { shape, seed: link.seed.clone(), crossings, shares }, &batches(shape))
}

impl Stage for Switching<'_> {
    type Batch = Batch;

    fn size(batch: &Batch) -> Size {
        batch.size
    }

    fn choose(&mut self, batch: &Batch) -> Result<Wiped<u128>> {
        Ok(self.crossings.of(batch.layer)[batch.first / BITS..][..batch.size.blocks]
            .iter()
            .copied()
            .collect())
    }

    fn take(&mut self, batch: &Batch, choices: &[u128], blocks: &Blocks, answer: &[u8]) -> Result<()> {
        let value_bytes = self.shape.schema.value_bytes();
        let stride = self.shape.stride();
        let offset = Offset::of_querier();
        let pads = batch.pads(self.shape, &self.seed, |block| {
            offset.wires(blocks, block, choices[block]).map(|label| [label])
        });
        let mut switches = pads.chunks(stride).zip(answer.chunks(value_bytes)).enumerate();
        let mut correction = vec![0; stride];
        batch.update(self.shape, self.shares, |lower, upper| {
            let Some((switch, (pad, sent))) = switches.next() else { return };
            let crosses = spread(choices[switch / BITS], switch % BITS);
            correction[..value_bytes].copy_from_slice(sent);
            let shares = lower.as_chunks_mut().0.iter_mut().zip(upper.as_chunks_mut().0);
            for ((lower, upper), (pad, correction)) in
                shares.zip(pad.as_chunks().0.iter().zip(correction.as_chunks().0))
            {
                let [low, up, pad, correction] = [*lower, *upper, *pad, *correction].map(u128::from_le_bytes);
                let change = pad ^ crosses & (correction ^ low ^ up);
                *lower = (low ^ change).to_le_bytes();
                *upper = (up ^ change).to_le_bytes();
            }
        })
    }
}

impl Batch {
    /// For each switch in turn, the pad of each of the `N` labels that `labels` gives for its block.
    fn pads<const N: usize>(
        &self,
        shape: &Shape,
        seed: &Key,
        labels: impl Fn(usize) -> [[Wide; N]; WIRES_PER_BLOCK] + Sync,
    ) -> Wiped<u8> {
        let rows = shape.stride() / BLOCK_BYTES;
        let mut pads = Wiped::zeros(self.size.blocks * BITS * N * shape.stride());
        let units = pads.as_chunks_mut::<BLOCK_BYTES>().0.par_chunks_mut(BLOCKS_PER_UNIT * BITS * N * rows);
        units.enumerate().for_each(|(unit, pads)| {
            let mut hash = Hash::new(seed, Unit::Switches { batch: self.number, unit });
            let mut streams = [(); N].map(|()| Wiped::zeros(rows));
            for (block, pads) in (unit * BLOCKS_PER_UNIT..).zip(pads.chunks_mut(BITS * N * rows)) {
                for (wire, labels) in labels(block).iter().enumerate() {
                    hash.pads(labels.each_ref(), streams.each_mut().map(|stream| &mut stream[..]));
                    for (row, stream) in streams.iter().flat_map(|stream| stream.iter()).enumerate() {
                        for k in 0..Wide::BLOCKS {
                            pads[(WIRES_PER_BLOCK * k + wire) * N * rows + row] =
                                stream.block(k).to_le_bytes();
                        }
                    }
                }
            }
        });
        pads
    }

    /// Lets `each` change the two shares of each switch in turn.
    fn update(
        &self,
        shape: &Shape,
        shares: &mut dyn Shelf,
        mut each: impl FnMut(&mut [u8], &mut [u8]),
    ) -> Result<()> {
        let stride = shape.stride();
        let distance = self.layer.distance;
        let start = self.layer.lower_position(self.first);
        // The switches' positions are two runs far apart, or else they alternate within one.
        let (runs, half) = if distance >= self.count {
            (vec![(start, self.count), (start + distance, self.count)], self.count)
        } else {
            let end = self.layer.lower_position(self.first + self.count - 1) + distance + 1;
            (vec![(start, end - start)], distance)
        };
        let run_bytes = runs[0].1 * stride;
        let mut held = Wiped::zeros(runs.len() * run_bytes);
        for ((start, _), held) in runs.iter().zip(held.chunks_mut(run_bytes)) {
            shares.read((start * stride) as u64, held)?;
        }
        for both in held.chunks_mut(2 * half * stride) {
            let (lower, upper) = both.split_at_mut(half * stride);
            lower.chunks_exact_mut(stride).zip(upper.chunks_exact_mut(stride)).for_each(|(a, b)| each(a, b));
        }
        let mut written = runs.iter().zip(held.chunks(run_bytes));
        written.try_for_each(|((start, _), held)| shares.write((start * stride) as u64, held))
    }
}
