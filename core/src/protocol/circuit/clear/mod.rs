//! What each side does with its own rows, in the clear and before any query.

mod bits;
pub mod credit;
pub mod payload;
pub mod slots;
