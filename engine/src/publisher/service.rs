//! The server's side of a partner's three calls: who may make them, and the audit of it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use psi_connectors::{Identity, Keypair, Server, Service, Url};
use psi_core::channel::Channel;
use psi_core::wire::{Inquiry, Offer, Query, Ticket};
use psi_core::{Cancel, Result, ensure, error, locked};
use rayon::ThreadPool;

use super::download::Downloads;
use super::granted::{Granted, Opening, has_cells, has_version};
use super::reports::TAKEN;
use crate::mode::answering::Resources;
use crate::peer::deadline::Deadline;
use crate::peer::metered::metered;
use crate::rows::spill::SpillBudget;
use crate::state::audit::Entry;
use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::directory::{CachedDirectory, Directory};
use crate::state::grant::{Grant, grant_parties};
use crate::system::memory::Allowance;
use crate::system::threads::no_threads;
use psi_core::error::printable;

/// Anyone can connect, so strangers get only this many audit rows a minute.
const STRANGERS_AUDITED: u32 = 60;

/// The running queries share the memory limit for their sorting, as if they were at least this many.
const SORTING_QUERIES: usize = 8;

/// A query may last for its grant's period, or for this long if that is shorter.
const LEAST_QUERY_SECONDS: u64 = 86_400;

/// Serves a database's datasets until the result is dropped.
pub fn serve(db: Database, address: &Url) -> Result<Server> {
    let cancel = Cancel::default();
    let timeout = db.settings.timeout_for(&cancel);
    Server::start(address, service(db, cancel)?, timeout)
}

/// What answers a database's partners, over whatever network.
pub fn service(db: Database, cancel: Cancel) -> Result<Arc<dyn Service>> {
    Ok(Arc::new(DatabaseService {
        pool: db.settings.pool().build().map_err(no_threads)?,
        memory: Allowance::new(&db.settings),
        downloads: Downloads::new(SpillBudget::new(&db.settings, &cancel)),
        directory: CachedDirectory::default(),
        queries: Arc::default(),
        strangers: Mutex::new((Instant::now(), 0)),
        db,
        cancel,
    }))
}

struct DatabaseService {
    db: Database,
    cancel: Cancel,
    pool: ThreadPool,
    memory: Allowance,
    downloads: Downloads,
    directory: CachedDirectory,
    /// Each running query holds a clone.
    queries: Arc<()>,
    /// When the current minute began, and the strangers seen in it.
    strangers: Mutex<(Instant, u32)>,
}

/// An identity that calls, with the names that it has here.
struct Visitor<'a> {
    db: &'a Database,
    directory: Arc<Directory>,
    names: Vec<String>,
}

impl Service for DatabaseService {
    fn keypair(&self) -> Result<Keypair> {
        self.db.keypair()
    }

    fn knows(&self, peer: Identity) -> bool {
        self.visitor(peer).is_ok_and(|visitor| !visitor.names.is_empty())
    }

    fn offers(&self, peer: Identity, inquiry: &Inquiry) -> Result<Vec<Offer>> {
        let Inquiry { query_id, operation, dataset } = inquiry;
        let (mut entry, visitor) = self.admit(peer, query_id, operation, dataset.as_deref())?;
        let offers = match dataset {
            Some(dataset) => visitor.offer_for(dataset, operation, &mut entry),
            None => visitor.all_offers(),
        };
        if offers.is_ok() { offers } else { self.close(entry, offers) }
    }

    fn download(&self, peer: Identity, ticket: &Ticket, channel: &dyn Channel) -> Result<()> {
        let (mut entry, visitor) = self.admit(peer, &ticket.query_id, "download", Some(&ticket.dataset))?;
        let sent =
            visitor.grant(&ticket.dataset, 0, &mut entry, has_version(ticket.manifest)).and_then(|granted| {
                let seen = granted.seen()?;
                seen.check_pinned(ticket.manifest)?;
                metered(channel, None, &mut entry, |channel| {
                    self.downloads.send(&self.db, &seen, ticket, channel)
                })
            });
        if sent.is_ok() {
            entry.close(&self.db, sent)?
        } else {
            self.close(entry, sent)?
        }
        channel.send(&[])
    }

