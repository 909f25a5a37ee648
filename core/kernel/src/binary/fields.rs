//! GF(2^64), GF(2^112), GF(2^128) and GF(2^256). Bit i of an element, little-endian, is the coefficient of x^i.

use std::ops::BitXor;

use zeroize::{DefaultIsZeroes, Zeroizing};

use super::{MAX_WORDS, Words};

/// Addition is `^`. No operation's time depends on an element.
pub trait Field: DefaultIsZeroes + Send + Sync + 'static + BitXor<Output = Self> {
    const BYTES: usize;
    const BITS: usize = 8 * Self::BYTES;
    type Words: Words;

    /// From `BYTES` bytes.
    fn read(bytes: &[u8]) -> Self;

    fn write(self, out: &mut [u8]);

    /// Fast only within [`Words::vectorized`].
    fn times(self, other: Self) -> Self;

    /// The element whose bits are those of `value`.
    #[inline(always)]
    fn small(value: u64) -> Self {
        let mut bytes = [0; 32];
        bytes[..8].copy_from_slice(&value.to_le_bytes());
        Self::read(&bytes[..Self::BYTES])
    }
}

/// Replaces each value by its inverse, with one inversion. If any is zero, all become zero.
pub fn invert_all<F: Field>(values: &mut [F]) {
    let mut before = Zeroizing::new(Vec::with_capacity(values.len()));
    F::Words::vectorized(
        #[inline(always)]
        || {
            let mut product = F::small(1);
            for value in values.iter() {
                before.push(product);
                product = product.times(*value);
            }
            // x^(2^n - 2) is the product of x^2, x^4, ... x^(2^(n - 1)).
            let mut inverse = F::small(1);
            for _ in 1..F::BITS {
                product = product.times(product);
                inverse = inverse.times(product);
            }
            for (value, before) in values.iter_mut().zip(before.iter()).rev() {
                (*value, inverse) = (inverse.times(*before), inverse.times(*value));
            }
        },
    )
}

