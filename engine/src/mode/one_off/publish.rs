//! Publishing only seals the keys in a ledger, which each query reads.

use psi_core::dataset::Form;
use psi_core::filter::Layout;
use psi_core::protocol::one_off::OneOff;
use psi_core::{Result, ensure};

use crate::context::Context;
use crate::mode::build::Build;
use crate::mode::build::attachment::Attachment;
use crate::mode::build::draft::Draft;
use crate::state::dataset::Dataset;

pub fn publish(context: &Context, build: &Build, protocol: &dyn OneOff) -> Result<Dataset> {
    let draft = Draft::read(context, build, Attachment::Shared(&build.recipe))?;
    let keys = draft.members.count;
    ensure!(
        keys <= protocol.max_keys(),
        BadData,
        "protocol '{}' takes at most {} keys; use protocol 'oprf'",
        build.recipe.protocol,
        protocol.max_keys()
    );
    let key = draft.key()?;
    draft.store(&key, Form::Nothing, Layout::without_filter(keys), None)
}
