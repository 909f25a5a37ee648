//! Spill files as the room that a protocol of the core asks for.

use std::fs::File;
use std::path::PathBuf;

use psi_core::scratch::{RecordSorter, Scratch, Shelf};
use psi_core::{Result, Tick};

use super::{Raw, Sorter, SpillBudget};
use crate::system::files::Doing;
use crate::system::platform::FileExt;

/// A file that has no name.
struct FileShelf {
    file: File,
    folder: PathBuf,
}

impl Scratch for SpillBudget {
    fn shelf(&self, bytes: u64) -> Result<Box<dyn Shelf>> {
        let file = tempfile::tempfile_in(&self.folder).doing("spill to", &self.folder)?;
        file.set_len(bytes).doing("spill to", &self.folder)?;
        Ok(Box::new(FileShelf { file, folder: self.folder.clone() }))
    }

    fn sorter(&self) -> Box<dyn RecordSorter> {
        Box::new(Sorter::<Raw>::new(self))
    }
}

impl Shelf for FileShelf {
    fn read(&self, at: u64, out: &mut [u8]) -> Result<()> {
        self.file.read_exact_at(out, at).doing("read a spill file in", &self.folder)
    }

    fn write(&mut self, at: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_all_at(bytes, at).doing("spill to", &self.folder)
    }
}

impl RecordSorter for Sorter<Raw> {
    fn push(&mut self, record: &[u8]) -> Result<()> {
        Sorter::push(self, record)
    }

    fn drain(self: Box<Self>, tick: Tick, each: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let sorted = self.finish_with(tick)?;
        let mut records = sorted.cursor();
        while let Some(record) = records.next()? {
            each(record)?;
        }
        Ok(())
    }
}
