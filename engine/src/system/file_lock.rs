//! Locks on files and folders, which other processes see too.

use std::fs::{File, TryLockError};
use std::ops::Deref;
use std::path::Path;
use std::time::Duration;

use psi_connectors::NotForChildren;
use psi_core::Result;

use super::files::Doing;
use super::platform;

/// How often a lock that another call holds is tried again.
pub const POLL: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LockMode {
    Shared,
    Exclusive,
}

/// An open file that may be locked.
///
/// A forked child shares the lock, so closing the file would not end it. Dropping this does.
pub struct Lockable {
    _listed: NotForChildren,
    file: File,
}

impl Lockable {
    pub fn new(file: File) -> Self {
        Self { _listed: NotForChildren::new(&file), file }
    }

    /// Waits for the one lock on a folder, which its holders keep only for a few writes.
    pub fn folder(path: &Path) -> Result<Self> {
        let folder = Self::new(File::open(path).doing("open", path)?);
        platform::lock(&folder).doing("lock", path).map(|()| folder)
    }

    /// False if another lock is in the way. `path` is for the error.
    pub fn try_mode(&self, mode: LockMode, path: &Path) -> Result<bool> {
        match platform::try_lock(self, mode == LockMode::Shared) {
            Err(TryLockError::WouldBlock) => Ok(false),
            outcome => outcome.map_err(Into::into).doing("lock", path).map(|()| true),
        }
    }
}

impl Deref for Lockable {
    type Target = File;

    fn deref(&self) -> &File {
        &self.file
    }
}

impl Drop for Lockable {
    fn drop(&mut self) {
        _ = self.file.unlock();
    }
}
