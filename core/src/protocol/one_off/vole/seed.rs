//! The seed that both sides agree on for one query, and the public hashes that follow from it.

use psi_kernel::cipher::Cipher;

use crate::Digest;
use crate::crypto::labels;
use crate::crypto::wiped::Wiped;
use crate::protocol::one_off::Sizes;

pub type Nonce = [u8; 16];

#[derive(Clone, Copy)]
pub struct Seed(pub [u8; 16]);

impl Seed {
    pub fn new(publishers: &[u8], queriers: &[u8], sizes: Sizes) -> Self {
        let counts = [sizes.querier, sizes.publisher].map(u64::to_le_bytes);
        let Digest(digest) =
            Digest::of_all(&[labels::VOLE, b"seed", publishers, queriers, counts.as_flattened()]);
        Self(digest.as_chunks().0[0])
    }

    /// H(name, seed, indexes..., data...). For one name, every argument has a fixed length.
    pub fn hash(&self, name: &str, indexes: &[usize], data: &[&[u8]]) -> [u8; 32] {
        // An index can be a base transfer's choice.
        let indexes: Wiped<_> = indexes.iter().map(|index| (*index as u32).to_le_bytes()).collect();
        Digest::of_all(&[&[labels::VOLE, name.as_bytes(), &self.0, indexes.as_flattened()], data].concat()).0
    }

    /// AES under the first half of a hash.
    pub fn cipher(&self, name: &str, indexes: &[usize]) -> Cipher {
        Cipher::new(&self.hash(name, indexes, &[]).as_chunks().0[0])
    }
}
