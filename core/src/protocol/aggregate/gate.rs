//! The publisher's side: adding up cells, and deciding what leaves.

use chacha20::ChaCha12Rng;
use curve25519_dalek::ristretto::CompressedRistretto;
use curve25519_dalek::traits::IsIdentity;
use psi_kernel::{Element, Kernel, RistrettoPoint, Scalar};
use rand::{Rng, SeedableRng};
use zeroize::Zeroizing;

use super::Plan;
use crate::crypto::noise::Noise;
use crate::crypto::ristretto::signed;
use crate::crypto::secret::Key;
use crate::parallel::prelude::*;
use crate::policy::Terms;
use crate::{Result, error};

/// One cell's exact count, and the two points of each encrypted sum.
#[derive(Clone)]
pub struct Totals {
    pub count: u64,
    points: Vec<RistrettoPoint>,
}

impl Totals {
    pub fn new(plan: &Plan) -> Self {
        Self { count: 0, points: vec![RistrettoPoint::default(); 2 * usize::from(plan.sums)] }
    }

    /// Adds `keys` keys, whose ciphertexts follow one another.
    pub fn add(&mut self, keys: usize, ciphertexts: &[u8]) -> Result<()> {
        self.count += keys as u64;
        let width = self.points.len();
        let elements = ciphertexts.as_chunks::<32>().0;
        self.points.par_iter_mut().enumerate().try_for_each(|(at, total)| {
            let column: Vec<Element> = elements.iter().skip(at).step_by(width).copied().collect();
            *total += Kernel::selected()
                .sum(&column)
                .map_err(|_| error!(Malformed, "an encrypted value holds an invalid point"))?;
            Ok(())
        })
    }
}

pub struct Gate {
    public_key: RistrettoPoint,
    min_count: u64,
    /// For the count and each sum, or none at all.
    noise: Vec<Noise>,
    /// A free repeat draws its noise again, and other noise would be a second sample for no epsilon. So this
    /// generator and the order of draws are a stored format, which a test pins.
    random: ChaCha12Rng,
}

impl Gate {
    /// Refuses a plan that the terms or the limits rule out. The same `seed` gives the same noise.
    pub fn new(plan: &Plan, publisher_groups: usize, terms: &Terms, seed: &Key) -> Result<Self> {
        plan.check(publisher_groups, terms.epsilon)?;
        let public_key = CompressedRistretto(plan.public_key).decompress().filter(|key| !key.is_identity());
        let noise = terms.epsilon.into_iter().flat_map(|epsilon| plan.scales(epsilon)).map(Noise::new);
        Ok(Self {
            public_key: public_key
                .ok_or_else(|| error!(Malformed, "the query's public key is an invalid point"))?,
            min_count: terms.min_count.unwrap_or(0),
            noise: noise.collect::<Result<_>>()?,
            random: ChaCha12Rng::from_seed(*seed.expose()),
        })
    }

    /// What the querier gets of a cell: its count and its sums, with noise and under fresh randomness, or nothing.
    pub fn release(&mut self, totals: &Totals) -> Vec<u8> {
        let count = totals.count as i64 + self.draw(0);
        let mut cell = count.to_be_bytes().to_vec();
        for (sum, pair) in totals.points.chunks(2).enumerate() {
            let mut wide = Zeroizing::new([0; 64]);
            self.random.fill_bytes(&mut *wide);
            let r = Zeroizing::new(Scalar::from_bytes_mod_order_wide(&wide));
            let noise = signed(self.draw(1 + sum));
            cell.extend((pair[0] + RistrettoPoint::mul_base(&r)).compress().0);
            cell.extend((pair[1] + *r * self.public_key + RistrettoPoint::mul_base(&noise)).compress().0);
        }
        let released = self.min_count == 0 || i128::from(count) >= i128::from(self.min_count);
        if released { cell } else { Vec::new() }
    }

    /// The plan's check keeps a draw that overflows far less likely than a guessed key.
    fn draw(&mut self, figure: usize) -> i64 {
        self.noise.get(figure).map_or(0, |noise| noise.draw(&mut self.random))
    }
}
