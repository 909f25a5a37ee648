//! A flag by which a host stops work that runs on other threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result, error};

/// Long work calls such a function several times a second, and stops at its error.
pub type Tick<'a> = &'a (dyn Fn() -> Result<()> + Sync);

#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Long work calls this several times a second.
    pub fn check(&self) -> Result<()> {
        if self.0.load(Ordering::Relaxed) { Err(Self::error()) } else { Ok(()) }
    }

    pub fn error() -> Error {
        error!(Cancelled, "the work was cancelled")
    }
}
