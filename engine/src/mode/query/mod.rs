//! What the modes that find matches share on the querier's side.

pub mod exchange;
pub mod keys;
pub mod matches;
pub mod order;
pub mod verdicts;
