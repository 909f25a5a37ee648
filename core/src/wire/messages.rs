//! The JSON that opens each call to a partner.

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::sharing::Sharing;
use crate::ipc::{FORMAT_VERSION, check_version};
use crate::key::Rules;
use crate::protocol::aggregate::Plan;
use crate::protocol::circuit::{Proposal, ReleaseTerms};
use crate::{Digest, Result, error};

/// A dataset as one partner is granted it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub dataset: String,
    /// The digest of the current version's manifest.
    pub manifest: Digest,
    pub kind: String,
    pub reveal: String,
    pub protocol: String,
    pub share: Vec<String>,
    pub version: u64,
    pub published_at: i64,
    pub keys: u64,
    pub keys_left: u64,
    pub queries_left: Option<u64>,
    pub epsilon_left: Option<f64>,
    /// The revision of each kind's rules that made its keys. Empty if a release up to 0.2.0 made or offers it.
    #[serde(default)]
    pub revisions: Rules,
    /// Text, so that a value from a later release does not hide the other offers. `None` is `always`.
    #[serde(default)]
    pub fallback: Option<String>,
    /// Present for a circuit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub release: Option<ReleaseTerms>,
    /// An [`Outline`](crate::protocol::circuit::Outline), left unread here so that a later release's hides no offer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outline: Option<serde_json::Value>,
    /// Releases up to 0.3.0 state none of these. The period is in seconds.
    #[serde(default)]
    pub max_keys: Option<u64>,
    #[serde(default)]
    pub period: Option<u64>,
    #[serde(default)]
    pub expires: Option<i64>,
    #[serde(default)]
    pub mutual: bool,
}

/// Asks for offers: every one, or that of the dataset which a query is about to use.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Inquiry {
    pub query_id: String,
    /// The SQL function, for the publisher's audit.
    pub operation: String,
    pub dataset: Option<String>,
}

/// Asks for blobs of one version, by their names in its manifest.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub query_id: String,
    pub dataset: String,
    pub manifest: Digest,
    pub parts: Vec<String>,
    /// The manifest of a version that the querier has. A part may then come as a delta from that.
    pub since: Option<Digest>,
}

/// Opens a query against one version, and announces the keys to charge for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub query_id: String,
    pub dataset: String,
    pub manifest: Digest,
    /// The SQL function, for the publisher's audit.
    pub operation: String,
    pub keys: u64,
    pub aggregate: Option<Plan>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub circuit: Option<Proposal>,
    #[serde(default, skip_serializing_if = "Sharing::says_nothing")]
    pub sharing: Sharing,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    format_version: u32,
    #[serde(flatten)]
    body: T,
}

pub fn encode(body: &impl Serialize) -> Result<Bytes> {
    let json = serde_json::to_vec(&Versioned { format_version: FORMAT_VERSION, body });
    json.map(Bytes::from).map_err(|cause| error!(Internal, "cannot write a message: {cause}"))
}

pub fn decode<T: DeserializeOwned>(what: &str, json: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Version {
        format_version: u32,
    }
    let unreadable = |_| error!(Malformed, "{what} is not the JSON that the protocol describes");
    let Version { format_version } = serde_json::from_slice(json).map_err(unreadable)?;
    check_version(format_version).map_err(|error| error.during(format_args!("cannot read {what}")))?;
    serde_json::from_slice(json).map_err(unreadable)
}
