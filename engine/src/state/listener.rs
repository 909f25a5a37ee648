//! The host's server, as `psi.serve` and `psi.stop` see it.

use psi_connectors::Url;
use psi_core::{Result, ensure};

/// Starts and stops the host's server.
pub trait Listener: Send + Sync {
    /// The url served. Asking again for the address already served changes nothing.
    fn serve(&self, address: &Url) -> Result<Url>;

    /// `None` unless it is serving.
    fn url(&self) -> Result<Option<Url>>;

    /// The url that was served, if any.
    fn stop(&self) -> Result<Option<Url>>;
}

/// What `psi.serve(address)` gives while a server that was `asked` for listens at `url`.
pub fn serve_again(address: &Url, asked: &Url, url: &Url) -> Result<Url> {
    let same = address == asked || address == url;
    ensure!(same, AlreadyExists, "already serving at {url}; call psi.stop() first");
    Ok(url.clone())
}
