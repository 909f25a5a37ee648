//! What the publisher remembers of each key, so that it never masks one twice: sealed chunks, in item order.

use psi_core::Result;
use psi_core::filter::Fingerprint;
use psi_core::key::Item;
use psi_core::secret::{Key, Secret};
use zeroize::Zeroizing;

use crate::spill::field;

const CHUNK_ENTRIES: usize = 1 << 15;

/// An item and a fingerprint; with records also a [`Detail`].
const SHORT_BYTES: usize = 48;
const LONG_BYTES: usize = 96;

#[derive(Clone, Copy, Default)]
pub struct Masked {
    pub fingerprint: Fingerprint,
    pub detail: Detail,
}

/// What it takes to make a key's record again, to the byte.
#[derive(Clone, Copy, Default)]
pub struct Detail {
    /// The record's key, or an aggregate's point.
    pub key: [u8; 32],
    /// Of the record's text.
    pub digest: [u8; 8],
    /// The version in which the text last changed.
    pub since: u64,
}

pub struct Format {
    key: Key,
    detailed: bool,
}

impl Format {
    pub fn new(secret: &Secret, detailed: bool) -> Self {
        Self { key: secret.derive(psi_core::labels::LEDGER), detailed }
    }

    pub fn seal(&self, chunk: &[u8]) -> Result<Vec<u8>> {
        self.key.seal(&[self.detailed.into()], chunk)
    }

    pub fn open(&self, sealed: &[u8]) -> Option<Chunk> {
        self.key.open(&[self.detailed.into()], sealed)
    }

    fn entry_bytes(&self) -> usize {
        if self.detailed { LONG_BYTES } else { SHORT_BYTES }
    }
}

pub type Chunk = Zeroizing<Vec<u8>>;

pub struct Writer {
    entry_bytes: usize,
    chunk: Chunk,
}

impl Writer {
    pub fn new(format: &Format) -> Self {
        Self { entry_bytes: format.entry_bytes(), chunk: Chunk::default() }
    }

    /// Gives a chunk when one is full.
    pub fn push(&mut self, item: &Item, Masked { fingerprint, detail }: &Masked) -> Option<Chunk> {
        let (full, chunk) = (CHUNK_ENTRIES * self.entry_bytes, &mut *self.chunk);
        // All at once, since growing would leave copies behind.
        chunk.reserve_exact(full - chunk.len());
        chunk.extend_from_slice(item);
        chunk.extend_from_slice(&fingerprint.to_be_bytes());
        if self.entry_bytes == LONG_BYTES {
            [&detail.key[..], &detail.digest, &detail.since.to_le_bytes()]
                .iter()
                .for_each(|field| chunk.extend_from_slice(field));
        }
        (chunk.len() == full).then(|| std::mem::take(&mut self.chunk))
    }

    pub fn finish(self) -> Option<Chunk> {
        Some(self.chunk).filter(|chunk| !chunk.is_empty())
    }
}

pub struct Reader<'a> {
    chunks: Box<dyn Iterator<Item = Result<Chunk>> + Send + 'a>,
    entry_bytes: usize,
    chunk: Chunk,
    at: usize,
}

impl<'a> Reader<'a> {
    pub fn new(format: &Format, chunks: impl Iterator<Item = Result<Chunk>> + Send + 'a) -> Self {
        Self {
            chunks: Box::new(chunks.fuse()),
            entry_bytes: format.entry_bytes(),
            chunk: Chunk::default(),
            at: 0,
        }
    }

    /// Items must be asked for in order.
    pub fn find(&mut self, item: &Item) -> Result<Option<Masked>> {
        loop {
            let Some(entry) = self.chunk.get(self.at..self.at + self.entry_bytes) else {
                let Some(chunk) = self.chunks.next() else { return Ok(None) };
                (self.chunk, self.at) = (chunk?, 0);
                continue;
            };
            let order = entry[..32].cmp(item);
            if order.is_gt() {
                return Ok(None);
            }
            self.at += self.entry_bytes;
            if order.is_eq() {
                let detail = (entry.len() == LONG_BYTES).then(|| Detail {
                    key: field(entry, 48),
                    digest: field(entry, 80),
                    since: u64::from_le_bytes(field(entry, 88)),
                });
                return Ok(Some(Masked {
                    fingerprint: Fingerprint::from_be_bytes(field(entry, 32)),
                    detail: detail.unwrap_or_default(),
                }));
            }
        }
    }
}