    fn query(&self, peer: Identity, query: &Query, channel: &dyn Channel) -> Result<()> {
        let (mut entry, visitor) =
            self.admit(peer, &query.query_id, &query.operation, Some(&query.dataset))?;
        let granted = match &query.sharing.report {
            Some(report) => visitor.grant(&query.dataset, 0, &mut entry, has_cells(Some(report.secret_id))),
            None => visitor.grant(&query.dataset, query.keys, &mut entry, has_version(query.manifest)),
        };
        let last = granted.and_then(|granted| self.answer(peer, &granted, query, &mut entry, channel));
        // The last message waits for the audit, so a querier that has its answer finds the row complete.
        entry.bytes_sent += last.as_ref().map_or(0, |last| last.len() as u64);
        channel.send(&self.close(entry, last)?)
    }
}

impl DatabaseService {
    fn visitor(&self, identity: Identity) -> Result<Visitor<'_>> {
        let directory = self.directory.current(&self.db)?;
        Ok(Visitor { db: &self.db, names: directory.names_of(identity), directory })
    }

    /// The call's audit entry, and the partner that makes it.
    fn admit(
        &self,
        peer: Identity,
        query_id: &str,
        operation: &str,
        dataset: Option<&str>,
    ) -> Result<(Entry, Visitor<'_>)> {
        let mut entry = Entry::new(&self.db.settings, "publisher", query_id, operation, dataset);
        let visitor = self.visitor(peer)?;
        entry.identity = Some(peer.to_string());
        entry.partner = visitor.names.first().cloned();
        if entry.partner.is_some() {
            return Ok((entry, visitor));
        }
        let refusal = Err(error!(
            UnknownIdentity,
            "the identity {peer} is unknown to the publisher; it must add that identity with psi.add_partner"
        ));
        if self.audits_stranger() { self.close(entry, refusal) } else { refusal }
    }

    /// Writes the call's last audit row, and a line of the host's log. Neither has a key.
    fn close<T>(&self, entry: Entry, outcome: Result<T>) -> Result<T> {
        let caller = entry.partner.as_ref().or(entry.identity.as_ref()).map_or("", String::as_str);
        let dataset = entry.dataset.as_deref().unwrap_or_default();
        let verdict =
            outcome.as_ref().map_or_else(|error| printable(error.message(), 300), |_| "ok".to_owned());
        let Entry { operation, query_id, keys, .. } = &entry;
        self.db.store.log(&format!(
            "{operation:?} of dataset {dataset:?} by {caller:?}, query {query_id:?}, {keys} keys charged: {verdict}"
        ));
        entry.close(&self.db, outcome)
    }

    fn audits_stranger(&self) -> bool {
        let mut strangers = locked(&self.strangers);
        if strangers.0.elapsed() >= Duration::from_secs(60) {
            *strangers = (Instant::now(), 0);
        }
        strangers.1 = strangers.1.saturating_add(1);
        strangers.1 <= STRANGERS_AUDITED
    }

    fn answer(
        &self,
        peer: Identity,
        granted: &Granted,
        query: &Query,
        entry: &mut Entry,
        channel: &dyn Channel,
    ) -> Result<Vec<u8>> {
        granted.allows(&query.operation)?;
        let running = self.queries.clone();
        let sharers = Arc::strong_count(&running).max(SORTING_QUERIES);
        let spill = SpillBudget::new(&self.db.settings, &self.cancel).shared_by(sharers);
        let resources =
            Resources { cancel: &self.cancel, spill, memory: &self.memory, pool: Some(&self.pool) };
        let opening = Opening {
            query_id: &query.query_id,
            sharing: &query.sharing,
            keys: query.keys,
            manifest: query.manifest,
            plan: query.aggregate.as_ref(),
            circuit: query.circuit.as_ref(),
            request: None,
        };

        let began = Instant::now();
        let still_granted = || self.check_still_granted(peer, granted, query, began);
        // An aggregate also sends back a hash of each of our own keys.
        let returned_keys = query.aggregate.as_ref().map_or(0, |_| granted.dataset.keys());
        let reported_keys =
            query.sharing.report.as_ref().map_or(0, |report| report.entries.min(granted.dataset.keys()));
        let keys = query.keys.saturating_add(returned_keys);
        let keys = if query.sharing.report.is_some() { reported_keys } else { keys };
        let deadline = Deadline::new(channel, keys, self.db.settings.timeout).while_allowed(&still_granted);
        let Some(report) = &query.sharing.report else {
            return granted.answer(opening, resources, entry, &deadline);
        };
        let taken = metered(&deadline, None, entry, |channel| {
            granted.take_report(&query.query_id, report, &resources, channel)
        })?;
        entry.details = Some(format!("a report of {taken} matches"));
        Ok(TAKEN.to_vec())
    }

    /// Ends a running query whose partner, grant or secret key has gone since it `began`.
    fn check_still_granted(
        &self,
        peer: Identity,
        granted: &Granted,
        query: &Query,
        began: Instant,
    ) -> Result<()> {
        let longest = Duration::from_secs(granted.period().max(LEAST_QUERY_SECONDS));
        ensure!(
            began.elapsed() < longest,
            Timeout,
            "the query has outlasted the period that it was charged to"
        );
        let Visitor { directory, names, .. } = self.visitor(peer)?;
        ensure!(
            names.contains(&granted.partner),
            UnknownIdentity,
            "the identity {peer} was dropped during the query"
        );
        let name = std::slice::from_ref(&granted.partner);
        let now = Granted::choose(&self.db, &directory, name, &query.dataset, 0, None, |_| true)?;
        let has_same_key = now.dataset.description.epoch == granted.dataset.description.epoch;
        ensure!(has_same_key, Stale, "dataset '{}' got a new secret key during the query", query.dataset);
        ensure!(now.has_edition_of(granted), Stale, "the columns of the grant changed during the query");
        now.allows(&query.operation)
    }
}

