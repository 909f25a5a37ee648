//! Showing the audit, and checking its chain.

use std::collections::{BTreeMap, HashSet};

use psi_core::policy::Time;
use psi_core::{Cancel, Result};

use super::chain::{ChainKey, End, ONLY, Point, Row, each_line};
use super::entry::STARTED;
use super::{Entry, SealedChainKey, waiting};
use crate::state::database::Database;
use crate::state::transact::retry;
use crate::system::file_lock::LockMode;

pub struct Verdict {
    /// As many as [`read`] gives.
    pub rows: u64,
    /// Among those, counted from 1. One more than there are if rows are missing at the end.
    pub first_bad_row: Option<u64>,
}

/// Every entry, those of unfinished calls last.
pub fn read(db: &Database, mut each: impl FnMut(Entry) -> Result<()>) -> Result<()> {
    // A row may move from waiting to the chain meanwhile. In this order it is seen at least once.
    let waiting = waiting::read(db)?;
    let mut unseen: HashSet<_> = waiting.iter().map(Entry::row_name).collect();
    let archived = db.get::<SealedChainKey>(ONLY).ok().flatten().map_or(0, |key| key.archived().number);
    let mut unfinished = BTreeMap::<(Time, String), Entry>::new();
    let mut show = |entry: Entry| {
        let call = (entry.time, entry.id.clone());
        if entry.outcome == STARTED {
            unfinished.insert(call, entry);
            return Ok(());
        }
        unfinished.remove(&call);
        each(entry)
    };
    each_line(db, |line, _| {
        if let Some(row) = Row::parse(line).filter(|row| row.point.number > archived) {
            unseen.remove(&row.entry.row_name());
            show(row.entry)?;
        }
        Ok(true)
    })?;
    waiting.into_iter().filter(|entry| unseen.remove(&entry.row_name())).try_for_each(show)?;
    unfinished.into_values().try_for_each(each)
}

pub fn verify(db: &Database, cancel: &Cancel) -> Result<Verdict> {
    hold_chain(db, LockMode::Shared, cancel)?;
    // Between our reads, the first commit may make the key, or a standby may replay an archiving.
    let start =
        || -> Result<_> { Ok(db.open::<SealedChainKey>(ONLY)?.0.ok().flatten().map(|key| key.archived())) };
    let first_bad_row = retry(|| {
        let before = start()?;
        let found = find_bad_row(db, cancel)?;
        Ok((found.is_none() || before == start()?).then_some(found))
    })?;
    let mut rows = 0;
    read(db, |_| cancel.check().map(|()| rows += 1))?;
    Ok(Verdict { rows, first_bad_row })
}

fn find_bad_row(db: &Database, cancel: &Cancel) -> Result<Option<u64>> {
    // Rows that come after the end was read must follow from it like any others.
    let (end, _) = db.open::<End>(ONLY)?;
    let (sealed, _) = db.open::<SealedChainKey>(ONLY)?;
    let is_new = matches!((&end, &sealed), (Ok(None), Ok(None)));
    let key = sealed.ok().flatten().map(|sealed| sealed.open(&db.vault()?)).transpose()?;
    let end = end.ok().flatten().filter(|end| key.as_ref().is_some_and(|key| key.vouches_for_end(end)));

    let mut walk = Walk::new(key.as_ref());
    let mut has_end = is_new || end.as_ref().is_some_and(|end| end.last == walk.last);
    let mut is_whole = true;
    each_line(db, |line, _| {
        is_whole = walk.step(Row::parse(line).as_ref());
        has_end |= end.as_ref().is_some_and(|end| end.last == walk.last);
        cancel.check().map(|()| is_whole)
    })?;
    Ok((!is_whole || !has_end).then_some(walk.finished_calls + 1))
}

/// Chains the waiting rows if this call may, and keeps other calls from archiving until it commits.
pub(super) fn hold_chain(db: &Database, mode: LockMode, cancel: &Cancel) -> Result<()> {
    if !db.store.is_transactional() {
        waiting::take_in_waiting_rows(db)?;
    }
    db.lock_name("the audit's archive", mode, cancel, "verifying or archiving the audit")
}

/// Follows the chain line by line.
pub(super) struct Walk<'a> {
    key: Option<&'a ChainKey>,
    pub last: Point,
    finished_calls: u64,
}

impl<'a> Walk<'a> {
    pub fn new(key: Option<&'a ChainKey>) -> Self {
        let last = key.map_or(Point::default(), |key| key.marks.archived);
        Self { key, last, finished_calls: 0 }
    }

    /// Takes the next line's row, if it has one. False if the line does not belong there.
    pub fn step(&mut self, row: Option<&Row>) -> bool {
        let Some(row) = row else { return false };
        let Some(key) = self.key else { return false };
        if row.point.number <= key.marks.archived.number {
            return true;
        }
        let before = Point { number: row.point.number - 1, link: row.previous };
        if before != self.last || !key.vouches_for(row) {
            return false;
        }
        self.last = row.point;
        self.finished_calls += u64::from(row.entry.outcome != STARTED);
        true
    }
}
