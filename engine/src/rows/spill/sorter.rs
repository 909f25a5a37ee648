//! An external merge sort. Records are ordered by their packed bytes, and so by their fields in turn.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::marker::PhantomData;
use std::ops::Range;

use psi_core::{Result, Tick};

use super::spool::{MIN_READ_BYTES, record_length};
use super::{Packed, Raw, SpillBudget, Spool, SpoolReader};

const MIN_RUNS_MERGED: usize = 4;
/// Shorter records count as this long, which keeps a merge's buffers within eight times a list's budget.
const MIN_BYTES_A_RUN: usize = MIN_READ_BYTES / 8;
const RECORDS_PER_TICK: usize = 1 << 12;
const MIN_ENTRIES_SPLIT: usize = 1 << 13;
const FETCHED_AT_ONCE: usize = 128;

pub struct Sorter<R> {
    run: SortedRun,
    spilled: Spool<Raw>,
    /// Where each sorted run lies in `spilled`.
    runs: Vec<Range<u64>>,
    spill: SpillBudget,
    longest_record: usize,
    records: PhantomData<R>,
}

impl<R: Packed> Sorter<R> {
    pub fn new(spill: &SpillBudget) -> Self {
        Self {
            run: SortedRun::default(),
            spilled: Spool::new(spill),
            runs: Vec::new(),
            spill: spill.clone(),
            longest_record: 0,
            records: PhantomData,
        }
    }

    pub fn push(&mut self, record: R::Unpacked<'_>) -> Result<()> {
        let SortedRun { data, entries } = &mut self.run;
        let start = data.len();
        R::pack(record, data);
        let length = record_length(&data[start..])?;
        entries.push(Entry { prefix: prefix(&data[start..]), start: start as u32, length });
        self.longest_record = self.longest_record.max(length as usize);
        if data.len() + entries.len() * size_of::<Entry>() >= self.spill.bytes {
            self.spill()?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Sorted<R>> {
        self.finish_with(&|| Ok(()))
    }

    /// Calls `tick` often if the list must be rewritten, which can take longer than a partner waits in silence.
    pub fn finish_with(mut self, tick: Tick) -> Result<Sorted<R>> {
        if self.runs.is_empty() {
            self.run.straighten()?;
        } else {
            self.spill()?;
            self.run = SortedRun::default();
            // A merge holds a record of each run, so long records are merged a few runs at a time.
            let bytes_a_run = self.longest_record.max(MIN_BYTES_A_RUN);
            let most_runs = (self.spill.bytes / bytes_a_run).max(MIN_RUNS_MERGED);
            while self.runs.len() > most_runs {
                self.merge_runs(most_runs, tick)?;
            }
        }
        Ok(Sorted(self))
    }

    /// Makes one run of each `at_once` runs.
    fn merge_runs(&mut self, at_once: usize, tick: Tick) -> Result<()> {
        let mut merged = Spool::new(&self.spill);
        let mut runs = Vec::new();
        let mut count = 0usize;
        for group in self.runs.chunks(at_once) {
            let start = merged.end();
            let mut records = self.cursor_of::<Raw>(group);
            while let Some(record) = records.next()? {
                merged.push(record)?;
                self.spill.cancel.check()?;
                count += 1;
                if count.is_multiple_of(RECORDS_PER_TICK) {
                    tick()?;
                }
            }
            runs.push(start..merged.end());
        }
        self.spilled = merged;
        self.runs = runs;
        Ok(())
    }

    fn cursor_of<As>(&self, runs: &[Range<u64>]) -> Cursor<'_, As> {
        let Self { run, spilled, spill, .. } = self;
        let unopened =
            runs.iter().map(|range| spilled.reader_of(range.clone(), spill.bytes / runs.len())).collect();
        Cursor {
            data: &run.data,
            entries: run.entries.iter(),
            current: None,
            is_taken: true,
            unopened,
            heads: BinaryHeap::new(),
            records: PhantomData,
        }
    }

    fn spill(&mut self) -> Result<()> {
        self.spill.cancel.check()?;
        let start = self.spilled.end();
        self.run.each_in_order(|_, record| self.spilled.push(record))?;
        self.run.entries.clear();
        self.run.data.clear();
        self.runs.push(start..self.spilled.end());
        Ok(())
    }
}

/// Records in order, to be read any number of times.
pub struct Sorted<R>(Sorter<R>);

impl<R: Packed> Sorted<R> {
    pub fn empty(spill: &SpillBudget) -> Self {
        Self(Sorter::new(spill))
    }

    pub fn cursor(&self) -> Cursor<'_, R> {
        self.0.cursor_of(&self.0.runs)
    }
}

/// Reads either the one run in memory or a merge of the spilled ones.
pub struct Cursor<'a, R> {
    data: &'a [u8],
    entries: std::slice::Iter<'a, Entry>,
    current: Option<&'a Entry>,
    /// Whether the current record has been handed out, so that the cursor must move on first.
    is_taken: bool,
    unopened: Vec<SpoolReader<'a, Raw>>,
    heads: BinaryHeap<Head<'a>>,
    records: PhantomData<R>,
}

