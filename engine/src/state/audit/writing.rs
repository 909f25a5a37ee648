//! Adding to the audit: a row alone, or in one commit with the change that it records.

use psi_core::{Cause, Code, Error, Result};

use super::chain::Appender;
use super::{Entry, waiting};
use crate::state::database::Database;
use crate::state::record::Record;
use crate::state::store::{Commit, Swap};
use crate::state::transact::{Writer, retry};

/// A record that was removed.
pub enum Removed<R> {
    Whole(R),
    Damaged,
}

impl<R> Removed<R> {
    pub fn whole(&self) -> Option<&R> {
        if let Removed::Whole(record) = self { Some(record) } else { None }
    }
}

impl Entry {
    /// Durable when it returns, whatever becomes of the caller's transaction.
    pub fn write(&mut self, db: &Database) -> Result<()> {
        let written = match db.store.is_transactional() {
            true => waiting::put(&db.settings.home, self),
            false => retry(|| Ok(append(db, Vec::new(), self)?.then_some(()))),
        };
        self.is_recorded |= written.is_ok();
        logged(db, written)
    }

    /// Writes the last row. A call that has no row at all fails; one that was charged keeps its answer.
    pub fn close<T>(mut self, db: &Database, outcome: Result<T>) -> Result<T> {
        self.outcome = outcome.as_ref().map_or_else(verdict, |_| "ok").to_owned();
        if let Err(error) = &outcome {
            let known = self.details.map(|details| format!("; {details}"));
            self.details = Some(error.message().to_owned() + &known.unwrap_or_default());
        }
        let written = self.write(db);
        outcome.and_then(|value| if self.is_recorded { Ok(value) } else { written.map(|()| value) })
    }
}

impl Writer<'_> {
    /// The change and its audit row commit together, and a rollback undoes both.
    pub fn write_change<R: Record>(&self, new: Option<&R>, entry: &Entry) -> Result<bool> {
        commit_change(self.db, self.swap(new)?, entry)
    }

    /// The change and its audit row commit together, and no rollback undoes them.
    pub fn write_for_good<R: Record>(&self, new: &R, entry: &Entry) -> Result<bool> {
        commit_for_good(self.db, self.swap(Some(new))?, entry)
    }
}

impl Database {
    /// Like [`Database::update`], with the audit row that `change` also gives.
    pub(crate) fn update_audited<R: Record>(
        &self,
        key: &str,
        mut change: impl FnMut(Option<R>) -> Result<(R, Entry)>,
    ) -> Result<R> {
        self.transact(key, |old, writer| {
            let (new, entry) = change(old)?;
            Ok(writer.write_change(Some(&new), &entry)?.then_some(new))
        })
    }

    /// Removes a record, even a damaged one, with the audit row that `describe` gives. `None` if there was none.
    ///
    /// Taking a right away must work on a full disk too. It then has no row, which the host's log says.
    pub(crate) fn remove_audited<R: Record>(
        &self,
        key: &str,
        mut describe: impl FnMut(Option<&R>) -> Result<Entry>,
    ) -> Result<Option<Removed<R>>> {
        retry(|| {
            let (record, writer) = self.open::<R>(key)?;
            let removed = match record {
                Ok(None) => return Ok(Some(None)),
                Ok(Some(record)) => Removed::Whole(record),
                Err(_) => Removed::Damaged,
            };
            let done = match writer.write_change::<R>(None, &describe(removed.whole())?) {
                Err(error) if matches!(error.code(), Code::Storage | Code::MasterKey) => {
                    self.store.log(&format!("removing '{key}' ({}) with no audit row", R::TABLE.name()));
                    writer.write::<R>(None)?
                }
                outcome => outcome?,
            };
            Ok(done.then_some(Some(removed)))
        })
    }
}

/// Commits a change with its row, in the caller's transaction if there is one. False if another writer came first.
fn commit_change(db: &Database, swap: Swap, entry: &Entry) -> Result<bool> {
    if db.store.is_transactional() {
        return db
            .store
            .commit(Commit { swaps: vec![swap, waiting::queued(entry)?], audit_rows: Vec::new() });
    }
    commit_for_good(db, swap, entry)
}

/// The same, beyond the reach of any rollback.
fn commit_for_good(db: &Database, swap: Swap, entry: &Entry) -> Result<bool> {
    logged(db, append(db, vec![swap], entry))
}

/// Commits `swaps` with a row for `entry`. False if another writer came first.
fn append(db: &Database, swaps: Vec<Swap>, entry: &Entry) -> Result<bool> {
    // In a caller's transaction this is the host's job. Elsewhere only an earlier release leaves rows waiting.
    if !db.store.is_transactional() && waiting::has_waiting_rows(&db.settings.home) {
        waiting::take_in_waiting_rows(db)?;
    }
    Appender::open(db)?.commit(swaps, std::slice::from_ref(entry))
}

/// The audit cannot say why it failed, so the host's log must.
fn logged<T>(db: &Database, outcome: Result<T>) -> Result<T> {
    let Err(error) = outcome else { return outcome };
    if error.code().cause() != Cause::Local {
        return Err(error);
    }
    let error = error.during("the audit cannot be written");
    db.store.log(error.message());
    Err(error)
}

fn verdict(error: &Error) -> &'static str {
    match error.code() {
        Code::Cancelled => "cancelled",
        code if code.cause() == Cause::Policy => "refused",
        _ => "failed",
    }
}
