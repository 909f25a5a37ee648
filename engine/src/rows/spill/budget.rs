//! How much of a list stays in memory.

use std::path::PathBuf;

use psi_core::Cancel;

use crate::system::settings::Settings;

/// A call has at most this many lists in memory at a time, counting the slack of growing them.
const SHARES: usize = 8;

/// What one list may hold in memory, and where the rest goes.
#[derive(Clone)]
pub struct SpillBudget {
    pub(super) bytes: usize,
    pub(super) folder: PathBuf,
    pub(super) cancel: Cancel,
}

impl SpillBudget {
    pub fn new(settings: &Settings, cancel: &Cancel) -> Self {
        // Past 64 MiB a run sorts no faster, and sorting it would hold up a cancellation.
        let bytes = (settings.memory_limit.max(Settings::MIN_MEMORY_LIMIT) / SHARES).min(64 << 20);
        let home = settings.home.0.clone().filter(|home| home.is_dir());
        Self { bytes, folder: home.unwrap_or_else(std::env::temp_dir), cancel: cancel.clone() }
    }

    pub fn check_cancel(&self) -> psi_core::Result<()> {
        self.cancel.check()
    }

    /// The budget of one among `calls` that run together.
    pub fn shared_by(self, calls: usize) -> Self {
        Self { bytes: (self.bytes / calls).max(Settings::MIN_MEMORY_LIMIT / SHARES), ..self }
    }
}
