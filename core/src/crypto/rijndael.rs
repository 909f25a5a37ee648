//! Rijndael with a block and a key of 256 bits, from AES's round function, so that it reads no table.

use aes::hazmat::{cipher_round, equiv_inv_cipher_round, inv_mix_columns, mix_columns};
use zeroize::Zeroizing;

const ROUNDS: usize = 14;

type Block = [u8; 32];

/// A fixed permutation: its key is public.
pub struct Rijndael([Block; ROUNDS + 1]);

/// Where each byte must be, for AES's ShiftRows on the two halves to give Rijndael's on the whole.
/// Those shift the rows by 0, 1, 2, 3 of four columns, and by 0, 1, 3, 4 of eight.
const SOURCES: [usize; 32] = {
    let mut sources = [0; 32];
    let mut at = 0;
    while at < 32 {
        let column = at / 4;
        let row = at % 4;
        sources[4 * (column / 4 * 4 + (column + row) % 4) + row] =
            4 * ((column + [0, 1, 3, 4][row]) % 8) + row;
        at += 1;
    }
    sources
};

impl Rijndael {
    pub fn new(key: &Block) -> Self {
        let keys = expand(key, 32 * (ROUNDS + 1));
        Self(std::array::from_fn(|round| keys.as_chunks().0[round]))
    }

    pub fn forward(&self, block: &Block) -> Block {
        (1..=ROUNDS).fold(xor(block, &self.0[0]), |state, round| {
            let mut state = SOURCES.map(|source| state[source]);
            for half in halves(&mut state) {
                cipher_round(half, &aes::Block::default());
                if round == ROUNDS {
                    inv_mix_columns(half);
                }
            }
            xor(&state, &self.0[round])
        })
    }

    pub fn backward(&self, block: &Block) -> Block {
        let first = (1..=ROUNDS).rev().fold(*block, |state, round| {
            let mut state = xor(&state, &self.0[round]);
            let mut before = [0; 32];
            for half in halves(&mut state) {
                if round < ROUNDS {
                    inv_mix_columns(half);
                }
                equiv_inv_cipher_round(half, &aes::Block::default());
                mix_columns(half);
            }
            SOURCES.iter().zip(state).for_each(|(source, byte)| before[*source] = byte);
            before
        });
        xor(&first, &self.0[0])
    }
}

/// The first `bytes` of the round keys, for a key of 16 or 32 bytes and any size of block.
pub fn expand(key: &[u8], bytes: usize) -> Zeroizing<Vec<u8>> {
    let mut keys = Zeroizing::new(vec![0; bytes]);
    let width = key.len() / 4;
    let mut constant = 1u8;
    keys[..key.len()].copy_from_slice(key);
    let words = keys.as_chunks_mut::<4>().0;
    for at in width..words.len() {
        let mut word = if at % 4 == 0 { substituted(words[at - 1]) } else { words[at - 1] };
        if at % width == 0 {
            word.rotate_left(1);
            word[0] ^= constant;
            constant = (constant << 1) ^ ((constant >> 7) * 0x1b);
        }
        words[at] = std::array::from_fn(|i| word[i] ^ words[at - width][i]);
    }
    keys
}

/// With four equal columns, ShiftRows does nothing.
fn substituted(word: [u8; 4]) -> [u8; 4] {
    let mut block = aes::Block::from_fn(|i| word[i % 4]);
    cipher_round(&mut block, &aes::Block::default());
    inv_mix_columns(&mut block);
    std::array::from_fn(|i| block[i])
}

fn halves(block: &mut Block) -> &mut [aes::Block] {
    aes::Block::cast_slice_from_core_mut(block.as_chunks_mut().0)
}

fn xor(a: &Block, b: &Block) -> Block {
    std::array::from_fn(|i| a[i] ^ b[i])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Digest;

    #[test]
    fn it_equals_another_implementation() {
        for seed in 0..20 {
            let Digest(key) = Digest::of(&[seed]);
            let Digest(block) = Digest::of(&[seed, 1]);
            let expected =
                simple_rijndael::rijndael::Rijndael::new(&key, 32).unwrap().encrypt(&block).unwrap();
            let ours = Rijndael::new(&key);
            assert_eq!(ours.forward(&block)[..], expected);
            assert_eq!(ours.backward(&ours.forward(&block)), block);
        }
    }
}
