//! Masny and Rindal's base transfers once more, on ML-KEM-768 and with the same choices, so that a recording of a
//! query stays closed to whoever can break ristretto255.
//!
//! The publisher sends two vectors. Each plus a hash of the other is a public key, and it can have the secret key of
//! only one. Which one is a bit of Δ, so all of the publisher's work here takes constant time.

use ml_kem::ml_kem_768::{DecapsulationKey, EncapsulationKey};
use ml_kem::{Decapsulate, KeyExport};
use psi_kernel::with_stack_wiped;
use subtle::{Choice, ConditionallySelectable};
use zeroize::Zeroizing;

use super::seed::Seed;
use crate::channel::Channel;
use crate::crypto::ot;
use crate::crypto::ot::meeting::{BothSeeds, ChosenSeeds, TRANSFERS};
use crate::crypto::secret::Key;
use crate::parallel::prelude::*;
use crate::{Digest, Result, error};

const MODULUS: i16 = 3329;
const NUMBERS: usize = 768;
const VECTOR_BYTES: usize = NUMBERS * 12 / 8;

/// Both vectors, and ρ, which a public key ends with.
const OFFER_BYTES: usize = 2 * VECTOR_BYTES + 32;

const CIPHERTEXT_BYTES: usize = 1088;

/// What the querier and the publisher send.
pub const BYTES: (usize, usize) = (TRANSFERS * 2 * CIPHERTEXT_BYTES, TRANSFERS * OFFER_BYTES);

type Vector = [i16; NUMBERS];

/// One transfer, with the publisher's message of it.
struct Offer<'a> {
    seed: Seed,
    number: usize,
    bytes: &'a [u8],
}

/// The querier's side. `secret` is fresh, and for this alone.
pub fn harden_both(channel: &dyn Channel, seed: Seed, secret: &Key, base: &mut BothSeeds) -> Result<()> {
    let offers = channel.receive_exactly(BYTES.1, "the base transfers")?;
    let mut ciphertexts = vec![0; BYTES.0];
    let each = offers.par_chunks(OFFER_BYTES).zip(ciphertexts.par_chunks_mut(2 * CIPHERTEXT_BYTES));
    let each = each.zip(base.seeds.par_iter_mut()).enumerate();
    channel.compute(|| {
        each.try_for_each(|(number, ((bytes, out), seeds))| {
            with_stack_wiped(|| Offer { seed, number, bytes }.encapsulate(secret, seeds, out))
        })
    })?;
    base.transcript = Digest::of_all(&[&base.transcript.0, &offers, &ciphertexts]);
    channel.send_pieces(&ciphertexts)
}

/// The publisher's side.
pub fn harden_chosen(channel: &dyn Channel, seed: Seed, secret: &Key, base: &mut ChosenSeeds) -> Result<()> {
    let choice = |number: usize| Choice::from((*base.choices >> number) as u8 & 1);
    let mut offers = vec![0; BYTES.1];
    let keys = offers.par_chunks_mut(OFFER_BYTES).enumerate();
    let keys =
        keys.map(|(number, out)| with_stack_wiped(|| offer(seed, secret, number, choice(number), out)));
    let keys = channel.compute(|| keys.collect::<Result<Vec<_>>>())?;
    channel.send_pieces(&offers)?;

    let ciphertexts = channel.receive_exactly(BYTES.0, "the base transfers")?;
    let each = offers.par_chunks(OFFER_BYTES).zip(ciphertexts.par_chunks(2 * CIPHERTEXT_BYTES));
    let each = each.zip(base.seeds.par_iter_mut()).enumerate();
    channel.compute(|| {
        each.for_each(|(number, ((bytes, both), chosen))| {
            with_stack_wiped(|| {
                Offer { seed, number, bytes }.decapsulate(&keys[number], choice(number), both, chosen)
            });
        });
    });
    base.transcript = Digest::of_all(&[&base.transcript.0, &offers, &ciphertexts]);
    Ok(())
}

