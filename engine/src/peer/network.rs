//! Making a connection to a partner.

use psi_connectors::{Connection, Identity, Keypair, Route, Timeout};
use psi_core::Result;

pub trait Network: Send + Sync {
    /// Fails unless the server at the end of `route` proves that it has one of the `pinned` identities.
    fn connect(
        &self,
        route: &Route,
        own: &Keypair,
        pinned: &[Identity],
        timeout: Timeout,
        memory_limit: usize,
    ) -> Result<Box<dyn Connection>>;
}

/// Arrow Flight over mutual TLS.
#[cfg(unix)]
pub struct Flight;

#[cfg(unix)]
impl Network for Flight {
    fn connect(
        &self,
        route: &Route,
        own: &Keypair,
        pinned: &[Identity],
        timeout: Timeout,
        memory_limit: usize,
    ) -> Result<Box<dyn Connection>> {
        Ok(Box::new(psi_connectors::Client::connect(route, own, pinned, timeout, memory_limit)?))
    }
}
