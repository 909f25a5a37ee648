//! Whole queries between two threads, against a plain join.

mod cheats;
mod clear;
mod honest;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use bytes::Bytes;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::channel::{Channel, Pipe};
use crate::policy::Permit;
use crate::scratch::InMemory;
use crate::{Result, locked};

const EXACT: ReleaseTerms = ReleaseTerms::EXACT;

/// For each alternative, a number that stands for an identifier.
type Identifiers = Vec<Option<u32>>;

/// The figures of each pair of groups, unless they were withheld.
type Cells = BTreeMap<(usize, usize), Option<Vec<i64>>>;

/// May change a message, given its number.
type Alter<'a> = &'a (dyn Fn(usize, &mut [u8]) + Sync);

#[derive(Clone)]
struct World {
    schema: Schema,
    plan: Proposal,
    terms: ReleaseTerms,
    theirs: Vec<(Identifiers, Vec<Stretch>)>,
    /// In the order of their places.
    ours: Vec<(Identifiers, Vec<Slot>)>,
}

/// Keeps what is sent, and may alter what is received.
struct Tap<'a> {
    pipe: Pipe,
    sent: Mutex<Vec<Vec<u8>>>,
    received: Mutex<usize>,
    alter: Alter<'a>,
}

struct Outcome {
    cells: Result<Cells>,
    answered: Result<()>,
    querier_sent: Vec<Vec<u8>>,
    publisher_sent: Vec<Vec<u8>>,
}

const UNALTERED: Alter = &|_, _| ();

impl Channel for Tap<'_> {
    fn send(&self, message: &[u8]) -> Result<()> {
        locked(&self.sent).push(message.to_vec());
        self.pipe.send(message)
    }

    fn receive(&self) -> Result<Bytes> {
        let mut message = self.pipe.receive()?.to_vec();
        let mut received = locked(&self.received);
        (self.alter)(*received, &mut message);
        *received += 1;
        Ok(message.into())
    }
}

fn lookup(alternative: usize, identifier: Option<u32>) -> Lookup {
    identifier.map_or(MISSING, |number| {
        lookup_of(&crate::Digest::of_all(&[&[alternative as u8], &number.to_le_bytes()]).0)
    })
}

fn schema(
    alternatives: usize,
    groups: usize,
    bounds: &[u64],
    ticks: i64,
    tracks: usize,
    steps: usize,
) -> Schema {
    let period = Period { start: 0, end: ticks * 1_000_000, tick_seconds: 1 };
    let stretches = Stretches::Stated { valid_from: None, valid_until: None };
    Schema {
        outline: Outline {
            key: vec![Vec::new(); alternatives],
            region: None,
            person: None,
            group_by: Vec::new(),
            sums: vec![String::new(); bounds.len()],
            time: (ticks > 1).then_some(Timing { period, stretches }),
        },
        groups: vec![PublishedGroup { name: None, is_remainder: false, totals: None }; groups],
        measures: bounds.iter().map(|bound| Measure { decimals: 0, bound: *bound }).collect(),
        tracks,
        steps,
    }
}

fn always(group: usize, values: &[i64]) -> Stretch {
    Stretch { from: 0, until: 1, group, values: values.to_vec() }
}

fn slot(group: usize, values: &[i64]) -> Slot {
    Slot { tick: 0, group, values: values.to_vec() }
}

fn lengths(messages: &[Vec<u8>]) -> Vec<usize> {
    messages.iter().map(Vec::len).collect()
}

impl World {
    fn new(
        schema: Schema,
        group_bits: u8,
        bounds: &[u64],
        theirs: Vec<(Identifiers, Vec<Stretch>)>,
        mut ours: Vec<(Identifiers, Vec<Slot>)>,
    ) -> Self {
        ours.sort_by_key(|(_, slots)| std::cmp::Reverse(slots.len()));
        let mut keys_by_rows = [0; MAX_SLOTS];
        ours.iter().for_each(|(_, slots)| keys_by_rows[slots.len().max(1) - 1] += 1);
        let classes = Proposal::classes_for(&keys_by_rows);
        let plan = Proposal { classes, spare_places: 0, group_bits, bounds: bounds.to_vec(), nonce: [7; 16] };
        Self { schema, plan, terms: EXACT, theirs, ours }
    }

