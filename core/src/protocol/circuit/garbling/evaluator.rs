//! The querier's side of a circuit. Whatever bytes it is given, it takes the same steps.

use std::hint::black_box;

use psi_kernel::cipher::Wide;

use super::gates::Gates;
use super::hash::Hash;
use super::tables::{Party, grow_level, spread_leaves};
use super::words::Words;
use crate::crypto::wiped::Wiped;

/// Its wires carry the labels for their values.
pub struct Evaluator<'a> {
    pub hash: Hash,
    unread: &'a [u8],
}

impl<'a> Evaluator<'a> {
    /// `answer` is as long as the circuit was counted to be.
    pub fn new(hash: Hash, answer: &'a [u8]) -> Self {
        Self { hash, unread: answer }
    }

    #[inline(always)]
    pub fn receive<const BYTES: usize>(&mut self) -> &'a [u8; BYTES] {
        let first = &self.unread.as_chunks().0[0];
        self.unread = &self.unread[BYTES..];
        first
    }

    /// Rebuilds the publisher's tree, with rubbish on the way to our group's leaf. Gives the leaves, and a mask for each
    /// that says whether it is that one.
    #[inline(always)]
    fn rebuild_tree(&mut self, group: &[Wide]) -> [Wiped<Wide>; 2] {
        let mut nodes = Wiped::zeros(1 << group.len());
        let mut is_on_way = Wiped::zeros(nodes.len());
        is_on_way[0] = !Wide::ZERO;
        for (level, wire) in group.iter().rev().enumerate() {
            let sums = grow_level(&mut self.hash, &mut nodes[..2 << level]);
            let [pad] = self.hash.of([wire]);
            // Our group's wires are our own choices, so their colours are its bits.
            let goes_right = wire.lowest_bits();
            let left_error = sums[0] ^ Wide::from_bytes(self.receive()) ^ pad;
            let right_error = sums[1] ^ Wide::from_bytes(self.receive()) ^ pad;
            for parent in (0..1 << level).rev() {
                let to_right = is_on_way[parent] & goes_right;
                let to_left = is_on_way[parent] ^ to_right;
                nodes[2 * parent] ^= to_right & left_error;
                nodes[2 * parent + 1] ^= to_left & right_error;
                is_on_way[2 * parent] = to_left;
                is_on_way[2 * parent + 1] = to_right;
            }
        }
        [nodes, is_on_way]
    }
}

impl Gates for Evaluator<'_> {
    type Wire = Wide;

    fn and(&mut self, a: &Wide, b: &Wide) -> Wide {
        side_by_side!(widest, {
            let [a_hash] = self.hash.of([a]);
            let [b_hash] = self.hash.of([b]);
            let garbler_half = Wide::from_bytes(self.receive());
            let evaluator_half = Wide::from_bytes(self.receive());
            a_hash ^ a.lowest_bits() & garbler_half ^ b_hash ^ b.lowest_bits() & (evaluator_half ^ *a)
        })
    }

    #[inline(always)]
    fn not(&self, wire: &Wide) -> Wide {
        *wire
    }
}

impl Party for Evaluator<'_> {
    const IS_PUBLISHER: bool = false;

    fn add_times(&mut self, wire: &Wide, shares: &[Words], pads: &mut [Wide], sums: &mut [Words]) {
        side_by_side!(widest, {
            let pad = &mut pads[..shares.len().div_ceil(2)];
            self.hash.pads([wire], [pad]);
            let colours = Words::colours(wire);
            for (row, (shares, sums)) in pad.iter().zip(shares.chunks(2).zip(sums.chunks_mut(2))) {
                let pad = Words::halves(row);
                for (half, (share, sum)) in shares.iter().zip(sums).enumerate() {
                    *sum = *sum + pad[half] + (colours & (Words::from_bytes(self.receive()) + *share));
                }
            }
        })
    }

    /// The rubbish pad of our own leaf is taken off its table with the others, and comes back with their sum.
    fn scatter(&mut self, group: &[Wide], table: &[Words], pads: &mut [Wide], cells: &mut [u64]) {
        side_by_side!(widest, {
            let [leaves, is_ours] = self.rebuild_tree(group);
            let mut ours = spread_leaves(&mut self.hash, &leaves, pads, cells, u64::wrapping_sub);
            for (ours, share) in ours.iter_mut().zip(table) {
                *ours = *ours + *share + Words::from_bytes(self.receive());
            }
            for (is_ours, cells) in is_ours.iter().zip(cells.chunks_mut(table.len())) {
                let [is_ours, _] = Words::halves(is_ours);
                for (cell, ours) in cells.iter_mut().zip(ours.iter()) {
                    *cell = cell.wrapping_add((*black_box(ours) & is_ours).sum());
                }
            }
        })
    }

    fn is_at_end(&self) -> bool {
        self.unread.is_empty()
    }
}
