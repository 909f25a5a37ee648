//! Keys, protocols, filters and policy for private set intersection.
//!
//! Nothing here owns a socket, a clock, a file or a database type. Work that is worth spreading
//! runs on the caller's rayon pool.

#![forbid(unsafe_code)]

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
pub mod manifest;
pub mod policy;
pub mod protocol;
pub mod scheme;
pub mod secret;
pub mod share;
pub mod value;

pub use cancel::Cancel;
pub use digest::Digest;
pub use error::{Cause, Code, Error, Result};
