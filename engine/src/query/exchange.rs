//! Blinded keys out and evaluated ones back, with many batches in flight.

use std::time::Duration;

use psi_connectors::{Link, WINDOW};
use psi_core::manifest::Description;
use psi_core::protocol::{Options, Protocol, Querier, Reveal, Tag};
use psi_core::secret::Secret;
use psi_core::{Cancel, Result};
use rayon::prelude::*;
use zeroize::Zeroizing;

use super::order::{Keys, Order};
use crate::progress::Progress;
use crate::spill::{Room, Sorted, Sorter};
use crate::talk::Talk;
use crate::watch::Watched;

pub struct Exchange<'a> {
    querier: Box<dyn Querier>,
    cancel: &'a Cancel,
    reveal: Reveal,
    batch_keys: usize,
    unsent: Keys<'a>,
    unanswered: Keys<'a>,
    sent: u64,
}

/// Makes the record that a tag is looked up by, given its key's rank.
pub type Recorder = fn(&Tag, u64) -> Zeroizing<Vec<u8>>;

impl<'a> Exchange<'a> {
    /// `blinds` is fresh for each query, unless the protocol has the querier keep a mask.
    pub fn new(
        description: &Description,
        blinds: &Secret,
        order: &'a Order,
        cancel: &'a Cancel,
    ) -> Result<Self> {
        let (tagged, parameters) =
            (Protocol::named(&description.protocol)?.tagged()?, &description.parameters);
        let querier = tagged.querier(blinds, &Options::of(parameters, &|| cancel.check()))?;
        let (reveal, batch_keys) = (parameters.reveal, tagged.batch_keys);
        Ok(Self {
            querier,
            cancel,
            reveal,
            batch_keys,
            unsent: order.keys(),
            unanswered: order.keys(),
            sent: 0,
        })
    }

    /// Comes first, if the query has any key.
    pub fn meet(&mut self, link: &mut dyn Link, timeout: Duration) -> Result<()> {
        self.querier.meet(&Talk::new(&mut Watched::new(link, &|| Ok(()), 0, timeout), self.cancel, None))
    }

    /// Sends the next batch, and says how many keys that had.
    pub fn send(&mut self, link: &mut dyn Link) -> Result<usize> {
        let (batch, _) = self.unsent.take(self.batch_keys)?;
        if !batch.is_empty() {
            link.send(&self.querier.blind(self.sent, &batch)?)?;
            self.sent += 1;
        }
        Ok(batch.len())
    }

    /// For a response to what an earlier call sent.
    pub fn already_sent(mut self) -> Result<Self> {
        while !self.unsent.take(self.batch_keys)?.0.is_empty() {
            self.sent += 1;
        }
        Ok(self)
    }

    /// Sends the rest, and gives a record for each key.
    pub fn finish(
        mut self,
        link: &mut dyn Link,
        recorder: Recorder,
        room: &Room,
        progress: &mut Progress,
    ) -> Result<Sorted> {
        // A publisher that sorts the whole answer says nothing until it has every key.
        let window = if self.reveal == Reveal::Matches { WINDOW as u64 } else { u64::MAX };
        let mut records = Sorter::new(room);
        for answered in 0.. {
            while self.sent - answered < window && self.send(link)? > 0 {}
            if answered == self.sent {
                break;
            }
            let (batch, ranks) = self.unanswered.take(self.batch_keys)?;
            let tags = self.querier.finalize(answered, &batch, &link.receive()?)?;
            let made: Vec<_> = tags.par_iter().zip(ranks).map(|(tag, rank)| recorder(tag, rank)).collect();
            made.iter().try_for_each(|record| records.push(&[record]))?;
            progress.advance(batch.len())?;
        }
        records.finish()
    }
}
