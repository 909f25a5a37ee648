//! Timing each protocol on a few made-up keys, on one thread. Nothing is stored or sent.

use std::sync::Mutex;

use bytes::Bytes;
use psi_core::channel::{Channel, Pipe};
use psi_core::crypto::secret::{Key, Secret};
use psi_core::key::{Item, Kind, Type};
use psi_core::policy::{Permit, Spending, Terms};
use psi_core::protocol::circuit::{self, MISSING, Prepared, Proposal, ReleaseTerms, Schema, Shape};
use psi_core::protocol::one_off::{self, OneOff, Run, Sizes};
use psi_core::protocol::{Options, Tagged};
use psi_core::scratch::InMemory;
use psi_core::{Cancel, Digest, Result, error, locked};

use crate::context::Context;
use crate::rows::spill::{Raw, Sorter};
use crate::system::platform::thread_seconds;
use crate::system::threads::no_threads;

/// Samples grow until one takes this long.
const SAMPLE_SECONDS: f64 = 0.02;

/// A cold cache in a small sample would be multiplied many times over, so a time is the least of this many.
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
    pub fn new(context: &'a Context) -> Result<Self> {
        let kind = Kind::named("email")?;
        let mut scratch = String::new();
        let count = 1 << 15;
        let emails: Vec<_> = (0..count).map(|n| format!("user{n}@example.com")).collect();
        let items = items(count);
        let (reading, ()) = timed(|| {
            emails.iter().try_for_each(|email| {
                kind.read(Type::Text, Some(email.as_bytes()), None, &mut scratch).map(drop)
            })
        })?;
        let (sorting, _) = timed(|| {
            let mut sorter = Sorter::<Raw>::new(&context.spill());
            items.iter().try_for_each(|item| sorter.push(item)).and_then(|()| sorter.finish())
        })?;
        let pool = || context.db.settings.pool().num_threads(1).build().map_err(no_threads);
        Ok(Self {
            row_seconds: ROW_FACTOR * (reading + sorting) / count as f64,
            sort_seconds: ROW_FACTOR * sorting / count as f64,
            pools: [pool()?, pool()?],
            cancel: &context.cancel,
        })
    }

    pub fn tagged(&self, protocol: Tagged) -> Result<Rates> {
        let options = Options { tick: &|| self.cancel.check(), ..Options::PLAIN };
        let (creating, mut publisher) =
            self.pools[0].install(|| timed(|| protocol.publisher(&Secret::random()?, &options)))?;
        let setup = publisher.setup();
        let options = Options { setup: setup.as_deref(), ..options };
        let (checking, mut querier) =
            self.pools[1].install(|| timed(|| protocol.querier(&Secret::random()?, &options)))?;
        let [asking, answering] =
            self.both(|channel| querier.handshake(channel), |channel| publisher.handshake(channel))?;

        let masking = self.per_key(usize::MAX, |items| publisher.mask(items).map(drop))?;
        let mut up = 0.0;
        let mut down = 0.0;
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
        let sample = |keys| self.converse(protocol, square(keys));
        let fixed = least(sample(2)?, || sample(2))?;
        // What the keys add must stand out from the fixed part, whose jitter is scaled up with it.
        let stands_out = |seconds: f64, fixed: f64| seconds - fixed >= fixed.max(SAMPLE_SECONDS);
        let mut keys = 512;
        let first = loop {
            let seconds = sample(keys)?;
            if keys >= 1 << 15 || [0, 1].iter().all(|&side| stands_out(seconds[side], fixed[side])) {
                break seconds;
            }
            keys *= 8;
        };
        let seconds = least(first, || sample(keys))?;
        let units = protocol.work(square(keys));
        let wanted = protocol.work(sizes);
        let scaled = |side: usize, by: f64| fixed[side] + (seconds[side] - fixed[side]).max(0.0) * by;
        Ok((scaled(0, wanted.0 / units.0), scaled(1, wanted.1 / units.1)))
    }

    /// Both parties' seconds for each byte of a count, and for each of the publisher's identifiers.
    pub fn circuit(&self) -> Result<(f64, f64)> {
        const IDENTIFIERS: u64 = 20_000;
        let (few_identifiers, bytes) = self.count_by_circuit(1, 2048)?;
        let (many_identifiers, other_bytes) = self.count_by_circuit(IDENTIFIERS, 16)?;
        let (fixed, fixed_bytes) = self.count_by_circuit(1, 16)?;
        let a_byte = (few_identifiers - fixed).max(0.0) / (bytes - fixed_bytes);
        let of_store = many_identifiers - fixed - a_byte * (other_bytes - fixed_bytes);
        Ok((a_byte, of_store.max(0.0) / IDENTIFIERS as f64))
    }

    /// Both parties' seconds and bytes. Padding takes as long as keys do.
    fn count_by_circuit(&self, identifiers: u64, places: u32) -> Result<(f64, f64)> {
        let schema = Schema::of_count();
        let plan = Proposal::of_count(std::array::from_fn(|class| if class == 0 { places } else { 0 }));
        let shape = Shape::new(&schema, identifiers, &plan)?;
        let tick = || self.cancel.check();
        let [asking, answering] = self.both(
            |channel| {
                let run =
                    circuit::Run { shape, channel, scratch: &InMemory, spare_bytes: 1 << 30, tick: &tick };
                let prepared = Prepared::new(&shape, &vec![MISSING; shape.lookups()], &tick)?;
                circuit::ask(&run, prepared, &mut |_| Ok(())).map(drop)
            },
            |channel| {
                let run =
                    circuit::Run { shape, channel, scratch: &InMemory, spare_bytes: 1 << 30, tick: &tick };
                circuit::answer(&run, &ReleaseTerms::EXACT, &mut permit(places.into())?, &mut |_| Ok(false))
            },
        )?;
        Ok((asking.seconds + answering.seconds, asking.bytes_sent + answering.bytes_sent))
    }

    fn per_key(&self, most: usize, mut work: impl FnMut(&[Item]) -> Result<()> + Send) -> Result<f64> {
        let mut count = 2;
        loop {
            let items = items(count);
            let mut sample = || {
                self.cancel.check()?;
                self.pools[0].install(|| timed(|| work(&items))).map(|(seconds, ())| [seconds])
            };
            let first = sample()?;
            if first[0] >= SAMPLE_SECONDS || count >= most.min(1 << 13) {
                return Ok(least(first, sample)?[0] / count as f64);
            }
            count = most.min(4 * count);
        }
    }

    fn converse(&self, protocol: &dyn OneOff, sizes: Sizes) -> Result<[f64; 2]> {
        fn run(channel: &dyn Channel, sizes: Sizes) -> Result<Run<'_>> {
            Ok(Run { channel, sizes, secret: Key::random()?, scratch: &InMemory, spare_bytes: u64::MAX / 2 })
        }
        let source_of = |keys: u64| {
            let mut items = items(keys as usize).into_iter();
            move |count| Ok(items.by_ref().take(count).collect())
        };
        let mut ours = source_of(sizes.querier);
        let mut theirs = source_of(sizes.publisher);
        let [asking, answering] = self.both(
            |channel| protocol.ask(&run(channel, sizes)?, &mut ours, &mut |_, _| Ok(())),
            |channel| {
                let mut permit = permit(protocol.charge(sizes.querier))?;
                one_off::answer(protocol, &run(channel, sizes)?, &mut permit, &mut theirs, &mut |_, _| Ok(()))
            },
        )?;
        Ok([asking.seconds, answering.seconds])
    }

    /// Runs two parties against each other.
    fn both(
        &self,
        first: impl FnOnce(&dyn Channel) -> Result<()> + Send,
        second: impl FnOnce(&dyn Channel) -> Result<()> + Send,
    ) -> Result<[Effort; 2]> {
        let [near, far] =
            Pipe::pair().map(|pipe| Meter { pipe, bytes_sent: Mutex::default(), cancel: self.cancel });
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

struct Effort {
    seconds: f64,
    bytes_sent: f64,
}

struct Meter<'a> {
    pipe: Pipe,
    bytes_sent: Mutex<f64>,
    cancel: &'a Cancel,
}

