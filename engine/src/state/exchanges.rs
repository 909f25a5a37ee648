//! What a querier must remember of an exchange by files.

use psi_core::Digest;
use psi_core::dataset::Description;
use psi_core::policy::Time;
use psi_core::protocol::PublicKey;
use serde::{Deserialize, Serialize};

use super::record::Record;
use super::store::Table;
use super::vault::Sealed;

/// After so many days a request's blinds are destroyed, and a run's result is forgotten.
pub const KEPT_DAYS: Time = 90;

/// The pointer to a partner's version that came as files.
#[derive(Clone, Serialize, Deserialize)]
pub struct Import {
    pub manifest: Digest,
    /// If that is the digest of another project's set-up instead, what its importer said of it.
    #[serde(default)]
    pub foreign: Option<Description>,
}

/// A request that went out as files.
#[derive(Clone, Serialize, Deserialize)]
pub struct PendingRequest {
    /// The seed of its blinds, and the digest of its input.
    pub secrets: Sealed,
    /// With the padding.
    pub keys: u64,
    pub made_at: Time,
    /// The dataset's public key, if the keys were blinded additively.
    #[serde(default)]
    pub blinding_key: Option<PublicKey>,
    /// Whether its answer must carry proofs.
    #[serde(default)]
    pub expects_proofs: bool,
    /// Whether it left out the keys whose answers are kept.
    #[serde(default)]
    pub remembers: bool,
}

impl Record for Import {
    const TABLE: Table = Table::Imports;
}

impl Record for PendingRequest {
    const TABLE: Table = Table::Requests;
}
