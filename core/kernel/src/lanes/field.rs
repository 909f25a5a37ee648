//! What the curve code needs from a vector of integers modulo p = 2^255 - 19.

use std::ops::{Add, Sub};

use zeroize::Zeroize;

use super::constants::{ONE, SQRT_M1, ZERO};
use super::limbs::Limbs;

/// The most lanes that a backend may have.
pub const MAX_LANES: usize = 8;

/// One bit for each lane. It is as secret as the lanes it came from: combine it, never test it.
pub type Mask = u8;

/// One field element in each lane, carried, and so fit to be multiplied.
///
/// The required methods are meant to be inlined, and are fast only within [`Field::vectorized`].
/// The provided methods are calls: they keep the code small outside the inner loops.
pub trait Field: Copy + Zeroize {
    const LANES: usize;

    /// Whether the inner loops should call [`Field::times`] and [`Field::squared`]. Long products, if
    /// inlined, overflow the CPU's cache of decoded instructions.
    const COMPACT: bool = false;

    /// A sum whose carries are still pending. Call a product or a carried value a term. There must
    /// be room to add two terms and then subtract a third.
    type Loose: Copy + Add<Output = Self::Loose> + Sub<Output = Self::Loose>;

    /// Runs an `#[inline(always)]` closure, compiled with the backend's CPU features.
    fn vectorized<R>(work: impl FnOnce() -> R) -> R;

    /// The same constant in every lane.
    fn constant(limbs: &Limbs) -> Self;

    /// Reads little-endian integers, ignoring bit 255. Lanes past the last item hold zero.
    fn load<'a>(items: impl Iterator<Item = &'a [u8; 32]>) -> Self;

    /// Writes the canonical encodings of the first `out.len()` lanes.
    fn store(&self, out: &mut [[u8; 32]]);

    fn loose(&self) -> Self::Loose;
    fn carry(loose: Self::Loose) -> Self;
    fn loose_product(&self, other: &Self) -> Self::Loose;
    fn loose_square(&self) -> Self::Loose;

    /// `set` in the lanes of `mask`, and `clear` in the others. Both are read in full.
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self;

    /// The lanes whose byte is `value`.
    fn lanes_with(bytes: &[u8; MAX_LANES], value: u8) -> Mask;

    fn is_zero(&self) -> Mask;

    /// The lanes whose canonical value is odd, which RFC 9496 calls negative.
    fn is_negative(&self) -> Mask;

    fn plus(&self, other: &Self) -> Self {
        vectorized!(Self, Self::carry(self.loose() + other.loose()))
    }

    fn minus(&self, other: &Self) -> Self {
        vectorized!(Self, Self::carry(self.loose() - other.loose()))
    }

    fn times(&self, other: &Self) -> Self {
        vectorized!(Self, Self::carry(self.loose_product(other)))
    }

    fn squared(&self) -> Self {
        vectorized!(Self, Self::carry(self.loose_square()))
    }

    fn replaced(&self, mask: Mask, other: &Self) -> Self {
        vectorized!(Self, Self::select(mask, other, self))
    }

    fn negated(&self) -> Self {
        Self::constant(&ZERO).minus(self)
    }

    fn abs(&self) -> Self {
        self.replaced(self.is_negative(), &self.negated())
    }

    /// x^(p - 2), where p - 2 = 8 (p - 5)/8 + 3.
    fn inverse(&self) -> Self {
        let [power] = square_repeatedly(pow_p58([*self]), 3);
        power.times(&self.squared()).times(self)
    }
}

/// RFC 9496's `SQRT_RATIO_M1` of each (u, v): the lanes where u/v is a square, and the non-negative
/// root of u/v there, or of i u/v elsewhere.
///
/// It takes two ratios because one chain of squarings alone would wait on its own results.
pub fn sqrt_ratios<F: Field>(ratios: [(F, F); 2]) -> [(Mask, F); 2] {
    let i = F::constant(&SQRT_M1);
    let uv3 = ratios.map(|(u, v)| u.times(&v).times(&v.squared()));
    let powers = pow_p58([0, 1].map(|n| uv3[n].times(&ratios[n].1.squared().squared())));
    [0, 1].map(|n| {
        let (u, v) = &ratios[n];
        let root = uv3[n].times(&powers[n]);
        let check = v.times(&root.squared());
        let correct = check.minus(u).is_zero();
        let flipped = check.plus(u).is_zero();
        let flipped_i = check.plus(&u.times(&i)).is_zero();
        (correct | flipped, root.replaced(flipped | flipped_i, &root.times(&i)).abs())
    })
}

/// Replaces each value by its inverse, with one inversion for each lane. A zero stays zero and does
/// not affect the others.
pub fn invert_all<F: Field>(values: &mut [F]) {
    let zero = F::constant(&ZERO);
    let one = F::constant(&ONE);
    let mut before = zeroize::Zeroizing::new(Vec::with_capacity(values.len()));
    let mut product = one;
    for value in values.iter() {
        before.push(product);
        product = product.times(&value.replaced(value.is_zero(), &one));
    }
    let mut inverse = product.inverse();
    for (value, before) in values.iter_mut().zip(before.iter()).rev() {
        let skipped = value.is_zero();
        let factor = value.replaced(skipped, &one);
        *value = inverse.times(before).replaced(skipped, &zero);
        inverse = inverse.times(&factor);
    }
}

/// x^((p - 5)/8) = x^(2^252 - 3). Below, `ones_n` is x^(2^n - 1).
fn pow_p58<F: Field, const N: usize>(x: [F; N]) -> [F; N] {
    let append = |high: &[F; N], bits: u32, low: &[F; N]| -> [F; N] {
        let shifted = square_repeatedly(*high, bits);
        std::array::from_fn(|n| shifted[n].times(&low[n]))
    };
    let ones_2 = append(&x, 1, &x);
    let ones_4 = append(&ones_2, 2, &ones_2);
    let ones_5 = append(&ones_4, 1, &x);
    let ones_10 = append(&ones_5, 5, &ones_5);
    let ones_20 = append(&ones_10, 10, &ones_10);
    let ones_40 = append(&ones_20, 20, &ones_20);
    let ones_50 = append(&ones_40, 10, &ones_10);
    let ones_100 = append(&ones_50, 50, &ones_50);
    let ones_200 = append(&ones_100, 100, &ones_100);
    let ones_250 = append(&ones_200, 50, &ones_50);
    append(&ones_250, 2, &x)
}

fn square_repeatedly<F: Field, const N: usize>(values: [F; N], times: u32) -> [F; N] {
    vectorized!(F, {
        let mut powers = values;
        for _ in 0..times {
            for power in &mut powers {
                *power = F::carry(power.loose_square());
            }
        }
        powers
    })
}