/// Writes an offer whose vector number `choice` leads to a fresh public key, and gives its secret key.
fn offer(
    seed: Seed,
    secret: &Key,
    number: usize,
    choice: Choice,
    out: &mut [u8],
) -> Result<Box<DecapsulationKey>> {
    let random = secret.stream(number as u64, 96)?;
    let key = DecapsulationKey::from_seed(random.as_chunks::<64>().0[0].into());
    let public = key.encapsulation_key().to_bytes();
    let (vector, rho) = public.split_at(VECTOR_BYTES);

    let mut other = pack(&uniform(&Key::new(random.as_chunks().0[2]))?);
    let offset = offset(seed, number, choice.unwrap_u8(), rho, &other)?;
    let mut own = pack(&sum(&unpack(vector), &offset.map(|number| MODULUS - number)));
    own.iter_mut().zip(&mut other).for_each(|(own, other)| u8::conditional_swap(own, other, choice));
    out.copy_from_slice(&[&own, &other, rho].concat());
    Ok(key.into())
}

impl Offer<'_> {
    fn encapsulate(&self, secret: &Key, seeds: &mut [ot::Seed; 2], out: &mut [u8]) -> Result<()> {
        let invalid = || error!(Malformed, "a base transfer holds a number that is out of range");
        let (vectors, rho) = self.bytes.as_chunks::<VECTOR_BYTES>();
        let random = secret.stream(self.number as u64, 64)?;
        for (side, out) in out.chunks_mut(CIPHERTEXT_BYTES).enumerate() {
            let vector =
                Some(unpack(&vectors[side])).filter(|vector| vector.iter().all(|number| *number < MODULUS));
            let offset = offset(self.seed, self.number, side as u8, rho, &vectors[1 - side])?;
            let public = [&pack(&sum(&vector.ok_or_else(invalid)?, &offset)), rho].concat();
            let public = public[..].try_into().ok().and_then(|bytes| EncapsulationKey::new(bytes).ok());
            let (ciphertext, shared) = public
                .ok_or_else(invalid)?
                .encapsulate_deterministic(&random.as_chunks::<32>().0[side].into());
            seeds[side] = self.combined(side as u8, &seeds[side], &ciphertext, &shared);
            out.copy_from_slice(&ciphertext);
        }
        Ok(())
    }

    fn decapsulate(&self, key: &DecapsulationKey, choice: Choice, both: &[u8], seed: &mut ot::Seed) {
        let ciphertext: [u8; CIPHERTEXT_BYTES] =
            std::array::from_fn(|at| u8::conditional_select(&both[at], &both[CIPHERTEXT_BYTES + at], choice));
        let shared = key.decapsulate(&ciphertext.into());
        *seed = self.combined(choice.unwrap_u8(), seed, &ciphertext, &shared);
    }

    /// The seed that is secret as long as either kind of transfer holds.
    fn combined(&self, side: u8, classical: &ot::Seed, ciphertext: &[u8], shared: &[u8]) -> ot::Seed {
        let data = [classical, self.bytes, ciphertext, shared];
        self.seed.hash("base", &[self.number, side.into()], &data).as_chunks().0[0]
    }
}

/// What is added to one vector of an offer. It follows from the other, so the publisher can steer only one sum.
fn offset(seed: Seed, number: usize, side: u8, rho: &[u8], other: &[u8]) -> Result<Vector> {
    uniform(&Key::new(seed.hash("offset", &[number, side.into()], &[rho, other])))
}

/// There is no sampling by rejection, since its time would show which side was hashed.
fn uniform(key: &Key) -> Result<Vector> {
    let stream: Zeroizing<Vec<u8>> = key.stream(0, 14 * NUMBERS)?;
    Ok(std::array::from_fn(|at| {
        let mut bytes = [0; 16];
        bytes[..14].copy_from_slice(&stream[14 * at..][..14]);
        ((u128::from_le_bytes(bytes) * MODULUS as u128) >> 112) as i16
    }))
}

/// Each number of `a` is below the modulus, and each of `b` at most that.
fn sum(a: &Vector, b: &Vector) -> Vector {
    std::array::from_fn(|at| {
        let less = a[at] + b[at] - MODULUS;
        less + (std::hint::black_box(less >> 15) & MODULUS)
    })
}

/// Twelve bits for each number.
fn pack(vector: &Vector) -> [u8; VECTOR_BYTES] {
    let mut bytes = [0; VECTOR_BYTES];
    for (bytes, [low, high]) in bytes.as_chunks_mut().0.iter_mut().zip(vector.as_chunks().0) {
        *bytes = [*low as u8, (low >> 8 | high << 4) as u8, (high >> 4) as u8];
    }
    bytes
}

fn unpack(bytes: &[u8]) -> Vector {
    std::array::from_fn(|at| {
        let first = 3 * at / 2;
        (u16::from_le_bytes([bytes[first], bytes[first + 1]]) >> (4 * (at % 2)) & 0xfff) as i16
    })
}
