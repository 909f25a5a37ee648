//! What a query of a circuit would take, worked out from its source and the offer. Nothing is sent of it, or charged.

use psi_core::dataset::Description;
use psi_core::protocol::circuit::{Expense, ReleaseTerms};
use psi_core::{Result, error};

use super::{QueryRequest, audited};
use crate::context::Context;
use crate::mode::aggregate::options::AggregateOptions;
use crate::mode::circuit::ask::{Deviations, deviations};
use crate::mode::circuit::places::Places;
use crate::peer::Peer;
use crate::rows::keys::KeyOptions;

pub struct Forecast {
    pub description: Description,
    pub terms: ReleaseTerms,
    /// What it would be charged.
    pub keys: u64,
    pub cells: u64,
    pub bytes: u64,
    pub deviations: Deviations,
}

pub fn plan(
    context: &Context,
    request: &QueryRequest,
    keys: &KeyOptions,
    options: &AggregateOptions,
) -> Result<Forecast> {
    audited(context, &request.remote, |session| {
        let peer = Peer::online(session, request.network, request.pad_to)?;
        let description = peer.version.description().clone();
        let schema = description.parameters.form.schema().ok_or_else(|| {
            error!(
                NotAllowed,
                "psi.plan is for protocol 'circuit'; for dataset '{}' use psi.advise", description.dataset
            )
        })?;
        request.terms.check(&description)?;
        let terms = peer.release_terms()?;
        options.check_for(&description, &terms)?;
        let places = Places::read(session, &description, schema, keys, options, request.pad_to)?;
        let shape = places.shape(&places.plan)?;
        terms.check(&shape)?;
        Ok(Forecast {
            terms,
            keys: shape.charge(),
            cells: (schema.groups.len() * places.groups.len()) as u64,
            bytes: Expense::of(&shape, &terms).bytes(),
            deviations: deviations(&shape, &places, &terms),
            description: description.clone(),
        })
    })
}
