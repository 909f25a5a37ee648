//! The backend for any CPU: curve25519-dalek, one point at a time.

use curve25519_dalek::ristretto::{CompressedRistretto, RistrettoBasepointTable, RistrettoPoint};
use curve25519_dalek::traits::IsIdentity;
use sha2::{Digest, Sha512};
use zeroize::Zeroizing;

use crate::message::{Domain, ELEMENT_LENGTH, FINALIZE, Inputs, Z_PAD};
use crate::{Element, InvalidPoint, Scalar, Scalars};

/// Points that share one inversion: enough to hide its cost, and few enough to stay in cache.
const BATCH: usize = 128;

pub struct Table(Box<RistrettoBasepointTable>);

impl Table {
    pub fn new(base: &Element) -> Result<Self, InvalidPoint> {
        Ok(Self(RistrettoBasepointTable::create(&decode(base)?).into()))
    }

    pub fn hash_and_add(&self, domain: &Domain, inputs: Inputs<'_>, scalars: &[Scalar], out: &mut [Element]) {
        let expand = expander(domain);
        let mut uniform = Zeroizing::new([0; 64]);
        for (index, (scalar, out)) in scalars.iter().zip(out).enumerate() {
            expand(inputs.get(index), &mut uniform);
            *out = (RistrettoPoint::from_uniform_bytes(&uniform) + scalar * &*self.0).compress().0;
        }
    }

    pub fn add(
        &self,
        points: &[Element],
        scalars: &[Scalar],
        out: &mut [Element],
    ) -> Result<(), InvalidPoint> {
        for ((point, scalar), out) in points.iter().zip(scalars).zip(out) {
            *out = (decode(point)? + scalar * &*self.0).compress().0;
        }
        Ok(())
    }
}

pub fn hash_and_multiply(domain: &Domain, inputs: Inputs<'_>, scalars: Scalars<'_>, out: &mut [Element]) {
    let expand = expander(domain);
    let mut uniform = Zeroizing::new([0; 64]);
    let Ok(()) = multiply_each::<std::convert::Infallible>(scalars, out, |index| {
        expand(inputs.get(index), &mut uniform);
        Ok(RistrettoPoint::from_uniform_bytes(&uniform))
    });
}

/// `expand_message_xmd`, with the block that every input shares hashed once.
pub fn expander(domain: &Domain) -> impl Fn(&[u8], &mut [u8; 64]) {
    let padded = Sha512::new_with_prefix(Z_PAD);
    move |input, out| {
        padded.clone().chain_update(input).chain_update(&domain.after_input).finalize_into(out.into());
        Sha512::new_with_prefix(&out[..]).chain_update(&domain.after_b0).finalize_into(out.into());
    }
}

pub fn map_and_multiply(uniform: &[[u8; 64]], scalars: Scalars<'_>, out: &mut [Element]) {
    let point = |index: usize| Ok(RistrettoPoint::from_uniform_bytes(&uniform[index]));
    let Ok(()) = multiply_each::<std::convert::Infallible>(scalars, out, point);
}

pub fn multiply(points: &[Element], scalars: Scalars<'_>, out: &mut [Element]) -> Result<(), InvalidPoint> {
    multiply_each(scalars, out, |index| decode(&points[index]))
}

pub fn multiply_generator(scalars: &[Scalar], out: &mut [Element]) {
    for (scalars, out) in scalars.chunks(BATCH).zip(out.chunks_mut(BATCH)) {
        let halves: Vec<_> = scalars
            .iter()
            .map(|scalar| RistrettoPoint::mul_base(&Zeroizing::new(scalar.div_by_2())))
            .collect();
        out.iter_mut()
            .zip(RistrettoPoint::double_and_compress_batch(&halves))
            .for_each(|(out, point)| *out = point.0);
    }
}

pub fn sum(points: &[Element]) -> Result<RistrettoPoint, InvalidPoint> {
    points.iter().map(decode).sum()
}

/// Half the sum of encodings that this crate made, of which some may be the identity.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub fn half_sum(points: &[Element]) -> RistrettoPoint {
    points.iter().filter_map(|point| CompressedRistretto(*point).decompress()).sum::<RistrettoPoint>()
        * Scalar::ONE.div_by_2()
}

fn decode(point: &Element) -> Result<RistrettoPoint, InvalidPoint> {
    CompressedRistretto(*point).decompress().filter(|point| !point.is_identity()).ok_or(InvalidPoint)
}

pub fn finalize(inputs: Inputs<'_>, elements: &[Element], out: &mut [[u8; 64]]) {
    let length = inputs.length_prefix();
    for (index, (element, out)) in elements.iter().zip(out).enumerate() {
        let mut hash = Sha512::new();
        for part in [&length, inputs.get(index), &ELEMENT_LENGTH, element, FINALIZE] {
            hash.update(part);
        }
        hash.finalize_into(out.into());
    }
}

/// Encoding a point takes a square root, but encoding its double takes only an inversion, which a
/// batch can share. So this multiplies by half of each scalar.
fn multiply_each<E>(
    scalars: Scalars<'_>,
    out: &mut [Element],
    mut point: impl FnMut(usize) -> Result<RistrettoPoint, E>,
) -> Result<(), E> {
    let mut halves = Zeroizing::new(Vec::with_capacity(BATCH.min(out.len())));
    for (start, out) in (0..).step_by(BATCH).zip(out.chunks_mut(BATCH)) {
        halves.clear();
        for index in start..start + out.len() {
            let half = Zeroizing::new(scalars.get(index).div_by_2());
            halves.push(point(index)? * *half);
        }
        let encoded = Zeroizing::new(RistrettoPoint::double_and_compress_batch(halves.iter()));
        for (out, encoded) in out.iter_mut().zip(encoded.iter()) {
            *out = encoded.to_bytes();
        }
    }
    Ok(())
}
