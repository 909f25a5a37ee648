//! A wrapping 64-bit word for each of sixteen keys: an additive share, or a mask.

use std::ops::{Add, BitAnd, BitXor, Not, Sub};

use psi_kernel::cipher::Wide;

#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub struct Words(pub [u64; Wide::BLOCKS]);

impl Words {
    pub const BYTES: usize = 8 * Wide::BLOCKS;

    #[inline(always)]
    pub fn splat(word: u64) -> Self {
        Self([word; Wide::BLOCKS])
    }

    /// The low words of sixteen blocks, and their high words.
    #[inline(always)]
    pub fn halves(wide: &Wide) -> [Self; 2] {
        let mut halves = [Self::default(); 2];
        for k in 0..Wide::BLOCKS {
            halves[0].0[k] = wide.0[2 * k];
            halves[1].0[k] = wide.0[2 * k + 1];
        }
        halves
    }

    /// All ones for each key whose label has the colour 1.
    #[inline(always)]
    pub fn colours(labels: &Wide) -> Self {
        Self::halves(&labels.lowest_bits())[0]
    }

    /// Over the keys.
    #[inline(always)]
    pub fn sum(self) -> u64 {
        self.0.iter().fold(0, |sum, word| sum.wrapping_add(*word))
    }

    #[inline(always)]
    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let mut words = Self::default();
        for (word, bytes) in words.0.iter_mut().zip(bytes.as_chunks().0) {
            *word = u64::from_le_bytes(*bytes);
        }
        words
    }

    #[inline(always)]
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        for (bytes, word) in bytes.as_chunks_mut().0.iter_mut().zip(&self.0) {
            *bytes = word.to_le_bytes();
        }
        bytes
    }
}

macro_rules! for_each_key {
    ($($operator:ident::$method:ident = $operation:path;)*) => {$(
        impl $operator for Words {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for (word, other) in self.0.iter_mut().zip(&other.0) {
                    *word = $operation(*word, *other);
                }
                self
            }
        }
    )*};
}

for_each_key! {
    Add::add = u64::wrapping_add;
    Sub::sub = u64::wrapping_sub;
    BitAnd::bitand = u64::bitand;
    BitXor::bitxor = u64::bitxor;
}

impl Not for Words {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::splat(u64::MAX)
    }
}
