//! A Golomb-compressed set in indexed blocks.
//!
//! A fingerprint is scaled to a block and a value of `bits` bits within it, which keeps its order.
//! A part is the Rice parameter (one byte), the bit position at which each block ends (u32, little-endian),
//! and then each block's gaps as Rice codes. Equal values are all kept: a part is a multiset.

use super::bits::{BitReader, BitWriter, rice_parameter};
use super::{Filter, Fingerprint, Layout, damaged, multiset};
use crate::Result;

/// At about this many keys a block, the index costs a tenth of a bit a key and a lookup a microsecond.
const BLOCK_KEYS: f64 = 512.0;

/// Twice what the fullest block of an honest part holds on average.
const MAX_BLOCK_KEYS: usize = 1500;

/// The bits of a fingerprint that are scaled; the rest of 128 leaves room for the multiplier.
const SCALED_BITS: u32 = 112;
const MAX_BLOCKS: u32 = 1 << (128 - SCALED_BITS);

pub struct Golomb;

impl Filter for Golomb {
    fn name(&self) -> &'static str {
        "golomb"
    }

    fn size(&self, keys: f64, fpr: f64) -> (u32, u8) {
        let bits = (keys.min(BLOCK_KEYS) / fpr).log2().round();
        ((keys / fpr / bits.exp2()).ceil() as u32, bits as u8)
    }

    fn accepts(&self, layout: &Layout) -> bool {
        (1..MAX_BLOCKS).contains(&layout.slots) && (1..=BitReader::MAX_BITS).contains(&layout.bits.into())
    }

    fn encode(&self, layout: &Layout, sorted: &[Fingerprint], _: Option<&[u8]>) -> Result<Vec<u8>> {
        Ok(encode_positions(layout, sorted.iter().map(|&fingerprint| position(layout, fingerprint))))
    }

    /// Which of the old values went, counted from the first, and then the new values.
    fn diff(&self, layout: &Layout, old: &[u8], new: &[u8]) -> Result<Vec<u8>> {
        let old = decode_positions(layout, old)?;
        let mut lists = BitWriter::default();
        let (removed, added) = multiset::compare(&old, &decode_positions(layout, new)?);
        lists.write_list(&removed, old.len() as u128);
        lists.write_list(&added, range(layout));
        Ok(lists.finish())
    }

    fn patch(&self, layout: &Layout, old: &[u8], delta: &[u8]) -> Result<Vec<u8>> {
        let old = decode_positions(layout, old)?;
        let mut lists = BitReader::whole(delta);
        let (removed, added) =
            lists.read_list(old.len() as u128).zip(lists.read_list(range(layout))).ok_or_else(damaged)?;
        Ok(encode_positions(layout, multiset::merge(old, &removed, added).into_iter()))
    }

    fn check(&self, layout: &Layout, part: &[u8]) -> Result<()> {
        let part = Part::open(layout, part)?;
        (0..layout.slots as usize).try_for_each(|index| {
            let mut block = part.block(index)?;
            (0..MAX_BLOCK_KEYS).try_for_each(|_| block.next().map(drop))?;
            if block.codes.is_done() { Ok(()) } else { Err(damaged()) }
        })
    }

    fn lookup(&self, layout: &Layout, part: &[u8], sorted: &[Fingerprint]) -> Result<Vec<bool>> {
        let part = Part::open(layout, part)?;
        let wanted: Vec<u128> = sorted.iter().map(|&fingerprint| position(layout, fingerprint)).collect();
        let mut found = Vec::with_capacity(wanted.len());
        // Each block is read once, however many fingerprints fall in it.
        for wanted in wanted.chunk_by(|a, b| a >> layout.bits == b >> layout.bits) {
            let mut block = part.block((wanted[0] >> layout.bits) as usize)?;
            let mut held = block.next()?;
            for &position in wanted {
                while held.is_some_and(|held| held < position) {
                    held = block.next()?;
                }
                found.push(held == Some(position));
            }
        }
        Ok(found)
    }
}

/// The block number, followed by the `bits` bits of the value.
fn position(layout: &Layout, fingerprint: Fingerprint) -> u128 {
    let within_part = fingerprint << layout.part_bits >> (128 - SCALED_BITS);
    (within_part * u128::from(layout.slots)) >> (SCALED_BITS - u32::from(layout.bits))
}

fn encode_positions(layout: &Layout, sorted: impl ExactSizeIterator<Item = u128>) -> Vec<u8> {
    let k = rice_parameter(range(layout), sorted.len()).min(layout.bits.into());
    let mut sorted = sorted.peekable();
    let mut part = vec![k as u8];
    let mut codes = BitWriter::default();
    for block in 0..u128::from(layout.slots) {
        let mut previous = block << layout.bits;
        while let Some(position) = sorted.next_if(|position| position >> layout.bits == block) {
            codes.write_rice(position - previous, k);
            previous = position;
        }
        part.extend((codes.position() as u32).to_le_bytes());
    }
    part.extend(codes.finish());
    part
}

fn decode_positions(layout: &Layout, part: &[u8]) -> Result<Vec<u128>> {
    let part = Part::open(layout, part)?;
    let mut positions = Vec::new();
    for index in 0..layout.slots as usize {
        let mut block = part.block(index)?;
        while let Some(position) = block.next()? {
            positions.push(position);
        }
        if positions.len() > BitReader::MAX_LIST {
            return Err(damaged());
        }
    }
    Ok(positions)
}

fn range(layout: &Layout) -> u128 {
    u128::from(layout.slots) << layout.bits
}

struct Part<'a> {
    k: u32,
    bits: u8,
    ends: &'a [[u8; 4]],
    codes: &'a [u8],
}

impl<'a> Part<'a> {
    fn open(layout: &Layout, part: &'a [u8]) -> Result<Self> {
        let (&k, rest) = part.split_first().filter(|(k, _)| **k <= layout.bits).ok_or_else(damaged)?;
        let (ends, codes) = rest.split_at_checked(4 * layout.slots as usize).ok_or_else(damaged)?;
        let ends = ends.as_chunks().0;
        // Blocks that overlap, or are very long, would let a lookup cost a great deal of reading.
        let mut start = 0;
        let plausible = ends.iter().map(|end| u32::from_le_bytes(*end)).all(|end| {
            let bits = end.checked_sub(std::mem::replace(&mut start, end));
            bits.is_some_and(|bits| bits as usize <= MAX_BLOCK_KEYS * 128)
        });
        if !plausible {
            return Err(damaged());
        }
        Ok(Self { k: k.into(), bits: layout.bits, ends, codes })
    }

    fn block(&self, block: usize) -> Result<Block<'a>> {
        let end = |block: usize| u32::from_le_bytes(self.ends[block]) as usize;
        let codes = BitReader::new(self.codes, block.checked_sub(1).map_or(0, end), end(block));
        let start = (block as u128) << self.bits;
        Ok(Block {
            codes: codes.ok_or_else(damaged)?,
            k: self.k,
            position: start,
            end: start + (1 << self.bits),
        })
    }
}

struct Block<'a> {
    codes: BitReader<'a>,
    k: u32,
    position: u128,
    end: u128,
}

impl Block<'_> {
    fn next(&mut self) -> Result<Option<u128>> {
        if self.codes.is_done() {
            return Ok(None);
        }
        let gap = self.codes.read_rice(self.k).filter(|&gap| gap < self.end - self.position);
        self.position += gap.ok_or_else(damaged)?;
        Ok(Some(self.position))
    }
}
