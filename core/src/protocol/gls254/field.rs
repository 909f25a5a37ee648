//! GF(2^254), as pairs a + b u over GF(2^127) with u^2 = u + 1, one element in each block of a vector.
//!
//! A half has 128 bits and is reduced modulo z (z^127 + z^63 + 1) only. crrl's scalar type does the
//! rest of the reduction, and all that is linear.

use std::ops::BitXor;

use crrl::field::GFb254;
use psi_kernel::binary::{Field, MAX_WORDS, Words};
use zeroize::DefaultIsZeroes;

#[derive(Clone, Copy, Default)]
pub struct Gf254<W>(W, W);

impl<W: Words> DefaultIsZeroes for Gf254<W> {}

impl<W: Words> Gf254<W> {
    pub const LANES: usize = W::COUNT / 2;

    /// From `LANES` encodings, or fewer: the last is then repeated.
    pub fn load(encodings: &[impl AsRef<[u8]>]) -> Self {
        let half = |first: usize| {
            W::from_fn(|word| {
                let encoding = encodings[(word / 2).min(encodings.len() - 1)].as_ref();
                u64::from_le_bytes(encoding.as_chunks().0[first + word % 2])
            })
        };
        Self(half(0), half(2))
    }

    #[inline(always)]
    pub fn one() -> Self {
        Self(W::from_fn(|word| 1 - word as u64 % 2), W::default())
    }

    pub fn lane(self, lane: usize) -> GFb254 {
        let a = self.0.to_words();
        let b = self.1.to_words();
        GFb254::w64le(a[2 * lane], a[2 * lane + 1], b[2 * lane], b[2 * lane + 1])
    }

    /// All ones in the lanes whose flag is 1.
    #[inline(always)]
    pub fn mask(flag: impl Fn(usize) -> u64) -> W {
        let mut words = [0; MAX_WORDS];
        for lane in 0..Self::LANES {
            words[2 * lane..][..2].fill(std::hint::black_box(flag(lane).wrapping_neg()));
        }
        W::from_words(words)
    }

    #[inline(always)]
    pub fn masked(self, mask: W) -> Self {
        Self(self.0 & mask, self.1 & mask)
    }

    #[inline(always)]
    pub fn squared(self) -> Self {
        let a = reduce([self.0.clmul::<0x00>(self.0), self.0.clmul::<0x11>(self.0)]);
        let b = reduce([self.1.clmul::<0x00>(self.1), self.1.clmul::<0x11>(self.1)]);
        Self(a ^ b, b)
    }

    #[inline(always)]
    pub fn times_u(self) -> Self {
        Self(self.1, self.0 ^ self.1)
    }

    /// Times u + 1, which is u^2.
    #[inline(always)]
    pub fn times_uu(self) -> Self {
        Self(self.0 ^ self.1, self.0)
    }

    /// Times the curve's b, which is 1 + z^54.
    #[inline(always)]
    pub fn times_b(self) -> Self {
        Self(sparse::<W, 54, 10>(self.0), sparse::<W, 54, 10>(self.1))
    }

    #[inline(always)]
    pub fn times_root_b(self) -> Self {
        Self(sparse::<W, 27, 37>(self.0), sparse::<W, 27, 37>(self.1))
    }

    /// To the power 2^127.
    #[inline(always)]
    pub fn conjugate(self) -> Self {
        Self(self.0 ^ self.1, self.1)
    }
}

impl<W: Words> BitXor for Gf254<W> {
    type Output = Self;

    #[inline(always)]
    fn bitxor(self, other: Self) -> Self {
        Self(self.0 ^ other.0, self.1 ^ other.1)
    }
}

impl<W: Words> Field for Gf254<W> {
    const BYTES: usize = 32;
    const BITS: usize = 254;
    type Words = W;

    fn read(bytes: &[u8]) -> Self {
        Self::load(&[bytes])
    }

    fn write(self, out: &mut [u8]) {
        out.copy_from_slice(&self.lane(0).encode())
    }

    /// Karatsuba's way, with one reduction for each half.
    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let low = product(self.0, other.0);
        let high = product(self.1, other.1);
        let both = product(self.0 ^ self.1, other.0 ^ other.1);
        Self(reduce(sum(low, high)), reduce(sum(low, both)))
    }
}

/// The terms of 1, z^64 and z^128.
#[inline(always)]
fn product<W: Words>(a: W, b: W) -> [W; 3] {
    [a.clmul::<0x00>(b), a.clmul::<0x01>(b) ^ a.clmul::<0x10>(b), a.clmul::<0x11>(b)]
}

/// The low and the high block.
#[inline(always)]
fn sum<W: Words>(a: [W; 3], b: [W; 3]) -> [W; 2] {
    let middle = a[1] ^ b[1];
    let zero = W::default();
    [a[0] ^ b[0] ^ zero.lows(middle), a[2] ^ b[2] ^ middle.highs(zero)]
}

/// By z^128 = z^64 + z, first for the top word, whose top bit is clear.
#[inline(always)]
fn reduce<W: Words>([low, high]: [W; 2]) -> W {
    let high = high ^ high.highs(W::default());
    let zero = W::default();
    low ^ high.shl::<1>() ^ zero.lows(high ^ high.shr::<63>())
}

/// Times 1 + z^`UP`. `DOWN` is 64 - `UP`.
#[inline(always)]
fn sparse<W: Words, const UP: i32, const DOWN: i32>(a: W) -> W {
    let carries = a.shr::<DOWN>();
    let zero = W::default();
    let over = carries.highs(zero);
    a ^ a.shl::<UP>() ^ zero.lows(carries ^ over) ^ over.shl::<1>()
}
