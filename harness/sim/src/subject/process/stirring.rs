//! A socket or a pipe to a process, which holds the clock whenever anything passes through it.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::follower::Follower;

pub(crate) struct Stirring<S> {
    stream: S,
    follower: Arc<Follower>,
}

impl<S> Stirring<S> {
    pub(super) fn new(stream: S, follower: &Arc<Follower>) -> Self {
        follower.stir();
        Self { stream, follower: follower.clone() }
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Stirring<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        if poll.is_ready() {
            self.follower.stir();
        }
        poll
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Stirring<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.follower.stir();
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.follower.stir();
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl<S> Drop for Stirring<S> {
    fn drop(&mut self) {
        self.follower.stir();
    }
}
