//! Blinded keys out and evaluated ones back, with many batches in flight.

use psi_connectors::{Link, WINDOW};
use psi_core::Result;
use psi_core::manifest::Description;
use psi_core::protocol::{Protocol, Querier, Reveal};
use psi_core::secret::Secret;
use rayon::prelude::*;

use crate::keys::Distinct;
use crate::progress::Progress;
use crate::spill::{Room, Sorted, Sorter};

/// Pending requests depend on this: their blinds are drawn again, batch by batch, when the response comes.
const BATCH_KEYS: usize = 4096;

pub struct Exchange<'a> {
    querier: Box<dyn Querier>,
    reveal: Reveal,
    unsent: Distinct<'a>,
    unanswered: Distinct<'a>,
    sent: u64,
}

impl<'a> Exchange<'a> {
    /// `blinds` is fresh for each query.
    pub fn new(description: &Description, blinds: &Secret, items: &'a Sorted) -> Result<Self> {
        let reveal = description.parameters.reveal;
        let querier = (Protocol::named(&description.protocol)?.querier)(blinds, reveal)?;
        Ok(Self { querier, reveal, unsent: Distinct::of(items), unanswered: Distinct::of(items), sent: 0 })
    }

    /// Sends the next batch, and says how many keys that had.
    pub fn send(&mut self, link: &mut dyn Link) -> Result<usize> {
        let batch = self.unsent.take(BATCH_KEYS)?;
        if !batch.is_empty() {
            link.send(&self.querier.blind(self.sent, &batch)?)?;
            self.sent += 1;
        }
        Ok(batch.len())
    }

    /// For a response to what an earlier call sent.
    pub fn already_sent(mut self) -> Result<Self> {
        while !self.unsent.take(BATCH_KEYS)?.is_empty() {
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
            let batch = self.unanswered.take(BATCH_KEYS)?;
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
