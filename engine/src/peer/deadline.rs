//! A channel that the other side cannot hold open, to outlive its grant or to save up keys beyond their period.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use psi_core::channel::Channel;
use psi_core::{Result, Tick, ensure, locked};
use rayon::ThreadPool;

const SLOWEST_KEYS_A_SECOND: f64 = 100.0;
const SLOWEST_BYTES_A_SECOND: f64 = 32_000.0;
pub const BYTES_AS_SLOW_AS_A_KEY: u64 = (SLOWEST_BYTES_A_SECOND / SLOWEST_KEYS_A_SECOND) as u64;
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Deadline<'a> {
    channel: &'a dyn Channel,
    still_allowed: Tick<'a>,
    last_check: Mutex<Instant>,
    /// How much longer we may be kept waiting. Our own work does not count.
    seconds_left: Mutex<f64>,
}

impl<'a> Deadline<'a> {
    /// The other side has work to do on `keys` keys.
    pub fn new(channel: &'a dyn Channel, keys: u64, timeout: Duration) -> Self {
        let seconds_left = 2.0 * timeout.as_secs_f64() + keys as f64 / SLOWEST_KEYS_A_SECOND;
        Self {
            channel,
            still_allowed: &|| Ok(()),
            last_check: Instant::now().into(),
            seconds_left: seconds_left.into(),
        }
    }

    /// The channel also fails once `check` does, which it calls every second.
    pub fn while_allowed(self, check: Tick<'a>) -> Self {
        Self { still_allowed: check, ..self }
    }

    /// Charges the wait since `started`, less the time that `bytes_sent` may take.
    fn waited(&self, started: Instant, bytes_sent: usize) -> Result<()> {
        let mut seconds_left = locked(&self.seconds_left);
        *seconds_left += bytes_sent as f64 / SLOWEST_BYTES_A_SECOND - started.elapsed().as_secs_f64();
        ensure!(
            *seconds_left >= 0.0,
            Timeout,
            "the query went at fewer than {SLOWEST_KEYS_A_SECOND} keys a second"
        );
        drop(seconds_left);
        self.check_allowed()
    }

    fn check_allowed(&self) -> Result<()> {
        let Ok(mut last_check) = self.last_check.try_lock() else { return Ok(()) };
        if last_check.elapsed() >= CHECK_INTERVAL {
            (self.still_allowed)()?;
            *last_check = Instant::now();
        }
        Ok(())
    }
}

impl Channel for Deadline<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        let started = Instant::now();
        self.channel.send(message)?;
        self.waited(started, message.len())
    }

    fn receive(&self) -> Result<Bytes> {
        let started = Instant::now();
        let message = self.channel.receive()?;
        self.waited(started, 0)?;
        Ok(message)
    }

    fn try_send(&self, message: &[u8]) -> Result<bool> {
        let started = Instant::now();
        let is_sent = self.channel.try_send(message)?;
        self.waited(started, if is_sent { message.len() } else { 0 })?;
        Ok(is_sent)
    }

    fn keep_alive(&self) -> Result<()> {
        self.channel.keep_alive()?;
        self.check_allowed()
    }

    fn pool(&self) -> Option<&ThreadPool> {
        self.channel.pool()
    }
}
