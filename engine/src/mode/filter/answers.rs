//! The tags of a source's keys when the query sends other keys: only the new ones, or those of an earlier source.

use psi_core::filter::Fingerprint;
use psi_core::policy::Reveal;
use psi_core::protocol::{Tag, Tagged};
use psi_core::{Result, ensure};
use roaring::RoaringTreemap;

use super::kept::{Answer, KeptAnswers};
use super::lookup::KeyedFingerprint;
use crate::mode::query::exchange::Exchange;
use crate::mode::query::keys::QueryKeys;
use crate::mode::query::order::Order;
use crate::peer::files::sent;
use crate::peer::session::Session;
use crate::peer::{Peer, QueryHeader};
use crate::rows::items::ItemList;
use crate::rows::spill::{Sorted, Sorter, SpillBudget, packed};

pub struct Answers {
    /// With the ranks that their keys have in the source, unless only a count is revealed.
    pub tags: Sorted<KeyedFingerprint>,
    /// The ranks of the source's keys that have no tag.
    pub not_asked: RoaringTreemap,
    /// How many keys the query sent, without its padding.
    pub sent: u64,
}

packed! {
    /// The tag of the key that was sent at a position.
    struct SentTag {
        position: u64,
        fingerprint: Fingerprint,
        record_key: [u8; 32],
    }
}

pub fn gather(session: &mut Session, peer: Peer, tagged: Tagged, keys: &QueryKeys) -> Result<Answers> {
    let context = session.context;
    let spill = context.spill();
    let version = peer.version.clone();
    let kept = peer.remembers.then(|| KeptAnswers::open(session, version.description())).transpose()?;
    let sent = match &kept {
        Some(kept) if !peer.is_already_sent() => kept.unasked(keys, &spill)?,
        _ => sent::load(session)?,
    };
    let total = peer.total_keys(sent.count)?;
    let order = Order::listed(&sent, &peer.blinds, total);
    let exchange = Exchange::new(tagged, &peer.options(&|| context.cancel.check())?, &peer.blinds, &order)?;
    let header = QueryHeader::new(total, peer.requested_input().unwrap_or(keys.digest));
    let sent_tags = exchange.converse(session, peer, header, SentTag::of)?;

    let (mut tags, not_asked) = match &kept {
        Some(kept) => {
            // The padding counts, or the time until a report would tell whether any key was new.
            if total > 0 {
                kept.add(answers_of(&sent, &sent_tags))?;
            }
            let mut answers = kept.answers()?;
            tags_of(keys, || answers.next(), &spill)?
        }
        None => tags_of(keys, answers_of(&sent, &sent_tags), &spill)?,
    };
    ensure!(
        not_asked.is_empty() || not_asked.len() < keys.count,
        BadData,
        "the source has changed since the request was made, and has none of the keys that were asked; run it on the \
         same rows with the same options, or make a new request"
    );
    if version.parameters().reveal != Reveal::Matches {
        tags = every_tag(&sent_tags, &spill)?;
    }
    Ok(Answers { tags, not_asked, sent: sent.count })
}

/// Gives each item that was sent with its tag, in order. The padding's tags are left out.
fn answers_of<'a>(
    sent: &'a ItemList,
    tags: &'a Sorted<SentTag>,
) -> impl FnMut() -> Result<Option<Answer>> + 'a {
    let mut items = sent.items.reader();
    let mut tags = tags.cursor();
    move || {
        let both = items.next()?.zip(tags.next()?);
        Ok(both.map(|(item, SentTag { fingerprint, record_key, .. })| Answer {
            item,
            fingerprint,
            record_key,
        }))
    }
}

/// The tags of those keys that have an answer, and the ranks of the others.
fn tags_of(
    keys: &QueryKeys,
    mut next_answer: impl FnMut() -> Result<Option<Answer>>,
    spill: &SpillBudget,
) -> Result<(Sorted<KeyedFingerprint>, RoaringTreemap)> {
    let mut tags = Sorter::<KeyedFingerprint>::new(spill);
    let mut not_asked = RoaringTreemap::new();
    let mut answer = next_answer()?;
    keys.each_distinct(|rank, item| {
        while answer.is_some_and(|answer| answer.item < item) {
            answer = next_answer()?;
        }
        match answer.filter(|answer| answer.item == item) {
            Some(Answer { fingerprint, record_key, .. }) => {
                tags.push(KeyedFingerprint { fingerprint, rank, record_key })?
            }
            None => _ = not_asked.insert(rank),
        }
        Ok(())
    })?;
    Ok((tags.finish()?, not_asked))
}

/// A count's tags belong to no key in particular, so none can be left out.
fn every_tag(sent_tags: &Sorted<SentTag>, spill: &SpillBudget) -> Result<Sorted<KeyedFingerprint>> {
    let mut tags = Sorter::<KeyedFingerprint>::new(spill);
    let mut sent_tags = sent_tags.cursor();
    while let Some(SentTag { position, fingerprint, record_key }) = sent_tags.next()? {
        tags.push(KeyedFingerprint { fingerprint, rank: position, record_key })?;
    }
    tags.finish()
}

impl SentTag {
    fn of(tag: &Tag, position: u64) -> Self {
        Self { position, fingerprint: tag.fingerprint(), record_key: *tag.record_key().expose() }
    }
}
