//! A version of a partner's dataset on this side, and taking its parts in.

use bytes::Bytes;
use psi_connectors::{Identity, verify};
use psi_core::dataset::{Description, Manifest, Parameters, delta};
use psi_core::{Digest, Result, ensure, error};

use super::files::format::ForeignFormat;

/// Payloads and manifests by their digests: the cache, or the store.
pub trait PartStore: Send + Sync {
    fn get(&self, digest: Digest) -> Result<Option<Bytes>>;

    fn put(&self, digest: Digest, payload: &[u8]) -> Result<()>;
}

pub struct Version {
    pub manifest: Manifest,
    pub digest: Digest,
    pub store: Box<dyn PartStore>,
    /// Present if it came as another project's set-up, which is one blob under the version's digest.
    pub foreign: Option<&'static dyn ForeignFormat>,
}

/// The version that was held before.
pub struct Base {
    pub manifest: Manifest,
    pub digest: Digest,
}

impl Base {
    pub fn on(store: &dyn PartStore, digest: Digest) -> Option<Self> {
        Some(Self { manifest: Manifest::decode(store.get(digest).ok()??).ok()?, digest })
    }
}

impl Version {
    pub fn new(manifest: Manifest, digest: Digest, store: impl PartStore + 'static) -> Self {
        Self { manifest, digest, store: Box::new(store), foreign: None }
    }

    pub fn description(&self) -> &Description {
        &self.manifest.description
    }

    pub fn parameters(&self) -> &Parameters {
        &self.manifest.description.parameters
    }

    /// The format and the description that a [`FileFormat`](super::files::format::FileFormat) needs, if it is foreign.
    pub fn as_foreign(&self) -> Option<(&'static dyn ForeignFormat, &Description)> {
        self.foreign.map(|format| (format, self.description()))
    }

    pub fn part(&self, index: usize) -> Result<Bytes> {
        self.held(index)?
            .ok_or_else(|| error!(Stale, "the filter was deleted or replaced here during the query"))
    }

    pub fn held(&self, index: usize) -> Result<Option<Bytes>> {
        self.store.get(self.manifest.parts[index].content)
    }

    /// Checks a part's blob, or its delta's, and stores the payload.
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
                Some((base.digest, self.store.get(base.manifest.parts.get(index)?.content).ok()??))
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
        self.store.put(part.content, &payload)
    }

    /// Checks the whole filter before a version's first use. A part that was held already may have come in another role.
    pub fn check_filter(&self, mut tick: impl FnMut() -> Result<()>) -> Result<()> {
        let parameters = self.parameters();
        (0..parameters.filter_parts()).try_for_each(|index| {
            parameters.filter()?.check(&parameters.layout, &self.part(index)?)?;
            tick()
        })
    }

    /// Checks that the cells are well formed, and as many as the manifest says.
    pub fn check_cells(&self, mut tick: impl FnMut() -> Result<()>) -> Result<()> {
        let Some(cells) = self.parameters().form.cells() else { return Ok(()) };
        let mut count = 0;
        for index in 0..1 << cells.part_bits {
            count += cells.check_part(index, &self.part(self.parameters().filter_parts() + index)?)?;
            tick()?;
        }
        ensure!(count == cells.count, Malformed, "the dataset has {count} cells, and claims {}", cells.count);
        Ok(())
    }

    /// What a store must keep of it.
    pub fn digests(&self) -> Vec<Digest> {
        self.manifest.parts.iter().map(|part| part.content).chain([self.digest]).collect()
    }
}

pub fn open_manifest(signed: Bytes, signers: &[Identity]) -> Result<(Manifest, Bytes)> {
    let blob = verify(signed, signers).map_err(|error| error.during("cannot use the filter's manifest"))?;
    Ok((Manifest::decode(blob.clone())?, blob))
}
