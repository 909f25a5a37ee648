//! The body of each function in the catalog.

pub mod advise;
pub mod aggregates;
pub mod audit;
pub mod cluster;
pub mod datasets;
pub mod exchange;
pub mod grants;
pub mod keys;
pub mod partners;
pub mod profile;
pub mod publish;
pub mod queries;
pub mod views;