impl<'a> Visitor<'a> {
    /// The grant for a query of `keys` keys. The audit gets the name that it was made to.
    fn grant(
        &self,
        dataset: &str,
        keys: u64,
        entry: &mut Entry,
        is_meant: impl Fn(&Dataset) -> bool,
    ) -> Result<Granted<'a>> {
        let granted = Granted::choose(self.db, &self.directory, &self.names, dataset, keys, None, is_meant)?;
        entry.partner = Some(granted.partner.clone());
        Ok(granted)
    }

    /// The offer of the dataset that a query is about to use, or the refusal that the query would meet.
    fn offer_for(&self, dataset: &str, operation: &str, entry: &mut Entry) -> Result<Vec<Offer>> {
        let mut grants = Granted::required(self.db, &self.directory, &self.names, dataset)?;
        Granted::sort(&mut grants, 0, None)?;
        entry.partner = Some(grants[0].partner.clone());
        grants[0].allows(operation)?;
        Ok(Granted::best_offer(&grants)?.into_iter().collect())
    }

    fn all_offers(&self) -> Result<Vec<Offer>> {
        let held = self.db.keys_where::<Grant>(|(_, holder)| self.names.iter().any(|name| name == holder))?;
        let datasets: BTreeSet<_> = held.iter().map(|key| grant_parties(key).0).collect();
        let mut offers = Vec::new();
        for dataset in datasets {
            offers.extend(Granted::best_offer(&Granted::all(
                self.db,
                &self.directory,
                &self.names,
                dataset,
            )?)?);
        }
        Ok(offers)
    }
}