impl Meter<'_> {
    fn run(self, party: impl FnOnce(&dyn Channel) -> Result<()>) -> Result<Effort> {
        let (seconds, ()) = timed(|| party(&self))?;
        Ok(Effort { seconds, bytes_sent: self.bytes_sent.into_inner().unwrap_or_default() })
    }
}

impl Channel for Meter<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        *locked(&self.bytes_sent) += message.len() as f64;
        self.pipe.send(message)
    }

    fn receive(&self) -> Result<Bytes> {
        self.pipe.receive()
    }

    fn keep_alive(&self) -> Result<()> {
        self.cancel.check()
    }
}

/// The least of each time, over `first` and more tries.
fn least<const N: usize>(first: [f64; N], mut sample: impl FnMut() -> Result<[f64; N]>) -> Result<[f64; N]> {
    (1..TRIES).try_fold(first, |best, _| sample().map(|next| std::array::from_fn(|i| best[i].min(next[i]))))
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let started = thread_seconds();
    work().map(|result| (thread_seconds() - started, result))
}

fn items(count: usize) -> Vec<Item> {
    (0..count).map(|n| Digest::of(&n.to_le_bytes()).0).collect()
}

/// From a budget that exists only here, for a key that masks nothing real.
fn permit(keys: u64) -> Result<Permit> {
    let terms = Terms { max_keys: keys, ..Terms::default() };
    Spending::default()
        .charge(&Spending::default(), &terms, 0, keys, None, |_| Ok(true))?
        .ok_or_else(|| error!(Internal, "no permit"))
}
