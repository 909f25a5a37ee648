//! Publishing the masked keys themselves.

use std::collections::{BTreeMap, HashMap};

use psi_core::Result;
use psi_core::dataset::Form;
use psi_core::protocol::aggregate::Points;
use psi_core::protocol::{Tag, Tagged};

use crate::context::Context;
use crate::mode::build::Build;
use crate::mode::build::attachment::{Attachment, group_name};
use crate::mode::build::draft::{Draft, Masking};
use crate::mode::build::mask::ListEntries;
use crate::state::dataset::Dataset;
use crate::state::ledger::Masked;

pub fn publish(context: &Context, build: &Build, tagged: Tagged) -> Result<Dataset> {
    let draft = Draft::read(context, build, Attachment::Shared(&build.recipe))?;
    let one_group = [(None, draft.members.count)].into();
    store_points(draft, build, tagged, &one_group, 0)
}

/// Stores each key's point with the number of its group. Groups of fewer than `min_group` keys are merged.
pub fn store_points(
    draft: Draft,
    build: &Build,
    tagged: Tagged,
    group_sizes: &BTreeMap<Option<String>, u64>,
    min_group: u64,
) -> Result<Dataset> {
    let layout = draft.lay_out()?;
    let (points, numbers) = Points::plan(layout.capacity, group_sizes, min_group)?;
    let list = GroupedPoints { numbers, remainder: points.remainder() };
    let key = draft.resumable_key()?;
    let form = Form::Points { filter: build.recipe.own_filter()?, points };
    draft.store(&key, form, layout, Some(Masking { tagged, list: Some(&list) }))
}

struct GroupedPoints {
    numbers: HashMap<Option<String>, u16>,
    /// The number for the keys of every other group.
    remainder: u16,
}

impl ListEntries for GroupedPoints {
    fn entry_bytes(&self) -> usize {
        Points::ENTRY_BYTES
    }

    fn key_of(&self, tag: &Tag) -> [u8; 32] {
        tag.point()
    }

    fn entry(&self, masked: &Masked, record: &[u8]) -> Result<Vec<u8>> {
        let number = self.numbers.get(&group_name(record)).unwrap_or(&self.remainder);
        Ok(Points::entry(&masked.detail.key, *number))
    }
}
