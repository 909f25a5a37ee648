//! Protocols in which a tag lasts for one query. Publishing masks nothing, and every query costs the
//! publisher work in all of its keys.
//!
//! They share a shape. The querier sends a store that hides its keys, and is left with a tag for each.
//! The publisher reads that at its own keys, and its [`Reply`] is the tags that it gets, sorted.

mod elligator;
mod placement;
pub(crate) mod poly_dh;
mod records;
mod reply;
mod spot;
pub(crate) mod spot_fast;
pub(crate) mod spot_low;
pub(crate) mod vole;

use std::ops::RangeInclusive;

use psi_kernel::binary::Backend;

pub use self::records::ReplyRecords;
pub use self::reply::Reply;
use crate::channel::Channel;
use crate::crypto::polynomial::{Points, Width};
use crate::crypto::secret::Key;
use crate::key::{Item, Side};
use crate::policy::Permit;
use crate::scratch::Scratch;
use crate::{Digest, Result, Tick};

pub trait OneOff: Sync {
    /// The most keys that a dataset may have.
    fn max_keys(&self) -> u64;

    /// A query with fewer keys, but not with none, is padded to this many.
    fn min_keys(&self) -> u64 {
        1
    }

    /// What a query of at least one key, and of at most [`OneOff::max_keys`], is charged.
    fn charge(&self, keys: u64) -> u64 {
        keys
    }

    /// The bytes that the querier sends, and those that the publisher sends before its reply.
    fn traffic(&self, sizes: Sizes) -> (u64, u64);

    /// At most `fpr` of the querier's other keys may be taken for members.
    fn reply(&self, sizes: Sizes, fpr: f64) -> Reply;

    /// The least memory that a side works in, and the most that it can use.
    fn memory(&self, sizes: Sizes, side: Side) -> RangeInclusive<u64>;

    /// The querier's and the publisher's work, in units of the protocol's own that hold across sizes.
    fn work(&self, sizes: Sizes) -> (f64, f64) {
        (sizes.querier as f64, sizes.publisher as f64)
    }

    /// By a remote chance an item gets no tag. That must not show before the querier has hung up.
    fn ask(&self, run: &Run, items: Members, tags: OwnTags) -> Result<()>;

    /// Only for [`answer`].
    fn evaluate(&self, run: &Run, charged: Charged, items: Members, tags: Tags) -> Result<()>;
}

/// Gives a side's next so many items, or fewer at the end.
pub type Members<'a> = &'a mut dyn FnMut(usize) -> Result<Vec<Item>>;

/// Takes the position of one of the querier's items, and its tag.
pub type OwnTags<'a> = &'a mut dyn FnMut(usize, &Digest) -> Result<()>;

/// Takes some of the publisher's tags. A protocol that can share columns also gives the position of each one's item.
pub type Tags<'a> = &'a mut dyn FnMut(&[Digest], &[u32]) -> Result<()>;

/// Shows that the querier's keys were taken off a permit.
pub struct Charged(());

/// The publisher's side, up to its reply.
pub fn answer(
    protocol: &dyn OneOff,
    run: &Run,
    permit: &mut Permit,
    items: Members,
    tags: Tags,
) -> Result<()> {
    permit.spend(protocol.charge(run.sizes.querier))?;
    protocol.evaluate(run, Charged(()), items, tags)
}

/// Distinct keys, with any padding. Neither is zero in a [`Run`].
#[derive(Clone, Copy)]
pub struct Sizes {
    pub publisher: u64,
    pub querier: u64,
}

/// One side of one query.
pub struct Run<'a> {
    pub channel: &'a dyn Channel,
    pub sizes: Sizes,
    /// Fresh for this query.
    pub secret: Key,
    pub scratch: &'a dyn Scratch,
    /// What it may take beyond the least that it needs.
    pub spare_bytes: u64,
}

impl Run<'_> {
    fn points<'a>(&self, width: Width, bytes: &'a [u8], tick: Tick<'a>) -> Points<'a> {
        Points { width, bytes, spare_bytes: self.spare_bytes, backend: Backend::selected(), tick }
    }
}

impl Sizes {
    /// How many of the publisher's keys share a subproduct tree. It is cheapest to match the polynomial, but a tree has its overhead.
    fn tree_keys(self) -> u64 {
        self.querier.next_power_of_two().max(1 << 12)
    }

    /// What a side's trees need, with `per_key` bytes more for each key that is in one.
    fn tree_memory(self, side: Side, width: Width, per_key: u64) -> RangeInclusive<u64> {
        let keys = if side == Side::Querier { self.querier } else { self.tree_keys().min(self.publisher) };
        // Even a small tree has its product taken on a domain as large as the polynomial.
        let tree = width.memory(keys);
        let domain = width.memory(self.querier).start() / 4;
        let rest = per_key * keys + if keys < self.querier { domain } else { 0 };
        tree.start() + rest..=tree.end() + rest
    }

    /// A tree's work on each key grows as the square of its depth.
    fn tree_work(self, flat: f64) -> (f64, f64) {
        let work = |keys: u64, tree: u64| keys as f64 * (flat + (tree as f64).log2().powi(2));
        (work(self.querier, self.querier), work(self.publisher, self.tree_keys().min(self.publisher)))
    }
}

#[cfg(test)]
mod tests;
