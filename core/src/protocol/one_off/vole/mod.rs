//! Rindal and Schoppmann's PSI, on Wolverine's VOLE and a random band store. docs/vole.md has the steps.
//!
//! The parts are published ones, but their assembly and its parameters have no published proof. The field is
//! GF(2^128), where + is XOR. A *correlation* is (a, c) at the querier and b at the publisher, with c = b + aΔ.
//!
//! 1. [`opening`]: the sides agree on a seed, and run the base transfers, which fix the publisher's Δ.
//! 2. [`supply`]: [`rounds`] of [`trees`] and of a [`code`] stretch a few correlations into as many as are needed.
//! 3. [`join`]: the querier sends a store of its keys under the correlations, and each side tags its own keys.

mod code;
mod join;
mod kem;
mod opening;
mod rounds;
mod seed;
mod share;
mod supply;
mod trees;

use std::ops::RangeInclusive;

use psi_kernel::with_stack_wiped;

use self::rounds::{FIRST_POOL_MESSAGES, Rounds};
use super::{Charged, Members, OneOff, OwnTags, Reply, Run, Sizes, Tags};
use crate::Result;
use crate::crypto::band::Segments;
use crate::crypto::ot::extension::message_bytes;
use crate::key::Side;

/// What a side holds for each column of a segment: its entries, the solver, the correlations and the message.
const BYTES_A_COLUMN: u64 = 200;

/// The base transfers, and a message of the extension with its words.
const FIXED_MEMORY: u64 = 4 << 20;

pub struct Vole;

impl OneOff for Vole {
    fn max_keys(&self) -> u64 {
        1 << 30
    }

    /// A querier can fit as many keys as the store has columns.
    fn charge(&self, keys: u64) -> u64 {
        correlations(keys)
    }

    fn traffic(&self, sizes: Sizes) -> (u64, u64) {
        let (mut up, mut down) = opening::BYTES;
        up += FIRST_POOL_MESSAGES.map(message_bytes).iter().sum::<usize>();
        for round in Rounds::new(correlations(sizes.querier)) {
            up += message_bytes(round.blocks()) + supply::CHALLENGE_BYTES;
            down += round.trees * round.tree_bytes() + supply::CHECK_BYTES;
        }
        (up as u64 + 16 * correlations(sizes.querier), down as u64)
    }

    fn reply(&self, sizes: Sizes, fpr: f64) -> Reply {
        Reply::short(sizes.publisher, sizes, fpr)
    }

    /// No round's outputs are ever held together: its trees are grown again when they are needed.
    fn memory(&self, sizes: Sizes, side: Side) -> RangeInclusive<u64> {
        let keys = sizes.querier.clamp(1, self.max_keys());
        let pools = Rounds::new(correlations(keys)).take(5).map(|round| round.pool() + round.next_pool).max();
        let share_bytes = if side == Side::Querier { 32 } else { 16 };
        let columns = Segments::new(keys).columns().max(join::PUBLISHER_BATCH) as u64;
        let bytes = FIXED_MEMORY + share_bytes * pools.unwrap_or(0) as u64 + BYTES_A_COLUMN * columns;
        bytes..=bytes
    }

    fn ask(&self, run: &Run, items: Members, tags: OwnTags) -> Result<()> {
        with_stack_wiped(|| join::ask(run, items, tags))
    }

    fn evaluate(&self, run: &Run, _: Charged, items: Members, tags: Tags) -> Result<()> {
        with_stack_wiped(|| join::answer(run, items, tags))
    }
}

/// One for each column of the store.
fn correlations(keys: u64) -> u64 {
    let segments = Segments::new(keys);
    segments.count * segments.columns() as u64
}

#[cfg(test)]
mod tests;
