//! A cuckoo filter (Fan et al.), used for PSI as Resende and Aranha do: updated in place, and rebuilt
//! larger past a load of 0.95.
//!
//! A part is `slots` buckets of four cells of `bits` bits, where zero is an empty cell. Keys that found
//! no cell follow in a sorted stash of 16 bytes each, so that encoding never fails.

use super::bits::{BitReader, BitWriter};
use super::{Filter, Fingerprint, Layout, MAX_PART_BYTES, damaged, mix};
use crate::Result;

const BUCKET: usize = 4;
const MAX_LOAD: f64 = 0.95;
const MAX_KICKS: u64 = 500;

/// Fewer bits would leave a key too few second buckets to choose from.
const BITS: std::ops::RangeInclusive<u8> = 8..=80;

pub struct Cuckoo;

impl Filter for Cuckoo {
    fn name(&self) -> &'static str {
        "cuckoo"
    }

    fn size(&self, keys: f64, fpr: f64) -> (u32, u8) {
        // A lookup compares with the filled cells of two buckets.
        let bits = (2.0 * BUCKET as f64 * MAX_LOAD / fpr + 2.0).log2().ceil() as u8;
        ((keys / MAX_LOAD / BUCKET as f64).ceil() as u32, bits.max(*BITS.start()))
    }

    fn accepts(&self, layout: &Layout) -> bool {
        (1..=1 << 18).contains(&layout.slots)
            && BITS.contains(&layout.bits)
            && table_bytes(layout) as u64 <= MAX_PART_BYTES
    }

    /// A key that `base` holds stays in its cell. Whatever else is there was deleted.
    fn encode(&self, layout: &Layout, sorted: &[Fingerprint], base: Option<&[u8]>) -> Result<Vec<u8>> {
        let mut cells = vec![0; cell_count(layout)];
        let old = base.map_or(Ok(cells.clone()), |base| unpack(layout, base))?;
        let mut homeless = Vec::new();
        for key in sorted.iter().map(|&fingerprint| Key::of(layout, fingerprint)) {
            match key.cells(layout).find(|&cell| old[cell] == key.mark) {
                Some(cell) => cells[cell] = key.mark,
                None => homeless.push(key),
            }
        }
        let mut stash: Vec<_> =
            homeless.into_iter().filter_map(|key| insert(layout, &mut cells, key)).collect();
        stash.sort_unstable();
        Ok(pack(layout, &cells, stash.as_flattened()))
    }

    fn check(&self, layout: &Layout, part: &[u8]) -> Result<()> {
        split(layout, part).map(drop)
    }

    fn lookup(&self, layout: &Layout, part: &[u8], sorted: &[Fingerprint]) -> Result<Vec<bool>> {
        let (table, stash) = split(layout, part)?;
        let bits = usize::from(layout.bits);
        let cell = |cell: usize| BitReader::new(table, cell * bits, (cell + 1) * bits)?.read(bits as u32);
        let holds = |key: Key| {
            key.cells(layout).any(|at| cell(at) == Some(key.mark))
                || stash.binary_search(&key.stashed(layout)).is_ok()
        };
        Ok(sorted.iter().map(|&fingerprint| holds(Key::of(layout, fingerprint))).collect())
    }

    /// The cells that changed, their new values, and then the whole new stash.
    fn diff(&self, layout: &Layout, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
        let before = unpack(layout, old)?;
        let after = unpack(layout, new)?;
        let mut delta = BitWriter::default();
        let changed: Vec<_> =
            (0..after.len()).filter(|&cell| before[cell] != after[cell]).map(|cell| cell as u128).collect();
        delta.write_list(&changed, after.len() as u128);
        changed.iter().for_each(|&cell| delta.write(after[cell as usize], layout.bits.into()));
        Ok([&delta.finish(), &new[table_bytes(layout)..]].concat())
    }

    fn patch(&self, layout: &Layout, old: &[u8], delta: &[u8]) -> Result<Vec<u8>> {
        let mut cells = unpack(layout, old)?;
        let mut reader = BitReader::whole(delta);
        for cell in reader.read_list(cells.len() as u128).ok_or_else(damaged)? {
            cells[cell as usize] = reader.read(layout.bits.into()).ok_or_else(damaged)?;
        }
        Ok(pack(layout, &cells, reader.rest()))
    }
}

