//! A Bloom filter, with updates as Kiss et al. send them: the positions that changed.
//!
//! A part is `slots` bits, of which each key sets `bits`. The paper's publisher keeps a counter for each
//! position, to know when a deletion clears it. Ours keeps the fingerprints, from which the same follows.

use super::bits::{BitReader, BitWriter};
use super::{Filter, Fingerprint, Layout, MAX_PART_BYTES, damaged, mix};
use crate::Result;

pub struct Bloom;

impl Filter for Bloom {
    fn name(&self) -> &'static str {
        "bloom"
    }

    fn size(&self, keys: f64, fpr: f64) -> (u32, u8) {
        // The half and the one make the usual estimate an upper bound, for small filters too.
        let hashes = (-fpr.log2()).round().max(1.0);
        let slots = (keys + 0.5) * hashes / -(1.0 - fpr.powf(hashes.recip())).ln() + 1.0;
        ((slots.ceil() as u32).next_multiple_of(8), hashes as u8)
    }

    fn accepts(&self, layout: &Layout) -> bool {
        (8..=8 * MAX_PART_BYTES).contains(&layout.slots.into())
            && layout.slots.is_multiple_of(8)
            && (1..=80).contains(&layout.bits)
    }

    fn encode(&self, layout: &Layout, sorted: &[Fingerprint], _: Option<&[u8]>) -> Result<Vec<u8>> {
        let mut part = vec![0; layout.slots as usize / 8];
        sorted.iter().flat_map(|&key| positions(layout, key)).for_each(|at| part[at / 8] |= 1 << (at % 8));
        Ok(part)
    }

    fn check(&self, layout: &Layout, part: &[u8]) -> Result<()> {
        if part.len() == layout.slots as usize / 8 { Ok(()) } else { Err(damaged()) }
    }

    fn lookup(&self, layout: &Layout, part: &[u8], sorted: &[Fingerprint]) -> Result<Vec<bool>> {
        self.check(layout, part)?;
        Ok(sorted
            .iter()
            .map(|&key| positions(layout, key).all(|at| part[at / 8] >> (at % 8) & 1 == 1))
            .collect())
    }

    fn diff(&self, layout: &Layout, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
        self.check(layout, old)?;
        let bytes =
            old.iter().zip(new).map(|(old, new)| old ^ new).zip(0u128..).filter(|(flips, _)| *flips != 0);
        let flipped = bytes.flat_map(|(flips, at)| {
            (0..8).filter(move |bit| flips >> bit & 1 == 1).map(move |bit| 8 * at + bit)
        });
        let mut delta = BitWriter::default();
        delta.write_list(&flipped.take(BitReader::MAX_LIST + 1).collect::<Vec<_>>(), layout.slots.into());
        Ok(delta.finish())
    }

    fn patch(&self, layout: &Layout, old: &[u8], delta: &[u8]) -> Result<Vec<u8>> {
        self.check(layout, old)?;
        let flipped = BitReader::whole(delta).read_list(layout.slots.into()).ok_or_else(damaged)?;
        let mut part = old.to_vec();
        flipped.into_iter().for_each(|at| part[at as usize / 8] ^= 1 << (at % 8));
        Ok(part)
    }
}

/// Each position takes in the whole fingerprint. The usual two hashes would collide far above 1e-12.
fn positions(layout: &Layout, fingerprint: Fingerprint) -> impl Iterator<Item = usize> + use<> {
    let high = (fingerprint >> 64) as u64;
    let low = fingerprint as u64;
    let slots = u128::from(layout.slots);
    (0..u64::from(layout.bits))
        .map(move |n| ((u128::from(mix(mix(low.wrapping_add(n)) ^ high)) * slots) >> 64) as usize)
}
