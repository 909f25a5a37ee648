//! How two databases reach each other: Arrow Flight over mutual TLS 1.3, with pinned identities.
//!
//! Both ends offer blocking calls that honour a [`psi_core::Cancel`] and a timeout; the asynchronous
//! runtime stays inside this crate. WebAssembly has no sockets, and gets only the identities and the traits.

#![forbid(unsafe_code)]

mod address;
mod descriptors;
#[cfg(unix)]
mod flight;
mod identity;
mod route;
mod service;
mod timeout;

pub use address::Url;
pub use descriptors::NotForChildren;
#[cfg(unix)]
pub use flight::{Client, Server, as_partner_hears};
pub use identity::{Identity, Keypair, SIGNATURE_BYTES, verify};
pub use route::{Proxy, Route};
pub use service::{Connection, Service, WINDOW};
pub use timeout::Timeout;
