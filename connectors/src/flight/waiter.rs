//! Waiting for the other side, but never for ever.

use std::time::Duration;

use psi_core::{Result, error};
use tokio::runtime::Handle;

use crate::Timeout;

const CANCEL_POLL: Duration = Duration::from_millis(50);

/// Runs futures on a runtime's threads while the calling thread waits.
#[derive(Clone)]
pub struct Waiter {
    pub runtime: Handle,
    pub timeout: Timeout,
}

impl Waiter {
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Timeout { cancel, silence, setting } = &self.timeout;
        let timed_out = |_| {
            let seconds = silence.as_secs_f64();
            error!(Timeout, "timed out: the other side was silent for {seconds} s (see {setting})")
        };
        self.runtime.block_on(async {
            let mut work = std::pin::pin!(tokio::time::timeout(*silence, work));
            loop {
                cancel.check()?;
                if let Ok(outcome) = tokio::time::timeout(CANCEL_POLL, &mut work).await {
                    return outcome.map_err(timed_out)?;
                }
            }
        })
    }
}
