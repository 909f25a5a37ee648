//! Values on their way between a host and a job. Everything but a blob travels as its text.

use psi_core::key::Type;

/// A run of byte strings and NULLs: a column of a source, or result rows cell after cell.
#[derive(Default)]
pub struct Values {
    data: Vec<u8>,
    /// Where each value ends, and whether it is there at all.
    ends: Vec<(usize, bool)>,
}

impl Values {
    pub fn push(&mut self, value: Option<&[u8]>) {
        self.data.extend_from_slice(value.unwrap_or_default());
        self.ends.push((self.data.len(), value.is_some()));
    }

    pub fn get(&self, index: usize) -> Option<&[u8]> {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before].0);
        let (end, present) = self.ends[index];
        present.then(|| &self.data[start..end])
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.data.len()
    }

    /// Adds what `write` appends, or NULL if it says false.
    pub(crate) fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>) -> bool) {
        let present = write(&mut self.data);
        self.ends.push((self.data.len(), present));
    }
}

/// Consecutive rows of a source: the columns that its [`Input`](crate::Input) lists, of equal length.
pub struct Batch {
    pub columns: Vec<(Type, Values)>,
}

impl Batch {
    /// A host ends a batch with the row that takes it past this.
    pub const BYTES: usize = 1 << 20;

    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |(_, values)| values.len())
    }

    pub fn bytes(&self) -> usize {
        self.columns.iter().map(|(_, values)| values.bytes()).sum()
    }

    pub(crate) fn get(&self, column: usize, row: usize) -> (Type, Option<&[u8]>) {
        let (ty, values) = &self.columns[column];
        (*ty, values.get(row))
    }
}
