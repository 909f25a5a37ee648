//! Downloaded manifests and parts, by digest. Any of its files may be deleted at any time.
//!
//! A payload is checked against its signed digest once, on its way in. After that a CRC guards it
//! against accidents, which is fast enough to do on every query.

use std::collections::HashSet;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use psi_core::{Digest, Result};

use super::version::Shelf;
use crate::Home;
use crate::files::{self, Doing, name_for};

/// Each file starts with this, then the CRC-32 of its name and its payload.
const MAGIC: &[u8; 4] = b"psi1";

/// The name under which the digest of the last whole version's manifest is kept.
pub const LATEST: Digest = Digest([0; 32]);

pub fn folder_name(remote: &str) -> String {
    format!("cache/{}", name_for(remote))
}

#[derive(Clone)]
pub struct Cache {
    home: Home,
    name: String,
    folder: PathBuf,
    /// Shared among the queries that use the folder, so that none tidies away another's version.
    lock: Arc<File>,
}

impl Cache {
    pub fn open(home: &Home, remote: &str) -> Result<Self> {
        let name = folder_name(remote);
        let folder = home.folder(&name)?;
        let lock =
            File::open(&folder).and_then(|lock| lock.lock_shared().map(|()| lock)).doing("lock", &folder)?;
        Ok(Self { home: home.clone(), name, folder, lock: lock.into() })
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.path(digest).is_file()
    }

    /// Removes what belongs to other versions, unless another query is running.
    pub fn retain(&self, keep: impl Iterator<Item = Digest>) -> Result<()> {
        if self.lock.try_lock().is_ok() {
            let keep: HashSet<_> = keep.map(|digest| self.path(digest)).collect();
            let all = files::list(&self.folder).unwrap_or_default();
            all.iter().filter(|path| !keep.contains(*path)).for_each(|path| _ = files::remove(path));
        }
        self.lock.lock_shared().doing("lock", &self.folder)
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(digest.to_string())
    }
}

impl Shelf for Cache {
    fn get(&self, digest: Digest) -> Result<Option<Bytes>> {
        let Some(file) = std::fs::read(self.path(digest)).ok().filter(|file| file.len() >= 8) else {
            return Ok(None);
        };
        let mut header = Bytes::from(file);
        let payload = header.split_off(8);
        Ok((header[..4] == *MAGIC && header[4..] == checksum(digest, &payload)).then_some(payload))
    }

    fn put(&self, digest: Digest, payload: &[u8]) -> Result<()> {
        let path = self.home.folder(&self.name)?.join(digest.to_string());
        let draft = files::draft(&path, &[MAGIC, &checksum(digest, payload), payload])?;
        files::present(draft.persist(&path).map_err(|failure| failure.error)).doing("write", &path).map(drop)
    }
}

fn checksum(digest: Digest, payload: &[u8]) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&digest.0);
    crc.update(payload);
    crc.finalize().to_le_bytes()
}
