//! The partners that this database knows.

use psi_connectors::{Identity, Proxy, Route, Url};
use psi_core::{Result, error};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::database::Database;
use super::record::Record;
use super::store::Table;

#[derive(Clone, Serialize, Deserialize)]
pub struct Partner {
    pub identities: Vec<Identity>,
    pub url: Option<String>,
    /// Drawn when the name is added, so that no grant passes to a later partner of that name.
    #[serde(default)]
    pub id: String,
    /// Drawn again whenever the name loses an identity, so that no saved answer passes for the next one's.
    #[serde(default)]
    pub tenure: String,
    #[serde(default)]
    pub proxy: Option<String>,
}

/// The accounts that one name once had together. They stay one partner's, whatever becomes of the name.
#[derive(Serialize, Deserialize)]
pub struct Changeover {
    pub accounts: Vec<String>,
}

impl Record for Partner {
    const TABLE: Table = Table::Partners;
}

impl Record for Changeover {
    const TABLE: Table = Table::Changeovers;
}

impl Partner {
    /// For a partner that only trades another project's files, which are not signed.
    pub const NO_IDENTITY: &str = "none";

    pub fn identity_list(&self) -> String {
        match &self.identities[..] {
            [] => Self::NO_IDENTITY.to_owned(),
            identities => identities.iter().map(Identity::to_string).collect::<Vec<_>>().join(", "),
        }
    }

    pub fn route(&self, name: &str) -> Result<Route> {
        let missing =
            || error!(NotReady, "partner '{name}' has no url; give it one with psi.add_partner(url := ...)");
        let url = Url::parse(self.url.as_deref().ok_or_else(missing)?)?;
        Ok(Route { url, proxy: self.proxy.as_deref().map(Proxy::parse).transpose()? })
    }

    pub fn for_audit(&self) -> Value {
        let mut facts = json!({ "identity": self.identity_list(), "url": self.url });
        if let Some(proxy) = &self.proxy {
            facts["proxy"] = json!(proxy);
        }
        facts
    }
}

impl Database {
    pub(crate) fn partner(&self, name: &str) -> Result<Partner> {
        let missing =
            || error!(NotFound, "there is no partner '{name}'; see psi.partners, or call psi.add_partner");
        self.get(name)?.ok_or_else(missing)
    }
}
