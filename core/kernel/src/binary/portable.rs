//! Carry-less multiplication for any CPU, from integer products, without a table or a branch.

use std::ops::{BitAnd, BitXor};

use super::{MAX_WORDS, Words};

#[derive(Clone, Copy, Default)]
pub struct Block([u64; 2]);

impl Words for Block {
    const COUNT: usize = 2;
    type Block = Self;

    fn vectorized<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline]
    fn from_words([low, high, ..]: [u64; MAX_WORDS]) -> Self {
        Self([low, high])
    }

    #[inline]
    fn to_words(self) -> [u64; MAX_WORDS] {
        std::array::from_fn(|at| self.0.get(at).copied().unwrap_or(0))
    }

    #[inline]
    fn clmul<const WHICH: i32>(self, other: Self) -> Self {
        Self::of(product(self.0[WHICH as usize & 1], other.0[WHICH as usize >> 4]))
    }

    #[inline]
    fn equals(self, other: Self) -> Self {
        let is_zero = |word: u64| std::hint::black_box(!word & word.wrapping_sub(1)) >> 63;
        Self((self ^ other).0.map(|difference| std::hint::black_box(is_zero(difference).wrapping_neg())))
    }

    #[inline]
    fn lows(self, other: Self) -> Self {
        Self([self.0[0], other.0[0]])
    }

    #[inline]
    fn highs(self, other: Self) -> Self {
        Self([self.0[1], other.0[1]])
    }

    #[inline]
    fn shl<const BITS: i32>(self) -> Self {
        Self(self.0.map(|word| word << BITS))
    }

    #[inline]
    fn shr<const BITS: i32>(self) -> Self {
        Self(self.0.map(|word| word >> BITS))
    }

    #[inline]
    fn shr_bytes<const BYTES: i32>(self) -> Self {
        Self::of((u128::from(self.0[1]) << 64 | u128::from(self.0[0])) >> (8 * BYTES))
    }
}

impl Block {
    #[inline]
    fn of(value: u128) -> Self {
        Self([value as u64, (value >> 64) as u64])
    }
}

impl BitXor for Block {
    type Output = Self;

    #[inline]
    fn bitxor(self, other: Self) -> Self {
        Self([self.0[0] ^ other.0[0], self.0[1] ^ other.0[1]])
    }
}

impl BitAnd for Block {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self([self.0[0] & other.0[0], self.0[1] & other.0[1]])
    }
}

/// Every fifth bit of each factor is taken at a time. At most 13 terms meet in a place, so their
/// carries end in the four places between.
fn product(a: u64, b: u64) -> u128 {
    const FIFTHS: u128 = 0x2108_4210_8421_0842_1084_2108_4210_8421;
    let fifths = |word: u64| [0, 1, 2, 3, 4].map(|first| u128::from(word & (FIFTHS << first) as u64));
    let a = fifths(a);
    let b = fifths(b);
    (0..5).fold(0, |sum, place| {
        sum | (0..5).fold(0, |terms, i| terms ^ a[i].wrapping_mul(b[(5 + place - i) % 5])) & FIFTHS << place
    })
}
