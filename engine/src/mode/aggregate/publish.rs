//! Publishing each masked key with its group.

use psi_core::Result;
use psi_core::protocol::Tagged;

use crate::context::Context;
use crate::mode::build::Build;
use crate::mode::build::attachment::Attachment;
use crate::mode::build::draft::Draft;
use crate::mode::points::publish::store_points;
use crate::state::dataset::Dataset;

pub fn publish(context: &Context, build: &Build, tagged: Tagged) -> Result<Dataset> {
    let mut draft = Draft::read(context, build, Attachment::Group)?;
    let group_sizes = std::mem::take(&mut draft.members.group_sizes);
    let min_group = if build.recipe.group_by.is_some() { build.recipe.min_group } else { 0 };
    store_points(draft, build, tagged, &group_sizes, min_group)
}
