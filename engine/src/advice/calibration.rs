//! Timing each protocol on a few made-up keys, on one thread. Nothing is stored or sent.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use psi_core::key::{Item, Kind};
use psi_core::policy::{Permit, Spending, Terms};
use psi_core::protocol::one_off::{self, OneOff, Run, Sizes};
use psi_core::protocol::{Line, Pipe, Reveal, Tagged};
use psi_core::secret::{Key, Secret};
use psi_core::value::Type;
use psi_core::{Cancel, Digest, Result, error};

use crate::job::{Work, no_threads};
use crate::spill::Sorter;

/// Samples grow until one takes this long.
const SAMPLE_TIME: Duration = Duration::from_millis(20);

/// A row is also read from its table, passed on, sorted on disk and stored or returned. All that takes about
/// this many times as long as what is timed here.
const ROW_FACTOR: f64 = 2.5;

pub struct Calibration<'a> {
    pub row_seconds: f64,
    /// For a record that passes through a sorter.
    pub sort_seconds: f64,
    pools: [rayon::ThreadPool; 2],
    cancel: &'a Cancel,
}

/// For each key.
pub struct Rates {
    pub mask_seconds: f64,
    /// Both parties'.
    pub query_seconds: f64,
    pub bytes_up: f64,
    pub bytes_down: f64,
}

impl<'a> Calibration<'a> {
    pub fn new(work: &'a Work) -> Result<Self> {
        let (kind, mut scratch, count) = (Kind::named("email")?, String::new(), 1 << 15);
        let (emails, items): (Vec<_>, _) =
            ((0..count).map(|n| format!("user{n}@example.com")).collect(), items(count));
        let (reading, ()) = timed(|| {
            emails.iter().try_for_each(|email| {
                kind.read(Type::Text, Some(email.as_bytes()), None, &mut scratch).map(drop)
            })
        })?;
        let (sorting, _) = timed(|| {
            let mut sorter = Sorter::new(&work.room());
            items.iter().try_for_each(|item| sorter.push(&[item])).and_then(|()| sorter.finish())
        })?;
        let pool = || work.db.settings.pool().num_threads(1).build().map_err(no_threads);
        Ok(Self {
            row_seconds: ROW_FACTOR * (reading + sorting) / count as f64,
            sort_seconds: ROW_FACTOR * sorting / count as f64,
            pools: [pool()?, pool()?],
            cancel: &work.cancel,
        })
    }

    pub fn tagged(&self, protocol: Tagged) -> Result<Rates> {
        let publisher = (protocol.publisher)(&Secret::random()?, Reveal::Matches, false)?;
        let querier = (protocol.querier)(&Secret::random()?, Reveal::Matches, publisher.public_key())?;
        let mask_seconds = self.per_key(|items| Ok(drop(publisher.mask(items))))?;
        let (mut bytes_up, mut bytes_down) = (0.0, 0.0);
        let query_seconds = self.per_key(|items| {
            let request = querier.blind(0, items)?;
            let response = publisher.evaluate(&mut permit(items.len() as u64)?, &request)?;
            [bytes_up, bytes_down] =
                [&request, &response].map(|message| message.len() as f64 / items.len() as f64);
            querier.finalize(0, items, &response).map(drop)
        })?;
        Ok(Rates { mask_seconds, query_seconds, bytes_up, bytes_down })
    }

    /// The querier's and the publisher's seconds at these sizes, from two smaller runs.
    pub fn one_off(&self, protocol: &dyn OneOff, sizes: Sizes) -> Result<(f64, f64)> {
        let square = |keys| Sizes { publisher: keys, querier: keys };
        let fixed = self.converse(protocol, square(2))?;
        let mut keys = 512;
        loop {
            let (sample, units, wanted) =
                (self.converse(protocol, square(keys))?, protocol.work(square(keys)), protocol.work(sizes));
            let grown = ((sample.0 - fixed.0).max(0.0), (sample.1 - fixed.1).max(0.0));
            if grown.0.min(grown.1) >= SAMPLE_TIME.as_secs_f64() || keys >= 1 << 15 {
                return Ok((fixed.0 + grown.0 * wanted.0 / units.0, fixed.1 + grown.1 * wanted.1 / units.1));
            }
            keys *= 8;
        }
    }

    fn per_key(&self, mut work: impl FnMut(&[Item]) -> Result<()> + Send) -> Result<f64> {
        let mut count = 2;
        loop {
            let items = items(count);
            let (seconds, ()) = self.pools[0].install(|| timed(|| work(&items)))?;
            self.cancel.check()?;
            if seconds >= SAMPLE_TIME.as_secs_f64() || count >= 1 << 13 {
                return Ok(seconds / count as f64);
            }
            count *= 4;
        }
    }

    fn converse(&self, protocol: &dyn OneOff, sizes: Sizes) -> Result<(f64, f64)> {
        let [first, second] = Pipe::pair();
        let side = |pipe, pool: &rayon::ThreadPool, work: &(dyn Fn(&Run) -> Result<()> + Sync)| {
            let line = Stopwatch { pipe, waited: Mutex::default(), cancel: self.cancel };
            let run = Run { line: &line, sizes, secret: Key::random()?, spare_bytes: u64::MAX / 2 };
            let (seconds, ()) = pool.install(|| timed(|| work(&run)))?;
            Ok(seconds - line.waited.into_inner().unwrap_or_default())
        };
        std::thread::scope(|scope| {
            let answering = scope.spawn(|| {
                side(first, &self.pools[0], &|run| {
                    let mut members = items(sizes.publisher as usize).into_iter();
                    let mut next = |count| Ok(members.by_ref().take(count).collect());
                    one_off::answer(protocol, run, &mut permit(sizes.querier)?, &mut next, &mut |_| Ok(()))
                })
            });
            let asking = side(second, &self.pools[1], &|run| {
                protocol.ask(run, items(sizes.querier as usize), &mut |_, _| Ok(()))
            });
            let answering: Result<f64> =
                answering.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            self.cancel.check()?;
            Ok((asking?, answering?))
        })
    }
}

/// A line that knows how long it has waited.
struct Stopwatch<'a> {
    pipe: Pipe,
    waited: Mutex<f64>,
    cancel: &'a Cancel,
}

impl Line for Stopwatch<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        self.pipe.send(message)
    }

    fn receive(&self) -> Result<Bytes> {
        let (seconds, piece) = timed(|| self.pipe.receive())?;
        _ = self.waited.lock().map(|mut waited| *waited += seconds);
        Ok(piece)
    }

    fn tick(&self) -> Result<()> {
        self.cancel.check()
    }
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let started = Instant::now();
    work().map(|result| (started.elapsed().as_secs_f64(), result))
}

fn items(count: usize) -> Vec<Item> {
    (0..count).map(|n| Digest::of(&n.to_le_bytes()).0).collect()
}

/// From a budget that exists only here, for a key that masks nothing real.
fn permit(keys: u64) -> Result<Permit> {
    let terms = Terms { max_keys: keys, ..Terms::default() };
    Spending::default()
        .charge(&terms, 0, keys, None, |_| Ok(true))?
        .ok_or_else(|| error!(Internal, "no permit"))
}
