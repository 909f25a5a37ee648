//! Forgetting what a querier keeps of one dataset, or of all of a partner's.

use std::path::PathBuf;

use psi_core::Result;

use super::{pending, runs};
use crate::mode::masked_copy_owner;
use crate::peer::cache;
use crate::peer::files::{sent, terms};
use crate::peer::session::{KEPT_FOLDER, kept_folder_name};
use crate::state::audit;
use crate::state::database::Database;
use crate::state::exchanges::Import;
use crate::state::names::{Remote, checked_name};
use crate::state::partner::Partner;
use crate::system::files::{self, name_for};
use crate::system::settings::Home;

/// Forgets a dataset's filter, cached or imported, its pending requests, its saved runs and its kept answers.
pub fn purge(db: &Database, remote: &Remote) -> Result<()> {
    let home = &db.settings.home;
    forget_files(home, remote)?;
    find_note(home, remote).map_or(Ok(()), |note| files::remove(&note))?;
    forget_import(db, &remote.to_string())?;
    pending::forget(db, &remote.to_string())
}

/// Forgets a partner's cached filters, pending requests, saved runs and kept answers.
pub fn forget_queries(db: &Database, partner: &str, record: Option<&Partner>) -> Result<()> {
    pending::forget(db, partner)?;
    let home = &db.settings.home;
    // The files of a partner that was stored in format version 1 may have no note, but each call is in the audit.
    if record.is_some_and(|record| record.tenure.is_empty()) {
        audit::read(db, |entry| match (entry.partner, entry.dataset.map(|name| checked_name(&name))) {
            (Some(name), Some(Ok(dataset))) if name == partner => note_dataset(home, partner, &dataset),
            _ => Ok(()),
        })?;
    }
    let Some(notes) = home.find(&notes_folder(partner)) else { return Ok(()) };
    for note in files::list(&notes)? {
        if let Some(dataset) = files::read(&note)? {
            let dataset = String::from_utf8_lossy(&dataset).into_owned();
            forget_files(home, &Remote { partner: partner.to_owned(), dataset })?;
        }
    }
    remove_folder(home, &notes_folder(partner))
}

/// Forgets the filters that came from a partner as files.
pub fn forget_imports(db: &Database, partner: &str) -> Result<()> {
    let remotes = db.list::<Import>()?.into_iter().map(|(remote, _)| remote);
    let mut theirs = remotes.filter(|remote| remote.starts_with(&format!("{partner}.")));
    theirs.try_for_each(|remote| forget_import(db, &remote))
}

/// For when the master key that sealed them is lost.
pub fn forget_all_runs_and_answers(home: &Home) -> Result<()> {
    remove_folder(home, KEPT_FOLDER)?;
    remove_folder(home, sent::FOLDER)?;
    remove_folder(home, runs::FOLDER)
}

/// Notes that a dataset may have files here. Their folders are named by a hash, which does not show the partner.
pub fn note_dataset(home: &Home, partner: &str, dataset: &str) -> Result<()> {
    let note = home.folder(&notes_folder(partner))?.join(name_for(dataset));
    if note.exists() { Ok(()) } else { files::replace(&note, dataset.as_bytes()) }
}

/// Whether `purge` or `drop_partner` has run since the dataset was noted, as it is at the start of each query.
pub fn is_forgotten(home: &Home, remote: &Remote) -> bool {
    find_note(home, remote).is_none()
}

/// Erases what a query has written since its dataset was forgotten.
pub fn again_if_forgotten(home: &Home, remote: &Remote) -> Result<()> {
    if is_forgotten(home, remote) { forget_files(home, remote) } else { Ok(()) }
}

fn find_note(home: &Home, remote: &Remote) -> Option<PathBuf> {
    let note = home.find(&notes_folder(&remote.partner))?.join(name_for(&remote.dataset));
    note.exists().then_some(note)
}

fn notes_folder(partner: &str) -> String {
    format!("asked/{}", name_for(partner))
}

fn forget_files(home: &Home, remote: &Remote) -> Result<()> {
    remove_folder(home, &cache::folder_name(&remote.to_string()))?;
    remove_folder(home, &cache::folder_name(&masked_copy_owner(remote)))?;
    remove_folder(home, &kept_folder_name(remote))?;
    remove_folder(home, &sent::folder_name(remote))?;
    remove_folder(home, &runs::folder_name(remote))
}

fn forget_import(db: &Database, remote: &str) -> Result<()> {
    terms::forget(&db.settings.home, remote)?;
    if db.get::<Import>(remote)?.is_some() {
        db.lock_dataset(remote)?;
        db.remove::<Import>(remote)?;
        db.store.retain_blobs(remote, &[])?;
    }
    Ok(())
}

fn remove_folder(home: &Home, name: &str) -> Result<()> {
    home.find(name).map_or(Ok(()), |folder| files::remove_folder(&folder))
}
