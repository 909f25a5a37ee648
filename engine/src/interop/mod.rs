//! Working with other software: another project's files, a cluster's steps, and PAIR.

pub mod cluster;
pub mod openmined;
pub mod pair;

use crate::peer::files::format::ForeignFormat;

/// The format of a protocol that is another project's.
pub fn foreign_format(protocol: &str) -> Option<&'static dyn ForeignFormat> {
    (protocol == psi_core::interop::openmined::NAME).then_some(&openmined::OpenMined)
}

/// Takes in a set-up that does not say whose format it is in. Only OpenMined's is such.
pub use self::openmined::import::{SetupImport, import as import_setup};