    fn shape(&self) -> Shape<'_> {
        let identifiers =
            self.theirs.iter().flat_map(|(identifiers, _)| identifiers.iter().flatten()).count();
        Shape::new(&self.schema, padded_identifiers(identifiers as u64), &self.plan).unwrap()
    }

    fn lookups(&self) -> Vec<Lookup> {
        let of_key = |(identifiers, _): &(Identifiers, _)| identifiers.clone().into_iter().enumerate();
        let mut lookups: Vec<_> =
            self.ours.iter().flat_map(of_key).map(|(at, number)| lookup(at, number)).collect();
        lookups.resize(self.shape().lookups(), MISSING);
        lookups
    }

    fn prepared(&self) -> Prepared {
        Prepared::new(&self.shape(), &self.lookups(), &|| Ok(())).unwrap()
    }

    fn cells(&self) -> Cells {
        self.converse([UNALTERED; 2], |run, places| ask(run, self.prepared(), places)).cells.unwrap()
    }

    /// `alter` changes what the querier receives, and what the publisher does.
    fn converse(
        &self,
        alter: [Alter; 2],
        querier: impl FnOnce(&Run, garbling::NextPlace) -> Result<SealedCells>,
    ) -> Outcome {
        let shape = self.shape();
        let tap = |pipe, alter| Tap { pipe, sent: Mutex::default(), received: Mutex::default(), alter };
        let [near, far] = Pipe::pair();
        std::thread::scope(|scope| {
            let publisher = scope.spawn(|| {
                let channel = tap(far, alter[1]);
                (self.publish(&channel), channel.sent.into_inner().unwrap())
            });
            let channel = tap(near, alter[0]);
            let run =
                Run { shape, channel: &channel, scratch: &InMemory, spare_bytes: 1 << 30, tick: &|| Ok(()) };
            let mut places = self.ours.iter();
            let sealed = querier(&run, &mut |out| {
                places.next().inspect(|(_, slots)| write_slots(&shape, slots, out));
                Ok(())
            });
            drop(channel.pipe);
            let open = |sealed: SealedCells| {
                self.pairs().map(|(g, h)| ((g, h), sealed.open(&shape, g, h))).collect()
            };
            let (answered, publisher_sent) = publisher.join().unwrap();
            Outcome {
                cells: sealed.map(open),
                answered,
                querier_sent: channel.sent.into_inner().unwrap(),
                publisher_sent,
            }
        })
    }

    fn publish(&self, channel: &dyn Channel) -> Result<()> {
        let shape = self.shape();
        let run = Run { shape, channel, scratch: &InMemory, spare_bytes: 0, tick: &|| Ok(()) };
        let mut identifiers = self.theirs.iter().flat_map(|(identifiers, rows)| {
            identifiers
                .iter()
                .enumerate()
                .filter(|(_, number)| number.is_some())
                .map(move |each| (each, rows))
        });
        answer(&run, &self.terms, &mut Permit::for_tests(shape.lookups() as u64), &mut |out| {
            let Some(((alternative, number), rows)) = identifiers.next() else { return Ok(false) };
            out.item = lookup(alternative, *number);
            out.alternative = alternative as u8;
            out.payload.fill(0);
            write_payload(&self.schema, rows, &mut out.payload);
            Ok(true)
        })
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.schema.groups.len()).flat_map(|g| (0..1 << self.plan.group_bits).map(move |h| (g, h)))
    }

    /// The SQL of docs/circuit.md, by nested loops.
    fn plain(&self) -> Cells {
        let mut cells: BTreeMap<_, _> =
            self.pairs().map(|pair| (pair, vec![0; self.shape().lanes()])).collect();
        for (identifiers, slots) in &self.ours {
            let by_alternative = |(at, number): (usize, &Option<u32>)| {
                self.theirs.iter().find(|(theirs, _)| number.is_some() && theirs[at] == *number)
            };
            let Some((_, rows)) = identifiers.iter().enumerate().find_map(by_alternative) else { continue };
            let mut counted = BTreeSet::new();
            for (row, slot) in rows.iter().flat_map(|row| slots.iter().map(move |slot| (row, slot))) {
                if (row.from..row.until).contains(&slot.tick) {
                    let is_new = [i64::from(counted.insert((row.group, slot.group)))];
                    let figures = cells.get_mut(&(row.group, slot.group)).unwrap().iter_mut();
                    figures
                        .zip(is_new.iter().chain(&slot.values).chain(&row.values))
                        .for_each(|(sum, value)| *sum += value);
                }
            }
        }
        let released = |figures: Vec<i64>| (figures[0] as u64 >= self.terms.min_count).then_some(figures);
        cells.into_iter().map(|(pair, figures)| (pair, released(figures))).collect()
    }
}
