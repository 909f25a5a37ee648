//! Counting a call's bytes for the audit.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use psi_core::Result;
use psi_core::channel::Channel;
use rayon::ThreadPool;

use crate::state::audit::Entry;

/// Runs `talk` on a channel whose payloads are added to `entry`, whether it succeeds or not.
///
/// `pool` is where `talk` is to compute, unless the calling thread is in a pool already.
pub fn metered<T>(
    channel: &dyn Channel,
    pool: Option<&ThreadPool>,
    entry: &mut Entry,
    talk: impl FnOnce(&dyn Channel) -> Result<T>,
) -> Result<T> {
    let metered = Metered { channel, pool, sent: 0.into(), received: 0.into() };
    let outcome = talk(&metered);
    entry.bytes_sent += metered.sent.into_inner();
    entry.bytes_received += metered.received.into_inner();
    outcome
}

struct Metered<'a> {
    channel: &'a dyn Channel,
    pool: Option<&'a ThreadPool>,
    sent: AtomicU64,
    received: AtomicU64,
}

impl Channel for Metered<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        self.channel.send(message)?;
        self.sent.fetch_add(message.len() as u64, Relaxed);
        Ok(())
    }

    fn receive(&self) -> Result<Bytes> {
        let message = self.channel.receive()?;
        self.received.fetch_add(message.len() as u64, Relaxed);
        Ok(message)
    }

    fn try_send(&self, message: &[u8]) -> Result<bool> {
        let is_sent = self.channel.try_send(message)?;
        if is_sent {
            self.sent.fetch_add(message.len() as u64, Relaxed);
        }
        Ok(is_sent)
    }

    fn keep_alive(&self) -> Result<()> {
        self.channel.keep_alive()
    }

    fn pool(&self) -> Option<&ThreadPool> {
        self.pool
    }
}
