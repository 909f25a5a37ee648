//! A link that the other side cannot hold open, to outlive its grant or to save up keys beyond their period.

use std::time::{Duration, Instant};

use bytes::Bytes;
use psi_connectors::Link;
use psi_core::{Result, ensure};

const SLOWEST_KEYS_A_SECOND: f64 = 100.0;
const SLOWEST_BYTES_A_SECOND: f64 = 32_000.0;

pub struct Watched<'a> {
    link: &'a mut dyn Link,
    still_allowed: &'a (dyn Fn() -> Result<()> + Sync),
    /// How much longer we may be kept waiting. Our own work does not count.
    seconds_left: f64,
    checked: Instant,
}

impl<'a> Watched<'a> {
    /// The other side has work to do on `keys` keys.
    pub fn new(
        link: &'a mut dyn Link,
        still_allowed: &'a (dyn Fn() -> Result<()> + Sync),
        keys: u64,
        timeout: Duration,
    ) -> Self {
        let seconds_left = 2.0 * timeout.as_secs_f64() + keys as f64 / SLOWEST_KEYS_A_SECOND;
        Self { link, still_allowed, seconds_left, checked: Instant::now() }
    }

    fn wait<T>(&mut self, call: impl FnOnce(&mut dyn Link) -> Result<T>) -> Result<T> {
        let started = Instant::now();
        let result = call(self.link)?;
        self.seconds_left -= started.elapsed().as_secs_f64();
        ensure!(
            self.seconds_left >= 0.0,
            Timeout,
            "the query went at fewer than {SLOWEST_KEYS_A_SECOND} keys a second"
        );
        if self.checked.elapsed() >= Duration::from_secs(1) {
            (self.still_allowed)()?;
            self.checked = Instant::now();
        }
        Ok(result)
    }
}

impl Link for Watched<'_> {
    fn send(&mut self, message: &[u8]) -> Result<()> {
        self.seconds_left += message.len() as f64 / SLOWEST_BYTES_A_SECOND;
        self.wait(|link| link.send(message))
    }

    fn receive(&mut self) -> Result<Bytes> {
        self.wait(|link| link.receive())
    }

    fn nudge(&mut self) -> Result<()> {
        self.wait(|link| link.nudge())
    }

    fn offer(&mut self, message: &[u8]) -> Result<bool> {
        self.wait(|link| link.offer(message))
    }
}
