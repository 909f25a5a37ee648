//! Spending from a backend. It must outlast the caller's transaction, so a short-lived worker records it.

use psi_engine::{Code, Error, Result, Store, Table, ensure};
use serde::{Deserialize, Serialize};

use crate::api::{background, session};
use crate::desk::{Desk, wait_for};
use crate::store::Tables;

#[derive(Serialize, Deserialize)]
struct Slip {
    key: String,
    /// The old and the new record; `None` only reads.
    swap: Option<(Option<String>, Option<String>)>,
}

/// The record that was read, or whether the swap took place.
type Reply = std::result::Result<(Option<String>, bool), (Code, String)>;

pub fn get(key: &str) -> Result<Option<String>> {
    ask(&Slip { key: key.to_owned(), swap: None }).map(|(record, _)| record)
}

pub fn swap(key: &str, old: Option<&str>, new: Option<&str>) -> Result<bool> {
    ask(&Slip { key: key.to_owned(), swap: Some((old.map(str::to_owned), new.map(str::to_owned))) })
        .map(|(_, done)| done)
}

/// The worker's side.
pub fn run(database: u32, name: &str) -> Result<()> {
    let desk = Desk::of(database)?;
    let Some(Slip { key, swap }) = desk.read(name) else { return Ok(()) };
    background::connect_worker(background::Target::Id(database));
    let done = match swap {
        None => Tables::Alone.get(Table::Spending, &key).map(|record| (record, false)),
        Some((old, new)) => {
            Tables::Alone.swap(Table::Spending, &key, old.as_deref(), new.as_deref()).map(|done| (None, done))
        }
    };
    let reply: Reply = done.map_err(|error| (error.code(), error.message().to_owned()));
    desk.write(&reply_to(name), &reply)?;
    if !desk.has(name) {
        desk.remove(&reply_to(name));
    }
    Ok(())
}

fn ask(slip: &Slip) -> Result<(Option<String>, bool)> {
    ensure!(
        !session::is_standby(),
        NotReady,
        "a standby cannot record what partners spend; respond from the primary"
    );
    let (desk, name) = (Desk::of(session::database_id())?, psi_engine::random_id());
    let _tidy = Tidy(&desk, &name);
    desk.write(&name, slip)?;
    // The last one's slot is free a moment after its reply.
    wait_for("a free background worker (see max_worker_processes)", || {
        Ok(background::start_cashier(session::database_id(), &name).then_some(()))
    })?;
    let reply: Reply = wait_for("the charge to be recorded", || Ok(desk.read(&reply_to(&name))))?;
    reply.map_err(|(code, message)| Error::new(code, message))
}

/// Removes a slip and then its reply, even if the call is cancelled. The worker removes a reply that comes later.
struct Tidy<'a>(&'a Desk, &'a str);

impl Drop for Tidy<'_> {
    fn drop(&mut self) {
        self.0.remove(self.1);
        self.0.remove(&reply_to(self.1));
    }
}

fn reply_to(name: &str) -> String {
    format!("{name}-reply")
}
