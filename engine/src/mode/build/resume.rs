//! The masking that an interrupted call had finished: its secret and its ledger so far, in local files.
//!
//! They lie outside the store, where a rollback would take them along. Any of them may be lost.

use std::fs;
use std::path::PathBuf;

use psi_core::crypto::secret::{Secret, random_id};
use psi_core::{Digest, Result};
use serde::{Deserialize, Serialize};

use crate::state::database::Database;
use crate::state::ledger::{LedgerFormat, LedgerReader};
use crate::state::recipe::Recipe;
use crate::state::vault::Sealed;
use crate::system::files::{self, name_for};

const FORMAT_VERSION: u32 = 1;

pub struct Resume {
    folder: PathBuf,
    header: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
struct Header {
    purpose: Purpose,
    epoch: String,
    secret: Sealed,
}

/// A secret is taken up only for the very same use, and never once another version was published.
#[derive(PartialEq, Serialize, Deserialize)]
struct Purpose {
    format_version: u32,
    replaces: Option<Digest>,
    protocol: String,
    reveal: String,
    verifiable: bool,
}

impl Resume {
    /// The epoch and the secret of the interrupted call, if there was one, and else new ones.
    pub fn open(
        db: &Database,
        name: &str,
        replaces: Option<Digest>,
        recipe: &Recipe,
    ) -> Result<(Self, String, Secret)> {
        let folder = db.settings.home.folder("")?.join(folder_name(name));
        let vault = db.vault()?;
        let purpose = Purpose {
            format_version: FORMAT_VERSION,
            replaces,
            protocol: recipe.protocol.clone(),
            reveal: recipe.reveal.name().to_owned(),
            verifiable: recipe.verifiable,
        };
        let interrupted = || {
            let header: Header = serde_json::from_slice(&fs::read(folder.join("header")).ok()?).ok()?;
            let secret = vault.dataset_secret(&header.epoch, &header.secret).ok()?;
            (header.purpose == purpose).then_some((header.epoch, secret))
        };
        let (epoch, secret) = match interrupted() {
            Some(found) => found,
            None => {
                Self::forget(db, name)?;
                (random_id(), Secret::random()?)
            }
        };
        let header =
            Header { purpose, secret: vault.seal_dataset_secret(&epoch, &secret)?, epoch: epoch.clone() };
        Ok((Self { folder, header: serde_json::to_vec(&header).unwrap_or_default() }, epoch, secret))
    }

    pub fn reader<'a>(&'a self, format: &'a LedgerFormat) -> LedgerReader<'a> {
        let sealed = (0..).map_while(|index| fs::read(self.folder.join(format!("ledger-{index}"))).ok());
        LedgerReader::new(format, sealed.filter_map(|sealed| format.open(&sealed)).map(Ok))
    }

    /// Failing to write this is no reason to stop the work.
    pub fn keep(&self, index: usize, sealed: &[u8]) {
        let write = |name: &str, bytes| {
            let path = self.folder.join(name);
            _ = files::draft(&path, &[bytes]).map(|draft| draft.persist(path));
        };
        if index == 0 && fs::create_dir_all(&self.folder).is_ok() {
            write("header", &self.header);
        }
        write(&format!("ledger-{index}"), sealed);
    }

    /// This is called before a version is published, so that a key in use is never taken up again.
    pub fn forget(db: &Database, name: &str) -> Result<()> {
        let Some(folder) = db.settings.home.find(&folder_name(name)) else { return Ok(()) };
        files::remove_folder(&folder)
    }
}

fn folder_name(dataset: &str) -> String {
    format!("resume/{}", name_for(dataset))
}
