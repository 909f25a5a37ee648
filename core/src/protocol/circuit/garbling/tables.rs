//! From wires to additive shares of the cells. The publisher's groups cost bytes, and the querier's only AES.
//!
//! An event begins in the row that the colours of the publisher's labels for 0 spell. Swapping rows by the colours of
//! the querier's labels then brings it to its group's row, which neither side knows.

use std::hint::black_box;

use psi_kernel::cipher::Wide;

use super::gates::Gates;
use super::hash::Hash;
use super::key_circuit::Tally;
use super::words::Words;
use crate::crypto::wiped::Wiped;
use crate::protocol::circuit::statement::shape::Shape;
use crate::{Result, Tick, ensure};

/// What the garbler and the evaluator each do their own way.
pub trait Party: Gates<Wire = Wide> {
    /// Only the publisher knows which colour of a wire means 0.
    const IS_PUBLISHER: bool;

    /// Adds to `sums` this side's share of the colour of the querier's label times a vector that is held in shares.
    ///
    /// `pads` is room for twice the vector.
    fn add_times(&mut self, wire: &Wide, shares: &[Words], pads: &mut [Wide], sums: &mut [Words]);

    /// Adds shares of `table` to the table of `cells` that the querier's `group` names, and of zeros to the others.
    fn scatter(&mut self, group: &[Wide], table: &[Words], pads: &mut [Wide], cells: &mut [u64]);

    /// Whether the answer was written, or read, to its very end.
    fn is_at_end(&self) -> bool;
}

/// One side's shares while a unit's circuit runs. A table has the rows of each lane in turn.
pub struct Tables<'a, P> {
    pub party: P,
    tick: Tick<'a>,
    /// A mask for each row, which picks the one that the event begins in. The querier's are zeros.
    first_row: Wiped<Words>,
    event: Wiped<Words>,
    slot: Wiped<Words>,
    /// A table for each of the querier's groups, added up over the keys.
    cells: Wiped<u64>,
    factors: Wiped<Words>,
    products: Wiped<Words>,
    pads: Wiped<Wide>,
}

impl<'a, P: Party> Tables<'a, P> {
    pub fn new(party: P, shape: &Shape, tick: Tick<'a>) -> Self {
        let table = || Wiped::zeros(shape.table_words());
        Self {
            party,
            tick,
            first_row: Wiped::zeros(1 << shape.schema.group_bits()),
            event: table(),
            slot: table(),
            cells: Wiped::zeros(shape.cells() * shape.lanes()),
            factors: table(),
            products: table(),
            pads: Wiped::zeros(shape.table_words() + 1),
        }
    }

    pub fn finish(self) -> Result<Wiped<u64>> {
        ensure!(self.party.is_at_end(), Internal, "a circuit is shorter than it was counted to be");
        Ok(self.cells)
    }

    /// Swaps the rows that are `distance` apart, if the querier's label has the colour 1.
    fn swap_rows(&mut self, wire: &Wide, distance: usize) {
        let pairs = self.event.len() / 2;
        let lower_row = |pair: usize| 2 * pair - (pair & (distance - 1));
        side_by_side!({
            for (pair, difference) in self.factors[..pairs].iter_mut().enumerate() {
                *difference = self.event[lower_row(pair) + distance] - self.event[lower_row(pair)];
            }
        });
        self.products[..pairs].fill(Words::default());
        self.party.add_times(wire, &self.factors[..pairs], &mut self.pads, &mut self.products[..pairs]);
        side_by_side!({
            for (pair, change) in self.products[..pairs].iter().enumerate() {
                let lower = lower_row(pair);
                self.event[lower] = self.event[lower] + *change;
                self.event[lower + distance] = self.event[lower + distance] - *change;
            }
        });
    }
}

