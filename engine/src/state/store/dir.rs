//! A store in a folder, which several processes may share: a file for each record and each blob.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use psi_core::{Digest, Result, locked};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::{AUDIT_FILE, Commit, Store, Table, audit_file};
use crate::system::file_lock::{LockMode, Lockable};
use crate::system::files::{self, Doing, name_for, present};
use crate::system::platform::inode;
use crate::system::settings::Home;

/// Each record of spending is here a second time, since a missing one would be a fresh budget.
const SPENDING_COPIES: &str = "spending_copies";

/// Is there while a commit that adds to the audit is being carried out. After a crash, the next call finishes that.
const JOURNAL: &str = "journal.json";

#[derive(Serialize, Deserialize)]
struct Journal {
    commit: Commit,
    /// The length of the audit's file before the commit.
    audit_bytes: u64,
}

/// A file with its new content, written and synced beside it, or with none if it is to go.
type Prepared = (PathBuf, Option<NamedTempFile>);

/// One is made for each call, since it holds that call's locks.
pub struct DirStore {
    home: Home,
    locks: Mutex<Vec<(PathBuf, Lockable)>>,
}

impl DirStore {
    pub fn new(home: Home) -> Self {
        Self { home, locks: Mutex::default() }
    }

    /// The folders that have a table's records.
    fn folders(table: Table) -> impl Iterator<Item = &'static str> {
        [table.name()].into_iter().chain((table == Table::Spending).then_some(SPENDING_COPIES))
    }

    /// Takes the lock that every writer holds, and finishes a commit that a crash has cut short.
    fn take_turn(&self) -> Result<Lockable> {
        let home = self.home.folder("")?;
        let turn = Lockable::folder(&home)?;
        let path = home.join(JOURNAL);
        if let Some(bytes) = files::read(&path)? {
            let journal: Journal = serde_json::from_slice(&bytes).map_err(Into::into).doing("read", &path)?;
            let changes = self.prepare(&journal.commit)?;
            audit_file::write_at(&home.join(AUDIT_FILE), journal.audit_bytes, &journal.commit.audit_rows)?;
            put_in_place(changes)?;
            remove_journal(&path)?;
        }
        Ok(turn)
    }

    /// A reader must not see half of a commit.
    fn wait_for_commit(&self) -> Result<()> {
        if self.home.find(JOURNAL).is_some_and(|journal| journal.exists()) {
            self.take_turn()?;
        }
        Ok(())
    }

    fn read(&self, table: Table, key: &str) -> Result<Option<String>> {
        let folders = Self::folders(table).filter_map(|folder| self.home.find(folder));
        folders
            .map(|folder| read_record(&record_path(&folder, key), key))
            .find_map(Result::transpose)
            .transpose()
    }

    fn prepare(&self, commit: &Commit) -> Result<Vec<Prepared>> {
        let mut changes = Vec::new();
        for swap in &commit.swaps {
            for folder in Self::folders(swap.table) {
                let path = record_path(&self.home.folder(folder)?, &swap.key);
                if let Some(record) = &swap.new {
                    let draft = files::draft(&path, &[swap.key.as_bytes(), b"\n", record.as_bytes()])?;
                    draft.as_file().sync_all().doing("write", &path)?;
                    changes.push((path, Some(draft)));
                } else if read_record(&path, &swap.key)? == swap.old {
                    // So removing a damaged record leaves its copy in force.
                    changes.push((path, None));
                }
            }
        }
        Ok(changes)
    }
}

fn put_in_place(changes: Vec<Prepared>) -> Result<()> {
    for (path, draft) in changes {
        match draft {
            Some(draft) => drop(draft.persist(&path).map_err(|failure| failure.error).doing("write", &path)?),
            None => files::remove(&path)?,
        }
        files::sync_parent(&path)?;
    }
    Ok(())
}

fn remove_journal(path: &Path) -> Result<()> {
    files::remove(path)?;
    files::sync_parent(path)
}

impl Store for DirStore {
    fn get(&self, table: Table, key: &str) -> Result<Option<String>> {
        self.wait_for_commit()?;
        self.read(table, key)
    }

    /// A file that does not say whose it is, or cannot be read, is left out. It fails the calls that need it.
    fn list(&self, table: Table) -> Result<Vec<(String, String)>> {
        self.wait_for_commit()?;
        let mut records = HashMap::new();
        for folder in Self::folders(table).filter_map(|folder| self.home.find(folder)) {
            for path in files::list(&folder)? {
                let text = String::from_utf8_lossy(&fs::read(&path).unwrap_or_default()).into_owned();
                if let Some((key, record)) =
                    text.split_once('\n').filter(|(key, _)| record_path(&folder, key) == path)
                {
                    records.entry(key.to_owned()).or_insert(record.to_owned());
                }
            }
        }
        Ok(records.into_iter().collect())
    }

    /// The time of the folder's last change, once the file system's clock has surely moved on from it.
    fn stamp(&self, table: Table) -> Result<Option<String>> {
        self.wait_for_commit()?;
        let folder = self.home.find(table.name()).and_then(|folder| fs::metadata(folder).ok());
        Ok(folder.and_then(|folder| {
            let modified = folder.modified().ok()?;
            let since_epoch = modified.duration_since(UNIX_EPOCH).ok()?;
            let tick = Duration::from_millis(if since_epoch.subsec_nanos() == 0 { 3000 } else { 50 });
            let is_settled = modified.elapsed().ok()? > tick;
            is_settled.then(|| format!("{} {}", inode(&folder), since_epoch.as_nanos()))
        }))
    }

