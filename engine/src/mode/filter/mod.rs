//! The default mode: the publisher offers a filter of its keys' tags, and a querier gets the tags of its own keys.

pub mod answer;
mod answers;
pub mod ask;
mod cells;
pub mod kept;
pub mod lookup;
pub mod publish;
