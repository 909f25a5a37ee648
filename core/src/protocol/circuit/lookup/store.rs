//! The publisher's side of the lookups.

use psi_kernel::cipher::{Cipher, Wide};

use super::hashes::{Bins, EntryHashes, Lookup};
use crate::crypto::band::{Solver, xor_into};
use crate::crypto::labels;
use crate::crypto::ot::extension::{Sender, times_offset};
use crate::crypto::secret::Key;
use crate::crypto::wiped::Wiped;
use crate::parallel::prelude::*;
use crate::protocol::circuit::pipeline::{Link, Run};
use crate::protocol::circuit::statement::schema::TAG_BYTES;
use crate::protocol::circuit::statement::shape::Shape;
use crate::scratch::{RecordSorter, Shelf};
use crate::{Result, ensure};

pub const MAX_SEGMENTS_AT_ONCE: u64 = 8;

const ENTRIES_PER_TICK: usize = 1 << 12;

/// An entry is sorted as its position and its bin, both big-endian, its item, its alternative, and the payload.
const HEADER_BYTES: usize = 8 + 4 + size_of::<Lookup>() + 1;

/// One of the publisher's identifiers, with its key's payload.
pub struct Identifier {
    pub item: Lookup,
    pub alternative: u8,
    pub payload: Wiped<u8>,
}

/// Overwrites its argument with the next identifier, or gives false if there is none.
pub type NextIdentifier<'a> = &'a mut dyn FnMut(&mut Identifier) -> Result<bool>;

/// What a lookup gives before the payload, for each alternative. The querier must not know them.
pub type Tags = Wiped<[u8; TAG_BYTES]>;

struct Encoder<'a> {
    run: &'a Run<'a>,
    hashes: EntryHashes,
    /// Our half of each bin's folded block.
    folded: Wiped<u128>,
    offset: Wiped<u128>,
    tags: &'a Tags,
    /// Our share of a bin is this key's stream for it.
    share_key: Cipher,
    free_columns: Key,
}

/// The most that solving one segment takes: its entries, its rows, and its columns as they are sent.
pub fn segment_memory(shape: &Shape) -> u64 {
    (shape.segments().columns() * (HEADER_BYTES + 48 + 3 * shape.stride())) as u64
}

/// Gives our half of each bin's folded block.
pub fn take_choices(link: &mut Link<Sender>) -> Result<Wiped<u128>> {
    let mut folded = Wiped::<u128>::zeros(link.run.shape.bins());
    for bins in super::batches(&link.run.shape) {
        link.answer(super::size_of_batch(&bins), |blocks, _| {
            folded[bins]
                .par_iter_mut()
                .enumerate()
                .for_each(|(block, folded)| *folded = blocks.folded(block));
            Ok(())
        })?;
    }
    Ok(folded)
}

/// Sends the store, and gives our shares of the bins.
pub fn send(
    link: &Link<Sender>,
    folded: Wiped<u128>,
    secret: &Key,
    tags: &Tags,
    next: NextIdentifier,
) -> Result<Box<dyn Shelf>> {
    let run = link.run;
    let encoder = Encoder {
        run,
        hashes: EntryHashes::new(&run.shape, &link.seed),
        folded,
        offset: vec![link.transfers.offset()].into(),
        tags,
        share_key: Cipher::new(&secret.short(labels::CIRCUIT_SHARES)),
        free_columns: secret.derive(labels::CIRCUIT_FREE_COLUMNS),
    };
    let entries = encoder.sorted_entries(&secret.derive(labels::PADDING), next)?;
    encoder.send_segments(entries)?;
    encoder.shares()
}

