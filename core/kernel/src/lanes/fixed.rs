//! Multiples of the group's generator from a table, which leaves no doubling to do; and sums of points.

use curve25519_dalek::constants::RISTRETTO_BASEPOINT_COMPRESSED;

use super::edwards::{Addend, Point};
use super::field::{Field, MAX_LANES};
use super::window::{Digits, MULTIPLES, WINDOWS, multiples, read};
use super::{BATCH, ristretto, working_memory};
use crate::{Element, InvalidPoint, Scalar};

/// For each window i, the first multiples of 16^i times the generator, in every lane.
pub struct Table<F>(Vec<[Addend<F>; MULTIPLES]>);

impl<F: Field> Table<F> {
    pub fn new() -> Self {
        let generator = [RISTRETTO_BASEPOINT_COMPRESSED.to_bytes(); MAX_LANES];
        let [first, _] =
            ristretto::decode::<F>([&generator[..F::LANES], &[]]).expect("the generator is a point");
        let powers =
            std::iter::successors(Some(first), |point| Some(point.doubled().doubled().doubled().doubled()));
        Self(powers.take(WINDOWS).map(|point| multiples(&point)).collect())
    }

    pub fn multiply(&self, scalars: &[Scalar], out: &mut [Element]) {
        let mut points = working_memory::<F>(out.len());
        for (scalars, out) in scalars.chunks(BATCH).zip(out.chunks_mut(BATCH)) {
            points.clear();
            points.extend(
                scalars.chunks(F::LANES).map(|scalars| self.times(&Digits::of_halves(scalars.iter()))),
            );
            ristretto::double_and_encode(&mut points, out);
        }
    }

    fn times(&self, digits: &Digits) -> Point<F> {
        vectorized!(F, {
            let mut sum = read(&self.0[0], &digits.magnitudes[0]).point(digits.negative[0]);
            for window in 1..WINDOWS {
                sum.add(&read(&self.0[window], &digits.magnitudes[window]), digits.negative[window]);
            }
            sum
        })
    }
}

/// Points that add up to twice the sum of `encoded`.
pub fn doubled_partial_sums<F: Field>(encoded: &[Element]) -> Result<Vec<Element>, InvalidPoint> {
    let mut sum = vectorized!(F, Addend::<F>::identity().point(0));
    for pair in encoded.chunks(2 * F::LANES) {
        let (first, second) = pair.split_at(F::LANES.min(pair.len()));
        for point in ristretto::decode::<F>([first, second])? {
            sum = sum.plus(&point.addend());
        }
    }
    let mut lanes = vec![Element::default(); F::LANES];
    ristretto::double_and_encode(&mut [sum], &mut lanes);
    Ok(lanes)
}
