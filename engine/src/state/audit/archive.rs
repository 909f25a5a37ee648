//! Moving the audit's oldest rows to a file. The chain then starts after them.

use std::io::{BufWriter, Write};
use std::path::PathBuf;

use psi_core::policy::Time;
use psi_core::{Cancel, Result, ensure, error};
use serde_json::json;

use super::chain::{ONLY, Row, each_line};
use super::entry::STARTED;
use super::reading::{Walk, hold_chain};
use super::{Change, SealedChainKey};
use crate::state::database::Database;
use crate::system::file_lock::LockMode;
use crate::system::files::{self, Doing};

const FOLDER: &str = "audit_archive";

pub struct Archived {
    /// As `psi.audit` counts them.
    pub rows: u64,
    pub file: Option<PathBuf>,
}

/// Archives the rows up to the first whose call began at `before` or later.
pub fn archive(
    db: &Database,
    cancel: &Cancel,
    change: &Change,
    before: Time,
    even_if_damaged: bool,
) -> Result<Archived> {
    hold_chain(db, LockMode::Exclusive, cancel)?;
    let nothing = Archived { rows: 0, file: None };
    let Some(sealed) = db.get::<SealedChainKey>(ONLY)? else { return Ok(nothing) };
    let vault = db.vault()?;
    let mut key = sealed.open(&vault)?;
    let start = key.marks.archived;

    let folder = db.settings.home.folder(FOLDER)?;
    let draft = files::draft(&folder.join("draft"), &[])?;
    let mut file = BufWriter::new(draft.as_file());
    let mut walk = Walk::new(Some(&key));
    let mut is_whole = true;
    let mut rows = 0;
    let mut cut = None;
    each_line(db, |line, position| {
        let parsed = Row::parse(line);
        let row = parsed.as_ref().filter(|row| row.point.number > start.number);
        if row.is_some_and(|row| row.entry.time >= before) {
            return Ok(false);
        }
        is_whole &= walk.step(parsed.as_ref());
        writeln!(file, "{line}").doing("write in", &folder)?;
        if let Some(row) = row {
            rows += u64::from(row.entry.outcome != STARTED);
            cut = Some((row.point, position));
        }
        cancel.check().map(|()| true)
    })?;
    ensure!(
        is_whole || even_if_damaged,
        BadData,
        "the chain is broken among those rows (see psi.verify_audit), and archiving them would hide that; to do so \
         with a note in the audit, pass even_if_damaged := true"
    );
    let Some((last, position)) = cut else { return Ok(nothing) };
    file.into_inner()
        .map_err(|failure| error!(Storage, "cannot write in {}: {failure}", folder.display()))?;
    let path = folder.join(format!("rows-{}-to-{}.jsonl", start.number + 1, last.number));
    files::persist(draft, &path)?;

    key.marks.archived = last;
    let old = json!({ "archived_through": start.number, "link": start.link });
    let new = json!({ "archived_through": last.number, "link": last.link, "intact": is_whole });
    let entry = change.entry(Some(old), Some(new));
    db.update_audited(ONLY, |_| Ok((key.seal(&vault)?, entry.clone())))?;
    db.store.remove_audit_rows(position)?;
    Ok(Archived { rows, file: Some(path) })
}
