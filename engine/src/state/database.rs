//! A host's store with its settings, and the locks that a call takes in it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use psi_core::{Cancel, Result, ensure};

use super::store::Store;
use crate::system::file_lock::{LockMode, POLL};
use crate::system::settings::Settings;

/// How long a call waits for another's transaction.
const LOCK_WAIT: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Database {
    pub store: Arc<dyn Store>,
    pub settings: Settings,
}

impl Database {
    /// Makes this call the only writer of a dataset, whether that is our own or imported.
    pub(crate) fn lock_dataset(&self, name: &str) -> Result<()> {
        ensure!(
            self.store.try_lock(name)?,
            NotReady,
            "another call is changing dataset '{name}'; wait for it to end (see psi.progress)"
        );
        Ok(())
    }

    /// The same, for a call that can wait a moment.
    pub(crate) fn wait_for_dataset(&self, name: &str, cancel: &Cancel) -> Result<()> {
        let began = Instant::now();
        while began.elapsed() < LOCK_WAIT {
            if self.store.try_lock(name)? {
                return Ok(());
            }
            cancel.check()?;
            std::thread::sleep(POLL);
        }
        self.lock_dataset(name)
    }

    /// Locks a name until this call commits. `holder` says what a transaction that is in the way is doing.
    pub(crate) fn lock_name(&self, name: &str, mode: LockMode, cancel: &Cancel, holder: &str) -> Result<()> {
        let began = Instant::now();
        while !self.store.try_lock_name(name, mode)? {
            ensure!(
                began.elapsed() < LOCK_WAIT,
                NotReady,
                "another transaction is {holder}; wait for it to end"
            );
            cancel.check()?;
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}
