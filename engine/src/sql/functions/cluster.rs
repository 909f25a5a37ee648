//! The four functions by which a cluster has a database publish and ask for it.

use psi_core::Result;
use psi_core::wire::Operation;

use crate::interop::cluster::{publish, query};
use crate::publisher::versions;
use crate::sql::param::Param;
use crate::sql::requests::{publication, query_request};
use crate::sql::work::Work;

pub fn key(work: &Work) -> Result<()> {
    let publication = publication(&work.call, "", &work.db.settings)?;
    let address = publish::intake_address(&work.db, &publication)?;
    let recipe = &publication.recipe;
    work.emit(&[
        &&address[..],
        &recipe.filter,
        &recipe.fpr,
        &recipe.reveal.name(),
        &recipe.keys.max_invalid,
        &recipe.fallback.name(),
    ])
}

pub fn publish(work: &Work) -> Result<()> {
    let publication = publication(&work.call, "", &work.db.settings)?;
    let dataset = versions::publish(work, publication, publish::take_in)?;
    super::publish::emit(work, &dataset, &[])
}

pub fn filter(work: &Work) -> Result<()> {
    let request = query_request(work, Some(Operation::Join))?;
    query::filter(work, &request, &mut |part, blob| work.emit_blob(part, blob))
}

pub fn query(work: &Work) -> Result<()> {
    let request = query_request(work, Some(Operation::Join))?;
    query::query(work, &request, work.call.required(Param::Epoch)?, &mut |part, blob| {
        work.emit_blob(part, blob)
    })
}
