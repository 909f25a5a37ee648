//! Timing each protocol on a few made-up keys, on one thread. Nothing is stored or sent.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use bytes::Bytes;
use psi_core::key::{Item, Kind};
use psi_core::policy::{Permit, Spending, Terms};
use psi_core::protocol::one_off::{self, OneOff, Run, Sizes};
use psi_core::protocol::{Line, Options, Pipe, Tagged};
use psi_core::secret::{Key, Secret};
use psi_core::value::Type;
use psi_core::{Cancel, Digest, Result, error, locked};

use crate::job::{Work, no_threads};
use crate::spill::Sorter;

/// Samples grow until one takes this long.
const SAMPLE_TIME: Duration = Duration::from_millis(20);

/// One stall in a small sample would be multiplied many times over, so a time is the least of this many.
const TRIES: usize = 3;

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

/// A fixed part, and a part for each key.
#[derive(Clone, Copy, Default)]
pub struct Rate(f64, f64);

impl Rate {
    pub fn at(self, keys: f64) -> f64 {
        self.0 + self.1 * keys
    }
}

pub struct Rates {
    pub mask_seconds: Rate,
    /// Both parties'.
    pub query_seconds: Rate,
    pub bytes_up: Rate,
    pub bytes_down: Rate,
    /// What each blob of the dataset carries.
    pub setup_bytes: f64,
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
        let options = Options { tick: &|| self.cancel.check(), ..Options::PLAIN };
        let (creating, mut publisher) = timed(|| protocol.publisher(&Secret::random()?, &options))?;
        let setup = publisher.setup();
        let options = Options { setup: setup.as_deref(), ..options };
        let (checking, mut querier) =
            self.pools[1].install(|| timed(|| protocol.querier(&Secret::random()?, &options)))?;
        let [asking, answering] = self.both(|line| querier.meet(line), |line| publisher.meet(line))?;

        let masking = self.per_key(usize::MAX, |items| publisher.mask(items).map(drop))?;
        let (mut up, mut down) = (0.0, 0.0);
        let querying = self.per_key(protocol.batch_keys, |items| {
            let request = querier.blind(0, items)?;
            let response = publisher.evaluate(&mut permit(items.len() as u64)?, &request)?;
            [up, down] = [&request, &response].map(|message| message.len() as f64 / items.len() as f64);
            querier.finalize(0, items, &response).map(drop)
        })?;
        Ok(Rates {
            mask_seconds: Rate(creating, masking),
            query_seconds: Rate(checking + asking.seconds + answering.seconds, querying),
            bytes_up: Rate(asking.bytes_sent, up),
            bytes_down: Rate(answering.bytes_sent, down),
            setup_bytes: setup.map_or(0.0, |setup| 2.0 * setup.len() as f64),
        })
    }

    /// The querier's and the publisher's seconds at these sizes, from two smaller runs.
    pub fn one_off(&self, protocol: &dyn OneOff, sizes: Sizes) -> Result<(f64, f64)> {
        let square = |keys| Sizes { publisher: keys, querier: keys };
        let least = |keys| {
            (0..TRIES).try_fold((f64::MAX, f64::MAX), |best, _| {
                self.converse(protocol, square(keys)).map(|run| (run.0.min(best.0), run.1.min(best.1)))
            })
        };
        let fixed = least(2)?;
        let mut keys = 512;
        loop {
            let (sample, units, wanted) = (least(keys)?, protocol.work(square(keys)), protocol.work(sizes));
            let grown = ((sample.0 - fixed.0).max(0.0), (sample.1 - fixed.1).max(0.0));
            if grown.0.min(grown.1) >= SAMPLE_TIME.as_secs_f64() || keys >= 1 << 15 {
                return Ok((fixed.0 + grown.0 * wanted.0 / units.0, fixed.1 + grown.1 * wanted.1 / units.1));
            }
            keys *= 8;
        }
    }

    fn per_key(&self, most: usize, mut work: impl FnMut(&[Item]) -> Result<()> + Send) -> Result<f64> {
        let mut count = 2;
        loop {
            let items = items(count);
            let mut seconds = f64::MAX;
            for _ in 0..TRIES {
                seconds = seconds.min(self.pools[0].install(|| timed(|| work(&items)))?.0);
                self.cancel.check()?;
            }
            if seconds >= SAMPLE_TIME.as_secs_f64() || count >= most.min(1 << 13) {
                return Ok(seconds / count as f64);
            }
            count = most.min(4 * count);
        }
    }

    fn converse(&self, protocol: &dyn OneOff, sizes: Sizes) -> Result<(f64, f64)> {
        fn run(line: &dyn Line, sizes: Sizes) -> Result<Run<'_>> {
            Ok(Run { line, sizes, secret: Key::random()?, spare_bytes: u64::MAX / 2 })
        }
        let (ours, mut members) =
            (items(sizes.querier as usize), items(sizes.publisher as usize).into_iter());
        let mut next = move |count| Ok(members.by_ref().take(count).collect());
        let [asking, answering] = self.both(
            |line| protocol.ask(&run(line, sizes)?, ours, &mut |_, _| Ok(())),
            |line| {
                one_off::answer(
                    protocol,
                    &run(line, sizes)?,
                    &mut permit(sizes.querier)?,
                    &mut next,
                    &mut |_| Ok(()),
                )
            },
        )?;
        Ok((asking.seconds, answering.seconds))
    }

    /// Runs two parties against each other.
    fn both(
        &self,
        first: impl FnOnce(&dyn Line) -> Result<()> + Send,
        second: impl FnOnce(&dyn Line) -> Result<()> + Send,
    ) -> Result<[Effort; 2]> {
        let [near, far] =
            Pipe::pair().map(|pipe| Meter { pipe, effort: Mutex::default(), cancel: self.cancel });
        let (first, second) = std::thread::scope(|scope| {
            let second = scope.spawn(|| self.pools[1].install(|| far.run(second)));
            (
                self.pools[0].install(|| near.run(first)),
                second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        self.cancel.check()?;
        Ok([first?, second?])
    }
}

#[derive(Default)]
struct Effort {
    /// Without the waiting.
    seconds: f64,
    bytes_sent: f64,
}

struct Meter<'a> {
    pipe: Pipe,
    effort: Mutex<Effort>,
    cancel: &'a Cancel,
}

impl Meter<'_> {
    fn run(self, party: impl FnOnce(&dyn Line) -> Result<()>) -> Result<Effort> {
        let (seconds, ()) = timed(|| party(&self))?;
        let effort = self.effort.into_inner().unwrap_or_default();
        Ok(Effort { seconds: effort.seconds + seconds, ..effort })
    }
}

impl Line for Meter<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        locked(&self.effort).bytes_sent += message.len() as f64;
        self.pipe.send(message)
    }

    fn receive(&self) -> Result<Bytes> {
        let (seconds, piece) = timed(|| self.pipe.receive())?;
        locked(&self.effort).seconds -= seconds;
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
