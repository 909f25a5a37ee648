//! Additive blinding: the querier sends H(x) + rG, and takes rK off the answer. Both products have a fixed base.
//!
//! The tags are those of RFC 9497, but its blinding is another. That this is safe is our own argument, and it
//! holds only under these rules:
//!
//! 1. Nothing checks, refuses or branches on an unblinded point. A publisher can make that the identity for one
//!    guessed key, and an error would confirm its guess.
//! 2. K comes from the signed manifest alone, and an answer is unblinded with the K that its request was made for.
//! 3. No r blinds two different items, since their difference could be searched.
//! 4. An r means the same on every backend, since a response may be opened on another CPU.

use psi_kernel::{Element, FixedBase, Kernel, Scalar};
use zeroize::Zeroizing;

use super::{blinds_of_chunk, domain, proven, write_tags};
use crate::crypto::ristretto::invalid_point;
use crate::crypto::secret::Key;
use crate::key::Item;
use crate::parallel::prelude::*;
use crate::policy::Reveal;
use crate::protocol::{CHUNK_KEYS, PublicKey, Querier, Tag};
use crate::{Result, error};

/// Blinds are drawn again from their key when the answer comes, so none is kept.
pub struct Client {
    blinds: Key,
    multiples_of_key: FixedBase,
    /// Present if answers carry proofs.
    public_key: Option<PublicKey>,
}

impl Client {
    pub fn new(blinds: Key, PublicKey(key): PublicKey, public_key: Option<PublicKey>) -> Result<Self> {
        let multiples_of_key = FixedBase::new(Kernel::selected(), &key)
            .map_err(|_| error!(Malformed, "the dataset's public key is an invalid point"))?;
        Ok(Self { blinds, multiples_of_key, public_key })
    }
}

impl Querier for Client {
    fn blind(&mut self, batch: u64, items: &[Item]) -> Result<Vec<u8>> {
        let mut blinded = vec![Element::default(); items.len()];
        let chunks = items.par_chunks(CHUNK_KEYS).zip(blinded.par_chunks_mut(CHUNK_KEYS)).enumerate();
        chunks.try_for_each(|(chunk, (items, out))| {
            let blinds = blinds_of_chunk(&self.blinds, batch, chunk, items.len())?;
            FixedBase::generator().hash_and_add(domain(self.public_key), items, &blinds, out);
            Result::Ok(())
        })?;
        Ok(blinded.into_flattened())
    }

    fn finalize(&mut self, batch: u64, items: &[Item], response: &[u8]) -> Result<Vec<Tag>> {
        let evaluated = proven(self.public_key, response, items.len(), || self.blind(batch, items))?;
        let mut tags = vec![Tag::EMPTY; items.len()];
        let chunks = items
            .par_chunks(CHUNK_KEYS)
            .zip(evaluated.par_chunks(CHUNK_KEYS))
            .zip(tags.par_chunks_mut(CHUNK_KEYS));
        chunks.enumerate().try_for_each(|(chunk, ((items, evaluated), tags))| {
            let mut blinds = blinds_of_chunk(&self.blinds, batch, chunk, items.len())?;
            blinds.iter_mut().for_each(|blind: &mut Scalar| *blind = -*blind);
            let mut masked = Zeroizing::new(vec![Element::default(); items.len()]);
            self.multiples_of_key.add(evaluated, &blinds, &mut masked).map_err(|_| invalid_point())?;
            write_tags(Reveal::Matches, items, &masked, tags);
            Result::Ok(())
        })?;
        Ok(tags)
    }
}
