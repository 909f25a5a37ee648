//! What a side remembers of each key, so that it never masks one twice: sealed chunks, in item order.

use psi_core::filter::{self, Fingerprint};
use psi_core::key::Item;
use psi_core::manifest::Description;
use psi_core::protocol::openmined;
use psi_core::secret::{Key, Secret};
use psi_core::{Digest, Result, error};
use zeroize::Zeroizing;

use crate::Database;
use crate::archive::Archive;
use crate::records::Dataset;
use crate::spill::field;

const CHUNK_ENTRIES: usize = 1 << 15;

/// What an entry holds. The number is stored, as the context of the sealing.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// An item and a fingerprint.
    Short = 0,
    /// With a [`Detail`] too.
    Long = 1,
    /// An item alone, if no tag lasts.
    Bare = 2,
    /// An item, a fingerprint and a point of P-256.
    P256 = 3,
}

impl Shape {
    fn read(self, entry: &[u8]) -> Masked {
        let detail = match self {
            Shape::Bare => return Masked::default(),
            Shape::Short => Detail::default(),
            Shape::P256 => Detail { prefix: entry[48], key: field(entry, 49), ..Detail::default() },
            Shape::Long => Detail {
                key: field(entry, 48),
                prefix: 0,
                digest: field(entry, 80),
                since: u64::from_le_bytes(field(entry, 88)),
            },
        };
        Masked { fingerprint: Fingerprint::from_be_bytes(field(entry, 32)), detail }
    }

    fn bytes(self) -> usize {
        match self {
            Shape::Bare => 32,
            Shape::Short => 48,
            Shape::P256 => 81,
            Shape::Long => 96,
        }
    }
}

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
    /// If that is the x of a point of P-256, the byte that goes before it.
    pub prefix: u8,
    /// Of the record's text.
    pub digest: [u8; 8],
    /// The version in which the text last changed.
    pub since: u64,
}

impl Detail {
    pub fn p256_point(&self) -> openmined::Point {
        std::array::from_fn(|i| if i == 0 { self.prefix } else { self.key[i - 1] })
    }
}

pub struct Format {
    key: Key,
    shape: Shape,
}

impl Format {
    pub fn new(secret: &Secret, Description { protocol, parameters, .. }: &Description) -> Self {
        let shape = match parameters.list() {
            Some(_) => Shape::Long,
            None if protocol == openmined::NAME => Shape::P256,
            None if parameters.filter == filter::NONE => Shape::Bare,
            None => Shape::Short,
        };
        Self { shape, ..Self::of_fingerprints(secret) }
    }

    pub fn of_fingerprints(secret: &Secret) -> Self {
        Self { key: secret.derive(psi_core::labels::LEDGER), shape: Shape::Short }
    }

    pub fn seal(&self, chunk: &[u8]) -> Result<Vec<u8>> {
        self.key.seal(&[self.shape as u8], chunk)
    }

    pub fn open(&self, sealed: &[u8]) -> Option<Chunk> {
        self.key.open(&[self.shape as u8], sealed)
    }
}

pub type Chunk = Zeroizing<Vec<u8>>;

pub struct Writer {
    shape: Shape,
    chunk: Chunk,
}

impl Writer {
    pub fn new(format: &Format) -> Self {
        Self { shape: format.shape, chunk: Chunk::default() }
    }

    /// Gives a chunk when one is full.
    pub fn push(&mut self, item: &Item, Masked { fingerprint, detail }: &Masked) -> Option<Chunk> {
        let (full, chunk) = (CHUNK_ENTRIES * self.shape.bytes(), &mut *self.chunk);
        // All at once, since growing would leave copies behind.
        chunk.reserve_exact(full - chunk.len());
        chunk.extend_from_slice(item);
        if self.shape != Shape::Bare {
            chunk.extend_from_slice(&fingerprint.to_be_bytes());
        }
        if self.shape == Shape::P256 {
            chunk.extend_from_slice(&detail.p256_point());
        }
        if self.shape == Shape::Long {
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
    shape: Shape,
    chunk: Chunk,
    at: usize,
}

impl<'a> Reader<'a> {
    pub fn new(format: &Format, chunks: impl Iterator<Item = Result<Chunk>> + Send + 'a) -> Self {
        Self { chunks: Box::new(chunks.fuse()), shape: format.shape, chunk: Chunk::default(), at: 0 }
    }

    /// Of a dataset's current version or, by its manifest, of the one before.
    pub fn stored(db: &'a Database, dataset: &'a Dataset, manifest: Digest, secret: &Secret) -> Result<Self> {
        let (format, archive) = (Format::new(secret, &dataset.description), Archive::of(db, dataset)?);
        let names = if manifest == dataset.manifest { archive.ledger } else { archive.previous_ledger };
        let damaged = || {
            error!(Storage, "the dataset's stored keys are damaged; publish it again with replace := true")
        };
        let shape = format.shape;
        let chunks =
            names.into_iter().map(move |name| format.open(&db.blob(dataset, name)?).ok_or_else(damaged));
        Ok(Self { chunks: Box::new(chunks), shape, chunk: Chunk::default(), at: 0 })
    }

    /// The next `count` items, or fewer at the end. `go_on` is called now and then.
    pub fn items(&mut self, count: usize, go_on: impl Fn() -> Result<()>) -> Result<Vec<Item>> {
        let (mut items, size) = (Vec::new(), self.shape.bytes());
        while items.len() < count && self.entry()?.is_some() {
            let (entries, before) = (self.chunk[self.at..].chunks(size), items.len());
            items.extend(entries.take(count - before).map(|entry| field::<32>(entry, 0)));
            self.at += size * (items.len() - before);
            go_on()?;
        }
        Ok(items)
    }

    /// Items must be asked for in order.
    pub fn find(&mut self, item: &Item) -> Result<Option<Masked>> {
        let shape = self.shape;
        while let Some(entry) = self.entry()?.filter(|entry| entry[..32] <= item[..]) {
            let found = entry.starts_with(item).then(|| shape.read(entry));
            self.at += shape.bytes();
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    pub fn next_masked(&mut self) -> Result<Option<Masked>> {
        let shape = self.shape;
        Ok(self.entry()?.map(|entry| shape.read(entry)).inspect(|_| self.at += shape.bytes()))
    }

    fn entry(&mut self) -> Result<Option<&[u8]>> {
        while self.at + self.shape.bytes() > self.chunk.len() {
            let Some(chunk) = self.chunks.next() else { return Ok(None) };
            (self.chunk, self.at) = (chunk?, 0);
        }
        Ok(Some(&self.chunk[self.at..][..self.shape.bytes()]))
    }
}
