//! The background worker that serves one database. Its main thread runs the serving threads' errands.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use psi_engine::{Cancel, Database, HostProxy, Result, Server, Url};

use crate::api::{background, session};
use crate::mailbox::{Mailbox, Order};
use crate::store::Tables;
use crate::threads::Threaded;
use crate::{charge_worker, settings};

/// A worker whose database was dropped would otherwise be restarted for ever.
const MAX_ATTEMPTS: u32 = 5;

/// The mailbox of the worker that starts at boot, until it knows its database.
const NO_DATABASE: u32 = 0;
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

const LOOK_FOR_EXTENSION: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);

/// Whether the postmaster is to start the worker again.
pub enum Exit {
    ForGood,
    Restart,
}

/// `database` is `None` for the worker that starts at boot.
pub fn run(database: Option<u32>) -> Result<Exit> {
    let mut boot_order = None;
    if database.is_none() && !back_off()? {
        return Ok(Exit::Restart);
    }
    match (database, settings::boot()) {
        (Some(database), _) => {
            let mailbox = Mailbox::of(database)?;
            if !mailbox.has_order() || mailbox.count_attempt() > MAX_ATTEMPTS {
                return Ok(Exit::ForGood);
            }
            background::connect_worker(background::Target::Id(database));
            mailbox.forget_attempts();
        }
        (None, Some((name, address))) => {
            background::connect_worker(background::Target::Name(&name));
            Mailbox::of(NO_DATABASE)?.forget_attempts();
            // It may have to fetch the master key from a copy.
            _ = charge_worker::catch_up_here(settings::given_key_file());
            boot_order = Some(Order::new(
                &Url::parse(&address)?,
                background::transaction(|| Ok(settings::current()))?,
            ));
        }
        (None, None) => return Ok(Exit::ForGood),
    }
    let mailbox = Mailbox::of(session::database_id())?;
    // A session that only looks whether a worker lives holds the lock for a moment.
    let attempts = (0..20).map(|_| {
        mailbox.try_lock("worker").inspect(|lock| std::thread::sleep(POLL / 10 * lock.is_none().into()))
    });
    let Some(_alive) = attempts.filter_map(Result::transpose).next().transpose()? else {
        return Ok(Exit::ForGood);
    };
    let awaited = boot_order.is_none();
    let Some(order) = boot_order.or_else(|| mailbox.order()) else { return Ok(Exit::ForGood) };
    serve(&mailbox, order, awaited)
}

/// Waits twice as long after each start that did not reach the database. A reload of the settings ends the wait.
fn back_off() -> Result<bool> {
    let failures = Mailbox::of(NO_DATABASE)?.count_attempt() - 1;
    if failures == 0 {
        return Ok(true);
    }
    let wait = Duration::from_secs(2u64.saturating_pow(failures)).min(LONGEST_BACK_OFF);
    // A process starts with its latch set, and the first wait only clears that.
    Ok(background::worker_may_continue(Duration::ZERO) && background::worker_may_continue(wait))
}

fn serve(mailbox: &Mailbox, mut order: Order, awaited: bool) -> Result<Exit> {
    let mut extension = Extension::new();
    let (deliver, errands) = mpsc::channel();
    let cancel = Cancel::default();
    let store = Arc::new(HostProxy::new(cancel.clone(), false, move |errand| _ = deliver.send(errand)));
    let db = Database { store, settings: order.settings() };
    let address = order.url.as_ref().unwrap_or(&order.address);
    let address = Url::parse(address)?;
    let serving = match Threaded::start(|| Ok(Serving { cancel, server: psi_engine::serve(db, &address)? })) {
        Ok(serving) => serving,
        Err(error) if awaited && order.url.is_none() => {
            order.failure = Some((error.code(), error.message().to_owned()));
            return mailbox.put(&order).map(|()| Exit::ForGood);
        }
        Err(error) => return Err(error),
    };
    let url = serving.with(|serving| serving.server.url().to_string());
    pgrx::log!("pg_psi is serving at {url}");
    if order.url.replace(url).is_none() {
        mailbox.put(&order)?;
    }
    while mailbox.has_order() {
        if !background::worker_may_continue(Duration::ZERO) {
            return Ok(Exit::Restart);
        }
        if extension.was_dropped() {
            pgrx::log!("pg_psi stops serving, since the extension was dropped");
            mailbox.withdraw();
        }
        let idle = errands.recv_timeout(POLL).map(|errand| errand(&Tables::Server)).is_err();
        background::report_statistics(idle);
    }
    Ok(Exit::ForGood)
}

/// The extension as the worker has last seen it. At first it may not be there, or not committed.
struct Extension {
    id: Option<u32>,
    looked: Instant,
}

impl Extension {
    fn new() -> Self {
        Self { id: Self::current().ok().flatten(), looked: Instant::now() }
    }

    fn was_dropped(&mut self) -> bool {
        if self.looked.elapsed() < LOOK_FOR_EXTENSION {
            return false;
        }
        self.looked = Instant::now();
        let Ok(now) = Self::current() else { return false };
        std::mem::replace(&mut self.id, now).is_some_and(|before| Some(before) != now)
    }

    fn current() -> Result<Option<u32>> {
        background::transaction(|| Ok(session::extension_id()))
    }
}

struct Serving {
    cancel: Cancel,
    server: Server,
}

impl Drop for Serving {
    /// The server waits for its calls, and they must not wait for errands that nobody will run.
    fn drop(&mut self) {
        self.cancel.cancel();
    }
}
