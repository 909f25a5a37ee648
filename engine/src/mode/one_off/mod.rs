//! The publisher offers nothing, and tags all its keys anew for each query.

pub mod answer;
pub mod ask;
pub mod publish;
