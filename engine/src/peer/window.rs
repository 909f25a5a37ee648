//! Keeping many requests in flight, so that a round trip is paid only once.

use psi_core::Result;
use psi_core::channel::Channel;

/// A side that gets one answer for each of its requests, in their order.
pub trait Requests {
    fn next_request(&mut self) -> Result<Option<Vec<u8>>>;

    fn take_answer(&mut self, answer: &[u8]) -> Result<()>;
}

/// Sends every request and takes every answer, with at most `window` requests unanswered.
pub fn exchange_all(channel: &dyn Channel, window: usize, requests: &mut impl Requests) -> Result<()> {
    let mut unanswered = 0;
    loop {
        while unanswered < window
            && let Some(request) = requests.next_request()?
        {
            channel.send(&request)?;
            unanswered += 1;
        }
        if unanswered == 0 {
            return Ok(());
        }
        requests.take_answer(&channel.receive()?)?;
        unanswered -= 1;
    }
}
