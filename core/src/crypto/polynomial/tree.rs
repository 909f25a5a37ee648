//! The subproduct tree of Moenck and Borodin, with each product held by its values on a subspace.
//!
//! Interpolation goes up the tree. Evaluation is the transposed walk down, so nothing is ever divided.

use psi_kernel::binary::{Field, Words};
use zeroize::Zeroizing;

use super::subspace::{Subspaces, add};
use super::{Elements, multiply, zeros};
use crate::{Result, Tick};

/// So few points are cheaper to treat one by one.
const LEAF: usize = 8;

/// A smaller subtree is not worth another thread.
const SHARED: usize = 1 << 9;

/// The halves of a larger node take turns, which bounds the memory that their rebuilt levels take.
pub const SIDE_BY_SIDE: usize = 1 << 16;

/// Levels that are always kept, from the top of the tree and of a large subtree that is built again.
const FEWEST_LEVELS: usize = 3;

/// The size of the subspace that has room for this many coefficients.
pub fn domain(coefficients: usize) -> usize {
    coefficients.next_power_of_two().max(LEAF)
}

pub struct Tree<F: Field> {
    pub subspaces: Subspaces<F>,
    points: Elements<F>,
    /// `None` for a leaf, and for a node that was not kept.
    root: Kept<F>,
}

/// The first half has a power of two of the node's points.
struct Node<F: Field> {
    /// The product of (z - a) over each half's points a, at each z of the node's domain.
    products: [Elements<F>; 2],
    halves: [Kept<F>; 2],
}

impl<F: Field> Tree<F> {
    /// Also gives the product of all (z - a), at the first `size` elements z.
    pub fn build(
        subspaces: Subspaces<F>,
        points: Elements<F>,
        size: usize,
        spare_bytes: u64,
        tick: Tick,
    ) -> Result<(Self, Elements<F>)> {
        let kept_levels = spare_bytes / (2 * domain(points.len()) * size_of::<F>()) as u64;
        let walk = Walk { subspaces: &subspaces, tick };
        let (root, product) = walk.product(&points, size, FEWEST_LEVELS + kept_levels as usize)?;
        Ok((Self { subspaces, points, root }, product))
    }

    /// For each z of the points' domain, the sum over the points a of a's term times M(z)/(z - a).
    pub fn gather(&self, terms: &[F], tick: Tick) -> Result<Elements<F>> {
        Walk { subspaces: &self.subspaces, tick }.gather(self.root.as_deref(), &self.points, terms)
    }

    /// For each point a, the sum over z of z's weight times M(z)/(z - a).
    pub fn spread(&self, weights: Elements<F>, tick: Tick) -> Result<Elements<F>> {
        let walk = Walk { subspaces: &self.subspaces, tick };
        let mut sums = zeros(self.points.len());
        walk.spread(self.root.as_deref(), &self.points, weights, &mut sums).map(|()| sums)
    }
}

struct Walk<'a, F> {
    subspaces: &'a Subspaces<F>,
    tick: Tick<'a>,
}

type Kept<F> = Option<Box<Node<F>>>;

