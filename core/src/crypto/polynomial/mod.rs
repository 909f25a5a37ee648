//! Polynomials over binary fields: one through many points, and many small ones side by side.
//!
//! A large polynomial is written in the basis of Lin, Chung and Han ("Novel polynomial basis and its
//! application to Reed-Solomon erasure codes"), whose i-th member has degree i. Elements are bytes here.

pub mod small;
mod subspace;
mod tree;

use std::ops::RangeInclusive;

use psi_kernel::binary::{Backend, Field, Gf112, Gf256, Task, Words, invert_all};
use zeroize::Zeroizing;

use self::subspace::Subspaces;
use self::tree::Tree;
use crate::parallel::prelude::*;
use crate::{Result, Tick, ensure};

/// The most elements that are worked on between two ticks.
const STRIDE: usize = 1 << 14;

type Elements<F> = Zeroizing<Vec<F>>;

#[derive(Clone, Copy)]
pub enum Width {
    Bits112,
    Bits256,
}

/// The places where polynomials are pinned down or read. Their subproduct tree is built once, for any number of them.
pub struct Points<'a> {
    pub width: Width,
    /// Each point's top bit is taken as set, which keeps it apart from the transforms' own points.
    pub bytes: &'a [u8],
    /// What the tree may keep. Those of its lower levels that do not fit are built again for each use.
    pub spare_bytes: u64,
    pub backend: Backend,
    pub tick: Tick<'a>,
}

/// Turns values into coefficients, or coefficients into values.
pub trait Map: Send + Sync {
    fn apply(&self, elements: &[u8], tick: Tick) -> Result<Zeroizing<Vec<u8>>>;
}

impl Width {
    pub const fn bytes(self) -> usize {
        match self {
            Width::Bits112 => 14,
            Width::Bits256 => 32,
        }
    }

    /// The least memory that a [`Map`] over so many points works in, and the most that it can use.
    pub fn memory(self, points: u64) -> RangeInclusive<u64> {
        let size = tree::domain(points as usize) as u64;
        let bytes = |elements: u64| elements * self.bytes().next_multiple_of(16) as u64;
        let whole_tree = |size: u64| bytes(2 * size * u64::from(size.ilog2() - 3));
        let least = bytes(14 * size) + whole_tree(size.min(tree::SIDE_BY_SIDE as u64));
        least..=least + whole_tree(size)
    }
}

impl Points<'_> {
    /// From a value for each point, to the as many coefficients of the polynomial through them.
    pub fn interpolation(self) -> Result<Box<dyn Map>> {
        self.backend.run(Preparation(self, None))
    }

    /// From a polynomial of this many coefficients, to its value at each point.
    pub fn evaluation(self, coefficients: usize) -> Result<Box<dyn Map>> {
        self.backend.run(Preparation(self, Some(coefficients)))
    }
}

struct Preparation<'a>(Points<'a>, Option<usize>);

impl Task for Preparation<'_> {
    type Output = Result<Box<dyn Map>>;

    fn run<W: Words>(self) -> Self::Output {
        match self.0.width {
            Width::Bits112 => self.over::<Gf112<W::Block>>(),
            Width::Bits256 => self.over::<Gf256<W::Block>>(),
        }
    }
}

impl Preparation<'_> {
    fn over<F: Field>(self) -> Result<Box<dyn Map>> {
        let Self(points, coefficients) = self;
        let evaluation = Evaluation::<F>::new(&points, coefficients.unwrap_or(0))?;
        Ok(match coefficients {
            Some(_) => Box::new(evaluation),
            None => Box::new(Interpolation::new(evaluation, points.tick)?),
        })
    }
}

/// With V a subspace that has room for P, s its vanishing polynomial and M the points',
/// P(a) = s(a)/s' times the sum over z in V of P(z)/M(z) times M(z)/(z - a). That sum is [`Tree::spread`].
struct Evaluation<F: Field> {
    tree: Tree<F>,
    /// 1/M(z) for each z.
    reciprocals: Elements<F>,
    /// s(a)/s' for each point.
    scales: Elements<F>,
}

