//! A version of a partner's dataset on this side, and taking its parts in.

use bytes::Bytes;
use psi_connectors::{Identity, verify};
use psi_core::manifest::{Description, Manifest};
use psi_core::{Digest, Result, delta, error, filter};

/// Payloads and manifests by their digests: the cache, or the store.
pub trait Shelf: Send + Sync {
    fn get(&self, digest: Digest) -> Result<Option<Bytes>>;

    fn put(&self, digest: Digest, payload: &[u8]) -> Result<()>;
}

pub struct Version {
    pub manifest: Manifest,
    pub digest: Digest,
    pub shelf: Box<dyn Shelf>,
}

/// The version that was held before.
pub struct Base {
    pub manifest: Manifest,
    pub digest: Digest,
}

impl Base {
    pub fn on(shelf: &dyn Shelf, digest: Digest) -> Option<Self> {
        Some(Self { manifest: Manifest::decode(shelf.get(digest).ok()??).ok()?, digest })
    }
}

impl Version {
    /// Whether it is an OpenMined set-up, which is one blob under the version's digest.
    pub fn is_foreign(&self) -> bool {
        self.manifest.description.parameters.filter == psi_core::protocol::openmined::NAME
    }

    /// Its description, if it is one.
    pub fn foreign(&self) -> Option<&Description> {
        self.is_foreign().then_some(&self.manifest.description)
    }

    pub fn part(&self, index: usize) -> Result<Bytes> {
        self.held(index)?
            .ok_or_else(|| error!(Stale, "the filter was deleted or replaced here during the query"))
    }

    pub fn held(&self, index: usize) -> Result<Option<Bytes>> {
        self.shelf.get(self.manifest.parts[index].content)
    }

    /// Checks a part's blob, or its delta's, and shelves the payload.
    pub fn take_in(
        &self,
        index: usize,
        blob: Bytes,
        base: Option<&Base>,
        signers: &[Identity],
    ) -> Result<()> {
        let part = &self.manifest.parts[index];
        let payload = if delta::is_delta(&blob) {
            let name = &part.name;
            let blob = verify(blob, signers)
                .map_err(|error| error.during(format_args!("cannot use the delta of part {name}")))?;
            let old = base.and_then(|base| {
                Some((base.digest, self.shelf.get(base.manifest.parts.get(index)?.content).ok()??))
            });
            let (base, old) = old.ok_or_else(|| {
                error!(
                    Malformed,
                    "the delta of part {name} is for another version than is held here; get the whole filter"
                )
            })?;
            delta::apply(&self.manifest, index, blob, base, &old)?
        } else {
            part.decode(blob)?
        };
        self.shelf.put(part.content, &payload)
    }

    /// Comes before a version's first use. A part that was held already may have come in another role.
    pub fn check_filter(&self, mut go_on: impl FnMut() -> Result<()>) -> Result<()> {
        let parameters = &self.manifest.description.parameters;
        (0..parameters.filter_parts()).try_for_each(|index| {
            filter::named(&parameters.filter)?.check(&parameters.layout, &self.part(index)?)?;
            go_on()
        })
    }

    /// What a shelf must keep of it.
    pub fn digests(&self) -> Vec<Digest> {
        self.manifest.parts.iter().map(|part| part.content).chain([self.digest]).collect()
    }
}

pub fn open_manifest(signed: Bytes, signers: &[Identity]) -> Result<(Manifest, Bytes)> {
    let blob = verify(signed, signers).map_err(|error| error.during("cannot use the filter's manifest"))?;
    Ok((Manifest::decode(blob.clone())?, blob))
}
