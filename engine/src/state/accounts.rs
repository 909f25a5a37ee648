//! Reading and charging what one partner has spent on one dataset.

use psi_core::policy::{Permit, Spending, Terms};
use psi_core::{Digest, Result, error};

use super::audit::Entry;
use super::database::Database;
use super::directory::Directory;
use super::grant::grant_key;
use crate::system::clock::now;

pub struct Accounts<'a> {
    db: &'a Database,
    /// Of the records. New charges go to the last, so that queries under all names contend for one record.
    keys: Vec<String>,
}

impl<'a> Accounts<'a> {
    pub fn of(db: &'a Database, directory: &Directory, dataset: &str, partner: &str) -> Self {
        let accounts = directory.accounts_of(partner);
        Self { db, keys: accounts.iter().map(|account| grant_key(dataset, account)).collect() }
    }

    /// For callers that must not write.
    pub fn read(&self) -> Result<Spending> {
        total(&self.keys, |key| Ok(self.db.get(key)?.unwrap_or_default()))
    }

    /// Like [`Accounts::read`], and stores what [`Spending::notice_clock`] finds.
    pub fn read_by_clock(&self) -> Result<Spending> {
        total(&self.keys, |key| notice_clock(self.db, key))
    }

    /// The charge and the `started` row of `entry` are durable when this returns, or else neither is stored.
    pub fn charge(
        &self,
        terms: &Terms,
        keys: u64,
        receipt: Option<Digest>,
        entry: &mut Entry,
    ) -> Result<Permit> {
        let (charged, others) =
            self.keys.split_last().ok_or_else(|| error!(Internal, "no account to charge"))?;
        let elsewhere = total(others, |key| notice_clock(self.db, key))?;
        let mut row = entry.clone();
        row.keys = keys;
        let permit = self.db.transact(charged, |spending: Option<Spending>, writer| {
            let mut spending = spending.unwrap_or_default();
            // This is stored even if the query is then refused, and the attempt starts again from it.
            if spending.notice_clock(now()) {
                return writer.write(Some(&spending)).map(|_| None);
            }
            spending.charge(&elsewhere, terms, now(), keys, receipt, |new| writer.write_for_good(new, &row))
        })?;
        if permit.is_repeat() {
            entry.details = Some("a repeat, free of charge".to_owned());
            entry.write(self.db)?;
        } else {
            entry.keys = keys;
            entry.is_recorded = true;
        }
        Ok(permit)
    }

    /// A store that keeps a copy of such a record then goes by that.
    pub fn remove_damaged(&self) -> Result<()> {
        for key in &self.keys {
            if let (Err(_), writer) = self.db.open::<Spending>(key)? {
                writer.write::<Spending>(None)?;
            }
        }
        Ok(())
    }
}

/// Starts the period of every charge in the database that lies in the future.
pub fn notice_clock_everywhere(db: &Database) -> Result<()> {
    for (key, mut spending) in db.list::<Spending>()? {
        if spending.notice_clock(now()) {
            notice_clock(db, &key)?;
        }
    }
    Ok(())
}

fn notice_clock(db: &Database, key: &str) -> Result<Spending> {
    db.transact(key, |spending: Option<Spending>, writer| {
        let mut spending = spending.unwrap_or_default();
        let stored = !spending.notice_clock(now()) || writer.write(Some(&spending))?;
        Ok(stored.then_some(spending))
    })
}

fn total(keys: &[String], read: impl Fn(&str) -> Result<Spending>) -> Result<Spending> {
    keys.iter().try_fold(Spending::default(), |total, key| Ok(total.plus(&read(key)?)))
}