impl<F: Field> Walk<'_, F> {
    /// The points' node with `levels` levels kept, and their product at the first `size` elements.
    fn product(&self, points: &[F], size: usize, levels: usize) -> Result<(Kept<F>, Elements<F>)> {
        let (node, product) = if points.len() <= LEAF {
            (None, Zeroizing::new(leaf_products(points)[points.len()].to_vec()))
        } else {
            let node = self.node(points, levels)?;
            let mut product = node.products[0].clone();
            multiply(&mut product, &node.products[1], self.tick)?;
            ((levels > 0).then(|| Box::new(node)), product)
        };
        let monic = product.len() == points.len();
        Ok((node, self.subspaces.extend(product, size, monic, self.tick)?))
    }

    fn node(&self, points: &[F], levels: usize) -> Result<Node<F>> {
        let size = domain(points.len());
        let levels = levels.saturating_sub(1);
        let (first, second) = points.split_at(size / 2);
        let [(first, low), (second, high)] =
            self.both(size, || self.product(first, size, levels), || self.product(second, size, levels))?;
        Ok(Node { products: [low, high], halves: [first, second] })
    }

    /// Runs `work` on the node, which is built again if it was not kept.
    fn with_node<T>(
        &self,
        kept: Option<&Node<F>>,
        points: &[F],
        work: impl FnOnce(&Node<F>) -> Result<T>,
    ) -> Result<T> {
        match kept {
            Some(node) => work(node),
            None => work(
                &self.node(points, if points.len() <= SIDE_BY_SIDE { usize::MAX } else { FEWEST_LEVELS })?,
            ),
        }
    }

    fn gather(&self, node: Option<&Node<F>>, points: &[F], terms: &[F]) -> Result<Elements<F>> {
        if points.len() <= LEAF {
            return Ok(gather_leaf(points, terms));
        }
        self.with_node(node, points, |node| {
            let size = node.products[0].len();
            let half = |side: usize, points, terms| {
                let sum = self.gather(node.halves[side].as_deref(), points, terms)?;
                let mut sum = self.subspaces.extend(sum, size, false, self.tick)?;
                multiply(&mut sum, &node.products[1 - side], self.tick)?;
                Ok(sum)
            };
            let points = points.split_at(size / 2);
            let terms = terms.split_at(size / 2);
            let [mut sum, other] =
                self.both(size, || half(0, points.0, terms.0), || half(1, points.1, terms.1))?;
            add(&mut sum, &other);
            Ok(sum)
        })
    }

    fn spread(
        &self,
        node: Option<&Node<F>>,
        points: &[F],
        weights: Elements<F>,
        sums: &mut [F],
    ) -> Result<()> {
        let size = domain(points.len());
        let weights = self.subspaces.fold(weights, size, self.tick)?;
        if points.len() <= LEAF {
            spread_leaf(points, &weights, sums);
            return Ok(());
        }
        self.with_node(node, points, |node| {
            let half = |side: usize, points, mut weights: Elements<F>, sums| {
                multiply(&mut weights, &node.products[1 - side], self.tick)?;
                self.spread(node.halves[side].as_deref(), points, weights, sums)
            };
            let points = points.split_at(size / 2);
            let sums = sums.split_at_mut(size / 2);
            let copy = weights.clone();
            self.both(size, || half(0, points.0, copy, sums.0), || half(1, points.1, weights, sums.1))
                .map(drop)
        })
    }

    fn both<T: Send>(
        &self,
        size: usize,
        first: impl FnOnce() -> Result<T> + Send,
        second: impl FnOnce() -> Result<T> + Send,
    ) -> Result<[T; 2]> {
        if !(SHARED..=SIDE_BY_SIDE).contains(&size) {
            return Ok([first()?, second()?]);
        }
        (self.tick)()?;
        let (first, second) = crate::parallel::join(first, second);
        Ok([first?, second?])
    }
}

/// The product of (z - a) over the first i points, by i and then z.
fn leaf_products<F: Field>(points: &[F]) -> [[F; LEAF]; LEAF + 1] {
    vectorized!(F::Words, {
        let mut products = [[F::small(1); LEAF]; LEAF + 1];
        for (i, point) in points.iter().enumerate() {
            products[i + 1] = products[i];
            for (z, product) in products[i + 1].iter_mut().enumerate() {
                *product = product.times(*point ^ F::small(z as u64));
            }
        }
        products
    })
}

fn gather_leaf<F: Field>(points: &[F], terms: &[F]) -> Elements<F> {
    let products = leaf_products(points);
    let mut sums = zeros::<F>(LEAF);
    vectorized!(F::Words, {
        for ((point, term), before) in points.iter().zip(terms).zip(&products) {
            for z in 0..LEAF {
                sums[z] = sums[z].times(*point ^ F::small(z as u64)) ^ term.times(before[z]);
            }
        }
    });
    sums
}

fn spread_leaf<F: Field>(points: &[F], weights: &[F], sums: &mut [F]) {
    let products = leaf_products(points);
    let mut weights: [F; LEAF] = std::array::from_fn(|z| weights[z]);
    vectorized!(F::Words, {
        for ((point, sum), before) in points.iter().zip(sums).zip(&products).rev() {
            for z in 0..LEAF {
                *sum = *sum ^ weights[z].times(before[z]);
                weights[z] = weights[z].times(*point ^ F::small(z as u64));
            }
        }
    })
}
