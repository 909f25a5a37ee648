//! Random oblivious transfers on ristretto255, after Masny and Rindal ("Endemic Oblivious Transfer").
//!
//! They hold against a cheat on either side. Neither message depends on the other. The sender has one
//! scalar for all, so each seed is hashed with its number (McQuoid, Rosulek, Roy: "Batching Base
//! Oblivious Transfers").

use curve25519_dalek::ristretto::CompressedRistretto;
use psi_kernel::{Element, RistrettoPoint, Scalar, Scalars, with_stack_wiped};
use sha2::{Digest as _, Sha512};
use subtle::{Choice, ConditionallySelectable};
use zeroize::Zeroizing;

use super::Seed;
use crate::crypto::labels;
use crate::crypto::ristretto::{multiply, scalars};
use crate::crypto::secret::Key;
use crate::parallel::prelude::*;
use crate::{Digest, Result, ensure, error};

pub const SENDER_BYTES: usize = 32;

/// For each transfer.
pub const RECEIVER_BYTES: usize = 64;

const CHUNK: usize = 32;

pub struct Sender {
    scalar: Zeroizing<Vec<Scalar>>,
    pub message: Element,
}

impl Sender {
    /// `secret` is used for one batch of transfers only.
    pub fn new(secret: &Key) -> Result<Self> {
        let scalar = scalars(&secret.derive(labels::BASE_OT), 0, 1)?;
        Ok(Self { message: RistrettoPoint::mul_base(&scalar[0]).compress().0, scalar })
    }

    /// Both seeds of each of `count` transfers.
    pub fn seeds(&self, theirs: &[u8], count: usize) -> Result<Zeroizing<Vec<[Seed; 2]>>> {
        ensure!(
            theirs.len() == count * RECEIVER_BYTES,
            Malformed,
            "the base transfers have the wrong length"
        );
        let pairs = theirs.as_chunks::<32>().0.as_chunks::<2>().0;
        let mut seeds = Zeroizing::new(vec![[[0; 16]; 2]; count]);
        let chunks = pairs.par_chunks(CHUNK).zip(seeds.par_chunks_mut(CHUNK)).enumerate();
        chunks.try_for_each(|(chunk, (pairs, seeds))| {
            let numbered = || {
                (chunk * CHUNK..)
                    .zip(pairs)
                    .flat_map(|(number, pair)| [0, 1].map(|side| (number, pair, side)))
            };
            let points = numbered().map(|(number, pair, side)| {
                let own = CompressedRistretto(pair[side]).decompress()?;
                Some((own + offset(number, side as u8, &pair[1 - side])).compress().0)
            });
            let points: Option<Vec<_>> = points.collect();
            let points = points.ok_or_else(|| error!(Malformed, "a base transfer holds an invalid point"))?;
            let mut shared = Zeroizing::new(vec![Element::default(); points.len()]);
            multiply(&points, Scalars::One(&self.scalar[0]), &mut shared)?;
            let each = numbered().zip(shared.iter()).zip(seeds.as_flattened_mut());
            with_stack_wiped(|| {
                for (((number, pair, side), shared), out) in each {
                    *out = seed(number, side as u8, &self.message, pair, shared);
                }
            });
            Result::Ok(())
        })?;
        Ok(seeds)
    }
}

pub struct Receiver {
    scalars: Zeroizing<Vec<Scalar>>,
    /// A random bit for each transfer, least significant first.
    pub choices: Zeroizing<Vec<u8>>,
    pairs: Vec<[Element; 2]>,
}

impl Receiver {
    /// `count` is a multiple of 8, and `secret` is used for one batch of transfers only.
    pub fn new(secret: &Key, count: usize) -> Result<Self> {
        let key = secret.derive(labels::BASE_OT);
        let choices = secret.derive(labels::CHOICES).stream(0, count / 8)?;
        let scalars = scalars(&key, 1, count)?;
        let uniform = key.stream(2, 64 * count)?;
        let each = scalars.par_iter().zip(uniform.as_chunks().0).enumerate();
        let pairs = each.map(|(number, (scalar, uniform))| {
            with_stack_wiped(|| pair_leading_to(scalar, number, bit(&choices, number), uniform))
        });
        Ok(Self { pairs: pairs.collect(), scalars, choices })
    }

    pub fn message(&self) -> &[u8] {
        self.pairs.as_flattened().as_flattened()
    }

    /// The chosen seed of each transfer.
    pub fn seeds(&self, theirs: &Element) -> Result<Zeroizing<Vec<Seed>>> {
        let mut shared = Zeroizing::new(vec![Element::default(); self.pairs.len()]);
        (self.scalars.par_chunks(CHUNK).zip(shared.par_chunks_mut(CHUNK))).try_for_each(
            |(scalars, out)| multiply(&[*theirs; CHUNK][..out.len()], Scalars::Each(scalars), out),
        )?;
        let seeds = self.pairs.iter().zip(shared.iter()).enumerate();
        let seeds = seeds
            .map(|(number, (pair, shared))| seed(number, bit(&self.choices, number), theirs, pair, shared));
        Ok(with_stack_wiped(|| Zeroizing::new(seeds.collect())))
    }
}

pub fn bit(bits: &[u8], index: usize) -> u8 {
    bits[index / 8] >> (index % 8) & 1
}

/// Two points, of which the one on `side`, with its offset, is `scalar` times the generator.
fn pair_leading_to(scalar: &Scalar, number: usize, side: u8, uniform: &[u8; 64]) -> [Element; 2] {
    let mut other = RistrettoPoint::from_uniform_bytes(uniform).compress().0;
    let mut own = (RistrettoPoint::mul_base(scalar) - offset(number, side, &other)).compress().0;
    for (own, other) in own.iter_mut().zip(&mut other) {
        u8::conditional_swap(own, other, Choice::from(side));
    }
    [own, other]
}

/// What is added to one point of a pair. It follows from the other, so a receiver can steer only one sum.
fn offset(number: usize, side: u8, other: &Element) -> RistrettoPoint {
    let hash = Sha512::new_with_prefix(labels::BASE_OT_POINT).chain_update((number as u64).to_le_bytes());
    RistrettoPoint::from_uniform_bytes(&hash.chain_update([side]).chain_update(other).finalize().into())
}

fn seed(number: usize, side: u8, sender: &Element, pair: &[Element; 2], shared: &Element) -> Seed {
    let number = (number as u64).to_le_bytes();
    let digest =
        Digest::of_all(&[labels::BASE_OT_KEY, &number, &[side], sender, pair.as_flattened(), shared]);
    std::array::from_fn(|i| digest.0[i])
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_receiver_gets_the_chosen_seed_and_all_seeds_differ() {
        let sender = Sender::new(&Key::random().unwrap()).unwrap();
        let receiver = Receiver::new(&Key::random().unwrap(), 72).unwrap();
        let both = sender.seeds(receiver.message(), 72).unwrap();
        for (number, chosen) in receiver.seeds(&sender.message).unwrap().iter().enumerate() {
            assert_eq!(*chosen, both[number][usize::from(bit(&receiver.choices, number))]);
        }
        // Not even a receiver that repeats itself gets equal seeds.
        let repeated = sender.seeds(&receiver.message()[..32].repeat(144), 72).unwrap();
        assert_eq!(both.iter().chain(repeated.iter()).flatten().collect::<HashSet<_>>().len(), 288);

        assert!(sender.seeds(&[0xff; 64], 1).is_err() && sender.seeds(receiver.message(), 71).is_err());
        assert!(receiver.seeds(&[0; 32]).is_err() && receiver.seeds(&[0xff; 32]).is_err());
    }
}
