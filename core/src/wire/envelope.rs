//! A query's messages as Arrow blobs, for partners who exchange files.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::dataset::Description;
use crate::ipc;
use crate::protocol::aggregate::Plan;
use crate::wire::{Offer, Sharing};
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
    #[serde(default, skip_serializing_if = "Sharing::says_nothing")]
    pub sharing: Sharing,
    /// A response's: the grant as the charge has left it. It travels beside the rest, where earlier releases ignore it.
    #[serde(skip)]
    pub offer: Option<Box<Offer>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    Request,
    Response,
    Report,
}

impl Direction {
    pub fn name(self) -> &'static str {
        match self {
            Direction::Request => "request",
            Direction::Response => "response",
            Direction::Report => "report",
        }
    }
}

impl Envelope {
    /// Of a query about the described version. Its blobs are not counted yet.
    pub fn new(direction: Direction, query_id: &str, about: &Description, keys: u64) -> Self {
        Self {
            direction,
            query_id: query_id.to_owned(),
            dataset: about.dataset.clone(),
            epoch: about.epoch.clone(),
            keys,
            aggregate: None,
            parts: 0,
            sharing: Sharing::default(),
            offer: None,
        }
    }

    pub fn part_name(&self, index: u64) -> String {
        format!("{}-{index:05}", self.direction.name())
    }

    pub fn wrap(&self, index: u64, message: &[u8]) -> Result<Vec<u8>> {
        let json = serde_json::to_string(self)
            .map_err(|cause| error!(Internal, "cannot write an envelope: {cause}"))?;
        let metadata =
            [("part", self.part_name(index)), ("dataset", self.dataset.clone()), ("envelope", json)];
        let offer = self.offer.as_ref().and_then(|offer| Some(("offer", serde_json::to_string(offer).ok()?)));
        let metadata = metadata.into_iter().chain(offer);
        ipc::write_payload(message, metadata.map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// The envelope, the message's number and the message.
    pub fn unwrap(blob: Bytes) -> Result<(Self, u64, Bytes)> {
        let (metadata, message) = ipc::read_payload(blob)?;
        let envelope = metadata.get("envelope").and_then(|json| serde_json::from_str::<Self>(json).ok());
        let index = metadata.get("part").and_then(|part| part.split_once('-')?.1.parse().ok());
        let (envelope, index) =
            envelope.zip(index).ok_or_else(|| error!(BadData, "it belongs to no request or response"))?;
        let offer = metadata.get("offer").and_then(|json| serde_json::from_str(json).ok());
        Ok((Self { offer, ..envelope }, index, message))
    }
}
