//! Records gathered into batches, to be sealed or sent. In a batch, each follows its length (uint32, little-endian).

use std::marker::PhantomData;
use std::ops::Range;

use psi_core::{Result, error};
use zeroize::Zeroizing;

use super::Packed;

/// A batch ends with the record that takes it past this.
const BATCH_BYTES: usize = 512 << 10;

const LENGTH_BYTES: usize = size_of::<u32>();

pub type Batch = Zeroizing<Vec<u8>>;

type Sink<'a> = Box<dyn FnMut(&[u8]) -> Result<()> + 'a>;

pub struct BatchWriter<'a, R> {
    batch: Batch,
    sink: Sink<'a>,
    records: PhantomData<R>,
}

/// Only a [`Raw`](super::Raw) record may come from a peer, since any other is unpacked without a check.
pub struct BatchReader<'a, R> {
    source: Box<dyn FnMut() -> Result<Option<Batch>> + 'a>,
    batch: Batch,
    at: usize,
    has_ended: bool,
    records: PhantomData<R>,
}

impl<'a, R: Packed> BatchWriter<'a, R> {
    /// `sink` takes each batch. None is empty.
    pub fn new(sink: impl FnMut(&[u8]) -> Result<()> + 'a) -> Self {
        // Growing would leave copies behind.
        let batch = Vec::with_capacity(2 * BATCH_BYTES).into();
        Self { batch, sink: Box::new(sink), records: PhantomData }
    }

    pub fn push(&mut self, record: R::Unpacked<'_>) -> Result<()> {
        let start = self.batch.len();
        self.batch.extend([0; LENGTH_BYTES]);
        R::pack(record, &mut self.batch);
        let (length, packed) = self.batch[start..].split_at_mut(LENGTH_BYTES);
        length.copy_from_slice(&(packed.len() as u32).to_le_bytes());
        if self.batch.len() >= BATCH_BYTES {
            (self.sink)(&self.batch)?;
            self.batch.clear();
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        if self.batch.is_empty() { Ok(()) } else { (self.sink)(&self.batch) }
    }
}

impl<'a, R: Packed> BatchReader<'a, R> {
    pub fn new(source: impl FnMut() -> Result<Option<Batch>> + 'a) -> Self {
        Self {
            source: Box::new(source),
            batch: Batch::default(),
            at: 0,
            has_ended: false,
            records: PhantomData,
        }
    }

    pub fn empty() -> Self {
        Self::new(|| Ok(None))
    }

    pub fn next(&mut self) -> Result<Option<R::Unpacked<'_>>> {
        self.next_if(|_| true)
    }

    /// The next record if it is wanted. Otherwise it stays the next.
    pub fn next_if(
        &mut self,
        wanted: impl FnOnce(R::Unpacked<'_>) -> bool,
    ) -> Result<Option<R::Unpacked<'_>>> {
        let Some(place) = self.next_place()? else { return Ok(None) };
        if !wanted(R::unpack(&self.batch[place.clone()])) {
            return Ok(None);
        }
        self.at = place.end;
        Ok(Some(R::unpack(&self.batch[place])))
    }

    fn next_place(&mut self) -> Result<Option<Range<usize>>> {
        while self.at == self.batch.len() && !self.has_ended {
            let next = (self.source)()?;
            self.has_ended = next.is_none();
            self.batch = next.unwrap_or_default();
            self.at = 0;
        }
        if self.has_ended {
            return Ok(None);
        }
        let start = self.at + LENGTH_BYTES;
        let length = self.batch[self.at..].first_chunk().map(|length| u32::from_le_bytes(*length) as usize);
        let place = length.map(|length| start..start + length).filter(|place| place.end <= self.batch.len());
        place.map(Some).ok_or_else(|| error!(Malformed, "a batch ends within a record"))
    }
}
