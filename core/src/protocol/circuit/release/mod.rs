//! The release: the publisher adds noise to its shares of the cells, and hands over those that pass the threshold.
//!
//! A small circuit compares each noisy count with the threshold, so the publisher does not learn which cells pass.

pub mod terms;

use std::ops::Range;

use chacha20::ChaCha12Rng;
use psi_kernel::cipher::Wide;
use rand::SeedableRng;

use self::terms::ReleaseTerms;
use super::garbling::evaluator::Evaluator;
use super::garbling::garbler::Garbler;
use super::garbling::gates::Gates;
use super::garbling::hash::{Hash, Unit};
use super::garbling::wires::Offset;
use super::garbling::words::Words;
use super::pipeline::{Link, Run, Size, Stage};
use super::statement::shape::Shape;
use crate::Result;
use crate::crypto::labels;
use crate::crypto::noise::Noise;
use crate::crypto::ot::batch::Blocks;
use crate::crypto::ot::extension::{Receiver, Sender};
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::parallel::prelude::*;

/// So many cells go through the circuit side by side.
const UNIT_CELLS: usize = Wide::BLOCKS;
const UNITS_PER_BATCH: usize = 64;
const COUNT_BITS: usize = 64;

/// A block for each byte of the querier's shares of the counts.
const UNIT_BLOCKS: usize = COUNT_BITS / 8;

/// Some units of sixteen cells.
pub struct Batch {
    first_unit: usize,
    units: usize,
    pub size: Size,
}

/// The publisher's shares as the querier has them. Those of a cell that was withheld are rubbish.
pub struct Released {
    pub shares: Wiped<u64>,
    pub is_open: Vec<bool>,
}

struct Opening<'a> {
    shape: &'a Shape<'a>,
    seed: Key,
    own_shares: &'a [u64],
    released: Released,
}

/// There are none without a threshold.
pub fn batches(shape: &Shape, terms: &ReleaseTerms) -> Vec<Batch> {
    let all_units = if terms.min_count == 0 { 0 } else { shape.cells().div_ceil(UNIT_CELLS) };
    // The adder's gates, the colour that means "withheld", and the padded shares.
    let unit_bytes = (COUNT_BITS - 1) * 2 * Wide::BYTES + UNIT_CELLS + shape.lanes() * Words::BYTES;
    let batch = |first_unit| {
        let units = UNITS_PER_BATCH.min(all_units - first_unit);
        Batch {
            first_unit,
            units,
            size: Size { blocks: units * UNIT_BLOCKS, answer_bytes: units * unit_bytes },
        }
    };
    (0..all_units).step_by(UNITS_PER_BATCH).map(batch).collect()
}

/// Without a threshold the publisher sends its shares as they are.
pub fn plain_bytes(shape: &Shape, terms: &ReleaseTerms) -> usize {
    if terms.min_count == 0 { 8 * shape.cells() * shape.lanes() } else { 0 }
}

/// What the publisher's shares of the cells begin as. Cells that no group has get noise too.
pub fn noise(run: &Run, terms: &ReleaseTerms, secret: &Key) -> Result<Wiped<u64>> {
    let shape = &run.shape;
    let mut cells = Wiped::zeros(shape.cells() * shape.lanes());
    let mut random = ChaCha12Rng::from_seed(*secret.derive(labels::NOISE).expose());
    for (lane, scale) in terms.scales(shape).into_iter().enumerate() {
        let noise = Noise::new(scale)?;
        for cell in 0..shape.cells() {
            cells[shape.word_of(cell, lane)] = noise.draw(&mut random) as u64;
            (run.tick)()?;
        }
    }
    Ok(cells)
}

pub fn answer(link: &mut Link<Sender>, terms: &ReleaseTerms, secret: &Key, cells: &[u64]) -> Result<()> {
    let shape = &link.run.shape;
    let seed = link.seed.clone();
    let offset = Offset::of_publisher(&link.transfers);
    if terms.min_count == 0 {
        return link
            .run
            .channel
            .send_pieces(&cells.iter().flat_map(|share| share.to_le_bytes()).collect::<Vec<_>>());
    }
    for batch in batches(shape, terms) {
        link.answer(batch.size, |blocks, answer| {
            answer.par_chunks_mut(batch.unit_answer_bytes()).enumerate().for_each(|(at, answer)| {
                let unit = batch.first_unit + at;
                let hash = |seed| Hash::new(seed, Unit::Cells(unit));
                let garbler = Garbler::new(hash(&seed), hash(secret), &offset, answer);
                let their_counts =
                    offset.all_wires(blocks, batch.blocks_of(at), &[0; UNITS_PER_BATCH * UNIT_BLOCKS]);
                seal(garbler, their_counts, terms.threshold(), &lanes_of(shape, cells, unit));
            });
            Ok(())
        })?;
    }
    Ok(())
}

