//! How two databases reach each other: Arrow Flight over mutual TLS 1.3, with pinned identities.
//!
//! Both ends offer blocking calls that honour a [`psi_core::Cancel`] and a timeout; the asynchronous
//! runtime stays inside this crate.

#![forbid(unsafe_code)]

mod address;
mod call_slots;
mod client;
mod connection;
mod connection_slots;
mod descriptors;
mod duplex;
mod flight;
mod identity;
mod limits;
mod route;
mod server;
mod service;
mod socket;
mod status;
mod timeout;
mod tls;

pub use address::Url;
pub use client::Client;
pub use descriptors::NotForChildren;
pub use duplex::WINDOW;
pub use identity::{Identity, Keypair, SIGNATURE_BYTES, verify};
pub use route::{Proxy, Route};
pub use server::Server;
pub use service::{Connection, Service};
pub use status::as_partner_hears;
pub use timeout::Timeout;
