//! Reading and changing records, by compare-and-swap.

use std::time::{Duration, Instant};

use psi_core::{Code, Result, error};

use super::database::Database;
use super::record::{Record, decode, encode};
use super::store::{Swap, Table};

const MAX_ATTEMPTS: u32 = 1000;

/// How long a record may stay locked by another transaction, and how often it is tried meanwhile.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const LOCK_POLL: Duration = Duration::from_millis(100);

/// Writes the next state of one record. Each method gives false if another writer came first.
pub struct Writer<'a> {
    pub(super) db: &'a Database,
    table: Table,
    key: &'a str,
    old: Option<String>,
}

impl Writer<'_> {
    pub fn write<R: Record>(&self, new: Option<&R>) -> Result<bool> {
        let swap = self.swap(new)?;
        Ok(swap.new == swap.old || self.db.store.commit(swap.into())?)
    }

    pub fn swap<R: Record>(&self, new: Option<&R>) -> Result<Swap> {
        let new = new.map(encode).transpose()?;
        Ok(Swap { table: self.table, key: self.key.to_owned(), old: self.old.clone(), new })
    }

    fn decoded<R: Record>(&self) -> Result<Option<R>> {
        self.old.as_deref().map(|text| decode(self.table.name(), self.key, text)).transpose()
    }
}

impl Database {
    pub(crate) fn get<R: Record>(&self, key: &str) -> Result<Option<R>> {
        self.writer::<R>(key)?.decoded()
    }

    /// The record as it is now, with the means to change it.
    pub(crate) fn open<'a, R: Record>(&'a self, key: &'a str) -> Result<(Result<Option<R>>, Writer<'a>)> {
        self.writer::<R>(key).map(|writer| (writer.decoded(), writer))
    }

    /// In the order of their keys. A damaged record is left out, and fails only the calls that need it.
    pub(crate) fn list<R: Record>(&self) -> Result<Vec<(String, R)>> {
        Ok(self.list_all()?.into_iter().filter_map(|(key, record)| Some((key, record.ok()?))).collect())
    }

    /// The same, with the error of each damaged record.
    pub(crate) fn list_all<R: Record>(&self) -> Result<Vec<(String, Result<R>)>> {
        let mut all = self.store.list(R::TABLE)?;
        all.sort();
        Ok(all.into_iter().map(|(key, text)| (key.clone(), decode(R::TABLE.name(), &key, &text))).collect())
    }

    /// Runs `attempt` on the current record until it gives an answer. It gives `None` if another writer came first.
    pub(crate) fn transact<R: Record, T>(
        &self,
        key: &str,
        mut attempt: impl FnMut(Option<R>, &Writer) -> Result<Option<T>>,
    ) -> Result<T> {
        retry(|| {
            let (record, writer) = self.open(key)?;
            attempt(record?, &writer)
        })
    }

    /// Writes what `change` makes of a record, and returns that.
    pub(crate) fn update<R: Record>(
        &self,
        key: &str,
        mut change: impl FnMut(Option<R>) -> Result<R>,
    ) -> Result<R> {
        self.transact(key, |old, writer| {
            let new = change(old)?;
            Ok(writer.write(Some(&new))?.then_some(new))
        })
    }

    /// Removes a record, even a damaged one.
    pub(crate) fn remove<R: Record>(&self, key: &str) -> Result<()> {
        retry(|| {
            let writer = self.writer::<R>(key)?;
            // A damaged record may have hidden a copy, so this goes on until nothing is left.
            Ok(if writer.old.is_none() { Some(()) } else { writer.write::<R>(None).map(|_| None)? })
        })
    }

    fn writer<'a, R: Record>(&'a self, key: &'a str) -> Result<Writer<'a>> {
        Ok(Writer { db: self, table: R::TABLE, key, old: self.store.get(R::TABLE, key)? })
    }
}

/// Repeats `attempt` until it gives an answer.
///
/// A store that one thread serves does not wait for a lock, as that would stall every call. The waiting is here.
pub fn retry<T>(mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let mut locked_since = None;
    for number in 0..MAX_ATTEMPTS {
        match attempt() {
            Ok(Some(answer)) => return Ok(answer),
            // Writers that keep meeting give way for longer.
            Ok(None) => std::thread::sleep(Duration::from_micros(500) * number.min(40)),
            Err(error) if error.code() == Code::Busy => {
                if locked_since.get_or_insert_with(Instant::now).elapsed() > LOCK_WAIT {
                    return Err(error);
                }
                std::thread::sleep(LOCK_POLL);
            }
            Err(error) => return Err(error),
        }
    }
    Err(error!(Busy, "other calls keep changing a record that this one needs"))
}
