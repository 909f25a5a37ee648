//! Diffie-Hellman with precomputation (Kiss, Liu, Schneider, Asokan, Pinkas, section 2.2).
//!
//! The publisher lists its masked points, and the querier masks that list once more, with a key that it
//! keeps. A query's keys then stay under both masks, which saves the unblinding.

use psi_kernel::{Element, Kernel, Scalars};

use super::{CHUNK_KEYS, Options, Publisher, Querier, Tag, Tagged, answers, oprf};
use crate::Result;
use crate::crypto::labels;
use crate::crypto::ristretto::{invalid_point, multiply, scalars};
use crate::crypto::secret::Secret;
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::policy::Reveal;

pub const TAGGED: Tagged = Tagged { remask: Some(remask), ..Tagged::new(publisher, querier) };

/// Counting masks every key alike too, and its tags are the bare points.
const ALIKE: Options = Options { reveal: Reveal::Count, ..Options::PLAIN };

fn publisher(secret: &Secret, _: &Options) -> Result<Box<dyn Publisher>> {
    oprf::publisher(secret, &ALIKE)
}

fn querier(secret: &Secret, _: &Options) -> Result<Box<dyn Querier>> {
    Ok(Box::new(Client(oprf::querier(secret, &ALIKE)?)))
}

fn remask(secret: &Secret, points: &[Element]) -> Result<Vec<Tag>> {
    let mask = scalars(&secret.derive(labels::BLINDS), 0, 1)?;
    let mut masked = vec![Element::default(); points.len()];
    (points.par_chunks(CHUNK_KEYS).zip(masked.par_chunks_mut(CHUNK_KEYS)))
        .try_for_each(|(points, out)| multiply(points, Scalars::One(&mask[0]), out))?;
    Ok(tags(&masked))
}

struct Client(Box<dyn Querier>);

impl Querier for Client {
    fn blind(&mut self, batch: u64, items: &[Item]) -> Result<Vec<u8>> {
        self.0.blind(batch, items)
    }

    fn finalize(&mut self, _: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>> {
        let points = answers(response, items.len())?;
        let valid = points.par_chunks(CHUNK_KEYS).all(|points| Kernel::selected().sum(points).is_ok());
        valid.then(|| tags(points)).ok_or_else(invalid_point)
    }
}

fn tags(points: &[Element]) -> Vec<Tag> {
    Tag::all(points, &vec![[0; 32]; points.len()])
}