macro_rules! element {
    ($(#[$doc:meta])* $name:ident($($word:tt: $visibility:vis $ty:ty),*)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        pub struct $name<W>($($visibility $ty),*);

        impl<W: Words> DefaultIsZeroes for $name<W> {}

        impl<W: Words> BitXor for $name<W> {
            type Output = Self;

            #[inline(always)]
            fn bitxor(self, other: Self) -> Self {
                Self($(self.$word ^ other.$word),*)
            }
        }
    };
}

element! {
    /// Modulo x^64 + x^4 + x^3 + x + 1. There is an element in each word; as a [`Field`], `read` gives all
    /// the same value and `write` takes the first.
    Gf64(0: pub W)
}

element! {
    /// A sum of products in GF(2^64) that is reduced once, at its end: the low words' and the high words'.
    Gf64Sum(0: W, 1: W)
}

element! {
    /// Modulo x^112 + x^5 + x^4 + x^3 + 1. It is held times x^16, so that products are reduced at a word's edge.
    Gf112(0: W)
}

element! {
    /// Modulo x^128 + x^7 + x^2 + x + 1.
    Gf128(0: W)
}

element! {
    /// In each block, a sum of products in GF(2^128) that is reduced once, at its end: the terms of 1, x^64 and x^128.
    Gf128Sum(0: W, 1: W, 2: W)
}

element! {
    /// Modulo x^256 + x^10 + x^5 + x^2 + 1.
    Gf256(0: W, 1: W)
}

impl<W: Words> Gf64Sum<W> {
    #[inline(always)]
    pub fn plus(self, a: Gf64<W>, b: Gf64<W>) -> Self {
        Self(self.0 ^ a.0.clmul::<0x00>(b.0), self.1 ^ a.0.clmul::<0x11>(b.0))
    }

    #[inline(always)]
    pub fn reduce(self) -> Gf64<W> {
        let low = self.0.lows(self.1);
        let high = self.0.highs(self.1);
        // What the shifts below push out. A product's top bit is clear, so the shift by one loses nothing.
        let high = high ^ high.shr::<60>() ^ high.shr::<61>();
        // x^4 + x^3 + x + 1 = (x + 1)(x^3 + 1).
        let high = high ^ high.shl::<1>();
        Gf64(low ^ high ^ high.shl::<3>())
    }
}

impl<W: Words> Gf128Sum<W> {
    #[inline(always)]
    pub fn plus(self, a: W, b: W) -> Self {
        self ^ Self(a.clmul::<0x00>(b), a.clmul::<0x01>(b) ^ a.clmul::<0x10>(b), a.clmul::<0x11>(b))
    }

    #[inline(always)]
    pub fn reduce(self) -> W {
        let Self(low, middle, high) = self;
        let tail = W::splat(0x87);
        let zero = W::default();
        let middle = middle ^ high.clmul::<0x01>(tail);
        low ^ zero.lows(middle) ^ (high ^ middle.highs(zero)).clmul::<0x00>(tail)
    }
}

impl<W: Words> Field for Gf64<W> {
    const BYTES: usize = 8;
    type Words = W;

    #[inline(always)]
    fn read(bytes: &[u8]) -> Self {
        Self(W::splat(block::<W>(bytes, 0).to_words()[0]))
    }

    #[inline(always)]
    fn write(self, out: &mut [u8]) {
        out.copy_from_slice(&bytes(self.0)[..8])
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Gf64Sum::default().plus(self, other).reduce()
    }
}

impl<W: Words> Field for Gf112<W> {
    const BYTES: usize = 14;
    type Words = W;

    #[inline(always)]
    fn read(bytes: &[u8]) -> Self {
        Self(block(bytes, 2))
    }

    #[inline(always)]
    fn write(self, out: &mut [u8]) {
        out.copy_from_slice(&bytes(self.0)[2..])
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(product_modulo(self.0, other.0.shr_bytes::<2>(), 0x39 << 16))
    }
}

impl<W: Words> Field for Gf128<W> {
    const BYTES: usize = 16;
    type Words = W;

    #[inline(always)]
    fn read(bytes: &[u8]) -> Self {
        Self(block(bytes, 0))
    }

    #[inline(always)]
    fn write(self, out: &mut [u8]) {
        out.copy_from_slice(&bytes(self.0))
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        Self(product_modulo(self.0, other.0, 0x87))
    }
}

impl<W: Words> Field for Gf256<W> {
    const BYTES: usize = 32;
    type Words = W;

    #[inline(always)]
    fn read(bytes: &[u8]) -> Self {
        Self(block(&bytes[..16], 0), block(&bytes[16..], 0))
    }

    #[inline(always)]
    fn write(self, out: &mut [u8]) {
        out.copy_from_slice([bytes(self.0), bytes(self.1)].as_flattened())
    }

    #[inline(always)]
    fn times(self, other: Self) -> Self {
        let [a, b] = product(self.0, other.0);
        let [e, f] = product(self.1, other.1);
        let [c, d] = product(self.0 ^ self.1, other.0 ^ other.1);
        let p0 = a;
        let p1 = b ^ c ^ a ^ e;
        let p2 = e ^ d ^ b ^ f;
        let p3 = f;
        // From the top, each word is replaced by its product with the modulus's tail, four words lower.
        let tail = W::splat(0x425);
        let zero = W::default();
        let top = p3.clmul::<0x01>(tail);
        let p2 = p2 ^ top.highs(zero);
        let middle = p2.clmul::<0x01>(tail);
        Self(
            p0 ^ zero.lows(middle) ^ p2.clmul::<0x00>(tail),
            p1 ^ zero.lows(top) ^ p3.clmul::<0x00>(tail) ^ middle.highs(zero),
        )
    }
}

/// The low and the high block.
#[inline(always)]
fn product<W: Words>(a: W, b: W) -> [W; 2] {
    let middle = a.clmul::<0x01>(b) ^ a.clmul::<0x10>(b);
    let zero = W::default();
    [a.clmul::<0x00>(b) ^ zero.lows(middle), a.clmul::<0x11>(b) ^ middle.highs(zero)]
}

/// Modulo x^128 + `tail`.
#[inline(always)]
fn product_modulo<W: Words>(a: W, b: W, tail: u64) -> W {
    let tail = W::splat(tail);
    let zero = W::default();
    let high = a.clmul::<0x11>(b);
    let middle = a.clmul::<0x01>(b) ^ a.clmul::<0x10>(b) ^ high.clmul::<0x01>(tail);
    a.clmul::<0x00>(b) ^ zero.lows(middle) ^ (high ^ middle.highs(zero)).clmul::<0x00>(tail)
}

/// A block that has `bytes` from `offset` on.
#[inline(always)]
fn block<W: Words>(bytes: &[u8], offset: usize) -> W {
    let mut padded = [0; 16];
    padded[offset..offset + bytes.len()].copy_from_slice(bytes);
    let value = u128::from_le_bytes(padded);
    let mut words = [0; MAX_WORDS];
    words[0] = value as u64;
    words[1] = (value >> 64) as u64;
    W::from_words(words)
}

#[inline(always)]
fn bytes<W: Words>(block: W) -> [u8; 16] {
    let [low, high, ..] = block.to_words();
    (u128::from(high) << 64 | u128::from(low)).to_le_bytes()
}
