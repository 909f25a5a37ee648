//! The errors of threads that cannot start, or that panic.

use std::panic::{AssertUnwindSafe, catch_unwind};

use psi_core::{Error, Result, error};

/// A panic must not end the host, so it becomes an error like any other.
pub fn without_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|_| Err(panicked()))
}

pub(crate) fn panicked() -> Error {
    error!(Internal, "the work ended in a panic, which is a bug in the extension; please report it")
}

pub(crate) fn no_threads(cause: impl std::fmt::Display) -> Error {
    error!(Internal, "cannot start a thread: {cause}")
}
