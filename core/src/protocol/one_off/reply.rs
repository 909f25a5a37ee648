//! The publisher's last messages: its tags in order, which ties none of them to a row or to a bin.
//!
//! Short tags go as Rice-coded gaps. That is the difference encoding of SpOT-Light's appendix B, half a bit tighter.

use super::Sizes;
use crate::filter::bits::{BitReader, BitWriter};
use crate::{Digest, Result, ensure, error};

const WHOLE: u32 = 256;

#[derive(Clone, Copy)]
pub struct Reply {
    pub tags: u64,
    bits: u32,
}

impl Reply {
    /// Every message but the last has so many tags.
    pub const MESSAGE_TAGS: usize = 1 << 15;

    pub(super) fn whole(tags: u64) -> Self {
        Self { tags, bits: WHOLE }
    }

    /// Long enough that a whole query has a false match with probability 2^-40, and a key with `fpr`, at most.
    pub(super) fn short(tags: u64, sizes: Sizes, fpr: f64) -> Self {
        let log = |count: u64| count.next_power_of_two().ilog2();
        let asked = (0..80).find(|bits| 1.0 / (1u128 << bits) as f64 <= fpr).unwrap_or(80);
        Self { tags, bits: log(tags) + asked.max(40 + log(sizes.querier)) }
    }

    pub fn tag_bytes(self) -> usize {
        self.bits.div_ceil(8) as usize
    }

    /// How many tags each message has.
    pub fn messages(self) -> impl Iterator<Item = usize> {
        (0..self.tags)
            .step_by(Self::MESSAGE_TAGS)
            .map(move |first| (self.tags - first).min(Self::MESSAGE_TAGS as u64) as usize)
    }

    /// No message of `count` tags is longer.
    pub fn longest(self, count: usize) -> usize {
        count * (self.tag_bytes() + 1) + 8
    }

    /// On average.
    pub fn bytes(self) -> u64 {
        let bits =
            if self.bits == WHOLE { 256.0 } else { f64::from(self.bits) - (self.tags as f64).log2() + 1.55 };
        (self.tags as f64 * bits / 8.0) as u64
    }

    /// The tag that a digest stands for is the first `tag_bytes` of this.
    pub fn cut(self, &Digest(mut digest): &Digest) -> [u8; 32] {
        digest[self.tag_bytes() - 1] &= 0xff << (self.bits.next_multiple_of(8) - self.bits);
        digest
    }

    /// One message, from its tags in order: the first, and a list of how far above it the others are.
    pub fn encode(self, tags: &[u8]) -> Vec<u8> {
        if self.bits == WHOLE {
            return tags.to_vec();
        }
        let number = |tag: &[u8]| {
            let mut padded = [0; 16];
            padded[..tag.len()].copy_from_slice(tag);
            u128::from_be_bytes(padded) >> (128 - self.bits)
        };
        let mut numbers = tags.chunks(self.tag_bytes()).map(number);
        let mut message = BitWriter::default();
        let first = numbers.next().unwrap_or(0);
        let rest: Vec<_> = numbers.map(|number| number - first).collect();
        message.write(first, 64.min(self.bits));
        message.write(first >> 64, self.bits.saturating_sub(64));
        message.write_list(&rest, rest.last().map_or(0, |last| *last));
        message.finish()
    }

    /// The `count` tags of a message, if they are in order and none is below `floor`.
    pub fn decode(self, message: &[u8], count: usize, floor: &[u8]) -> Result<Vec<u8>> {
        let tags = if self.bits == WHOLE { Some(message.to_vec()) } else { self.expand(message) };
        let tags = tags.filter(|tags| tags.len() == count * self.tag_bytes());
        let tags =
            tags.ok_or_else(|| error!(Malformed, "the reply does not hold a tag for each published key"))?;
        let sorted = [floor].into_iter().chain(tags.chunks(self.tag_bytes())).is_sorted();
        ensure!(sorted, Malformed, "the reply is not sorted");
        Ok(tags)
    }

    fn expand(self, message: &[u8]) -> Option<Vec<u8>> {
        let mut reader = BitReader::whole(message);
        let first = reader.read(64.min(self.bits))? | reader.read(self.bits.saturating_sub(64))? << 64;
        let rest = reader.read_list((1 << self.bits) - first).filter(|_| reader.rest().is_empty())?;
        let mut tags = Vec::with_capacity((1 + rest.len()) * self.tag_bytes());
        for offset in [0].into_iter().chain(rest) {
            tags.extend_from_slice(
                &((first + offset) << (128 - self.bits)).to_be_bytes()[..self.tag_bytes()],
            );
        }
        Some(tags)
    }
}
