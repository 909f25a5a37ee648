//! Rules that every host follows in the same way.

use std::panic::{AssertUnwindSafe, catch_unwind};

use psi_connectors::Url;
use psi_core::{Error, Result, ensure, error};

/// What `psi.serve(address)` gives while a server that was `asked` for listens at `url`.
pub fn serve_again(address: &Url, asked: &Url, url: &Url) -> Result<Url> {
    let same = address == asked || address == url;
    ensure!(same, AlreadyExists, "already serving at {url}; call psi.stop() first");
    Ok(url.clone())
}

/// A panic must not end the host, so it becomes an error like any other.
pub fn without_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(panicked()))
}

pub(crate) fn panicked() -> Error {
    error!(Internal, "the work ended in a panic, which is a bug in the extension; please report it")
}
