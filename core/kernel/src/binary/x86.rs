//! Vectors on PCLMULQDQ, and on VPCLMULQDQ with AVX2 or AVX-512.
//!
//! Only a [`Backend`](super::Backend) names these types, for a CPU that has their features.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::ops::{BitAnd, BitXor};

use super::{MAX_WORDS, Words};

pub fn has_pclmul() -> bool {
    is_x86_feature_detected!("pclmulqdq") && is_x86_feature_detected!("sse4.1")
}

pub fn has_vpclmul() -> bool {
    has_pclmul() && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("vpclmulqdq")
}

pub fn has_vpclmul512() -> bool {
    has_vpclmul() && is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512bw")
}

/// Methods that are one intrinsic each.
macro_rules! intrinsics {
    ($($name:ident$(<$constant:ident>)?($($argument:ident),*) = $intrinsic:ident;)*) => {$(
        #[inline(always)]
        fn $name$(<const $constant: i32>)?(self $(, $argument: Self)*) -> Self {
            // SAFETY: the type is in use, so the CPU has its features.
            Self(unsafe { $intrinsic$(::<$constant>)?(self.0 $(, $argument.0)*) })
        }
    )*};
}

macro_rules! vector {
    ($name:ident($register:ty), $count:literal, $block:ty, $features:literal, $xor:ident, $and:ident, $($rest:tt)*) => {
        #[derive(Clone, Copy)]
        pub struct $name($register);

        impl Words for $name {
            const COUNT: usize = $count;
            type Block = $block;

            #[inline(always)]
            fn vectorized<R>(work: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                fn run<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: the type is in use, so the CPU has its features.
                unsafe { run(work) }
            }

            #[inline(always)]
            fn from_words(words: [u64; MAX_WORDS]) -> Self {
                // SAFETY: the register is no larger than the words, and any bits are valid in it.
                Self(unsafe { std::mem::transmute_copy(&words) })
            }

            #[inline(always)]
            fn to_words(self) -> [u64; MAX_WORDS] {
                let mut words = [0; MAX_WORDS];
                // SAFETY: both types have one size, and any bits are valid in both.
                words[..$count].copy_from_slice(&unsafe { std::mem::transmute::<$register, [u64; $count]>(self.0) });
                words
            }

            intrinsics!($($rest)*);
        }

        impl Default for $name {
            #[inline(always)]
            fn default() -> Self {
                Self::splat(0)
            }
        }

        impl BitXor for $name {
            type Output = Self;
            intrinsics!(bitxor(other) = $xor;);
        }

        impl BitAnd for $name {
            type Output = Self;
            intrinsics!(bitand(other) = $and;);
        }
    };
}

macro_rules! single {
    ($name:ident, $features:tt) => {
        vector!($name(__m128i), 2, Self, $features, _mm_xor_si128, _mm_and_si128,
            clmul<WHICH>(other) = _mm_clmulepi64_si128;
            equals(other) = _mm_cmpeq_epi64;
            lows(other) = _mm_unpacklo_epi64;
            highs(other) = _mm_unpackhi_epi64;
            shl<BITS>() = _mm_slli_epi64;
            shr<BITS>() = _mm_srli_epi64;
            shr_bytes<BYTES>() = _mm_bsrli_si128;
        );
    };
}

single!(Single, "pclmulqdq,sse4.1");
single!(Half, "pclmulqdq,avx2");

vector!(Double(__m256i), 4, Half, "pclmulqdq,avx2,vpclmulqdq", _mm256_xor_si256, _mm256_and_si256,
    clmul<WHICH>(other) = _mm256_clmulepi64_epi128;
    equals(other) = _mm256_cmpeq_epi64;
    lows(other) = _mm256_unpacklo_epi64;
    highs(other) = _mm256_unpackhi_epi64;
    shl<BITS>() = _mm256_slli_epi64;
    shr<BITS>() = _mm256_srli_epi64;
    shr_bytes<BYTES>() = _mm256_bsrli_epi128;
);

vector!(Quadruple(__m512i), 8, Half, "pclmulqdq,avx2,vpclmulqdq,avx512f,avx512bw", _mm512_xor_si512, _mm512_and_si512,
    clmul<WHICH>(other) = _mm512_clmulepi64_epi128;
    equals(other) = equal_words;
    lows(other) = _mm512_unpacklo_epi64;
    highs(other) = _mm512_unpackhi_epi64;
    shl<BITS>() = shift_left;
    shr<BITS>() = shift_right;
    shr_bytes<BYTES>() = _mm512_bsrli_epi128;
);

#[inline]
#[target_feature(enable = "avx512f")]
fn equal_words(a: __m512i, b: __m512i) -> __m512i {
    // As a mask register it could steer a masked load.
    std::hint::black_box(_mm512_maskz_set1_epi64(_mm512_cmpeq_epi64_mask(a, b), -1))
}

/// AVX-512's shifts by a constant take one of another type.
#[inline]
#[target_feature(enable = "avx512f")]
fn shift_left<const BITS: i32>(words: __m512i) -> __m512i {
    _mm512_sll_epi64(words, _mm_cvtsi32_si128(BITS))
}

#[inline]
#[target_feature(enable = "avx512f")]
fn shift_right<const BITS: i32>(words: __m512i) -> __m512i {
    _mm512_srl_epi64(words, _mm_cvtsi32_si128(BITS))
}
