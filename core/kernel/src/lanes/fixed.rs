//! Multiples of a fixed point from a table, which leaves no doubling to do; and sums of points.

use curve25519_dalek::constants::RISTRETTO_BASEPOINT_COMPRESSED;
use zeroize::Zeroizing;

use super::edwards::{Addend, Point};
use super::field::{Field, MAX_LANES};
use super::window::{Digits, MULTIPLES, WINDOWS, multiples, read};
use super::{BATCH, ristretto, working_memory};
use crate::{Element, InvalidPoint, Scalar};

/// For each window i, the first multiples of 16^i times the base, in every lane.
pub struct Table<F>(Vec<[Addend<F>; MULTIPLES]>);

impl<F: Field> Table<F> {
    pub fn new(base: &Element) -> Result<Self, InvalidPoint> {
        let [first, _] = ristretto::decode::<F>([&[*base; MAX_LANES][..F::LANES], &[]])?;
        let powers =
            std::iter::successors(Some(first), |point| Some(point.doubled().doubled().doubled().doubled()));
        Ok(Self(powers.take(WINDOWS).map(|point| multiples(&point)).collect()))
    }

    pub fn of_generator() -> Self {
        Self::new(&RISTRETTO_BASEPOINT_COMPRESSED.0).expect("the generator is a point")
    }

    /// Adds a multiple to each point that `uniform` gives the bytes of, as for [`super::map_and_multiply`].
    pub fn map_and_add(
        &self,
        mut uniform: impl FnMut(usize, &mut [[u8; 64]]),
        scalars: &[Scalar],
        out: &mut [Element],
    ) {
        let pair = 2 * F::LANES;
        let mut bytes = Zeroizing::new([[0; 64]; MAX_LANES]);
        for (start, out) in (0..).step_by(pair).zip(out.chunks_mut(pair)) {
            let mut points = [vectorized!(F, Addend::<F>::identity().point(0)); 2];
            for (half, lanes) in out.chunks(F::LANES).enumerate() {
                let bytes = &mut bytes[..lanes.len()];
                uniform(start + half * F::LANES, bytes);
                points[half] = ristretto::from_uniform_bytes(bytes);
            }
            self.add_and_encode(points, &scalars[start..][..out.len()], out);
        }
    }

    pub fn add(
        &self,
        encoded: &[Element],
        scalars: &[Scalar],
        out: &mut [Element],
    ) -> Result<(), InvalidPoint> {
        let pair = 2 * F::LANES;
        for ((encoded, scalars), out) in
            encoded.chunks(pair).zip(scalars.chunks(pair)).zip(out.chunks_mut(pair))
        {
            let (first, second) = encoded.split_at(F::LANES.min(encoded.len()));
            self.add_and_encode(ristretto::decode([first, second])?, scalars, out);
        }
        Ok(())
    }

    fn add_and_encode(&self, mut points: [Point<F>; 2], scalars: &[Scalar], out: &mut [Element]) {
        for (point, scalars) in points.iter_mut().zip(scalars.chunks(F::LANES)) {
            *point = point.plus(&self.times(&Digits::of(scalars.iter().copied())).addend());
        }
        ristretto::encode(&points, out);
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
