//! Discrete Laplace noise, from `prio`'s exact sampler.

use prio::dp::Rational;
use prio::dp::distributions::DiscreteLaplace;
use rand::Rng;
use rand::distr::Distribution;

use crate::{Result, error};

/// Noise is further out than this many scales with probability 2^-64. So are the sizes of n draws together
/// further out than n + 2 * `TAIL_SCALES` deviations, by Chernoff's bound.
pub const TAIL_SCALES: f64 = 45.0;

/// The scale of the noise, as a fraction.
#[derive(Clone, Copy)]
pub struct Scale {
    pub numerator: u128,
    pub denominator: u128,
}

pub struct Noise(DiscreteLaplace);

impl Scale {
    pub fn value(self) -> f64 {
        self.numerator as f64 / self.denominator as f64
    }

    pub fn standard_deviation(self) -> f64 {
        1.0 / (2f64.sqrt() * (0.5 / self.value()).sinh())
    }
}

impl Noise {
    pub fn new(scale: Scale) -> Result<Self> {
        let noise =
            Rational::from_unsigned(scale.numerator, scale.denominator).and_then(DiscreteLaplace::new);
        noise.map(Self).map_err(|cause| error!(Internal, "no noise: {cause}"))
    }

    /// The caller keeps the scale so small that a draw which overflows is far less likely than a guessed key.
    pub fn draw(&self, random: &mut impl Rng) -> i64 {
        self.0.sample(random).try_into().unwrap_or(0)
    }
}
