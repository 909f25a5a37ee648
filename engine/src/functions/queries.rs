//! `join`, `match` and `count`: one query, and three ways to tell its answer.

use psi_core::{Result, ensure};

use crate::job::Work;
use crate::keys::KeyReader;
use crate::query::{self, Answer};
use crate::spill::{Sorter, Spool};
use crate::{Call, Database, Input, InputColumn, columns};

/// In order of precedence, for an id whose rows differ.
const STATUSES: [&str; 3] = ["matched", "unmatched", "skipped"];
const MATCHED: u8 = 0;
const UNMATCHED: u8 = 1;
const SKIPPED: u8 = 2;

/// Ends an id in a record; UTF-8 has no such byte.
const END_OF_ID: u8 = 0xff;

pub fn plan(call: &Call, _: &Database) -> Result<Vec<Input>> {
    Ok(vec![Input { source: call.required("source")?.to_owned(), columns: KeyReader::columns(call)? }])
}

/// The id follows the key's columns.
pub fn plan_match(call: &Call, db: &Database) -> Result<Vec<Input>> {
    let mut inputs = plan(call, db)?;
    let name = call
        .text("id")
        .map_or_else(|| Ok(inputs[0].columns[0].name.clone()), |id| columns::single("id", id))?;
    inputs[0].columns.push(InputColumn { name, as_text: true });
    Ok(inputs)
}

pub fn join(work: &mut Work) -> Result<()> {
    work.with_threads(|work| {
        let answer = query::ask(work, |_| Ok(()))?;
        work.select(answer.matched_rows()?)
    })
}

pub fn count(work: &mut Work) -> Result<()> {
    work.with_threads(|work| {
        let answer = query::ask(work, |_| Ok(()))?;
        work.emit(&[&answer.matches(), &answer.keys, &answer.skipped, &answer.version])
    })
}

pub fn match_ids(work: &mut Work) -> Result<()> {
    let all_rows = work.call.flag("all_rows")?;
    work.with_threads(|work| {
        // A row's record is whether its id is there, then the id.
        let mut ids = Spool::new(&work.room());
        let answer = query::ask(work, |batch| {
            (0..batch.rows()).try_for_each(|row| {
                let (_, id) = batch.get(batch.columns.len() - 1, row);
                ids.push(&[&[id.is_some().into()], id.unwrap_or_default()])
            })
        })?;
        emit_ids(work, &answer, &ids, all_rows)
    })
}

fn emit_ids(work: &mut Work, answer: &Answer, ids: &Spool, all_rows: bool) -> Result<()> {
    let [key, id_column] = [0, 1].map(|column| work.inputs[0].columns[column].name.clone());
    let (matched, mut by_id, mut ids) = (answer.matched_rows()?, Sorter::new(&work.room()), ids.reader());
    for row in 0.. {
        let Some(id) = ids.next()? else { break };
        let unmatched = if answer.skipped_rows.contains(row) { SKIPPED } else { UNMATCHED };
        let status = if matched.contains(row) { MATCHED } else { unmatched };
        ensure!(
            status != MATCHED || id[0] == 1,
            BadData,
            "a matching row has NULL in its id column \"{id_column}\"; choose an id that every row has"
        );
        if all_rows || status == MATCHED {
            by_id.push(&[id, &[END_OF_ID, status]])?;
        }
    }
    let (by_id, mut last) = (by_id.finish()?, Vec::new());
    let mut records = by_id.cursor();
    while let Some([id @ .., _, status]) = records.next()? {
        if id != last {
            id.clone_into(&mut last);
            let matched_on = (*status == MATCHED).then_some(key.as_str());
            work.emit(&[
                &(id[0] == 1).then_some(&id[1..]),
                &STATUSES[*status as usize],
                &matched_on,
                &None::<&str>,
            ])?;
        }
    }
    Ok(())
}
