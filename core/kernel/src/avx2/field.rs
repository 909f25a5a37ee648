//! Four integers modulo p = 2^255 - 19, as five vectors of signed limbs in radix 2^51, held in doubles.
//!
//! AVX2 multiplies integers of only 32 bits, and so would take 100 multiplications for a product. A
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
//! The types here are private to the backend, whose entry points all require an [`super::Avx2`].
//! That is why the CPU features are present wherever this code runs.

use std::arch::asm;
use std::arch::x86_64::*;
use std::ops::{Add, Sub};

use zeroize::Zeroize;

use crate::lanes::field::{Field, MAX_LANES, Mask};
use crate::lanes::limbs::{self, LOW_51, Limbs};

const LANES: usize = 4;
const RADIX: f64 = (1u64 << 51) as f64;
const UNIT: f64 = 1.0 / RADIX;

/// Adding this to a value between -1 and 1 rounds it to whole units.
const ROUNDER: f64 = 3.0;

const P: Limbs = [LOW_51 - 18, LOW_51, LOW_51, LOW_51, LOW_51];

#[derive(Clone, Copy)]
pub struct Vector([__m256d; 5]);

#[derive(Clone, Copy)]
pub struct Loose {
    limbs: [__m256d; 5],
    /// Whether this is a single term, which needs no carry. The formula decides that, never the data,
    /// so inlining removes the test.
    carried: bool,
}

impl Field for Vector {
    const LANES: usize = LANES;
    type Loose = Loose;

    #[inline(always)]
    fn vectorized<R>(work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma")]
        #[inline(never)]
        fn run<R>(work: impl FnOnce() -> R) -> R {
            // A vector on the stack makes the compiler align the frame, and with it every spill.
            std::hint::black_box(&splat(0.0));
            work()
        }
        // SAFETY: the CPU has these features (see the top of the file).
        unsafe { run(work) }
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
        add_carries(limbs!(|k| sub(x[k], carries[k])), carries)
    }

    #[inline(always)]
    fn loose_product(&self, other: &Self) -> Loose {
        let ([a0, a1, a2, a3, a4], [b0, b1, b2, b3, b4]) = (self.0, other.0);
        reduce([
            Column::single(a0, b0, ROUNDER),
            Column::of([(a0, b1)], [(a1, b0)]),
            Column::of([(a0, b2), (a1, b1)], [(a2, b0)]),
            Column::of([(a0, b3), (a1, b2)], [(a2, b1), (a3, b0)]),
            Column::of([(a0, b4), (a1, b3), (a2, b2)], [(a3, b1), (a4, b0)]),
            Column::of([(a1, b4), (a2, b3)], [(a3, b2), (a4, b1)]),
            Column::of([(a2, b4), (a3, b3)], [(a4, b2)]),
            Column::of([(a3, b4)], [(a4, b3)]),
            Column::single(a4, b4, 2.0 * ROUNDER),
        ])
    }

    /// The same columns as a product, with equal terms taken together.
    #[inline(always)]
    fn loose_square(&self) -> Loose {
        let [a0, a1, a2, a3, a4] = self.0;
        let (d0, d1, d2, d3) = (add(a0, a0), add(a1, a1), add(a2, a2), add(a3, a3));
        reduce([
            Column::single(a0, a0, ROUNDER),
            Column::single(d0, a1, ROUNDER),
            Column::of([(d0, a2)], [(a1, a1)]),
            Column::of([(d0, a3)], [(d1, a2)]),
            Column::of([(a2, a2), (d0, a4)], [(d1, a3)]),
            Column::of([(d1, a4)], [(d2, a3)]),
            Column::of([(d2, a4)], [(a3, a3)]),
            Column::single(d3, a4, ROUNDER),
            Column::single(a4, a4, 2.0 * ROUNDER),
        ])
    }

    #[inline(always)]
    fn select(mask: Mask, set: &Self, clear: &Self) -> Self {
        // SAFETY: the CPU has these features (see the top of the file).
        unsafe {
            let signs = _mm256_sllv_epi64(_mm256_set1_epi8(mask as i8), _mm256_setr_epi64x(7, 6, 5, 4));
            let signs = opaque(_mm256_castsi256_pd(signs));
            Vector(limbs!(|k| _mm256_blendv_pd(clear.0[k], set.0[k], signs)))
        }
    }