#[derive(Clone, Copy)]
struct Key {
    bucket: usize,
    /// What a cell holds of it; never zero.
    mark: u128,
}

impl Key {
    fn of(layout: &Layout, fingerprint: Fingerprint) -> Self {
        let bucket = ((fingerprint << layout.part_bits >> 96) * u128::from(layout.slots)) >> 32;
        Self { bucket: bucket as usize, mark: (fingerprint & ((1 << layout.bits) - 1)).max(1) }
    }

    /// The same key in its other bucket. The two numbers add up to a hash of the mark.
    fn moved(self, layout: &Layout) -> Self {
        let slots = layout.slots as usize;
        let sum = (mix(self.mark as u64) % slots as u64) as usize;
        Self { bucket: (sum + slots - self.bucket) % slots, ..self }
    }

    fn cells(self, layout: &Layout) -> impl Iterator<Item = usize> + use<> {
        [self.bucket, self.moved(layout).bucket]
            .into_iter()
            .flat_map(|bucket| bucket * BUCKET..(bucket + 1) * BUCKET)
    }

    fn stashed(self, layout: &Layout) -> [u8; 16] {
        ((self.bucket.min(self.moved(layout).bucket) as u128) << 96 | self.mark).to_be_bytes()
    }
}

/// Gives back the stash entry of a key that is left without a cell.
fn insert(layout: &Layout, cells: &mut [u128], mut key: Key) -> Option<[u8; 16]> {
    if key.cells(layout).any(|cell| cells[cell] == key.mark) {
        return None;
    }
    for kick in 0..MAX_KICKS {
        if let Some(free) = key.cells(layout).find(|&cell| cells[cell] == 0) {
            cells[free] = key.mark;
            return None;
        }
        let victim = key.bucket * BUCKET + mix(key.mark as u64 ^ kick) as usize % BUCKET;
        key = Key { mark: std::mem::replace(&mut cells[victim], key.mark), ..key }.moved(layout);
    }
    Some(key.stashed(layout))
}

fn cell_count(layout: &Layout) -> usize {
    layout.slots as usize * BUCKET
}

fn table_bytes(layout: &Layout) -> usize {
    (cell_count(layout) * usize::from(layout.bits)).div_ceil(8)
}

fn split<'a>(layout: &Layout, part: &'a [u8]) -> Result<(&'a [u8], &'a [[u8; 16]])> {
    match part.split_at_checked(table_bytes(layout)).map(|(table, stash)| (table, stash.as_chunks())) {
        Some((table, (stash, []))) => Ok((table, stash)),
        _ => Err(damaged()),
    }
}

fn unpack(layout: &Layout, part: &[u8]) -> Result<Vec<u128>> {
    let mut reader = BitReader::whole(split(layout, part)?.0);
    (0..cell_count(layout)).map(|_| reader.read(layout.bits.into()).ok_or_else(damaged)).collect()
}

fn pack(layout: &Layout, cells: &[u128], stash: &[u8]) -> Vec<u8> {
    let mut table = BitWriter::default();
    cells.iter().for_each(|&cell| table.write(cell, layout.bits.into()));
    [&table.finish(), stash].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_filter_needs_no_stash_and_an_overfull_one_loses_no_key() {
        let layout = super::super::plan(&Cuckoo, 80_000, 1e-6).unwrap();
        for (keys, stashes) in [(layout.capacity, false), (layout.capacity * 11 / 10, true)] {
            let members = super::super::tests::fingerprints(0..keys);
            let part = Cuckoo.encode(&layout, &members, None).unwrap();
            assert_eq!(part.len() > table_bytes(&layout), stashes);
            assert!(!Cuckoo.lookup(&layout, &part, &members).unwrap().contains(&false));
        }
    }
}
