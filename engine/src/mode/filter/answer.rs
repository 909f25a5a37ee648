//! Answering a query by evaluating its keys under the dataset's secret.

use psi_core::channel::Channel;
use psi_core::policy::Reveal;
use psi_core::protocol::Tagged;
use psi_core::{Result, ensure};

use crate::mode::answering::{Answering, Evaluation, receive_keys};
use crate::peer::metered::metered;
use crate::rows::spill::{Raw, Sorted, Sorter, SpillBudget, Spool};
use crate::state::audit::Entry;

/// Sends every message but the last, and returns that. The first is empty, and says that the query is accepted.
pub fn answer(
    query: &Answering,
    tagged: Tagged,
    entry: &mut Entry,
    channel: &dyn Channel,
) -> Result<Vec<u8>> {
    let grant_secret = query.sealed_grant_secret()?;
    let mut evaluation = query.begin_evaluation(tagged, &query.secret()?, entry)?;
    if evaluation.is_done() {
        let Some(grant_secret) = grant_secret else { return Ok(Vec::new()) };
        channel.send(&[])?;
        return Ok(grant_secret);
    }
    metered(channel, query.resources.pool, entry, |channel| {
        channel.send(&[])?;
        grant_secret.map_or(Ok(()), |sealed| channel.send(&sealed))?;
        evaluation.publisher.handshake(channel)?;
        match query.dataset.description.parameters.reveal {
            Reveal::Matches => in_turn(evaluation, channel),
            _ => all_sorted(evaluation, channel, tagged.element_bytes, &query.resources.spill),
        }
    })
}

/// Answers each message as it comes.
fn in_turn(mut evaluation: Evaluation, channel: &dyn Channel) -> Result<Vec<u8>> {
    loop {
        let answer = evaluation.evaluate(channel, &receive_keys(channel)?)?;
        if evaluation.is_done() {
            return Ok(answer);
        }
        channel.send(&answer)?;
    }
}

/// Answers in messages of the same sizes as the requests, in an order that ties no answer to a key.
fn all_sorted(
    mut evaluation: Evaluation,
    channel: &dyn Channel,
    element_bytes: usize,
    spill: &SpillBudget,
) -> Result<Vec<u8>> {
    let mut elements = Sorter::<Raw>::new(spill);
    let mut counts = Spool::<u64>::new(spill);
    while !evaluation.is_done() {
        let answer = evaluation.evaluate(channel, &receive_keys(channel)?)?;
        answer.chunks(element_bytes).try_for_each(|element| elements.push(element))?;
        counts.push((answer.len() / element_bytes) as u64)?;
    }
    let elements = elements.finish()?;
    check_distinct(&elements)?;

    let mut elements = elements.cursor();
    let mut counts = counts.reader();
    let mut message = Vec::new();
    while let Some(count) = counts.next()? {
        if !message.is_empty() {
            channel.send(&std::mem::take(&mut message))?;
        }
        for _ in 0..count {
            message.extend_from_slice(elements.next()?.unwrap_or_default());
        }
    }
    Ok(message)
}

/// A querier that repeated each key a different number of times would have labelled the answers.
fn check_distinct(elements: &Sorted<Raw>) -> Result<()> {
    let mut elements = elements.cursor();
    let mut last = Vec::new();
    while let Some(element) = elements.next()? {
        ensure!(last != element, Malformed, "a counting query repeats an element");
        element.clone_into(&mut last);
    }
    Ok(())
}
