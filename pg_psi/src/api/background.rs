//! Background workers: how they are registered, start, connect and run transactions.

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use pgrx::bgworkers::{BackgroundWorker, BackgroundWorkerBuilder, BgWorkerStartTime};
use pgrx::{PgTryBuilder, PgXactCallbackEvent, pg_guard, pg_sys, register_xact_callback};
use psi_engine::{Result, error};

use super::session::set;
use crate::settings;
use crate::worker::{self, Exit};

#[pg_guard]
extern "C-unwind" fn _PG_init() {
    settings::register();
    // SAFETY: only the main thread writes it.
    if unsafe { pg_sys::process_shared_preload_libraries_in_progress } && settings::boot().is_some() {
        worker_for(0).load();
    }
}

#[unsafe(no_mangle)]
#[pg_guard]
extern "C-unwind" fn psi_worker(database: pg_sys::Datum) {
    accept_signals();
    allow_more_descriptors();
    let status = match worker::run(Some(database.value() as u32).filter(|database| *database != 0)) {
        Ok(Exit::ForGood) => 0,
        Ok(Exit::Restart) => 1,
        Err(error) => crate::errors::raise(&error),
    };
    // SAFETY: nothing is left to drop. Any other status would make the postmaster restart the cluster.
    unsafe { pg_sys::proc_exit(status) }
}

#[unsafe(no_mangle)]
#[pg_guard]
extern "C-unwind" fn psi_charge_worker(database: pg_sys::Datum) {
    accept_signals();
    if let Err(error) = crate::charge_worker::run(database.value() as u32, BackgroundWorker::get_extra()) {
        crate::errors::raise(&error);
    }
}

/// With the server's own handlers. Those of pgrx only set a flag, which ends no wait for a lock or a standby.
fn accept_signals() {
    #[cfg(not(feature = "pg18"))]
    use pg_sys::pqsignal;
    #[cfg(feature = "pg18")]
    use pg_sys::pqsignal_be as pqsignal;

    unsafe extern "C-unwind" {
        fn die(signal: c_int);
        fn SignalHandlerForConfigReload(signal: c_int);
    }
    // SAFETY: both are written to be signal handlers in any process with a latch.
    unsafe {
        pqsignal(libc::SIGTERM, Some(die));
        pqsignal(libc::SIGHUP, Some(SignalHandlerForConfigReload));
        pg_sys::BackgroundWorkerUnblockSignals();
    }
}

/// The server plans to use the whole soft limit for files, and knows nothing of our sockets. If they leave it
/// no descriptor for the write-ahead log, it restarts the cluster.
fn allow_more_descriptors() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a valid structure.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// False if no worker is free.
pub fn start_charge_worker(database: u32, request: &str) -> bool {
    let worker = worker_for(database).set_type("pg_psi charge worker").set_function("psi_charge_worker");
    worker.set_extra(request).set_restart_time(None).load_dynamic().is_ok()
}

pub fn start_worker(database: u32) -> Result<()> {
    let started = worker_for(database).load_dynamic().map(drop);
    started.map_err(|_| error!(CannotListen, "no background worker is free; raise max_worker_processes"))
}

/// Database 0 is the one that the settings name.
fn worker_for(database: u32) -> BackgroundWorkerBuilder {
    BackgroundWorkerBuilder::new("pg_psi server")
        .set_library("pg_psi")
        .set_function("psi_worker")
        .set_argument(Some(database.into()))
        .enable_spi_access()
        .set_start_time(BgWorkerStartTime::RecoveryFinished)
        .set_restart_time(Some(Duration::from_secs(1)))
}

/// Runs `work` when the current transaction has ended either way, in place of other work that was waiting for that.
pub fn once_after_transaction(work: impl FnOnce() + 'static) {
    thread_local! {
        static WAITING: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
    }
    if WAITING.replace(Some(Box::new(work))).is_none() {
        for event in [PgXactCallbackEvent::Commit, PgXactCallbackEvent::Abort, PgXactCallbackEvent::Prepare] {
            register_xact_callback(event, || WAITING.take().into_iter().for_each(|work| work()));
        }
    }
}

pub enum Target<'a> {
    Id(u32),
    Name(&'a str),
}

/// Connects, and overrides the defaults that would make a charge fail or wait for ever.
pub fn connect_worker(database: Target) {
    match database {
        Target::Id(id) => BackgroundWorker::connect_worker_to_spi_by_oid(Some(id.into()), None),
        Target::Name(name) => BackgroundWorker::connect_worker_to_spi(Some(name), None),
    }
    let force = |name: &CStr, value: &CStr| {
        let context = pg_sys::GucContext::PGC_SUSET;
        let source = pg_sys::GucSource::PGC_S_OVERRIDE;
        // SAFETY: it copies both strings.
        unsafe { pg_sys::SetConfigOption(name.as_ptr(), value.as_ptr(), context, source) }
    };
    force(c"lock_timeout", c"2s");
    force(c"default_transaction_isolation", c"read committed");
    force(c"default_transaction_read_only", c"off");
}

/// Attends to signals for at most `wait`, and does not return if told to end. False once the postmaster is gone.
pub fn worker_may_continue(wait: Duration) -> bool {
    let alive = BackgroundWorker::wait_latch(Some(wait));
    // SAFETY: only this thread and its signal handlers use the flag, and no transaction is open.
    unsafe {
        if (&raw const pg_sys::ConfigReloadPending).read_volatile() != 0 {
            (&raw mut pg_sys::ConfigReloadPending).write_volatile(0);
            pg_sys::ProcessConfigFile(pg_sys::GucContext::PGC_SIGHUP);
        }
    }
    alive
}

/// Tells autovacuum of the rows written. Unless `idle`, the server may wait for more.
pub fn report_statistics(idle: bool) {
    // SAFETY: no transaction is open.
    unsafe { pg_sys::pgstat_report_stat(idle) };
}

/// Runs `body` in a transaction of its own, in a worker. It has committed durably if the result is `Ok`, and else not at all.
pub fn transaction<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: a worker is outside any transaction here, and it is again afterwards on both paths.
    unsafe {
        let context = pg_sys::CurrentMemoryContext;
        let attempt = AssertUnwindSafe(|| {
            pg_sys::SetCurrentStatementStartTimestamp();
            pg_sys::StartTransactionCommand();
            if pg_sys::synchronous_commit == pg_sys::SyncCommitLevel::SYNCHRONOUS_COMMIT_OFF as c_int {
                set(c"synchronous_commit", c"local", pg_sys::GucAction::GUC_ACTION_LOCAL);
            }
            pg_sys::PushActiveSnapshot(pg_sys::GetTransactionSnapshot());
            let result = body();
            pg_sys::PopActiveSnapshot();
            if result.is_err() {
                pg_sys::AbortCurrentTransaction();
                return result;
            }
            pg_sys::CommitTransactionCommand();
            // If an order to end cut short the wait for a standby, nobody may act on this commit.
            pgrx::check_for_interrupts!();
            result
        });
        let result = PgTryBuilder::new(attempt)
            .catch_others(|failure| {
                pg_sys::AbortCurrentTransaction();
                Err(crate::errors::caught(&failure))
            })
            .execute();
        pg_sys::CurrentMemoryContext = context;
        result
    }
}
