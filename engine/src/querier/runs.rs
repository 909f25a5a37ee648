//! The results of queries that had a `run_id`, sealed in local files so that a rollback cannot lose them.
//!
//! A file is `MAGIC`, then sealed pieces, each after its length: a head, the result's records, and an empty one.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use psi_core::dataset::Description;
use psi_core::{Cancel, Digest, Error, Result, error};
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use super::pending::KEPT_DAYS;
use crate::peer::session::Session;
use crate::rows::spill::first_bytes;
use crate::state::names::Remote;
use crate::state::vault::{Sealed, Vault};
use crate::system::file_lock::{LockMode, Lockable, POLL};
use crate::system::files::{self, Doing, name_for, present};

const MAGIC: &[u8; 8] = b"psi run1";

pub const FOLDER: &str = "runs";

/// Its time is that of the last look for old runs in its folder.
const TIDIED: &str = "tidied";
const DAY: Duration = Duration::from_secs(86_400);

pub struct SavedRun {
    path: PathBuf,
    context: String,
    vault: Vault,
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
        Ok(Self { path: folder.join(name_for(&context)), context, vault: db.vault()? })
    }

    /// Of two calls with one id, the second waits here and is then the repeat.
    ///
    /// Each must have read its source: a host with few threads cannot feed the first while the second waits.
    pub fn lock(&self, cancel: &Cancel) -> Result<Lockable> {
        let path = self.path.with_extension("lock");
        let lock = Lockable::new(File::create(&path).doing("write", &path)?);
        while !lock.try_mode(LockMode::Exclusive, &path)? {
            cancel.check()?;
            std::thread::sleep(POLL);
        }
        Ok(lock)
    }

    /// `None` if no result is saved under this id.
    pub fn open(&self) -> Result<Option<(Head, RunReader<'_>)>> {
        if is_past_keeping(&self.path) {
            return Ok(None);
        }
        let Some(file) = present(File::open(&self.path)).doing("open", &self.path)? else { return Ok(None) };
        let mut saved = RunReader { run: self, file: BufReader::new(file) };
        let head = (saved.bytes(MAGIC.len())? == MAGIC).then(|| saved.next()).transpose()?.flatten();
        let head = head.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| saved.damaged())?;
        Ok(Some((head, saved)))
    }

    pub fn save(&self, head: &Head, write: impl FnOnce(&mut RunWriter) -> Result<()>) -> Result<()> {
        let draft = files::draft(&self.path, &[MAGIC])?;
        let mut writer = RunWriter { run: self, file: BufWriter::new(draft.as_file()) };
        writer.push(&serde_json::to_vec(head).unwrap_or_default())?;
        write(&mut writer)?;
        writer.push(&[])?;
        writer.file.flush().doing("write", &self.path)?;
        drop(writer);
        files::persist(draft, &self.path)
    }
}

pub struct RunWriter<'a> {
    run: &'a SavedRun,
    file: BufWriter<&'a File>,
}

impl RunWriter<'_> {
    /// An empty piece ends the run.
    pub fn push(&mut self, piece: &[u8]) -> Result<()> {
        let Sealed(sealed) = self.run.vault.seal(&self.run.context, piece)?;
        self.file.write_all(&(sealed.len() as u32).to_le_bytes()).doing("write", &self.run.path)?;
        self.file.write_all(&sealed).doing("write", &self.run.path)
    }
}

pub struct RunReader<'a> {
    run: &'a SavedRun,
    file: BufReader<File>,
}

impl RunReader<'_> {
    pub fn next(&mut self) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let length = u32::from_le_bytes(first_bytes(&self.bytes(4)?));
        let sealed = Sealed(self.bytes(length as usize)?);
        Ok(Some(self.run.vault.open(&self.run.context, &sealed)?).filter(|piece| !piece.is_empty()))
    }

    pub fn damaged(&self) -> Error {
        error!(
            Storage,
            "the saved run in {} is damaged; delete it, or use another run_id",
            self.run.path.display()
        )
    }

    fn bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read =
            self.file.by_ref().take(count as u64).read_to_end(&mut bytes).doing("read", &self.run.path)?;
        if read == count { Ok(bytes) } else { Err(self.damaged()) }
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

fn is_past_keeping(path: &Path) -> bool {
    files::age(path).is_some_and(|age| age > DAY * KEPT_DAYS as u32)
}
