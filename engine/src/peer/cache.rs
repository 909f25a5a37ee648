//! Downloaded manifests and parts, by digest. Any of its files may be deleted at any time.
//!
//! A payload is checked against its signed digest once, on its way in. After that a CRC guards it
//! against accidents, which is fast enough to do on every query.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use psi_connectors::NotForChildren;
use psi_core::{Digest, Result, locked};
use tempfile::NamedTempFile;

use super::version::PartStore;
use crate::state::store::AUDIT_FILE;
use crate::system::file_lock::Lockable;
use crate::system::files::{self, Doing, name_for};
use crate::system::settings::Home;

/// Each file starts with this, then the CRC-32 of its name and its payload.
const MAGIC: &[u8; 4] = b"psi1";

/// The name under which the digest of the last whole version's manifest is kept.
pub const LATEST: Digest = Digest([0; 32]);

/// Of a digest, in a file's name. `pg_basebackup` fails on a path of 100 bytes in the data directory.
const NAME_BYTES: usize = 20;

const CLAIM_PREFIX: &str = "claim";

const FOLDER: &str = "cache";

pub fn folder_name(owner: &str) -> String {
    format!("{FOLDER}/{}", name_for(owner))
}

/// Empties the cache of a home in format version 1, which is known by its audit file.
pub fn drop_cache_of_format_1(home: &Home) {
    if let Some(cache) = home.find(FOLDER)
        && home.find(AUDIT_FILE).is_some_and(|audit| audit.exists())
    {
        _ = files::remove_folder(&cache);
    }
}

#[derive(Clone)]
pub struct Cache {
    home: Home,
    name: String,
    folder: PathBuf,
    claim: Arc<Mutex<Claim>>,
}

/// What one query has used, so that no other tidies it away. Its file counts while it is locked.
struct Claim {
    _listed: NotForChildren,
    file: NamedTempFile,
    digests: HashSet<Digest>,
    /// Locked shared for each use, and exclusively to tidy.
    folder: Lockable,
}

impl Cache {
    pub fn open(home: &Home, owner: &str) -> Result<Self> {
        let name = folder_name(owner);
        let folder = home.folder(&name)?;
        let claim = Arc::new(Claim::new(&folder).doing("write in", &folder)?.into());
        Ok(Self { home: home.clone(), name, folder, claim })
    }

    pub fn has(&self, digest: Digest) -> bool {
        self.path(digest).is_file()
    }

    /// Removes what is neither to `keep` nor used by another running query. If the folder is busy, a later call will.
    pub fn retain(&self, keep: impl Iterator<Item = Digest>) -> Result<()> {
        let own = self.claim();
        if own.folder.try_lock().is_err() {
            return Ok(());
        }
        let mut keep: HashSet<_> = keep.map(|digest| self.path(digest)).collect();
        let mut all = files::list(&self.folder).unwrap_or_default();
        all.retain(|path| path.file_name() != own.file.path().file_name());
        for path in &all {
            if let Some(claimed) = claimed_by(path) {
                keep.extend(claimed.as_chunks().0.iter().map(|digest| self.path(Digest(*digest))));
                keep.insert(path.clone());
            }
        }
        all.iter().filter(|path| !keep.contains(*path)).for_each(|path| _ = files::remove(path));
        own.folder.unlock().doing("unlock", &self.folder)
    }

    /// Claims a file, and runs `work` on it while nothing is being tidied.
    fn using<T>(&self, digest: Digest, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
        let Claim { file, digests, folder, .. } = &mut *self.claim();
        folder.lock_shared().doing("lock", &self.folder)?;
        let claimed = if digests.insert(digest) { file.write_all(&digest.0) } else { Ok(()) };
        let outcome = claimed.doing("write in", &self.folder).and_then(|()| work(&self.path(digest)));
        folder.unlock().doing("unlock", &self.folder).and(outcome)
    }

    fn claim(&self) -> MutexGuard<'_, Claim> {
        locked(&self.claim)
    }

    fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(hex::encode(&digest.0[..NAME_BYTES]))
    }
}

impl PartStore for Cache {
    fn get(&self, digest: Digest) -> Result<Option<Bytes>> {
        let file = self.using(digest, |path| Ok(std::fs::read(path).ok()))?;
        let Some(mut header) = file.filter(|file| file.len() >= 8).map(Bytes::from) else { return Ok(None) };
        let payload = header.split_off(8);
        Ok((header[..4] == *MAGIC && header[4..] == checksum(digest, &payload)).then_some(payload))
    }

    fn put(&self, digest: Digest, payload: &[u8]) -> Result<()> {
        self.home.folder(&self.name)?;
        self.using(digest, |path| {
            let draft = files::draft(path, &[MAGIC, &checksum(digest, payload), payload])?;
            files::present(draft.persist(path).map_err(|failure| failure.error))
                .doing("write", path)
                .map(drop)
        })
    }
}

impl Claim {
    fn new(path: &Path) -> io::Result<Self> {
        let folder = Lockable::new(File::open(path)?);
        folder.lock_shared()?;
        let file = NamedTempFile::with_prefix_in(CLAIM_PREFIX, path)?;
        let _listed = NotForChildren::new(&file);
        file.as_file().lock()?;
        folder.unlock()?;
        Ok(Self { _listed, file, digests: HashSet::new(), folder })
    }
}

/// The digests in the file, if it is the claim of a query that still runs.
fn claimed_by(path: &Path) -> Option<Vec<u8>> {
    path.file_name()?.to_str()?.strip_prefix(CLAIM_PREFIX)?;
    let mut file = File::open(path).ok()?;
    let mut digests = Vec::new();
    file.try_lock_shared().err()?;
    file.read_to_end(&mut digests).ok().map(|_| digests)
}

fn checksum(digest: Digest, payload: &[u8]) -> [u8; 4] {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&digest.0);
    crc.update(payload);
    crc.finalize().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_queries_keep_their_versions_and_no_others() {
        let folder = tempfile::tempdir().unwrap();
        let query = |version: u8| {
            let cache = Cache::open(&Home(Some(folder.path().to_owned())), "p.d").unwrap();
            cache.put(Digest([version; 32]), &[version]).unwrap();
            cache.retain([Digest([version; 32])].into_iter()).unwrap();
            cache
        };
        let slow = query(1);
        let mut last = query(2);
        for version in 3..=9 {
            last = query(version);
        }
        let held: Vec<_> = (1..=9).filter(|version| last.has(Digest([*version; 32]))).collect();
        assert_eq!(held, [1, 8, 9]);
        assert_eq!(slow.get(Digest([1; 32])).unwrap().unwrap(), &[1][..]);
    }
}
