//! A file in the home under the master key. It lies outside the store, so that no rollback loses it.
//!
//! It is `MAGIC`, then sealed pieces, each after its length: a head of JSON, the content, and an empty one.

use std::fs::File;
use std::io::{BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use psi_core::{Cancel, Error, Result, error};
use serde::Serialize;
use serde::de::DeserializeOwned;
use zeroize::Zeroizing;

use super::database::Database;
use super::exchanges::KEPT_DAYS;
use super::vault::{Sealed, Vault};
use crate::rows::spill::{BatchReader, BatchWriter, Packed, first_bytes};
use crate::system::file_lock::{LockMode, Lockable, POLL};
use crate::system::files::{self, Doing, present};

const MAGIC: &[u8; 8] = b"psi run1";

pub struct SealedFile {
    pub path: PathBuf,
    context: String,
    vault: Vault,
    /// What a user is to do if it is damaged.
    remedy: &'static str,
}

pub struct PieceWriter<'a> {
    of: &'a SealedFile,
    file: BufWriter<&'a File>,
}

pub struct PieceReader<'a> {
    of: &'a SealedFile,
    file: BufReader<File>,
}

impl SealedFile {
    /// `context` says what the file is for, so that one cannot be put in another's place.
    pub fn new(db: &Database, path: PathBuf, context: String, remedy: &'static str) -> Result<Self> {
        Ok(Self { path, context, vault: db.vault()?, remedy })
    }

    /// Waits until no other call has this lock.
    pub fn lock(&self, cancel: &Cancel) -> Result<Lockable> {
        let path = self.path.with_extension("lock");
        let lock = Lockable::new(File::create(&path).doing("write", &path)?);
        while !lock.try_mode(LockMode::Exclusive, &path)? {
            cancel.check()?;
            std::thread::sleep(POLL);
        }
        Ok(lock)
    }

    /// `None` if there is no such file.
    pub fn open<H: DeserializeOwned>(&self) -> Result<Option<(H, PieceReader<'_>)>> {
        let Some(file) = present(File::open(&self.path)).doing("open", &self.path)? else { return Ok(None) };
        let mut pieces = PieceReader { of: self, file: BufReader::new(file) };
        let head = (pieces.bytes(MAGIC.len())? == MAGIC).then(|| pieces.next()).transpose()?.flatten();
        let head =
            head.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| pieces.damaged())?;
        Ok(Some((head, pieces)))
    }

    /// The file's records, whatever its head. There are none if it is missing.
    pub fn records<R: Packed>(&self) -> Result<BatchReader<'_, R>> {
        Ok(self
            .open::<serde::de::IgnoredAny>()?
            .map_or(BatchReader::empty(), |(_, pieces)| pieces.into_records()))
    }

    /// The file is replaced whole or not at all.
    pub fn save(
        &self,
        head: &impl Serialize,
        write: impl FnOnce(&mut PieceWriter) -> Result<()>,
    ) -> Result<()> {
        let draft = files::draft(&self.path, &[MAGIC])?;
        let mut writer = PieceWriter { of: self, file: BufWriter::new(draft.as_file()) };
        writer.push(&serde_json::to_vec(head).unwrap_or_default())?;
        write(&mut writer)?;
        writer.push(&[])?;
        writer.file.flush().doing("write", &self.path)?;
        drop(writer);
        files::persist(draft, &self.path)
    }

    pub fn save_records<R: Packed>(
        &self,
        head: &impl Serialize,
        write: impl FnOnce(&mut BatchWriter<R>) -> Result<()>,
    ) -> Result<()> {
        self.save(head, |pieces| {
            let mut records = BatchWriter::new(|batch| pieces.push(batch));
            write(&mut records)?;
            records.finish()
        })
    }
}

impl PieceWriter<'_> {
    /// An empty piece ends the file.
    pub fn push(&mut self, piece: &[u8]) -> Result<()> {
        let Sealed(sealed) = self.of.vault.seal(&self.of.context, piece)?;
        self.file.write_all(&(sealed.len() as u32).to_le_bytes()).doing("write", &self.of.path)?;
        self.file.write_all(&sealed).doing("write", &self.of.path)
    }
}

impl<'a> PieceReader<'a> {
    pub fn next(&mut self) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let length = u32::from_le_bytes(first_bytes(&self.bytes(4)?));
        let sealed = Sealed(self.bytes(length as usize)?);
        let piece = self.of.vault.open(&self.of.context, &sealed).map_err(|error| {
            error.during(format_args!(
                "cannot open {} (if only that file is at fault, {})",
                self.of.path.display(),
                self.of.remedy
            ))
        })?;
        Ok(Some(piece).filter(|piece| !piece.is_empty()))
    }

    pub fn into_records<R: Packed>(mut self) -> BatchReader<'a, R> {
        BatchReader::new(move || self.next())
    }

    pub fn damaged(&self) -> Error {
        error!(Storage, "the file {} is damaged; {}", self.of.path.display(), self.of.remedy)
    }

    fn bytes(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(count.min(1 << 20));
        let read =
            self.file.by_ref().take(count as u64).read_to_end(&mut bytes).doing("read", &self.of.path)?;
        if read == count { Ok(bytes) } else { Err(self.damaged()) }
    }
}

/// For the files of runs and of requests.
pub fn is_past_keeping(path: &Path) -> bool {
    files::age(path).is_some_and(|age| age.as_secs() > 86_400 * KEPT_DAYS as u64)
}
