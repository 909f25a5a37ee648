//! The circuits of the querier's keys, sixteen keys side by side. Each adds its key to shares of the cells.

pub mod evaluator;
pub mod garbler;
pub mod gates;
pub mod hash;
mod key_circuit;
pub mod rehearsal;
mod tables;
pub mod wires;
pub mod words;

use std::sync::Mutex;

use psi_kernel::cipher::Wide;

use self::evaluator::Evaluator;
use self::garbler::Garbler;
use self::hash::{Hash, Unit};
use self::key_circuit::Counter;
use self::tables::{Party, Tables};
use self::wires::Offset;
use super::lookup::store::Tags;
use super::pipeline::{BATCH_BYTES, Link, Run, Size, Stage};
use super::statement::plan::UNIT_KEYS;
use super::statement::shape::Shape;
use crate::crypto::ot::batch::Blocks;
use crate::crypto::ot::extension::{BLOCK_BYTES, Receiver, Sender};
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::parallel::prelude::*;
use crate::scratch::Shelf;
use crate::{Result, locked};

/// Even large units come a few to a batch, for the threads' sake, unless that takes more than this.
const LARGE_BATCH_BYTES: usize = 32_000_000;
const LARGE_BATCH_UNITS: usize = 4;

/// Writes the slots of the next place into bytes that are as long as its class's.
pub type NextPlace<'a> = &'a mut (dyn FnMut(&mut [u8]) -> Result<()> + Send);

/// Some units of one class. A unit is sixteen places.
pub struct Batch {
    first_unit: usize,
    units: usize,
    slots: usize,
    pub size: Size,
}

struct Evaluating<'a> {
    run: &'a Run<'a>,
    seed: Key,
    shares: &'a mut dyn Shelf,
    next_place: NextPlace<'a>,
    cells: Mutex<Wiped<u64>>,
}

pub fn batches(shape: &Shape) -> Vec<Batch> {
    let mut batches = Vec::new();
    let mut first_unit = 0;
    for (slots, places) in shape.plan.filled_classes() {
        let blocks = shape.input_bytes(slots);
        let answer_bytes = UNIT_KEYS * Counter::of(shape, slots).bytes;
        let unit_bytes = answer_bytes.max(blocks * BLOCK_BYTES);
        let at_once =
            (BATCH_BYTES / unit_bytes).max((LARGE_BATCH_BYTES / unit_bytes).clamp(1, LARGE_BATCH_UNITS));
        let end = first_unit + places / UNIT_KEYS;
        while first_unit < end {
            let units = at_once.min(end - first_unit);
            let size = Size { blocks: units * blocks, answer_bytes: units * answer_bytes };
            batches.push(Batch { first_unit, units, slots, size });
            first_unit += units;
        }
    }
    batches
}

/// Adds our shares of all keys to `cells`.
pub fn answer(
    link: &mut Link<Sender>,
    secret: &Key,
    tags: &Tags,
    shares: &dyn Shelf,
    cells: Wiped<u64>,
) -> Result<Wiped<u64>> {
    let run = link.run;
    let seed = link.seed.clone();
    let offset = Offset::of_publisher(&link.transfers);
    let cells = Mutex::new(cells);
    for batch in batches(&run.shape) {
        // With its tag taken off our share, a lookup passes only in its own alternative's position. In a spare place
        // the tag stays on, so nothing passes there.
        let inputs = batch.inputs(&run.shape, shares, |place, lookups, _| {
            let tags = if place < run.shape.charged_places() { &tags[..] } else { &[] };
            for (value, tag) in lookups.chunks_mut(run.shape.schema.value_bytes()).zip(tags) {
                value.iter_mut().zip(tag).for_each(|(byte, tag)| *byte ^= tag);
            }
            Ok(())
        })?;
        link.answer(batch.size, |blocks, answer| {
            answer.par_chunks_mut(batch.unit_answer_bytes()).enumerate().try_for_each(|(unit, answer)| {
                let name = Unit::Keys(batch.first_unit + unit);
                let garbler = Garbler::new(Hash::new(&seed, name), Hash::new(secret, name), &offset, answer);
                batch.run_unit(run, garbler, &batch.wires(unit, &offset, blocks, &inputs), &cells)
            })
        })?;
    }
    Ok(std::mem::replace(&mut *locked(&cells), Wiped::zeros(0)))
}