    #[inline(always)]
    fn lanes_with(bytes: &[u8; MAX_LANES], value: u8) -> Mask {
        // SAFETY: the CPU has these features (see the top of the file).
        let lanes = unsafe { _mm256_cvtepu8_epi64(_mm_cvtsi64_si128(i64::from_le_bytes(*bytes))) };
        equal(lanes, words(value.into()))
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
    fn canonical(&self) -> [__m256i; 5] {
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
                (*limb, carry) = (and(sum, words(LOW_51)), above_51(sum));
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

/// A sum of products of limbs, exactly: `high` is in whole units, and `low` is the rest, at most half
/// a unit for each product.
#[derive(Clone, Copy)]
struct Column {
    high: __m256d,
    low: __m256d,
}

type Factors = (__m256d, __m256d);

impl Column {
    #[inline(always)]
    fn single(a: __m256d, b: __m256d, rounder: f64) -> Column {
        let high = sub(mul_add(a, b, splat(rounder)), splat(rounder));
        Column { high, low: mul_sub(a, b, high) }
    }

    /// The products of each list must add up to less than 1 in magnitude. The two rounders cancel.
    #[inline(always)]
    fn of<const M: usize, const N: usize>(first: [Factors; M], second: [Factors; N]) -> Column {
        let (first, second) = (Column::onto(ROUNDER, first), Column::onto(-ROUNDER, second));
        Column { high: add(first.high, second.high), low: add(first.low, second.low) }
    }

    /// `rounder` plus the products. What `high` gains at each step is that product, rounded.
    #[inline(always)]
    fn onto<const N: usize>(rounder: f64, products: [Factors; N]) -> Column {
        let mut sum = Column { high: splat(rounder), low: splat(0.0) };
        for (n, (a, b)) in products.into_iter().enumerate() {
            let high = mul_add(a, b, sum.high);
            let low = mul_sub(a, b, sub(high, sum.high));
            sum = Column { high, low: if n == 0 { low } else { add(sum.low, low) } };
        }
        sum
    }
}

/// Folds and carries the nine columns of a product.
///
/// Limb k of the whole is column k's low part, scaled up, plus column k - 1's high part. A product of
/// limbs gives the first at most 1/2 and the second about 1/4, so limb 4 is the largest, at about 3.5.
///
/// Limb k + 5, of value u, folds into limb k, of value c. A double cannot hold 19u + c, but it comes
/// within 8 units, which is enough to choose the carry q. Then 19u - q is within about 1/2 of -c, and
/// so exact if c is well below 3.5. Limb 4 is not, which is why the last column is rounded to even
/// units: a double holds those up to 8.
#[inline(always)]
fn reduce(columns: [Column; 9]) -> Loose {
    let (radix, nineteen) = (splat(RADIX), splat(19.0));
    let lower = limbs!(|k| match k {
        0 => mul(columns[0].low, radix),
        _ => mul_add(columns[k].low, radix, columns[k - 1].high),
    });
    let upper = limbs!(|k| match k {
        4 => columns[8].high,
        _ => mul_add(columns[k + 5].low, radix, columns[k + 4].high),
    });
    let carries = limbs!(|k| round(mul_add(upper[k], nineteen, lower[k])));
    add_carries(limbs!(|k| add(mul_sub(upper[k], nineteen, carries[k]), lower[k])), carries).loose()
}

/// Each carry is at most 63. The top one, at most 9, comes round as 19 times that.
#[inline(always)]
fn add_carries(rests: [__m256d; 5], carries: [__m256d; 5]) -> Vector {
    Vector(limbs!(|k| match k {
        0 => mul_add(carries[4], splat(19.0 * UNIT), rests[0]),
        _ => mul_add(carries[k - 1], splat(UNIT), rests[k]),
    }))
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

/// Hides a mask from the compiler, which could otherwise turn a selection into a branch or a masked load.
#[inline]
#[target_feature(enable = "avx")]
fn opaque(mut signs: __m256d) -> __m256d {
    // SAFETY: the assembly is empty.
    unsafe { asm!("/* {0} */", inout(ymm_reg) signs, options(pure, nomem, nostack, preserves_flags)) };
    signs
}

#[inline(always)]
fn splat(value: f64) -> __m256d {
    from_doubles([value; LANES])
}

#[inline(always)]
fn from_doubles(doubles: [f64; LANES]) -> __m256d {
    // SAFETY: both types are 32 bytes, and any bits are valid in both.
    unsafe { std::mem::transmute(doubles) }
}

#[inline(always)]
fn to_words(vector: __m256i) -> [u64; LANES] {
    // SAFETY: both types are 32 bytes, and any bits are valid in both.
    unsafe { std::mem::transmute(vector) }
}

instructions! {
    fn add(x: __m256d, y: __m256d) -> __m256d { _mm256_add_pd(x, y) }
    fn sub(x: __m256d, y: __m256d) -> __m256d { _mm256_sub_pd(x, y) }
    fn mul(x: __m256d, y: __m256d) -> __m256d { _mm256_mul_pd(x, y) }
    fn mul_add(x: __m256d, y: __m256d, z: __m256d) -> __m256d { _mm256_fmadd_pd(x, y, z) }
    fn mul_sub(x: __m256d, y: __m256d, z: __m256d) -> __m256d { _mm256_fmsub_pd(x, y, z) }
    fn round(x: __m256d) -> __m256d { _mm256_round_pd::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(x) }
    fn bits(x: __m256d) -> __m256i { _mm256_castpd_si256(x) }
    fn words(word: u64) -> __m256i { _mm256_set1_epi64x(word as i64) }
    fn add_words(x: __m256i, y: __m256i) -> __m256i { _mm256_add_epi64(x, y) }
    fn multiply_words(x: __m256i, y: __m256i) -> __m256i { _mm256_mul_epu32(x, y) }
    fn and(x: __m256i, y: __m256i) -> __m256i { _mm256_and_si256(x, y) }
    fn above_51(x: __m256i) -> __m256i { _mm256_srli_epi64::<51>(x) }
    fn equal(x: __m256i, y: __m256i) -> Mask { _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(x, y))) as Mask }
}

#[cfg(test)]
mod tests;
