//! The publisher's side: who may ask, what it costs them, and the audit of it.

mod evaluate;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use psi_connectors::{Identity, Keypair, Link, Offer, Query, Server, Service, Ticket, Url};
use psi_core::error::printable;
use psi_core::manifest::Manifest;
use psi_core::policy::{Spending, Terms};
use psi_core::protocol::{Protocol, Reveal};
use psi_core::{Cancel, Digest, Result, ensure, error};

use self::evaluate::{Evaluation, Watch};
use crate::Database;
use crate::audit::Entry;
use crate::call::checked_name;
use crate::functions::grants::in_force;
use crate::job::no_threads;
use crate::progress::Progress;
use crate::records::{Dataset, Partner, grant_key, grant_parties};
use crate::spill::Room;
use crate::values::now;

/// Anyone can connect, so strangers get only this many audit rows a minute.
const STRANGERS_AUDITED: u32 = 60;

/// Queries that sort their answer share the memory limit as if this many ran together.
const SORTING_QUERIES: usize = 8;

/// Serves a database's datasets until the result is dropped.
pub fn serve(db: Database, address: &Url) -> Result<Server> {
    let (cancel, pool) = (Cancel::default(), db.settings.pool().build().map_err(no_threads)?);
    let patience = db.settings.patience(&cancel);
    Server::start(
        address,
        Arc::new(Gate { db, cancel, pool, strangers: Mutex::new((Instant::now(), 0)) }),
        patience,
    )
}

struct Gate {
    db: Database,
    cancel: Cancel,
    pool: rayon::ThreadPool,
    /// When the current minute began, and the strangers seen in it.
    strangers: Mutex<(Instant, u32)>,
}

/// A dataset as one partner is granted it.
struct Granted {
    key: String,
    dataset: Dataset,
    terms: Terms,
}

impl Service for Gate {
    fn keypair(&self) -> Result<Keypair> {
        self.db.keypair()
    }

    fn knows(&self, peer: Identity) -> bool {
        self.names_of(peer).is_ok_and(|names| !names.is_empty())
    }

    fn offers(
        &self,
        peer: Identity,
        query_id: &str,
        operation: &str,
        dataset: Option<&str>,
    ) -> Result<Vec<Offer>> {
        let (entry, partner) = self.admit(peer, query_id, operation, dataset)?;
        let offers = match dataset {
            Some(name) => self.granted(&partner, name).and_then(|granted| {
                granted.allows(operation)?;
                Ok(vec![self.offer(granted)?])
            }),
            None => self.all_offers(peer),
        };
        if offers.is_ok() { offers } else { self.close(entry, offers) }
    }

    fn download(&self, peer: Identity, ticket: &Ticket, link: &mut dyn Link) -> Result<()> {
        let (mut entry, partner) = self.admit(peer, &ticket.query_id, "download", Some(&ticket.dataset))?;
        let sent = self.granted(&partner, &ticket.dataset).and_then(|granted| {
            granted.pins(ticket.manifest)?;
            self.send_parts(&granted.dataset, &ticket.parts, &mut entry.meter(link))
        });
        self.close(entry, sent)?;
        link.send(&[])
    }

    fn query(&self, peer: Identity, query: &Query, link: &mut dyn Link) -> Result<()> {
        let (mut entry, partner) =
            self.admit(peer, &query.query_id, &query.operation, Some(&query.dataset))?;
        let last = self.answer(peer, &partner, query, &mut entry, link);
        // The last message waits for the audit, so a querier that has its answer finds the row complete.
        entry.bytes_sent += last.as_ref().map_or(0, |last| last.len() as u64);
        link.send(&self.close(entry, last)?)
    }
}

impl Gate {
    /// The call's audit entry, and the name of the partner that makes it.
    fn admit(
        &self,
        peer: Identity,
        query_id: &str,
        operation: &str,
        dataset: Option<&str>,
    ) -> Result<(Entry, String)> {
        let mut entry = Entry::new(&self.db.settings, "publisher", query_id, operation, dataset);
        let names = self.names_of(peer)?;
        let holds = |name: &&String| {
            dataset.is_some_and(|dataset| matches!(self.find_grant(name, dataset), Ok(Some(_))))
        };
        entry.partner = names.iter().find(holds).or(names.first()).cloned();
        if let Some(partner) = entry.partner.clone() {
            return Ok((entry, partner));
        }
        let refusal = Err(error!(
            UnknownIdentity,
            "the identity {peer} is unknown to the publisher; it must add that identity with psi.add_partner"
        ));
        if self.audits_stranger() { self.close(entry, refusal) } else { refusal }
    }

    /// One identity may have been added under several names, each with its own grants.
    fn names_of(&self, peer: Identity) -> Result<Vec<String>> {
        let partners = self.db.list::<Partner>()?.into_iter();
        Ok(partners.filter(|(_, known)| known.identities.contains(&peer)).map(|(name, _)| name).collect())
    }

    fn audits_stranger(&self) -> bool {
        let mut strangers = self.strangers.lock().unwrap_or_else(PoisonError::into_inner);
        if strangers.0.elapsed() >= Duration::from_secs(60) {
            *strangers = (Instant::now(), 0);
        }
        strangers.1 = strangers.1.saturating_add(1);
        strangers.1 <= STRANGERS_AUDITED
    }

    fn close<T>(&self, entry: Entry, outcome: Result<T>) -> Result<T> {
        entry.close(&self.db.settings.home, outcome)
    }

