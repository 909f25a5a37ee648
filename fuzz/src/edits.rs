//! What the fuzzer does to the messages of two honest parties. It could never guess a valid one.

use std::time::Duration;

use bytes::Bytes;
use psi_core::Result;
use psi_core::channel::{Channel, Pipe};

use crate::input::Input;

const MAX_EDITS: usize = 16;
const ACTIONS: u8 = 8;

/// An edit can leave each side waiting for the other, which a connection's timeout ends. Tests run on busy machines.
const TIMEOUT: Duration = Duration::from_secs(if cfg!(test) { 60 } else { 1 });

struct Edit<'a> {
    message: u8,
    action: u8,
    at: usize,
    length: usize,
    bytes: &'a [u8],
}

pub struct Edits<'a>(Vec<Edit<'a>>);

impl<'a> Edits<'a> {
    /// For a conversation of so many messages.
    pub fn read(mut input: Input<'a>, messages: u8) -> Self {
        let edits = std::iter::from_fn(|| {
            let [message, action, count] = (!input.0.is_empty()).then(|| input.array())?;
            let at = input.short();
            let length = input.short();
            let bytes = input.take(count.into());
            Some(Edit { message: message % messages, action: action % ACTIONS, at, length, bytes })
        });
        Self(edits.take(MAX_EDITS).collect())
    }

    /// Edits that change nothing, one for each message.
    pub fn idle(messages: u8) -> Vec<u8> {
        (0..messages).flat_map(|message| [message, 0, 0, 0, 0, 32, 0]).collect()
    }

    pub fn apply(&self, number: u8, message: &[u8]) -> Vec<u8> {
        let mut message = message.to_vec();
        for &Edit { action, at, length, bytes, .. } in self.0.iter().filter(|edit| edit.message == number) {
            let at = at % (message.len() + 1);
            let end = |length: usize| (at + length).min(message.len());
            let (place, new) = match action {
                0 => (at..end(bytes.len()), bytes.to_vec()),
                1 => (at..end(length), bytes.to_vec()),
                2 => (at..at, bytes.to_vec()),
                3 => (at..end(length), vec![bytes.first().copied().unwrap_or(0); end(length) - at]),
                4 => (at..at, message[at..end(length)].to_vec()),
                // Valid points in other places.
                5 => (
                    at / 32 * 32..end(length) / 32 * 32,
                    message[..end(length) / 32 * 32 - at / 32 * 32].to_vec(),
                ),
                6 => (at..end(bytes.len()), message[at..].iter().zip(bytes).map(|(a, b)| a ^ b).collect()),
                _ => (0..message.len(), bytes.repeat(1 + length % 256)),
            };
            message.splice(place, new);
        }
        message
    }
}

/// One end of a pipe, which edits what it sends.
pub struct Tap<'a> {
    pipe: Pipe,
    edits: &'a Edits<'a>,
    next: std::sync::atomic::AtomicU8,
}

impl<'a> Tap<'a> {
    /// Each end numbers its messages from its own start.
    pub fn pair(edits: &'a Edits<'a>, starts: [u8; 2]) -> [Self; 2] {
        let [a, b] = Pipe::pair();
        [(a, starts[0]), (b, starts[1])].map(|(pipe, start)| Self { pipe, edits, next: start.into() })
    }
}

impl Channel for Tap<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        let edited = self.edits.apply(self.next.fetch_add(1, std::sync::atomic::Ordering::Relaxed), message);
        // An empty message is never delivered, and would cost a whole timeout.
        (&self.pipe as &dyn Channel).send_pieces(if edited.is_empty() { &[0] } else { &edited })
    }

    fn receive(&self) -> Result<Bytes> {
        self.pipe.receive_within(TIMEOUT)
    }
}
