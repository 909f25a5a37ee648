//! Asking by a protocol that has no filter: the publisher's tags come with the answer.

use psi_connectors::Link;
use psi_core::manifest::Description;
use psi_core::protocol::one_off::{OneOff, Reply, Run, Side, Sizes};
use psi_core::protocol::{Line, Protocol};
use psi_core::secret::Key;
use psi_core::{Result, ensure};
use roaring::RoaringTreemap;

use super::order::{Order, Padding};
use super::route::{Ask, Route};
use super::{Asked, Findings, Session};
use crate::job::Work;

use crate::memory::{Allowance, plausible};
use crate::progress::Progress;
use crate::spill::{Sorted, Sorter, Spool, field};
use crate::talk::Talk;
use crate::watch::Watched;

pub fn ask(
    work: &Work,
    session: &mut Session,
    route: Route,
    protocol: &dyn OneOff,
    description: &Description,
    asked: &Asked,
) -> Result<Findings> {
    let total = route.total_keys(&work.call, asked.keys)?;
    let keys = if total == 0 { 0 } else { total.max(protocol.min_keys()) };
    let (sizes, room) =
        (Sizes { publisher: description.parameters.keys, querier: plausible(keys) }, work.room());
    let (allowance, reply) =
        (Allowance::new(&work.db.settings), protocol.reply(sizes, description.parameters.fpr));
    let lease = allowance.lease(
        Protocol::named(&description.protocol)?,
        keys,
        protocol.memory(sizes, Side::Querier),
    )?;
    ensure!(
        keys <= protocol.max_keys(),
        BadData,
        "{keys} keys are too many for this protocol; use protocol 'oprf'"
    );

    // Before the query opens, since the time that this takes tells the keys from the padding.
    let order = Order::Ranked(&asked.items, Padding::new(&route.blinds, keys - asked.keys));
    let (mut items, mut unsent) = (Vec::with_capacity(keys as usize), order.keys());
    while let some @ [_, ..] = &unsent.take(1 << 14)?.0[..] {
        work.cancel.check().map(|()| items.extend_from_slice(some))?;
    }

    let (mut ours, mut theirs) = (Sorter::new(&room), Spool::new(&room));
    let talk = |link: &mut dyn Link, progress: &mut Progress| {
        if sizes.publisher == 0 || keys == 0 {
            return Ok(false);
        }
        let mut link = Watched::new(link, &|| Ok(()), keys + sizes.publisher, work.db.settings.timeout);
        let line = Talk::new(&mut link, &work.cancel, None);
        let run = Run { line: &line, sizes, secret: Key::random()?, spare_bytes: lease.spare_bytes };
        protocol.ask(&run, items, &mut |rank, digest| {
            ours.push(&[&reply.cut(digest)[..reply.tag_bytes()], &(rank as u64).to_be_bytes()])?;
            if rank.is_multiple_of(1024) { progress.advance(1024.min(keys as usize - rank)) } else { Ok(()) }
        })?;
        progress.stage("receiving", Some(reply.tags));
        for count in reply.messages() {
            let message = line.receive()?;
            ensure!(message.len() <= reply.longest(count), Malformed, "a message of the reply is too long");
            theirs.push(&[&message])?;
            progress.advance(count)?;
        }
        Ok(true)
    };
    let (answered, _) =
        route.converse(work, session, Ask { keys, input: asked.digest, aggregate: None }, talk)?;
    let ranks = match answered {
        true => look_up(reply, &ours.finish()?, &theirs, &mut session.progress)?,
        false => RoaringTreemap::new(),
    };
    Ok(Findings { ranks, records: Sorter::new(&room).finish()? })
}

/// Merges the two sorted lists. This comes after hanging up, since its pace follows our own tags.
fn look_up(reply: Reply, ours: &Sorted, theirs: &Spool, progress: &mut Progress) -> Result<RoaringTreemap> {
    let (mut ours, mut messages, size) = (ours.cursor(), theirs.reader(), reply.tag_bytes());
    let (mut found, mut floor) = (Vec::new(), Vec::new());
    progress.stage("looking up", Some(reply.tags));
    for count in reply.messages() {
        let tags = reply.decode(messages.next()?.unwrap_or_default(), count, &floor)?;
        floor = tags[tags.len() - size..].to_vec();
        let mut tags = tags.chunks(size).peekable();
        ours.seek(|record| {
            let (tag, rank) = record.split_at(size);
            while tags.next_if(|theirs| *theirs < tag).is_some() {}
            found.extend((tags.peek() == Some(&tag)).then(|| u64::from_be_bytes(field(rank, 0))));
            tags.peek().is_none()
        })?;
        progress.advance(count)?;
    }
    found.sort_unstable();
    Ok(found.into_iter().collect())
}
