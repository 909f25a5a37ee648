//! Storing the parts of a grant's cells: those of the version before, with the edits made.

use psi_core::dataset::cells::{ADDRESS_BYTES, Address};
use psi_core::dataset::{Description, Part};
use psi_core::{Result, error};
use rayon::prelude::*;

use crate::mode::build::parts::{PARTS_AT_ONCE, PartWriter};
use crate::rows::spill::{Raw, Sorted, first_bytes};
use crate::state::archive::PartChange;
use crate::state::database::Database;
use crate::state::dataset::Dataset;
use crate::state::progress::Progress;

/// Without an `old` edition, the parts start empty.
pub fn write(
    db: &Database,
    description: &Description,
    old: Option<&Dataset>,
    edits: &Sorted<Raw>,
    progress: &mut Progress,
) -> Result<Vec<(Part, PartChange)>> {
    let parameters = &description.parameters;
    let cells = parameters.form.cells().ok_or_else(|| error!(Internal, "this edition has no cells"))?;
    let first = parameters.filter_parts();
    let writer = PartWriter::new(db, description, old)?;
    let names: Vec<_> = parameters.part_names().enumerate().skip(first).collect();
    let mut edits = edits.cursor();
    let mut edits_of = |index: usize| {
        let is_its = |edit: &[u8]| first + cells.part_of(Address::from_be_bytes(first_bytes(edit))) == index;
        std::iter::from_fn(|| edits.next_if(is_its).map(|edit| edit.map(<[u8]>::to_vec)).transpose())
            .collect()
    };
    let store = |(edits, (index, name)): (Vec<Vec<u8>>, &(usize, String))| {
        let damaged = || error!(Storage, "part {name} is damaged");
        let before = old.map(|_| writer.old_payload(*index).ok_or_else(damaged)).transpose()?;
        let payload = edited(before.as_deref().unwrap_or_default(), cells.entry_bytes(), &edits);
        writer.store_payload(*index, name, before.as_deref(), &payload)
    };
    let mut stored = Vec::new();
    for group in names.chunks(PARTS_AT_ONCE) {
        let edits = group.iter().map(|(index, _)| edits_of(*index)).collect::<Result<Vec<_>>>()?;
        stored.extend(edits.into_par_iter().zip(group).map(store).collect::<Result<Vec<_>>>()?);
        progress.advance(0)?;
    }
    Ok(stored)
}

fn edited(part: &[u8], entry_bytes: usize, edits: &[Vec<u8>]) -> Vec<u8> {
    let address = |entry: &[u8]| Address::from_be_bytes(first_bytes(entry));
    let mut edited = Vec::with_capacity(part.len() + edits.len() * entry_bytes);
    let mut entries = part.chunks(entry_bytes).peekable();
    for edit in edits {
        while let Some(kept) = entries.next_if(|entry| address(entry) < address(edit)) {
            edited.extend_from_slice(kept);
        }
        entries.next_if(|entry| address(entry) == address(edit));
        if edit.len() > ADDRESS_BYTES {
            edited.extend_from_slice(edit);
        }
    }
    entries.for_each(|kept| edited.extend_from_slice(kept));
    edited
}
