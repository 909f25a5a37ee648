//! The querier's side of the lookups.

use std::ops::Range;

use super::hashes::{EntryHashes, Lookup};
use crate::Result;
use crate::crypto::band::{self, xor_into};
use crate::crypto::ot::batch::Blocks;
use crate::crypto::ot::extension::Receiver;
use crate::crypto::wiped::Wiped;
use crate::parallel::prelude::*;
use crate::protocol::circuit::pipeline::{Link, Run, Size, Stage};
use crate::scratch::Shelf;

/// A bin's number has fewer bits, and shares a word with its position in the store.
const BIN_BITS: u32 = 24;

const BINS_AT_ONCE: usize = 4096;

struct Reading<'a> {
    run: &'a Run<'a>,
    hashes: EntryHashes,
    items: &'a [Lookup],
    shares: Box<dyn Shelf>,
    /// Each bin's position in the store, and then its number.
    positions: Wiped<u64>,
}

/// Chooses each bin's item, reads the store there, and gives our shares of the bins.
pub fn ask(link: &mut Link<Receiver>, items: &[Lookup]) -> Result<Box<dyn Shelf>> {
    let run = link.run;
    let hashes = EntryHashes::new(&run.shape, &link.seed);
    let mut reading =
        Reading { run, hashes, items, shares: run.shares()?, positions: Wiped::zeros(items.len()) };
    link.ask_all(&mut reading, &super::batches(&run.shape).collect::<Vec<_>>())?;
    reading.read_store()
}

impl Stage for Reading<'_> {
    type Batch = Range<usize>;

    fn size(bins: &Range<usize>) -> Size {
        super::size_of_batch(bins)
    }

    fn choose(&mut self, bins: &Range<usize>) -> Result<Wiped<u128>> {
        Ok(self.items[bins.clone()].iter().copied().map(u128::from_le_bytes).collect())
    }

    /// A share begins as the bin's function of its item.
    fn take(&mut self, bins: &Range<usize>, _: &[u128], blocks: &Blocks, _: &[u8]) -> Result<()> {
        let Self { hashes, items, .. } = self;
        let stride = self.run.shape.stride();
        let mut shares = Wiped::zeros(bins.len() * stride);
        let each_bin = shares.par_chunks_mut(stride).zip(self.positions[bins.clone()].par_iter_mut());
        each_bin.enumerate().for_each(|(block, (share, position))| {
            let bin = bins.start + block;
            hashes.function(bin as u32, &items[bin], blocks.folded(block), share);
            *position = hashes.position(bin as u32, &items[bin]) << BIN_BITS | bin as u64;
        });
        self.shares.write((bins.start * stride) as u64, &shares)
    }
}

impl Reading<'_> {
    fn read_store(mut self) -> Result<Box<dyn Shelf>> {
        let Run { shape, channel, .. } = self.run;
        let segments = shape.segments();
        let value_bytes = shape.schema.value_bytes();
        let mut positions = std::mem::replace(&mut self.positions, Wiped::zeros(0));
        channel.compute(|| positions.par_sort_unstable());
        let mut unread = &positions[..];
        // The publisher knows each key's segments, and sees our pace. So a segment with few bins is read as often as any.
        let mean = positions.len().div_ceil(segments.count as usize);
        let reads_per_segment = positions.len().min(mean + 6 * mean.isqrt() + 8);
        let mut columns = vec![0; segments.columns() * shape.stride()];
        for segment in 0..segments.count {
            let sent = channel.receive_exactly(segments.columns() * value_bytes, "the store")?;
            for (column, sent) in columns.chunks_mut(shape.stride()).zip(sent.chunks(value_bytes)) {
                column[..value_bytes].copy_from_slice(sent);
            }
            let count =
                unread.partition_point(|position| segments.segment_of(position >> BIN_BITS) == segment);
            let (here, later) = unread.split_at(count);
            let mut reads = Wiped::zeros(count.max(reads_per_segment));
            reads[..count].copy_from_slice(here);
            for (first, positions) in (0..).step_by(BINS_AT_ONCE).zip(reads.chunks(BINS_AT_ONCE)) {
                self.add_values(&columns, positions, count.saturating_sub(first))?;
            }
            unread = later;
        }
        Ok(self.shares)
    }

    /// Adds a segment's value at each of the `positions` to that bin's share. Those after the first `real` add nothing.
    fn add_values(&mut self, columns: &[u8], positions: &[u64], real: usize) -> Result<()> {
        let Self { run, hashes, items, .. } = self;
        let stride = run.shape.stride();
        let segments = run.shape.segments();
        let bin_of = |position: &u64| (position & ((1 << BIN_BITS) - 1)) as usize;
        let mut values = Wiped::zeros(positions.len() * stride);
        run.channel.compute(|| {
            values.par_chunks_mut(stride).zip(positions.par_iter()).for_each(|(value, position)| {
                let band = hashes.band(bin_of(position) as u32, &items[bin_of(position)]);
                band::read(columns, segments.start_of(position >> BIN_BITS), band, value);
            });
        });
        values[real.min(positions.len()) * stride..].fill(0);
        let mut share = Wiped::zeros(stride);
        for (value, position) in values.chunks(stride).zip(positions) {
            let at = (bin_of(position) * stride) as u64;
            self.shares.read(at, &mut share)?;
            xor_into(&mut share, value);
            self.shares.write(at, &share)?;
        }
        (run.tick)()
    }
}
