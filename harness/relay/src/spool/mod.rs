//! A producer's outbox. A dead-letter queue cannot catch a send that never reached SQS; this can.
//!
//! An event is written to a [`SpoolStore`] before it is sent, and removed only after the target has
//! taken it. A crash between the two sends it again, so delivery is at least once.

#[cfg(feature = "spool-file")]
mod file;

use std::collections::HashSet;
use std::io;

use tokio::sync::Mutex;

#[cfg(feature = "spool-file")]
pub use file::FileStore;

use crate::ladder::Ladder;
use crate::pace::Patience;
use crate::{Event, Publisher, Retry};

/// A flush reads one event, and then twice as many each time, up to this many.
const LARGEST_PAGE: usize = 128;

/// Where a [`Spool`] keeps its events, each under a number larger than any before it.
pub trait SpoolStore: Send + Sync {
    /// Adds an event. Once this has returned `Ok`, the event must survive a crash.
    fn append(&self, event: &Event) -> io::Result<()>;

    /// Up to `count` events numbered `from` or more, in order.
    fn read(&self, from: u64, count: usize) -> io::Result<Vec<(u64, Event)>>;

    /// Forgets these events.
    fn remove(&self, numbers: &[u64]) -> io::Result<()>;
}

/// What one flush did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Flush {
    /// Events that the target took.
    pub published: usize,
    /// Events in the store that the target has rejected for good. They are kept, and not sent
    /// again until the spool is next opened.
    pub rejected: usize,
    /// Whether the target failed, so that another flush is needed.
    pub blocked: bool,
}

/// Writes each event down first, and forgets it only once the target has it.
#[derive(Debug)]
pub struct Spool<S, P> {
    store: S,
    target: Ladder<P>,
    /// Locked for a whole flush, since two at once would send everything twice.
    rejected: Mutex<HashSet<u64>>,
}

impl<S: SpoolStore, P: Publisher> Spool<S, P> {
    /// A spool that delivers what is in `store`, and what is pushed later, to `target`.
    pub fn new(store: S, target: P) -> Self {
        Self { store, target: Ladder::new(target), rejected: Mutex::default() }
    }

    /// Sets the retry policy within one flush.
    pub fn retry(mut self, retry: Retry) -> Self {
        self.target.retry = retry;
        self
    }

    /// Makes the jitter repeatable.
    pub fn jitter_seed(mut self, seed: u64) -> Self {
        self.target.seed(seed);
        self
    }

    /// Takes charge of `event`. This blocks for as long as the store needs to make it durable.
    pub fn push(&self, event: &Event) -> io::Result<()> {
        self.store.append(event)
    }

    /// Publishes the store's events, oldest first and each key in order, until none is left or the
    /// target fails. Call it after a push, and again after a pause while it is blocked.
    pub async fn flush(&self) -> io::Result<Flush> {
        let mut rejected = self.rejected.lock().await;
        let mut flush = Flush::default();
        // One event is enough to learn that the target is still down.
        let mut from = 0;
        let mut count = 1;
        while !flush.blocked {
            let mut page = self.store.read(from, count)?;
            let Some((last, _)) = page.last() else { break };
            from = last + 1;
            count = (count * 2).min(LARGEST_PAGE);
            page.retain(|(number, _)| !rejected.contains(number));
            let events: Vec<&Event> = page.iter().map(|(_, event)| event).collect();
            let answers = self
                .target
                .publish(&events, Patience::default(), |failure| !failure.is_rejection())
                .await;
            let mut published = Vec::new();
            for ((number, event), answer) in page.iter().zip(answers) {
                match answer {
                    Ok(()) => published.push(*number),
                    Err(failure) if failure.is_rejection() => {
                        tracing::error!(id = event.id, %failure, "spooled event rejected");
                        rejected.insert(*number);
                    }
                    Err(_) => flush.blocked = true,
                }
            }
            if !published.is_empty() {
                self.store.remove(&published)?;
                flush.published += published.len();
            }
        }
        Ok(Flush { rejected: rejected.len(), ..flush })
    }
}
