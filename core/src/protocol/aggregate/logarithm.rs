//! Small discrete logarithms by baby steps and giant steps, outwards from zero.
//!
//! The time depends on the result. It runs after the querier has hung up, and finds only what it is entitled to.

use psi_kernel::RistrettoPoint;

use crate::crypto::ristretto::signed;
use crate::parallel::prelude::*;
use crate::{Cancel, Result};

/// The table takes 8 bytes a step, and the low bits of each are the step's number.
const MAX_STEP_BITS: u32 = 21;
const BATCH: usize = 512;

pub struct Logarithms(Vec<u64>);

impl Logarithms {
    /// `work` is about what the logarithms will add up to without their signs.
    pub fn new(work: f64, cancel: &Cancel) -> Result<Self> {
        let batches = ((2.0 * work).sqrt() as usize).clamp(1, 1 << MAX_STEP_BITS).div_ceil(BATCH);
        let table = (0..batches).into_par_iter().map(|batch| {
            cancel.check()?;
            let first = batch * BATCH;
            let generator = times(1);
            let points =
                std::iter::successors(Some(times(first as i64)), |point| Some(point + generator)).take(BATCH);
            Ok(marks(points).zip(first as u64..).map(|(mark, step)| mark | step).collect())
        });
        let mut table = table.collect::<Result<Vec<Vec<_>>>>()?.concat();
        table.par_sort_unstable();
        Ok(Self(table))
    }

    /// The m with mG = `point`, if it is within `limit` of zero.
    pub fn find(&self, point: RistrettoPoint, limit: u64, cancel: &Cancel) -> Result<Option<i64>> {
        let stride = self.0.len() as i64;
        let mut giant = 0;
        let mut batch = 1;
        let leap = times(stride);
        let mut down = point;
        let mut up = point;
        while giant * stride <= limit as i64 {
            cancel.check()?;
            // In pairs: what is left after `giant` strides one way, and after one more than that the other way.
            let mut points = Vec::new();
            let mut offsets = Vec::new();
            for _ in 0..batch {
                up += leap;
                points.extend([down, up]);
                offsets.extend([giant * stride, -(giant + 1) * stride]);
                down -= leap;
                giant += 1;
            }
            for (mark, offset) in marks(points.into_iter()).zip(offsets) {
                let alike = self.0[self.0.partition_point(|entry| *entry < mark)..]
                    .iter()
                    .take_while(|entry| **entry >> MAX_STEP_BITS == mark >> MAX_STEP_BITS);
                if let Some(found) =
                    alike.map(|entry| offset + (entry ^ mark) as i64).find(|found| times(*found) == point)
                {
                    return Ok(Some(found).filter(|found| found.unsigned_abs() <= limit));
                }
            }
            batch = (2 * batch).min(BATCH / 2);
        }
        Ok(None)
    }
}

fn times(multiple: i64) -> RistrettoPoint {
    RistrettoPoint::mul_base(&signed(multiple))
}

/// The high bits of some bytes of each point's double, which is cheaper to encode than the point.
fn marks(points: impl Iterator<Item = RistrettoPoint>) -> impl Iterator<Item = u64> {
    let encoded = RistrettoPoint::double_and_compress_batch(&points.collect::<Vec<_>>());
    encoded.into_iter().map(|point| u64::from_le_bytes(point.0.as_chunks().0[1]) << MAX_STEP_BITS)
}
