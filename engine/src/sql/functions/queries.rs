//! `join`, `match` and `matched`: the rows or the ids whose keys both sides have.

use psi_core::wire::Operation;
use psi_core::{Result, ensure};

use crate::mode::query::keys::Watch;
use crate::mode::query::matches::Wanted;
use crate::mode::query::verdicts::{Ids, Matched};
use crate::peer::files::blobs;
use crate::publisher::matched::find_reported;
use crate::querier::ask::find_matches;
use crate::rows::columns;
use crate::rows::input::{Input, InputColumn};
use crate::rows::keys::KeyOptions;
use crate::sql::call::Call;
use crate::sql::cells::Moment;
use crate::sql::param::Param;
use crate::sql::requests::{key_options, own_columns, query_request};
use crate::sql::signature::Returns;
use crate::sql::work::Work;
use crate::state::database::Database;
use crate::state::dataset::Dataset;

/// A response, if there is one, comes before the source. The columns to report follow the key's.
pub fn plan(call: &Call, _: &Database) -> Result<Vec<Input>> {
    let picked_from = matches!(call.function().returns, Returns::SourceRows);
    let mut columns = key_options(call)?.columns()?;
    columns.extend(own_columns(call)?.into_iter().map(InputColumn::typed));
    let source = Input { picked_from, ..Input::new(call.required(Param::Source)?, columns) };
    Ok(call.text(Param::Response).map(blobs::input).into_iter().chain([source]).collect())
}

/// The id is the last column.
pub fn plan_match(call: &Call, db: &Database) -> Result<Vec<Input>> {
    let mut inputs = plan(call, db)?;
    if let Some(source) = inputs.last_mut() {
        source.columns.push(InputColumn::as_text(id_column(call, &key_options(call)?)?));
    }
    Ok(inputs)
}

pub fn plan_matched(call: &Call, db: &Database) -> Result<Vec<Input>> {
    let keys = own_key_options(call, &db.dataset(&call.name(Param::Dataset)?)?);
    let mut columns = keys.columns()?;
    columns.push(InputColumn::as_text(id_column(call, &keys)?));
    Ok(vec![Input::new(call.required(Param::Source)?, columns)])
}

pub fn join(work: &Work) -> Result<()> {
    work.with_threads(|| {
        let found = find(work, Operation::Join, Wanted::Keys, &mut |_, _| Ok(()))?;
        work.select(found.keys.rows_with(&found.matches.ranks)?)
    })
}

pub fn match_ids(work: &Work) -> Result<()> {
    let all_rows = work.call.flag(Param::AllRows)?;
    let column = id_column(&work.call, &key_options(&work.call)?)?;
    work.with_threads(|| {
        let mut ids = Ids::new(column, &work.spill());
        let found = find(work, Operation::Match, Wanted::KeysAndRecords, &mut |batch, _| ids.read(batch))?;
        ids.each_verdict(&found, all_rows, |row| {
            work.emit(&[
                &row.id,
                &row.status,
                &row.matched_on,
                &row.shared,
                &row.first_matched_at.map(Moment),
            ])
        })
    })
}

pub fn matched(work: &Work) -> Result<()> {
    let call = &work.call;
    let name = call.name(Param::Dataset)?;
    let partner = call.name(Param::Partner)?;
    let dataset = work.db.dataset(&name)?;
    ensure!(
        plan_matched(call, &work.db)? == work.inputs,
        Stale,
        "dataset '{name}' was replaced as this call began"
    );
    let keys = own_key_options(call, &dataset);
    let column = id_column(call, &keys)?;
    work.with_threads(|| {
        let mut ids = Ids::new(column, &work.spill());
        let (found, reported_at) =
            find_reported(work, &dataset, &partner, &keys, &mut |batch, _| ids.read(batch))?;
        ids.each_verdict(&found, false, |row| {
            work.emit(&[&row.id, &row.shared, &row.first_matched_at.map(Moment), &Moment(reported_at)])
        })
    })
}

fn find(work: &Work, operation: Operation, wanted: Wanted, watch: Watch) -> Result<Matched> {
    find_matches(work, &query_request(work, Some(operation))?, &key_options(&work.call)?, wanted, watch)
}

/// A publisher reads its keys as it did to publish them, but perhaps from other columns.
fn own_key_options(call: &Call, dataset: &Dataset) -> KeyOptions {
    let published = dataset.recipe.keys.clone();
    KeyOptions { key: call.text(Param::Key).map_or(published.key, str::to_owned), ..published }
}

/// By default it is the key's column, if there is only one.
fn id_column(call: &Call, keys: &KeyOptions) -> Result<String> {
    if let Some(id) = call.text(Param::Id) {
        return columns::single("id", id);
    }
    let mut columns = keys.columns()?;
    let is_one = columns.iter().all(|column| *column == columns[0]);
    let function = call.function().name;
    ensure!(
        is_one,
        BadArgument,
        "with several key columns, psi.{function} needs id := the column that names a row"
    );
    Ok(columns.swap_remove(0).name)
}
