//! AES on AES-NI, a block to a register, and on VAES, two blocks to a register with AVX2 and four with AVX-512.
//!
//! Only a [`Backend`] that has found the CPU's features makes a schedule for one of these.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::mem::transmute;

use zeroize::Zeroize;

use super::{Backend, Wide};

pub struct RoundKeys([__m128i; 11]);

pub fn has_aes_ni() -> bool {
    is_x86_feature_detected!("aes")
}

pub fn has_vaes() -> bool {
    has_aes_ni() && is_x86_feature_detected!("avx2") && is_x86_feature_detected!("vaes")
}

pub fn has_vaes512() -> bool {
    has_vaes() && is_x86_feature_detected!("avx512f")
}

#[inline(always)]
pub fn with_avx2_if_present<R>(work: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx2")]
    fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the CPU has the feature.
        unsafe { run(work) }
    } else {
        work()
    }
}

#[inline(always)]
pub fn with_avx512_if_selected<R>(work: impl FnOnce() -> R) -> R {
    #[target_feature(enable = "avx512f")]
    fn run<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    if Backend::selected().has_avx512() {
        // SAFETY: that backend exists only on a CPU that has the feature.
        unsafe { run(work) }
    } else {
        with_avx2_if_present(work)
    }
}

impl RoundKeys {
    pub fn new(key: &[u8; 16]) -> Self {
        // SAFETY: a backend for AES-NI exists only on a CPU that has it, and any bits are valid in a register.
        unsafe { Self::expand(transmute::<[u8; 16], __m128i>(*key)) }
    }

    /// FIPS 197, section 5.2.
    #[target_feature(enable = "aes")]
    fn expand(key: __m128i) -> Self {
        let mut keys = Self([key; 11]);
        macro_rules! rounds {
            ($($round:literal: $constant:literal),*) => {$(
                let last = keys.0[$round - 1];
                let substituted = _mm_shuffle_epi32::<0xff>(_mm_aeskeygenassist_si128::<$constant>(last));
                let pairs = _mm_xor_si128(last, _mm_slli_si128::<4>(last));
                let running_sums = _mm_xor_si128(pairs, _mm_slli_si128::<8>(pairs));
                keys.0[$round] = _mm_xor_si128(running_sums, substituted);
            )*};
        }
        rounds!(1: 0x01, 2: 0x02, 3: 0x04, 4: 0x08, 5: 0x10, 6: 0x20, 7: 0x40, 8: 0x80, 9: 0x1b, 10: 0x36);
        keys
    }
}

impl Drop for RoundKeys {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

/// A row is some groups of registers. Those of a group are encrypted side by side, which keeps the CPU's AES units busy.
macro_rules! backend {
    ($name:ident, $features:literal, [[$register:ty; $registers:literal]; $groups:literal], $broadcast:path, $xor:ident, $round:ident, $last:ident) => {
        pub mod $name {
            use super::*;

            type Groups = [[$register; $registers]; $groups];

            #[inline]
            pub fn encrypt(keys: &RoundKeys, rows: &mut [Wide]) {
                // SAFETY: a schedule for this backend exists only on a CPU that has its features.
                unsafe { encrypt_rows(keys, rows) }
            }

            #[inline]
            pub fn stream<const ENCRYPTS_X: bool>(
                keys: &RoundKeys,
                x: &Wide,
                first_row: u64,
                out: &mut [Wide],
            ) {
                // SAFETY: a schedule for this backend exists only on a CPU that has its features.
                unsafe { stream_rows::<ENCRYPTS_X>(keys, x, first_row, out) }
            }

            #[target_feature(enable = $features)]
            fn encrypt_rows(keys: &RoundKeys, rows: &mut [Wide]) {
                for group in rows.iter_mut().flat_map(groups_mut) {
                    *group = rounds(keys, *group);
                }
            }

            #[target_feature(enable = $features)]
            fn stream_rows<const ENCRYPTS_X: bool>(
                keys: &RoundKeys,
                x: &Wide,
                first_row: u64,
                out: &mut [Wide],
            ) {
                for (at, group) in groups(x).iter().enumerate() {
                    let offset = if ENCRYPTS_X { rounds(keys, *group) } else { *group };
                    for (number, row) in (first_row..).zip(&mut *out) {
                        let first = $broadcast(_mm_set_epi64x(0, (16 * number) as i64));
                        let mut state = offset;
                        for (register, position) in state.iter_mut().zip(&groups(&POSITIONS)[at]) {
                            *register = $xor($xor(*register, *position), first);
                        }
                        state = rounds(keys, state);
                        for (register, offset) in state.iter_mut().zip(&offset) {
                            *register = $xor(*register, *offset);
                        }
                        groups_mut(row)[at] = state;
                    }
                }
            }

            #[inline]
            #[target_feature(enable = $features)]
            fn rounds(
                RoundKeys(keys): &RoundKeys,
                mut state: [$register; $registers],
            ) -> [$register; $registers] {
                for register in &mut state {
                    *register = $xor(*register, $broadcast(keys[0]));
                }
                for key in &keys[1..10] {
                    for register in &mut state {
                        *register = $round(*register, $broadcast(*key));
                    }
                }
                for register in &mut state {
                    *register = $last(*register, $broadcast(keys[10]));
                }
                state
            }

            #[inline(always)]
            fn groups(row: &Wide) -> &Groups {
                // SAFETY: both types have 256 bytes, of which any are valid, and a `Wide` is aligned for a register.
                unsafe { &*std::ptr::from_ref(row).cast() }
            }

            #[inline(always)]
            fn groups_mut(row: &mut Wide) -> &mut Groups {
                // SAFETY: as for `groups`.
                unsafe { &mut *std::ptr::from_mut(row).cast() }
            }
        }
    };
}

backend!(
    aes_ni,
    "aes",
    [[__m128i; 8]; 2],
    std::convert::identity,
    _mm_xor_si128,
    _mm_aesenc_si128,
    _mm_aesenclast_si128
);
backend!(
    vaes,
    "aes,avx2,vaes",
    [[__m256i; 8]; 1],
    _mm256_broadcastsi128_si256,
    _mm256_xor_si256,
    _mm256_aesenc_epi128,
    _mm256_aesenclast_epi128
);
backend!(
    vaes512,
    "aes,avx512f,vaes",
    [[__m512i; 4]; 1],
    _mm512_broadcast_i32x4,
    _mm512_xor_si512,
    _mm512_aesenc_epi128,
    _mm512_aesenclast_epi128
);

/// Each block's own position in its row.
static POSITIONS: Wide = {
    let mut positions = Wide::ZERO;
    let mut k = 0;
    while k < Wide::BLOCKS {
        positions.0[2 * k] = k as u64;
        k += 1;
    }
    positions
};