    /// A partner cannot tell a dataset that it may not use from one that does not exist.
    fn granted(&self, partner: &str, name: &str) -> Result<Granted> {
        self.find_grant(partner, name)?.ok_or_else(|| {
            let name = printable(name, 64);
            error!(NoGrant, "there is no grant of a dataset '{name}' to this partner; see psi.offers, or ask for a psi.grant")
        })
    }

    fn find_grant(&self, partner: &str, name: &str) -> Result<Option<Granted>> {
        let Ok(key) = checked_name(name).map(|name| grant_key(&name, partner)) else { return Ok(None) };
        let Some(terms) = self.db.get::<Terms>(&key)? else { return Ok(None) };
        Ok(self.db.get::<Dataset>(name)?.map(|dataset| Granted {
            key,
            terms: in_force(terms, &dataset),
            dataset,
        }))
    }

    fn all_offers(&self, peer: Identity) -> Result<Vec<Offer>> {
        let (grants, names) = (self.db.list::<Terms>()?, self.names_of(peer)?);
        let mut held: Vec<_> = grants.iter().map(|(key, _)| grant_parties(key)).collect();
        held.retain(|(_, holder)| names.iter().any(|name| name == holder));
        held.dedup_by_key(|(dataset, _)| *dataset);
        let granted =
            held.into_iter().filter_map(|(dataset, holder)| self.find_grant(holder, dataset).transpose());
        granted.map(|granted| self.offer(granted?)).collect()
    }

    fn offer(&self, Granted { key, dataset, terms }: Granted) -> Result<Offer> {
        let used = self.db.get::<Spending>(&key)?.unwrap_or_default().used(&terms, now());
        let description = dataset.description;
        Ok(Offer {
            dataset: description.dataset,
            manifest: dataset.manifest,
            kind: description.kind,
            reveal: description.parameters.reveal.name().to_owned(),
            protocol: description.protocol,
            share: description.parameters.share,
            version: description.version,
            published_at: description.parameters.published_at,
            keys: description.parameters.keys,
            keys_left: terms.keys_left(used),
            queries_left: terms.queries_left(used),
            epsilon_left: None,
        })
    }

    /// Sends all but the empty message that ends the last blob.
    fn send_parts(&self, dataset: &Dataset, names: &[String], link: &mut dyn Link) -> Result<()> {
        let (manifest, blob) = self.db.manifest(dataset)?;
        let sane = (1..=manifest.parts.len() + 1).contains(&names.len());
        ensure!(sane, Malformed, "the ticket lists no part, or more than there are");
        for (position, name) in names.iter().enumerate() {
            let blob = match manifest.parts.iter().find(|part| part.name == *name) {
                Some(part) => self.db.blob(dataset, part.blob)?,
                None if name == Manifest::NAME => self.db.keypair()?.sign(&blob)?,
                None => return Err(error!(Malformed, "there is no part '{}'", printable(name, 40))),
            };
            if position > 0 {
                link.send(&[])?;
            }
            link.send_chunks(&blob)?;
        }
        Ok(())
    }

    /// Charges for a query and answers it, but for the last message, which it returns.
    fn answer(
        &self,
        peer: Identity,
        partner: &str,
        query: &Query,
        entry: &mut Entry,
        link: &mut dyn Link,
    ) -> Result<Vec<u8>> {
        let granted = self.granted(partner, &query.dataset)?;
        granted.pins(query.manifest)?;
        granted.allows(&query.operation)?;
        let Granted { key, dataset, terms } = granted;
        let (settings, reveal) = (&self.db.settings, dataset.description.parameters.reveal);
        let secret = self.db.vault()?.dataset_secret(&dataset)?;
        let publisher = (Protocol::named(&dataset.description.protocol)?.publisher)(&secret, reveal)?;
        let mut progress = Progress::start(settings, &self.cancel, &entry.operation, &query.dataset)?;

        let permit = self.db.transact(&key, |spending: Option<Spending>, commit| {
            spending.unwrap_or_default().charge(&terms, now(), query.keys, |charged| commit(Some(charged)))
        })?;
        entry.keys = query.keys;
        entry.write(&settings.home)?;

        progress.stage("answering", Some(query.keys));
        let room = Room::new(settings, &self.cancel).shared_by(SORTING_QUERIES);
        let still_granted = || {
            let known = self.names_of(peer)?.iter().any(|name| name == partner);
            ensure!(known, UnknownIdentity, "the identity {peer} was dropped during the query");
            let same_key =
                self.granted(partner, &query.dataset)?.dataset.description.epoch == dataset.description.epoch;
            ensure!(same_key, Stale, "dataset '{}' got a new secret key during the query", query.dataset);
            Ok(())
        };
        let watch = Watch::new(&still_granted, query.keys, settings.timeout);
        let evaluation = Evaluation { publisher: &*publisher, permit, pool: &self.pool, progress, watch };
        evaluation.run(&mut entry.meter(link), reveal, &room)
    }
}

impl Granted {
    fn pins(&self, manifest: Digest) -> Result<()> {
        let name = &self.dataset.description.dataset;
        ensure!(self.dataset.manifest == manifest, Stale, "dataset '{name}' changed during the query");
        Ok(())
    }

    /// This spares an honest partner a charge. What holds back a dishonest one is the protocol.
    fn allows(&self, operation: &str) -> Result<()> {
        let description = &self.dataset.description;
        ensure!(
            description.parameters.reveal == Reveal::Matches || !["join", "match"].contains(&operation),
            NotAllowed,
            "dataset '{}' reveals only a count, so psi.{operation} is refused; use psi.count",
            description.dataset
        );
        Ok(())
    }
}
