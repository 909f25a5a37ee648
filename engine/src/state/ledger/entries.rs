//! A ledger's entries as plain bytes.

use psi_core::Result;
use zeroize::Zeroizing;

pub type Chunk = Zeroizing<Vec<u8>>;

/// The entries of some chunks, one at a time.
pub struct Entries<'a> {
    chunks: Box<dyn Iterator<Item = Result<Chunk>> + Send + 'a>,
    pub entry_bytes: usize,
    chunk: Chunk,
    at: usize,
}

impl<'a> Entries<'a> {
    pub fn new(entry_bytes: usize, chunks: impl Iterator<Item = Result<Chunk>> + Send + 'a) -> Self {
        Self { chunks: Box::new(chunks.fuse()), entry_bytes, chunk: Chunk::default(), at: 0 }
    }

    pub fn peek(&mut self) -> Result<Option<&[u8]>> {
        while self.at + self.entry_bytes > self.chunk.len() {
            let Some(chunk) = self.chunks.next() else { return Ok(None) };
            self.chunk = chunk?;
            self.at = 0;
        }
        Ok(Some(&self.chunk[self.at..][..self.entry_bytes]))
    }

    pub fn skip(&mut self) {
        self.at += self.entry_bytes;
    }
}
