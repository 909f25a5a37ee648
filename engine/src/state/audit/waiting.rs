//! Rows that are durable but not in the chain yet.
//!
//! A query's row must outlast a rollback, and a standby cannot write at all, so it waits in a local file. A change's
//! row must share the fate of its transaction, so it waits as a record. The host has them taken in soon afterwards.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use psi_core::crypto::secret::random_id;
use psi_core::{Result, error};

use super::Entry;
use super::chain::{Appender, Row, each_line};
use super::entry::RowName;
use crate::state::database::Database;
use crate::state::record::{Record, encode};
use crate::state::store::{AUDIT_FILE, Swap, Table};
use crate::state::transact::retry;
use crate::system::clock::now;
use crate::system::file_lock::Lockable;
use crate::system::files::{self, Doing};
use crate::system::settings::Home;

const FOLDER: &str = "audit_waiting";
const ENDING: &str = "jsonl";

/// How a line of format version 1 starts.
const UNCHAINED: &[u8] = b"{\"format_version\":";

/// A file that has waited longer is compared with the whole chain.
const USUAL_WAIT: Duration = Duration::from_secs(30);

const QUEUED_AT_ONCE: usize = 500;

impl Record for Entry {
    const TABLE: Table = Table::AuditQueue;
}

/// Durable when it returns.
pub fn put(home: &Home, entry: &Entry) -> Result<()> {
    let line =
        serde_json::to_vec(entry).map_err(|cause| error!(Internal, "cannot write an audit row: {cause}"))?;
    // Files are taken in the order of their names, and a call's last row must follow its first.
    let name = format!("{:020}-{}-{}.{ENDING}", entry.time, entry.id, u8::from(entry.is_recorded));
    files::replace(&home.folder(FOLDER)?.join(name), &line)
}

/// What stores a row as a record.
pub fn queued(entry: &Entry) -> Result<Swap> {
    let key = format!("{:020}-{}", now(), random_id());
    Ok(Swap { table: Entry::TABLE, key, old: None, new: Some(encode(entry)?) })
}

/// Whether rows wait in local files.
pub fn has_waiting_rows(home: &Home) -> bool {
    waiting_files(home).is_ok_and(|files| !files.is_empty())
}

/// Adds every waiting row to the chain. `db` must be outside any caller's transaction.
pub fn take_in_waiting_rows(db: &Database) -> Result<()> {
    move_unchained_file(&db.settings.home)?;
    let paths = waiting_files(&db.settings.home)?;
    // A standby's files may be copies of those that the primary has taken in since.
    let chained = if paths.iter().any(|path| is_old(path)) { chained_rows(db)? } else { HashSet::new() };
    for path in paths {
        while retry(|| take_from_file(db, &path, &chained))? {}
    }
    while retry(|| take_queued(db))? {}
    Ok(())
}

/// Every waiting row.
pub fn read(db: &Database) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for path in waiting_files(&db.settings.home)? {
        let mut offset = 0;
        while let (some, Some(next)) = entries_of(&path, offset)? {
            entries.extend(some);
            offset = next;
        }
    }
    entries.extend(db.list::<Entry>()?.into_iter().map(|(_, entry)| entry));
    Ok(entries)
}

/// One step with a file: whether more are needed, or `None` if another writer came first.
///
/// How far a file has been taken is committed with its rows, so that after a crash none is taken twice.
fn take_from_file(db: &Database, wanted: &Path, chained: &HashSet<RowName>) -> Result<Option<bool>> {
    let mut chain = Appender::open(db)?;
    let folder = files::parent(wanted);
    let unfinished = chain.taken.take().map(|(name, offset)| (folder.join(name), offset));
    let (path, offset) = unfinished.filter(|(path, _)| path.exists()).unwrap_or((wanted.to_owned(), 0));
    let (mut entries, Some(next)) = entries_of(&path, offset)? else {
        files::remove(&path).and_then(|()| files::sync_parent(&path))?;
        return Ok(Some(path != wanted));
    };
    entries.retain(|entry| !chained.contains(&entry.row_name()));
    chain.taken = path.file_name().map(|name| (name.to_string_lossy().into_owned(), next));
    Ok(chain.commit(Vec::new(), &entries)?.then_some(true))
}

fn is_old(path: &Path) -> bool {
    files::age(path).is_none_or(|age| age > USUAL_WAIT)
}

fn chained_rows(db: &Database) -> Result<HashSet<RowName>> {
    let mut names = HashSet::new();
    each_line(db, |line, _| {
        names.extend(Row::parse(line).map(|row| row.entry.row_name()));
        Ok(true)
    })?;
    Ok(names)
}

/// One step with the records, likewise.
fn take_queued(db: &Database) -> Result<Option<bool>> {
    let mut swaps = Vec::new();
    let mut entries = Vec::new();
    for (key, entry) in db.list::<Entry>()?.into_iter().take(QUEUED_AT_ONCE) {
        let (Ok(Some(_)), writer) = db.open::<Entry>(&key)? else { return Ok(None) };
        swaps.push(writer.swap::<Entry>(None)?);
        entries.push(entry);
    }
    if entries.is_empty() {
        return Ok(Some(false));
    }
    Ok(Appender::open(db)?.commit(swaps, &entries)?.then_some(true))
}

/// The next entries of a file, and the offset after them unless there is none. A line torn by a crash is passed over.
fn entries_of(path: &Path, offset: u64) -> Result<(Vec<Entry>, Option<u64>)> {
    let lines = files::lines(path, offset)?;
    let mut entries: Vec<Entry> =
        lines.iter().filter_map(|(line, _)| serde_json::from_str(line).ok()).collect();
    entries.iter_mut().for_each(Entry::hide_counts);
    Ok((entries, lines.last().map(|(_, next)| *next)))
}

fn waiting_files(home: &Home) -> Result<Vec<PathBuf>> {
    let mut paths = home.find(FOLDER).map_or(Ok(Vec::new()), |folder| files::list(&folder))?;
    paths.retain(|path| path.extension().is_some_and(|ending| ending == ENDING));
    paths.sort();
    Ok(unchained_file(home).into_iter().chain(paths).collect())
}

/// The audit of format version 1, if it is still in its place.
fn unchained_file(home: &Home) -> Option<PathBuf> {
    let path = home.find(AUDIT_FILE)?;
    let mut start = Vec::new();
    File::open(&path).ok()?.take(64).read_to_end(&mut start).ok()?;
    start.trim_ascii_start().starts_with(UNCHAINED).then_some(path)
}

fn move_unchained_file(home: &Home) -> Result<()> {
    if unchained_file(home).is_none() {
        return Ok(());
    }
    let folder = home.folder(FOLDER)?;
    let _turn = Lockable::folder(&folder)?;
    let Some(path) = unchained_file(home) else { return Ok(()) };
    let moved = folder.join(format!("{:020}-{}.{ENDING}", 0, random_id()));
    std::fs::rename(&path, &moved).doing("move", &path)?;
    files::sync_parent(&moved)
}
