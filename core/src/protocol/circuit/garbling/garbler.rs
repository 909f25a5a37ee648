//! The publisher's side of a circuit: free XOR (Kolesnikov, Schneider) and half gates (Zahur, Rosulek, Evans).

use psi_kernel::cipher::Wide;
use zeroize::Zeroize;

use super::gates::Gates;
use super::hash::Hash;
use super::tables::{Party, grow_level, spread_leaves};
use super::wires::Offset;
use super::words::Words;
use crate::crypto::wiped::Wiped;

/// Its wires carry the labels for 0.
pub struct Garbler<'a> {
    pub hash: Hash,
    /// A hash under a secret seed, whose outputs are the roots of the trees.
    randomness: Hash,
    offset: Wide,
    unwritten: &'a mut [u8],
}

impl<'a> Garbler<'a> {
    /// `answer` is as long as the circuit was counted to be.
    pub fn new(hash: Hash, randomness: Hash, offset: &Offset, answer: &'a mut [u8]) -> Self {
        Self { hash, randomness, offset: offset.wide(), unwritten: answer }
    }

    /// A bit that only we know. The querier's label for it is zero, whatever it is.
    pub fn secret_constant(&self, is_set: &Wide) -> Wide {
        self.offset & *is_set
    }

    #[inline(always)]
    pub fn send<const BYTES: usize>(&mut self, bytes: [u8; BYTES]) {
        let (first, rest) = std::mem::take(&mut self.unwritten).split_at_mut(BYTES);
        first.copy_from_slice(&bytes);
        self.unwritten = rest;
    }
}

impl Gates for Garbler<'_> {
    type Wire = Wide;

    fn and(&mut self, a: &Wide, b: &Wide) -> Wide {
        side_by_side!(widest, {
            let [a0, a1] = self.hash.of([a, &(*a ^ self.offset)]);
            let [b0, b1] = self.hash.of([b, &(*b ^ self.offset)]);
            let b_colours = b.lowest_bits();
            let garbler_half = a0 ^ a1 ^ b_colours & self.offset;
            let evaluator_half = b0 ^ b1;
            self.send(garbler_half.to_bytes());
            self.send((evaluator_half ^ *a).to_bytes());
            a0 ^ a.lowest_bits() & garbler_half ^ b0 ^ b_colours & evaluator_half
        })
    }

    #[inline(always)]
    fn not(&self, wire: &Wide) -> Wide {
        *wire ^ self.offset
    }
}

impl Party for Garbler<'_> {
    const IS_PUBLISHER: bool = true;

    /// With the pads e0 and e1 of the two colours, we keep -e0 and send e0 - e1 + our share.
    fn add_times(&mut self, wire: &Wide, shares: &[Words], pads: &mut [Wide], sums: &mut [Words]) {
        side_by_side!(widest, {
            let rows = shares.len().div_ceil(2);
            let (zeros, ones) = pads[..2 * rows].split_at_mut(rows);
            let colour_zero = *wire ^ self.offset & wire.lowest_bits();
            self.hash.pads([&colour_zero, &(colour_zero ^ self.offset)], [zeros, ones]);
            for (row, (shares, sums)) in shares.chunks(2).zip(sums.chunks_mut(2)).enumerate() {
                let zero = Words::halves(&zeros[row]);
                let one = Words::halves(&ones[row]);
                for (half, (share, sum)) in shares.iter().zip(sums).enumerate() {
                    self.send((zero[half] - one[half] + *share).to_bytes());
                    *sum = *sum - zero[half];
                }
            }
        })
    }

    /// We grow a tree, of which the querier can rebuild every leaf but that of its group.
    fn scatter(&mut self, group: &[Wide], table: &[Words], pads: &mut [Wide], cells: &mut [u64]) {
        side_by_side!(widest, {
            let mut nodes = Wiped::zeros(1 << group.len());
            [nodes[0]] = self.randomness.of([&Wide::ZERO]);
            for (level, wire) in group.iter().rev().enumerate() {
                let [left, right] = grow_level(&mut self.hash, &mut nodes[..2 << level]);
                let [if_left, if_right] = self.hash.of([wire, &(*wire ^ self.offset)]);
                self.send((left ^ if_right).to_bytes());
                self.send((right ^ if_left).to_bytes());
            }
            let all_pads = spread_leaves(&mut self.hash, &nodes, pads, cells, u64::wrapping_add);
            for (share, pads) in table.iter().zip(all_pads.iter()) {
                self.send((*share - *pads).to_bytes());
            }
        })
    }

    fn is_at_end(&self) -> bool {
        self.unwritten.is_empty()
    }
}

impl Drop for Garbler<'_> {
    fn drop(&mut self) {
        self.offset.0.zeroize();
    }
}
