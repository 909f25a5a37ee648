//! The record of a PAIR key.

use serde::{Deserialize, Serialize};

use super::record::Record;
use super::store::Table;
use super::vault::Sealed;

/// A PAIR key and its salt.
#[derive(Clone, Serialize, Deserialize)]
pub struct SealedPairKey {
    pub key: Sealed,
}

impl Record for SealedPairKey {
    const TABLE: Table = Table::PairKeys;
}

impl SealedPairKey {
    /// What the key of that name is sealed for.
    pub fn context(name: &str) -> String {
        format!("pair key {name}")
    }
}