impl<P: Party> Tally for Tables<'_, P> {
    type Gates = P;

    fn gates(&mut self) -> &mut P {
        &mut self.party
    }

    /// The wire's value is the querier's colour if the colour for 0 is 0, and otherwise 1 minus it.
    fn weigh(&mut self, lane: usize, wire: &Wide, weight: u64) {
        let rows = self.first_row.len();
        let event = &mut self.event[lane * rows..][..rows];
        if P::IS_PUBLISHER {
            side_by_side!({
                let is_inverted = Words::colours(wire);
                let constant = Words::splat(weight) & is_inverted;
                let factor = Words::splat(weight) - constant - constant;
                for ((row, share), is_first) in
                    event.iter_mut().zip(self.factors.iter_mut()).zip(self.first_row.iter())
                {
                    *row = *row + (constant & *is_first);
                    *share = factor & *is_first;
                }
            });
        }
        let shares = if P::IS_PUBLISHER { &self.factors[..rows] } else { &self.first_row[..] };
        self.party.add_times(wire, shares, &mut self.pads, event);
    }

    fn begin_event(&mut self, group: &[Wide]) {
        self.event.fill(Words::default());
        if P::IS_PUBLISHER {
            self.first_row[0] = !Words::default();
            for (bit, wire) in group.iter().enumerate() {
                let is_set = Words::colours(wire);
                let (lower, upper) = self.first_row.split_at_mut(1 << bit);
                for (lower, upper) in lower.iter_mut().zip(upper) {
                    *upper = *lower & is_set;
                    *lower = *lower & !is_set;
                }
            }
        }
    }

    fn end_event(&mut self, group: &[Wide]) -> Result<()> {
        for (bit, wire) in group.iter().enumerate() {
            self.swap_rows(wire, 1 << bit);
        }
        self.slot.iter_mut().zip(self.event.iter()).for_each(|(total, share)| *total = *total + *share);
        (self.tick)()
    }

    fn end_slot(&mut self, group: &[Wide]) -> Result<()> {
        if group.is_empty() {
            self.cells
                .iter_mut()
                .zip(self.slot.iter())
                .for_each(|(cell, share)| *cell = cell.wrapping_add(share.sum()));
        } else {
            self.party.scatter(group, &self.slot, &mut self.pads, &mut self.cells);
        }
        self.slot.fill(Words::default());
        Ok(())
    }
}

/// Replaces the parents in the first half of a tree's `nodes` by their children. Gives the XOR of the left ones and
/// that of the right ones.
#[inline(always)]
pub fn grow_level(hash: &mut Hash, nodes: &mut [Wide]) -> [Wide; 2] {
    let mut sums = [Wide::ZERO; 2];
    for parent in (0..nodes.len() / 2).rev() {
        let node = nodes[parent];
        let children = &mut nodes[2 * parent..][..2];
        hash.pads([&node], [children]);
        sums[0] ^= children[0];
        sums[1] ^= children[1];
    }
    sums
}

/// The pad of each leaf is a table. This combines it with that leaf's table of `cells`, and gives the sum of all.
///
/// The querier's leaf is all that hides the publisher's share, so no leaf may be left out, even if no group has its number.
#[inline(always)]
pub fn spread_leaves(
    hash: &mut Hash,
    leaves: &[Wide],
    pads: &mut [Wide],
    cells: &mut [u64],
    combine: impl Fn(u64, u64) -> u64,
) -> Wiped<Words> {
    let words = cells.len() / leaves.len();
    let pad = &mut pads[..words.div_ceil(2)];
    let mut totals = Wiped::<Wide>::zeros(pad.len());
    for (leaf, table) in leaves.iter().zip(cells.chunks_mut(words)) {
        hash.pads([leaf], [pad]);
        for ((row, total), cells) in pad.iter().zip(totals.iter_mut()).zip(table.chunks_mut(2)) {
            // The compiler must keep a row in its vectors, and not gather a word of several rows.
            let row = black_box(row);
            // A row's low words and its high words are added up where they stand.
            let mut sums = [0u64; 8];
            for (words, totals) in row.0.as_chunks::<8>().0.iter().zip(total.0.as_chunks_mut::<8>().0) {
                let words = *words;
                *totals = std::array::from_fn(|at| totals[at].wrapping_add(words[at]));
                sums = std::array::from_fn(|at| sums[at].wrapping_add(words[at]));
            }
            let sums: [u64; 4] = std::array::from_fn(|at| sums[at].wrapping_add(sums[at + 4]));
            for (half, cell) in cells.iter_mut().enumerate() {
                *cell = combine(*cell, sums[half].wrapping_add(sums[half + 2]));
            }
        }
    }
    let mut all = Wiped::zeros(words);
    for (pair, total) in all.chunks_mut(2).zip(totals.iter()) {
        pair.copy_from_slice(&Words::halves(total)[..pair.len()]);
    }
    all
}