impl Encoder<'_> {
    fn sorted_entries(&self, padding: &Key, next: NextIdentifier) -> Result<Box<dyn RecordSorter>> {
        let shape = &self.run.shape;
        let bins = Bins::new(shape);
        let payload = Wiped::zeros(shape.schema.payload_bytes());
        let mut identifier = Identifier { item: Lookup::default(), alternative: 0, payload };
        let mut entries = self.run.scratch.sorter();
        let mut record = Wiped::zeros(HEADER_BYTES + identifier.payload.len());
        for number in 0..shape.identifiers {
            if !next(&mut identifier)? {
                padding.fill(number, &mut identifier.item);
                identifier.payload.fill(0);
            }
            record[12..28].copy_from_slice(&identifier.item);
            record[28] = identifier.alternative;
            record[HEADER_BYTES..].copy_from_slice(&identifier.payload);
            for bin in bins.of(&identifier.item) {
                record[..8].copy_from_slice(&self.hashes.position(bin, &identifier.item).to_be_bytes());
                record[8..12].copy_from_slice(&bin.to_be_bytes());
                entries.push(&record)?;
            }
            if number.is_multiple_of(ENTRIES_PER_TICK as u64) {
                (self.run.tick)()?;
            }
        }
        ensure!(!next(&mut identifier)?, Storage, "the dataset has more identifiers than it states");
        Ok(entries)
    }

    /// Solves as many segments at a time as the memory allows.
    fn send_segments(&self, entries: Box<dyn RecordSorter>) -> Result<()> {
        let shape = &self.run.shape;
        let segments = shape.segments();
        let at_once = MAX_SEGMENTS_AT_ONCE.min(1 + self.run.bytes_for_speed() / segment_memory(shape));
        let mut first = 0;
        let mut records = vec![Vec::new(); at_once as usize];
        let send_until = |segment: u64, first: &mut u64, records: &mut [Vec<u8>]| -> Result<()> {
            while *first + at_once <= segment {
                let count = at_once.min(segments.count - *first);
                self.send_together(*first, &mut records[..count as usize])?;
                *first += at_once;
            }
            Ok(())
        };
        entries.drain(self.run.tick, &mut |record| {
            let segment = segments.segment_of(Entry::of(record).position);
            send_until(segment, &mut first, &mut records)?;
            records[(segment - first) as usize].extend_from_slice(record);
            Ok(())
        })?;
        send_until(segments.count.next_multiple_of(at_once), &mut first, &mut records)
    }

    /// `records` has the entries of the segments from `first` on, and is left empty.
    fn send_together(&self, first: u64, records: &mut [Vec<u8>]) -> Result<()> {
        let channel = self.run.channel;
        let solve = |(at, records): (usize, &mut Vec<u8>)| {
            self.solve(first + at as u64, &Wiped::from(std::mem::take(records)))
        };
        let solved: Vec<_> = channel.compute(|| records.par_iter_mut().enumerate().map(solve).collect());
        solved.into_iter().try_for_each(|columns| channel.send_pieces(&columns?))
    }

    /// A segment's columns, as they are sent.
    fn solve(&self, segment: u64, records: &[u8]) -> Result<Vec<u8>> {
        let shape = &self.run.shape;
        let stride = shape.stride();
        let value_bytes = shape.schema.value_bytes();
        let entries = records.chunks_exact(HEADER_BYTES + value_bytes - TAG_BYTES).map(Entry::of);
        let mut products: Wiped<u128> =
            entries.clone().map(|entry| u128::from_le_bytes(*entry.item)).collect();
        times_offset(&mut products, self.offset[0]);

        let mut columns = Wiped::zeros(shape.segments().columns() * stride);
        self.free_columns.fill(segment, &mut columns);
        let mut solver = Solver::new(columns, stride);
        let mut value = Wiped::zeros(stride);
        let mut mask = Wiped::zeros(stride);
        for (number, (entry, product)) in entries.zip(products.iter()).enumerate() {
            value[..TAG_BYTES].copy_from_slice(&self.tags[usize::from(entry.alternative)]);
            value[TAG_BYTES..value_bytes].copy_from_slice(entry.payload);
            self.hashes.function(entry.bin, entry.item, self.folded[entry.bin as usize] ^ product, &mut mask);
            xor_into(&mut value, &mask);
            self.share_of(entry.bin, &mut mask);
            xor_into(&mut value, &mask);
            let start = shape.segments().start_of(entry.position);
            ensure!(
                solver.insert(start, self.hashes.band(entry.bin, entry.item), &mut value),
                Internal,
                "the store cannot be solved, which has a chance of about 2^-58; try again"
            );
            if number.is_multiple_of(ENTRIES_PER_TICK) {
                (self.run.tick)()?;
            }
        }
        Ok(solver
            .solve()
            .chunks_exact(stride)
            .map(|column| &column[..value_bytes])
            .collect::<Vec<_>>()
            .concat())
    }

    fn share_of(&self, bin: u32, out: &mut [u8]) {
        for (out, piece) in out.chunks_mut(Wide::BYTES).zip(0..) {
            let mut row = [Wide::ZERO];
            self.share_key.stream(&Wide::ZERO, u64::from(bin) << 8 | piece, &mut row);
            out.copy_from_slice(&row[0].to_bytes()[..out.len()]);
        }
    }

    fn shares(&self) -> Result<Box<dyn Shelf>> {
        let stride = self.run.shape.stride();
        let mut shares = self.run.shares()?;
        for bins in super::batches(&self.run.shape) {
            let mut bytes = Wiped::zeros(bins.len() * stride);
            bytes
                .chunks_mut(stride)
                .zip(bins.clone())
                .for_each(|(share, bin)| self.share_of(bin as u32, share));
            shares.write((bins.start * stride) as u64, &bytes)?;
            (self.run.tick)()?;
        }
        Ok(shares)
    }
}

struct Entry<'a> {
    position: u64,
    bin: u32,
    item: &'a Lookup,
    alternative: u8,
    payload: &'a [u8],
}

impl<'a> Entry<'a> {
    fn of(record: &'a [u8]) -> Self {
        Self {
            position: u64::from_be_bytes(record.as_chunks().0[0]),
            bin: u32::from_be_bytes(record[8..].as_chunks().0[0]),
            item: &record[12..].as_chunks().0[0],
            alternative: record[28],
            payload: &record[HEADER_BYTES..],
        }
    }
}
