//! From the keys that matched to a verdict on each id of a source.

use std::sync::Arc;

use psi_core::dataset::share;
use psi_core::policy::Time;
use psi_core::{Result, ensure};

use super::keys::{Hit, QueryKeys};
use super::matches::{Matches, RankedTime};
use crate::rows::spill::{Sorted, Sorter, SpillBudget, Spool, Text, packed};
use crate::rows::values::Batch;

/// In order of precedence, for an id whose rows differ.
const STATUSES: [&str; 4] = ["matched", "not_asked", "unmatched", "skipped"];
const MATCHED: u8 = 0;
const NOT_ASKED: u8 = 1;
const UNMATCHED: u8 = 2;
const SKIPPED: u8 = 3;

/// Stands for the time of a key that has none.
const NEVER: u64 = u64::MAX;

/// A source's keys, and which of them matched.
pub struct Matched {
    pub keys: QueryKeys,
    pub matches: Arc<Matches>,
    pub shared_names: Vec<String>,
    /// Empty unless matches are remembered.
    pub first_matched: Sorted<RankedTime>,
}

/// The id of each row of a source, which is a batch's last column.
pub struct Ids {
    column: String,
    ids: Spool<RowId<'static>>,
    spill: SpillBudget,
}

/// One row of a result.
pub struct IdVerdict<'a> {
    pub id: Option<&'a [u8]>,
    pub status: &'static str,
    pub matched_on: Option<&'a str>,
    /// A JSON object.
    pub shared: Option<&'a [u8]>,
    pub first_matched_at: Option<Time>,
}

packed! {
    struct RowId<'a> {
        is_present: bool,
        id: &'a [u8],
    }
}

packed! {
    struct MatchOfRow<'a> {
        row: u64,
        alternative: u8,
        time: u64,
        record: &'a [u8],
    }
}

packed! {
    /// What one row of the source says of its id.
    struct Verdict<'a> {
        has_id: bool,
        id: Text<'a>,
        status: u8,
        shared: Text<'a>,
        alternative: u8,
        time: u64,
    }
}

impl Ids {
    pub fn new(column: String, spill: &SpillBudget) -> Self {
        Self { column, ids: Spool::new(spill), spill: spill.clone() }
    }

    pub fn read(&mut self, batch: &Batch) -> Result<()> {
        (0..batch.rows()).try_for_each(|row| {
            let (_, id) = batch.get(batch.columns.len() - 1, row);
            self.ids.push(RowId { is_present: id.is_some(), id: id.unwrap_or_default() })
        })
    }

    /// Gives each id's first verdict, and one more for each further shared row that it matched.
    ///
    /// Ids that did not match are left out, unless `all_rows`.
    pub fn each_verdict(
        &self,
        found: &Matched,
        all_rows: bool,
        mut each: impl FnMut(IdVerdict) -> Result<()>,
    ) -> Result<()> {
        let alternatives = found.keys.reader.names();
        let verdicts = self.verdicts(found, all_rows)?;
        let mut verdicts = verdicts.cursor();
        let mut last_has_id = None;
        let mut last_id = Vec::new();
        let mut last_shared = Vec::new();
        while let Some(Verdict { has_id, id: Text(id), status, shared: Text(shared), alternative, time }) =
            verdicts.next()?
        {
            let is_new_id = last_has_id.replace(has_id) != Some(has_id) || last_id != id;
            if is_new_id || (status == MATCHED && last_shared != shared) {
                id.clone_into(&mut last_id);
                shared.clone_into(&mut last_shared);
                each(IdVerdict {
                    id: has_id.then_some(id),
                    status: STATUSES[usize::from(status)],
                    matched_on: (status == MATCHED).then_some(&alternatives[usize::from(alternative)]),
                    shared: Some(shared).filter(|shared| !shared.is_empty()),
                    first_matched_at: (time != NEVER).then_some(time as Time),
                })?;
            }
        }
        Ok(())
    }

    /// A row counts with its first alternative that matched.
    fn verdicts(&self, found: &Matched, all_rows: bool) -> Result<Sorted<Verdict<'static>>> {
        let by_row = matches_by_row(found, &self.spill)?;
        let not_asked = found.keys.rows_with(&found.matches.not_asked)?;
        let mut matches = by_row.cursor();
        let mut ids = self.ids.reader();
        let mut verdicts = Sorter::<Verdict>::new(&self.spill);
        for row in 0.. {
            let Some(RowId { is_present, id }) = ids.next()? else { break };
            let mut verdict = Verdict {
                has_id: is_present,
                id: Text(id),
                status: MATCHED,
                shared: Text(&[]),
                alternative: 0,
                time: NEVER,
            };
            matches.skip_while(|hit| hit.row < row)?;
            if let Some(MatchOfRow { alternative, time, record, .. }) =
                matches.next_if(|hit| hit.row == row)?
            {
                ensure!(
                    is_present,
                    BadData,
                    "a matching row has NULL in its id column \"{}\"; choose an id that every row has",
                    self.column
                );
                for shared in share::objects(&found.shared_names, record).unwrap_or(vec![String::new()]) {
                    verdicts.push(Verdict {
                        shared: Text(shared.as_bytes()),
                        alternative,
                        time,
                        ..verdict
                    })?;
                }
            } else if all_rows {
                verdict.status = match found.keys.keyed_rows.contains(row) {
                    true if not_asked.contains(row) => NOT_ASKED,
                    true => UNMATCHED,
                    false => SKIPPED,
                };
                verdicts.push(verdict)?;
            }
        }
        verdicts.finish()
    }
}

fn matches_by_row(found: &Matched, spill: &SpillBudget) -> Result<Sorted<MatchOfRow<'static>>> {
    let mut by_row = Sorter::<MatchOfRow>::new(spill);
    let mut times = found.first_matched.cursor();
    found.keys.each_match(&found.matches, |Hit { rank, row, alternative, record }| {
        times.skip_while(|first| first.rank < rank)?;
        let time = times.peek()?.map_or(NEVER, |first| first.time);
        by_row.push(MatchOfRow { row, alternative, time, record })
    })?;
    by_row.finish()
}
