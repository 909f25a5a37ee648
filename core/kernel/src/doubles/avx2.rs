//! The backend's instructions on AVX2, and its hints to the compiler.
//!
//! These are private to the backend, whose entry points all require a [`super::Doubles`]. That is why
//! the CPU features are present wherever this code runs.

use std::arch::asm;
use std::arch::x86_64::*;

use super::LANES;
use crate::lanes::field::{MAX_LANES, Mask};

pub const NAME: &str = "avx2";

pub type Floats = __m256d;
pub type Words = __m256i;

/// Negative in the lanes that a selection takes from its first value.
pub type Choice = __m256d;

pub fn are_present() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
}

#[inline(always)]
pub fn with_features<R>(work: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx2,fma")]
    #[inline(never)]
    fn run<R>(work: impl FnOnce() -> R) -> R {
        // A vector on the stack makes the compiler align the frame, and with it every spill.
        std::hint::black_box(&std::mem::MaybeUninit::<__m256d>::uninit());
        work()
    }
    // SAFETY: the CPU has these features (see the top of the file).
    unsafe { run(work) }
}

pub fn wipe(vector: &mut Floats) {
    zeroize::Zeroize::zeroize(vector);
}

/// Reads from memory each time, where the compiler would keep the value and spill something else.
#[inline(always)]
pub fn fetch(vector: &__m256d) -> __m256d {
    // SAFETY: a reference is valid and aligned.
    unsafe { std::ptr::read_volatile(vector) }
}

/// Has a value computed at this point. Left to itself, the compiler starts more than the registers hold.
#[inline(always)]
pub fn pinned(vector: __m256d) -> __m256d {
    #[inline]
    #[target_feature(enable = "avx")]
    fn pin(mut vector: __m256d) -> __m256d {
        // SAFETY: the assembly is empty.
        unsafe { asm!("/* {0} */", inout(ymm_reg) vector, options(nomem, nostack, preserves_flags)) };
        vector
    }
    // SAFETY: the CPU has these features (see the top of the file).
    unsafe { pin(vector) }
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
pub const fn splat(value: f64) -> __m256d {
    from_doubles([value; LANES])
}

#[inline(always)]
pub const fn from_doubles(doubles: [f64; LANES]) -> __m256d {
    // SAFETY: both types are 32 bytes, and any bits are valid in both.
    unsafe { std::mem::transmute(doubles) }
}

#[inline(always)]
pub fn to_words(vector: __m256i) -> [u64; LANES] {
    // SAFETY: both types are 32 bytes, and any bits are valid in both.
    unsafe { std::mem::transmute(vector) }
}

instructions! {
    pub fn add(x: __m256d, y: __m256d) -> __m256d { _mm256_add_pd(x, y) }
    pub fn sub(x: __m256d, y: __m256d) -> __m256d { _mm256_sub_pd(x, y) }
    pub fn mul(x: __m256d, y: __m256d) -> __m256d { _mm256_mul_pd(x, y) }
    pub fn mul_add(x: __m256d, y: __m256d, z: __m256d) -> __m256d { _mm256_fmadd_pd(x, y, z) }
    pub fn mul_sub(x: __m256d, y: __m256d, z: __m256d) -> __m256d { _mm256_fmsub_pd(x, y, z) }
    pub fn sub_product(x: __m256d, y: __m256d, z: __m256d) -> __m256d { _mm256_fnmadd_pd(x, y, z) }
    pub fn round(x: __m256d) -> __m256d { _mm256_round_pd::<{ _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC }>(x) }
    pub fn choice(mask: Mask) -> Choice {
        opaque(_mm256_castsi256_pd(_mm256_sllv_epi64(_mm256_set1_epi8(mask as i8), _mm256_setr_epi64x(7, 6, 5, 4))))
    }
    pub fn blend(choice: Choice, set: __m256d, clear: __m256d) -> __m256d { _mm256_blendv_pd(clear, set, choice) }
    pub fn widen(bytes: &[u8; MAX_LANES]) -> __m256i { _mm256_cvtepu8_epi64(_mm_cvtsi64_si128(i64::from_le_bytes(*bytes))) }
    pub fn bits(x: __m256d) -> __m256i { _mm256_castpd_si256(x) }
    pub fn words(word: u64) -> __m256i { _mm256_set1_epi64x(word as i64) }
    pub fn add_words(x: __m256i, y: __m256i) -> __m256i { _mm256_add_epi64(x, y) }
    pub fn multiply_words(x: __m256i, y: __m256i) -> __m256i { _mm256_mul_epu32(x, y) }
    pub fn and(x: __m256i, y: __m256i) -> __m256i { _mm256_and_si256(x, y) }
    pub fn above_51(x: __m256i) -> __m256i { _mm256_srli_epi64::<51>(x) }
    pub fn equal(x: __m256i, y: __m256i) -> Mask { _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpeq_epi64(x, y))) as Mask }
}
