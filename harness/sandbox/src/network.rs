//! One program's network, as a stream of its attempts.

use std::collections::VecDeque;
use std::io;
use std::os::fd::RawFd;
use std::task::{Context, Poll};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::attempt::Attempt;

/// The sockets by which one method sees what a program does.
pub trait Gate: Send {
    /// Each of these is readable when it has something to take, and stays open until the gate is dropped.
    fn files(&self) -> Vec<RawFd>;

    /// Deals with one thing that waits at the file of this index. Fails with `WouldBlock` if none does.
    fn take(&mut self, index: usize, attempts: &mut VecDeque<Attempt>) -> io::Result<()>;
}

/// What one program and its descendants do on the network. They may wait until it is asked.
pub struct Network {
    /// None for a file that has no more to give. These are dropped before the gate closes the files.
    files: Vec<Option<AsyncFd<RawFd>>>,
    gate: Box<dyn Gate>,
    attempts: VecDeque<Attempt>,
}

impl Network {
    pub(crate) fn new(gate: Box<dyn Gate>) -> io::Result<Self> {
        let mut files = Vec::new();
        for file in gate.files() {
            // SAFETY: a gate keeps its files open for as long as it lives, and it is dropped after these.
            files.push(Some(unsafe { AsyncFd::register_with_interest(file, Interest::READABLE) }?));
        }
        Ok(Self { files, gate, attempts: VecDeque::new() })
    }

    /// Waits for the next attempt. An error means that no more can be seen, as when files have run out.
    pub async fn next(&mut self) -> io::Result<Attempt> {
        std::future::poll_fn(|context| self.poll_next(context)).await
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<io::Result<Attempt>> {
        if let Some(attempt) = self.attempts.pop_front() {
            return Poll::Ready(Ok(attempt));
        }
        for (index, slot) in self.files.iter_mut().enumerate() {
            while let Some(file) = slot
                && let Poll::Ready(mut ready) = file.poll_read_ready(context)?
            {
                match self.gate.take(index, &mut self.attempts) {
                    Err(error) if !is_passing(&error) => return Poll::Ready(Err(error)),
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                        if ready.ready().is_read_closed() {
                            *slot = None;
                        } else {
                            ready.clear_ready();
                        }
                    }
                    _ => {
                        let attempt = self.attempts.pop_front().unwrap_or(Attempt::Resumed);
                        return Poll::Ready(Ok(attempt));
                    }
                }
            }
        }
        Poll::Pending
    }

    /// The attempts that have not been taken yet, once the program has ended.
    pub fn rest(&mut self) -> VecDeque<Attempt> {
        for index in 0..self.files.len() {
            while self.gate.take(index, &mut self.attempts).is_ok() {}
        }
        std::mem::take(&mut self.attempts)
    }
}

/// Whether the error is about one connection or datagram, so that the next may be fine.
fn is_passing(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(error.kind(), WouldBlock | Interrupted | ConnectionAborted | ConnectionRefused)
}
