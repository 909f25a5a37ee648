//! ristretto255 with one independent point in each lane of a vector, for any [`Field`] backend.

/// Evaluates an expression in code compiled for the CPU features of the field `$field`.
macro_rules! vectorized {
    ($field:ty, $work:expr) => {
        <$field>::vectorized(
            #[inline(always)]
            || $work,
        )
    };
}

#[macro_use]
pub mod limbs;

mod compact;
mod constants;
mod edwards;
pub mod field;
pub mod fixed;
mod ristretto;
#[cfg(test)]
pub mod testing;
mod window;

use zeroize::Zeroizing;

use crate::{Element, InvalidPoint, Scalars};
use edwards::Point;
use field::{Field, MAX_LANES};
use window::Digits;

/// Points that share one inversion. It bounds the working memory, whatever the caller passes.
const BATCH: usize = 512;

/// Maps 64 uniform bytes to the group for each output, and multiplies. `uniform(first, bytes)` must
/// fill `bytes`, at most one vector's worth, for the items from `first` on.
pub fn map_and_multiply<F: Field>(
    mut uniform: impl FnMut(usize, &mut [[u8; 64]]),
    scalars: Scalars<'_>,
    out: &mut [Element],
) {
    let mut points = working_memory::<F>(out.len());
    let mut bytes = Zeroizing::new([[0; 64]; MAX_LANES]);
    for (start, out) in (0..).step_by(BATCH).zip(out.chunks_mut(BATCH)) {
        let end = start + out.len();
        points.clear();
        for first in (start..end).step_by(F::LANES) {
            let bytes = &mut bytes[..F::LANES.min(end - first)];
            uniform(first, bytes);
            points.push(ristretto::from_uniform_bytes(bytes));
        }
        multiply_and_encode(&mut points, scalars, start, out);
    }
}

/// The source for [`map_and_multiply`] of bytes that are uniform already.
pub fn copying(uniform: &[[u8; 64]]) -> impl FnMut(usize, &mut [[u8; 64]]) {
    |first, bytes| bytes.copy_from_slice(&uniform[first..first + bytes.len()])
}

pub fn multiply<F: Field>(
    encoded: &[Element],
    scalars: Scalars<'_>,
    out: &mut [Element],
) -> Result<(), InvalidPoint> {
    let mut points = working_memory::<F>(out.len());
    for (start, out) in (0..).step_by(BATCH).zip(out.chunks_mut(BATCH)) {
        points.clear();
        for pair in encoded[start..][..out.len()].chunks(2 * F::LANES) {
            let (first, second) = pair.split_at(F::LANES.min(pair.len()));
            points.extend_from_slice(&ristretto::decode([first, second])?[..pair.len().div_ceil(F::LANES)]);
        }
        multiply_and_encode(&mut points, scalars, start, out);
    }
    Ok(())
}

/// Sized once, because growing would leave a copy behind that nothing zeroes.
fn working_memory<F: Field>(count: usize) -> Zeroizing<Vec<Point<F>>> {
    Zeroizing::new(Vec::with_capacity(count.min(BATCH).div_ceil(F::LANES)))
}

/// Encoding a point takes a square root, but encoding its double takes only an inversion, which a
/// batch can share. So this multiplies by half of each scalar, from the one at `start` on.
fn multiply_and_encode<F: Field>(
    points: &mut [Point<F>],
    scalars: Scalars<'_>,
    start: usize,
    out: &mut [Element],
) {
    match scalars {
        Scalars::One(scalar) => {
            let digits = Digits::of_halves(std::iter::repeat_n(scalar, F::LANES));
            for point in points.iter_mut() {
                *point = window::multiply(point, &digits);
            }
        }
        Scalars::Each(scalars) => {
            for (point, scalars) in points.iter_mut().zip(scalars[start..].chunks(F::LANES)) {
                *point = window::multiply(point, &Digits::of_halves(scalars.iter()));
            }
        }
    }
    ristretto::double_and_encode(points, out);
}
