//! How long the other side is waited for.

use std::time::Duration;

use psi_core::Cancel;

/// When to give up on the other side.
#[derive(Clone)]
pub struct Timeout {
    pub cancel: Cancel,
    /// How long it may stay silent.
    pub silence: Duration,
    /// The name of the setting that `silence` comes from.
    pub setting: String,
}