impl<R: Packed> Cursor<'_, R> {
    pub fn next(&mut self) -> Result<Option<R::Unpacked<'_>>> {
        self.move_on()?;
        self.is_taken = true;
        Ok(self.current().map(R::unpack))
    }

    /// The next record, which stays the next.
    pub fn peek(&mut self) -> Result<Option<R::Unpacked<'_>>> {
        self.move_on()?;
        Ok(self.current().map(R::unpack))
    }

    /// The next record if it is wanted. Otherwise it stays the next.
    pub fn next_if(
        &mut self,
        wanted: impl FnOnce(R::Unpacked<'_>) -> bool,
    ) -> Result<Option<R::Unpacked<'_>>> {
        if self.peek()?.is_some_and(wanted) { self.next() } else { Ok(None) }
    }

    pub fn skip_while(&mut self, unwanted: impl Fn(R::Unpacked<'_>) -> bool) -> Result<()> {
        while self.next_if(&unwanted)?.is_some() {}
        Ok(())
    }

    fn current(&self) -> Option<&[u8]> {
        self.current.map(|entry| entry.of(self.data)).or_else(|| Some(self.heads.peek()?.reader.current()))
    }

    fn move_on(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.is_taken) {
            return Ok(());
        }
        self.current = self.entries.next();
        if let Some(mut least) = self.heads.peek_mut() {
            match least.reader.next()?.map(prefix) {
                Some(prefix) => least.prefix = prefix,
                None => drop(PeekMut::pop(least)),
            }
        }
        while let Some(mut reader) = self.unopened.pop() {
            if let Some(prefix) = reader.next()?.map(prefix) {
                self.heads.push(Head { prefix, reader: Box::new(reader) });
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct SortedRun {
    data: Vec<u8>,
    entries: Vec<Entry>,
}

impl SortedRun {
    /// Sorts the entries, and gives each in turn with its record.
    fn each_in_order(&mut self, mut each: impl FnMut(&mut Entry, &[u8]) -> Result<()>) -> Result<()> {
        // Outside a pool, rayon would start threads that nothing ends.
        match rayon::current_thread_index() {
            Some(_) => sort_on_threads(&mut self.entries, rayon::current_num_threads()),
            None => self.entries.sort_unstable_by_key(|entry| entry.prefix),
        }
        let mut rest = &mut self.entries[..];
        while !rest.is_empty() {
            let (entries, later) = rest.split_at_mut(next_to_fetch(rest));
            fetch(entries, &self.data);
            for ties in entries.chunk_by_mut(|a, b| a.prefix == b.prefix) {
                ties.sort_unstable_by(|a, b| a.of(&self.data).cmp(b.of(&self.data)));
            }
            for entry in entries {
                let record = entry.of(&self.data);
                each(entry, record)?;
            }
            rest = later;
        }
        Ok(())
    }

    /// Lays the records out in order: one pass of cache misses, instead of one for each reader.
    fn straighten(&mut self) -> Result<()> {
        let mut data = Vec::with_capacity(self.data.len());
        self.each_in_order(|entry, record| {
            entry.start = data.len() as u32;
            data.extend_from_slice(record);
            Ok(())
        })?;
        self.data = data;
        Ok(())
    }
}

/// How many of the first entries to fetch together. Those with one prefix are not parted.
fn next_to_fetch(entries: &[Entry]) -> usize {
    let (first, later) = entries.split_at(entries.len().min(FETCHED_AT_ONCE));
    let last_prefix = first.last().map(|entry| entry.prefix);
    first.len() + later.iter().take_while(|entry| Some(entry.prefix) == last_prefix).count()
}

/// Reads both ends of each record. The cache misses of so tight a loop overlap, and what follows it has none.
fn fetch(entries: &[Entry], data: &[u8]) {
    let mut ends = 0;
    for entry in entries {
        if let [first, .., last] = entry.of(data) {
            ends ^= first ^ last;
        }
    }
    std::hint::black_box(ends);
}

/// Gives each thread a range of prefixes. The standard library's sort is faster than rayon's own.
fn sort_on_threads(entries: &mut [Entry], threads: usize) {
    if threads == 1 || entries.len() < MIN_ENTRIES_SPLIT {
        return entries.sort_unstable_by_key(|entry| entry.prefix);
    }
    let low_threads = threads / 2;
    let middle = entries.len() / threads * low_threads;
    let (low, _, high) = entries.select_nth_unstable_by_key(middle, |entry| entry.prefix);
    rayon::join(|| sort_on_threads(low, low_threads), || sort_on_threads(high, threads - low_threads));
}

/// Most records start with a hash, so `prefix` orders them without a look at the data.
struct Entry {
    prefix: u64,
    start: u32,
    length: u32,
}

impl Entry {
    fn of<'a>(&self, data: &'a [u8]) -> &'a [u8] {
        &data[self.start as usize..][..self.length as usize]
    }
}

fn prefix(record: &[u8]) -> u64 {
    let padded = || std::array::from_fn(|i| record.get(i).copied().unwrap_or(0));
    u64::from_be_bytes(record.first_chunk().copied().unwrap_or_else(padded))
}

/// A run and its next record, ordered so that the least is on top of the heap.
struct Head<'a> {
    prefix: u64,
    reader: Box<SpoolReader<'a, Raw>>,
}

impl Ord for Head<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.prefix.cmp(&self.prefix).then_with(|| other.reader.current().cmp(self.reader.current()))
    }
}

impl PartialOrd for Head<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head<'_> {}
