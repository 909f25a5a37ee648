//! A circuit's progress is the bytes that have passed, of a total that both sides know.

use std::sync::Mutex;

use bytes::Bytes;
use psi_core::channel::Channel;
use psi_core::{Result, locked};
use rayon::ThreadPool;

use crate::state::progress::Progress;

pub struct Reporting<'a> {
    channel: &'a dyn Channel,
    progress: Mutex<&'a mut Progress>,
}

impl<'a> Reporting<'a> {
    pub fn new(channel: &'a dyn Channel, progress: &'a mut Progress, stage: &str, total_bytes: u64) -> Self {
        progress.stage(stage, Some(total_bytes));
        Self { channel, progress: progress.into() }
    }
}

impl Channel for Reporting<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        self.channel.send(message)?;
        locked(&self.progress).advance(message.len())
    }

    fn receive(&self) -> Result<Bytes> {
        let message = self.channel.receive()?;
        locked(&self.progress).advance(message.len())?;
        Ok(message)
    }

    fn keep_alive(&self) -> Result<()> {
        self.channel.keep_alive()
    }

    fn pool(&self) -> Option<&ThreadPool> {
        self.channel.pool()
    }
}