pub fn ask(link: &mut Link<Receiver>, terms: &ReleaseTerms, own_shares: &[u64]) -> Result<Released> {
    let shape = &link.run.shape;
    if terms.min_count == 0 {
        let bytes = link.run.channel.receive_exactly(plain_bytes(shape, terms), "the cells")?;
        let shares = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
        return Ok(Released { shares, is_open: vec![true; shape.cells()] });
    }
    let released = Released { shares: Wiped::zeros(own_shares.len()), is_open: vec![false; shape.cells()] };
    let mut opening = Opening { shape, seed: link.seed.clone(), own_shares, released };
    link.ask_all(&mut opening, &batches(shape, terms))?;
    Ok(opening.released)
}

/// Sends our shares of a unit's cells under the label that means "passes".
fn seal(mut garbler: Garbler, mut counts: Wiped<Wide>, threshold: u64, lanes: &[Words]) {
    let ours = lanes[0] - Words::splat(threshold);
    let bit_of_ours = |bit: usize| Wide::from_fn(|k| (ours.0[k] >> bit).into()).lowest_bits();
    let ours: Wiped<_> = (0..COUNT_BITS).map(|bit| garbler.secret_constant(&bit_of_ours(bit))).collect();
    let passes = is_not_negative(&mut garbler, &mut counts, &ours);
    garbler.send::<UNIT_CELLS>(Words::colours(&passes).0.map(|colour| colour as u8 & 1));
    let label_for_passing = garbler.not(&passes);
    for share in lanes {
        let [pad] = garbler.hash.of([&label_for_passing]);
        garbler.send((*share ^ Words::halves(&pad)[0]).to_bytes());
    }
}

fn is_not_negative<G: Gates>(gates: &mut G, total: &mut [G::Wire], addend: &[G::Wire]) -> G::Wire {
    gates.add(total, addend.iter().copied(), G::Wire::default());
    gates.not(&total[COUNT_BITS - 1])
}

/// A side's shares of a unit's cells, by lane. Past the last cell they are zeros.
fn lanes_of(shape: &Shape, cells: &[u64], unit: usize) -> Wiped<Words> {
    let share = |cell, lane| if cell < shape.cells() { cells[shape.word_of(cell, lane)] } else { 0 };
    (0..shape.lanes())
        .map(|lane| Words(std::array::from_fn(|k| share(unit * UNIT_CELLS + k, lane))))
        .collect()
}

impl Batch {
    fn unit_answer_bytes(&self) -> usize {
        self.size.answer_bytes / self.units
    }

    fn blocks_of(&self, unit: usize) -> Range<usize> {
        unit * UNIT_BLOCKS..(unit + 1) * UNIT_BLOCKS
    }
}

impl Stage for Opening<'_> {
    type Batch = Batch;

    fn size(batch: &Batch) -> Size {
        batch.size
    }

    fn choose(&mut self, batch: &Batch) -> Result<Wiped<u128>> {
        let mut numbers = Wiped::zeros(batch.size.blocks);
        for (unit, numbers) in (batch.first_unit..).zip(numbers.chunks_mut(UNIT_BLOCKS)) {
            let counts = lanes_of(self.shape, self.own_shares, unit)[0];
            for (byte, number) in numbers.iter_mut().enumerate() {
                *number = u128::from_le_bytes(counts.0.map(|count| count.to_le_bytes()[byte]));
            }
        }
        Ok(numbers)
    }

    fn take(&mut self, batch: &Batch, choices: &[u128], blocks: &Blocks, answer: &[u8]) -> Result<()> {
        let Self { shape, seed, released, .. } = self;
        for (at, answer) in answer.chunks(batch.unit_answer_bytes()).enumerate() {
            let unit = batch.first_unit + at;
            let cells = (unit * UNIT_CELLS..shape.cells()).take(UNIT_CELLS);
            let mut evaluator = Evaluator::new(Hash::new(seed, Unit::Cells(unit)), answer);
            let mut counts = Offset::of_querier().all_wires(blocks, batch.blocks_of(at), choices);
            let passes = is_not_negative(&mut evaluator, &mut counts, &[Wide::ZERO; COUNT_BITS]);
            let withheld_colours = evaluator.receive::<UNIT_CELLS>();
            for (k, cell) in cells.clone().enumerate() {
                released.is_open[cell] = (passes.block(k) as u8 ^ withheld_colours[k]) & 1 == 1;
            }
            for lane in 0..shape.lanes() {
                let [pad] = evaluator.hash.of([&passes]);
                let shares = Words::from_bytes(evaluator.receive()) ^ Words::halves(&pad)[0];
                cells
                    .clone()
                    .zip(shares.0)
                    .for_each(|(cell, share)| released.shares[shape.word_of(cell, lane)] = share);
            }
        }
        Ok(())
    }
}
