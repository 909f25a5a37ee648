//! Work that a backend needs done outside its caller's transaction. A short-lived worker does it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use psi_engine::{Code, Commit, Database, Error, Result, Store, Table, ensure, take_in_waiting_rows};
use serde::{Deserialize, Serialize};

use crate::api::{background, session};
use crate::mailbox::{Mailbox, wait_at_most};
use crate::store::Tables;
use crate::{key_copies, settings};

/// For what a call cannot do without, and for what it can.
pub const LONG_WAIT: Duration = Duration::from_secs(30);
pub const BRIEF_WAIT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
enum Task {
    Get(Table, String),
    Commit(Commit),
    /// Chain the audit's waiting rows, and see to the master key's copies. The file is the session's setting.
    CatchUp {
        master_key_file: Option<PathBuf>,
    },
}

#[derive(Serialize, Deserialize)]
struct ChargeRequest {
    task: Task,
    wants_reply: bool,
}

/// The record that was read, and whether the commit took place.
type Reply = std::result::Result<(Option<String>, bool), (Code, String)>;

pub fn get(table: Table, key: &str, timeout: Duration) -> Result<Option<String>> {
    ask(Task::Get(table, key.to_owned()), timeout).map(|(record, _)| record)
}

pub fn commit(commit: Commit, timeout: Duration) -> Result<bool> {
    ask(Task::Commit(commit), timeout).map(|(_, done)| done)
}

/// Nothing is lost if this fails: the work waits for the next call.
pub fn catch_up() {
    if !session::is_standby() {
        _ = ask_once(Task::CatchUp { master_key_file: settings::given_key_file() });
    }
}

/// The same when the transaction ends, and without waiting for it.
pub fn catch_up_afterwards() {
    if session::is_standby() {
        return;
    }
    let database = session::database_id();
    let task = Task::CatchUp { master_key_file: settings::given_key_file() };
    background::once_after_transaction(move || {
        let name = psi_engine::random_id();
        if let Ok(mailbox) = Mailbox::of(database)
            && mailbox.write(&name, &ChargeRequest { task, wants_reply: false }).is_ok()
            && !background::start_charge_worker(database, &name)
        {
            mailbox.remove(&name);
        }
    });
}

/// The worker's side.
pub fn run(database: u32, name: &str) -> Result<()> {
    let mailbox = Mailbox::of(database)?;
    let Some(ChargeRequest { task, wants_reply }) = mailbox.read(name) else { return Ok(()) };
    if !wants_reply {
        mailbox.remove(name);
    }
    background::connect_worker(background::Target::Id(database));
    let done = match task {
        Task::Get(table, key) => Tables::ChargeWorker.get(table, &key).map(|record| (record, false)),
        Task::Commit(commit) => Tables::ChargeWorker.commit(commit).map(|done| (None, done)),
        Task::CatchUp { master_key_file } => catch_up_here(master_key_file).map(|()| (None, true)),
    };
    let reply: Reply = done.map_err(|error| (error.code(), error.message().to_owned()));
    if mailbox.has(name) {
        mailbox.write(&reply_to(name), &reply)?;
    }
    if !mailbox.has(name) {
        mailbox.remove(&reply_to(name));
    }
    Ok(())
}

/// In a worker, outside any transaction.
pub fn catch_up_here(master_key_file: Option<PathBuf>) -> Result<()> {
    let Some(settings) = background::transaction(|| {
        Ok(session::extension_id().map(|_| settings::with_key_file(master_key_file.clone())))
    })?
    else {
        return Ok(());
    };
    // The names of its files are too long for `pg_basebackup`.
    psi_engine::drop_cache_of_format_1(&settings.home);
    let db = Database { store: Arc::new(Tables::ChargeWorker), settings };
    // Copies come on both sides: an old one may have the key, and taking rows in may make it.
    let keep_copies =
        || if master_key_file.is_none() { background::transaction(key_copies::keep) } else { Ok(()) };
    let outcome = keep_copies().and_then(|()| take_in_waiting_rows(&db)).and_then(|()| keep_copies());
    outcome.inspect_err(|error| db.store.log(&format!("audit rows are still waiting: {}", error.message())))
}

fn ask(task: Task, timeout: Duration) -> Result<(Option<String>, bool)> {
    ensure!(
        !session::is_standby(),
        NotReady,
        "a standby cannot record what partners spend; respond from the primary"
    );
    let pending = Pending::new(task)?;
    // The last one's slot is free a moment after its reply.
    wait_at_most(timeout, "a free background worker (see max_worker_processes)", || {
        Ok(pending.start().then_some(()))
    })?;
    pending.reply(LONG_WAIT)
}

/// For work that need not hold up a query when no worker is free.
fn ask_once(task: Task) -> Result<()> {
    let pending = Pending::new(task)?;
    if pending.start() { pending.reply(BRIEF_WAIT).map(drop) } else { Ok(()) }
}

/// Removes its request and then the reply, even if the call is cancelled. The worker removes a reply that comes later.
struct Pending {
    mailbox: Mailbox,
    name: String,
}

impl Pending {
    fn new(task: Task) -> Result<Self> {
        let pending = Self { mailbox: Mailbox::of(session::database_id())?, name: psi_engine::random_id() };
        pending.mailbox.write(&pending.name, &ChargeRequest { task, wants_reply: true }).map(|()| pending)
    }

    fn start(&self) -> bool {
        background::start_charge_worker(session::database_id(), &self.name)
    }

    fn reply(&self, timeout: Duration) -> Result<(Option<String>, bool)> {
        let reply: Reply = wait_at_most(timeout, "a background worker's reply", || {
            Ok(self.mailbox.read(&reply_to(&self.name)))
        })?;
        reply.map_err(|(code, message)| Error::new(code, message))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.mailbox.remove(&self.name);
        self.mailbox.remove(&reply_to(&self.name));
    }
}

fn reply_to(name: &str) -> String {
    format!("{name}-reply")
}
