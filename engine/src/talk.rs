//! A link as a protocol of several rounds sees it: with signs of life during long work.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use bytes::Bytes;
use psi_connectors::Link;
use psi_core::protocol::{Line, PIECE_BYTES};
use psi_core::{Cancel, Result, locked};

const SIGN_OF_LIFE: Duration = Duration::from_millis(250);

pub struct Talk<'a> {
    state: Mutex<State<'a>>,
    cancel: &'a Cancel,
    pool: Option<&'a rayon::ThreadPool>,
}

struct State<'a> {
    link: &'a mut dyn Link,
    last_sent: Instant,
    /// Work on other threads stops at the same error.
    broken: Result<()>,
}

impl<'a> Talk<'a> {
    pub fn new(link: &'a mut dyn Link, cancel: &'a Cancel, pool: Option<&'a rayon::ThreadPool>) -> Self {
        Self { state: Mutex::new(State { link, last_sent: Instant::now(), broken: Ok(()) }), cancel, pool }
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        locked(&self.state)
    }
}

impl Line for Talk<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        let mut state = self.state();
        for piece in message.chunks(PIECE_BYTES) {
            while !state.link.offer(piece)? {
                self.cancel.check()?;
            }
        }
        state.last_sent = Instant::now();
        Ok(())
    }

    fn receive(&self) -> Result<Bytes> {
        let mut state = self.state();
        loop {
            let piece = self.cancel.check().and_then(|()| state.link.receive())?;
            if !piece.is_empty() {
                return Ok(piece);
            }
        }
    }

    fn tick(&self) -> Result<()> {
        self.cancel.check()?;
        let Ok(mut state) = self.state.try_lock() else { return Ok(()) };
        if state.broken.is_ok() && state.last_sent.elapsed() >= SIGN_OF_LIFE {
            (state.broken, state.last_sent) = (state.link.nudge(), Instant::now());
        }
        state.broken.clone()
    }

    fn pool(&self) -> Option<&rayon::ThreadPool> {
        self.pool
    }
}
