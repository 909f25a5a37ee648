//! Rosulek and Trieu, "Compact and Malicious Private Set Intersection for Small Sets", in its form
//! against a cheat on either side: key-agreement messages ride in a polynomial over GF(2^256).

use std::ops::RangeInclusive;

use curve25519_dalek::MontgomeryPoint;
use curve25519_dalek::edwards::EdwardsBasepointTable;
use curve25519_dalek::traits::BasepointTable;
use zeroize::Zeroizing;

use super::{Charged, Members, OneOff, OwnTags, Reply, Run, Sizes, Tags, elligator};
use crate::crypto::labels;
use crate::crypto::polynomial::Width;
use crate::crypto::rijndael::Rijndael;
use crate::crypto::secret::Key;
use crate::key::{Item, Side};
use crate::parallel::prelude::*;
use crate::{Digest, Result, Tick, ensure, error};

const FIELD: Width = Width::Bits256;

/// Keys that one thread takes at a time.
const CHUNK: usize = 32;

pub struct PolyDh;

impl OneOff for PolyDh {
    fn max_keys(&self) -> u64 {
        1 << 26
    }

    /// The polynomial through one point is constant.
    fn min_keys(&self) -> u64 {
        2
    }

    fn traffic(&self, sizes: Sizes) -> (u64, u64) {
        (32 * sizes.querier, 32)
    }

    fn reply(&self, sizes: Sizes, _: f64) -> Reply {
        Reply::whole(sizes.publisher)
    }

    fn memory(&self, sizes: Sizes, side: Side) -> RangeInclusive<u64> {
        let trees = sizes.tree_memory(side, FIELD, 4 * 32);
        trees.start() + 32 * sizes.querier..=trees.end() + 32 * sizes.querier
    }

    fn work(&self, sizes: Sizes) -> (f64, f64) {
        sizes.tree_work(1500.0)
    }

    fn ask(&self, run: &Run, items: Members, tags: OwnTags) -> Result<()> {
        let items = items(run.sizes.querier as usize)?;
        let channel = run.channel;
        let key = run.secret.derive(labels::AGREEMENT);
        let permutation = permutation();
        let tick = &|| run.channel.keep_alive();
        let salt = channel.receive_exactly(32, "the key agreement")?;
        let theirs = MontgomeryPoint(std::array::from_fn(|i| salt[i]))
            .to_edwards(0)
            .filter(|point| !point.is_small_order());
        let theirs = theirs.ok_or_else(|| {
            error!(Malformed, "the key agreement's point is off the curve or of small order")
        })?;
        let mut values = Zeroizing::new(vec![[0; 32]; items.len()]);
        let mut digests = vec![Digest([0; 32]); items.len()];
        let polynomial = channel.compute(|| {
            let multiples = EdwardsBasepointTable::create(&theirs);
            let keys = items.par_iter().zip(&mut *values).zip(&mut digests).enumerate().with_min_len(CHUNK);
            keys.try_for_each(|(position, ((item, value), digest))| {
                let (scalar, message) = fresh_message(&key, position)?;
                let shared =
                    Zeroizing::new(Zeroizing::new(multiples.mul_base_clamped(*scalar)).to_montgomery());
                *value = permutation.backward(&message);
                *digest = tag(item, &shared);
                tick()
            })?;
            run.points(FIELD, &point_bytes(&salt, &items, tick)?, tick)
                .interpolation()?
                .apply(values.as_flattened(), tick)
        })?;
        digests.iter().enumerate().try_for_each(|(position, digest)| tags(position, digest))?;
        channel.send_pieces(&polynomial)
    }

    fn evaluate(&self, run: &Run, _: Charged, items: Members, tags: Tags) -> Result<()> {
        let channel = run.channel;
        let scalar = run.secret.derive(labels::AGREEMENT);
        let permutation = permutation();
        let tick = &|| run.channel.keep_alive();
        let salt = MontgomeryPoint::mul_base_clamped(*scalar.expose()).0;
        channel.send_pieces(&salt)?;
        let polynomial = channel.receive_exactly(32 * run.sizes.querier as usize, "the polynomial")?;
        // It would give every key the same message, and the querier the tag of any key that it can think of.
        ensure!(
            polynomial[32..].iter().any(|byte| *byte != 0),
            Malformed,
            "the query's polynomial is constant"
        );
        while let items = items(run.sizes.tree_keys() as usize)?
            && !items.is_empty()
        {
            let digests = channel.compute(|| {
                let values = run
                    .points(FIELD, &point_bytes(&salt, &items, tick)?, tick)
                    .evaluation(polynomial.len() / 32)?
                    .apply(&polynomial, tick)?;
                let digests =
                    items.par_iter().zip(values.as_chunks().0).with_min_len(CHUNK).map(|(item, value)| {
                        let shared = Zeroizing::new(
                            elligator::decode(&permutation.forward(value)).mul_clamped(*scalar.expose()),
                        );
                        tick().map(|()| tag(item, &shared))
                    });
                digests.collect::<Result<Vec<_>>>()
            })?;
            tags(&digests, &[])?;
        }
        Ok(())
    }
}

/// A scalar, and its message.
fn fresh_message(key: &Key, position: usize) -> Result<(Zeroizing<[u8; 32]>, [u8; 32])> {
    for attempt in 0..=u8::MAX {
        let random = key.stream((position as u64) << 8 | u64::from(attempt), 33)?;
        let scalar = Zeroizing::new(std::array::from_fn(|i| random[i]));
        if let Some(message) = elligator::encode(&scalar, random[32]) {
            return Ok((scalar, message));
        }
    }
    Err(error!(Internal, "no scalar has a message"))
}

/// The paper's ideal permutation.
fn permutation() -> Rijndael {
    Rijndael::new(&Digest::of(labels::POLY_PERMUTATION).0)
}

/// H1 of each. The salt is the publisher's message, so that no polynomial can be prepared in advance.
fn point_bytes(salt: &[u8], items: &[Item], tick: Tick) -> Result<Vec<u8>> {
    let mut points = vec![[0; 32]; items.len()];
    items.par_chunks(1 << 12).zip(points.par_chunks_mut(1 << 12)).try_for_each(|(items, points)| {
        items
            .iter()
            .zip(points)
            .for_each(|(item, point)| *point = Digest::of_all(&[labels::POLY_POINT, salt, item]).0);
        tick()
    })?;
    Ok(points.into_flattened())
}

/// H2.
fn tag(item: &Item, shared: &MontgomeryPoint) -> Digest {
    Digest::of_all(&[labels::POLY_TAG, item, shared.as_bytes()])
}
