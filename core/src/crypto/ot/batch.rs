//! Any number of blocks of transfers, in messages that several threads make and check at once.

use bytes::Bytes;

use super::extension::{Receiver, Sender, Transfers, message_bytes};
use crate::parallel::prelude::*;
use crate::{Result, ensure};

/// So many blocks keep a message within one piece of a channel.
const MAX_BLOCKS: usize = 500;

/// The transfers of several messages, by the number of their block among all.
pub struct Blocks {
    messages: Vec<Transfers>,
    per_message: usize,
}

/// How many messages carry at least one block.
pub fn messages_for(blocks: usize) -> usize {
    blocks.div_ceil(per_message(blocks))
}

/// Their size together.
pub fn bytes_for(blocks: usize) -> usize {
    message_bytes(blocks) + (messages_for(blocks) - 1) * message_bytes(0)
}

/// A block for each number, and the messages that make them.
pub fn choose(receiver: &mut Receiver, numbers: &[u128]) -> Result<(Blocks, Vec<Vec<u8>>)> {
    let per_message = per_message(numbers.len());
    let tickets: Vec<_> =
        numbers.chunks(per_message).map(|numbers| receiver.reserve(numbers.len())).collect();
    let made =
        numbers.par_chunks(per_message).zip(tickets).map(|(numbers, ticket)| receiver.fill(ticket, numbers));
    let (messages, bytes) = made.collect::<Result<Vec<_>>>()?.into_iter().unzip();
    Ok((Blocks { messages, per_message }, bytes))
}

/// Checks the messages of `blocks` blocks. After a failure the sender accepts nothing more.
pub fn accept(sender: &mut Sender, messages: &[Bytes], blocks: usize) -> Result<Blocks> {
    let per_message = per_message(blocks);
    let counts = (0..blocks).step_by(per_message).map(|first| per_message.min(blocks - first));
    let have_due_lengths = messages.iter().map(Bytes::len).eq(counts.clone().map(message_bytes));
    ensure!(have_due_lengths, Malformed, "a message of the transfers has the wrong length");
    let tickets: Vec<_> = counts.map(|count| sender.reserve(count)).collect();
    // Every message is checked, so that the time does not tell which one failed.
    let checked = messages.par_iter().zip(tickets).map(|(message, ticket)| sender.check(ticket, message));
    let checked: Vec<_> = checked.collect();
    Ok(Blocks { messages: checked.into_iter().collect::<Result<_>>()?, per_message })
}

impl Blocks {
    /// See [`Transfers::folded`].
    pub fn folded(&self, block: usize) -> u128 {
        self.messages[block / self.per_message].folded(block % self.per_message)
    }

    /// See [`Transfers::rows`].
    pub fn rows(&self, block: usize, rows: &mut [[u64; 2]; 128]) {
        self.messages[block / self.per_message].rows(block % self.per_message, rows);
    }
}

fn per_message(blocks: usize) -> usize {
    blocks.div_ceil(blocks.div_ceil(MAX_BLOCKS))
}
