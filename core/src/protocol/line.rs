//! What a protocol of several rounds needs of its surroundings.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};

use bytes::Bytes;

use crate::{Result, ensure, error, locked};

/// The way to the other party.
pub trait Line: Sync {
    /// A message of any size, which may arrive in pieces.
    fn send(&self, message: &[u8]) -> Result<()>;

    /// The next piece. It is never empty.
    fn receive(&self) -> Result<Bytes>;

    /// Long work calls this several times a second, from any thread. It may send a sign of life, so a
    /// querier calls it only before its last message.
    fn tick(&self) -> Result<()> {
        Ok(())
    }

    /// Where to compute, unless on the calling thread's pool. No thread of it should wait for the network.
    fn pool(&self) -> Option<&rayon::ThreadPool> {
        None
    }
}

impl dyn Line + '_ {
    /// A message whose length both sides know.
    pub(crate) fn exactly(&self, bytes: usize, what: &str) -> Result<Vec<u8>> {
        let mut message = Vec::new();
        while message.len() < bytes {
            let piece = self.receive()?;
            let left = bytes - message.len();
            ensure!(
                piece.len() == left.min(PIECE_BYTES),
                Malformed,
                "a message of {what} has the wrong length"
            );
            message.reserve_exact(left);
            message.extend_from_slice(&piece);
        }
        Ok(message)
    }

    pub(crate) fn compute<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        within(self.pool(), work)
    }
}

/// Every piece of a message but its last has this size.
pub const PIECE_BYTES: usize = 1 << 20;

pub fn within<T: Send>(pool: Option<&rayon::ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// One end of a line within a process, for tests and for calibration.
pub struct Pipe {
    outgoing: Sender<Bytes>,
    incoming: Mutex<Receiver<Bytes>>,
}

impl Pipe {
    pub fn pair() -> [Self; 2] {
        let ((a, from_a), (b, from_b)) = (channel(), channel());
        [Self { outgoing: a, incoming: from_b.into() }, Self { outgoing: b, incoming: from_a.into() }]
    }
}

impl Line for Pipe {
    fn send(&self, message: &[u8]) -> Result<()> {
        let mut pieces = message.chunks(PIECE_BYTES).map(Bytes::copy_from_slice);
        pieces.try_for_each(|piece| self.outgoing.send(piece)).map_err(|_| gone())
    }

    fn receive(&self) -> Result<Bytes> {
        locked(&self.incoming).recv().map_err(|_| gone())
    }
}

fn gone() -> crate::Error {
    error!(Unreachable, "the other side has stopped")
}
