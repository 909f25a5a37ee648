//! Records in the order that they came: in memory at first, then in a file that has no name.

use std::fs::File;
use std::marker::PhantomData;
use std::ops::Range;

use psi_core::key::Item;
use psi_core::{Result, ensure};

use super::{Packed, SpillBudget, first_bytes};
use crate::system::files::Doing;
use crate::system::platform::FileExt;

const WRITE_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 64 << 10;
pub(super) const MIN_READ_BYTES: usize = 512;

const LENGTH_BYTES: usize = size_of::<u32>();

pub struct Spool<R> {
    spill: SpillBudget,
    file: Option<File>,
    /// How many bytes are in the file; `tail` follows them.
    flushed: u64,
    tail: Vec<u8>,
    records: PhantomData<R>,
}

impl<R: Packed> Spool<R> {
    pub fn new(spill: &SpillBudget) -> Self {
        Self { spill: spill.clone(), file: None, flushed: 0, tail: Vec::new(), records: PhantomData }
    }

    pub fn push(&mut self, record: R::Unpacked<'_>) -> Result<()> {
        let start = self.tail.len();
        self.tail.extend([0; LENGTH_BYTES]);
        R::pack(record, &mut self.tail);
        let (length, packed) = self.tail[start..].split_at_mut(LENGTH_BYTES);
        length.copy_from_slice(&record_length(packed)?.to_le_bytes());
        if self.tail.len() >= self.spill.bytes.min(WRITE_BYTES) {
            self.flush()?;
        }
        Ok(())
    }

    pub fn reader(&self) -> SpoolReader<'_, R> {
        self.reader_of(0..self.end(), READ_BYTES)
    }

    pub(super) fn end(&self) -> u64 {
        self.flushed + self.tail.len() as u64
    }

    pub(super) fn reader_of(&self, unread: Range<u64>, chunk: usize) -> SpoolReader<'_, R> {
        SpoolReader {
            spool: self,
            unread,
            chunk: chunk.clamp(MIN_READ_BYTES, READ_BYTES),
            buffer: Vec::new(),
            record: 0..0,
        }
    }

    fn flush(&mut self) -> Result<()> {
        let folder = &self.spill.folder;
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(folder).doing("spill to", folder)?),
        };
        file.write_all_at(&self.tail, self.flushed).doing("spill to", folder)?;
        self.flushed += self.tail.len() as u64;
        self.tail.clear();
        Ok(())
    }

    fn read_at(&self, at: u64, out: &mut [u8]) -> Result<()> {
        let (filed, rest) = out.split_at_mut(self.flushed.saturating_sub(at).min(out.len() as u64) as usize);
        if let Some(file) = &self.file {
            file.read_exact_at(filed, at).doing("read a spill file in", &self.spill.folder)?;
        }
        rest.copy_from_slice(&self.tail[at.saturating_sub(self.flushed) as usize..][..rest.len()]);
        Ok(())
    }
}

pub(super) fn record_length(record: &[u8]) -> Result<u32> {
    let length = record.len();
    ensure!(length <= i32::MAX as usize, BadData, "a value has {length} bytes");
    Ok(length as u32)
}

pub struct SpoolReader<'a, R> {
    spool: &'a Spool<R>,
    unread: Range<u64>,
    chunk: usize,
    buffer: Vec<u8>,
    record: Range<usize>,
}

impl<R: Packed> SpoolReader<'_, R> {
    pub fn next(&mut self) -> Result<Option<R::Unpacked<'_>>> {
        if self.record.end == self.buffer.len() && self.unread.is_empty() {
            return Ok(None);
        }
        self.take(LENGTH_BYTES)?;
        self.take(u32::from_le_bytes(first_bytes(self.current())) as usize)?;
        Ok(Some(R::unpack(self.current())))
    }

    /// What `next` gave last.
    pub(super) fn current(&self) -> &[u8] {
        &self.buffer[self.record.clone()]
    }

    fn take(&mut self, bytes: usize) -> Result<()> {
        let mut start = self.record.end;
        if self.buffer.len() - start < bytes {
            self.spool.spill.cancel.check()?;
            self.buffer.drain(..std::mem::take(&mut start));
            let more = (self.unread.end - self.unread.start).min(bytes.max(self.chunk) as u64);
            let held = self.buffer.len();
            self.buffer.resize(held + more as usize, 0);
            self.spool.read_at(self.unread.start, &mut self.buffer[held..])?;
            self.unread.start += more;
        }
        self.record = start..start + bytes;
        Ok(())
    }
}

impl SpoolReader<'_, Item> {
    /// The next `count` items, or fewer at the end.
    pub fn take_items(&mut self, count: usize) -> Result<Vec<Item>> {
        std::iter::from_fn(|| self.next().transpose()).take(count).collect()
    }
}