impl<F: Field> Evaluation<F> {
    fn new(&Points { bytes, spare_bytes, tick, .. }: &Points, coefficients: usize) -> Result<Self> {
        let mut points = Zeroizing::new(Vec::with_capacity(bytes.len() / F::BYTES));
        points.extend(bytes.chunks(F::BYTES).map(|point| {
            let mut marked = [0; 32];
            marked[..F::BYTES].copy_from_slice(point);
            marked[F::BYTES - 1] |= 0x80;
            F::read(&marked[..F::BYTES])
        }));
        let size = tree::domain(points.len().max(coefficients));
        let subspaces = Subspaces::new(size);
        let mut scales = points.clone();
        scales.par_chunks_mut(1 << 12).try_for_each(|scales| {
            subspaces.vanish(size, scales);
            tick()
        })?;
        let (tree, mut reciprocals) = Tree::build(subspaces, points, size, spare_bytes, tick)?;
        reciprocals.par_chunks_mut(STRIDE).try_for_each(|values| tick().map(|()| invert_all(values)))?;
        Ok(Self { tree, reciprocals, scales })
    }

    /// From a polynomial's values on V.
    fn at_points(&self, mut values: Elements<F>, tick: Tick) -> Result<Elements<F>> {
        multiply(&mut values, &self.reciprocals, tick)?;
        let mut sums = self.tree.spread(values, tick)?;
        multiply(&mut sums, &self.scales, tick)?;
        Ok(sums)
    }
}

impl<F: Field> Map for Evaluation<F> {
    fn apply(&self, coefficients: &[u8], tick: Tick) -> Result<Zeroizing<Vec<u8>>> {
        let mut values = read(coefficients, self.reciprocals.len());
        self.tree.subspaces.forward(&mut values, 0, tick)?;
        Ok(write(&self.at_points(values, tick)?))
    }
}

/// Lagrange's formula: P(z) is the sum over the points a of P(a)/M'(a) times M(z)/(z - a). That sum is [`Tree::gather`].
struct Interpolation<F: Field> {
    tree: Tree<F>,
    /// 1/M'(a) for each point.
    weights: Elements<F>,
}

impl<F: Field> Interpolation<F> {
    fn new(evaluation: Evaluation<F>, tick: Tick) -> Result<Self> {
        let derivative = evaluation.tree.gather(&vec![F::small(1); evaluation.scales.len()], tick)?;
        let mut weights = evaluation.at_points(derivative, tick)?;
        for weights in weights.chunks_mut(STRIDE) {
            invert_all(weights);
            let distinct = write(&weights[..1]).iter().fold(0, |any, byte| any | byte) != 0;
            ensure!(distinct, Internal, "two points of a polynomial are the same");
            tick()?;
        }
        Ok(Self { tree: evaluation.tree, weights })
    }
}

impl<F: Field> Map for Interpolation<F> {
    fn apply(&self, values: &[u8], tick: Tick) -> Result<Zeroizing<Vec<u8>>> {
        let mut terms = read(values, self.weights.len());
        multiply(&mut terms, &self.weights, tick)?;
        let mut polynomial = self.tree.gather(&terms, tick)?;
        self.tree.subspaces.inverse(&mut polynomial, 0, tick)?;
        Ok(write(&polynomial[..terms.len()]))
    }
}

fn zeros<F: Field>(count: usize) -> Elements<F> {
    Zeroizing::new(vec![F::default(); count])
}

/// Padded with zeros to `count`.
fn read<F: Field>(bytes: &[u8], count: usize) -> Elements<F> {
    let mut elements = zeros(count);
    elements.iter_mut().zip(bytes.chunks(F::BYTES)).for_each(|(element, bytes)| *element = F::read(bytes));
    elements
}

fn write<F: Field>(elements: &[F]) -> Zeroizing<Vec<u8>> {
    let mut bytes = Zeroizing::new(vec![0; elements.len() * F::BYTES]);
    elements.iter().zip(bytes.chunks_mut(F::BYTES)).for_each(|(element, bytes)| element.write(bytes));
    bytes
}

fn multiply<F: Field>(values: &mut [F], factors: &[F], tick: Tick) -> Result<()> {
    let short = |values: &mut [F], factors: &[F]| {
        vectorized!(F::Words, {
            for (value, factor) in values.iter_mut().zip(factors) {
                *value = value.times(*factor);
            }
        })
    };
    if values.len() <= STRIDE {
        short(values, factors);
        return Ok(());
    }
    values
        .par_chunks_mut(STRIDE)
        .zip(factors.par_chunks(STRIDE))
        .try_for_each(|(values, factors)| tick().map(|()| short(values, factors)))
}

#[cfg(test)]
mod tests;
