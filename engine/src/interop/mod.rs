//! Working with other software: another project's files, a cluster's steps, and PAIR.

pub mod cluster;
#[cfg(unix)]
pub mod openmined;
pub mod pair;
mod setup;
#[cfg(not(unix))]
mod without_openssl;

/// Takes in a set-up that does not say whose format it is in. Only OpenMined's is such.
#[cfg(unix)]
pub use self::openmined::import::import as import_setup;
pub use self::setup::SetupImport;
#[cfg(not(unix))]
pub use self::without_openssl::{foreign_format, import_setup};

/// The format of a protocol that is another project's.
#[cfg(unix)]
pub fn foreign_format(protocol: &str) -> Option<&'static dyn crate::peer::files::format::ForeignFormat> {
    (protocol == psi_core::interop::openmined::NAME).then_some(&openmined::OpenMined)
}
