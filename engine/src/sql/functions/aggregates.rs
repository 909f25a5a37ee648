//! `aggregate`.

use psi_core::Result;
use psi_core::wire::Operation;

use crate::querier::ask;
use crate::rows::input::Input;
use crate::sql::call::Call;
use crate::sql::cells::List;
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

pub fn aggregate(work: &Work) -> Result<()> {
    let request = query_request(work, Some(Operation::Aggregate))?;
    let keys = key_options(&work.call)?;
    let options = aggregate_options(&work.call)?;
    let (cells, version) = work.with_threads(|| ask::aggregate(work, &request, &keys, &options))?;
    for cell in &cells {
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
            &cell.clamped_keys,
        ])?;
    }
    Ok(())
}
