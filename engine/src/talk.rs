//! A link as a protocol of several rounds sees it: with signs of life during long work, and a deadline.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use psi_connectors::Link;
use psi_core::protocol::Line;
use psi_core::{Cancel, Result, ensure};

const SIGN_OF_LIFE: Duration = Duration::from_millis(250);
const SLOWEST_KEYS_A_SECOND: u64 = 100;

/// Keeps the other side from holding a query open, to outlive its grant or to save up keys beyond their period.
pub struct Watch<'a> {
    still_allowed: &'a (dyn Fn() -> Result<()> + Sync),
    started: Instant,
    allowed: Duration,
    checked: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(still_allowed: &'a (dyn Fn() -> Result<()> + Sync), keys: u64, timeout: Duration) -> Self {
        let (now, allowed) =
            (Instant::now(), 2 * timeout + Duration::from_secs(keys / SLOWEST_KEYS_A_SECOND));
        Self { still_allowed, started: now, allowed, checked: now }
    }

    pub fn check(&mut self) -> Result<()> {
        let brisk = self.started.elapsed() <= self.allowed;
        ensure!(brisk, Timeout, "the query sent fewer than {SLOWEST_KEYS_A_SECOND} keys a second");
        if self.checked.elapsed() >= Duration::from_secs(1) {
            (self.still_allowed)()?;
            self.checked = Instant::now();
        }
        Ok(())
    }
}

pub struct Talk<'a> {
    state: Mutex<State<'a>>,
    cancel: &'a Cancel,
    pool: Option<&'a rayon::ThreadPool>,
}

struct State<'a> {
    link: &'a mut dyn Link,
    watch: Option<Watch<'a>>,
    last_sent: Instant,
    /// Work on other threads stops at the same error.
    broken: Result<()>,
}

impl<'a> Talk<'a> {
    pub fn new(
        link: &'a mut dyn Link,
        watch: Option<Watch<'a>>,
        cancel: &'a Cancel,
        pool: Option<&'a rayon::ThreadPool>,
    ) -> Self {
        Self {
            state: Mutex::new(State { link, watch, last_sent: Instant::now(), broken: Ok(()) }),
            cancel,
            pool,
        }
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State<'_> {
    fn check(&mut self) -> Result<()> {
        self.watch.as_mut().map_or(Ok(()), Watch::check)
    }
}

impl Line for Talk<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        let mut state = self.state();
        state.check()?;
        state.link.send_chunks(message).map(|()| state.last_sent = Instant::now())
    }

    fn receive(&self) -> Result<Bytes> {
        let mut state = self.state();
        loop {
            self.cancel.check().and_then(|()| state.check())?;
            let piece = state.link.receive()?;
            if !piece.is_empty() {
                return Ok(piece);
            }
        }
    }

    /// An empty message keeps the other side's timeout from running out, and fails once it has hung up.
    fn tick(&self) -> Result<()> {
        self.cancel.check()?;
        let Ok(mut state) = self.state.try_lock() else { return Ok(()) };
        if state.broken.is_ok() && state.last_sent.elapsed() >= SIGN_OF_LIFE {
            (state.broken, state.last_sent) =
                (state.check().and_then(|()| state.link.send(&[])), Instant::now());
        }
        state.broken.clone()
    }

    fn pool(&self) -> Option<&rayon::ThreadPool> {
        self.pool
    }
}
