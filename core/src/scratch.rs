//! Room for what a protocol cannot hold in memory. The caller supplies it, since this crate has no files.

use crate::crypto::wiped::Wiped;
use crate::{Result, Tick};

pub trait Scratch: Sync {
    /// So many zero bytes.
    fn shelf(&self, bytes: u64) -> Result<Box<dyn Shelf>>;

    fn sorter(&self) -> Box<dyn RecordSorter>;
}

/// Bytes that are read and written at any place within their fixed length.
pub trait Shelf: Send {
    fn read(&self, at: u64, out: &mut [u8]) -> Result<()>;

    fn write(&mut self, at: u64, bytes: &[u8]) -> Result<()>;
}

pub trait RecordSorter: Send {
    fn push(&mut self, record: &[u8]) -> Result<()>;

    /// Gives `each` the records in the order of their bytes. Long work before the first calls `tick` often.
    fn drain(self: Box<Self>, tick: Tick, each: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;
}

/// For work that is known to be small.
pub struct InMemory;

impl Scratch for InMemory {
    fn shelf(&self, bytes: u64) -> Result<Box<dyn Shelf>> {
        Ok(Box::new(Wiped::<u8>::zeros(bytes as usize)))
    }

    fn sorter(&self) -> Box<dyn RecordSorter> {
        Box::<Vec<Vec<u8>>>::default()
    }
}

impl Shelf for Wiped<u8> {
    fn read(&self, at: u64, out: &mut [u8]) -> Result<()> {
        out.copy_from_slice(&self[at as usize..][..out.len()]);
        Ok(())
    }

    fn write(&mut self, at: u64, bytes: &[u8]) -> Result<()> {
        self[at as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

impl RecordSorter for Vec<Vec<u8>> {
    fn push(&mut self, record: &[u8]) -> Result<()> {
        Vec::push(self, record.to_vec());
        Ok(())
    }

    fn drain(mut self: Box<Self>, _: Tick, each: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.sort_unstable();
        self.iter().try_for_each(|record| each(record))
    }
}
