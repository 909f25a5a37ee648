//! What one row of the audit says.

use psi_core::crypto::secret::random_id;
use psi_core::error::printable;
use psi_core::policy::Time;
use serde::{Deserialize, Serialize};

use crate::system::clock::now;
use crate::system::settings::Settings;

const FORMAT_VERSION: u32 = 2;
pub(super) const STARTED: &str = "started";

/// What tells a row from all others: its call's id, and whether it is that call's `started` row.
pub(super) type RowName = (String, bool);

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    pub(super) format_version: u32,
    pub(super) id: String,
    pub time: Time,
    pub query_id: String,
    pub db_user: String,
    /// `publisher`, `querier` or `admin`.
    pub role: String,
    pub partner: Option<String>,
    pub dataset: Option<String>,
    pub operation: String,
    /// What was charged.
    pub keys: u64,
    pub bytes_sent: u64,
    pub bytes_received: u64,
    pub outcome: String,
    pub details: Option<String>,
    /// The partner's.
    #[serde(default)]
    pub identity: Option<String>,
    /// Whether the audit has this call's `started` row.
    #[serde(skip)]
    pub is_recorded: bool,
}

impl Entry {
    /// The texts may come from a stranger, so they are cut short.
    pub fn new(
        settings: &Settings,
        role: &str,
        query_id: &str,
        operation: &str,
        dataset: Option<&str>,
    ) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            id: random_id(),
            time: now(),
            query_id: printable(query_id, 64),
            db_user: settings.caller.user.clone(),
            role: role.to_owned(),
            partner: None,
            dataset: dataset.map(|name| printable(name, 64)),
            operation: printable(operation, 32),
            keys: 0,
            bytes_sent: 0,
            bytes_received: 0,
            outcome: STARTED.to_owned(),
            details: None,
            identity: None,
            is_recorded: false,
        }
    }

    /// For a call that learns from its blobs which query it belongs to.
    pub fn name_query(&mut self, query_id: &str, dataset: &str) {
        self.query_id = printable(query_id, 64);
        self.dataset = Some(printable(dataset, 64));
    }

    pub(super) fn row_name(&self) -> RowName {
        (self.id.clone(), self.outcome == STARTED)
    }

    /// Lines that were stored by 0.2.0 and before may end their details with an aggregate's exact counts.
    pub(super) fn hide_counts(&mut self) {
        let Some((message, _)) = self.details.as_ref().and_then(|details| details.split_once("[{\"group\":"))
        else {
            return;
        };
        self.details = message.strip_suffix("; ").map(str::to_owned);
    }
}
