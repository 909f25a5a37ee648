//! Blinded keys out and evaluated ones back, under a protocol with lasting tags.

use psi_connectors::WINDOW;
use psi_core::Result;
use psi_core::channel::Channel;
use psi_core::crypto::secret::Secret;
use psi_core::key::Item;
use psi_core::policy::Reveal;
use psi_core::protocol::{Options, Querier, Tag, Tagged};
use rayon::prelude::*;

use super::order::{Keys, Order};
use crate::peer::deadline::Deadline;
use crate::peer::session::Session;
use crate::peer::window::{Requests, exchange_all};
use crate::peer::{Peer, QueryHeader};
use crate::rows::spill::{Packed, Sorted, Sorter};
use crate::state::progress::Progress;

pub struct Exchange<'a> {
    querier: Box<dyn Querier>,
    reveal: Reveal,
    batch_keys: usize,
    unsent: Keys<'a>,
    unanswered: Keys<'a>,
    batches_sent: u64,
    batches_answered: u64,
}

/// Makes the record that a tag is looked up by, given its key's rank.
pub type Recorder<R> = fn(&Tag, u64) -> R;

/// An exchange that keeps a record of each tag.
struct Recording<'a, 'b, R> {
    exchange: Exchange<'a>,
    is_already_sent: bool,
    recorder: Recorder<R>,
    records: Sorter<R>,
    progress: &'b mut Progress,
}

impl<'a> Exchange<'a> {
    /// `blinds` is fresh for each query, unless the protocol has the querier keep a mask.
    pub fn new(tagged: Tagged, options: &Options, blinds: &Secret, order: &'a Order) -> Result<Self> {
        Ok(Self {
            querier: tagged.querier(blinds, options)?,
            reveal: options.reveal,
            batch_keys: tagged.batch_keys,
            unsent: order.keys(),
            unanswered: order.keys(),
            batches_sent: 0,
            batches_answered: 0,
        })
    }

    /// Sends every message and waits for no answer, as a request by files does.
    pub fn send_all(mut self, channel: &dyn Channel, progress: &mut Progress) -> Result<()> {
        while let items @ [_, ..] = &self.unsent.take(self.batch_keys)?.0[..] {
            channel.send(&self.blind(items)?)?;
            progress.advance(items.len())?;
        }
        Ok(())
    }

    /// Has the peer evaluate every key, and gives a record of each key's tag.
    pub fn converse<R>(
        mut self,
        session: &mut Session,
        peer: Peer,
        header: QueryHeader,
        recorder: Recorder<R>,
    ) -> Result<Sorted<R>>
    where
        R: for<'r> Packed<Unpacked<'r> = R> + Copy + Send,
    {
        let context = session.context;
        let has_keys = header.keys > 0;
        let is_already_sent = peer.is_already_sent();
        // A publisher that sorts the whole answer says nothing until it has every key.
        let window = if self.reveal == Reveal::Matches { WINDOW } else { usize::MAX };
        let records = peer.converse(session, header, |channel, progress| {
            if has_keys {
                self.querier.handshake(&Deadline::new(channel, 0, context.db.settings.timeout))?;
            }
            let records = Sorter::new(&context.spill());
            let mut recording = Recording { exchange: self, is_already_sent, recorder, records, progress };
            exchange_all(channel, window, &mut recording)?;
            Ok(recording.records)
        })?;
        records.finish()
    }

    fn blind(&mut self, items: &[Item]) -> Result<Vec<u8>> {
        self.batches_sent += 1;
        self.querier.blind(self.batches_sent - 1, items)
    }
}

impl<R> Requests for Recording<'_, '_, R>
where
    R: for<'r> Packed<Unpacked<'r> = R> + Copy + Send,
{
    fn next_request(&mut self) -> Result<Option<Vec<u8>>> {
        let (items, _) = self.exchange.unsent.take(self.exchange.batch_keys)?;
        if items.is_empty() {
            return Ok(None);
        }
        // An empty message stands in for one that went out as a file.
        let request = if self.is_already_sent { Vec::new() } else { self.exchange.blind(&items)? };
        Ok(Some(request))
    }

    fn take_answer(&mut self, answer: &[u8]) -> Result<()> {
        let Self { exchange, recorder, records, progress, .. } = self;
        let (items, ranks) = exchange.unanswered.take(exchange.batch_keys)?;
        let tags = exchange.querier.finalize(exchange.batches_answered, &items, answer)?;
        exchange.batches_answered += 1;
        let made: Vec<R> = tags.par_iter().zip(ranks).map(|(tag, rank)| recorder(tag, rank)).collect();
        made.into_iter().try_for_each(|record| records.push(record))?;
        progress.advance(items.len())
    }
}
