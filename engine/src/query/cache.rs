//! Downloaded manifests and parts, by digest. Any of its files may be deleted at any time.
//!
//! A payload is checked against its signed digest once, on its way in. After that a CRC guards it
//! against accidents, which is fast enough to do on every query.

use std::collections::HashSet;
use std::path::PathBuf;

use bytes::Bytes;
use psi_core::{Digest, Result};

use crate::Home;
use crate::files::{self, Doing, name_for};

/// Each file starts with this, then the CRC-32 of its name and its payload.
const MAGIC: &[u8; 4] = b"psi1";

pub struct Cache {
    home: Home,
    folder: String,
}

impl Cache {
    pub fn open(home: &Home, partner: &str, dataset: &str) -> Self {
        Self { home: home.clone(), folder: format!("cache/{}", name_for(&format!("{partner}.{dataset}"))) }
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.path(digest).is_some_and(|path| path.is_file())
    }

    pub fn get(&self, digest: Digest) -> Option<Bytes> {
        let mut header = Bytes::from(std::fs::read(self.path(digest)?).ok().filter(|file| file.len() >= 8)?);
        let payload = header.split_off(8);
        (header[..4] == *MAGIC && header[4..] == checksum(digest, &payload)).then_some(payload)
    }

    pub fn put(&self, digest: Digest, payload: &[u8]) -> Result<()> {
        let path = self.home.folder(&self.folder)?.join(digest.to_string());
        let draft = files::draft(&path, &[MAGIC, &checksum(digest, payload), payload])?;
        files::present(draft.persist(&path).map_err(|failure| failure.error)).doing("write", &path).map(drop)
    }

    /// Removes what belongs to other versions. A query that still needs it fetches it again.
    pub fn retain(&self, keep: impl Iterator<Item = Digest>) {
        let keep: HashSet<_> = keep.filter_map(|digest| self.path(digest)).collect();
        let all =
            self.home.find(&self.folder).and_then(|folder| files::list(&folder).ok()).unwrap_or_default();
        all.iter().filter(|path| !keep.contains(*path)).for_each(|path| _ = files::remove(path));
    }

    fn path(&self, digest: Digest) -> Option<PathBuf> {
        Some(self.home.find(&self.folder)?.join(digest.to_string()))
    }
}

fn checksum(digest: Digest, payload: &[u8]) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&digest.0);
    crc.update(payload);
    crc.finalize().to_le_bytes()
}
