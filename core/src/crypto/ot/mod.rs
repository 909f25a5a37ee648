//! Oblivious transfer: a few on the group, and their extension by AES.

pub mod base;
pub mod batch;
pub mod challenge;
pub mod extension;
pub mod meeting;
pub mod sparse;

/// What one base transfer delivers: an AES key.
pub type Seed = [u8; 16];
