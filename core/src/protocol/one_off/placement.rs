//! Two-choice hashing: each of the querier's keys goes into one of its two bins, and all bins have one size.

use std::collections::{HashMap, VecDeque};

use crate::key::Item;
use crate::{Result, error};

/// The paper's n/m, which is the statistical security parameter.
const LOAD: u64 = 40;

/// In a slot that is left for a dummy.
pub const EMPTY: u32 = u32::MAX;

/// Both follow from the number of the querier's keys alone.
#[derive(Clone, Copy)]
pub struct Bins {
    pub count: usize,
    pub size: usize,
}

impl Bins {
    /// One spare slot in each, as in the paper. Under 16 bins it takes three for all keys to fit, except
    /// with probability 2^-40.
    pub fn new(keys: u64) -> Self {
        let count = keys.div_ceil(LOAD).max(1);
        Self { count: count as usize, size: keys.div_ceil(count) as usize + if count < 16 { 3 } else { 1 } }
    }

    /// A hashed key's two bins. They differ, if there are two.
    pub fn of(self, hash: &Item) -> [usize; 2] {
        let word = |at: usize| u64::from(u32::from_le_bytes(hash.as_chunks().0[at]));
        let scaled = |at: usize, range: usize| ((word(at) * range as u64) >> 32) as usize;
        let first = scaled(6, self.count);
        let second = first + 1 + scaled(7, self.count - 1);
        [first, second - self.count * usize::from(second >= self.count)]
    }

    /// The position of the key in each slot, bin after bin.
    pub fn place(self, hashes: &[Item], tick: impl Fn() -> Result<()>) -> Result<Vec<u32>> {
        // Keys with one point must not share a bin. Another order of insertion most likely parts them.
        for attempt in 0..8 {
            let mut table = Table {
                bins: self,
                hashes,
                slots: vec![EMPTY; self.count * self.size],
                loads: vec![0; self.count],
            };
            let start = hashes.len() * attempt / 8;
            for (done, key) in (start..hashes.len()).chain(0..start).enumerate() {
                table.insert(key as u32).ok_or_else(unlucky)?;
                if done.is_multiple_of(1 << 16) {
                    tick()?;
                }
            }
            if table.has_distinct_points(&tick)? {
                return Ok(table.slots);
            }
        }
        Err(unlucky())
    }
}

/// Its top bit is set, and a dummy's is not.
pub fn point(hash: &Item) -> u64 {
    u64::from_le_bytes(hash.as_chunks().0[2]) | 1 << 63
}

fn unlucky() -> crate::Error {
    error!(Internal, "the keys do not fit their bins, which happens once in 2^40 queries; run it again")
}

struct Table<'a> {
    bins: Bins,
    hashes: &'a [Item],
    slots: Vec<u32>,
    loads: Vec<u8>,
}

