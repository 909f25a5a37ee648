//! The querier's own filter of a dataset that is a list of points: each point under the querier's mask too.
//!
//! The mask lasts as long as the dataset's key, so a new version costs the masking of its new points only.
//! All is sealed, and kept in the cache. Whatever is lost there is made again.

use bytes::Bytes;
use psi_core::crypto::labels;
use psi_core::crypto::secret::{Key, Secret};
use psi_core::dataset::{Form, Manifest, Parameters, Part};
use psi_core::filter::Layout;
use psi_core::key::Item;
use psi_core::protocol::Remask;
use psi_core::protocol::aggregate::Points;
use psi_core::{Digest, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::context::Context;
use crate::mode::build::parts::fingerprints_of_part;
use crate::peer::cache::{Cache, LATEST};
use crate::peer::session::Session;
use crate::peer::version::{PartStore, Version};
use crate::peer::{Parts, Peer};
use crate::rows::spill::{Raw, Sorted, Sorter, first_bytes};
use crate::state::ledger::{LedgerFormat, LedgerReader, LedgerWriter, Masked, name_of_sealed};
use crate::state::names::Remote;
use crate::state::progress::Progress;
use crate::state::record::{decode, encode};
use crate::state::vault::{Sealed, Vault};

const POINTS_AT_ONCE: usize = 4096;

pub struct MaskedCopy {
    pub mask: Secret,
    /// The dataset's version as if the publisher had made this filter.
    pub filter: Version,
}

/// What the cache holds of a copy.
#[derive(Serialize, Deserialize)]
struct Header {
    mask: Sealed,
    /// The digest of the version that was masked.
    manifest: Digest,
    /// The names of the ledger's chunks, and of the filter's parts.
    ledger: Vec<Digest>,
    parts: Vec<Digest>,
}

/// Whose cache holds the copy of a partner's dataset.
pub fn masked_copy_owner(remote: &Remote) -> String {
    format!("{remote}.masked")
}

impl MaskedCopy {
    /// The copy of the peer's version, from the cache or made now.
    pub fn of(session: &mut Session, peer: &mut Peer, remask: Remask) -> Result<Self> {
        let context = session.context;
        let version = peer.version.clone();
        let cache = Cache::open(&context.db.settings.home, &masked_copy_owner(&session.remote))?;
        let vault = context.db.vault()?;
        // A mask opens only for this partner, dataset and key, so no other dataset's queries can be linked to these.
        let purpose = format!("mask of {} {}", session.scope(), version.description().epoch);
        let (mask, old) = match cached_mask(&cache, &vault, &purpose)? {
            Some((mask, header)) => (mask, Some(header)),
            None => (Secret::random()?, None),
        };
        let store = SealedCache { cache, key: mask.derive(labels::MASKED_COPY) };
        if let Some(header) = old.as_ref().filter(|header| header.manifest == version.digest) {
            let filter = store.as_version(&version, &header.parts)?;
            let is_here = |index| context.cancel.check().and_then(|()| filter.part(index)).is_ok();
            if (0..filter.manifest.parts.len()).all(is_here) {
                return Ok(Self { mask, filter });
            }
        }

        peer.fetch_parts(session, Parts::All)?;
        let remasking = Remasking { context, version: &version, mask: &mask, remask, store: &store };
        let old_ledger = old.map_or(Vec::new(), |old| old.ledger);
        let (fingerprints, ledger) = remasking.mask_all(old_ledger, &mut session.progress)?;
        let parts = remasking.write_filter(&fingerprints)?;
        let header =
            Header { mask: vault.seal(&purpose, mask.expose())?, manifest: version.digest, ledger, parts };
        store.cache.put(LATEST, encode(&header)?.as_bytes())?;
        store.cache.retain(header.ledger.iter().chain(&header.parts).copied().chain([LATEST]))?;
        Ok(Self { filter: store.as_version(&version, &header.parts)?, mask })
    }
}

fn cached_mask(cache: &Cache, vault: &Vault, purpose: &str) -> Result<Option<(Secret, Header)>> {
    let open = |json: Bytes| {
        let header: Header = decode("cache", "", &String::from_utf8_lossy(&json)).ok()?;
        let mask = Secret::from_bytes(&vault.open(purpose, &header.mask).ok()?).ok()?;
        Some((mask, header))
    };
    Ok(cache.get(LATEST)?.and_then(open))
}

struct Remasking<'a> {
    context: &'a Context,
    version: &'a Version,
    mask: &'a Secret,
    remask: Remask,
    store: &'a SealedCache,
}

