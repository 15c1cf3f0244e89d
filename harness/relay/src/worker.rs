//! A long-running consumer of a queue.
//!
//! It has no state beyond the batch in hand. A message that the relay could not handle is simply
//! not deleted, so SQS brings it back, and the queue's own redrive policy decides when to give up.

use std::time::Duration;

use aws_sdk_sqs::Client;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::pace::Patience;
use crate::queue::{BATCH, is_fifo};
use crate::source::Source;
use crate::{Event, Publisher, Relay, Retry};

/// Feeds a [`Relay`] from an SQS queue, and deletes each message that the relay has handled.
#[derive(Debug)]
pub struct Worker<P> {
    source: Source,
    relay: Relay<P>,
}

impl<P: Publisher> Worker<P> {
    /// A worker on the queue at `url`.
    pub fn new(sqs: Client, url: impl Into<String>, mut relay: Relay<P>) -> Self {
        let url = url.into();
        relay.strict_order |= is_fifo(&url);
        Self { source: Source { sqs, url }, relay }
    }

    /// Polls until `stop` is cancelled. It then lets requests in flight finish, deletes what has
    /// been handled and returns. A queue that cannot be read is tried again for ever.
    pub async fn run(&self, stop: &CancellationToken) {
        let retry = Retry { backoff: Duration::from_secs(1), ..Retry::default() };
        let mut failures = 0u32;
        while let Some(received) =
            stop.run_until_cancelled(self.source.receive(BATCH, 20, None)).await
        {
            let messages = match received {
                Ok(messages) => messages,
                Err(error) => {
                    tracing::warn!(%error);
                    failures = failures.saturating_add(1);
                    stop.run_until_cancelled(sleep(retry.wait_after(failures))).await;
                    continue;
                }
            };
            failures = 0;
            let events: Vec<Event> = messages.iter().map(Event::from_message).collect();
            let patience = Patience { deadline: None, stop: Some(stop) };
            let outcomes =
                self.relay.handle_within(&events.iter().collect::<Vec<_>>(), patience).await;
            let handled = messages.iter().zip(outcomes).filter(|(_, outcome)| outcome.is_ok());
            self.source.delete(&handled.map(|(message, _)| message).collect::<Vec<_>>()).await;
        }
    }
}
