//! An item's place, band and value in the store, and a side's items in the order of their segments.

use psi_kernel::cipher::{Cipher, Wide};
use psi_kernel::with_stack_wiped;

use crate::crypto::band::{self, Band, Segments};
use crate::crypto::labels;
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::protocol::one_off::vole::seed::Seed;
use crate::protocol::one_off::vole::share::element;
use crate::protocol::one_off::{Members, Run};
use crate::scratch::RecordSorter;
use crate::{Digest, Result, Tick};

const ITEMS_AT_ONCE: usize = 1 << 14;

/// What one thread takes at a time.
const CHUNK: usize = 2048;

/// An entry as it is sorted: its digest, and then its position.
const RECORD_BYTES: usize = 36;

#[derive(Clone, Copy)]
pub struct Entry {
    /// Its first half gives the item's start and band, and its second is its value.
    digest: [u8; 32],
    /// Among this side's items, in the order that they came.
    pub position: u32,
}

/// What is public of the store of one query.
pub struct Store {
    seed: Seed,
    segments: Segments,
    bands: Cipher,
}

pub struct SortedEntries<'a> {
    store: &'a Store,
    records: Box<dyn RecordSorter>,
}

/// Takes some entries of one segment, and whether they are its first.
type Batches<'a> = &'a mut dyn FnMut(bool, &[Entry]) -> Result<()>;

impl Entry {
    pub fn value(&self) -> u128 {
        element(&self.digest, 1)
    }
}

impl Store {
    pub fn new(seed: Seed, querier_keys: u64) -> Self {
        Self { seed, segments: Segments::new(querier_keys), bands: seed.cipher("band", &[]) }
    }

    /// Of each segment.
    pub fn columns(&self) -> usize {
        self.segments.columns()
    }

    /// Gives each entry with its start and its band.
    pub fn each_band(&self, entries: &[Entry], mut each: impl FnMut(&Entry, usize, Band)) {
        let mut halves = [Wide::ZERO; 2];
        for entries in entries.chunks(Wide::BLOCKS) {
            for (k, entry) in entries.iter().enumerate() {
                halves[0].set_block(k, element(&entry.digest, 0));
                halves[1].set_block(k, element(&entry.digest, 0) ^ 1);
            }
            self.bands.encrypt(&mut halves);
            for (k, entry) in entries.iter().enumerate() {
                let start = self.segments.start_of(self.position_of(entry));
                each(entry, start, Band::new(halves[0].block(k), halves[1].block(k)));
            }
        }
    }

    /// The tag of each entry, whose output is what it reads in a segment's `columns`, plus its offset.
    pub fn tags(&self, columns: &[u8], entries: &[Entry], offsets: &[u128]) -> Vec<Digest> {
        let mut tags = vec![Digest([0; 32]); entries.len()];
        let chunks = entries.par_chunks(CHUNK).zip(offsets.par_chunks(CHUNK)).zip(tags.par_chunks_mut(CHUNK));
        chunks.for_each(|((entries, offsets), tags)| {
            let mut at = 0;
            let mut read = [0; 16];
            with_stack_wiped(|| {
                self.each_band(entries, |entry, start, band| {
                    band::read(columns, start, band, &mut read);
                    let output = u128::from_le_bytes(read) ^ offsets[at];
                    tags[at] = Digest::of_all(&[labels::VOLE_TAG, &entry.digest, &output.to_le_bytes()]);
                    at += 1;
                });
            });
        });
        tags
    }

    /// It grows with the digest, so sorting by that brings each segment's entries together.
    fn position_of(&self, entry: &Entry) -> u64 {
        self.segments.position(u64::from_be_bytes(entry.digest.as_chunks().0[0]))
    }

    fn record(&self, item: &Item, position: usize) -> [u8; RECORD_BYTES] {
        let mut record = [0; RECORD_BYTES];
        record[..32].copy_from_slice(&Digest::of_all(&[labels::VOLE_ITEM, &self.seed.0, item]).0);
        record[32..].copy_from_slice(&(position as u32).to_le_bytes());
        record
    }
}

impl<'a> SortedEntries<'a> {
    pub fn new(run: &Run, store: &'a Store, items: Members) -> Result<Self> {
        let mut records = run.scratch.sorter();
        let mut first = 0;
        while let items @ [_, ..] = &items(ITEMS_AT_ONCE)?[..] {
            let made = items
                .par_iter()
                .enumerate()
                .with_min_len(CHUNK)
                .map(|(at, item)| store.record(item, first + at));
            let made: Vec<_> = run.channel.compute(|| made.collect());
            made.iter().try_for_each(|record| records.push(record))?;
            first += items.len();
            run.channel.keep_alive()?;
        }
        Ok(Self { store, records })
    }

    /// Gives every segment in turn, an empty one too, in batches of at most `most` entries.
    pub fn each_batch(self, most: usize, tick: Tick, each: Batches) -> Result<()> {
        let Self { store, records } = self;
        let mut batch = Vec::new();
        let mut segment = 0;
        let mut begins_segment = true;
        let mut hand_over = |batch: &mut Vec<Entry>, ends_segment: bool| {
            each(std::mem::replace(&mut begins_segment, ends_segment), batch)?;
            batch.clear();
            Result::Ok(())
        };
        records.drain(tick, &mut |record| {
            let (digest, position) = (record.as_chunks().0[0], record[32..].as_chunks().0[0]);
            let entry = Entry { digest, position: u32::from_le_bytes(position) };
            while segment < store.segments.segment_of(store.position_of(&entry)) {
                hand_over(&mut batch, true)?;
                segment += 1;
            }
            if batch.len() == most {
                hand_over(&mut batch, false)?;
            }
            batch.push(entry);
            Ok(())
        })?;
        (segment..store.segments.count).try_for_each(|_| hand_over(&mut batch, true))
    }
}
