//! What the engine needs of an operating system, on Linux and macOS. `wasi.rs` has the same items.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, TryLockError};
use std::io;
pub use std::os::unix::fs::FileExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};
use rustix::time::{ClockId, clock_gettime};

/// Makes a folder and those above it, which only this user can enter.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// If the file is new, only this user can read it.
pub fn open_to_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).mode(0o600).open(path)
}

/// Tells a file from one that has taken its name.
pub fn inode(metadata: &Metadata) -> u64 {
    metadata.ino()
}

pub fn lock(file: &File) -> io::Result<()> {
    file.lock()
}

pub fn try_lock(file: &File, is_shared: bool) -> Result<(), TryLockError> {
    if is_shared { file.try_lock_shared() } else { file.try_lock() }
}

/// Runs `body` with the pool's threads, which end with it.
pub fn in_pool<T: Send>(
    pool: ThreadPoolBuilder,
    body: impl FnOnce() -> T + Send,
) -> Result<T, ThreadPoolBuildError> {
    pool.build_scoped(|thread| thread.run(), |pool| pool.install(body))
}

/// This thread's CPU clock, which stands still while it waits for a message or for a busy machine.
pub fn thread_seconds() -> f64 {
    let time = clock_gettime(ClockId::ThreadCPUTime);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}
