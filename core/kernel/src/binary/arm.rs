//! Vectors on PMULL.
//!
//! Only [`Backend::run`](super::Backend::run) names this type, for a CPU that has its features.
#![allow(unsafe_code)]

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;
use std::mem::transmute;
use std::ops::{BitAnd, BitXor};

use super::{MAX_WORDS, Words};

/// Rust counts the products of 64 bits among AES's instructions.
pub fn has_pmull() -> bool {
    is_aarch64_feature_detected!("aes") && is_aarch64_feature_detected!("pmull")
}

#[derive(Clone, Copy)]
pub struct Block(uint64x2_t);

#[inline]
#[target_feature(enable = "neon,aes")]
fn pmull(x: u64, y: u64) -> uint64x2_t {
    vreinterpretq_u64_p128(vmull_p64(x, y))
}

/// Methods that are one expression of intrinsics each.
macro_rules! intrinsics {
    ($(fn $name:ident$(<$constant:ident>)?($this:ident $(, $argument:ident)?) { $call:expr })*) => {$(
        #[inline(always)]
        fn $name$(<const $constant: i32>)?($this $(, $argument: Self)?) -> Self {
            // SAFETY: the type is in use, so the CPU has its features.
            Self(unsafe { $call })
        }
    )*};
}

impl Words for Block {
    const COUNT: usize = 2;
    type Block = Self;

    #[inline(always)]
    fn vectorized<R>(work: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "neon,aes")]
        fn run<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the type is in use, so the CPU has its features.
        unsafe { run(work) }
    }

    #[inline(always)]
    fn from_words([low, high, ..]: [u64; MAX_WORDS]) -> Self {
        // SAFETY: both types are 16 bytes, and any bits are valid in both.
        Self(unsafe { transmute::<[u64; 2], uint64x2_t>([low, high]) })
    }

    #[inline(always)]
    fn to_words(self) -> [u64; MAX_WORDS] {
        let mut words = [0; MAX_WORDS];
        // SAFETY: both types are 16 bytes, and any bits are valid in both.
        words[..2].copy_from_slice(&unsafe { transmute::<uint64x2_t, [u64; 2]>(self.0) });
        words
    }

    intrinsics! {
        fn clmul<WHICH>(self, other) {
            pmull(self.to_words()[WHICH as usize & 1], other.to_words()[WHICH as usize >> 4])
        }
        fn equals(self, other) { vceqq_u64(self.0, other.0) }
        fn lows(self, other) { vzip1q_u64(self.0, other.0) }
        fn highs(self, other) { vzip2q_u64(self.0, other.0) }
        fn shl<BITS>(self) { vshlq_n_u64::<BITS>(self.0) }
        fn shr<BITS>(self) { vshrq_n_u64::<BITS>(self.0) }
        fn shr_bytes<BYTES>(self) {
            vreinterpretq_u64_u8(vextq_u8::<BYTES>(vreinterpretq_u8_u64(self.0), vdupq_n_u8(0)))
        }
    }
}

impl Default for Block {
    #[inline(always)]
    fn default() -> Self {
        Self::splat(0)
    }
}

impl BitXor for Block {
    type Output = Self;
    intrinsics!(fn bitxor(self, other) { veorq_u64(self.0, other.0) });
}

impl BitAnd for Block {
    type Output = Self;
    intrinsics!(fn bitand(self, other) { vandq_u64(self.0, other.0) });
}
