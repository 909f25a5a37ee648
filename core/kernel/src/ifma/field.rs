//! Eight integers modulo p = 2^255 - 19, as five vectors of limbs in radix 2^51.
//!
//! IFMA multiplies the low 52 bits of two lanes and adds the low or the high 52 bits of the product
//! to a third. So a factor must be carried, while a sum may fill the lane:
//!
//! | Value | Each limb is below |
//! |---|---|
//! | carried ([`Vector`]) | 2^51 + 2^18 |
//! | a product of carried values | 2^59 |
//! | what may be subtracted | 2^61 - 2^15, which covers three products |
//! | a difference | its first operand + 2^61 |
//! | what may be carried | 2^64 |
//!
//! The types here are private to the backend, whose entry points all require an [`super::Ifma`].
//! That is why the CPU features are present wherever this code runs.

use std::arch::asm;
use std::arch::x86_64::*;
use std::ops::{Add, Sub};

use zeroize::Zeroize;

use super::{LANES, from_words, to_words};
use crate::lanes::field::{Field, Mask};
use crate::lanes::limbs::{self, LOW_51, Limbs};

/// 2^10 p, added before a subtraction so that no limb goes below zero.
const BIAS: Limbs = [(LOW_51 - 18) << 10, LOW_51 << 10, LOW_51 << 10, LOW_51 << 10, LOW_51 << 10];

#[derive(Clone, Copy)]
pub struct Vector([__m512i; 5]);

#[derive(Clone, Copy)]
pub struct Loose([__m512i; 5]);

impl Field for Vector {
    const LANES: usize = LANES;
    type Loose = Loose;

    #[inline(always)]
    fn vectorized<R>(work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512dq,avx512ifma")]
        #[inline(never)]
        fn run<R>(work: impl FnOnce() -> R) -> R {
            // A vector on the stack makes the compiler align the frame. Otherwise, depending on the
            // caller, every spilled register would straddle two cache lines.
            std::hint::black_box(&splat(0));
            work()
        }
        // SAFETY: the CPU has these features (see the top of the file).
        unsafe { run(work) }
    }

    #[inline(always)]
    fn constant(limbs: &Limbs) -> Self {
        Vector(limbs!(|k| splat(limbs[k])))
    }

    fn load<'a>(items: impl Iterator<Item = &'a [u8; 32]>) -> Self {
        let mut limbs = [[0; LANES]; 5];
        for (lane, bytes) in items.enumerate() {
            for (limb, part) in limbs.iter_mut().zip(limbs::from_bytes(bytes)) {
                limb[lane] = part;
            }
        }
        Vector(limbs.map(from_words))
    }

    fn store(&self, out: &mut [[u8; 32]]) {
        let limbs = self.canonical().map(to_words);
        for (lane, out) in out.iter_mut().enumerate() {
            *out = limbs::to_bytes(limbs!(|k| limbs[k][lane]));
        }
    }

    #[inline(always)]
    fn loose(&self) -> Loose {
        Loose(self.0)
    }

    /// All five carries at once. Each is below 2^13, and the top one comes round as 19 times that.
    #[inline(always)]
    fn carry(Loose(x): Loose) -> Self {
        Vector(limbs!(|k| match k {
            0 => add_low(low_51(x[0]), above_51(x[4]), splat(19)),
            _ => add(low_51(x[k]), above_51(x[k - 1])),
        }))
    }

    /// The low half of a_i b_j belongs to column i + j. The high half weighs 2^52, so it counts twice
    /// in column i + j + 1: each column sums its high halves, doubles, and goes on with its low ones.
    /// Column k + 5, of value u, folds into column k as 19u = 2 (8u + u) + u, sharing that doubling.
    ///
    /// Low halves are below 2^52 and high ones below 1.01 * 2^50. Column 5 is the largest to be
    /// folded, with 4 low and 5 high halves: under 6.6 * 2^52. So a limb is below 127 * 2^52.
    #[inline(always)]
    fn loose_product(&self, other: &Self) -> Loose {
        let a = &self.0;
        let b = &other.0;
        let upper = add_products::<HIGH, ALL>([splat(0); 5], a, b, 5);
        let upper = add_products::<LOW, ALL>(limbs!(|k| twice(upper[k])), a, b, 5);
        let sum = add_products::<HIGH, ALL>(limbs!(|k| add(shift_left::<3>(upper[k]), upper[k])), a, b, 0);
        Loose(add_products::<LOW, ALL>(limbs!(|k| add(twice(sum[k]), upper[k])), a, b, 0))
    }

    /// The same columns and bounds as a product. Terms off the diagonal count twice, so a column is
    /// doubled two times, and folds as 19u = 2 (2 * 4u + u) + u.
    #[inline(always)]
    fn loose_square(&self) -> Loose {
        let a = &self.0;
        let upper = add_products::<HIGH, ABOVE>([splat(0); 5], a, a, 5);
        let upper = add_products::<LOW, ABOVE>(limbs!(|k| twice(upper[k])), a, a, 5);
        let upper = add_products::<HIGH, DIAGONAL>(upper, a, a, 5);
        let upper = add_products::<LOW, DIAGONAL>(limbs!(|k| twice(upper[k])), a, a, 5);

        let sum = add_products::<HIGH, ABOVE>(limbs!(|k| shift_left::<2>(upper[k])), a, a, 0);
        // Columns 0 and 1 got no term there, so one shift does for the shift and the doubling.
        let sum = limbs!(|k| add(if k < 2 { shift_left::<3>(upper[k]) } else { twice(sum[k]) }, upper[k]));
        let sum = add_products::<LOW, ABOVE>(sum, a, a, 0);
        let sum = add_products::<HIGH, DIAGONAL>(sum, a, a, 0);
        Loose(add_products::<LOW, DIAGONAL>(limbs!(|k| add(twice(sum[k]), upper[k])), a, a, 0))
    }

    #[inline(always)]
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        // SAFETY: the CPU has these features (see the top of the file).
        unsafe {
            let bits = opaque(_mm512_movm_epi64(mask));
            // 0xb8 is the truth table of "the third operand where the second is set, else the first".
            Vector(limbs!(|k| _mm512_ternarylogic_epi64::<0xb8>(clear.0[k], bits, set.0[k])))
        }
    }

    #[inline(always)]
    fn lanes_with(bytes: &[u8; LANES], value: u8) -> Mask {
        // SAFETY: the CPU has these features (see the top of the file).
        unsafe {
            let lanes = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(i64::from_le_bytes(*bytes)));
            _mm512_cmpeq_epi64_mask(lanes, splat(value.into()))
        }
    }

    fn is_zero(&self) -> Mask {
        let [a, b, c, d, e] = self.canonical();
        // Canonical limbs are too small for their sum to wrap.
        vectorized!(Self, !has_bits(add(add(add(a, b), add(c, d)), e), u64::MAX))
    }

    fn is_negative(&self) -> Mask {
        let [lowest, ..] = self.canonical();
        vectorized!(Self, has_bits(lowest, 1))
    }
}

