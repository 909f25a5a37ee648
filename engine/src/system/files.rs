//! File operations whose errors name the file, and whose results survive a crash.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use psi_core::{Digest, Result, error};
use tempfile::NamedTempFile;

pub trait Doing<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| error!(Storage, "cannot {verb} {}: {cause}", path.display()))
    }
}

/// A file name for any text, the same on file systems that ignore case.
pub fn name_for(text: &str) -> String {
    hex::encode(&Digest::of(text.as_bytes()).0[..16])
}

/// Turns "no such file" into `None`.
pub fn present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    present(fs::read(path)).doing("read", path)
}

/// About a megabyte of a file's lines from an offset on, each with the offset after it. Empty lines are left out.
pub fn lines(path: &Path, mut offset: u64) -> Result<Vec<(String, u64)>> {
    let Some(mut file) = present(File::open(path)).doing("open", path)? else { return Ok(Vec::new()) };
    file.seek(SeekFrom::Start(offset)).doing("read", path)?;
    let mut file = BufReader::new(file);
    let mut lines = Vec::new();
    let mut line = Vec::new();
    let end = offset + (1 << 20);
    while (offset < end || lines.is_empty()) && file.read_until(b'\n', &mut line).doing("read", path)? > 0 {
        offset += line.len() as u64;
        if !line.trim_ascii().is_empty() {
            lines.push((String::from_utf8_lossy(line.trim_ascii()).into_owned(), offset));
        }
        line.clear();
    }
    Ok(lines)
}

/// The time since a file last changed. `None` if it is missing, or dated in the future.
pub fn age(path: &Path) -> Option<Duration> {
    fs::metadata(path).ok()?.modified().ok()?.elapsed().ok()
}

pub fn remove_folder(path: &Path) -> Result<()> {
    present(fs::remove_dir_all(path)).doing("remove", path).map(drop)
}

pub fn remove(path: &Path) -> Result<()> {
    present(fs::remove_file(path)).doing("remove", path).map(drop)
}

/// The paths in a folder; none if it is missing.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = present(fs::read_dir(folder)).doing("list", folder)?.into_iter().flatten();
    entries.map(|entry| entry.map(|entry| entry.path()).doing("list", folder)).collect()
}

/// Afterwards, even after a power cut, `path` holds all of its old bytes or all of the new.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    persist(draft(path, &[bytes])?, path)
}

pub fn persist(draft: NamedTempFile, path: &Path) -> Result<()> {
    draft.as_file().sync_all().doing("write", path)?;
    draft.persist(path).map_err(|failure| failure.error).doing("write", path)?;
    sync_parent(path)
}

/// A private file beside `path`, removed unless it is persisted.
pub fn draft(path: &Path, pieces: &[&[u8]]) -> Result<NamedTempFile> {
    let mut draft = NamedTempFile::new_in(parent(path)).doing("write", path)?;
    pieces.iter().try_for_each(|piece| draft.write_all(piece)).doing("write", path)?;
    Ok(draft)
}

pub fn sync_parent(path: &Path) -> Result<()> {
    File::open(parent(path)).and_then(|folder| folder.sync_all()).doing("sync", parent(path))
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