impl Remasking<'_> {
    /// Gives each point's fingerprint, and the names of the new ledger's chunks.
    fn mask_all(
        &self,
        old_ledger: Vec<Digest>,
        progress: &mut Progress,
    ) -> Result<(Sorted<Raw>, Vec<Digest>)> {
        let keys = self.version.parameters().keys;
        let format = LedgerFormat::of_fingerprints(self.mask);
        let old_chunks =
            old_ledger.into_iter().filter_map(|name| format.open(&self.store.cache.get(name).ok()??));
        let mut known =
            LedgerReader::new(&format, old_chunks.map(|chunk| self.context.cancel.check().map(|()| chunk)));
        let mut ledger = LedgerWriter::new(&format);
        let mut fingerprints = Sorter::<Raw>::new(&self.context.spill());
        let mut names = Vec::new();
        let mut last = None;
        let mut count = 0;
        progress.stage("masking", Some(keys));
        for index in 0..self.version.manifest.parts.len() {
            for entries in self.version.part(index)?.chunks(POINTS_AT_ONCE * Points::ENTRY_BYTES) {
                let points: Vec<Item> = entries.chunks_exact(Points::ENTRY_BYTES).map(first_bytes).collect();
                count += points.len() as u64;
                let are_ordered = points.iter().all(|point| last.replace(*point) < Some(*point));
                ensure!(
                    are_ordered && count <= keys,
                    Malformed,
                    "the dataset's points are out of order, or too many"
                );
                for (point, masked) in points.iter().zip(self.mask_new(&points, &mut known)?) {
                    fingerprints.push(&masked.fingerprint.to_be_bytes())?;
                    if let Some(chunk) = ledger.push(point, &masked) {
                        names.push(self.store.keep(&format.seal(&chunk)?)?);
                    }
                }
                progress.advance(points.len())?;
            }
        }
        ensure!(count == keys, Malformed, "the dataset has fewer points than keys");
        if let Some(chunk) = ledger.finish() {
            names.push(self.store.keep(&format.seal(&chunk)?)?);
        }
        Ok((fingerprints.finish()?, names))
    }

    /// Gives what is known of each point, after masking those that the old ledger lacks.
    fn mask_new(&self, points: &[Item], known: &mut LedgerReader) -> Result<Vec<Masked>> {
        let mut found = points.iter().map(|point| known.find(point)).collect::<Result<Vec<_>>>()?;
        let new: Vec<_> =
            points.iter().zip(&found).filter(|(_, found)| found.is_none()).map(|(point, _)| *point).collect();
        let gaps = found.iter_mut().filter(|found| found.is_none());
        for (gap, tag) in gaps.zip(&(self.remask)(self.mask, &new)?) {
            *gap = Some(Masked::without_detail(tag));
        }
        Ok(found.into_iter().flatten().collect())
    }

    /// Gives the names of the filter's parts.
    fn write_filter(&self, fingerprints: &Sorted<Raw>) -> Result<Vec<Digest>> {
        let filter = self.version.parameters().filter()?;
        let layout = own_layout(self.version.parameters())?;
        let mut fingerprints = fingerprints.cursor();
        let mut names = Vec::new();
        for index in 0..layout.parts() {
            self.context.cancel.check()?;
            let part =
                filter.encode(&layout, &fingerprints_of_part(&mut fingerprints, &layout, index)?, None)?;
            names.push(self.store.keep(&self.store.key.seal(&[], &part)?)?);
        }
        Ok(names)
    }
}

/// The layout is our own choice, since we are the ones who must fill it.
fn own_layout(parameters: &Parameters) -> Result<Layout> {
    psi_core::filter::plan(parameters.filter()?, parameters.keys, parameters.fpr)
}

#[derive(Clone)]
struct SealedCache {
    cache: Cache,
    key: Key,
}

impl SealedCache {
    /// Stores a sealed blob, and gives its name.
    fn keep(&self, sealed: &[u8]) -> Result<Digest> {
        let name = name_of_sealed(sealed);
        self.cache.put(name, sealed)?;
        Ok(name)
    }

    /// The version `of` with the filter whose parts have these names. A name that is missing leads to no part.
    fn as_version(&self, of: &Version, names: &[Digest]) -> Result<Version> {
        let mut description = of.description().clone();
        let parameters = &mut description.parameters;
        parameters.layout = own_layout(parameters)?;
        parameters.form = Form::Filter { filter: parameters.filter()?, records: None };
        let names = names.iter().chain(std::iter::repeat(&LATEST));
        let part =
            |(name, content): (String, &Digest)| Part { name, bytes: 0, blob: *content, content: *content };
        let parts = parameters.part_names().zip(names).map(part).collect();
        Ok(Version::new(Manifest { description, parts }, of.digest, self.clone()))
    }
}

impl PartStore for SealedCache {
    fn get(&self, name: Digest) -> Result<Option<Bytes>> {
        Ok(self.cache.get(name)?.and_then(|sealed| self.key.open(&[], &sealed)).map(Bytes::from_owner))
    }

    fn put(&self, name: Digest, payload: &[u8]) -> Result<()> {
        self.cache.put(name, &self.key.seal(&[], payload)?)
    }
}
