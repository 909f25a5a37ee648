//! A party on real sockets, and a relay that sees and may alter every message inside TLS.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use psi_connectors::{Client, Connection, Identity, Keypair, Service, Timeout};
use psi_core::channel::Channel;
use psi_core::wire::{Inquiry, Offer, Query, Ticket};
use psi_engine::*;
use zeroize::Zeroizing;

pub struct Party(in_process::Party);

impl Party {
    pub fn new() -> Self {
        Self(in_process::Party::new(None).unwrap())
    }

    pub fn db(&self) -> Database {
        self.0.db()
    }

    /// The cells of a call's result. Its source is `t`, whose `lines` have the columns k, v and g, or the first of them.
    pub fn call(&self, function: &str, arguments: &[(&str, &str)], lines: &[String]) -> Result<Vec<String>> {
        self.call_on(function, arguments, in_process::Table::parse(["k,v,g".to_owned()].iter().chain(lines)))
    }

    pub fn call_on(
        &self,
        function: &str,
        arguments: &[(&str, &str)],
        source: in_process::Table,
    ) -> Result<Vec<String>> {
        self.0.put("t", source);
        let cells = self.0.call(function, arguments)?.rows.into_iter().flatten();
        Ok(cells.map(|cell| String::from_utf8_lossy(&cell.unwrap_or_default()).into()).collect())
    }

    pub fn identity(&self) -> String {
        self.call("identity", &[], &[]).unwrap().remove(0)
    }
}

/// A store that calls a function before each read of a blob.
pub struct Interrupted<F>(pub Arc<dyn Store>, pub F);

impl<F: Fn() + Send + Sync> Store for Interrupted<F> {
    fn blob(&self, owner: &str, digest: Digest) -> Result<Option<Vec<u8>>> {
        self.1();
        self.0.blob(owner, digest)
    }

    fn get(&self, table: Table, key: &str) -> Result<Option<String>> {
        self.0.get(table, key)
    }

    fn list(&self, table: Table) -> Result<Vec<(String, String)>> {
        self.0.list(table)
    }

    fn stamp(&self, table: Table) -> Result<Option<String>> {
        self.0.stamp(table)
    }

    fn commit(&self, commit: Commit) -> Result<bool> {
        self.0.commit(commit)
    }

    fn is_transactional(&self) -> bool {
        false
    }

    fn audit_rows(&self, position: u64) -> Result<Vec<(String, u64)>> {
        self.0.audit_rows(position)
    }

    fn remove_audit_rows(&self, _: u64) -> Result<()> {
        unreachable!("a server archives nothing")
    }

    fn log(&self, line: &str) {
        self.0.log(line);
    }

    fn try_lock(&self, _: &str) -> Result<bool> {
        unreachable!("a server writes no blob")
    }

    fn try_lock_name(&self, _: &str, _: LockMode) -> Result<bool> {
        unreachable!("a server takes no lock")
    }

    fn put_blob(&self, _: &str, _: Digest, _: Vec<u8>) -> Result<()> {
        unreachable!("a server writes no blob")
    }

    fn retain_blobs(&self, _: &str, _: &[Digest]) -> Result<()> {
        unreachable!("a server writes no blob")
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Manifest,
    Part,
    Request,
    Answer,
}

pub type Tamper = fn(Kind, &mut Vec<u8>);

/// To the querier it is the publisher, and to the publisher the querier.
pub struct Relay {
    pub keypair: Keypair,
    pub upstream: (Url, Identity),
    pub tamper: Mutex<Tamper>,
    pub seen: Mutex<Vec<(Kind, Vec<u8>)>>,
}

impl Relay {
    fn client(&self) -> Result<Client> {
        Client::connect(
            &self.upstream.0.clone().into(),
            &self.keypair,
            &[self.upstream.1],
            timeout(),
            64 << 20,
        )
    }

    fn pass(&self, kind: Kind, message: &[u8]) -> Vec<u8> {
        let mut message = message.to_vec();
        (self.tamper.lock().unwrap())(kind, &mut message);
        self.seen.lock().unwrap().push((kind, message.clone()));
        message
    }
}

impl Service for Relay {
    fn keypair(&self) -> Result<Keypair> {
        Keypair::from_pkcs8(Zeroizing::new(self.keypair.expose().to_vec()))
    }

    fn knows(&self, _: Identity) -> bool {
        true
    }

    fn offers(&self, _: Identity, inquiry: &Inquiry) -> Result<Vec<Offer>> {
        self.client()?.offers(inquiry)
    }

    fn download(&self, _: Identity, ticket: &Ticket, channel: &dyn Channel) -> Result<()> {
        let mut client = self.client()?;
        let download = client.download(ticket)?;
        ticket.parts.iter().try_for_each(|name| {
            let kind = if name == "manifest" { Kind::Manifest } else { Kind::Part };
            channel.send_pieces(&self.pass(kind, &download.receive_blob(u64::MAX)?))?;
            channel.send(&[])
        })
    }

    /// Only for queries of one batch. An aggregate has two messages each way.
    fn query(&self, _: Identity, query: &Query, channel: &dyn Channel) -> Result<()> {
        let mut client = self.client()?;
        let upstream = client.query(query)?;
        channel.send(&upstream.receive()?)?;
        let messages = if query.aggregate.is_some() { 2 } else { 1 };
        (0..messages).try_for_each(|_| upstream.send(&self.pass(Kind::Request, &channel.receive()?)))?;
        let answers = std::iter::repeat_with(|| upstream.receive())
            .filter(|answer| !matches!(answer, Ok(a) if a.is_empty()));
        answers.take(messages).try_for_each(|answer| channel.send(&self.pass(Kind::Answer, &answer?)))
    }
}

pub fn timeout() -> Timeout {
    Timeout { cancel: Cancel::default(), silence: Duration::from_secs(20), setting: "psi_timeout".into() }
}
