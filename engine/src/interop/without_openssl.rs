//! Other projects' formats need OpenSSL, so a build for WebAssembly knows none.

use psi_core::dataset::Description;
use psi_core::{Result, error};

use super::setup::SetupImport;
use crate::context::Context;
use crate::peer::files::format::ForeignFormat;

pub fn foreign_format(_protocol: &str) -> Option<&'static dyn ForeignFormat> {
    None
}

pub fn import_setup(_: &Context, _: &SetupImport) -> Result<(Description, Option<u64>)> {
    Err(error!(NotAllowed, "this build reads no other project's set-up"))
}