impl Vector {
    /// The limbs, each below 2^51, of the value in 0..p.
    fn canonical(&self) -> [__m512i; 5] {
        vectorized!(Self, {
            // A carried x is below 2p, and it is at least p exactly when x + 19 reaches 2^255.
            let mut excess = splat(19);
            for limb in self.0 {
                excess = above_51(add(limb, excess));
            }
            // To subtract p, add 19 and drop bit 255.
            let mut carry = add_low(splat(0), excess, splat(19));
            let mut limbs = self.0;
            for limb in &mut limbs {
                let sum = add(*limb, carry);
                *limb = low_51(sum);
                carry = above_51(sum);
            }
            limbs
        })
    }
}

impl Zeroize for Vector {
    fn zeroize(&mut self) {
        self.0.zeroize();
    }
}

impl Add for Loose {
    type Output = Loose;

    #[inline(always)]
    fn add(self, other: Loose) -> Loose {
        Loose(limbs!(|k| add(self.0[k], other.0[k])))
    }
}

impl Sub for Loose {
    type Output = Loose;

    #[inline(always)]
    fn sub(self, other: Loose) -> Loose {
        Loose(limbs!(|k| sub(add(self.0[k], splat(BIAS[k])), other.0[k])))
    }
}

/// Halves of a product, as the number of columns by which they lie above it.
const LOW: usize = 0;
const HIGH: usize = 1;

/// Sets of index pairs (i, j): all of them, those with i < j, and those with i = j.
const ALL: u8 = 0;
const ABOVE: u8 = 1;
const DIAGONAL: u8 = 2;

/// Adds to the five columns from `first` on the halves of a_i b_j that belong there.
#[inline(always)]
fn add_products<const HALF: usize, const PAIRS: u8>(
    mut columns: [__m512i; 5],
    a: &[__m512i; 5],
    b: &[__m512i; 5],
    first: usize,
) -> [__m512i; 5] {
    // Row by row, so that neighbouring instructions do not depend on each other.
    let _: [(); 5] = limbs!(|i| {
        columns = limbs!(|k| {
            let j = (first + k).wrapping_sub(i + HALF);
            let wanted =
                j < 5 && (PAIRS == ALL || (PAIRS == ABOVE && i < j) || (PAIRS == DIAGONAL && i == j));
            match (wanted, HALF) {
                (false, _) => columns[k],
                (true, LOW) => add_low(columns[k], a[i], b[j]),
                (true, _) => add_high(columns[k], a[i], b[j]),
            }
        });
    });
    columns
}

/// Hides a mask from the compiler, which would otherwise turn a selection into a masked load. A CPU
/// is free to skip the memory that such a load leaves out.
#[inline]
#[target_feature(enable = "avx512f")]
fn opaque(mut bits: __m512i) -> __m512i {
    // SAFETY: the assembly is empty.
    unsafe { asm!("/* {0} */", inout(zmm_reg) bits, options(pure, nomem, nostack, preserves_flags)) };
    bits
}

#[inline(always)]
fn splat(word: u64) -> __m512i {
    from_words([word; LANES])
}

#[inline(always)]
fn twice(x: __m512i) -> __m512i {
    add(x, x)
}

#[inline(always)]
fn shift_left<const BITS: u32>(x: __m512i) -> __m512i {
    // SAFETY: the CPU has these features (see the top of the file).
    unsafe { _mm512_slli_epi64::<BITS>(x) }
}

instructions! {
    fn add(x: __m512i, y: __m512i) -> __m512i { _mm512_add_epi64(x, y) }
    fn sub(x: __m512i, y: __m512i) -> __m512i { _mm512_sub_epi64(x, y) }
    fn add_low(sum: __m512i, x: __m512i, y: __m512i) -> __m512i { _mm512_madd52lo_epu64(sum, x, y) }
    fn add_high(sum: __m512i, x: __m512i, y: __m512i) -> __m512i { _mm512_madd52hi_epu64(sum, x, y) }
    fn low_51(x: __m512i) -> __m512i { _mm512_and_si512(x, splat(LOW_51)) }
    fn above_51(x: __m512i) -> __m512i { _mm512_srli_epi64::<51>(x) }
    fn has_bits(x: __m512i, bits: u64) -> Mask { _mm512_test_epi64_mask(x, splat(bits)) }
}

#[cfg(test)]
mod tests;
