//! All that one call has to work with, whatever asked for it.

use std::sync::Mutex;

use psi_core::{Cancel, Result, locked};

use crate::rows::spill::SpillBudget;
use crate::rows::values::Batch;
use crate::state::audit::Change;
use crate::state::database::Database;
use crate::state::progress::Progress;
use crate::system::platform::in_pool;
use crate::system::threads::no_threads;

pub struct Context {
    pub db: Database,
    pub cancel: Cancel,
    /// The name under which the audit and `psi.progress` show the call.
    pub operation: &'static str,
    inputs: Mutex<Box<dyn Inputs>>,
}

/// The rows of a call's [`Input`](crate::Input)s, one input after the other.
pub trait Inputs: Send {
    /// The next rows of the current input. After its `None` comes the next input.
    fn read(&mut self) -> Result<Option<Batch>>;
}

impl Context {
    pub fn new(db: Database, cancel: Cancel, operation: &'static str, inputs: Box<dyn Inputs>) -> Self {
        Self { db, cancel, operation, inputs: inputs.into() }
    }

    /// See [`Inputs::read`].
    pub fn read(&self) -> Result<Option<Batch>> {
        locked(&self.inputs).read()
    }

    /// Runs `body` with as many threads as the settings allow, which end with it.
    pub fn with_threads<T: Send>(&self, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        in_pool(self.db.settings.pool(), body).map_err(no_threads)?
    }

    pub fn progress(&self, dataset: &str) -> Result<Progress> {
        Progress::start(&self.db.settings, &self.cancel, self.operation, dataset)
    }

    pub fn spill(&self) -> SpillBudget {
        SpillBudget::new(&self.db.settings, &self.cancel)
    }

    /// For the audit of a change to the database's partners or keys.
    pub fn database_change(&self) -> Change {
        Change::new(&self.db.settings, self.operation, None)
    }

    /// For the audit of a change to a dataset or to its grants.
    pub fn dataset_change(&self, dataset: &str) -> Change {
        Change::new(&self.db.settings, self.operation, Some(dataset))
    }
}
