//! Answering a query whose protocol has no filter: tag every key of the dataset, and send the tags sorted.

use psi_core::channel::{Channel, PIECE_BYTES};
use psi_core::crypto::secret::Key;
use psi_core::dataset::share::Cut;
use psi_core::key::Side;
use psi_core::protocol::one_off::{self, OneOff, Reply, ReplyRecords, Run, Sizes};
use psi_core::{Digest, Result, ensure, error};

use crate::mode::answering::Answering;
use crate::peer::metered::metered;
use crate::rows::spill::{Raw, Sorted, Sorter, packed};
use crate::state::archive::Archive;
use crate::state::audit::Entry;
use crate::state::own_copy::OwnCopy;
use crate::system::memory::plausible;

const TAGS_AT_ONCE: usize = 1 << 14;

packed! {
    /// The whole tag of the key at a position of the ledger.
    struct PlacedTag {
        position: u32,
        tag: [u8; 32],
    }
}

/// Sends every message but the last, and returns that.
pub fn answer(
    query: &Answering,
    protocol: &dyn OneOff,
    entry: &mut Entry,
    channel: &dyn Channel,
) -> Result<Vec<u8>> {
    let keys = query.keys;
    let spill = &query.resources.spill;
    let parameters = query.parameters_of(query.manifest)?;
    let records = parameters.form.reply_records().filter(|_| query.wants_records);
    let sizes = Sizes { publisher: parameters.keys, querier: plausible(keys) };
    let lease = query.lease_memory(protocol.memory(sizes, Side::Publisher))?;
    let fits = keys == 0 || (protocol.min_keys()..=protocol.max_keys()).contains(&keys);
    ensure!(fits, Malformed, "the protocol takes no query of {keys} keys");
    let mut members = Archive::open_ledger(query.db, query.dataset, query.own_manifest, &query.secret()?)?;

    let (mut permit, mut progress) = query.charge(entry)?;
    if keys == 0 || sizes.publisher == 0 {
        return Ok(Vec::new());
    }
    let reply = protocol.reply(sizes, parameters.fpr);
    progress.stage("answering", Some(reply.tags));
    metered(channel, query.resources.pool, entry, |channel| {
        channel.send(&[])?;
        let mut entries = Sorter::<Raw>::new(spill);
        let mut placed = Sorter::<PlacedTag>::new(spill);
        let mut next_members = |count| members.items(count, || channel.keep_alive());
        let mut keep_tags = |tags: &[Digest], positions: &[u32]| {
            for (at, tag) in tags.iter().enumerate() {
                match positions.get(at).filter(|_| records.is_some()) {
                    Some(&position) => placed.push(PlacedTag { position, tag: tag.0 })?,
                    None => entries.push(&reply.cut(tag)[..reply.tag_bytes()])?,
                }
                if at.is_multiple_of(TAGS_AT_ONCE) {
                    progress.advance(TAGS_AT_ONCE.min(tags.len() - at))?;
                    channel.keep_alive()?;
                }
            }
            Ok(())
        };
        let run =
            Run { channel, sizes, secret: Key::random()?, scratch: spill, spare_bytes: lease.spare_bytes };
        one_off::answer(protocol, &run, &mut permit, &mut next_members, &mut keep_tags)?;
        drop(lease);
        if let Some(records) = records {
            let cut = Cut::new(&query.dataset.recipe.share, &parameters.share);
            let mut own_copy = OwnCopy::open(query.db, query.dataset, query.own_manifest, &query.secret()?)?;
            let placed = placed.finish_with(&|| channel.keep_alive())?;
            let mut placed = placed.cursor();
            while let Some(PlacedTag { position, tag }) = placed.next()? {
                let own = own_copy.next()?.ok_or_else(|| error!(Internal, "a tag has no key"))?;
                let sealed = records.seal(&ReplyRecords::key(&Digest(tag)), &cut.of(&own.record)?)?;
                entries.push(&[&reply.cut(&Digest(tag))[..reply.tag_bytes()], &sealed].concat())?;
                if (position as usize).is_multiple_of(TAGS_AT_ONCE) {
                    channel.keep_alive()?;
                }
            }
        }
        let entries = entries.finish_with(&|| channel.keep_alive())?;
        send_reply(channel, reply, records, &entries)
    })
}

/// An entry is a tag, and then its sealed record if there are any. Each message of tags is followed by its records.
fn send_reply(
    channel: &dyn Channel,
    reply: Reply,
    records: Option<ReplyRecords>,
    entries: &Sorted<Raw>,
) -> Result<Vec<u8>> {
    let mut for_tags = entries.cursor();
    let mut for_records = entries.cursor();
    let mut last = Vec::new();
    let mut send = |message| channel.send_pieces(&std::mem::replace(&mut last, message));
    for count in reply.messages() {
        let mut tags = Vec::with_capacity(count * reply.tag_bytes());
        for _ in 0..count {
            tags.extend_from_slice(for_tags.next()?.map_or(&[], |entry| &entry[..reply.tag_bytes()]));
        }
        send(reply.encode(&tags))?;
        for records_in_piece in records.into_iter().flat_map(|records| super::pieces(records, count)) {
            let mut piece = Vec::with_capacity(PIECE_BYTES);
            for _ in 0..records_in_piece {
                piece.extend_from_slice(for_records.next()?.map_or(&[], |entry| &entry[reply.tag_bytes()..]));
            }
            send(piece)?;
        }
    }
    Ok(last)
}
