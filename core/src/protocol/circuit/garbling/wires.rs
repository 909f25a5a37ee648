//! From blocks of transfers to the labels of input wires.
//!
//! The publisher holds each wire's label for 0, and its label for 1 is that plus the offset. The querier holds the
//! label for the wire's value. A label's *colour* is its bit 0, in which the two differ.

use std::ops::Range;

use psi_kernel::cipher::Wide;
use zeroize::Zeroizing;

use crate::crypto::ot::batch::Blocks;
use crate::crypto::ot::extension::{BITS, Sender};
use crate::crypto::wiped::Wiped;

/// A block carries one byte of each of sixteen keys.
pub const WIRES_PER_BLOCK: usize = BITS / Wide::BLOCKS;

/// What a side adds to a transfer's row where its own bit of the wire is 1.
///
/// Each side first clears the row's bit 0, so the querier's colour is its own choice and needs no correlation. The
/// publisher's offset is that of the transfers with bit 0 set.
pub struct Offset(Zeroizing<u128>);

impl Offset {
    pub fn of_publisher(transfers: &Sender) -> Self {
        Self::with_colour(transfers.offset())
    }

    pub fn of_querier() -> Self {
        Self::with_colour(0)
    }

    pub fn with_colour(offset: u128) -> Self {
        Self(Zeroizing::new(offset | 1))
    }

    #[inline(always)]
    pub fn wide(&self) -> Wide {
        Wide::splat(*self.0)
    }

    /// A block's wires. Each carries the XOR of the two sides' `own_bits`, of which the querier's are its choices.
    pub fn wires(&self, blocks: &Blocks, block: usize, own_bits: u128) -> [Wide; WIRES_PER_BLOCK] {
        let mut rows = [[0; 2]; BITS];
        blocks.rows(block, &mut rows);
        let mut wires = [Wide::ZERO; WIRES_PER_BLOCK];
        side_by_side!({
            let bytes = own_bits.to_le_bytes();
            let own_bytes = Wide::from_fn(|k| bytes[k].into());
            for (bit, wire) in wires.iter_mut().enumerate() {
                for (k, label) in wire.0.as_chunks_mut().0.iter_mut().enumerate() {
                    *label = rows[WIRES_PER_BLOCK * k + bit];
                }
                let is_set = Wide(own_bytes.0.map(|byte| byte >> bit)).lowest_bits();
                *wire = *wire & Wide::splat(!1) ^ self.wide() & is_set;
            }
        });
        wires
    }

    /// The wires of some blocks in turn. `own_bits` has a number for every block.
    pub fn all_wires(&self, blocks: &Blocks, wanted: Range<usize>, own_bits: &[u128]) -> Wiped<Wide> {
        let mut wires = Vec::with_capacity(wanted.len() * WIRES_PER_BLOCK);
        wanted.for_each(|block| wires.extend_from_slice(&self.wires(blocks, block, own_bits[block])));
        wires.into()
    }
}
