//! Keys, protocols, filters and policy for private set intersection.
//!
//! Nothing here owns a socket, a clock, a file or a database type. With the feature `threads`, work that is worth
//! spreading runs on the caller's thread pool.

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

/// Evaluates an expression on rows of sixteen blocks, in AVX2's registers if the CPU has them, or in its `widest`.
macro_rules! side_by_side {
    (widest, $work:expr) => {
        psi_kernel::cipher::with_widest_registers(
            #[inline(always)]
            || $work,
        )
    };
    ($work:expr) => {
        psi_kernel::cipher::with_wide_registers(
            #[inline(always)]
            || $work,
        )
    };
}

mod cancel;
pub mod channel;
pub mod crypto;
pub mod dataset;
pub mod error;
pub mod filter;
pub mod interop;
pub mod ipc;
pub mod key;
mod lock;
pub mod parallel;
pub mod policy;
pub mod protocol;
pub mod registry;
pub mod scratch;
pub mod wire;

pub use cancel::{Cancel, Tick};
pub use crypto::digest::Digest;
pub use error::{Cause, Code, Error, Result};
pub use lock::locked;

/// The name of the code that masks keys on this CPU.
pub fn kernel_name() -> &'static str {
    psi_kernel::Kernel::selected().name()
}
