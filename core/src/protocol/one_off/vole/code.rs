//! The two linear maps of a round: the LPN code, and the random sum that checks the trees.

use psi_kernel::binary::{Backend, Gf128Sum, Task, Words};
use psi_kernel::cipher::{Cipher, Wide};

use super::share::Share;

/// How many entries of the secret each output takes.
const TERMS: usize = 10;

/// An output's coefficients, and then its places, four to a block.
const BLOCKS_AN_OUTPUT: usize = TERMS + TERMS.div_ceil(4);

/// Adds a row of the code times the `secret` to each of the `outputs`, whose first has the number `first`.
///
/// The coefficients are full elements of the field. With bits alone, each of the 128 planes would be a problem of its
/// own, with half the noise.
pub fn encode<const N: usize>(code: &Cipher, secret: &[Share<N>], first: usize, outputs: &mut [Share<N>]) {
    Backend::selected().run(Encode { code, secret, first, outputs });
}

/// The sum of the `leaves`, each times its block of the `challenge`'s stream. `first` is a multiple of 16.
pub fn weigh<const N: usize>(challenge: &Cipher, first: usize, leaves: &[Share<N>]) -> Share<N> {
    Backend::selected().run(Weigh { challenge, first, leaves })
}

struct Encode<'a, const N: usize> {
    code: &'a Cipher,
    secret: &'a [Share<N>],
    first: usize,
    outputs: &'a mut [Share<N>],
}

struct Weigh<'a, const N: usize> {
    challenge: &'a Cipher,
    first: usize,
    leaves: &'a [Share<N>],
}

impl<const N: usize> Task for Encode<'_, N> {
    type Output = ();

    /// Sixteen outputs go side by side. All their entries are fetched first, so that the misses of the cache overlap.
    fn run<W: Words>(self) {
        let mut stream = [Wide::ZERO; BLOCKS_AN_OUTPUT];
        let mut entries = [[Wide::ZERO; TERMS]; N];
        for (first, outputs) in
            (self.first..).step_by(Wide::BLOCKS).zip(self.outputs.chunks_mut(Wide::BLOCKS))
        {
            vectorized!(W, {
                for (block, row) in stream.iter_mut().enumerate() {
                    *row = Wide::from_fn(|k| (BLOCKS_AN_OUTPUT * (first + k) + block) as u128);
                }
                self.code.encrypt(&mut stream);
                for term in 0..TERMS {
                    for k in 0..Wide::BLOCKS {
                        let random =
                            (stream[TERMS + term / 4].0[2 * k + term % 4 / 2] >> (32 * (term % 2))) as u32;
                        let Share(entry) =
                            &self.secret[((u64::from(random) * self.secret.len() as u64) >> 32) as usize];
                        for (rows, element) in entries.iter_mut().zip(entry) {
                            rows[term].set_block(k, *element);
                        }
                    }
                }
                for (n, entries) in entries.iter().enumerate() {
                    let sums = sum_of_products::<W>(&stream[..TERMS], entries);
                    for (k, output) in outputs.iter_mut().enumerate() {
                        output.0[n] ^= sums.block(k);
                    }
                }
            });
        }
    }
}

impl<const N: usize> Task for Weigh<'_, N> {
    type Output = Share<N>;

    fn run<W: Words>(self) -> Share<N> {
        let mut weights = [Wide::ZERO; TERMS];
        let mut sums = [Wide::ZERO; N];
        let at_once = TERMS * Wide::BLOCKS;
        for (first, leaves) in (self.first..).step_by(at_once).zip(self.leaves.chunks(at_once)) {
            vectorized!(W, {
                self.challenge.stream(&Wide::ZERO, (first / Wide::BLOCKS) as u64, &mut weights);
                for (n, sum) in sums.iter_mut().enumerate() {
                    let mut rows = [Wide::ZERO; TERMS];
                    for (at, leaf) in leaves.iter().enumerate() {
                        rows[at / Wide::BLOCKS].set_block(at % Wide::BLOCKS, leaf.0[n]);
                    }
                    *sum ^= sum_of_products::<W>(&weights, &rows);
                }
            });
        }
        Share(sums.map(|sum| (0..Wide::BLOCKS).fold(0, |total, k| total ^ sum.block(k))))
    }
}

/// Block by block, with one reduction for each sum.
#[inline(always)]
fn sum_of_products<W: Words>(factors: &[Wide], others: &[Wide; TERMS]) -> Wide {
    let mut sums = Wide::ZERO;
    for (first, out) in (0..).step_by(W::COUNT).zip(sums.0.chunks_exact_mut(W::COUNT)) {
        let mut sum = Gf128Sum::default();
        for (factor, other) in factors.iter().zip(others) {
            sum =
                sum.plus(W::from_fn(|word| factor.0[first + word]), W::from_fn(|word| other.0[first + word]));
        }
        out.copy_from_slice(&sum.reduce().to_words()[..W::COUNT]);
    }
    sums
}
