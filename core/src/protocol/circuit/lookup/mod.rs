//! The lookups: cuckoo hashing and a programmed OPRF (Pinkas, Schneider, Tkachenko, Yanai).
//!
//! Each bin has a function F of its own, which the querier can compute for the one item that it chose there. The
//! publisher stores F + its share of the bin + the value, for each of its items in each of that item's bins. So the
//! sides get shares of the value if the item is there, and of noise if not. Neither can tell which.

pub mod hashes;
pub mod placement;
pub mod reading;
pub mod store;

use std::ops::Range;

use super::pipeline::{BATCH_BYTES, Size};
use super::statement::shape::Shape;
use crate::crypto::ot::extension::BLOCK_BYTES;

/// The bins whose items the querier chooses together, each as one block.
pub fn batches(shape: &Shape) -> impl Iterator<Item = Range<usize>> + use<> {
    let bins = shape.bins();
    let at_once = BATCH_BYTES / BLOCK_BYTES;
    (0..bins).step_by(at_once).map(move |first| first..bins.min(first + at_once))
}

/// The answer to all of them is the store.
pub fn size_of_batch(bins: &Range<usize>) -> Size {
    Size { blocks: bins.len(), answer_bytes: 0 }
}
