//! A two-way stream of messages, as blocking calls that never wait for ever.

use std::time::Duration;

use arrow_flight::FlightData;
use bytes::Bytes;
use futures::Stream;
use psi_core::{Cancel, Result, error, ipc};
use tokio::runtime::Handle;
use tokio::sync::mpsc::{self, error::TrySendError};
use tonic::Streaming;

use crate::status::from_status;

/// How many messages a querier may send before it reads an answer; sending that many never blocks.
pub const WINDOW: usize = 32;

/// The largest payload of one message, and the limit on a message with its framing.
pub const CHUNK_BYTES: usize = psi_core::protocol::PIECE_BYTES;
pub const MAX_MESSAGE_BYTES: usize = 2 * CHUNK_BYTES;

/// HTTP/2's window: it keeps a link of 300 Mbit/s and 100 ms busy.
pub const FLOW_WINDOW_BYTES: u32 = 4 << 20;

/// Of HTTP/2. At its default of 16 KiB, each frame's header takes a TLS record of its own.
pub const FRAME_BYTES: u32 = 1 << 18;

/// Answers to a whole window, or many minutes' signs of life.
const MAX_UNREAD: usize = 4096;

const CANCEL_POLL: Duration = Duration::from_millis(50);

pub trait Link: Send {
    fn send(&mut self, message: &[u8]) -> Result<()>;

    /// The next message. The end of the stream is an error: each side knows how many are due.
    fn receive(&mut self) -> Result<Bytes>;

    /// Sends an empty message as a sign of life, unless that would mean waiting. Fails once the other side has hung up.
    fn nudge(&mut self) -> Result<()> {
        self.send(&[])
    }

    /// Like `send`, for a side that may be too busy to read. False if its sign of life came before there was room.
    fn offer(&mut self, message: &[u8]) -> Result<bool> {
        self.send(message).map(|()| true)
    }

    /// Sends a blob of any size. An empty message must follow, to end it.
    fn send_chunks(&mut self, blob: &[u8]) -> Result<()> {
        blob.chunks(CHUNK_BYTES).try_for_each(|chunk| self.send(chunk))
    }
}

/// When to give up on the other side.
#[derive(Clone)]
pub struct Patience {
    pub cancel: Cancel,
    /// How long it may stay silent.
    pub timeout: Duration,
    /// The name of the setting that `timeout` comes from.
    pub setting: String,
}

/// Runs futures on a runtime's threads while the calling thread waits.
#[derive(Clone)]
pub struct Waiter {
    pub runtime: Handle,
    pub patience: Patience,
}

impl Waiter {
    pub fn wait<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Patience { cancel, timeout, setting } = &self.patience;
        self.runtime.block_on(async {
            let mut work = std::pin::pin!(tokio::time::timeout(*timeout, work));
            loop {
                cancel.check()?;
                if let Ok(outcome) = tokio::time::timeout(CANCEL_POLL, &mut work).await {
                    let seconds = timeout.as_secs_f64();
                    return outcome.map_err(|_| {
                        error!(
                            Timeout,
                            "timed out: the other side was silent for {seconds} s (see {setting})"
                        )
                    })?;
                }
            }
        })
    }
}

/// One Flight call's streams. `T` is what tonic wants outgoing messages wrapped in.
pub struct Duplex<T> {
    pub waiter: Waiter,
    pub outgoing: mpsc::Sender<T>,
    pub wrap: fn(FlightData) -> T,
    pub incoming: Option<Streaming<FlightData>>,
    /// Only a querier sends ahead, so only it may take all that it hears meanwhile for signs of life.
    pub is_querier: bool,
}

impl<T: Send> Link for Duplex<T> {
    fn send(&mut self, message: &[u8]) -> Result<()> {
        let frame = (self.wrap)(ipc::write_frame(message)?.into());
        if self.waiter.wait(async { Ok(self.outgoing.send(frame).await.is_ok()) })? {
            Ok(())
        } else {
            Err(self.last_word())
        }
    }

    fn nudge(&mut self) -> Result<()> {
        match self.outgoing.try_send((self.wrap)(ipc::write_frame(&[])?.into())) {
            Err(TrySendError::Closed(_)) => Err(self.last_word()),
            Ok(()) | Err(TrySendError::Full(_)) => Ok(()),
        }
    }

    fn offer(&mut self, message: &[u8]) -> Result<bool> {
        let Self { waiter, outgoing, incoming: Some(incoming), is_querier: true, .. } = self else {
            return self.send(message).map(|()| true);
        };
        let heard = waiter.wait(async {
            tokio::select! {
                biased;
                _ = outgoing.reserve() => Ok(None),
                payload = next_payload(incoming) => payload.map(Some),
            }
        })?;
        match heard {
            None => self.send(message).map(|()| true),
            Some(payload) if payload.is_empty() => Ok(false),
            Some(_) => Err(error!(Malformed, "it answered before it was asked")),
        }
    }

    fn receive(&mut self) -> Result<Bytes> {
        self.waiter.wait(next_payload(self.incoming.as_mut().ok_or_else(ended)?))
    }
}

impl<T: Send> Duplex<T> {
    /// The other side has ended the call, and may have said why after the messages still under way.
    fn last_word(&mut self) -> psi_core::Error {
        (0..MAX_UNREAD).find_map(|_| self.receive().err()).unwrap_or_else(ended)
    }
}

pub async fn next_payload(frames: &mut Streaming<FlightData>) -> Result<Bytes> {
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

pub fn stream_of<T>(mut receiver: mpsc::Receiver<T>) -> impl Stream<Item = T> {
    futures::stream::poll_fn(move |context| receiver.poll_recv(context))
}

fn ended() -> psi_core::Error {
    error!(Unreachable, "the other side ended the call before its last message")
}
