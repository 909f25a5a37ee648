//! The messages of one request or response, and a channel that reads and writes them.

use std::sync::Mutex;

use bytes::Bytes;
use psi_connectors::Identity;
use psi_core::channel::Channel;
use psi_core::wire::{Direction, Envelope};
use psi_core::{Cancel, Digest, Result, ensure, error, locked};

use super::blobs::each_blob;
use crate::context::Context;
use crate::rows::spill::{Cursor, Raw, Sorted, Sorter, Spool, packed};
use psi_connectors::verify;

/// Our own blobs are numbered after a dash, so one without is probably another project's.
const UNSIGNED_ADVICE: &str = " (a message in another project's format needs dataset := its name)";

/// All messages of one request or response, each of them once.
pub struct Bundle {
    pub envelope: Envelope,
    /// The digest of the envelope and of every message.
    pub digest: Digest,
    pub messages: Sorted<Numbered<'static>>,
}

packed! {
    pub struct Numbered<'a> {
        pub index: u64,
        pub message: &'a [u8],
    }
}

impl Bundle {
    /// Reads the current input, each of whose blobs `sender` must have signed.
    pub fn read(context: &Context, sender: &[Identity], direction: Direction) -> Result<Self> {
        let what = direction.name();
        let mut first_envelope = None;
        let mut messages = Sorter::<Numbered>::new(&context.spill());
        each_blob(context, |name, blob| {
            let advice = if name.contains('-') { "" } else { UNSIGNED_ADVICE };
            let opened = verify(blob, sender).and_then(Envelope::unwrap);
            let (envelope, index, message) =
                opened.map_err(|error| error.during(format_args!("cannot use blob {name}{advice}")))?;
            ensure!(envelope.direction == direction, BadData, "blob {name} is not part of a {what}");
            let first = first_envelope.get_or_insert_with(|| envelope.clone());
            ensure!(*first == envelope, BadData, "the blobs are of several {what}s; give one");
            // A blob outside the count would be answered without being part of the digest that makes a repeat free.
            ensure!(
                index < envelope.parts,
                Malformed,
                "blob {name} is not among those that its {what} announces"
            );
            messages.push(Numbered { index, message: &message })
        })?;
        let envelope =
            first_envelope.ok_or_else(|| error!(BadData, "the {what} is missing: the table has no blob"))?;
        let messages = messages.finish()?;
        let digest = digest_of_complete(&envelope, &messages)?;
        Ok(Self { envelope, digest, messages })
    }
}

/// Also refuses messages of which one is missing or comes twice.
fn digest_of_complete(envelope: &Envelope, messages: &Sorted<Numbered<'static>>) -> Result<Digest> {
    let mut digest = Digest::of(&envelope.wrap(0, &[])?);
    let mut messages = messages.cursor();
    for expected in 0..=envelope.parts {
        let next = messages.next()?;
        let index = next.map_or(envelope.parts, |next| next.index);
        ensure!(index >= expected, BadData, "blob {} is duplicated", envelope.part_name(index));
        ensure!(index == expected, BadData, "blob {} is missing", envelope.part_name(expected));
        digest = match next {
            Some(next) => Digest::of_all(&[&digest.0, &index.to_be_bytes(), next.message]),
            None => Digest::of(&digest.0),
        };
    }
    Ok(digest)
}

/// A conversation in which all that the other side says is already there, and what we say is written down.
pub struct FileChannel<'a> {
    received: Option<Mutex<Cursor<'a, Numbered<'static>>>>,
    sent: Mutex<Sent>,
    cancel: &'a Cancel,
}

/// The messages that were written down.
pub struct Sent {
    pub messages: Spool<Raw>,
    pub count: u64,
}

impl<'a> FileChannel<'a> {
    pub fn new(context: &'a Context, received: Option<&'a Bundle>) -> Self {
        Self {
            received: received.map(|bundle| bundle.messages.cursor().into()),
            sent: Mutex::new(Sent { messages: Spool::new(&context.spill()), count: 0 }),
            cancel: &context.cancel,
        }
    }

    pub fn into_sent(self) -> Sent {
        self.sent.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Channel for FileChannel<'_> {
    /// An empty message only tells a waiting querier that it was charged, so it is left out.
    fn send(&self, message: &[u8]) -> Result<()> {
        if message.is_empty() {
            return Ok(());
        }
        let mut sent = locked(&self.sent);
        sent.count += 1;
        sent.messages.push(message)
    }

    fn receive(&self) -> Result<Bytes> {
        let ended = || error!(Malformed, "the blobs end too early");
        let mut received = locked(self.received.as_ref().ok_or_else(ended)?);
        Ok(Bytes::copy_from_slice(received.next()?.ok_or_else(ended)?.message))
    }

    fn keep_alive(&self) -> Result<()> {
        self.cancel.check()
    }
}
