//! Sparse OT extension (Pinkas, Rosulek, Trieu, Yanai: "SpOT-Light", section 3): a matrix with a row for
//! every 128-bit input and a column for each base transfer, of which only some rows are ever computed.

use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use psi_kernel::binary::{Backend, Task, Words};
use zeroize::Zeroizing;

use super::Seed;
use crate::crypto::polynomial::small::{Row, SLICES};

/// The paper's field size: its figure 6, rounded up to whole slices.
pub const WIDTH: usize = 64 * SLICES;

/// The most rows that the sender may read. Up to here, one that it should not share with the receiver is
/// within 128 bits of the receiver's with probability 2^-40 at most (proposition 3.3).
pub const MAX_ROWS: u64 = 1 << 26;

/// A multiple of what each backend of the `aes` crate encrypts at once, and small enough for the cache.
pub const BATCH: usize = 960;

/// Columns that are encrypted before their bits are picked out.
const TOGETHER: usize = 2;

pub struct Matrix(Vec<Aes128Enc>);

impl Matrix {
    pub fn new<'a>(seeds: impl ExactSizeIterator<Item = &'a Seed>) -> Self {
        Self(seeds.map(|seed| Aes128Enc::new(seed.into())).collect())
    }

    /// Each input's two rows. Bit j of row b is bit 64 b + j mod 64 of the input's encryption under seed j,
    /// so the rows of x‖1 and x‖2 in the paper's figure 7 cost one block between them.
    pub fn rows(&self, inputs: &[[u8; 16]], out: &mut [[Row; 2]]) {
        Backend::selected().run(Rows { columns: &self.0, inputs, out })
    }
}

struct Rows<'a> {
    columns: &'a [Aes128Enc],
    inputs: &'a [[u8; 16]],
    out: &'a mut [[Row; 2]],
}

impl Task for Rows<'_> {
    type Output = ();

    fn run<W: Words>(self) {
        let size = self.inputs.len().min(BATCH);
        let mut blocks: [_; TOGETHER] = std::array::from_fn(|_| Zeroizing::new(vec![[0; 16]; size]));
        let mut picked = Zeroizing::new(vec![0u64; 2 * size]);
        for (inputs, out) in self.inputs.chunks(BATCH).zip(self.out.chunks_mut(BATCH)) {
            for (slice, columns) in self.columns.chunks(64).enumerate() {
                picked.fill(0);
                for (bit, columns) in (0..).step_by(TOGETHER).zip(columns.chunks(TOGETHER)) {
                    for (column, blocks) in columns.iter().zip(&mut blocks) {
                        let blocks = aes::Block::cast_slice_from_core_mut(&mut blocks[..inputs.len()]);
                        _ = column.encrypt_blocks_b2b(aes::Block::cast_slice_from_core(inputs), blocks);
                    }
                    let [first, second] = blocks.each_ref().map(|blocks| blocks.as_flattened().as_chunks().0);
                    vectorized!(W, {
                        for ((picked, first), second) in picked.iter_mut().zip(first).zip(second) {
                            *picked |= u64::from_le_bytes(*first) & 1 << bit
                                | u64::from_le_bytes(*second) & 2 << bit;
                        }
                    });
                }
                out.as_flattened_mut()
                    .iter_mut()
                    .zip(picked.iter())
                    .for_each(|(row, word)| row[slice] = *word);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::crypto::secret::Key;

    /// The least width for which proposition 3.3 gives 2^-`security`.
    fn width(log_rows: u32, security: f64) -> usize {
        let log_chance = |width: usize| {
            let terms = (0..128).scan(1f64, |term, i| {
                Some(std::mem::replace(term, *term * (width - i) as f64 / (i + 1) as f64))
            });
            f64::from(log_rows) + terms.sum::<f64>().log2() - width as f64
        };
        (256..).find(|width| log_chance(*width) <= -security).unwrap()
    }

    #[test]
    fn the_width_covers_figure_6() {
        let figure: Vec<_> = (10..=24).step_by(2).map(|log_rows| width(log_rows, 40.0)).collect();
        assert_eq!(figure, [416, 420, 424, 428, 432, 436, 440, 444]);
        assert!(width(MAX_ROWS.ilog2(), 40.0) <= WIDTH);
    }

    #[test]
    fn rows_are_bits_of_single_encryptions() {
        let bytes = Key::new([1; 32]).stream(0, 16 * (WIDTH + BATCH + 7)).unwrap();
        let (seeds, inputs) = bytes.as_chunks::<16>().0.split_at(WIDTH);
        let matrix = Matrix::new(seeds.iter());
        for backend in Backend::available() {
            let mut out = vec![[Row::default(); 2]; inputs.len()];
            backend.run(Rows { columns: &matrix.0, inputs, out: &mut out });
            for (input, rows) in inputs.iter().zip(&out) {
                for (j, column) in matrix.0.iter().enumerate() {
                    let mut block = aes::Block::from(*input);
                    column.encrypt_block(&mut block);
                    let expected =
                        [0, 64].map(|first| (u128::from_le_bytes(block.0) >> (first + j % 64)) as u64 & 1);
                    assert_eq!(rows.map(|row| row[j / 64] >> (j % 64) & 1), expected);
                }
            }
        }
    }
}
