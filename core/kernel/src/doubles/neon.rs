//! The backend's instructions on NEON, where a vector of four lanes is a pair of registers.
//!
//! These are private to the backend, whose entry points all require a [`super::Doubles`]. That is why
//! the CPU features are present wherever this code runs.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::LANES;
use crate::lanes::field::{MAX_LANES, Mask};

pub const NAME: &str = "neon";

pub type Floats = [float64x2_t; 2];
pub type Words = [uint64x2_t; 2];

/// All ones in the lanes that a selection takes from its first value.
pub type Choice = Words;

/// An expression for each register of the pair.
macro_rules! both {
    (|$half:ident| $register:expr) => {
        [
            {
                let $half = 0;
                $register
            },
            {
                let $half = 1;
                $register
            },
        ]
    };
}

pub fn are_present() -> bool {
    is_aarch64_feature_detected!("neon")
}

/// NEON is part of the target, so this only keeps `work` a call.
#[inline(never)]
pub fn with_features<R>(work: impl FnOnce() -> R) -> R {
    work()
}

pub fn wipe(vector: &mut Floats) {
    // SAFETY: a vector is plain data, and all zeros are a valid one.
    unsafe { zeroize::zeroize_flat_type(vector) }
}

#[inline(always)]
pub fn fetch(vector: &Floats) -> Floats {
    *vector
}

#[inline(always)]
pub fn pinned(vector: Floats) -> Floats {
    vector
}

/// It is hidden from the compiler, which could otherwise turn a selection into a branch.
#[inline(always)]
pub fn choice(mask: Mask) -> Choice {
    let bits = from_words([1, 2, 4, 8]);
    // SAFETY: the CPU has these features (see the top of the file), and the assembly is empty.
    unsafe {
        let [mut low, mut high] = both!(|half| vtstq_u64(vdupq_n_u64(mask.into()), bits[half]));
        asm!("/* {0:v} {1:v} */", inout(vreg) low, inout(vreg) high, options(pure, nomem, nostack, preserves_flags));
        [low, high]
    }
}

#[inline(always)]
pub fn widen(bytes: &[u8; MAX_LANES]) -> Words {
    from_words(std::array::from_fn(|lane| bytes[lane].into()))
}

#[inline(always)]
pub fn equal(x: Words, y: Words) -> Mask {
    // SAFETY: the CPU has these features (see the top of the file).
    let are_equal = unsafe { both!(|half| vceqq_u64(x[half], y[half])) };
    to_words(and(are_equal, from_words([1, 2, 4, 8]))).iter().fold(0, |mask, bit| mask | *bit as Mask)
}

#[inline(always)]
pub const fn splat(value: f64) -> Floats {
    from_doubles([value; LANES])
}

#[inline(always)]
pub const fn from_doubles(doubles: [f64; LANES]) -> Floats {
    // SAFETY: both types are 32 bytes, and any bits are valid in both.
    unsafe { std::mem::transmute(doubles) }
}

#[inline(always)]
pub fn to_words(vector: Words) -> [u64; LANES] {
    // SAFETY: both types are 32 bytes, and any bits are valid in both.
    unsafe { std::mem::transmute(vector) }
}

#[inline(always)]
fn from_words(words: [u64; LANES]) -> Words {
    // SAFETY: both types are 32 bytes, and any bits are valid in both.
    unsafe { std::mem::transmute(words) }
}

// Unlike on x86, the addend of a fused product comes first.
instructions! {
    pub fn add(x: Floats, y: Floats) -> Floats { both!(|h| vaddq_f64(x[h], y[h])) }
    pub fn sub(x: Floats, y: Floats) -> Floats { both!(|h| vsubq_f64(x[h], y[h])) }
    pub fn mul(x: Floats, y: Floats) -> Floats { both!(|h| vmulq_f64(x[h], y[h])) }
    pub fn mul_add(x: Floats, y: Floats, z: Floats) -> Floats { both!(|h| vfmaq_f64(z[h], x[h], y[h])) }
    pub fn mul_sub(x: Floats, y: Floats, z: Floats) -> Floats { both!(|h| vfmaq_f64(vnegq_f64(z[h]), x[h], y[h])) }
    pub fn sub_product(x: Floats, y: Floats, z: Floats) -> Floats { both!(|h| vfmsq_f64(z[h], x[h], y[h])) }
    pub fn round(x: Floats) -> Floats { both!(|h| vrndnq_f64(x[h])) }
    pub fn blend(choice: Choice, set: Floats, clear: Floats) -> Floats { both!(|h| vbslq_f64(choice[h], set[h], clear[h])) }
    pub fn bits(x: Floats) -> Words { both!(|h| vreinterpretq_u64_f64(x[h])) }
    pub fn words(word: u64) -> Words { [vdupq_n_u64(word); 2] }
    pub fn add_words(x: Words, y: Words) -> Words { both!(|h| vaddq_u64(x[h], y[h])) }
    pub fn multiply_words(x: Words, y: Words) -> Words { both!(|h| vmull_u32(vmovn_u64(x[h]), vmovn_u64(y[h]))) }
    pub fn and(x: Words, y: Words) -> Words { both!(|h| vandq_u64(x[h], y[h])) }
    pub fn above_51(x: Words) -> Words { both!(|h| vshrq_n_u64::<51>(x[h])) }
}
