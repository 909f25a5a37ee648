//! The publisher's side of a circuit. All that it learns, and all that its audit shows, follows from the plan.

use psi_core::channel::Channel;
use psi_core::key::Side;
use psi_core::policy::Reveal;
use psi_core::protocol::circuit::{self, Expense, Proposal, ReleaseTerms, Run, Shape};
use psi_core::{Result, ensure, error};

use super::excess::in_bytes;
use super::identifiers;
use super::reporting::Reporting;
use crate::mode::answering::Answering;
use crate::peer::metered::metered;
use crate::state::archive::Archive;
use crate::state::audit::Entry;

/// Sends every message but the last, which only says that the query has ended, and returns that.
pub fn answer(
    query: &Answering,
    plan: &Proposal,
    entry: &mut Entry,
    channel: &dyn Channel,
) -> Result<Vec<u8>> {
    let parameters = query.parameters_of(query.manifest)?;
    let schema =
        parameters.form.schema().ok_or_else(|| error!(Storage, "the dataset has lost its schema"))?;
    let shape = Shape::new(schema, parameters.keys, plan)?;
    let terms = ReleaseTerms::of(query.terms);
    let expense = Expense::of(&shape, &terms);
    check(query, parameters.reveal, &shape, &expense)?;
    terms.check(&shape)?;
    let lease = query.lease_memory(expense.memory(Side::Publisher))?;
    let mut ledger = Archive::open_ledger(query.db, query.dataset, query.manifest, &query.secret()?)?;

    let (mut permit, mut progress) = query.charge(entry)?;
    metered(channel, query.resources.pool, entry, |channel| {
        channel.send(&[])?;
        let channel = Reporting::new(channel, &mut progress, "answering", expense.bytes());
        let run = Run {
            shape,
            channel: &channel,
            scratch: &query.resources.spill,
            spare_bytes: lease.spare_bytes,
            tick: &|| channel.keep_alive(),
        };
        circuit::answer(&run, &terms, &mut permit, &mut |identifier| {
            identifiers::read_next(&mut ledger, identifier)
        })
    })?;
    Ok(vec![1])
}

fn check(query: &Answering, reveal: Reveal, shape: &Shape, expense: &Expense) -> Result<()> {
    let name = &query.dataset.description.dataset;
    ensure!(query.keys == shape.charge(), Malformed, "the query announces other keys than its plan has");
    let is_bare_count = shape.lanes() == 1 && shape.cells() == 1 && shape.plan.most_slots() == 1;
    ensure!(
        is_bare_count || reveal == Reveal::Aggregate,
        NotAllowed,
        "dataset '{name}' reveals only a count"
    );
    let max_bytes = query.terms.max_bytes.unwrap_or(u64::MAX);
    ensure!(
        expense.bytes() <= max_bytes,
        NotAllowed,
        "the query takes {} bytes ({}), and the grant allows {max_bytes} (max_bytes); it was not charged. Ask with fewer \
         keys, rows or sums, as psi.plan shows, or ask the publisher for more",
        expense.bytes(),
        in_bytes(expense.bytes())
    );
    Ok(())
}
