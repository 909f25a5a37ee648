//! SHA-512 (FIPS 180-4) of eight messages of one length, one in each lane.

use std::arch::x86_64::*;

use zeroize::Zeroizing;

use super::{LANES, from_words, to_words};
use crate::message::Z_PAD;

const BLOCK: usize = 128;

/// Truth tables for `vpternlogq`.
const XOR3: i32 = 0x96;
const CHOOSE: i32 = 0xca;
const MAJORITY: i32 = 0xe8;

/// Eight padded messages. What they have in common is written once, and the rest for each hash.
pub struct Messages {
    start: [__m512i; 8],
    /// The bytes of one lane, a whole number of blocks.
    stride: usize,
    bytes: Zeroizing<Vec<u8>>,
}

impl Messages {
    /// Every message starts out as `template`.
    #[target_feature(enable = "avx512f")]
    pub fn new(template: &[u8]) -> Self {
        Self::resume(INITIAL.map(|word| _mm512_set1_epi64(word as i64)), 0, template)
    }

    /// Every message starts out as `Z_pad || template`. That first block is hashed here, once, and
    /// offsets count from its end.
    #[target_feature(enable = "avx512f")]
    pub fn after_z_pad(template: &[u8]) -> Self {
        let mut state = INITIAL.map(|word| _mm512_set1_epi64(word as i64));
        compress(&mut state, [_mm512_setzero_si512(); 16]);
        Self::resume(state, Z_PAD.len(), template)
    }

    pub fn write(&mut self, lane: usize, offset: usize, bytes: &[u8]) {
        self.bytes[lane * self.stride + offset..][..bytes.len()].copy_from_slice(bytes);
    }

    /// Writes the digests of the first `out.len()` lanes.
    #[target_feature(enable = "avx512f")]
    pub fn digest(&self, out: &mut [[u8; 64]]) {
        let mut state = self.start;
        for offset in (0..self.stride).step_by(BLOCK) {
            let mut words = [[0; LANES]; 16];
            for lane in 0..LANES {
                let (block, _) = self.bytes[lane * self.stride + offset..][..BLOCK].as_chunks();
                for (word, bytes) in words.iter_mut().zip(block) {
                    word[lane] = u64::from_be_bytes(*bytes);
                }
            }
            compress(&mut state, words.map(from_words));
        }
        let words = state.map(to_words);
        for (lane, digest) in out.iter_mut().enumerate() {
            for (bytes, word) in digest.as_chunks_mut().0.iter_mut().zip(&words) {
                *bytes = word[lane].to_be_bytes();
            }
        }
    }

    fn resume(start: [__m512i; 8], already_hashed: usize, template: &[u8]) -> Self {
        let bits = (8 * (already_hashed + template.len()) as u128).to_be_bytes();
        let stride = (template.len() + 1 + bits.len()).next_multiple_of(BLOCK);
        let mut padded = [template, &[0x80]].concat();
        padded.resize(stride - bits.len(), 0);
        padded.extend(bits);
        Messages { start, stride, bytes: Zeroizing::new(padded.repeat(LANES)) }
    }
}

#[target_feature(enable = "avx512f")]
fn compress(state: &mut [__m512i; 8], mut w: [__m512i; 16]) {
    let add = |x, y| _mm512_add_epi64(x, y);
    let [mut a, mut b, mut c, mut d, mut e, mut f, mut g, mut h] = *state;
    for (pass, constants) in ROUND_CONSTANTS.as_chunks::<16>().0.iter().enumerate() {
        // Spelling out sixteen rounds makes every index constant, which keeps `w` in registers.
        macro_rules! rounds {
            ($($t:literal)*) => {
                if pass > 0 {
                    $(
                        let s0 = small_sigma::<1, 8, 7>(w[($t + 1) % 16]);
                        let s1 = small_sigma::<19, 61, 6>(w[($t + 14) % 16]);
                        w[$t] = add(add(w[$t], s0), add(w[($t + 9) % 16], s1));
                    )*
                }
                $(
                    let input = add(h, add(w[$t], _mm512_set1_epi64(constants[$t] as i64)));
                    let choice = _mm512_ternarylogic_epi64::<CHOOSE>(e, f, g);
                    let t1 = add(input, add(big_sigma::<14, 18, 41>(e), choice));
                    let t2 = add(big_sigma::<28, 34, 39>(a), _mm512_ternarylogic_epi64::<MAJORITY>(a, b, c));
                    (a, b, c, d, e, f, g, h) = (add(t1, t2), a, b, c, add(d, t1), e, f, g);
                )*
            };
        }
        rounds!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
    }
    for (word, update) in state.iter_mut().zip([a, b, c, d, e, f, g, h]) {
        *word = add(*word, update);
    }
}

