//! A partner at the other end of a connection, and one version of its dataset.

use std::sync::Arc;

use psi_connectors::Connection;
use psi_core::channel::Channel;
use psi_core::dataset::Manifest;
use psi_core::filter::MAX_PART_BYTES;
use psi_core::protocol::circuit::ReleaseTerms;
use psi_core::wire::{Inquiry, Offer, Query, ReportHeader, Sharing, Ticket};
use psi_core::{Cause, Code, Digest, Error, Result, ensure, error};

use super::cache::{Cache, LATEST};
use super::deadline::Deadline;
use super::metered::metered;
use super::network::Network;
use super::session::Session;
use super::version::{Base, PartStore, Version, open_manifest};
use super::{Parts, QueryHeader};
use crate::context::Context;
use crate::state::audit::Entry;
use crate::state::names::Remote;
use crate::state::partner::Partner;
use crate::state::progress::Progress;

/// Keeps a ticket far below the limit on a message.
const PARTS_PER_TICKET: usize = 4096;

/// A publisher may take as long over a report as the slowest takes over so many keys, which is an hour.
const REPORT_PATIENCE_KEYS: u64 = 360_000;

pub struct Online {
    pub version: Arc<Version>,
    pub release: Option<ReleaseTerms>,
    connection: Box<dyn Connection>,
    cache: Cache,
    /// What was left of our budget when the version was pinned.
    keys_left: u64,
}

/// All that a partner has granted us.
pub fn all_offers(
    context: &Context,
    network: &dyn Network,
    name: &str,
    partner: &Partner,
    entry: &Entry,
) -> Result<Vec<Offer>> {
    connect(context, network, name, partner)?.offers(&inquiry(entry)).map_err(blame(name))
}

/// Reports the matches of the session's query, over a connection of its own. `send` sends the entries.
pub fn send_report(
    session: &mut Session,
    network: &dyn Network,
    header: ReportHeader,
    send: impl FnOnce(&dyn Channel) -> Result<()>,
) -> Result<()> {
    let Session { context, remote, partner, entry, progress, .. } = session;
    progress.stage("reporting", None);
    entry.details = Some(format!("reported {} matches", header.entries));
    let query = Query {
        query_id: entry.query_id.clone(),
        dataset: remote.dataset.clone(),
        manifest: Digest([0; 32]),
        operation: "report".to_owned(),
        keys: 0,
        aggregate: None,
        circuit: None,
        sharing: Sharing::of_report(header),
    };
    let mut connection = connect(context, network, &remote.partner, partner)?;
    let sent = connection.query(&query).and_then(|channel| {
        ensure!(channel.receive()?.is_empty(), Malformed, "it answered before it was asked");
        metered(&*channel, None, entry, |channel| {
            send(channel)?;
            let patient: &dyn Channel =
                &Deadline::new(channel, REPORT_PATIENCE_KEYS, context.db.settings.timeout);
            patient.receive_piece().map(drop)
        })
    });
    sent.map_err(|error| blame(&remote.partner)(error.during("the report of the matches was not taken")))
}

impl Online {
    /// Pins the version that is on offer now.
    pub fn open(session: &mut Session, network: &dyn Network) -> Result<Self> {
        let Remote { partner, dataset } = session.remote.clone();
        let mut connection = connect(session.context, network, &partner, &session.partner)?;
        let offer = connection.offers(&inquiry(&session.entry)).map_err(blame(&partner))?.pop();
        let offer =
            offer.ok_or_else(|| error!(Malformed, "partner '{partner}' sent neither offer nor refusal"))?;
        let cache = Cache::open(&session.context.db.settings.home, &session.remote.to_string())?;
        let manifest =
            fetch_manifest(session, &mut *connection, &cache, offer.manifest).map_err(blame(&partner))?;
        ensure!(
            manifest.description.dataset == dataset && manifest.description.parameters.keys == offer.keys,
            Malformed,
            "partner '{partner}' sent another filter than it offered"
        );
        let version = Version::new(manifest, offer.manifest, cache.clone());
        Ok(Self {
            version: version.into(),
            release: offer.release,
            connection,
            cache,
            keys_left: offer.keys_left,
        })
    }

    pub fn is_over_budget(&mut self, session: &Session, keys: u64) -> Result<bool> {
        if keys <= self.keys_left {
            return Ok(false);
        }
        // The budget may have grown while the source was read.
        let offers =
            self.connection.offers(&inquiry(&session.entry)).map_err(blame(&session.remote.partner))?;
        Ok(offers.iter().all(|offer| offer.keys_left < keys))
    }

    /// Downloads each of those parts that the cache lacks. Asking for only some would tell which keys we hold.
    pub fn fetch_parts(&mut self, session: &mut Session, parts: Parts) -> Result<()> {
        let wanted = match parts {
            Parts::Filter => self.version.parameters().filter_parts(),
            Parts::All => self.version.manifest.parts.len(),
        };
        let latest = self.cache.get(LATEST)?.and_then(|digest| Some(Digest(digest[..].try_into().ok()?)));
        let is_new = latest != Some(self.version.digest);
        if is_new && let Some(base) = latest.and_then(|latest| Base::on(&self.cache, latest)) {
            match self.fetch_missing(session, wanted, Some(&base)) {
                // What a delta could not give is fetched whole.
                Err(error) if error.code() == Code::Malformed => {}
                outcome => outcome?,
            }
        }
        self.fetch_missing(session, wanted, None)?;
        if is_new {
            self.version
                .check_filter(|| session.progress.advance(0))
                .map_err(blame(&session.remote.partner))?;
            self.cache.put(LATEST, &self.version.digest.0)?;
            self.cache.retain(self.version.digests().into_iter().chain([LATEST]))?;
        }
        Ok(())
    }

