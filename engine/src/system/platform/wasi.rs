//! The items of `unix.rs` for WebAssembly, where one thread has a file system to itself and so needs no lock.

use std::fs::{self, File, Metadata, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::UNIX_EPOCH;

use rayon::{ThreadPoolBuildError, ThreadPoolBuilder};

pub trait FileExt {
    fn read_exact_at(&self, out: &mut [u8], at: u64) -> io::Result<()>;

    fn write_all_at(&self, bytes: &[u8], at: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_exact_at(mut self: &Self, out: &mut [u8], at: u64) -> io::Result<()> {
        self.seek(SeekFrom::Start(at))?;
        self.read_exact(out)
    }

    fn write_all_at(mut self: &Self, bytes: &[u8], at: u64) -> io::Result<()> {
        self.seek(SeekFrom::Start(at))?;
        self.write_all(bytes)
    }
}

pub fn make_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

pub fn open_to_append(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).open(path)
}

/// Nobody else can put another file in one's place.
pub fn inode(_: &Metadata) -> u64 {
    0
}

pub fn lock(_: &File) -> io::Result<()> {
    Ok(())
}

pub fn try_lock(_: &File, _is_shared: bool) -> Result<(), TryLockError> {
    Ok(())
}

/// Where no thread can start, rayon works on the caller's.
pub fn in_pool<T: Send>(
    _: ThreadPoolBuilder,
    body: impl FnOnce() -> T + Send,
) -> Result<T, ThreadPoolBuildError> {
    Ok(body())
}

/// The only thread never waits, so any clock will do.
pub fn thread_seconds() -> f64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
