//! Asking by a protocol that has no filter: the publisher's tags come with the answer.

use psi_core::channel::Channel;
use psi_core::crypto::secret::Key;
use psi_core::key::Side;
use psi_core::protocol::one_off::{OneOff, Reply, ReplyRecords, Run, Sizes};
use psi_core::{Result, ensure};
use roaring::RoaringTreemap;

use super::look_up::{Received, look_up};
use crate::mode::query::keys::QueryKeys;
use crate::mode::query::matches::{Matches, Wanted};
use crate::mode::query::order::Order;
use crate::peer::deadline::{BYTES_AS_SLOW_AS_A_KEY, Deadline};
use crate::peer::session::Session;
use crate::peer::{Peer, QueryHeader};
use crate::rows::spill::{Field, Raw, Sorter, SpillBudget, Spool};
use crate::state::progress::Progress;
use crate::system::memory::{Allowance, plausible};

/// How many tags are kept between two reports of progress.
const TAGS_AT_ONCE: usize = 1024;

/// The records that [`look_up`] takes.
struct OwnTags {
    records: Sorter<Raw>,
    count: u64,
    with_record_keys: bool,
}

pub fn ask(
    session: &mut Session,
    peer: Peer,
    protocol: &dyn OneOff,
    keys: &QueryKeys,
    wanted: Wanted,
) -> Result<Matches> {
    let context = session.context;
    let spill = context.spill();
    let version = peer.version.clone();
    let parameters = version.parameters();
    let records = parameters.form.reply_records().filter(|_| wanted == Wanted::KeysAndRecords);
    let total = match peer.total_keys(keys.count)? {
        0 => 0,
        total => total.max(protocol.min_keys()),
    };
    let sizes = Sizes { publisher: parameters.keys, querier: plausible(total) };
    let reply = protocol.reply(sizes, parameters.fpr);
    let allowance = Allowance::new(&context.db.settings);
    let lease =
        allowance.lease(version.description().protocol()?, total, protocol.memory(sizes, Side::Querier))?;
    ensure!(
        total <= protocol.max_keys(),
        BadData,
        "{total} keys are too many for this protocol; use protocol 'oprf'"
    );
    let order = Order::ranked(keys, &peer.blinds, total);
    // Padding is made before the query opens, since the time that it takes would tell it from the keys.
    let padded = (total > keys.count).then(|| order.to_list(&spill)).transpose()?;
    let order = padded.as_ref().map_or(order, |list| Order::listed(list, &peer.blinds, total));

    let mut ours = OwnTags { records: Sorter::new(&spill), count: 0, with_record_keys: records.is_some() };
    let header = QueryHeader { wants_records: records.is_some(), ..QueryHeader::new(total, keys.digest) };
    let theirs = peer.converse(session, header, |channel, progress| {
        if sizes.publisher == 0 || total == 0 {
            return Ok(None);
        }
        let record_bytes = records.map_or(0, |records| records.sealed_bytes() as u64);
        let work = total + sizes.publisher * (1 + record_bytes / BYTES_AS_SLOW_AS_A_KEY);
        let channel = Deadline::new(channel, work, context.db.settings.timeout);
        let secret = Key::random()?;
        let run = Run { channel: &channel, sizes, secret, scratch: &spill, spare_bytes: lease.spare_bytes };
        send_keys(protocol, &run, reply, &order, &mut ours, progress)?;
        receive_reply(&channel, reply, records, &spill, progress).map(Some)
    })?;
    let Some(theirs) = theirs else { return Ok(Matches::without_records(RoaringTreemap::new(), &spill)) };
    ensure!(
        ours.count == total,
        Busy,
        "by a chance of one in 2^40, a key did not fit the query; run it again"
    );
    look_up(reply, &ours.records.finish()?, &theirs, &parameters.share, &spill, &mut session.progress)
}

fn send_keys(
    protocol: &dyn OneOff,
    run: &Run,
    reply: Reply,
    order: &Order,
    ours: &mut OwnTags,
    progress: &mut Progress,
) -> Result<()> {
    let mut items = order.keys();
    let mut record = Vec::new();
    protocol.ask(run, &mut |count| Ok(items.take(count)?.0), &mut |rank, tag| {
        record.clear();
        record.extend_from_slice(&reply.cut(tag)[..reply.tag_bytes()]);
        (rank as u32).write(&mut record);
        if ours.with_record_keys {
            record.extend_from_slice(ReplyRecords::key(tag).expose());
        }
        ours.records.push(&record)?;
        ours.count += 1;
        if ours.count.is_multiple_of(TAGS_AT_ONCE as u64) {
            progress.advance(TAGS_AT_ONCE)?;
        }
        Ok(())
    })
}

fn receive_reply(
    channel: &dyn Channel,
    reply: Reply,
    records: Option<ReplyRecords>,
    spill: &SpillBudget,
    progress: &mut Progress,
) -> Result<Received> {
    progress.stage("receiving", Some(reply.tags));
    let mut received =
        Received { tag_messages: Spool::new(spill), records: records.map(|_| Spool::new(spill)) };
    for count in reply.messages() {
        let message = channel.receive_piece()?;
        ensure!(message.len() <= reply.longest(count), Malformed, "a message of the reply is too long");
        received.tag_messages.push(&message)?;
        if let (Some(records), Some(sealed)) = (records, &mut received.records) {
            for records_in_piece in super::pieces(records, count) {
                let piece =
                    channel.receive_exactly(records_in_piece * records.sealed_bytes(), "the records")?;
                piece.chunks(records.sealed_bytes()).try_for_each(|record| sealed.push(record))?;
            }
        }
        progress.advance(count)?;
    }
    Ok(received)
}
