//! The master key's file.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use psi_core::crypto::labels;
use psi_core::crypto::secret::{Key, Secret};
use psi_core::{Code, Digest, Result, error};
use zeroize::Zeroizing;

use crate::system::file_lock::Lockable;
use crate::system::files::{self, Doing};
use crate::system::platform::make_private_folder;

/// The file's first line. Each further line is a key in hex; the first seals, and any may open.
const HEADER: &str = "psi master key, format 1";

/// The keys that seal and open. `None` if there is no file.
pub fn read(path: &Path) -> Result<Option<Vec<Key>>> {
    Ok(secrets(path)?.map(|secrets| secrets.iter().map(|secret| secret.derive(labels::SEALING)).collect()))
}

/// Of two calls that race, both end up with the first one's key.
pub fn create(path: &Path) -> Result<()> {
    let draft = draft(path, &[&Secret::random()?])?;
    draft.as_file().sync_all().doing("write", path)?;
    match draft.persist_noclobber(path).map_err(|failure| failure.error) {
        Err(cause) if cause.kind() != ErrorKind::AlreadyExists => Err(cause).doing("write", path),
        _ => files::sync_parent(path),
    }
}

/// Puts a new key first in the file. The old keys stay: a crash or a rollback may leave secrets sealed under them,
/// and so may any backup.
pub fn add_new_key(path: &Path) -> Result<()> {
    let path = fs::canonicalize(path).doing("open", path)?;
    let _turn = Lockable::folder(files::parent(&path))?;
    let new = Secret::random()?;
    let old = secrets(&path)?.unwrap_or_default();
    files::persist(draft(&path, &[&new].into_iter().chain(&old).collect::<Vec<_>>())?, &path)
}

/// Gives `main` and each of its `copies` every key that one of them has, so that a lost or older file is mended.
///
/// A copy that cannot be read or written is passed over, and a `main` that is no key file is an error.
pub fn merge_master_key_files(main: &Path, copies: &[PathBuf]) -> Result<()> {
    let folder = make_folder_of(main)?;
    let _turn = Lockable::folder(folder)?;
    let mut found = vec![(main, secrets(main)?.unwrap_or_default())];
    found.extend(
        copies.iter().filter_map(|copy| Some((copy.as_path(), secrets(copy).ok()?.unwrap_or_default()))),
    );
    // The file with the most keys has seen the latest rotation, so its first key goes on sealing.
    found.sort_by_key(|(path, secrets)| (std::cmp::Reverse(secrets.len()), *path == main));
    let mut all: Vec<&Secret> = Vec::new();
    for secret in found.iter().flat_map(|(_, secrets)| secrets) {
        if !all.iter().any(|known| name_of(known) == name_of(secret)) {
            all.push(secret);
        }
    }
    for (path, _) in found.iter().filter(|(_, secrets)| secrets.len() < all.len()) {
        let target = fs::canonicalize(path).unwrap_or(path.to_path_buf());
        let written = draft(&target, &all).and_then(|draft| files::persist(draft, &target));
        written.or_else(|error| if *path == main { Err(error) } else { Ok(()) })?;
    }
    Ok(())
}

/// Keys are compared by this, so that no branch depends on their bytes.
fn name_of(secret: &Secret) -> Digest {
    Digest::of(secret.derive(labels::KEY_NAME).expose())
}

fn secrets(path: &Path) -> Result<Option<Vec<Secret>>> {
    let bytes = files::read(path).map_err(|error| error.with_code(Code::MasterKey))?;
    let Some(bytes) = bytes.map(Zeroizing::new) else { return Ok(None) };
    let damaged = || {
        error!(
            MasterKey,
            "{} is not a master key file; put the right file back, or remove it",
            path.display()
        )
    };
    let text =
        std::str::from_utf8(&bytes).ok().and_then(|text| text.strip_prefix(HEADER)).ok_or_else(damaged)?;
    let secrets = text.split_ascii_whitespace().map(Secret::from_hex).collect::<Option<Vec<_>>>();
    secrets.filter(|secrets| !secrets.is_empty()).map(Some).ok_or_else(damaged)
}

fn draft(path: &Path, secrets: &[&Secret]) -> Result<tempfile::NamedTempFile> {
    make_folder_of(path)?;
    let lines: Vec<_> = secrets.iter().map(|secret| secret.to_hex()).collect();
    let mut pieces = vec![HEADER.as_bytes(), b"\n"];
    pieces.extend(lines.iter().flat_map(|line| [line.as_bytes(), b"\n"]));
    files::draft(path, &pieces)
}

fn make_folder_of(path: &Path) -> Result<&Path> {
    let folder = files::parent(path);
    make_private_folder(folder).doing("make", folder).map(|()| folder)
}
