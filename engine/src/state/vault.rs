//! The secrets that are sealed under the master key.

use std::path::PathBuf;

use psi_core::crypto::labels;
use psi_core::crypto::secret::{Key, Secret};
use psi_core::{Cancel, Result, error};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::database::Database;
use super::master_key;
use super::store::Table;
use crate::system::file_lock::LockMode;

/// The key of the record of this database's own key pair, and what that is sealed for.
pub const IDENTITY: &str = "identity";

#[derive(Clone, Serialize, Deserialize)]
pub struct Sealed(#[serde(with = "hex")] pub Vec<u8>);

pub struct Vault {
    path: PathBuf,
    keys: Vec<Key>,
}

impl Vault {
    /// `context` says what the secret is for, so that one cannot be put in another's place.
    pub fn seal(&self, context: &str, secret: &[u8]) -> Result<Sealed> {
        self.keys[0].seal(context.as_bytes(), secret).map(Sealed)
    }

    pub fn open(&self, context: &str, sealed: &Sealed) -> Result<Zeroizing<Vec<u8>>> {
        self.keys.iter().find_map(|key| key.open(context.as_bytes(), &sealed.0)).ok_or_else(|| {
            let path = self.path.display();
            error!(
                MasterKey,
                "the master key in {path} does not open this database's secrets; put the right file back. If it is lost, see \
                 psi.reset_master_key"
            )
        })
    }

    pub fn seal_dataset_secret(&self, epoch: &str, secret: &Secret) -> Result<Sealed> {
        self.seal(&dataset_context(epoch), secret.expose())
    }

    pub fn dataset_secret(&self, epoch: &str, sealed: &Sealed) -> Result<Secret> {
        Secret::from_bytes(&self.open(&dataset_context(epoch), sealed)?)
    }

    /// What a cluster seals a new dataset's secret for.
    pub fn intake_key(&self) -> Key {
        self.keys[0].derive(labels::INTAKE)
    }

    /// The same secret under the newest key.
    pub fn reseal(&self, context: &str, sealed: &Sealed) -> Result<Sealed> {
        self.seal(context, &self.open(context, sealed)?)
    }
}

impl Database {
    pub(crate) fn master_key_file(&self) -> Result<PathBuf> {
        match &self.settings.master_key_file {
            Some(path) => Ok(path.clone()),
            None => Ok(self.settings.home.folder("")?.join("master.key")),
        }
    }

    /// Makes the master key on first use, and never again while a secret is sealed under it.
    pub(crate) fn vault(&self) -> Result<Vault> {
        let path = self.master_key_file()?;
        if !path.try_exists().unwrap_or(true) && !self.has_secrets()? {
            master_key::create(&path)?;
        }
        let keys = master_key::read(&path)?.ok_or_else(|| {
            let path = path.display();
            let prefix = self.settings.prefix;
            error!(
                MasterKey,
                "the master key file {path} is missing, and this database's secrets are sealed under it; \
                 copy it back, or point {prefix}master_key_file at it. If it is lost, see psi.reset_master_key"
            )
        })?;
        Ok(Vault { path, keys })
    }

    /// The vault for a secret that is to be stored. The master key is not rotated before this call commits.
    pub(crate) fn vault_for_storing(&self, cancel: &Cancel) -> Result<Vault> {
        self.lock_master_key(LockMode::Shared, cancel)?;
        self.vault()
    }

    pub(crate) fn lock_master_key(&self, mode: LockMode, cancel: &Cancel) -> Result<()> {
        self.lock_name("the master key", mode, cancel, "storing a secret or changing the master key")
    }

    /// Every other secret is sealed after one of these.
    fn has_secrets(&self) -> Result<bool> {
        let has_identity = self.store.get(Table::Identity, IDENTITY)?.is_some();
        Ok(has_identity || !self.store.list(Table::AuditKey)?.is_empty())
    }
}

fn dataset_context(epoch: &str) -> String {
    format!("dataset {epoch}")
}
