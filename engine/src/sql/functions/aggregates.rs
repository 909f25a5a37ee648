//! `count`, `aggregate` and `plan`.

use psi_core::wire::Operation;
use psi_core::{Result, ensure};

use crate::querier::{ask, plan};
use crate::rows::columns;
use crate::rows::input::Input;
use crate::sql::call::Call;
use crate::sql::cells::List;
use crate::sql::param::Param;
use crate::sql::plain_query::{QuerierHalf, whole_query};
use crate::sql::requests::{aggregate_options, key_options, query_request};
use crate::sql::work::Work;
use crate::state::database::Database;

pub fn plan(call: &Call, db: &Database) -> Result<Vec<Input>> {
    let mut inputs = super::queries::plan(call, db)?;
    if let Some(source) = inputs.last_mut() {
        source.columns.extend(aggregate_options(call)?.columns());
    }
    Ok(inputs)
}

pub fn count(work: &Work) -> Result<()> {
    let request = query_request(work, Some(Operation::Count))?;
    let keys = key_options(&work.call)?;
    let options = aggregate_options(&work.call)?;
    let (count, version) = work.with_threads(|| ask::count(work, &request, &keys, &options))?;
    let is_suppressed = count.matches.is_none();
    work.emit(&[
        &count.matches,
        &count.keys,
        &count.skipped,
        &version,
        &is_suppressed,
        &count.deviation,
        &count.trimmed_rows,
        &count.not_asked,
    ])
}

pub fn aggregate(work: &Work) -> Result<()> {
    let request = query_request(work, Some(Operation::Aggregate))?;
    let keys = key_options(&work.call)?;
    let options = aggregate_options(&work.call)?;
    let (cells, version) = work.with_threads(|| ask::aggregate(work, &request, &keys, &options))?;
    for cell in &cells {
        let totals = cell.publisher_totals.as_ref();
        work.emit(&[
            &cell.publisher_group,
            &cell.querier_group,
            &cell.figures.as_ref().map(|(matches, _)| *matches),
            &cell.figures.as_ref().map(|(_, sums)| List(sums)),
            &cell.figures.is_none(),
            &cell.is_remainder,
            &cell.deviations[0],
            &version,
            &List(&cell.deviations[1..]),
            &cell.own.clamped_keys,
            &cell.figures.as_ref().map(|_| List(&cell.publisher_sums)),
            &List(&cell.publisher_deviations),
            &cell.own.trimmed_rows,
            &cell.own.keys,
            &totals.map(|totals| totals.keys),
            &totals.map(|totals| List(&totals.sums)),
            &cell.own.rows_outside_period,
        ])?;
    }
    Ok(())
}

/// `psi.plan`.
pub fn forecast(work: &Work) -> Result<()> {
    let request = query_request(work, None)?;
    ensure!(
        !request.has_response,
        BadArgument,
        "psi.plan takes no response; it is for queries over a connection"
    );
    let keys = key_options(&work.call)?;
    let options = aggregate_options(&work.call)?;
    let forecast = work.with_threads(|| plan::plan(work, &request, &keys, &options))?;
    let ours = QuerierHalf {
        source: work.call.required(Param::Source)?,
        key: columns::alternatives("key", &keys.key)?,
        region: keys.region.as_deref(),
        options: &options,
        min_count: forecast.terms.min_count,
    };
    let description = &forecast.description;
    let schema = description.parameters.form.schema();
    work.emit(&[
        &forecast.keys,
        &forecast.cells,
        &forecast.bytes,
        &forecast.deviations.own[0],
        &List(&forecast.deviations.own[1..]),
        &schema
            .and_then(|schema| whole_query(&description.dataset, &description.kind, &schema.outline, &ours)),
        &List(&forecast.deviations.publisher_sums),
    ])
}
