//! A TCP stream that cannot end the host's process.
//!
//! Rust programs ignore SIGPIPE, but a host need not. A plain write asks the kernel not to raise it; the vectored
//! write that rustls prefers does not, and would raise it when the other side has gone.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::net::TcpStream;

use crate::NotForChildren;

/// The most that is written at once. rustls holds a quarter of this, unless a connection asks for more.
pub const WRITE_BYTES: usize = 256 << 10;

/// rustls asks for a few kilobytes at a time, which would be a system call each.
const READ_BYTES: usize = 64 << 10;

pub struct Socket {
    _listed: NotForChildren,
    stream: BufReader<TcpStream>,
}

impl Socket {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        let _listed = NotForChildren::new(&stream);
        Ok(Self { _listed, stream: BufReader::with_capacity(READ_BYTES, stream) })
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(task, into)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(task, bytes)
    }

    /// Copying the records together costs less than a packet for each.
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut joined =
            Vec::with_capacity(slices.iter().map(|slice| slice.len()).sum::<usize>().min(WRITE_BYTES));
        for slice in slices {
            joined.extend_from_slice(&slice[..slice.len().min(WRITE_BYTES - joined.len())]);
        }
        self.poll_write(task, &joined)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }
}
