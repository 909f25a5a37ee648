//! Publishing a filter. Shared columns go into each grant's edition.

use psi_core::Result;
use psi_core::dataset::Form;
use psi_core::protocol::Tagged;

use crate::context::Context;
use crate::mode::build::Build;
use crate::mode::build::attachment::Attachment;
use crate::mode::build::draft::{Draft, Masking};
use crate::state::dataset::Dataset;

pub fn publish(context: &Context, build: &Build, tagged: Tagged) -> Result<Dataset> {
    let recipe = &build.recipe;
    let draft = Draft::read(context, build, Attachment::Shared(recipe))?;
    recipe.check_foreign_filter(draft.members.count)?;
    let layout = draft.lay_out()?;
    let key = draft.resumable_key()?;
    let form = Form::Filter { filter: recipe.own_filter()?, records: None };
    draft.store(&key, form, layout, Some(Masking { tagged, list: None }))
}
