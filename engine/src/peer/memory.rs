//! A network within one process, on which two whole parties run without a socket.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use psi_connectors::{Connection, Identity, Keypair, Route, Service, Timeout, Url, as_partner_hears};
use psi_core::channel::{Channel, Pipe};
use psi_core::wire::{Inquiry, Offer, Query, Ticket};
use psi_core::{Result, ensure, error, locked};

use super::network::Network;
use crate::system::threads::no_threads;

#[derive(Default)]
pub struct MemoryNetwork {
    services: Mutex<HashMap<String, Arc<dyn Service>>>,
}

struct MemoryConnection {
    service: Arc<dyn Service>,
    caller: Identity,
}

impl MemoryNetwork {
    pub fn listen(&self, url: &Url, service: Arc<dyn Service>) {
        locked(&self.services).insert(url.to_string(), service);
    }
}

impl Network for MemoryNetwork {
    fn connect(
        &self,
        Route { url, .. }: &Route,
        own: &Keypair,
        pinned: &[Identity],
        _: Timeout,
        _memory_limit: usize,
    ) -> Result<Box<dyn Connection>> {
        let service = locked(&self.services).get(&url.to_string()).cloned();
        let service =
            service.ok_or_else(|| error!(Unreachable, "cannot reach {url}: nobody listens there"))?;
        let found = service.keypair()?.identity();
        ensure!(
            pinned.contains(&found),
            WrongIdentity,
            "the server at {url} has the wrong identity, {found}"
        );
        Ok(Box::new(MemoryConnection { service, caller: own.identity() }))
    }
}

impl Connection for MemoryConnection {
    fn offers(&mut self, inquiry: &Inquiry) -> Result<Vec<Offer>> {
        self.service.offers(self.caller, inquiry).map_err(|error| as_partner_hears(&error))
    }

    fn download(&mut self, ticket: &Ticket) -> Result<Box<dyn Channel>> {
        let ticket = ticket.clone();
        self.call(move |service, caller, channel| service.download(caller, &ticket, channel))
    }

    fn query(&mut self, query: &Query) -> Result<Box<dyn Channel>> {
        let query = query.clone();
        self.call(move |service, caller, channel| service.query(caller, &query, channel))
    }
}

impl MemoryConnection {
    /// Runs the publisher's side of a call on a thread of its own, as a server does.
    fn call(
        &self,
        answer: impl FnOnce(&dyn Service, Identity, &dyn Channel) -> Result<()> + Send + 'static,
    ) -> Result<Box<dyn Channel>> {
        let [near, far] = Pipe::pair();
        let service = self.service.clone();
        let caller = self.caller;
        let work = move || {
            if let Err(error) = answer(&*service, caller, &far) {
                far.fail(as_partner_hears(&error));
            }
        };
        std::thread::Builder::new().spawn(work).map_err(no_threads)?;
        Ok(Box::new(near))
    }
}
