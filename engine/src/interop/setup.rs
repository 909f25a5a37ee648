//! A set-up in another project's format says nothing of itself, so its importer does.

use psi_core::policy::Reveal;

use crate::state::names::Remote;

/// What the importer says. What it leaves out is as for the set-up that is held already.
pub struct SetupImport<'a> {
    pub remote: Remote,
    pub kind: Option<&'a str>,
    pub reveal: Option<Reveal>,
}
