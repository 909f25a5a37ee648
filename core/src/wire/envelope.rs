//! A query's messages as Arrow blobs, for partners who exchange files.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::protocol::aggregate::Plan;
use crate::wire::ipc;
use crate::{Result, error};

/// What all blobs of one request, or of one response, say alike.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Envelope {
    pub direction: Direction,
    pub query_id: String,
    pub dataset: String,
    /// Names the secret key. Any version with that key can answer.
    pub epoch: String,
    pub keys: u64,
    pub aggregate: Option<Plan>,
    /// How many blobs there are.
    pub parts: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Request,
    Response,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Direction::Request => "request",
            Direction::Response => "response",
        }
    }
}

impl Envelope {
    pub fn part_name(&self, index: u64) -> String {
        format!("{}-{index:05}", self.direction.name())
    }

    pub fn wrap(&self, index: u64, message: &[u8]) -> Result<Vec<u8>> {
        let json = serde_json::to_string(self)
            .map_err(|cause| error!(Internal, "cannot write an envelope: {cause}"))?;
        let metadata =
            [("part", self.part_name(index)), ("dataset", self.dataset.clone()), ("envelope", json)];
        ipc::write_payload(
            message,
            metadata.into_iter().map(|(key, value)| (key.to_owned(), value)).collect(),
        )
    }

    /// The envelope, the message's number and the message.
    pub fn unwrap(blob: Bytes) -> Result<(Self, u64, Bytes)> {
        let (metadata, message) = ipc::read_payload(blob)?;
        let envelope = metadata.get("envelope").and_then(|json| serde_json::from_str::<Self>(json).ok());
        let index = metadata.get("part").and_then(|part| part.split_once('-')?.1.parse().ok());
        let (envelope, index) =
            envelope.zip(index).ok_or_else(|| error!(BadData, "it belongs to no request or response"))?;
        Ok((envelope, index, message))
    }
}
