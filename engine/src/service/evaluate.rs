//! Evaluating a charged query's keys.

use std::time::{Duration, Instant};

use bytes::Bytes;
use psi_connectors::Link;
use psi_core::policy::Permit;
use psi_core::protocol::{ELEMENT_BYTES, Publisher, Reveal};
use psi_core::{Result, ensure};

use crate::progress::Progress;
use crate::spill::{Room, Sorter, Spool, field};

const SLOWEST_KEYS_A_SECOND: u64 = 100;

pub struct Evaluation<'a> {
    pub publisher: &'a dyn Publisher,
    pub permit: Permit,
    pub pool: Option<&'a rayon::ThreadPool>,
    pub progress: Progress,
    pub watch: Option<Watch<'a>>,
}

/// Keeps a query from being held open, to outlive its grant or to save up keys beyond their period.
pub struct Watch<'a> {
    still_granted: &'a dyn Fn() -> Result<()>,
    started: Instant,
    allowed: Duration,
    checked: Instant,
}

impl<'a> Watch<'a> {
    pub fn new(still_granted: &'a dyn Fn() -> Result<()>, keys: u64, timeout: Duration) -> Self {
        let (now, allowed) =
            (Instant::now(), 2 * timeout + Duration::from_secs(keys / SLOWEST_KEYS_A_SECOND));
        Self { still_granted, started: now, allowed, checked: now }
    }

    fn check(&mut self) -> Result<()> {
        let brisk = self.started.elapsed() <= self.allowed;
        ensure!(brisk, Timeout, "the query sent fewer than {SLOWEST_KEYS_A_SECOND} keys a second");
        if self.checked.elapsed() >= Duration::from_secs(1) {
            (self.still_granted)()?;
            self.checked = Instant::now();
        }
        Ok(())
    }
}

impl Evaluation<'_> {
    /// Sends every message but the last, and returns that. The first is empty: the query is accepted.
    pub fn run(mut self, link: &mut dyn Link, reveal: Reveal, room: &Room) -> Result<Vec<u8>> {
        let mut message = Vec::new();
        while self.permit.keys_left() > 0 {
            link.send(&message)?;
            message = match reveal {
                Reveal::Matches => self.next(link)?,
                _ => self.all_sorted(link, room)?,
            };
        }
        Ok(message)
    }

    fn next(&mut self, link: &mut dyn Link) -> Result<Vec<u8>> {
        let request = self.receive(link)?;
        self.evaluate(&request)
    }

    pub fn receive(&mut self, link: &mut dyn Link) -> Result<Bytes> {
        let request = link.receive()?;
        ensure!(!request.is_empty(), Malformed, "a message of the query holds no key");
        self.watch.as_mut().map_or(Ok(()), Watch::check).map(|()| request)
    }

    pub fn evaluate(&mut self, points: &[u8]) -> Result<Vec<u8>> {
        let answer = within(self.pool, || self.publisher.evaluate(&mut self.permit, points))?;
        self.progress.advance(points.len() / ELEMENT_BYTES).map(|()| answer)
    }

    /// Answers in messages of the same sizes as the requests, in an order that ties no answer to a key.
    fn all_sorted(&mut self, link: &mut dyn Link, room: &Room) -> Result<Vec<u8>> {
        let (mut elements, mut sizes) = (Sorter::new(room), Spool::new(room));
        while self.permit.keys_left() > 0 {
            let answer = self.next(link)?;
            answer.chunks(ELEMENT_BYTES).try_for_each(|element| elements.push(&[element]))?;
            sizes.push(&[&answer.len().to_le_bytes()])?;
        }
        let elements = elements.finish()?;

        // Repeating each key a different number of times would label the answers.
        let (mut cursor, mut last) = (elements.cursor(), None::<[u8; ELEMENT_BYTES]>);
        while let Some(element) = cursor.next()?.map(|element| field(element, 0)) {
            ensure!(last.replace(element) != Some(element), Malformed, "a counting query repeats an element");
        }

        let (mut cursor, mut sizes, mut message) = (elements.cursor(), sizes.reader(), Vec::new());
        while let Some(size) = sizes.next()?.map(|size| usize::from_le_bytes(field(size, 0))) {
            if !message.is_empty() {
                link.send(&std::mem::take(&mut message))?;
            }
            for _ in 0..size / ELEMENT_BYTES {
                message.extend_from_slice(cursor.next()?.unwrap_or_default());
            }
        }
        Ok(message)
    }
}

pub fn within<T: Send>(pool: Option<&rayon::ThreadPool>, work: impl FnOnce() -> T + Send) -> T {
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}
