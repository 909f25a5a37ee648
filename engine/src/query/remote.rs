//! A partner at the other end of a connection, and one version of its dataset.

use bytes::Bytes;
use psi_connectors::{Client, Download, Identity, Link, Offer, Query, Ticket, verify};
use psi_core::filter::{self, MAX_PART_BYTES};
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
        let cache = Cache::open(&work.db.settings.home, &partner, dataset)?;
        let manifest = connection.manifest(&cache, digest, entry).map_err(blame(&partner))?;
        let named = manifest.description.dataset == dataset;
        ensure!(named, Malformed, "partner '{partner}' sent the filter of another dataset");
        Ok(Self { manifest, digest, connection, cache })
    }

    /// Downloads every part that the cache lacks. Asking for only some would tell which keys we hold.
    pub fn fetch_parts(
        &mut self,
        with_records: bool,
        entry: &mut Entry,
        progress: &mut Progress,
    ) -> Result<()> {
        let mut missing = Vec::new();
        let wanted =
            if with_records { usize::MAX } else { self.manifest.description.parameters.layout.parts() };
        for part in self.manifest.parts.iter().take(wanted) {
            missing.extend(self.cache.get(part.content).is_none().then(|| part.clone()));
            progress.advance(0)?;
        }
        if missing.is_empty() {
            return Ok(());
        }
        self.cache.retain(self.manifest.parts.iter().map(|part| part.content).chain([self.digest]))?;
        progress.stage("downloading", Some(missing.iter().map(|part| part.bytes).sum()));
        let fetched =
            missing.chunks(PARTS_PER_TICKET).try_for_each(|parts| self.fetch(parts, entry, progress));
        fetched.map_err(blame(&self.connection.partner))
    }

    /// Has `keys` keys charged, runs the exchange, and hangs up. What follows depends on our keys, so
    /// the publisher must not see how long it takes.
    pub fn query<T>(
        mut self,
        keys: u64,
        entry: &mut Entry,
        exchange: impl FnOnce(&mut dyn Link) -> Result<T>,
    ) -> Result<(T, Version)> {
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
        Ok((
            answer.map_err(blame(&self.connection.partner))?,
            Version { manifest: self.manifest, cache: self.cache },
        ))
    }

    fn fetch(&mut self, parts: &[Part], entry: &mut Entry, progress: &mut Progress) -> Result<()> {
        let names = parts.iter().map(|part| part.name.clone()).collect();
        let mut download = self.connection.download(entry, self.digest, names)?;
        let parameters = &self.manifest.description.parameters;
        parts.iter().try_for_each(|part| {
            let blob = download.next_blob(part.bytes).map_err(|e| e.during("cannot download the filter"))?;
            entry.bytes_received += blob.len() as u64;
            let payload = part.decode(blob)?;
            if part.name.starts_with("filter") {
                filter::named(&parameters.filter)?.check(&parameters.layout, &payload)?;
            }
            self.cache.put(part.content, &payload)?;
            progress.advance(part.bytes as usize)
        })
    }
}

/// A version whose parts are all at hand.
pub struct Version {
    pub manifest: Manifest,
    cache: Cache,
}

impl Version {
    pub fn part(&self, part: &Part) -> Result<Bytes> {
        self.cache
            .get(part.content)
            .ok_or_else(|| error!(Stale, "the cached filter was deleted during the query"))
    }
}

/// Names the partner in the errors that come from its side of the connection.
fn blame(partner: &str) -> impl Fn(Error) -> Error {
    move |error| match error.code().cause() {
        Cause::Policy | Cause::Network | Cause::Peer => error.during(format_args!("partner '{partner}'")),
        Cause::Call | Cause::Local => error,
    }
}
