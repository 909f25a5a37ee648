//! Records in the order that they came: in memory at first, then in a file that has no name.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use psi_core::{Result, error};

use super::{Room, field};
use crate::files::Doing;

const WRITE_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 64 << 10;

pub struct Spool {
    room: Room,
    file: Option<File>,
    /// How many bytes are in the file; `tail` follows them.
    flushed: u64,
    tail: Vec<u8>,
}

impl Spool {
    pub fn new(room: &Room) -> Self {
        Self { room: room.clone(), file: None, flushed: 0, tail: Vec::new() }
    }

    /// Adds one record, the concatenation of `pieces`.
    pub fn push(&mut self, pieces: &[&[u8]]) -> Result<()> {
        self.tail.extend(record_length(pieces)?.to_le_bytes());
        pieces.iter().for_each(|piece| self.tail.extend_from_slice(piece));
        if self.tail.len() >= self.room.bytes.min(WRITE_BYTES) {
            self.flush()?;
        }
        Ok(())
    }

    pub fn reader(&self) -> Reader<'_> {
        self.reader_of(0..self.end(), READ_BYTES)
    }

    pub(super) fn end(&self) -> u64 {
        self.flushed + self.tail.len() as u64
    }

    pub(super) fn reader_of(&self, unread: Range<u64>, chunk: usize) -> Reader<'_> {
        Reader { spool: self, unread, chunk: chunk.clamp(4096, READ_BYTES), buffer: Vec::new(), record: 0..0 }
    }

    fn flush(&mut self) -> Result<()> {
        let folder = &self.room.folder;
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
            file.read_exact_at(filed, at).doing("read a spill file in", &self.room.folder)?;
        }
        rest.copy_from_slice(&self.tail[at.saturating_sub(self.flushed) as usize..][..rest.len()]);
        Ok(())
    }
}

pub(super) fn record_length(pieces: &[&[u8]]) -> Result<u32> {
    let length: usize = pieces.iter().map(|piece| piece.len()).sum();
    i32::try_from(length)
        .map(|length| length as u32)
        .map_err(|_| error!(BadData, "a value has {length} bytes"))
}

pub struct Reader<'a> {
    spool: &'a Spool,
    unread: Range<u64>,
    chunk: usize,
    buffer: Vec<u8>,
    record: Range<usize>,
}

impl Reader<'_> {
    pub fn next(&mut self) -> Result<Option<&[u8]>> {
        if self.record.end == self.buffer.len() && self.unread.is_empty() {
            return Ok(None);
        }
        self.take(4)?;
        self.take(u32::from_le_bytes(field(self.current(), 0)) as usize)?;
        Ok(Some(self.current()))
    }

    /// What `next` gave last.
    pub(super) fn current(&self) -> &[u8] {
        &self.buffer[self.record.clone()]
    }

    fn take(&mut self, bytes: usize) -> Result<()> {
        let mut start = self.record.end;
        if self.buffer.len() - start < bytes {
            self.spool.room.cancel.check()?;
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
