//! The querier's side: masking, encrypting and decrypting under secrets that are fresh for each query.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use curve25519_dalek::ristretto::CompressedRistretto;
use psi_kernel::{Element, Kernel, RistrettoPoint, Scalar, Scalars};
use zeroize::Zeroizing;

use super::logarithm::Logarithms;
use super::{HASH_BYTES, Plan, Points, TAIL_SCALES, short_hash};
use crate::crypto::labels;
use crate::crypto::ristretto::{multiply, scalars, signed};
use crate::crypto::secret::{Key, Secret};
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::protocol::CHUNK_KEYS;
use crate::{Cancel, Digest, Result, ensure, error};

pub struct Asker {
    /// The mask b, and the ElGamal key x.
    keys: Zeroizing<Vec<Scalar>>,
    randomness: Key,
    order: Key,
}

/// A released cell: its count, and each sum in its units.
pub type Figures = (i64, Vec<i64>);

impl Asker {
    pub fn new(secret: &Secret) -> Result<Self> {
        let keys = scalars(&secret.derive(labels::SUM_KEYS), 0, 2)?;
        Ok(Self {
            keys,
            randomness: secret.derive(labels::SUM_RANDOMNESS),
            order: secret.derive(labels::GROUP_ORDER),
        })
    }

    pub fn public_key(&self) -> Element {
        RistrettoPoint::mul_base(&self.keys[1]).compress().to_bytes()
    }

    /// Groups are numbered in the order of this, so a number says nothing of a name.
    pub fn group_order(&self, name: &[u8]) -> Digest {
        Digest::of_all(&[self.order.expose(), name])
    }

    /// For each entry of a part of the publisher's points, its group and the hash of H(x)^ab.
    pub fn remask(&self, part: &[u8]) -> Result<Vec<(u16, [u8; HASH_BYTES])>> {
        let (entries, rest) = part.as_chunks::<{ Points::ENTRY_BYTES }>();
        ensure!(rest.is_empty(), Malformed, "a part of the publisher's points is not well formed");
        let chunks = entries.par_chunks(CHUNK_KEYS).map(|entries| {
            let points: Vec<Element> =
                entries.iter().map(|entry| std::array::from_fn(|i| entry[i])).collect();
            let mut masked = points.clone();
            multiply(&points, Scalars::One(&self.keys[0]), &mut masked)?;
            Ok(entries
                .iter()
                .zip(masked)
                .map(|(entry, point)| (u16::from_be_bytes([entry[32], entry[33]]), short_hash(&point)))
                .collect())
        });
        Ok(chunks.collect::<Result<Vec<Vec<_>>>>()?.concat())
    }

    /// The entries of some keys, each with its group's number and its totals. `batch` is used once.
    pub fn entries(&self, batch: u32, keys: &[(Item, u16, Vec<i64>)]) -> Result<Vec<u8>> {
        let chunks = keys.par_chunks(CHUNK_KEYS).enumerate().map(|(chunk, keys)| {
            let items: Vec<_> = keys.iter().map(|key| key.0).collect();
            let mut masked = items.clone();
            Kernel::selected().hash_and_multiply(
                labels::OPRF_HASH_TO_GROUP,
                &items,
                Scalars::One(&self.keys[0]),
                &mut masked,
            );

            // (rG, mG + rX), and since X = xG, both are multiples of the generator.
            let sums = keys[0].2.len();
            let totals = keys.iter().flat_map(|key| &key.2);
            let randomness =
                scalars(&self.randomness, u64::from(batch) << 32 | chunk as u64, keys.len() * sums)?;
            let mut exponents = Zeroizing::new(Vec::with_capacity(2 * randomness.len()));
            exponents.extend(
                randomness.iter().zip(totals).flat_map(|(r, total)| [*r, signed(*total) + r * self.keys[1]]),
            );
            let mut points = vec![Element::default(); exponents.len()];
            Kernel::selected().multiply_generator(&exponents, &mut points);

            let entry = |(at, key): (usize, &(Item, u16, _))| {
                [&masked[at][..], &key.1.to_be_bytes(), points[2 * sums * at..][..2 * sums].as_flattened()]
                    .concat()
            };
            Ok(keys.iter().enumerate().flat_map(entry).collect())
        });
        Ok(chunks.collect::<Result<Vec<Vec<_>>>>()?.concat())
    }

    /// Each cell of an answer, or `None` for one that was withheld. Without noise and signs, a sum's
    /// cells add up to its entry of `ranges` at most.
    pub fn open(
        &self,
        plan: &Plan,
        epsilon: Option<u64>,
        ranges: &[u64],
        cells: &[Vec<u8>],
        cancel: &Cancel,
    ) -> Result<Vec<Option<Figures>>> {
        let deviations = &plan.deviations(epsilon)[1..];
        let work = ranges
            .iter()
            .zip(deviations)
            .map(|(range, deviation)| *range as f64 + deviation * cells.len() as f64);
        let logarithms = Logarithms::new(work.sum(), cancel)?;
        let wrong = || error!(Malformed, "the partner's answer holds a sum that our values cannot add up to");
        // A key is in one cell, so all cells share a sum's range. Were each given the whole of it, a publisher
        // could make every search the longest.
        let allowed = |range: &u64, deviation: &f64, scales: f64| {
            range + (scales * (deviation + 1.0)) as u64 * u64::from(epsilon.is_some())
        };
        let limits = ranges.iter().zip(deviations).map(|(range, deviation)| {
            let in_all = allowed(range, deviation, cells.len() as f64 + 2.0 * TAIL_SCALES);
            (allowed(range, deviation, TAIL_SCALES), AtomicU64::new(in_all))
        });
        let limits: Vec<_> = limits.collect();
        let open = |cell: &Vec<u8>| {
            let Some((count, points)) = cell.split_first_chunk() else { return Ok(None) };
            let sums = points.as_chunks::<32>().0.chunks(2).zip(&limits).map(|(pair, (limit, left))| {
                let point = |at: usize| CompressedRistretto(pair[at]).decompress().ok_or_else(wrong);
                let found = logarithms.find(point(1)? - self.keys[1] * point(0)?, *limit, cancel)?;
                let take = |sum: &i64| {
                    left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(sum.unsigned_abs()))
                };
                found.filter(|sum| take(sum).is_ok()).ok_or_else(wrong)
            });
            Ok(Some((i64::from_be_bytes(*count), sums.collect::<Result<_>>()?)))
        };
        cells.par_iter().map(open).collect()
    }
}
