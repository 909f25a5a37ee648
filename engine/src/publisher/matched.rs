//! Finding the keys of a partner's last report in one of the publisher's own sources.

use psi_core::key::Side;
use psi_core::policy::Time;
use psi_core::{Result, error};
use roaring::RoaringTreemap;

use crate::context::Context;
use crate::mode::query::keys::{QueryKeys, Watch};
use crate::mode::query::matches::{Matches, RankedRecord, RankedTime};
use crate::mode::query::verdicts::Matched;
use crate::rows::keys::{KeyOptions, KeyReader};
use crate::rows::spill::Sorter;
use crate::state::dataset::Dataset;
use crate::state::reports::Reports;

/// Reads the current input. Also gives the time of the report.
pub fn find_reported(
    context: &Context,
    dataset: &Dataset,
    partner_name: &str,
    options: &KeyOptions,
    watch: Watch,
) -> Result<(Matched, Time)> {
    let name = &dataset.description.dataset;
    let reports = Reports::new(&context.db, dataset, partner_name, &context.db.partner(partner_name)?)?;
    let (head, mut reported) = reports.last()?.ok_or_else(|| {
        error!(
            NotFound,
            "partner '{partner_name}' has sent no report about dataset '{name}'; one comes with each of its queries \
             under psi.grant(mutual := true)"
        )
    })?;
    let reader = KeyReader::new(options, dataset.description.key_spec()?, Side::Publisher)?;
    let keys = QueryKeys::read_with(context, reader, &mut context.progress(name)?, watch)?;

    let mut ranks = RoaringTreemap::new();
    let mut records = Sorter::<RankedRecord>::new(&context.spill());
    let mut times = Sorter::<RankedTime>::new(&context.spill());
    keys.each_distinct(|rank, item| {
        while reported.next_if(|key| key.item < item)?.is_some() {}
        let Some(key) = reported.next_if(|key| key.item == item && key.is_in_last_report)? else {
            return Ok(());
        };
        ranks.insert(rank);
        records.push(RankedRecord { rank, record: key.record })?;
        times.push(RankedTime { rank, time: key.first_matched_at })
    })?;
    let matches = Matches::new(ranks, records.finish()?).into();
    Ok((
        Matched { keys, matches, shared_names: head.columns, first_matched: times.finish()? },
        head.reported_at,
    ))
}
