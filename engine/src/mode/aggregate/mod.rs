//! The publisher lists its masked keys by group, and adds up a querier's encrypted values.

pub mod answer;
pub mod ask;
pub mod contributions;
pub mod options;
pub mod publish;
mod upload;
