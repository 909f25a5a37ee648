//! `join` and `match`: one query, and two ways to tell its answer.

use psi_core::dataset::share;
use psi_core::wire::Operation;
use psi_core::{Result, ensure};
use roaring::RoaringTreemap;

use crate::mode::query::keys::Hit;
use crate::mode::query::matches::Wanted;
use crate::peer::files::blobs;
use crate::querier::ask::{Matched, find_matches};
use crate::rows::columns;
use crate::rows::input::{Input, InputColumn};
use crate::rows::spill::{Sorted, Sorter, Spool, Text, packed};
use crate::rows::values::Batch;
use crate::sql::call::Call;
use crate::sql::param::Param;
use crate::sql::requests::{key_options, query_request};
use crate::sql::signature::Returns;
use crate::sql::work::Work;
use crate::state::database::Database;

/// In order of precedence, for an id whose rows differ.
const STATUSES: [&str; 3] = ["matched", "unmatched", "skipped"];
const MATCHED: u8 = 0;
const UNMATCHED: u8 = 1;
const SKIPPED: u8 = 2;

packed! {
    /// The id of one row of the source.
    struct RowId<'a> {
        is_present: bool,
        id: &'a [u8],
    }
}

packed! {
    struct MatchOfRow<'a> {
        row: u64,
        alternative: u8,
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
    }
}

/// A response, if there is one, comes before the source.
pub fn plan(call: &Call, _: &Database) -> Result<Vec<Input>> {
    let picked_from = matches!(call.function().returns, Returns::SourceRows);
    let source =
        Input { picked_from, ..Input::new(call.required(Param::Source)?, key_options(call)?.columns()?) };
    Ok(call.text(Param::Response).map(blobs::input).into_iter().chain([source]).collect())
}

/// The id follows the key's columns.
pub fn plan_match(call: &Call, db: &Database) -> Result<Vec<Input>> {
    let mut inputs = plan(call, db)?;
    if let Some(source) = inputs.last_mut() {
        source.columns.push(InputColumn::as_text(id_column(call)?));
    }
    Ok(inputs)
}

pub fn join(work: &Work) -> Result<()> {
    work.with_threads(|| {
        let found = find(work, Operation::Join, Wanted::Keys, |_| Ok(()))?;
        let mut rows = RoaringTreemap::new();
        found.keys.each_match(&found.matches, |hit| {
            rows.insert(hit.row);
            Ok(())
        })?;
        work.select(rows)
    })
}

pub fn match_ids(work: &Work) -> Result<()> {
    let all_rows = work.call.flag(Param::AllRows)?;
    work.with_threads(|| {
        let mut ids = Spool::<RowId>::new(&work.spill());
        let found = find(work, Operation::Match, Wanted::KeysAndRecords, |batch| {
            for row in 0..batch.rows() {
                let (_, id) = batch.get(batch.columns.len() - 1, row);
                ids.push(RowId { is_present: id.is_some(), id: id.unwrap_or_default() })?;
            }
            Ok(())
        })?;
        let verdicts = verdicts_by_id(work, &found, &ids, all_rows)?;
        emit_ids(work, &found.keys.reader.names(), &verdicts)
    })
}

fn find(
    work: &Work,
    operation: Operation,
    wanted: Wanted,
    watch: impl FnMut(&Batch) -> Result<()>,
) -> Result<Matched> {
    find_matches(work, &query_request(work, Some(operation))?, &key_options(&work.call)?, wanted, watch)
}

/// By default it is the key's column, if there is only one.
fn id_column(call: &Call) -> Result<String> {
    if let Some(id) = call.text(Param::Id) {
        return columns::single("id", id);
    }
    let mut columns = key_options(call)?.columns()?;
    let is_one = columns.iter().all(|column| *column == columns[0]);
    ensure!(
        is_one,
        BadArgument,
        "with several key columns, psi.match needs id := the column that names a row"
    );
    Ok(columns.swap_remove(0).name)
}

/// A row counts with its first alternative that matched.
fn verdicts_by_id(
    work: &Work,
    found: &Matched,
    ids: &Spool<RowId<'static>>,
    all_rows: bool,
) -> Result<Sorted<Verdict<'static>>> {
    let mut by_row = Sorter::<MatchOfRow>::new(&work.spill());
    found.keys.each_match(&found.matches, |Hit { row, alternative, record }| {
        by_row.push(MatchOfRow { row, alternative, record })
    })?;
    let by_row = by_row.finish()?;

    let column = id_column(&work.call)?;
    let shared_names = &found.description.parameters.share;
    let mut matches = by_row.cursor();
    let mut ids = ids.reader();
    let mut verdicts = Sorter::<Verdict>::new(&work.spill());
    for row in 0.. {
        let Some(RowId { is_present, id }) = ids.next()? else { break };
        let status = if found.keys.keyed_rows.contains(row) { UNMATCHED } else { SKIPPED };
        let miss = Verdict { has_id: is_present, id: Text(id), status, shared: Text(&[]), alternative: 0 };
        matches.skip_while(|hit| hit.row < row)?;
        if let Some(MatchOfRow { alternative, record, .. }) = matches.next_if(|hit| hit.row == row)? {
            ensure!(
                is_present,
                BadData,
                "a matching row has NULL in its id column \"{column}\"; choose an id that every row has"
            );
            for shared in share::objects(shared_names, record).unwrap_or(vec![String::new()]) {
                verdicts.push(Verdict {
                    status: MATCHED,
                    shared: Text(shared.as_bytes()),
                    alternative,
                    ..miss
                })?;
            }
        } else if all_rows {
            verdicts.push(miss)?;
        }
    }
    verdicts.finish()
}

/// Gives each id's first verdict, and one more for each further shared row that it matched.
fn emit_ids(work: &Work, alternatives: &[String], verdicts: &Sorted<Verdict<'static>>) -> Result<()> {
    let mut verdicts = verdicts.cursor();
    let mut last_has_id = None;
    let mut last_id = Vec::new();
    let mut last_shared = Vec::new();
    while let Some(Verdict { has_id, id: Text(id), status, shared: Text(shared), alternative }) =
        verdicts.next()?
    {
        let is_new_id = last_has_id.replace(has_id) != Some(has_id) || last_id != id;
        if is_new_id || (status == MATCHED && last_shared != shared) {
            id.clone_into(&mut last_id);
            shared.clone_into(&mut last_shared);
            work.emit(&[
                &has_id.then_some(id),
                &STATUSES[usize::from(status)],
                &(status == MATCHED).then_some(&alternatives[usize::from(alternative)][..]),
                &Some(shared).filter(|shared| !shared.is_empty()),
            ])?;
        }
    }
    Ok(())
}
