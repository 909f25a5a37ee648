//! Merging our tags with the publisher's. This comes after hanging up, since its pace follows our own tags.

use psi_core::Result;
use psi_core::crypto::secret::Key;
use psi_core::dataset::share;
use psi_core::protocol::one_off::{Reply, ReplyRecords};
use roaring::RoaringTreemap;

use crate::mode::query::matches::{Matches, RankedRecord};
use crate::rows::spill::{Field, Raw, Sorted, Sorter, SpillBudget, Spool};
use crate::state::progress::Progress;

/// The reply as it came.
pub struct Received {
    pub tag_messages: Spool<Raw>,
    /// A sealed record for each tag, if they were asked for.
    pub records: Option<Spool<Raw>>,
}

/// Each of `ours` is a tag, its key's rank, and the key of its record if there are records.
pub fn look_up(
    reply: Reply,
    ours: &Sorted<Raw>,
    theirs: &Received,
    shared_names: &[String],
    spill: &SpillBudget,
    progress: &mut Progress,
) -> Result<Matches> {
    let mut ranks = RoaringTreemap::new();
    let mut opened = Sorter::<RankedRecord>::new(spill);
    let mut sealed = theirs.records.as_ref().map(Spool::reader);
    let mut next_position = 0;
    let mut current = Vec::new();
    each_common_tag(reply, ours, &theirs.tag_messages, progress, |position, mut rest| {
        let rank = u64::from(u32::read(&mut rest));
        if let Some(sealed) = &mut sealed {
            while next_position <= position {
                sealed.next()?.unwrap_or_default().clone_into(&mut current);
                next_position += 1;
            }
            // One that does not open is no match, and no error.
            let record = ReplyRecords::open(&Key::new(Field::read(&mut rest)), &current);
            let Some(record) = record.filter(|record| share::is_record(shared_names, record)) else {
                return Ok(());
            };
            opened.push(RankedRecord { rank, record: &record })?;
        }
        ranks.insert(rank);
        Ok(())
    })?;
    Ok(Matches::new(ranks, opened.finish()?))
}

/// Gives the position of the publisher's first tag that equals one of ours, and what follows ours in its record.
fn each_common_tag(
    reply: Reply,
    ours: &Sorted<Raw>,
    messages: &Spool<Raw>,
    progress: &mut Progress,
    mut each: impl FnMut(u64, &[u8]) -> Result<()>,
) -> Result<()> {
    let tag_bytes = reply.tag_bytes();
    let mut ours = ours.cursor();
    let mut messages = messages.reader();
    let mut last_tag = Vec::new();
    let mut first_position = 0;
    progress.stage("looking up", Some(reply.tags));
    for count in reply.messages() {
        let tags = reply.decode(messages.next()?.unwrap_or_default(), count, &last_tag)?;
        last_tag = tags[tags.len() - tag_bytes..].to_vec();
        let mut theirs = (first_position..).zip(tags.chunks(tag_bytes)).peekable();
        while let Some(record) = ours.next_if(|record| record[..tag_bytes] <= last_tag[..])? {
            let (tag, rest) = record.split_at(tag_bytes);
            while theirs.next_if(|(_, theirs)| *theirs < tag).is_some() {}
            if let Some((position, _)) = theirs.peek().filter(|(_, theirs)| *theirs == tag) {
                each(*position, rest)?;
            }
        }
        first_position += count as u64;
        progress.advance(count)?;
    }
    Ok(())
}
