//! A store and a listener for hosts that may be entered from one thread only.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use psi_connectors::Url;
use psi_core::{Cancel, Digest, Result};

use super::listener::Listener;
use super::store::{Commit, Store, Table};
use crate::system::file_lock::LockMode;
use crate::system::settings::Caller;

pub trait Host: Store + Listener {}

impl<T: Store + Listener> Host for T {}

/// One call, to be run on the host's thread. Dropping it fails the call.
pub type Errand = Box<dyn FnOnce(&dyn Host) + Send>;

/// Hands each call to a function that takes it to the host's thread, and waits for the answer.
pub struct HostProxy {
    deliver: Box<dyn Fn(Errand) + Send + Sync>,
    cancel: Cancel,
    /// That of the host, which cannot be asked once the call is cancelled.
    is_transactional: bool,
}

impl HostProxy {
    /// `cancel` ends the wait for an errand that the host abandoned without dropping it.
    pub fn new(
        cancel: Cancel,
        is_transactional: bool,
        deliver: impl Fn(Errand) + Send + Sync + 'static,
    ) -> Self {
        Self { deliver: Box::new(deliver), cancel, is_transactional }
    }

    fn ask<T: Send + 'static>(
        &self,
        call: impl FnOnce(&dyn Host) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = mpsc::channel();
        (self.deliver)(Box::new(move |host| _ = answer.send(call(host))));
        loop {
            match answered.recv_timeout(Duration::from_millis(20)) {
                Err(RecvTimeoutError::Timeout) => self.cancel.check()?,
                answer => return answer.map_err(|_| Cancel::error())?,
            }
        }
    }
}

impl Store for HostProxy {
    fn get(&self, table: Table, key: &str) -> Result<Option<String>> {
        let key = key.to_owned();
        self.ask(move |host| host.get(table, &key))
    }

    fn list(&self, table: Table) -> Result<Vec<(String, String)>> {
        self.ask(move |host| host.list(table))
    }

    fn stamp(&self, table: Table) -> Result<Option<String>> {
        self.ask(move |host| host.stamp(table))
    }

    fn commit(&self, commit: Commit) -> Result<bool> {
        self.ask(move |host| host.commit(commit))
    }

    fn is_transactional(&self) -> bool {
        self.is_transactional
    }

    fn audit_rows(&self, position: u64) -> Result<Vec<(String, u64)>> {
        self.ask(move |host| host.audit_rows(position))
    }

    fn remove_audit_rows(&self, position: u64) -> Result<()> {
        self.ask(move |host| host.remove_audit_rows(position))
    }

    fn log(&self, line: &str) {
        let line = line.to_owned();
        (self.deliver)(Box::new(move |host| host.log(&line)));
    }

    fn warn(&self, line: &str) {
        let line = line.to_owned();
        (self.deliver)(Box::new(move |host| host.warn(&line)));
    }

    fn renamed(&self, stored: &Caller) -> Result<Caller> {
        let stored = stored.clone();
        self.ask(move |host| host.renamed(&stored))
    }

    fn try_lock(&self, owner: &str) -> Result<bool> {
        let owner = owner.to_owned();
        self.ask(move |host| host.try_lock(&owner))
    }

    fn try_lock_name(&self, name: &str, mode: LockMode) -> Result<bool> {
        let name = name.to_owned();
        self.ask(move |host| host.try_lock_name(&name, mode))
    }

    fn blob(&self, owner: &str, digest: Digest) -> Result<Option<Vec<u8>>> {
        let owner = owner.to_owned();
        self.ask(move |host| host.blob(&owner, digest))
    }

    fn put_blob(&self, owner: &str, digest: Digest, blob: Vec<u8>) -> Result<()> {
        let owner = owner.to_owned();
        self.ask(move |host| host.put_blob(&owner, digest, blob))
    }

    fn retain_blobs(&self, owner: &str, keep: &[Digest]) -> Result<()> {
        let owner = owner.to_owned();
        let keep = keep.to_vec();
        self.ask(move |host| host.retain_blobs(&owner, &keep))
    }
}

impl Listener for HostProxy {
    fn serve(&self, address: &Url) -> Result<Url> {
        let address = address.clone();
        self.ask(move |host| host.serve(&address))
    }

    fn url(&self) -> Result<Option<Url>> {
        self.ask(|host| host.url())
    }

    fn stop(&self) -> Result<Option<Url>> {
        self.ask(|host| host.stop())
    }
}