impl Table<'_> {
    /// Into the emptier bin, as in the paper's algorithm 1. If both are full, keys move aside along a
    /// shortest path, so this fails only if no assignment exists.
    fn insert(&mut self, key: u32) -> Option<()> {
        let [first, second] = self.bins.of(&self.hashes[key as usize]);
        let emptier = if self.loads[second] < self.loads[first] { second } else { first };
        let slot = self.take_slot(emptier).or_else(|| self.make_room([first, second]))?;
        self.slots[slot] = key;
        Some(())
    }

    fn take_slot(&mut self, bin: usize) -> Option<usize> {
        let load = usize::from(self.loads[bin]);
        (load < self.bins.size).then(|| {
            self.loads[bin] += 1;
            bin * self.bins.size + load
        })
    }

    /// A slot in one of these full bins, whose key has moved on.
    fn make_room(&mut self, full: [usize; 2]) -> Option<usize> {
        let size = self.bins.size;
        // For each bin reached, the slot whose key could move there.
        let mut sources = HashMap::from(full.map(|bin| (bin, None)));
        let mut queue = VecDeque::from(full);
        while let Some(bin) = queue.pop_front() {
            for slot in bin * size..(bin + 1) * size {
                let [first, second] = self.bins.of(&self.hashes[self.slots[slot] as usize]);
                let other = first + second - bin;
                if let Some(mut free) = self.take_slot(other) {
                    for source in std::iter::successors(Some(slot), |slot| sources[&(slot / size)]) {
                        self.slots[std::mem::replace(&mut free, source)] = self.slots[source];
                    }
                    return Some(free);
                }
                sources.entry(other).or_insert_with(|| {
                    queue.push_back(other);
                    Some(slot)
                });
            }
        }
        None
    }

    fn has_distinct_points(&self, tick: impl Fn() -> Result<()>) -> Result<bool> {
        let mut points = Vec::new();
        let mut repeats = false;
        for (bin, (slots, load)) in self.slots.chunks(self.bins.size).zip(&self.loads).enumerate() {
            points.clear();
            points.extend(slots[..usize::from(*load)].iter().map(|key| point(&self.hashes[*key as usize])));
            repeats |= (1..points.len()).any(|at| points[..at].contains(&points[at]));
            if bin.is_multiple_of(1 << 12) {
                tick()?;
            }
        }
        Ok(!repeats)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crypto::secret::Key;

    fn hashes(seed: u64, count: usize) -> Vec<Item> {
        Key::new([3; 32]).stream(seed, 32 * count).unwrap().as_chunks().0.to_vec()
    }

    fn check(hashes: &[Item]) -> Vec<u32> {
        let bins = Bins::new(hashes.len() as u64);
        let slots = bins.place(hashes, || Ok(())).unwrap();
        let placed = || slots.iter().enumerate().filter(|(_, key)| **key != EMPTY);
        assert!(placed().all(|(slot, key)| bins.of(&hashes[*key as usize]).contains(&(slot / bins.size))));
        let mut keys: Vec<_> = placed().map(|(_, key)| *key).collect();
        keys.sort();
        assert!(keys.into_iter().eq(0..hashes.len() as u32));
        slots
    }

    #[test]
    fn every_key_is_in_one_of_its_bins() {
        (1..700).chain([40_000]).for_each(|count| drop(check(&hashes(count as u64, count))));
    }

    #[test]
    fn keys_with_one_point_are_parted() {
        let mut hashes = hashes(1, 4000);
        let bins = Bins::new(4000);
        let point = hashes[0].as_chunks::<8>().0[2];
        let slots = check(&hashes);
        let bin = slots.chunks(bins.size).find(|bin| bin.contains(&0)).unwrap();
        hashes[*bin.iter().find(|key| **key != 0).unwrap() as usize][16..24].copy_from_slice(&point);
        assert_ne!(check(&hashes), slots);
    }

    /// By Hall's theorem, keys fit unless some j bins are both choices of more keys than they hold.
    #[test]
    fn the_keys_fit_except_with_probability_two_to_the_minus_forty() {
        let logs: Vec<f64> = (0..20_000)
            .scan(0.0, |sum, i| Some(std::mem::replace(sum, *sum + f64::from(i + 1).ln())))
            .collect();
        let choose = |n: usize, k: usize| logs[n] - logs[k] - logs[n - k];
        for keys in (81..900).chain([2560, 16_000]) {
            let Bins { count, size } = Bins::new(keys as u64);
            let chance = (2..count).flat_map(|j| {
                let p = (j * (j - 1)) as f64 / (count * (count - 1)) as f64;
                let term = move |k| {
                    choose(count, j)
                        + choose(keys, k)
                        + k as f64 * p.ln()
                        + (keys - k) as f64 * (1.0 - p).ln()
                };
                (j * size + 1..=keys).take(100).map(move |k| term(k).exp())
            });
            assert!(chance.sum::<f64>().log2() < -40.0, "{keys} keys");
        }
    }
}
