//! What a query takes: its exact bytes, and its memory.

use std::ops::RangeInclusive;

use psi_kernel::cipher::Wide;

use super::statement::shape::Shape;
use crate::crypto::ot::base::{RECEIVER_BYTES, SENDER_BYTES};
use crate::crypto::ot::batch::bytes_for;
use crate::crypto::ot::extension::BITS;
use crate::key::Side;
use crate::protocol::circuit::lookup::store;
use crate::protocol::circuit::pipeline::{BYTES_IN_FLIGHT, MAX_WINDOW, Size};
use crate::protocol::circuit::release::terms::ReleaseTerms;
use crate::protocol::circuit::{garbling, lookup, release, switching};

/// What the querier holds for each bin while it places and routes.
const QUERIER_BYTES_A_BIN: u64 = 50;

/// The publisher holds its half of each bin's transfers.
const PUBLISHER_BYTES_A_BIN: u64 = 16;

pub struct Expense {
    pub querier_sends: u64,
    pub publisher_sends: u64,
    /// The most that one request and its answer take in memory.
    batch_memory: u64,
    segment_memory: u64,
    shares_memory: u64,
    bins: u64,
}

impl Expense {
    pub fn of(shape: &Shape, terms: &ReleaseTerms) -> Self {
        let mut sizes: Vec<Size> = lookup::batches(shape).map(|bins| lookup::size_of_batch(&bins)).collect();
        sizes.extend(switching::batches(shape).iter().map(|batch| batch.size));
        sizes.extend(garbling::batches(shape).iter().map(|batch| batch.size));
        sizes.extend(release::batches(shape, terms).iter().map(|batch| batch.size));
        let segments = shape.segments();
        let store_bytes = segments.count * (segments.columns() * shape.schema.value_bytes()) as u64;
        let opening_bytes = ReleaseTerms::OPENING_BYTES + BITS * RECEIVER_BYTES;
        let other_bytes = (opening_bytes + release::plain_bytes(shape, terms)) as u64;

        // A request is held with its transfers and their wires. An answer is held with its pads, or its pieces.
        let memory_of = |size: &Size| 3 * bytes_for(size.blocks) + 2 * size.answer_bytes;
        let tree_and_tables =
            ((2 * Wide::BYTES) << shape.querier_bits()) + 16 * shape.cells() * shape.lanes();
        Self {
            querier_sends: sizes.iter().map(|size| bytes_for(size.blocks) as u64).sum::<u64>()
                + SENDER_BYTES as u64,
            publisher_sends: sizes.iter().map(|size| size.answer_bytes as u64).sum::<u64>()
                + store_bytes
                + other_bytes,
            batch_memory: (sizes.iter().map(memory_of).max().unwrap_or(0) + 2 * tree_and_tables) as u64,
            segment_memory: store::segment_memory(shape),
            shares_memory: (shape.bins() * shape.stride()) as u64,
            bins: shape.bins() as u64,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.querier_sends + self.publisher_sends
    }

    /// From the least that a side needs to the most that it has a use for.
    pub fn memory(&self, side: Side) -> RangeInclusive<u64> {
        let (bytes_a_bin, for_speed) = match side {
            Side::Publisher => {
                (PUBLISHER_BYTES_A_BIN, (store::MAX_SEGMENTS_AT_ONCE - 1) * self.segment_memory)
            }
            Side::Querier => (QUERIER_BYTES_A_BIN, MAX_WINDOW as u64 * BYTES_IN_FLIGHT),
        };
        let least = self.bins * bytes_a_bin + self.batch_memory.max(self.segment_memory);
        least..=least + self.shares_memory + for_speed
    }
}
