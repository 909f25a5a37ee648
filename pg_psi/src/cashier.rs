//! Spending from a backend. It must outlast the caller's transaction, so a short-lived worker records it.

use std::fs;

use psi_engine::{Code, Error, Result, Store, Table, ensure};
use serde::de::DeserializeOwned;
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
    let Some(Slip { key, swap }) = take(&desk, name) else { return Ok(()) };
    background::connect_worker(background::Target::Id(database));
    let done = match swap {
        None => Tables::Alone.get(Table::Spending, &key).map(|record| (record, false)),
        Some((old, new)) => {
            Tables::Alone.swap(Table::Spending, &key, old.as_deref(), new.as_deref()).map(|done| (None, done))
        }
    };
    let reply: Reply = done.map_err(|error| (error.code(), error.message().to_owned()));
    desk.write(&format!("{name}-reply"), &reply)
}

fn ask(slip: &Slip) -> Result<(Option<String>, bool)> {
    ensure!(
        !session::is_standby(),
        NotReady,
        "a standby cannot record what partners spend; respond from the primary"
    );
    let (desk, name) = (Desk::of(session::database_id())?, psi_engine::random_id());
    desk.write(&name, slip)?;
    // The last one's slot is free a moment after its reply.
    let started = wait_for("a free background worker (see max_worker_processes)", || {
        Ok(background::start_cashier(session::database_id(), &name).then_some(()))
    });
    let reply = started.and_then(|()| {
        wait_for("the charge to be recorded", || Ok(take::<Reply>(&desk, &format!("{name}-reply"))))
    });
    _ = fs::remove_file(desk.path(&name));
    reply?.map_err(|(code, message)| Error::new(code, message))
}

fn take<T: DeserializeOwned>(desk: &Desk, name: &str) -> Option<T> {
    let json = fs::read(desk.path(name)).ok()?;
    _ = fs::remove_file(desk.path(name));
    serde_json::from_slice(&json).ok()
}
