//! A partner at the other end of a connection, and one version of its dataset.

use bytes::Bytes;
use psi_connectors::{Client, Download, Identity, Link, Offer, Query, Ticket, verify};
use psi_core::filter::MAX_PART_BYTES;
use psi_core::manifest::{Manifest, Part};
use psi_core::{Cause, Digest, Error, Result, ensure, error};

use super::cache::Cache;
use crate::audit::Entry;
use crate::job::Work;
use crate::progress::Progress;

/// Keeps a ticket far below the limit on a message.
const PARTS_PER_TICKET: usize = 4096;

pub struct Connection {
    partner: String,
    identities: Vec<Identity>,
    client: Client,
}

impl Connection {
    pub fn open(work: &Work, name: &str) -> Result<Self> {
        let (partner, patience) = (work.db.partner(name)?, work.db.settings.patience(&work.cancel));
        let client =
            Client::connect(&partner.address(name)?, &work.db.keypair()?, &partner.identities, patience);
        Ok(Self {
            partner: name.to_owned(),
            identities: partner.identities,
            client: client.map_err(blame(name))?,
        })
    }

    /// The offer of the entry's dataset, or every offer if it has none.
    pub fn offers(&mut self, entry: &mut Entry) -> Result<Vec<Offer>> {
        self.client
            .offers(&entry.query_id, &entry.operation, entry.dataset.as_deref())
            .map_err(blame(&self.partner))
    }

    fn download(&mut self, entry: &Entry, manifest: Digest, parts: Vec<String>) -> Result<Download> {
        let (query_id, dataset) = (entry.query_id.clone(), entry.dataset.clone().unwrap_or_default());
        self.client.download(&Ticket { query_id, dataset, manifest, parts })
    }

    fn manifest(&mut self, cache: &Cache, digest: Digest, entry: &mut Entry) -> Result<Manifest> {
        if let Some(blob) = cache.get(digest) {
            return Manifest::decode(blob);
        }
        let signed =
            self.download(entry, digest, vec![Manifest::NAME.to_owned()])?.next_blob(MAX_PART_BYTES)?;
        entry.bytes_received += signed.len() as u64;
        let blob =
            verify(signed, &self.identities).map_err(|e| e.during("cannot use the filter's manifest"))?;
        ensure!(
            Digest::of(&blob) == digest,
            Malformed,
            "the filter's manifest is not the one that was offered"
        );
        let manifest = Manifest::decode(blob.clone())?;
        cache.put(digest, &blob)?;
        Ok(manifest)
    }
}

pub struct Remote {
    pub manifest: Manifest,
    digest: Digest,
    connection: Connection,
    cache: Cache,
}

impl Remote {
    /// Pins the version that is on offer now.
    pub fn open(mut connection: Connection, work: &Work, dataset: &str, entry: &mut Entry) -> Result<Self> {
        let offer = connection.offers(entry)?.pop();
        let partner = connection.partner.clone();
        let digest = offer
            .ok_or_else(|| error!(Malformed, "partner '{partner}' sent neither offer nor refusal"))?
            .manifest;
        let cache = Cache::open(&work.db.settings.home, &partner, dataset);
        let manifest = connection.manifest(&cache, digest, entry).map_err(blame(&partner))?;
        let named = manifest.description.dataset == dataset;
        ensure!(named, Malformed, "partner '{partner}' sent the filter of another dataset");
        Ok(Self { manifest, digest, connection, cache })
    }

    /// Downloads every part that the cache lacks. Asking for only some would tell which keys we hold.
    pub fn fetch_parts(&mut self, entry: &mut Entry, progress: &mut Progress) -> Result<()> {
        let missing: Vec<Part> =
            self.manifest.parts.iter().filter(|part| !self.cache.has(part.content)).cloned().collect();
        if missing.is_empty() {
            return Ok(());
        }
        progress.stage("downloading", Some(missing.iter().map(|part| part.bytes).sum()));
        for parts in missing.chunks(PARTS_PER_TICKET) {
            self.fetch(parts, entry, |part, _| progress.advance(part.bytes as usize))?;
        }
        self.cache.retain(self.manifest.parts.iter().map(|part| part.content).chain([self.digest]));
        Ok(())
    }

    /// The payload of a filter part. One that is damaged or gone from the cache is fetched again.
    pub fn part(&mut self, index: usize, entry: &mut Entry) -> Result<Bytes> {
        let part = self.manifest.filter_part(index).clone();
        let mut payload = self.cache.get(part.content);
        if payload.is_none() {
            self.fetch(&[part], entry, |_, fetched| {
                payload = Some(fetched);
                Ok(())
            })?;
        }
        Ok(payload.unwrap_or_default())
    }

    /// Has `keys` keys charged, then runs the exchange.
    pub fn query<T>(
        &mut self,
        keys: u64,
        entry: &mut Entry,
        exchange: impl FnOnce(&mut dyn Link) -> Result<T>,
    ) -> Result<T> {
        let query = Query {
            query_id: entry.query_id.clone(),
            dataset: self.manifest.description.dataset.clone(),
            manifest: self.digest,
            operation: entry.operation.clone(),
            keys,
        };
        let answer = self.connection.client.query(&query).and_then(|mut link| {
            ensure!(link.receive()?.is_empty(), Malformed, "it answered before it was asked");
            entry.keys = keys;
            exchange(&mut entry.meter(&mut link))
        });
        answer.map_err(blame(&self.connection.partner))
    }

    fn fetch(
        &mut self,
        parts: &[Part],
        entry: &mut Entry,
        mut each: impl FnMut(&Part, Bytes) -> Result<()>,
    ) -> Result<()> {
        let names = parts.iter().map(|part| part.name.clone()).collect();
        let fetched = self.connection.download(entry, self.digest, names).and_then(|mut download| {
            parts.iter().try_for_each(|part| {
                let blob =
                    download.next_blob(part.bytes).map_err(|e| e.during("cannot download the filter"))?;
                entry.bytes_received += blob.len() as u64;
                let payload = part.decode(blob)?;
                self.cache.put(part.content, &payload)?;
                each(part, payload)
            })
        });
        fetched.map_err(blame(&self.connection.partner))
    }
}

/// Names the partner in the errors that come from its side of the connection.
fn blame(partner: &str) -> impl Fn(Error) -> Error {
    move |error| match error.code().cause() {
        Cause::Policy | Cause::Network | Cause::Peer => error.during(format_args!("partner '{partner}'")),
        Cause::Call | Cause::Local => error,
    }
}