#[target_feature(enable = "avx512f")]
fn big_sigma<const A: i32, const B: i32, const C: i32>(x: __m512i) -> __m512i {
    _mm512_ternarylogic_epi64::<XOR3>(
        _mm512_ror_epi64::<A>(x),
        _mm512_ror_epi64::<B>(x),
        _mm512_ror_epi64::<C>(x),
    )
}

#[target_feature(enable = "avx512f")]
fn small_sigma<const A: i32, const B: i32, const C: u32>(x: __m512i) -> __m512i {
    _mm512_ternarylogic_epi64::<XOR3>(
        _mm512_ror_epi64::<A>(x),
        _mm512_ror_epi64::<B>(x),
        _mm512_srli_epi64::<C>(x),
    )
}

/// The fractional parts of the square roots of the first 8 primes.
#[rustfmt::skip]
const INITIAL: [u64; 8] = [
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
];

/// The fractional parts of the cube roots of the first 80 primes.
#[rustfmt::skip]
const ROUND_CONSTANTS: [u64; 80] = [
    0x428a2f98d728ae22, 0x7137449123ef65cd, 0xb5c0fbcfec4d3b2f, 0xe9b5dba58189dbbc,
    0x3956c25bf348b538, 0x59f111f1b605d019, 0x923f82a4af194f9b, 0xab1c5ed5da6d8118,
    0xd807aa98a3030242, 0x12835b0145706fbe, 0x243185be4ee4b28c, 0x550c7dc3d5ffb4e2,
    0x72be5d74f27b896f, 0x80deb1fe3b1696b1, 0x9bdc06a725c71235, 0xc19bf174cf692694,
    0xe49b69c19ef14ad2, 0xefbe4786384f25e3, 0x0fc19dc68b8cd5b5, 0x240ca1cc77ac9c65,
    0x2de92c6f592b0275, 0x4a7484aa6ea6e483, 0x5cb0a9dcbd41fbd4, 0x76f988da831153b5,
    0x983e5152ee66dfab, 0xa831c66d2db43210, 0xb00327c898fb213f, 0xbf597fc7beef0ee4,
    0xc6e00bf33da88fc2, 0xd5a79147930aa725, 0x06ca6351e003826f, 0x142929670a0e6e70,
    0x27b70a8546d22ffc, 0x2e1b21385c26c926, 0x4d2c6dfc5ac42aed, 0x53380d139d95b3df,
    0x650a73548baf63de, 0x766a0abb3c77b2a8, 0x81c2c92e47edaee6, 0x92722c851482353b,
    0xa2bfe8a14cf10364, 0xa81a664bbc423001, 0xc24b8b70d0f89791, 0xc76c51a30654be30,
    0xd192e819d6ef5218, 0xd69906245565a910, 0xf40e35855771202a, 0x106aa07032bbd1b8,
    0x19a4c116b8d2d0c8, 0x1e376c085141ab53, 0x2748774cdf8eeb99, 0x34b0bcb5e19b48a8,
    0x391c0cb3c5c95a63, 0x4ed8aa4ae3418acb, 0x5b9cca4f7763e373, 0x682e6ff3d6b2b8a3,
    0x748f82ee5defb2fc, 0x78a5636f43172f60, 0x84c87814a1f0ab72, 0x8cc702081a6439ec,
    0x90befffa23631e28, 0xa4506cebde82bde9, 0xbef9a3f7b2c67915, 0xc67178f2e372532b,
    0xca273eceea26619c, 0xd186b8c721c0c207, 0xeada7dd6cde0eb1e, 0xf57d4f7fee6ed178,
    0x06f067aa72176fba, 0x0a637dc5a2c898a6, 0x113f9804bef90dae, 0x1b710b35131c471b,
    0x28db77f523047d84, 0x32caab7b40c72493, 0x3c9ebe0a15c9bebc, 0x431d67c49c100d4c,
    0x4cc5d4becb3e42b6, 0x597f299cfc657e2a, 0x5fcb6fab3ad6faec, 0x6c44198c4a475817,
];
