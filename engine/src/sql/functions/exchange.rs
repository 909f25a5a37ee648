//! `import`, `request`, `respond`, `report`, `take_report` and `purge`: queries without a connection.

use psi_core::policy::Reveal;
use psi_core::wire::Operation;
use psi_core::{Result, ensure};

use crate::interop::{SetupImport, foreign_format, import_setup};
use crate::peer::files::blobs;
use crate::publisher::respond;
use crate::querier::{ask, forget, imports, request};
use crate::rows::columns;
use crate::rows::input::Input;
use crate::sql::call::Call;
use crate::sql::cells::{Moment, Seconds};
use crate::sql::param::Param;
use crate::sql::requests::{aggregate_options, key_options, query_request};
use crate::sql::work::Work;
use crate::state::database::Database;
use crate::state::names::{Remote, checked_name};
use psi_core::error::printable;

pub fn plan(call: &Call, _: &Database) -> Result<Vec<Input>> {
    Ok(vec![blobs::input(call.required(Param::Source)?)])
}

pub fn import(work: &Work) -> Result<()> {
    let call = &work.call;
    let name = call.name(Param::Partner)?;
    let kind = call.text(Param::Kind);
    let reveal = call.text(Param::Reveal).map(Reveal::named).transpose()?;
    let dataset = call.text(Param::Dataset);
    ensure!(
        dataset.is_some() || (kind.is_none() && reveal.is_none()),
        BadArgument,
        "kind and reveal go with dataset :=, for another project's set-up"
    );
    let (description, (keys, offer)) = imports::audited_import(work, &name, |partner| match dataset {
        Some(dataset) => {
            let (description, keys) =
                import_setup(work, &SetupImport { remote: Remote::new(&name, dataset)?, kind, reveal })?;
            Ok((description, (keys, None)))
        }
        None => {
            let (description, offer) = imports::import(work, &name, &partner.identities)?;
            let keys = description.parameters.keys;
            Ok((description, (Some(keys), offer)))
        }
    })?;
    let offer = offer.as_ref();
    let share = Some(printable(&columns::written_list(&description.parameters.share), 4096))
        .filter(|share| !share.is_empty());
    work.emit(&[
        &name,
        &description.dataset,
        &description.version,
        &keys,
        &share,
        &offer.map(|offer| offer.keys_left),
        &offer.and_then(|offer| offer.max_keys),
        &offer.and_then(|offer| offer.period).map(Seconds),
        &offer.and_then(|offer| offer.expires).map(Moment),
        &description.parameters.is_mutual(),
    ])
}

pub fn request(work: &Work) -> Result<()> {
    let keys = key_options(&work.call)?;
    let sums = aggregate_options(&work.call)?;
    let query = query_request(work, sums.has_columns().then_some(Operation::Aggregate))?;
    work.with_threads(|| {
        request::request(work, &query, &keys, &sums, &mut |part, blob| work.emit_blob(part, blob))
    })
}

pub fn respond(work: &Work) -> Result<()> {
    let partner = work.call.name(Param::Partner)?;
    let dataset = work.call.text(Param::Dataset).map(checked_name).transpose()?;
    let mut sink = |part: &str, blob: &[u8]| work.emit_blob(part, blob);
    work.with_threads(|| respond::respond(work, &partner, dataset.as_deref(), foreign_format, &mut sink))
}

pub fn report(work: &Work) -> Result<()> {
    work.call.required(Param::Response)?;
    let keys = key_options(&work.call)?;
    let query = query_request(work, Some(Operation::Match))?;
    work.with_threads(|| {
        ask::report_by_files(work, &query, &keys, &mut |part, blob| work.emit_blob(part, blob))
    })
}

pub fn take_report(work: &Work) -> Result<()> {
    let partner = work.call.name(Param::Partner)?;
    let (dataset, matches) = work.with_threads(|| respond::take_report(work, &partner))?;
    work.emit(&[&dataset, &partner, &matches])
}

pub fn purge(work: &Work) -> Result<()> {
    let remote = work.call.remote()?;
    forget::purge(&work.db, &remote)?;
    work.emit(&[&remote.partner, &remote.dataset])
}
