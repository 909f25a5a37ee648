//! The entries that a grant's cells gain, change and lose. A change in another column is none of them.

use psi_core::Result;
use psi_core::crypto::secret::Key;
use psi_core::dataset::cells::{Cells, GrantSecret};
use psi_core::dataset::share::Cut;
use rayon::prelude::*;

use super::changes::Step;
use crate::rows::spill::{Raw, Sorted, Sorter, SpillBudget};

/// About so many bytes of records are sealed at a time, on all threads.
const BATCH_BYTES: usize = 1 << 20;

/// An *edit* is an entry that is to be there, or only an address that is to have none.
pub struct Edits {
    sealer: Sealer,
    waiting: Vec<Step>,
    waiting_bytes: usize,
    edits: Sorter<Raw>,
    spill: SpillBudget,
}

struct Sealer {
    cells: Cells,
    secret: GrantSecret,
    cut: Cut,
    nonces: Key,
}

/// One key's edits, and how many cells it had and has.
struct KeyEdits {
    edits: Vec<Vec<u8>>,
    old_cells: usize,
    new_cells: usize,
}

impl Edits {
    /// `cells` are those before any edit.
    pub fn new(cells: Cells, secret: GrantSecret, cut: &Cut, spill: &SpillBudget) -> Result<Self> {
        let sealer = Sealer { cells, secret, cut: cut.clone(), nonces: Key::random()? };
        Ok(Self {
            sealer,
            waiting: Vec::new(),
            waiting_bytes: 0,
            edits: Sorter::new(spill),
            spill: spill.clone(),
        })
    }

    pub fn push(&mut self, step: Step) -> Result<()> {
        let record_bytes: usize = [&step.old, &step.new].into_iter().flatten().map(Vec::len).sum();
        self.waiting_bytes += record_bytes + self.sealer.cells.entry_bytes();
        self.waiting.push(step);
        if self.waiting_bytes >= BATCH_BYTES { self.seal_waiting() } else { Ok(()) }
    }

    /// As the edits so far leave them.
    pub fn cells(&mut self) -> Result<Cells> {
        self.seal_waiting()?;
        Ok(self.sealer.cells)
    }

    /// In the order of their addresses.
    pub fn finish(mut self) -> Result<Sorted<Raw>> {
        self.seal_waiting()?;
        self.edits.finish()
    }

    fn seal_waiting(&mut self) -> Result<()> {
        self.spill.check_cancel()?;
        let made = self.waiting.par_iter().with_min_len(64).map(|step| self.sealer.edits_of(step));
        for key in made.collect::<Result<Vec<_>>>()? {
            let count = &mut self.sealer.cells.count;
            *count = (*count + key.new_cells as u64).saturating_sub(key.old_cells as u64);
            key.edits.iter().try_for_each(|edit| self.edits.push(edit))?;
        }
        self.waiting.clear();
        self.waiting_bytes = 0;
        Ok(())
    }
}

impl Sealer {
    fn edits_of(&self, step: &Step) -> Result<KeyEdits> {
        let padded = |record: &Option<Vec<u8>>| match record {
            Some(record) => self.cut.of(record).map(|cut| self.cells.pad(&cut)),
            None => Ok(Vec::new()),
        };
        let old = padded(&step.old)?;
        let new = padded(&step.new)?;
        let mut old = old.chunks(self.cells.cell_bytes as usize);
        let mut new = new.chunks(self.cells.cell_bytes as usize);
        let mut key = KeyEdits { edits: Vec::new(), old_cells: old.len(), new_cells: new.len() };
        let root = self.secret.root(&step.record_key);
        for index in 0..key.old_cells.max(key.new_cells) as u32 {
            match (old.next(), new.next()) {
                (old, new) if old == new => {}
                (_, Some(cell)) => key.edits.push(root.entry(root.address(index), cell, &self.nonces)?),
                (_, None) => key.edits.push(root.address(index).to_be_bytes().to_vec()),
            }
        }
        Ok(key)
    }
}
