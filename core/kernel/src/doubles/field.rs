//! Four integers modulo p = 2^255 - 19, as five vectors of signed limbs in radix 2^51, held in doubles.
//!
//! AVX2 and NEON multiply integers of only 32 bits, and so would take 100 multiplications for a product. A
//! fused multiply-add of doubles rounds just once, so two of them give both halves of the product of
//! two limbs of 51 bits, exactly.
//!
//! A limb n is held as the fraction n / 2^51, which makes a carry its nearest integer. Call 2^-51 a
//! unit. A double holds every whole number of units up to 4, and between 2 and 4 it holds no others.
//!
//! | Value | Each limb's magnitude is at most |
//! |---|---|
//! | carried ([`Vector`]), which a product is too | 1/2 + 2^8 units |
//! | what may be carried | 4, which covers seven terms |
//!
//! Every value is a multiple of 2^-102, so none is subnormal, the one case in which these instructions
//! take longer. The bounds rest on rounding to nearest, as all of Rust's floating point does.
//!
//! The types here are private to the backend, whose entry points all require a [`super::Doubles`].
//! That is why the CPU features are present wherever this code runs.

use std::ops::{Add, Sub};

use zeroize::Zeroize;

use super::LANES;
use super::product::{ROUNDER, UNIT, add_carries, product, square};
use super::vectors::*;
use crate::lanes::field::{Field, MAX_LANES, Mask};
use crate::lanes::limbs::{self, LOW_51, Limbs};

const P: Limbs = [LOW_51 - 18, LOW_51, LOW_51, LOW_51, LOW_51];

#[derive(Clone, Copy)]
pub struct Vector([Floats; 5]);

#[derive(Clone, Copy)]
pub struct Loose {
    limbs: [Floats; 5],
    /// Whether this is a single term, which needs no carry. The formula decides that, never the data,
    /// so inlining removes the test.
    carried: bool,
}

impl Field for Vector {
    const LANES: usize = LANES;
    const COMPACT: bool = true;
    type Loose = Loose;

    #[inline(always)]
    fn vectorized<R>(work: impl FnOnce() -> R) -> R {
        with_features(work)
    }

    #[inline(always)]
    fn constant(limbs: &Limbs) -> Self {
        let limbs = balanced(limbs);
        Vector(limbs!(|k| splat(limbs[k])))
    }

    fn load<'a>(items: impl Iterator<Item = &'a [u8; 32]>) -> Self {
        let mut limbs = [[0.0; LANES]; 5];
        for (lane, bytes) in items.enumerate() {
            for (limb, part) in limbs.iter_mut().zip(balanced(&limbs::from_bytes(bytes))) {
                limb[lane] = part;
            }
        }
        Vector(limbs.map(from_doubles))
    }

    fn store(&self, out: &mut [[u8; 32]]) {
        let limbs = self.canonical().map(to_words);
        for (lane, out) in out.iter_mut().enumerate() {
            *out = limbs::to_bytes(limbs!(|k| limbs[k][lane]));
        }
    }

    #[inline(always)]
    fn loose(&self) -> Loose {
        Loose { limbs: self.0, carried: true }
    }

    #[inline(always)]
    fn carry(Loose { limbs: x, carried }: Loose) -> Self {
        if carried {
            return Vector(x);
        }
        let carries = limbs!(|k| round(x[k]));
        Vector(add_carries(limbs!(|k| sub(x[k], carries[k])), carries))
    }

    #[inline(always)]
    fn loose_product(&self, other: &Self) -> Loose {
        self.times(other).loose()
    }

    /// Inlined, for the long runs of squarings that a root takes.
    #[inline(always)]
    fn loose_square(&self) -> Loose {
        Loose { limbs: square(&self.0), carried: true }
    }

    // The attribute is needed here too: on `run` alone, a vectorized caller may still inline it.
    #[inline(never)]
    fn times(&self, other: &Self) -> Self {
        vectorized!(Self, Vector(product(&self.0, &other.0)))
    }

    #[inline(never)]
    fn squared(&self) -> Self {
        vectorized!(Self, Vector(square(&self.0)))
    }

    #[inline(always)]
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        let choice = choice(mask);
        Vector(limbs!(|k| blend(choice, set.0[k], clear.0[k])))
    }

    #[inline(always)]
    fn lanes_with(bytes: &[u8; MAX_LANES], value: u8) -> Mask {
        equal(widen(bytes), words(value.into()))
    }

    fn is_zero(&self) -> Mask {
        let [a, b, c, d, e] = self.canonical();
        // Canonical limbs are too small for their sum to wrap.
        vectorized!(Self, equal(add_words(add_words(add_words(a, b), add_words(c, d)), e), words(0)))
    }

    fn is_negative(&self) -> Mask {
        let [lowest, ..] = self.canonical();
        vectorized!(Self, equal(and(lowest, words(1)), words(1)))
    }
}

impl Vector {
    /// The limbs, as integers below 2^51, of the value in 0..p.
    fn canonical(&self) -> [Words; 5] {
        vectorized!(Self, {
            // Between 2 and 4, a double's bits count units. Adding p leaves every limb positive.
            let offsets = limbs!(|k| words(P[k].wrapping_sub(ROUNDER.to_bits())));
            let mut limbs = limbs!(|k| add_words(bits(add(self.0[k], splat(ROUNDER))), offsets[k]));
            // That x is below 2p, and it is at least p exactly when x + 19 reaches 2^255.
            let mut excess = words(19);
            for limb in limbs {
                excess = above_51(add_words(limb, excess));
            }
            // To subtract p, add 19 and drop bit 255.
            let mut carry = multiply_words(excess, words(19));
            for limb in &mut limbs {
                let sum = add_words(*limb, carry);
                *limb = and(sum, words(LOW_51));
                carry = above_51(sum);
            }
            limbs
        })
    }
}

impl Zeroize for Vector {
    fn zeroize(&mut self) {
        self.0.iter_mut().for_each(wipe);
    }
}

impl Add for Loose {
    type Output = Loose;

    #[inline(always)]
    fn add(self, other: Loose) -> Loose {
        Loose { limbs: limbs!(|k| add(self.limbs[k], other.limbs[k])), carried: false }
    }
}

impl Sub for Loose {
    type Output = Loose;

    #[inline(always)]
    fn sub(self, other: Loose) -> Loose {
        Loose { limbs: limbs!(|k| sub(self.limbs[k], other.limbs[k])), carried: false }
    }
}

/// The carried form of limbs below 2^51.
#[inline(always)]
fn balanced(limbs: &Limbs) -> [f64; 5] {
    let carries = limbs!(|k| (limbs[k] >> 50) as i64);
    limbs!(|k| {
        let carry = if k == 0 { 19 * carries[4] } else { carries[k - 1] };
        (limbs[k] as i64 - (carries[k] << 51) + carry) as f64 * UNIT
    })
}

#[cfg(test)]
mod tests;
