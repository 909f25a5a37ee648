//! This database's own key pair.

use psi_connectors::{Identity, Keypair};
use psi_core::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::database::Database;
use super::record::Record;
use super::store::Table;
use super::vault::{IDENTITY, Sealed, Vault};

#[derive(Clone, Serialize, Deserialize)]
pub struct OwnIdentity {
    pub identity: Identity,
    pub private_key: Sealed,
}

impl Record for OwnIdentity {
    const TABLE: Table = Table::Identity;
}

impl OwnIdentity {
    pub fn generate(vault: &Vault) -> Result<Self> {
        let keypair = Keypair::generate()?;
        Ok(Self { identity: keypair.identity(), private_key: vault.seal(IDENTITY, keypair.expose())? })
    }

    pub fn for_audit(&self) -> Value {
        json!({ "identity": self.identity.to_string() })
    }
}

impl Database {
    /// This database's key pair, made on first use.
    pub fn keypair(&self) -> Result<Keypair> {
        let vault = self.vault()?;
        let own = match self.get::<OwnIdentity>(IDENTITY)? {
            Some(own) => own,
            None => self.update(IDENTITY, |raced| raced.map_or_else(|| OwnIdentity::generate(&vault), Ok))?,
        };
        Keypair::from_pkcs8(vault.open(IDENTITY, &own.private_key)?)
    }
}
