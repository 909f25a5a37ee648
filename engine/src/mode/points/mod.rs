//! The publisher lists its masked keys, and a querier makes the filter under a mask of its own.
//!
//! The publisher answers as it does for a filter.

pub mod ask;
pub mod masked_copy;
pub mod publish;
