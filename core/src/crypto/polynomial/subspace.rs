//! The additive FFT, whose points are the elements 0, 1, 2, ... read as numbers.
//!
//! The first 2^j of them are a subspace. Its vanishing polynomial s_j is linear, and W_j is s_j/s_j(2^j).
//! The i-th member of the basis is the product of the W_j for the bits j of i.

use psi_kernel::binary::{Field, Words, invert_all};

use super::{Elements, STRIDE, zeros};
use crate::parallel::prelude::*;
use crate::{Result, Tick};

/// Up to this size a transform stays in the cache and on one thread.
const BLOCK: usize = 1 << 11;

pub struct Subspaces<F> {
    /// s_j(2^b), by j and then b.
    vanishing: Vec<Vec<F>>,
    /// W_j(2^b).
    twiddles: Vec<Vec<F>>,
    /// What W_j gains from one multiple of 2^(j + 1) to the next, by how many bits the step carries through.
    steps: Vec<Vec<F>>,
    /// 1/s_j', which is a constant.
    slopes: Vec<F>,
}

impl<F: Field> Subspaces<F> {
    /// For transforms of up to `size`, a power of two.
    pub fn new(size: usize) -> Self {
        let levels = size.ilog2() as usize + 1;
        let mut vanishing = vec![(0..=levels).map(|b| F::small(1 << b)).collect::<Vec<_>>()];
        let mut inverses = vec![F::small(1)];
        for j in 0..levels {
            let last = &vanishing[j];
            let own = vanishing[j][j];
            vanishing.push(last.iter().map(|value| value.times(*value ^ own)).collect());
            inverses.push(own);
        }
        invert_all(&mut inverses);
        let scaled = |j: usize| vanishing[j].iter().map(|value| value.times(inverses[j + 1])).collect();
        let twiddles: Vec<Vec<F>> = (0..levels).map(scaled).collect();
        let steps = (0..levels).map(|j| running(&twiddles[j][j + 1..], |a, b| a ^ b)).collect();
        Self { slopes: running(&inverses, F::times), vanishing, twiddles, steps }
    }

    /// Replaces each element a by s(a)/s', for the subspace of this size.
    pub fn vanish(&self, size: usize, elements: &mut [F]) {
        let levels = size.ilog2() as usize;
        vectorized!(F::Words, {
            for j in 0..levels {
                let own = self.vanishing[j][j];
                for element in elements.iter_mut() {
                    *element = element.times(*element ^ own);
                }
            }
            for element in elements {
                *element = element.times(self.slopes[levels]);
            }
        })
    }

    /// From the values of a polynomial at the first points, which fix it, to those at the first `size`.
    /// With `monic`, it has degree `values.len()` instead and leads with 1.
    pub fn extend(&self, values: Elements<F>, size: usize, monic: bool, tick: Tick) -> Result<Elements<F>> {
        let known = values.len();
        if known == size {
            return Ok(values);
        }
        let mut extended = zeros(size);
        let mut coefficients = values;
        extended[..known].copy_from_slice(&coefficients);
        self.inverse(&mut coefficients, 0, tick)?;
        for (first, coset) in (0..).step_by(known).zip(extended.chunks_mut(known)).skip(1) {
            coset.copy_from_slice(&coefficients);
            if monic {
                // What the known values miss is s, which is constant on a coset.
                coset[0] = coset[0] ^ linear(&self.vanishing[known.ilog2() as usize], first);
            }
            self.forward(coset, first, tick)?;
        }
        Ok(extended)
    }

    /// The transpose of `extend`. The matrix from one coset to another is symmetric, and the same both ways.
    pub fn fold(&self, mut weights: Elements<F>, size: usize, tick: Tick) -> Result<Elements<F>> {
        if weights.len() == size {
            return Ok(weights);
        }
        let mut folded = zeros(size);
        for (first, coset) in (0..).step_by(size).zip(weights.chunks_mut(size)).skip(1) {
            self.inverse(coset, first, tick)?;
            add(&mut folded, coset);
        }
        self.forward(&mut folded, 0, tick)?;
        add(&mut folded, &weights);
        Ok(folded)
    }

    /// From coefficients to the values at as many points, from `first` on.
    pub fn forward(&self, elements: &mut [F], first: usize, tick: Tick) -> Result<()> {
        self.transform::<true>(elements, first, tick)
    }

    pub fn inverse(&self, elements: &mut [F], first: usize, tick: Tick) -> Result<()> {
        self.transform::<false>(elements, first, tick)
    }

    fn transform<const FORWARD: bool>(&self, elements: &mut [F], first: usize, tick: Tick) -> Result<()> {
        let levels = elements.len().ilog2() as usize;
        let half = elements.len() / 2;
        if elements.len() > BLOCK || (first > 0 && first.is_multiple_of(STRIDE)) {
            tick()?;
        }
        if elements.len() <= BLOCK {
            vectorized!(F::Words, {
                for level in 0..levels {
                    self.butterflies::<FORWARD>(
                        elements,
                        first,
                        if FORWARD { levels - 1 - level } else { level },
                    );
                }
            });
            return Ok(());
        }
        let twiddle = linear(&self.twiddles[levels - 1], first);
        let top = |elements: &mut [F]| {
            let (lows, highs) = elements.split_at_mut(half);
            lows.par_chunks_mut(STRIDE).zip(highs.par_chunks_mut(STRIDE)).try_for_each(|(lows, highs)| {
                vectorized!(F::Words, pairs::<F, FORWARD>(lows, highs, twiddle));
                tick()
            })
        };
        if FORWARD {
            top(elements)?;
        }
        let (low, high) = elements.split_at_mut(half);
        let (low, high) = crate::parallel::join(
            || self.transform::<FORWARD>(low, first, tick),
            || self.transform::<FORWARD>(high, first + half, tick),
        );
        low.and(high).and_then(|()| if FORWARD { Ok(()) } else { top(elements) })
    }

    #[inline(always)]
    fn butterflies<const FORWARD: bool>(&self, elements: &mut [F], first: usize, level: usize) {
        let mut twiddle = linear(&self.twiddles[level], first);
        let steps = &self.steps[level];
        for (index, block) in elements.chunks_exact_mut(2 << level).enumerate() {
            let (lows, highs) = block.split_at_mut(1 << level);
            pairs::<F, FORWARD>(lows, highs, twiddle);
            twiddle = twiddle ^ steps[index.trailing_ones() as usize];
        }
    }
}

#[inline(always)]
fn pairs<F: Field, const FORWARD: bool>(lows: &mut [F], highs: &mut [F], twiddle: F) {
    for (low, high) in lows.iter_mut().zip(highs) {
        if FORWARD {
            *low = *low ^ high.times(twiddle);
            *high = *high ^ *low;
        } else {
            *high = *high ^ *low;
            *low = *low ^ high.times(twiddle);
        }
    }
}

/// A linear map at a point, from its values at the powers of two.
#[inline(always)]
fn linear<F: Field>(at_powers: &[F], mut point: usize) -> F {
    let mut value = F::default();
    while point != 0 {
        value = value ^ at_powers[point.trailing_zeros() as usize];
        point &= point - 1;
    }
    value
}

/// Each element combined with all before it.
fn running<F: Field>(elements: &[F], combine: fn(F, F) -> F) -> Vec<F> {
    let mut totals = elements.to_vec();
    (1..totals.len()).for_each(|at| totals[at] = combine(totals[at - 1], totals[at]));
    totals
}

pub fn add<F: Field>(sums: &mut [F], terms: &[F]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum = *sum ^ *term);
}
