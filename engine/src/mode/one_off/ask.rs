//! Asking by a protocol that has no filter: the publisher's tags come with the answer.

use psi_core::channel::Channel;
use psi_core::crypto::secret::Key;
use psi_core::key::{Item, Side};
use psi_core::protocol::one_off::{OneOff, Reply, Run, Sizes};
use psi_core::{Result, ensure};
use roaring::RoaringTreemap;

use crate::mode::query::keys::QueryKeys;
use crate::mode::query::matches::Matches;
use crate::mode::query::order::Order;
use crate::peer::deadline::Deadline;
use crate::peer::session::Session;
use crate::peer::{Peer, QueryHeader};
use crate::rows::spill::{Raw, Sorted, Sorter, SpillBudget, Spool, first_bytes};
use crate::state::progress::Progress;
use crate::system::memory::{Allowance, plausible};

/// How many tags are kept between two reports of progress.
const TAGS_AT_ONCE: usize = 1024;

pub fn ask(session: &mut Session, peer: Peer, protocol: &dyn OneOff, keys: &QueryKeys) -> Result<Matches> {
    let context = session.context;
    let version = peer.version.clone();
    let total = match peer.total_keys(keys.count)? {
        0 => 0,
        total => total.max(protocol.min_keys()),
    };
    let sizes = Sizes { publisher: version.parameters().keys, querier: plausible(total) };
    let reply = protocol.reply(sizes, version.parameters().fpr);
    let allowance = Allowance::new(&context.db.settings);
    let lease =
        allowance.lease(version.description().protocol()?, total, protocol.memory(sizes, Side::Querier))?;
    ensure!(
        total <= protocol.max_keys(),
        BadData,
        "{total} keys are too many for this protocol; use protocol 'oprf'"
    );
    let spill = context.spill();
    // This comes before the query opens, since the time that it takes tells the keys from the padding.
    let items = all_items(&Order::ranked(keys, &peer.blinds, total), &spill)?;

    let header = QueryHeader::new(total, keys.digest);
    let answer = peer.converse(session, header, |channel, progress| {
        if sizes.publisher == 0 || total == 0 {
            return Ok(None);
        }
        let channel = Deadline::new(channel, total + sizes.publisher, context.db.settings.timeout);
        let run = Run {
            channel: &channel,
            sizes,
            secret: Key::random()?,
            scratch: &spill,
            spare_bytes: lease.spare_bytes,
        };
        let ours = send_keys(protocol, &run, reply, &items, &spill, progress)?;
        let theirs = receive_reply(&channel, reply, &spill, progress)?;
        Ok(Some((ours, theirs)))
    })?;
    let ranks = match answer {
        Some((ours, theirs)) => {
            ensure!(
                ours.count == total,
                Busy,
                "by a chance of one in 2^40, a key did not fit the query; run it again"
            );
            look_up(reply, &ours.tags.finish()?, &theirs, &mut session.progress)?
        }
        None => RoaringTreemap::new(),
    };
    Ok(Matches::without_records(ranks, &spill))
}

fn all_items(order: &Order, spill: &SpillBudget) -> Result<Spool<Item>> {
    let mut items = Spool::<Item>::new(spill);
    let mut keys = order.keys();
    while let some @ [_, ..] = &keys.take(1 << 14)?.0[..] {
        spill.check_cancel()?;
        some.iter().try_for_each(|item| items.push(*item))?;
    }
    Ok(items)
}

/// The tag of each of our keys, followed by its rank. The length of a tag depends on the query.
struct OwnTags {
    tags: Sorter<Raw>,
    count: u64,
}

fn send_keys(
    protocol: &dyn OneOff,
    run: &Run,
    reply: Reply,
    items: &Spool<Item>,
    spill: &SpillBudget,
    progress: &mut Progress,
) -> Result<OwnTags> {
    let mut items = items.reader();
    let mut ours = OwnTags { tags: Sorter::new(spill), count: 0 };
    let mut record = Vec::new();
    protocol.ask(run, &mut |count| items.take_items(count), &mut |rank, digest| {
        record.clear();
        record.extend_from_slice(&reply.cut(digest)[..reply.tag_bytes()]);
        record.extend((rank as u32).to_be_bytes());
        ours.tags.push(&record)?;
        ours.count += 1;
        if ours.count.is_multiple_of(TAGS_AT_ONCE as u64) {
            progress.advance(TAGS_AT_ONCE)?;
        }
        Ok(())
    })?;
    Ok(ours)
}

fn receive_reply(
    channel: &dyn Channel,
    reply: Reply,
    spill: &SpillBudget,
    progress: &mut Progress,
) -> Result<Spool<Raw>> {
    progress.stage("receiving", Some(reply.tags));
    let mut messages = Spool::<Raw>::new(spill);
    for count in reply.messages() {
        let message = channel.receive_piece()?;
        ensure!(message.len() <= reply.longest(count), Malformed, "a message of the reply is too long");
        messages.push(&message)?;
        progress.advance(count)?;
    }
    Ok(messages)
}

/// Merges the two sorted lists. This comes after hanging up, since its pace follows our own tags.
fn look_up(
    reply: Reply,
    ours: &Sorted<Raw>,
    theirs: &Spool<Raw>,
    progress: &mut Progress,
) -> Result<RoaringTreemap> {
    let tag_bytes = reply.tag_bytes();
    let mut ours = ours.cursor();
    let mut messages = theirs.reader();
    let mut found = RoaringTreemap::new();
    let mut last_tag = Vec::new();
    progress.stage("looking up", Some(reply.tags));
    for count in reply.messages() {
        let tags = reply.decode(messages.next()?.unwrap_or_default(), count, &last_tag)?;
        last_tag = tags[tags.len() - tag_bytes..].to_vec();
        let mut theirs = tags.chunks(tag_bytes).peekable();
        while let Some(record) = ours.next_if(|record| record[..tag_bytes] <= last_tag[..])? {
            let (tag, rank) = record.split_at(tag_bytes);
            while theirs.next_if(|theirs| *theirs < tag).is_some() {}
            if theirs.peek() == Some(&tag) {
                found.insert(u32::from_be_bytes(first_bytes(rank)).into());
            }
        }
        progress.advance(count)?;
    }
    Ok(found)
}
