//! Sixteen blocks of 128 bits, in a form that the compiler turns into vector instructions.

use std::ops::{BitAnd, BitXor, BitXorAssign, Not};

/// Each block is its low word and then its high word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(64))]
pub struct Wide(pub [u64; 32]);

impl Wide {
    pub const BLOCKS: usize = 16;
    pub const BYTES: usize = 256;
    pub const ZERO: Self = Self([0; 32]);

    #[inline(always)]
    pub fn from_fn(mut block: impl FnMut(usize) -> u128) -> Self {
        let mut wide = Self::ZERO;
        for (k, words) in wide.0.as_chunks_mut().0.iter_mut().enumerate() {
            let block = block(k);
            *words = [block as u64, (block >> 64) as u64];
        }
        wide
    }

    #[inline(always)]
    pub fn splat(block: u128) -> Self {
        Self::from_fn(|_| block)
    }

    /// The numbers `first`, `first + 1` and so on.
    #[inline(always)]
    pub fn counting_from(first: u64) -> Self {
        Self::from_fn(|k| u128::from(first) + k as u128)
    }

    #[inline(always)]
    pub fn block(&self, k: usize) -> u128 {
        u128::from(self.0[2 * k]) | u128::from(self.0[2 * k + 1]) << 64
    }

    #[inline(always)]
    pub fn set_block(&mut self, k: usize, block: u128) {
        self.0[2 * k] = block as u64;
        self.0[2 * k + 1] = (block >> 64) as u64;
    }

    /// All ones in each block whose bit 0 is set.
    #[inline(always)]
    pub fn lowest_bits(&self) -> Self {
        let mut masks = Self::ZERO;
        for (mask, words) in masks.0.as_chunks_mut().0.iter_mut().zip(self.0.as_chunks::<2>().0) {
            *mask = [(words[0] & 1).wrapping_neg(); 2];
        }
        // The compiler must not learn that a mask has just two values, or it may branch on it.
        std::hint::black_box(&mut masks);
        masks
    }

    #[inline(always)]
    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let mut wide = Self::ZERO;
        for (word, bytes) in wide.0.iter_mut().zip(bytes.as_chunks().0) {
            *word = u64::from_le_bytes(*bytes);
        }
        wide
    }

    #[inline(always)]
    pub fn to_bytes(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().zip(&self.0) {
            *bytes = word.to_le_bytes();
        }
        bytes
    }

    #[inline(always)]
    fn combined(mut self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        for (word, other) in self.0.iter_mut().zip(&other.0) {
            *word = combine(*word, *other);
        }
        self
    }
}

impl BitXor for Wide {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        self.combined(other, u64::bitxor)
    }
}

impl BitXorAssign for Wide {
    #[inline(always)]
    fn bitxor_assign(&mut self, other: Self) {
        *self = *self ^ other;
    }
}

impl BitAnd for Wide {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        self.combined(other, u64::bitand)
    }
}

impl Not for Wide {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self([u64::MAX; 32])
    }
}
