//! `cluster_filter` and `cluster_query`: a database's identity and audit, lent to a cluster that blinds its own keys.

use psi_connectors::{Link, WINDOW};
use psi_core::manifest::Description;
use psi_core::protocol::{ELEMENT_BYTES, MAX_BATCH};
use psi_core::{Digest, Result, ensure, error};

use crate::job::Work;
use crate::parcel;
use crate::progress::Progress;
use crate::query::{self, Ask, Route, Session};
use crate::spill::Spool;

/// Those in which a message depends on no other.
const PROTOCOLS: [&str; 2] = ["oprf", "oprf_gls254"];

/// The blob `description`, which is JSON, and each part's checked payload.
pub fn filter(work: &mut Work) -> Result<()> {
    query::audited(work, |work, session| {
        let (route, description) = open(work, session)?;
        let route = route.fetch_parts(false, session)?;
        let json = serde_json::to_vec(&description)
            .map_err(|cause| error!(Internal, "cannot write JSON: {cause}"))?;
        work.emit(&[&"description", &&json[..]])?;
        (0..description.parameters.filter_parts()).try_for_each(|index| {
            work.emit(&[&format!("filter-{index}"), &&route.version().part(index)?[..]])
        })
    })
}

/// Sends each blob as a message of one query, and gives its answer under the same name.
pub fn query(work: &mut Work) -> Result<()> {
    let (mut names, mut messages, mut keys) = (Spool::new(&work.room()), Spool::new(&work.room()), 0);
    parcel::each_blob(work, |name, blob| {
        let fits = blob.len().is_multiple_of(ELEMENT_BYTES)
            && (1..=MAX_BATCH).contains(&(blob.len() / ELEMENT_BYTES));
        ensure!(fits, BadData, "blob {name} is not a message of blinded keys");
        keys += (blob.len() / ELEMENT_BYTES) as u64;
        names.push(&[name.as_bytes()]).and_then(|()| messages.push(&[&blob]))
    })?;
    let (answers, _) = query::audited(work, |work, session| {
        let (route, description) = open(work, session)?;
        ensure!(
            work.call.required("epoch")? == description.epoch,
            Stale,
            "the dataset got a new secret key since its filter was fetched"
        );
        let ask = Ask { keys, input: Digest([0; 32]), aggregate: None };
        route.converse(work, session, ask, |link, progress| {
            relay(&messages, link, Spool::new(&work.room()), progress)
        })
    })?;
    let (mut names, mut answers) = (names.reader(), answers.reader());
    while let Some((name, answer)) = names.next()?.zip(answers.next()?) {
        work.emit(&[&name, &answer])?;
    }
    Ok(())
}

fn relay(
    messages: &Spool,
    link: &mut dyn Link,
    mut answers: Spool,
    progress: &mut Progress,
) -> Result<Spool> {
    let (mut messages, mut in_flight) = (messages.reader(), 0);
    loop {
        while in_flight < WINDOW
            && let Some(message) = messages.next()?
        {
            link.send(message).map(|()| in_flight += 1)?;
        }
        if in_flight == 0 {
            return Ok(answers);
        }
        let answer = link.receive()?;
        answers.push(&[&answer]).map(|()| in_flight -= 1)?;
        progress.advance(answer.len() / ELEMENT_BYTES)?;
    }
}

fn open(work: &mut Work, session: &mut Session) -> Result<(Route, Description)> {
    let route = Route::open(work, session)?;
    let description = query::accept(&route.version().manifest.description, &work.call)?;
    description.parameters.reveal.allows("join", &description.dataset)?;
    ensure!(
        PROTOCOLS.contains(&&description.protocol[..]),
        BadArgument,
        "a cluster queries only by protocol {}",
        PROTOCOLS.join(", ")
    );
    Ok((route, description))
}
