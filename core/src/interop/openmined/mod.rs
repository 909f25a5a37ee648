//! OpenMined's PSI and PSI-C (Angelou et al., "Asymmetric Private Set Intersection with Applications to
//! Contact Tracing and Private Vertical Federated Machine Learning"), byte for byte as in openmined.psi 2.0.6.

mod curve;
mod messages;
mod setup;

use self::curve::Exponent;
pub use self::curve::{POINT_BYTES, Point, item};
pub use self::messages::{Request, Response};
pub use self::setup::{Builder, Setup, Shape};
use crate::crypto::labels;
use crate::crypto::secret::Secret;
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::policy::Permit;
use crate::protocol::{Options, Publisher, Querier, Tag, Tagged};
use crate::{Result, ensure};

pub const NAME: &str = "openmined";

pub const TAGGED: Tagged =
    Tagged { element_bytes: POINT_BYTES, chunk_keys: CHUNK, ..Tagged::new(publisher, querier) };

const CHUNK: usize = 64;

fn publisher(secret: &Secret, _: &Options) -> Result<Box<dyn Publisher>> {
    Ok(Box::new(Exponent::draw(&secret.derive(labels::OPENMINED_KEY))?))
}

/// It has one blind for all keys, as the package does.
fn querier(secret: &Secret, _: &Options) -> Result<Box<dyn Querier>> {
    Ok(Box::new(Exponent::draw(&secret.derive(labels::BLINDS))?))
}

impl Publisher for Exponent {
    fn mask(&self, items: &[Item]) -> Result<Vec<Tag>> {
        Ok(self.times_hashes(items)?.iter().map(Tag::of_wide_point).collect())
    }

    fn evaluate(&mut self, permit: &mut Permit, request: &[u8]) -> Result<Vec<u8>> {
        let points = points(request)?;
        permit.spend(points.len() as u64)?;
        Ok(in_chunks(points, |points| self.times(points))?.into_flattened())
    }
}

impl Querier for Exponent {
    fn blind(&mut self, _: u64, items: &[Item]) -> Result<Vec<u8>> {
        Ok(in_chunks(items, |items| self.times_hashes(items))?.into_flattened())
    }

    fn finalize(&mut self, _: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>> {
        let points = points(response)?;
        let inverse = self.inverse();
        let keys = items.len();
        ensure!(points.len() == keys, Malformed, "the answer has {} elements for {keys} keys", points.len());
        Ok(in_chunks(points, |points| inverse.times(points))?.iter().map(Tag::of_wide_point).collect())
    }
}

fn points(message: &[u8]) -> Result<&[Point]> {
    let (points, rest) = message.as_chunks();
    let fits = rest.is_empty() && (1..=TAGGED.batch_keys).contains(&points.len());
    ensure!(fits, Malformed, "a message of {} bytes is not 1 to {} points", message.len(), TAGGED.batch_keys);
    Ok(points)
}

fn in_chunks<T: Sync>(
    inputs: &[T],
    work: impl Fn(&[T]) -> Result<Vec<Point>> + Sync + Send,
) -> Result<Vec<Point>> {
    Ok(inputs.par_chunks(CHUNK).map(work).collect::<Result<Vec<_>>>()?.concat())
}

#[cfg(test)]
mod tests;
