//! The course of every stage: the querier sends batches of choices ahead, and the publisher answers each in turn.
//!
//! Within a stage no choice depends on an answer, so a stage takes one round trip however many batches it has.

use std::collections::VecDeque;

use super::statement::shape::Shape;
use crate::channel::Channel;
use crate::crypto::ot::batch::{self, Blocks};
use crate::crypto::ot::extension::{Receiver, Sender};
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::scratch::{InMemory, Scratch, Shelf};
use crate::{Result, Tick};

/// A batch's request and its answer each have about this size, which gives several threads work.
pub const BATCH_BYTES: usize = 4_000_000;

/// A channel takes this many messages without waiting for the other side.
pub const MAX_WINDOW: usize = 32;

/// A message that is under way is held with its transfers.
pub const BYTES_IN_FLIGHT: u64 = 2 << 20;

/// All that one side has for one query.
pub struct Run<'a> {
    pub shape: Shape<'a>,
    pub channel: &'a dyn Channel,
    pub scratch: &'a dyn Scratch,
    /// Memory beyond the least that the query needs.
    pub spare_bytes: u64,
    /// The querier's must send nothing, or the publisher would see the pace of its work.
    pub tick: Tick<'a>,
}

/// The blocks of transfers that a batch's request has, and the bytes of its answer.
#[derive(Clone, Copy)]
pub struct Size {
    pub blocks: usize,
    pub answer_bytes: usize,
}

/// A side's end of the transfers, with what both sides have agreed on.
pub struct Link<'a, T> {
    pub run: &'a Run<'a>,
    /// Known to both sides, and chosen by neither alone.
    pub seed: Key,
    pub transfers: T,
}

/// The querier's part in a stage.
pub trait Stage: Send {
    type Batch: Sync;

    fn size(batch: &Self::Batch) -> Size;

    /// A number for each block.
    fn choose(&mut self, batch: &Self::Batch) -> Result<Wiped<u128>>;

    /// It must neither fail nor branch on what `answer` holds.
    fn take(&mut self, batch: &Self::Batch, choices: &[u128], blocks: &Blocks, answer: &[u8]) -> Result<()>;
}

impl Run<'_> {
    /// Room for this side's share of each bin's value.
    pub fn shares(&self) -> Result<Box<dyn Shelf>> {
        let bytes = self.shares_bytes();
        if bytes <= self.spare_bytes { InMemory.shelf(bytes) } else { self.scratch.shelf(bytes) }
    }

    /// The spare memory that the shares leave.
    pub fn bytes_for_speed(&self) -> u64 {
        self.spare_bytes.checked_sub(self.shares_bytes()).unwrap_or(self.spare_bytes)
    }

    fn shares_bytes(&self) -> u64 {
        (self.shape.bins() * self.shape.stride()) as u64
    }
}

impl Link<'_, Sender> {
    /// Receives a batch's request, checks it, and sends the answer that `fill` writes.
    pub fn answer(
        &mut self,
        size: Size,
        fill: impl FnOnce(&Blocks, &mut [u8]) -> Result<()> + Send,
    ) -> Result<()> {
        let channel = self.run.channel;
        let messages = (0..batch::messages_for(size.blocks)).map(|_| channel.receive_piece());
        let messages = messages.collect::<Result<Vec<_>>>()?;
        let mut answer = vec![0; size.answer_bytes];
        channel.compute(|| {
            let blocks = batch::accept(&mut self.transfers, &messages, size.blocks)?;
            drop(messages);
            fill(&blocks, &mut answer)
        })?;
        (self.run.tick)()?;
        channel.send_pieces(&answer)
    }
}

impl Link<'_, Receiver> {
    pub fn ask_all<S: Stage>(&mut self, stage: &mut S, batches: &[S::Batch]) -> Result<()> {
        let channel = self.run.channel;
        let window = MAX_WINDOW.min((self.run.bytes_for_speed() / BYTES_IN_FLIGHT) as usize);
        let messages_of = |batch: &S::Batch| batch::messages_for(S::size(batch).blocks);
        let mut unsent = batches.iter().peekable();
        let mut unanswered = VecDeque::new();
        let mut in_flight = 0;
        loop {
            // Sending may wait only if no answer is due, or both sides could wait to send.
            while let Some(batch) =
                unsent.next_if(|batch| in_flight == 0 || in_flight + messages_of(batch) <= window)
            {
                let choices = channel.compute(|| stage.choose(batch))?;
                let (blocks, messages) = channel.compute(|| batch::choose(&mut self.transfers, &choices))?;
                messages.iter().try_for_each(|message| channel.send(message))?;
                in_flight += messages.len();
                unanswered.push_back((batch, choices, blocks));
            }
            let Some((batch, choices, blocks)) = unanswered.pop_front() else { return Ok(()) };
            let answer = channel.receive_exactly(S::size(batch).answer_bytes, "the circuit")?;
            in_flight -= messages_of(batch);
            channel.compute(|| stage.take(batch, &choices, &blocks, &answer))?;
            (self.run.tick)()?;
        }
    }
}