    /// Has the query charged, runs `talk`, and hangs up.
    pub fn query<T>(
        mut self,
        session: &mut Session,
        header: QueryHeader,
        sharing: Sharing,
        talk: impl FnOnce(&dyn Channel, &mut Progress) -> Result<T>,
    ) -> Result<T> {
        let Session { context, remote, entry, progress, .. } = session;
        entry.write(&context.db)?;
        progress.stage("asking", Some(header.keys));
        let query = Query {
            query_id: entry.query_id.clone(),
            dataset: remote.dataset.clone(),
            manifest: self.version.digest,
            operation: entry.operation.clone(),
            keys: header.keys,
            aggregate: header.aggregate,
            circuit: header.circuit,
            sharing,
        };
        let answer = self.connection.query(&query).and_then(|channel| {
            ensure!(channel.receive()?.is_empty(), Malformed, "it answered before it was asked");
            entry.keys = self.version.description().protocol()?.charge_for(query.keys);
            metered(&*channel, None, entry, |channel| talk(channel, progress))
        });
        answer.map_err(blame(&remote.partner))
    }

    /// Fetches those of the first `wanted` parts that are missing. With a `base`, it fetches only those that that has.
    fn fetch_missing(&mut self, session: &mut Session, wanted: usize, base: Option<&Base>) -> Result<()> {
        let mut missing = Vec::new();
        for index in 0..wanted {
            let has_old =
                |base: &Base| base.manifest.parts.get(index).is_some_and(|old| self.cache.has(old.content));
            if base.is_none_or(has_old) && self.version.held(index)?.is_none() {
                missing.push(index);
            }
            session.progress.advance(0)?;
        }
        if !missing.is_empty() {
            session.progress.stage("downloading", Some(missing.len() as u64));
        }
        for indexes in missing.chunks(PARTS_PER_TICKET) {
            self.download(session, indexes, base).map_err(blame(&session.remote.partner))?;
        }
        Ok(())
    }

    fn download(&mut self, session: &mut Session, indexes: &[usize], base: Option<&Base>) -> Result<()> {
        let parts = &self.version.manifest.parts;
        let names = indexes.iter().map(|index| parts[*index].name.clone()).collect();
        let ticket = ticket(session, self.version.digest, names, base.map(|base| base.digest));
        let channel = self.connection.download(&ticket)?;
        for &index in indexes {
            let blob = channel.receive_blob(parts[index].bytes);
            let blob = blob.map_err(|error| error.during("cannot download the filter"))?;
            session.entry.bytes_received += blob.len() as u64;
            self.version.take_in(index, blob, base, &session.partner.identities)?;
            session.progress.advance(1)?;
        }
        Ok(())
    }
}

fn connect(
    context: &Context,
    network: &dyn Network,
    name: &str,
    partner: &Partner,
) -> Result<Box<dyn Connection>> {
    let settings = &context.db.settings;
    let timeout = settings.timeout_for(&context.cancel);
    network
        .connect(
            &partner.route(name)?,
            &context.db.keypair()?,
            &partner.identities,
            timeout,
            settings.memory_limit,
        )
        .map_err(blame(name))
}

fn fetch_manifest(
    session: &mut Session,
    connection: &mut dyn Connection,
    cache: &Cache,
    digest: Digest,
) -> Result<Manifest> {
    if let Some(blob) = cache.get(digest)? {
        return Manifest::decode(blob);
    }
    let ticket = ticket(session, digest, vec![Manifest::NAME.to_owned()], None);
    let signed = connection.download(&ticket)?.receive_blob(MAX_PART_BYTES)?;
    session.entry.bytes_received += signed.len() as u64;
    let (manifest, blob) = open_manifest(signed, &session.partner.identities)?;
    ensure!(Digest::of(&blob) == digest, Malformed, "the filter's manifest is not the one that was offered");
    cache.put(digest, &blob)?;
    Ok(manifest)
}

/// Asks for the offer of the entry's dataset, or for every offer if it has none.
fn inquiry(entry: &Entry) -> Inquiry {
    Inquiry {
        query_id: entry.query_id.clone(),
        operation: entry.operation.clone(),
        dataset: entry.dataset.clone(),
    }
}

fn ticket(session: &Session, manifest: Digest, parts: Vec<String>, since: Option<Digest>) -> Ticket {
    let query_id = session.entry.query_id.clone();
    Ticket { query_id, dataset: session.remote.dataset.clone(), manifest, parts, since }
}

/// Names the partner in the errors that come from its side of the connection.
fn blame(partner: &str) -> impl Fn(Error) -> Error {
    move |error| match error.code().cause() {
        Cause::Policy | Cause::Network | Cause::Peer => error.during(format_args!("partner '{partner}'")),
        Cause::Call | Cause::Local => error,
    }
}