    /// All that takes room on the disk is written first, so a full disk changes nothing.
    fn commit(&self, commit: Commit) -> Result<bool> {
        let _turn = self.take_turn()?;
        for swap in &commit.swaps {
            if self.read(swap.table, &swap.key)? != swap.old {
                return Ok(false);
            }
        }
        let changes = self.prepare(&commit)?;
        let home = self.home.folder("")?;
        if commit.audit_rows.is_empty() {
            put_in_place(changes)?;
            // A table's folder may be new.
            File::open(&home).and_then(|home| home.sync_all()).doing("sync", &home)?;
            return Ok(true);
        }
        let path = home.join(JOURNAL);
        let audit = home.join(AUDIT_FILE);
        let journal = Journal { commit, audit_bytes: audit_file::length(&audit)? };
        files::replace(&path, &serde_json::to_vec(&journal).map_err(Into::into).doing("write", &path)?)?;
        if let Err(error) = audit_file::write_at(&audit, journal.audit_bytes, &journal.commit.audit_rows) {
            remove_journal(&path)?;
            return Err(error);
        }
        put_in_place(changes)?;
        remove_journal(&path)?;
        Ok(true)
    }

    fn is_transactional(&self) -> bool {
        false
    }

    fn audit_rows(&self, position: u64) -> Result<Vec<(String, u64)>> {
        let Some(path) = self.home.find(AUDIT_FILE).filter(|path| path.exists()) else {
            return Ok(Vec::new());
        };
        let _turn = self.take_turn()?;
        files::lines(&path, position)
    }

    fn remove_audit_rows(&self, position: u64) -> Result<()> {
        let _turn = self.take_turn()?;
        audit_file::remove_before(&self.home.folder("")?.join(AUDIT_FILE), position)
    }

    fn log(&self, line: &str) {
        _ = writeln!(std::io::stderr(), "psi: {line}");
    }

    fn try_lock(&self, owner: &str) -> Result<bool> {
        let folder = self.home.folder(&blob_folder(owner))?;
        let Some(lock) = present(File::open(&folder)).doing("open", &folder)? else { return Ok(false) };
        let lock = Lockable::new(lock);
        if !lock.try_mode(LockMode::Exclusive, &folder)? {
            return Ok(false);
        }
        // The last holder removes an empty folder, and a lock on that one would exclude nobody.
        let current = present(fs::metadata(&folder)).doing("open", &folder)?.as_ref().map(inode);
        if current != Some(inode(&lock.metadata().doing("open", &folder)?)) {
            return Ok(false);
        }
        files::sync_parent(&folder).and_then(|()| files::sync_parent(files::parent(&folder)))?;
        locked(&self.locks).push((folder, lock));
        Ok(true)
    }

    fn try_lock_name(&self, name: &str, mode: LockMode) -> Result<bool> {
        let path = self.home.folder("locks")?.join(name_for(name));
        let lock = Lockable::new(File::create(&path).doing("write", &path)?);
        if !lock.try_mode(mode, &path)? {
            return Ok(false);
        }
        locked(&self.locks).push((path, lock));
        Ok(true)
    }

    fn blob(&self, owner: &str, digest: Digest) -> Result<Option<Vec<u8>>> {
        let Some(folder) = self.home.find(&blob_folder(owner)) else { return Ok(None) };
        files::read(&folder.join(digest.to_string()))
    }

    fn put_blob(&self, owner: &str, digest: Digest, blob: Vec<u8>) -> Result<()> {
        files::replace(&self.home.folder(&blob_folder(owner))?.join(digest.to_string()), &blob)
    }

    fn retain_blobs(&self, owner: &str, keep: &[Digest]) -> Result<()> {
        let Some(folder) = self.home.find(&blob_folder(owner)) else { return Ok(()) };
        let keep: HashSet<_> = keep.iter().map(|digest| folder.join(digest.to_string())).collect();
        files::list(&folder)?
            .iter()
            .filter(|path| !keep.contains(*path))
            .try_for_each(|path| files::remove(path))
    }
}

impl Drop for DirStore {
    fn drop(&mut self) {
        for (folder, _) in locked(&self.locks).iter() {
            // This fails for a file, and for a folder that is not empty, as intended.
            _ = fs::remove_dir(folder);
        }
    }
}

fn blob_folder(owner: &str) -> String {
    format!("blobs/{}", name_for(owner))
}

fn record_path(folder: &Path, key: &str) -> PathBuf {
    folder.join(name_for(key)).with_extension("record")
}

/// A record's file has its key on the first line. Without that it is given whole, and is no valid record.
fn read_record(path: &Path, key: &str) -> Result<Option<String>> {
    let Some(bytes) = files::read(path)? else { return Ok(None) };
    let text = String::from_utf8_lossy(&bytes);
    Ok(Some(text.strip_prefix(key).and_then(|rest| rest.strip_prefix('\n')).unwrap_or(&text).to_owned()))
}
