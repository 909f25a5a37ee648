//! Blinded keys out and evaluated ones back, with many batches in flight.

use psi_connectors::{Link, WINDOW};
use psi_core::key::Item;
use psi_core::manifest::Description;
use psi_core::protocol::{Options, Protocol, Querier, Reveal};
use psi_core::secret::{Key, Secret};
use psi_core::{Cancel, Digest, Result, ensure, labels};
use rayon::prelude::*;

use crate::Call;
use crate::keys::Distinct;
use crate::progress::Progress;
use crate::spill::{Room, Sorted, Sorter};
use crate::talk::Talk;

pub struct Exchange<'a> {
    querier: Box<dyn Querier>,
    cancel: &'a Cancel,
    reveal: Reveal,
    unsent: Keys<'a>,
    unanswered: Keys<'a>,
    sent: u64,
}

impl<'a> Exchange<'a> {
    /// `blinds` is fresh for each query, unless the protocol has the querier keep a mask.
    pub fn new(
        description: &Description,
        blinds: &Secret,
        items: &'a Sorted,
        padding: Padding,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let (tagged, parameters) =
            (Protocol::named(&description.protocol)?.tagged()?, &description.parameters);
        let querier = (tagged.querier)(blinds, &Options::of(parameters, &|| cancel.check()))?;
        let keys = || Keys { own: Distinct::of(items), padding: padding.clone(), batch: tagged.batch_keys };
        Ok(Self { querier, cancel, reveal: parameters.reveal, unsent: keys(), unanswered: keys(), sent: 0 })
    }

    /// Comes first, if the query has any key.
    pub fn meet(&mut self, link: &mut dyn Link) -> Result<()> {
        self.querier.meet(&Talk::new(link, self.cancel, None))
    }

    /// Sends the next batch, and says how many keys that had.
    pub fn send(&mut self, link: &mut dyn Link) -> Result<usize> {
        let batch = self.unsent.next_batch()?;
        if !batch.is_empty() {
            link.send(&self.querier.blind(self.sent, &batch)?)?;
            self.sent += 1;
        }
        Ok(batch.len())
    }

    /// For a response to what an earlier call sent.
    pub fn already_sent(mut self) -> Result<Self> {
        while !self.unsent.next_batch()?.is_empty() {
            self.sent += 1;
        }
        Ok(self)
    }

    /// Sends the rest, and gives each distinct item's fingerprint, its rank and, `with_records`, its record's key.
    pub fn finish(
        mut self,
        link: &mut dyn Link,
        with_records: bool,
        room: &Room,
        progress: &mut Progress,
    ) -> Result<Sorted> {
        // A publisher that sorts the whole answer says nothing until it has every key.
        let window = if self.reveal == Reveal::Matches { WINDOW as u64 } else { u64::MAX };
        let (mut tags, mut ranks) = (Sorter::new(room), 0u64..);
        for answered in 0.. {
            while self.sent - answered < window && self.send(link)? > 0 {}
            if answered == self.sent {
                break;
            }
            let batch = self.unanswered.next_batch()?;
            let finalized = self.querier.finalize(answered, &batch, &link.receive()?)?;
            let derived =
                finalized.par_iter().map(|tag| (tag.fingerprint(), with_records.then(|| tag.record_key())));
            for ((fingerprint, key), rank) in derived.collect::<Vec<_>>().iter().zip(&mut ranks) {
                let key = key.as_ref().map_or(&[][..], |key| key.expose());
                tags.push(&[&fingerprint.to_be_bytes(), &rank.to_be_bytes(), key])?;
            }
            progress.advance(batch.len())?;
        }
        tags.finish()
    }
}

/// A query's own keys, and then its padding.
struct Keys<'a> {
    own: Distinct<'a>,
    padding: Padding,
    batch: usize,
}

impl Keys<'_> {
    fn next_batch(&mut self) -> Result<Vec<Item>> {
        let mut batch = self.own.take(self.batch)?;
        batch.extend(self.padding.by_ref().take(self.batch - batch.len()));
        Ok(batch)
    }
}

/// Random keys that match nothing. Once masked, nobody can tell them from real ones.
#[derive(Clone)]
pub struct Padding {
    key: Key,
    left: u64,
}

impl Padding {
    pub fn new(blinds: &Secret, count: u64) -> Self {
        Self { key: blinds.derive(labels::PADDING), left: count }
    }

    /// How many keys a call with `keys` of its own is to send.
    pub fn total(call: &Call, keys: u64) -> Result<u64> {
        let total = call.count("pad_to")?.unwrap_or(keys);
        ensure!(keys <= total, BadData, "the source has {keys} keys, more than pad_to ({total}); raise it");
        Ok(total)
    }

    pub fn len(&self) -> u64 {
        self.left
    }
}

impl Iterator for Padding {
    type Item = Item;

    fn next(&mut self) -> Option<Item> {
        self.left = self.left.checked_sub(1)?;
        Some(Digest::of_all(&[self.key.expose(), &self.left.to_le_bytes()]).0)
    }
}
