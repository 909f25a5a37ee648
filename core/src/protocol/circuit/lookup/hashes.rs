//! The hashes that both sides take of an item. Each fits one block of SHA-256.

use crate::Digest;
use crate::crypto::band::{Band, Segments};
use crate::crypto::labels;
use crate::crypto::secret::Key;
use crate::key::Item;
use crate::protocol::circuit::statement::shape::Shape;

/// An identifier as it is looked up.
pub type Lookup = [u8; 16];

/// Stands for an identifier that a key lacks.
pub const MISSING: Lookup = [0; 16];

/// An item's bin in each of the three tables.
///
/// They follow from the querier's nonce alone, so that it places its items before the query opens. Whatever
/// nonce it picks, an item has three bins, and each bin opens for one item.
pub struct Bins {
    seed: [u8; 16],
    third: u128,
}

/// The hashes of an item in a bin. They follow from both nonces, so that neither side can steer the store.
pub struct EntryHashes {
    position: [u8; 16],
    band: [u8; 16],
    function: [u8; 16],
    segments: Segments,
}

/// An item is hashed before it is cut, since a source may give digests of its own making that begin alike.
pub fn lookup_of(item: &Item) -> Lookup {
    Digest::of_all(&[labels::CIRCUIT_ITEM, item]).0.as_chunks().0[0]
}

impl Bins {
    pub fn new(shape: &Shape) -> Self {
        let seed = Key::new(Digest::of(&shape.plan.nonce).0).short(labels::CIRCUIT_BINS);
        Self { seed, third: shape.bins() as u128 / 3 }
    }

    pub fn of(&self, item: &Lookup) -> [u32; 3] {
        let Digest(digest) = Digest::of_all(&[&self.seed, item]);
        std::array::from_fn(|table| {
            let random = u128::from(u64::from_le_bytes(digest.as_chunks().0[table]));
            (table as u128 * self.third + ((random * self.third) >> 64)) as u32
        })
    }
}

impl EntryHashes {
    pub fn new(shape: &Shape, seed: &Key) -> Self {
        Self {
            position: seed.short(labels::CIRCUIT_POSITION),
            band: seed.short(labels::CIRCUIT_BAND),
            function: seed.short(labels::CIRCUIT_FUNCTION),
            segments: shape.segments(),
        }
    }

    pub fn position(&self, bin: u32, item: &Lookup) -> u64 {
        let Digest(digest) = Digest::of_all(&[&self.position, &bin.to_le_bytes(), item]);
        self.segments.position(u64::from_le_bytes(digest.as_chunks().0[0]))
    }

    pub fn band(&self, bin: u32, item: &Lookup) -> Band {
        Band::from_bytes(&Digest::of_all(&[&self.band, &bin.to_le_bytes(), item]).0)
    }

    /// Fills `out` with F(bin, item). `correlated` is the publisher's folded block plus the item times its offset.
    pub fn function(&self, bin: u32, item: &Lookup, correlated: u128, out: &mut [u8]) {
        for (piece, counter) in out.chunks_mut(32).zip(0u8..) {
            let input = [&self.function[..], &bin.to_le_bytes(), item, &correlated.to_le_bytes(), &[counter]];
            piece.copy_from_slice(&Digest::of_all(&input).0[..piece.len()]);
        }
    }
}
