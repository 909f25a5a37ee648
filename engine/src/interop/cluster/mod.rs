//! Work that a cluster does in a database's place.
//!
//! Its machines run [`step`]s, which need no database. The database only takes in a finished dataset, or
//! passes blinded keys on to a partner.

pub(crate) mod publish;
pub(crate) mod query;
mod steps;

pub use steps::step;
