//! The results of queries that had a `run_id`, in sealed files.

use std::fs;
use std::path::Path;
use std::time::Duration;

use psi_core::dataset::Description;
use psi_core::{Digest, Result};
use serde::{Deserialize, Serialize};

use crate::peer::session::Session;
use crate::state::names::Remote;
use crate::state::sealed_file::{PieceReader, SealedFile, is_past_keeping};
use crate::system::files::{self, Doing, name_for};

pub const FOLDER: &str = "runs";

/// Its time is that of the last look for old runs in its folder.
const TIDIED: &str = "tidied";
const DAY: Duration = Duration::from_secs(86_400);

pub struct SavedRun {
    pub file: SealedFile,
}

#[derive(Serialize, Deserialize)]
pub struct Head {
    pub description: Description,
    pub input: Digest,
}

pub fn folder_name(remote: &Remote) -> String {
    format!("{FOLDER}/{}", name_for(&remote.to_string()))
}

impl SavedRun {
    /// An id belongs to one function and one dataset.
    pub fn new(session: &Session, id: &str) -> Result<Self> {
        let db = &session.context.db;
        let context = format!("run {} {} {id}", session.scope(), session.context.operation);
        let folder = db.settings.home.folder(&folder_name(&session.remote))?;
        remove_old_runs(&folder)?;
        let remedy = "delete that saved run, or use another run_id";
        Ok(Self { file: SealedFile::new(db, folder.join(name_for(&context)), context, remedy)? })
    }

    /// `None` if no result is saved under this id.
    pub fn open(&self) -> Result<Option<(Head, PieceReader<'_>)>> {
        if is_past_keeping(&self.file.path) { Ok(None) } else { self.file.open() }
    }
}

/// Looks once a day, since it takes time in the number of runs.
fn remove_old_runs(folder: &Path) -> Result<()> {
    let tidied = folder.join(TIDIED);
    if files::age(&tidied).is_some_and(|age| age < DAY) {
        return Ok(());
    }
    fs::write(&tidied, "\n").doing("write", &tidied)?;
    files::list(folder)?.iter().filter(|path| is_past_keeping(path)).try_for_each(|path| files::remove(path))
}
