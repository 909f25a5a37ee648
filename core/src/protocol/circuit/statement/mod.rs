//! All that the two sides state in the clear, and the sizes that follow from it.

pub mod outline;
pub mod plan;
pub mod schema;
pub mod shape;
