//! The hash of labels: with E a fixed-key AES, H(x, t) = E(E(x) + t) + E(x).
//!
//! It is tweakable circular correlation robust (Guo, Katz, Wang, Yu: "Efficient and Secure Multiparty Computation
//! from Fixed-Key Block Ciphers"). Each use of a wire or of a tree's node takes new tweaks, which a wire's two labels
//! share. A *pad* of any length is a label's hashes under as many tweaks.
//!
//! One offset lasts for the whole query, so each doubling of the tweaks under one E costs a bit of security. With a
//! new E for each 4,096 tweaks, about 115 bits are left.

use psi_kernel::cipher::{Cipher, Wide};

use crate::Digest;
use crate::crypto::labels;
use crate::crypto::secret::Key;

/// A row is sixteen tweaks, one for each key of a unit.
const ROWS_PER_CIPHER: usize = 256;

/// A piece of work with ciphers of its own. Both sides number them alike, and none comes twice in a query.
#[derive(Clone, Copy)]
pub enum Unit {
    Switches { batch: usize, unit: usize },
    Keys(usize),
    Cells(usize),
}

pub struct Hash {
    unit_key: Key,
    cipher: Option<Cipher>,
    /// The rows of tweaks that are used up.
    rows: usize,
    /// How many rows it has encrypted, for the benchmark.
    pub work: u64,
}

impl Hash {
    pub fn new(seed: &Key, unit: Unit) -> Self {
        let name = match unit {
            Unit::Switches { batch, unit } => [0, batch, unit],
            Unit::Keys(unit) => [1, 0, unit],
            Unit::Cells(unit) => [2, 0, unit],
        };
        let name = name.map(|number| (number as u64).to_le_bytes());
        let unit_key =
            Key::new(Digest::of_all(&[seed.expose(), labels::CIRCUIT_UNIT, name.as_flattened()]).0);
        Self { unit_key, cipher: None, rows: 0, work: 0 }
    }

    /// Each label's hash under the next tweak.
    #[inline(always)]
    pub fn of<const N: usize>(&mut self, labels: [&Wide; N]) -> [Wide; N] {
        let mut hashes = [Wide::ZERO; N];
        self.pads(labels, hashes.each_mut().map(std::slice::from_mut));
        hashes
    }

    /// Fills a pad for each label. The pads have one length, and share their tweaks.
    #[inline(always)]
    pub fn pads<const N: usize>(&mut self, labels: [&Wide; N], mut pads: [&mut [Wide]; N]) {
        let mut done = 0;
        while done < pads[0].len() {
            let row = self.rows % ROWS_PER_CIPHER;
            let count = (pads[0].len() - done).min(ROWS_PER_CIPHER - row);
            let cipher = match &self.cipher {
                Some(cipher) if row > 0 => cipher,
                _ => self.next_cipher(),
            };
            for (label, pad) in labels.iter().zip(&mut pads) {
                cipher.hash(label, row as u64, &mut pad[done..done + count]);
            }
            self.work += (N * (1 + count)) as u64;
            self.rows += count;
            done += count;
        }
    }

    fn next_cipher(&mut self) -> &Cipher {
        self.cipher.insert(Cipher::new(&self.unit_key.short(&(self.rows as u64).to_le_bytes())))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use aes::Aes128Enc;
    use aes::cipher::{BlockCipherEncrypt, KeyInit};

    use super::*;

    #[test]
    fn no_tweak_comes_twice() {
        let seed = Key::new([1; 32]);
        let mut seen = HashSet::new();
        let switches = |batch, unit| Unit::Switches { batch, unit };
        for unit in
            [switches(0, 0), switches(0, 1), switches(1, 0), Unit::Keys(0), Unit::Keys(1), Unit::Cells(0)]
        {
            let mut hash = Hash::new(&seed, unit);
            for length in [1, 254, 3, 600, 1] {
                let mut pad = vec![Wide::ZERO; length];
                hash.pads([&Wide::ZERO], [&mut pad]);
                assert!(pad.iter().all(|row| (0..16).all(|k| seen.insert(row.block(k)))));
            }
        }
    }

    #[test]
    fn a_pad_is_the_formula_under_each_tweak_in_turn() {
        let mut hash = Hash::new(&Key::new([2; 32]), Unit::Keys(7));
        let labels = Wide::from_fn(|k| 77u128.wrapping_pow(30 + k as u32));
        let mut pad = vec![Wide::ZERO; 300];
        hash.pads([&labels], [&mut pad]);
        for (row, k) in [(0, 0), (1, 5), (255, 15), (256, 0), (299, 3)] {
            let cipher = Aes128Enc::new(&hash.unit_key.short(&(row as u64 / 256 * 256).to_le_bytes()).into());
            let encrypt = |block: u128| {
                let mut block = block.to_le_bytes();
                cipher.encrypt_block((&mut block).into());
                u128::from_le_bytes(block)
            };
            let once = encrypt(labels.block(k));
            assert_eq!(pad[row].block(k), encrypt(once ^ (row % 256 * 16 + k) as u128) ^ once);
        }
    }
}
