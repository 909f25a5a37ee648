//! What a query or a request says about shared columns and reports.

use serde::{Deserialize, Serialize};

use crate::Digest;
use crate::Result;
use crate::crypto::secret::Secret;
use crate::dataset::Parameters;
use crate::dataset::cells::GrantSecret;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sharing {
    /// If present, the publisher's first message is the grant's secret, sealed for this.
    pub reply_to: Option<ReplyTo>,
    pub agrees_to_report: bool,
    /// Under a protocol without a filter, whether the reply is to have the shared columns.
    pub wants_records: bool,
    /// Present if this is no query, but the report of the one with the same id.
    pub report: Option<ReportHeader>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ReplyTo {
    /// An X25519 public key that serves one query.
    #[serde(with = "hex")]
    pub address: [u8; 32],
    /// Names the secret that the querier's cells are under.
    pub secret_id: Digest,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportHeader {
    pub secret_id: Digest,
    /// The names of the querier's own columns.
    pub columns: Vec<String>,
    pub entries: u64,
}

impl Sharing {
    /// For a querier that has accepted the version's terms.
    pub fn of_query(parameters: &Parameters, blinds: &Secret) -> Result<Self> {
        let Some(cells) = parameters.form.cells() else { return Ok(Self::default()) };
        let reply_to = ReplyTo { address: GrantSecret::address_of(blinds)?, secret_id: cells.secret_id };
        Ok(Self { reply_to: Some(reply_to), agrees_to_report: cells.mutual, ..Self::default() })
    }

    pub fn of_report(header: ReportHeader) -> Self {
        Self { report: Some(header), ..Self::default() }
    }

    /// It is then left out, so that earlier releases read the message.
    pub fn says_nothing(&self) -> bool {
        *self == Self::default()
    }
}