/// Gives our shares of the cells.
pub fn ask(link: &mut Link<Receiver>, shares: &mut dyn Shelf, next_place: NextPlace) -> Result<Wiped<u64>> {
    let run = link.run;
    let cells = Wiped::zeros(run.shape.cells() * run.shape.lanes()).into();
    let mut evaluating = Evaluating { run, seed: link.seed.clone(), shares, next_place, cells };
    link.ask_all(&mut evaluating, &batches(&run.shape))?;
    Ok(std::mem::replace(&mut *locked(&evaluating.cells), Wiped::zeros(0)))
}

impl Stage for Evaluating<'_> {
    type Batch = Batch;

    fn size(batch: &Batch) -> Size {
        batch.size
    }

    fn choose(&mut self, batch: &Batch) -> Result<Wiped<u128>> {
        batch.inputs(&self.run.shape, self.shares, |_, _, slots| (self.next_place)(slots))
    }

    fn take(&mut self, batch: &Batch, choices: &[u128], blocks: &Blocks, answer: &[u8]) -> Result<()> {
        let Self { run, seed, cells, .. } = self;
        answer.par_chunks(batch.unit_answer_bytes()).enumerate().try_for_each(|(unit, answer)| {
            let evaluator = Evaluator::new(Hash::new(seed, Unit::Keys(batch.first_unit + unit)), answer);
            batch.run_unit(run, evaluator, &batch.wires(unit, &Offset::of_querier(), blocks, choices), cells)
        })
    }
}

impl Batch {
    fn unit_answer_bytes(&self) -> usize {
        self.size.answer_bytes / self.units
    }

    /// This side's bits of the input wires. A number holds the same byte of the sixteen keys of a unit.
    ///
    /// `complete` gets each key's place, its shares of its lookups, and zeros for its slots.
    fn inputs(
        &self,
        shape: &Shape,
        shares: &dyn Shelf,
        mut complete: impl FnMut(usize, &mut [u8], &mut [u8]) -> Result<()>,
    ) -> Result<Wiped<u128>> {
        let value_bytes = shape.schema.value_bytes();
        let key_stride = shape.schema.alternatives() * shape.stride();
        let mut held = Wiped::zeros(self.units * UNIT_KEYS * key_stride);
        shares.read((self.first_unit * UNIT_KEYS * key_stride) as u64, &mut held)?;

        let mut input = Wiped::zeros(shape.input_bytes(self.slots));
        let mut numbers = Wiped::<[u8; UNIT_KEYS]>::zeros(self.size.blocks);
        for (key, held) in held.chunks(key_stride).enumerate() {
            let (lookups, slots) = input.split_at_mut(shape.schema.alternatives() * value_bytes);
            for (value, share) in lookups.chunks_mut(value_bytes).zip(held.chunks(shape.stride())) {
                value.copy_from_slice(&share[..value_bytes]);
            }
            slots.fill(0);
            complete(self.first_unit * UNIT_KEYS + key, lookups, slots)?;
            for (number, byte) in numbers[key / UNIT_KEYS * input.len()..].iter_mut().zip(input.iter()) {
                number[key % UNIT_KEYS] = *byte;
            }
        }
        Ok(numbers.iter().copied().map(u128::from_le_bytes).collect())
    }

    fn wires(&self, unit: usize, offset: &Offset, blocks: &Blocks, inputs: &[u128]) -> Wiped<Wide> {
        let count = self.size.blocks / self.units;
        offset.all_wires(blocks, unit * count..(unit + 1) * count, inputs)
    }

    fn run_unit(
        &self,
        run: &Run,
        party: impl Party,
        wires: &[Wide],
        cells: &Mutex<Wiped<u64>>,
    ) -> Result<()> {
        let mut tables = Tables::new(party, &run.shape, run.tick);
        psi_kernel::with_stack_wiped(|| key_circuit::run(&mut tables, &run.shape, self.slots, wires))?;
        for (total, share) in locked(cells).iter_mut().zip(tables.finish()?.iter()) {
            *total = total.wrapping_add(*share);
        }
        Ok(())
    }
}
