//! The way to the other party during one call: messages in order, in both directions.

use std::sync::Mutex;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use bytes::Bytes;

use crate::parallel::{ThreadPool, within};
use crate::{Error, Result, ensure, error, locked};

/// The most that one message may carry. Anything longer goes in pieces of this size.
pub const PIECE_BYTES: usize = 1 << 20;

/// One end of a conversation. No method waits for ever, and any may be called from several threads.
pub trait Channel: Sync {
    /// Sends one message, which may be empty.
    fn send(&self, message: &[u8]) -> Result<()>;

    /// The next message. The end of the conversation is an error, since each side knows how many messages are due.
    fn receive(&self) -> Result<Bytes>;

    /// Like [`Channel::send`], to a side that may be too busy to read.
    ///
    /// False if that side's sign of life came before there was room for the message.
    fn try_send(&self, message: &[u8]) -> Result<bool> {
        self.send(message)?;
        Ok(true)
    }

    /// Long work calls this often. It fails once the call is cancelled or the other side has hung up.
    ///
    /// Now and then it sends an empty message as a sign of life, so a querier calls it only before its last message.
    fn keep_alive(&self) -> Result<()> {
        Ok(())
    }

    /// Where to compute, unless on the calling thread's pool. No thread of this pool should wait for the network.
    fn pool(&self) -> Option<&ThreadPool> {
        None
    }
}

impl dyn Channel + '_ {
    /// Sends any number of bytes in pieces, to a side that may send signs of life meanwhile.
    pub fn send_pieces(&self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.chunks(PIECE_BYTES) {
            while !self.try_send(piece)? {}
        }
        Ok(())
    }

    /// The next message that is more than a sign of life.
    pub fn receive_piece(&self) -> Result<Bytes> {
        loop {
            let piece = self.receive()?;
            if !piece.is_empty() {
                return Ok(piece);
            }
        }
    }

    /// Bytes whose number both sides know. `what` names them in an error.
    pub fn receive_exactly(&self, bytes: usize, what: &str) -> Result<Vec<u8>> {
        let mut message = Vec::new();
        while message.len() < bytes {
            let piece = self.receive_piece()?;
            let left = bytes - message.len();
            let has_due_length = piece.len() == left.min(PIECE_BYTES);
            ensure!(has_due_length, Malformed, "a message of {what} has the wrong length");
            message.reserve_exact(left);
            message.extend_from_slice(&piece);
        }
        Ok(message)
    }

    /// The pieces up to the next empty message, joined.
    pub fn receive_blob(&self, max_bytes: u64) -> Result<Bytes> {
        let mut blob = Vec::new();
        loop {
            let piece = self.receive()?;
            if piece.is_empty() {
                return Ok(blob.into());
            }
            let fits = (blob.len() + piece.len()) as u64 <= max_bytes;
            ensure!(fits, Malformed, "a blob was altered: it is longer than the {max_bytes} bytes expected");
            blob.extend_from_slice(&piece);
        }
    }

    /// Runs `work` on the channel's [pool](Channel::pool).
    pub fn compute<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        within(self.pool(), work)
    }
}

/// One end of a channel within a process.
pub struct Pipe {
    outgoing: Sender<Result<Bytes>>,
    incoming: Mutex<Receiver<Result<Bytes>>>,
}

impl Pipe {
    pub fn pair() -> [Self; 2] {
        let (to_second, from_first) = mpsc::channel();
        let (to_first, from_second) = mpsc::channel();
        let first = Self { outgoing: to_second, incoming: from_second.into() };
        let second = Self { outgoing: to_first, incoming: from_first.into() };
        [first, second]
    }

    /// Like [`Channel::receive`], but an end that is silent for so long counts as gone.
    pub fn receive_within(&self, timeout: Duration) -> Result<Bytes> {
        locked(&self.incoming).recv_timeout(timeout).map_err(|_| gone())?
    }

    /// Hangs up. The other end gets `error` after the messages that are under way.
    pub fn fail(self, error: Error) {
        _ = self.outgoing.send(Err(error));
    }
}

impl Channel for Pipe {
    fn send(&self, message: &[u8]) -> Result<()> {
        if self.outgoing.send(Ok(Bytes::copy_from_slice(message))).is_ok() {
            return Ok(());
        }
        let last_word = locked(&self.incoming).try_iter().find_map(Result::err);
        Err(last_word.unwrap_or_else(gone))
    }

    fn receive(&self) -> Result<Bytes> {
        locked(&self.incoming).recv().map_err(|_| gone())?
    }
}

fn gone() -> Error {
    error!(Unreachable, "the other side has stopped")
}
