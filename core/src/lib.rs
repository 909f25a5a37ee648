//! Keys, protocols, filters and policy for private set intersection.
//!
//! Nothing here owns a socket, a clock, a file or a database type. Work that is worth spreading
//! runs on the caller's rayon pool.

#![forbid(unsafe_code)]

/// Evaluates an expression in code compiled for the CPU features of the vector `$words`.
macro_rules! vectorized {
    ($words:ty, $work:expr) => {
        <$words>::vectorized(
            #[inline(always)]
            || $work,
        )
    };
}

pub mod aggregate;
mod cancel;
pub mod delta;
mod digest;
pub mod envelope;
pub mod error;
pub mod filter;
pub mod ipc;
pub mod key;
pub mod labels;
mod lock;
pub mod manifest;
pub mod pair;
pub mod policy;
mod polynomial;
pub mod protocol;
pub mod scheme;
pub mod secret;
pub mod share;
mod transfer;
pub mod value;

pub use cancel::Cancel;
pub use digest::Digest;
pub use error::{Cause, Code, Error, Result};
pub use lock::locked;

/// A file of outside test data, which lies beside the repository.
#[cfg(test)]
fn shared_vectors(name: &str) -> Option<String> {
    use std::io::Write;
    let text =
        std::fs::read_to_string(format!("{}/../../shared/vectors/{name}", env!("CARGO_MANIFEST_DIR"))).ok();
    if text.is_none() {
        // Written past the test harness, which would hide it.
        _ = writeln!(std::io::stderr(), "SKIPPED: a test of {name}, as ../shared/vectors is absent");
    }
    text
}
