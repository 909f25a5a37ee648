//! The noise of a round: trees of which the publisher knows every leaf, and the querier all but one, at a secret place.
//!
//! So leaf by leaf w = v + eΔ, where e is zero but at that place. The place and the choices that lead to it are
//! secret, so they select by masks, and never by a branch or an address.

use psi_kernel::cipher::{Cipher, Wide};

use super::rounds::Round;
use super::seed::Seed;
use super::share::{Share, element};
use crate::crypto::wiped::Wiped;

/// One side's trees of a round. They are grown whenever their leaves are needed, which costs less than keeping those.
pub trait Forest<const N: usize>: Sync {
    /// Writes a tree's leaves. `nodes` is room for as many.
    fn grow(&self, tree: usize, nodes: &mut [u128], leaves: &mut [Share<N>]);
}

/// The publisher's.
pub struct Whole {
    pub seed: Seed,
    pub round: Round,
    pub roots: Wiped<u128>,
}

/// The querier's. Its leaves are `[e, w]`.
pub struct Punctured {
    pub seed: Seed,
    pub round: Round,
    /// A bit for each level of each tree: which half's sum it was given.
    pub choices: Wiped<u128>,
    /// Those sums.
    pub opened: Wiped<u128>,
    /// For each tree, its noise and what its leaves add up to.
    pub noise: Wiped<Share<2>>,
}

/// The two keys of one tree.
struct Doubler([Cipher; 2]);

impl Whole {
    /// Gives each level's sums of its lower and its upper half, and leaves the leaves in `nodes`.
    pub fn sums_of_levels(&self, tree: usize, nodes: &mut [u128], mut each: impl FnMut(usize, [u128; 2])) {
        let doubler = Doubler::new(self.seed, &self.round, tree);
        nodes[0] = self.roots[tree];
        for level in 0..self.round.height() {
            each(level, doubler.double(nodes, 1 << level).map(|half| sum(half)));
        }
    }
}

impl Forest<1> for Whole {
    fn grow(&self, tree: usize, nodes: &mut [u128], leaves: &mut [Share<1>]) {
        self.sums_of_levels(tree, nodes, |_, _| ());
        leaves.iter_mut().zip(nodes).for_each(|(leaf, node)| *leaf = Share([*node]));
    }
}

impl Forest<2> for Punctured {
    fn grow(&self, tree: usize, nodes: &mut [u128], leaves: &mut [Share<2>]) {
        let doubler = Doubler::new(self.seed, &self.round, tree);
        let mut hole = 0;
        nodes[0] = 0;
        for level in 0..self.round.height() {
            let transfer = tree * self.round.height() + level;
            let choice = (self.choices[transfer / 128] >> (transfer % 128)) as usize & 1;
            let is_upper = mask_if_equal(choice, 1);
            let [lower, upper] = doubler.double(nodes, 1 << level);

            // The children of the hole are garbage. The chosen half's sum tells one, and the other is the next hole.
            let mut child = self.opened[transfer];
            for (at, (lower, upper)) in lower.iter().zip(upper.iter()).enumerate() {
                child ^= (lower ^ is_upper & (lower ^ upper)) & !mask_if_equal(at, hole);
            }
            for (at, (lower, upper)) in lower.iter_mut().zip(upper).enumerate() {
                let is_hole = mask_if_equal(at, hole);
                *lower ^= is_hole & (*lower ^ child & !is_upper);
                *upper ^= is_hole & (*upper ^ child & is_upper);
            }
            hole |= (1 - choice) << level;
        }
        let Share([noise, total]) = self.noise[tree];
        let missing = total ^ sum(nodes);
        for (at, (leaf, node)) in leaves.iter_mut().zip(nodes).enumerate() {
            let is_hole = mask_if_equal(at, hole);
            *leaf = Share([noise & is_hole, *node ^ missing & is_hole]);
        }
    }
}

impl Doubler {
    fn new(seed: Seed, round: &Round, tree: usize) -> Self {
        let keys = seed.hash("tree", &[round.number, tree], &[]);
        Self([0, 1].map(|half| Cipher::new(&element(&keys, half).to_le_bytes())))
    }

    /// Turns the first `width` nodes into twice as many, and gives their two halves. A child is E(y) + y.
    fn double<'a>(&self, nodes: &'a mut [u128], width: usize) -> [&'a mut [u128]; 2] {
        let (lower, upper) = nodes[..2 * width].split_at_mut(width);
        let mut parents = Wide::ZERO;
        for (lower, upper) in lower.chunks_mut(Wide::BLOCKS).zip(upper.chunks_mut(Wide::BLOCKS)) {
            lower.iter().enumerate().for_each(|(k, parent)| parents.set_block(k, *parent));
            for (cipher, children) in self.0.iter().zip([lower, upper]) {
                let mut row = [parents];
                cipher.encrypt(&mut row);
                row[0] ^= parents;
                children.iter_mut().enumerate().for_each(|(k, child)| *child = row[0].block(k));
            }
        }
        [lower, upper]
    }
}

pub fn sum(elements: &[u128]) -> u128 {
    elements.iter().fold(0, |sum, element| sum ^ element)
}

/// All ones if two small numbers are equal. The compiler must not learn that it has just two values.
#[inline(always)]
pub fn mask_if_equal(a: usize, b: usize) -> u128 {
    std::hint::black_box(((a ^ b) as i64 - 1) >> 63) as u128
}
