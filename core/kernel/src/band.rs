//! The sum of the blocks that a band of 256 secret bits picks. Every block is read, whatever the bits.
#![allow(unsafe_code)]

/// 256 blocks of 16 bytes.
pub const WINDOW_BYTES: usize = 4096;

/// The XOR of each block whose bit is set. Bit 0 of the first word is the first block's.
#[inline]
pub fn picked_sum(window: &[u8; WINDOW_BYTES], band: [u64; 4]) -> [u8; 16] {
    #[cfg(target_arch = "x86_64")]
    if crate::cipher::Backend::selected().has_avx512() {
        // SAFETY: that backend exists only on a CPU that has the feature.
        return unsafe { by_avx512(window, band) };
    }
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        // SAFETY: the CPU has the feature.
        return unsafe { by_avx2(window, band) };
    }
    portably(window, band)
}

fn portably(window: &[u8; WINDOW_BYTES], band: [u64; 4]) -> [u8; 16] {
    let mut sum = 0;
    for (word, blocks) in band.into_iter().zip(window.as_chunks::<16>().0.chunks(64)) {
        // The compiler must not learn that a mask has just two values, or it may branch on it.
        let masks: [i8; 64] = std::hint::black_box(std::array::from_fn(|bit| -((word >> bit & 1) as i8)));
        for (mask, block) in masks.into_iter().zip(blocks) {
            sum ^= u128::from_le_bytes(*block) & mask as u128;
        }
    }
    sum.to_le_bytes()
}

/// Two blocks at a time, from the last of each word, whose bits are shifted up into the signs.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn by_avx2(window: &[u8; WINDOW_BYTES], band: [u64; 4]) -> [u8; 16] {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    let pairs = window.as_chunks::<32>().0;
    let mut signs = [_mm256_setzero_si256(); 4];
    let mut sums = [_mm256_setzero_pd(); 4];
    for (signs, word) in signs.iter_mut().zip(band) {
        let word = word as i64;
        *signs = _mm256_setr_epi64x(word << 1, word << 1, word, word);
    }
    for pair in (0..32).rev() {
        for word in 0..4 {
            // SAFETY: both types are 32 bytes, and any bits are valid in both.
            let blocks = unsafe { transmute::<[u8; 32], __m256d>(pairs[32 * word + pair]) };
            let picked = _mm256_blendv_pd(_mm256_setzero_pd(), blocks, _mm256_castsi256_pd(signs[word]));
            sums[word] = _mm256_xor_pd(sums[word], picked);
            signs[word] = _mm256_slli_epi64::<2>(signs[word]);
        }
    }
    let sum = _mm256_xor_pd(_mm256_xor_pd(sums[0], sums[1]), _mm256_xor_pd(sums[2], sums[3]));
    // SAFETY: as above.
    let [low, high] = unsafe { transmute::<__m256d, [u128; 2]>(sum) };
    (low ^ high).to_le_bytes()
}

/// Four blocks at a time, likewise. The signs are spread over whole words, since a masked load might skip a block.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
fn by_avx512(window: &[u8; WINDOW_BYTES], band: [u64; 4]) -> [u8; 16] {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    let quadruples = window.as_chunks::<64>().0;
    let shifts = _mm512_setr_epi64(3, 3, 2, 2, 1, 1, 0, 0);
    // The compiler must not learn that a mask has just two values.
    let to_sign = std::hint::black_box(_mm512_set1_epi64(63));
    let mut signs = [_mm512_setzero_si512(); 4];
    let mut sums = [_mm512_setzero_si512(); 4];
    for (signs, word) in signs.iter_mut().zip(band) {
        *signs = _mm512_sllv_epi64(_mm512_set1_epi64(word as i64), shifts);
    }
    for quadruple in (0..16).rev() {
        for word in 0..4 {
            // SAFETY: both types are 64 bytes, and any bits are valid in both.
            let blocks = unsafe { transmute::<[u8; 64], __m512i>(quadruples[16 * word + quadruple]) };
            let picked = _mm512_and_si512(blocks, _mm512_srav_epi64(signs[word], to_sign));
            sums[word] = _mm512_xor_si512(sums[word], picked);
            signs[word] = _mm512_slli_epi64::<4>(signs[word]);
        }
    }
    let sum = _mm512_xor_si512(_mm512_xor_si512(sums[0], sums[1]), _mm512_xor_si512(sums[2], sums[3]));
    // SAFETY: as above.
    let [first, second, third, fourth] = unsafe { transmute::<__m512i, [u128; 4]>(sum) };
    (first ^ second ^ third ^ fourth).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn all_ways_add_up_the_blocks_of_the_set_bits() {
        let mut random = StdRng::seed_from_u64(1);
        let window: [u8; WINDOW_BYTES] = random.random();
        for band in [[0; 4], [u64::MAX; 4], [1, 0, 0, 1 << 63], random.random(), random.random()] {
            let picked = (0..256).filter(|bit| band[bit / 64] >> (bit % 64) & 1 == 1);
            let sum = picked.fold(0, |sum, bit| sum ^ u128::from_le_bytes(window.as_chunks().0[bit]));
            assert_eq!([picked_sum(&window, band), portably(&window, band)], [sum.to_le_bytes(); 2]);
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the CPU has the feature.
                assert_eq!(unsafe { by_avx2(&window, band) }, sum.to_le_bytes());
            }
        }
    }
}
