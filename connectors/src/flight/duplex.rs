//! The two streams of one Flight call, as a [`Channel`].

use std::sync::Mutex;
use std::time::{Duration, Instant};

use arrow_flight::FlightData;
use bytes::Bytes;
use futures::Stream;
use psi_core::channel::{Channel, PIECE_BYTES};
use psi_core::ipc;
use psi_core::key::Side;
use psi_core::{Error, Result, error, locked};
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;
use tonic::Streaming;

use super::status::from_status;
use super::waiter::Waiter;

/// The limit on a message with its framing.
pub const MAX_MESSAGE_BYTES: usize = 2 * PIECE_BYTES;

/// HTTP/2's window: it keeps a link of 300 Mbit/s and 100 ms busy.
pub const FLOW_WINDOW_BYTES: u32 = 4 << 20;

/// A circuit moves gigabytes, and this keeps 3 Gbit/s and 80 ms busy.
pub const WIDE_WINDOW_BYTES: u32 = 32 << 20;

/// A querier's. Most of a circuit's bytes come its way, and in bursts.
const WIDEST_WINDOW_BYTES: u32 = 64 << 20;

/// The size of HTTP/2's frames. At the default of 16 KiB, each frame's header takes a TLS record of its own.
pub const FRAME_BYTES: u32 = 1 << 18;

/// Answers to a whole window, or many minutes' signs of life.
const MAX_UNREAD: usize = 4096;

const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(250);

/// `T` is what tonic wants outgoing messages wrapped in.
pub struct Duplex<T> {
    side: Side,
    waiter: Waiter,
    outgoing: mpsc::Sender<T>,
    incoming: Option<Mutex<Streaming<FlightData>>>,
    wrap: fn(FlightData) -> T,
    pulse: Mutex<Pulse>,
}

struct Pulse {
    last_sent: Instant,
    /// Kept, so that work on other threads stops at the same error.
    outcome: Result<()>,
}

impl<T: Send> Duplex<T> {
    pub fn new(
        side: Side,
        waiter: Waiter,
        outgoing: mpsc::Sender<T>,
        incoming: Option<Streaming<FlightData>>,
        wrap: fn(FlightData) -> T,
    ) -> Self {
        let pulse = Pulse { last_sent: Instant::now(), outcome: Ok(()) };
        Self { side, waiter, outgoing, incoming: incoming.map(Mutex::new), wrap, pulse: pulse.into() }
    }

    fn frame(&self, message: &[u8]) -> Result<T> {
        Ok((self.wrap)(ipc::write_frame(message)?.into()))
    }

    /// The other side has ended the call, and may have said why after the messages still under way.
    fn last_word(&self) -> Error {
        (0..MAX_UNREAD).find_map(|_| self.receive().err()).unwrap_or_else(ended)
    }
}

impl<T: Send> Channel for Duplex<T> {
    fn send(&self, message: &[u8]) -> Result<()> {
        let frame = self.frame(message)?;
        let is_sent = self.waiter.wait(async { Ok(self.outgoing.send(frame).await.is_ok()) })?;
        if !is_sent {
            return Err(self.last_word());
        }
        locked(&self.pulse).last_sent = Instant::now();
        Ok(())
    }

    fn receive(&self) -> Result<Bytes> {
        let mut incoming = locked(self.incoming.as_ref().ok_or_else(ended)?);
        self.waiter.wait(next_payload(&mut incoming))
    }

    /// Only a querier sends ahead, so only it may take all that it hears meanwhile for signs of life.
    fn try_send(&self, message: &[u8]) -> Result<bool> {
        if let (Side::Querier, Some(incoming)) = (self.side, &self.incoming) {
            let mut incoming = locked(incoming);
            let heard = self.waiter.wait(async {
                tokio::select! {
                    biased;
                    _ = self.outgoing.reserve() => Ok(None),
                    payload = next_payload(&mut incoming) => payload.map(Some),
                }
            })?;
            match heard {
                None => {}
                Some(payload) if payload.is_empty() => return Ok(false),
                Some(_) => return Err(error!(Malformed, "it answered before it was asked")),
            }
        }
        self.send(message)?;
        Ok(true)
    }

    fn keep_alive(&self) -> Result<()> {
        self.waiter.timeout.cancel.check()?;
        let Ok(mut pulse) = self.pulse.try_lock() else { return Ok(()) };
        if pulse.outcome.is_ok() && pulse.last_sent.elapsed() >= KEEP_ALIVE_INTERVAL {
            pulse.last_sent = Instant::now();
            // A full queue is a sign of life in itself.
            if let Err(TrySendError::Closed(_)) = self.outgoing.try_send(self.frame(&[])?) {
                pulse.outcome = Err(self.last_word());
            }
        }
        pulse.outcome.clone()
    }
}

/// What comes within a querier's window waits in its memory, so the window follows the limit.
pub fn querier_window_bytes(memory_limit: usize) -> u32 {
    (memory_limit / 4).clamp(FLOW_WINDOW_BYTES as usize, WIDEST_WINDOW_BYTES as usize) as u32
}

pub fn stream_of<T>(mut receiver: mpsc::Receiver<T>) -> impl Stream<Item = T> {
    futures::stream::poll_fn(move |context| receiver.poll_recv(context))
}

async fn next_payload(frames: &mut Streaming<FlightData>) -> Result<Bytes> {
    loop {
        let frame = frames.message().await.map_err(|status| from_status(&status))?.ok_or_else(ended)?;
        let payload = ipc::read_frame(&frame.data_header, frame.data_body);
        if let Some(payload) = payload.map_err(|error| error.during("cannot read a message"))? {
            return Ok(payload);
        }
        // A flood of empty frames must not keep the timeout and the cancel flag from being seen.
        tokio::task::yield_now().await;
    }
}

fn ended() -> Error {
    error!(Unreachable, "the other side ended the call before its last message")
}
