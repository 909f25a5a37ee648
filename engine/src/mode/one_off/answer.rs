//! Answering a query whose protocol has no filter: tag every key of the dataset, and send the tags sorted.

use psi_core::channel::Channel;
use psi_core::crypto::secret::Key;
use psi_core::key::Side;
use psi_core::protocol::one_off::{self, OneOff, Reply, Run, Sizes};
use psi_core::{Digest, Result, ensure};

use crate::mode::answering::Answering;
use crate::peer::metered::metered;
use crate::rows::spill::{Raw, Sorted, Sorter};
use crate::state::archive::Archive;
use crate::state::audit::Entry;
use crate::system::memory::plausible;

const TAGS_AT_ONCE: usize = 1 << 14;

/// Sends every message but the last, and returns that.
pub fn answer(
    query: &Answering,
    protocol: &dyn OneOff,
    entry: &mut Entry,
    channel: &dyn Channel,
) -> Result<Vec<u8>> {
    let keys = query.keys;
    let parameters = query.parameters_of(query.manifest)?;
    let sizes = Sizes { publisher: parameters.keys, querier: plausible(keys) };
    let lease = query.lease_memory(protocol.memory(sizes, Side::Publisher))?;
    let fits = keys == 0 || (protocol.min_keys()..=protocol.max_keys()).contains(&keys);
    ensure!(fits, Malformed, "the protocol takes no query of {keys} keys");
    let mut members = Archive::open_ledger(query.db, query.dataset, query.manifest, &query.secret()?)?;

    let (mut permit, mut progress) = query.charge(entry)?;
    if keys == 0 || sizes.publisher == 0 {
        return Ok(Vec::new());
    }
    let reply = protocol.reply(sizes, parameters.fpr);
    progress.stage("answering", Some(reply.tags));
    metered(channel, query.resources.pool, entry, |channel| {
        channel.send(&[])?;
        let mut tags = Sorter::<Raw>::new(&query.resources.spill);
        let mut next_members = |count| members.items(count, || channel.keep_alive());
        let mut keep_tags = |digests: &[Digest], _: &[u32]| {
            for digests in digests.chunks(TAGS_AT_ONCE) {
                digests.iter().try_for_each(|digest| tags.push(&reply.cut(digest)[..reply.tag_bytes()]))?;
                progress.advance(digests.len())?;
                channel.keep_alive()?;
            }
            Ok(())
        };
        let run = Run {
            channel,
            sizes,
            secret: Key::random()?,
            scratch: &query.resources.spill,
            spare_bytes: lease.spare_bytes,
        };
        one_off::answer(protocol, &run, &mut permit, &mut next_members, &mut keep_tags)?;
        drop(lease);
        send_reply(channel, reply, &tags.finish()?)
    })
}

fn send_reply(channel: &dyn Channel, reply: Reply, tags: &Sorted<Raw>) -> Result<Vec<u8>> {
    let mut tags = tags.cursor();
    let mut message = Vec::new();
    for count in reply.messages() {
        channel.send_pieces(&message)?;
        let mut some = Vec::with_capacity(count * reply.tag_bytes());
        for _ in 0..count {
            some.extend_from_slice(tags.next()?.unwrap_or_default());
        }
        message = reply.encode(&some);
    }
    Ok(message)
}
