//! A socket or a pipe to a process, which holds the clock whenever anything passes through it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::process_clock::ProcessClock;

pub(crate) struct WakeOnIo<S> {
    stream: S,
    process_clock: Arc<ProcessClock>,
}

impl<S> WakeOnIo<S> {
    pub(super) fn new(stream: S, process_clock: &Arc<ProcessClock>) -> Self {
        process_clock.note_wake();
        Self { stream, process_clock: process_clock.clone() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for WakeOnIo<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        if poll.is_ready() {
            self.process_clock.note_wake();
        }
        poll
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for WakeOnIo<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.process_clock.note_wake();
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.process_clock.note_wake();
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl<S> Drop for WakeOnIo<S> {
    fn drop(&mut self) {
        self.process_clock.note_wake();
    }
}
