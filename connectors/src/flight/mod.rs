//! Arrow Flight over mutual TLS 1.3: all that needs sockets, threads and OpenSSL.

mod call_slots;
mod certificate;
mod client;
mod connection;
mod connection_slots;
mod dial;
mod duplex;
mod handler;
mod limits;
mod server;
mod socket;
mod status;
mod tls;
mod waiter;

pub use client::Client;
pub use server::Server;
pub use status::as_partner_hears;
