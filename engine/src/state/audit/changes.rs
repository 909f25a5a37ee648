//! The audit's rows for changes to partners, datasets, grants and keys.

use psi_core::crypto::secret::random_id;
use serde_json::Value;

use super::Entry;
use crate::state::partner::Partner;
use crate::system::settings::Settings;

/// What a call is about to change.
#[derive(Clone)]
pub struct Change(Entry);

impl Change {
    /// `operation` is the name of the SQL function.
    pub fn new(settings: &Settings, operation: &str, dataset: Option<&str>) -> Self {
        let role = if dataset.is_some() { "publisher" } else { "admin" };
        let entry = Entry::new(settings, role, &random_id(), operation, dataset);
        Self(Entry { outcome: "ok".to_owned(), ..entry })
    }

    pub fn with_partner(&self, name: &str, partner: Option<&Partner>) -> Self {
        let identity = partner.map(Partner::identity_list);
        Self(Entry { partner: Some(name.to_owned()), identity, ..self.0.clone() })
    }

    /// The row, whose details are the JSON of what there was before and is afterwards.
    pub fn entry(&self, old: Option<Value>, new: Option<Value>) -> Entry {
        let details = format!(r#"{{"old":{},"new":{}}}"#, Value::from(old), Value::from(new));
        Entry { details: Some(details), ..self.0.clone() }
    }
}
