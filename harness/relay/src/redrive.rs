//! Draining a dead-letter queue, one pass at a time.
//!
//! A pass is a series of rounds: receive some messages, take the events out, publish them, and
//! delete each message whose events are all safe. What fails is simply left, and comes back when
//! its visibility timeout ends. A pass gives up when a whole round fails, so that a target which is
//! down is not sent the entire backlog.

use std::collections::HashSet;
use std::time::Duration;

use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::Message;
use tokio_util::sync::CancellationToken;

use crate::dead_letter::{Content, NoStream, unwrap};
use crate::pace::Patience;
use crate::queue::{BATCH, is_fifo};
use crate::source::Source;
use crate::{
    Event, Failure, FailureKind, Handled, Publisher, QueuePublisher, ReceiveError, Relay, Retry,
    StreamReader,
};

/// What one pass did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pass {
    /// Events that the target took.
    pub published: usize,
    /// Events sent to the queue given to [`Redrive::rejects_to`].
    pub parked: usize,
    /// Times that a message was left in the queue, or could not be deleted from it.
    pub left: usize,
    /// Whether the pass ended because the target took nothing of a whole round.
    pub target_down: bool,
}

/// Publishes the messages of a dead-letter queue. Run [`Redrive::pass`] on a schedule.
///
/// A message is deleted only after the target or the queue for rejects has every event in it, so a
/// redrive that is killed at any point repeats work and loses none.
#[derive(Debug)]
pub struct Redrive<P, S = NoStream> {
    source: Source,
    relay: Relay<P>,
    streams: S,
    concurrency: usize,
    heartbeat: Option<Duration>,
}

impl<P: Publisher> Redrive<P> {
    /// A redrive from the queue at `url` to `target`.
    pub fn new(sqs: Client, url: impl Into<String>, target: P) -> Self {
        let source = Source { sqs, url: url.into() };
        Self {
            source,
            relay: Relay::new(target),
            streams: NoStream,
            concurrency: BATCH,
            heartbeat: None,
        }
    }
}

impl<P: Publisher, S: StreamReader> Redrive<P, S> {
    /// Sets the retry policy for the target.
    pub fn retry(self, retry: Retry) -> Self {
        Self { relay: self.relay.retry(retry), ..self }
    }

    /// Sets the queue for events that the target rejects for good. Without one they stay in the
    /// dead-letter queue until they expire.
    pub fn rejects_to(self, queue: QueuePublisher) -> Self {
        Self { relay: self.relay.rejects_to(queue), ..self }
    }

    /// Makes the jitter repeatable. Call it after setting the queue for rejects.
    pub fn jitter_seed(self, seed: u64) -> Self {
        Self { relay: self.relay.jitter_seed(seed), ..self }
    }

    /// Sends one event each `interval` at most, retries included.
    pub fn pace(mut self, interval: Duration) -> Self {
        self.relay.target.pace.interval = interval;
        self
    }

    /// Sets how many messages are held at once. The default is 10.
    pub fn concurrency(self, messages: usize) -> Self {
        Self { concurrency: messages.max(1), ..self }
    }

    /// Keeps held messages hidden, `visibility` at a time, however long their publish takes.
    pub fn heartbeat(self, visibility: Duration) -> Self {
        Self { heartbeat: Some(visibility), ..self }
    }

    /// Sets the reader for pointers from a stream mapping's failure destination.
    pub fn streams<R: StreamReader>(self, streams: R) -> Redrive<P, R> {
        let Self { source, relay, concurrency, heartbeat, .. } = self;
        Redrive { source, relay, streams, concurrency, heartbeat }
    }

    /// Drains the queue until a one-second poll brings nothing new, the target takes nothing of a
    /// whole round, or `stop` is cancelled. Requests in flight at a stop are finished.
    pub async fn pass(&self, stop: &CancellationToken) -> Result<Pass, ReceiveError> {
        let mut pass = Pass::default();
        // Only messages that were left can come back.
        let mut seen = HashSet::new();
        while !pass.target_down {
            let Some(messages) = stop.run_until_cancelled(self.gather()).await else { break };
            let messages = messages?;
            if messages.iter().all(|message| seen.contains(&message.message_id)) {
                break;
            }
            let round = self.round(&messages, &mut pass, stop);
            let left = match self.heartbeat {
                None => round.await,
                Some(visibility) => tokio::select! {
                    biased;
                    left = round => left,
                    never = self.source.keep_hidden(&messages, visibility) => match never {},
                },
            };
            seen.extend(left.into_iter().map(|message| message.message_id.clone()));
        }
        Ok(pass)
    }

    /// Receives up to `concurrency` messages. Only the first receive waits, so that what is held
    /// does not sit idle.
    async fn gather(&self) -> Result<Vec<Message>, ReceiveError> {
        let mut held = self.source.receive(self.concurrency, 1, self.heartbeat).await?;
        let mut full = held.len() == BATCH;
        while full && held.len() < self.concurrency {
            let more = self.source.receive(self.concurrency - held.len(), 0, self.heartbeat).await;
            // What is held is worth publishing. If the error lasts, the next round meets it.
            let mut more = more.unwrap_or_default();
            more.retain(|new| held.iter().all(|old| old.message_id != new.message_id));
            full = more.len() == BATCH;
            held.append(&mut more);
        }
        Ok(held)
    }

    /// Publishes and deletes what it can of `messages`, and gives back those that may remain.
    async fn round<'m>(
        &self,
        messages: &'m [Message],
        pass: &mut Pass,
        stop: &CancellationToken,
    ) -> Vec<&'m Message> {
        // Each event is kept with the index of its message, which may hold several.
        let mut ready = Vec::new();
        let mut unreadable = Vec::new();
        for (index, message) in messages.iter().enumerate() {
            let (events, failed) = self.open(message).await;
            ready.extend(events.into_iter().map(|event| (index, event)));
            unreadable.extend(failed.map(|(event, failure)| (index, event, failure)));
        }

        let mut events: Vec<&Event> = ready.iter().map(|(_, event)| event).collect();
        // Poison that stays in a standard queue must not keep its key's healthy events there too.
        let blocks = is_fifo(&self.source.url) && self.relay.rejects.is_none();
        let holds_back = |failure: &Failure| blocks || !failure.is_rejection();
        let patience = Patience { deadline: None, stop: Some(stop) };
        let answers = self.relay.target.publish(&events, patience, holds_back).await;
        let is_down = |answer: &Result<(), Failure>| {
            answer.as_ref().is_err_and(|failure| !failure.is_rejection())
        };
        pass.target_down =
            !answers.is_empty() && answers.iter().all(is_down) && !stop.is_cancelled();

        let mut outcomes: Vec<_> =
            answers.into_iter().map(|answer| answer.map(|()| Handled::Published)).collect();
        events.extend(unreadable.iter().map(|(_, event, _)| event));
        outcomes.extend(unreadable.iter().map(|(.., failure)| Err(failure.clone())));
        self.relay.set_aside(&events, &mut outcomes, Patience::default()).await;

        let mut safe = vec![true; messages.len()];
        let owners = ready
            .iter()
            .map(|(owner, _)| *owner)
            .chain(unreadable.iter().map(|(owner, ..)| *owner));
        for (owner, outcome) in owners.zip(outcomes) {
            match outcome {
                Ok(Handled::Published) => pass.published += 1,
                Ok(_) => pass.parked += 1,
                Err(_) => safe[owner] = false,
            }
        }
        let those = |are_safe: bool| {
            let marked = messages.iter().zip(&safe);
            marked.filter(move |(_, is_safe)| **is_safe == are_safe).map(|(message, _)| message)
        };
        let undeleted = self.source.delete(&those(true).collect::<Vec<_>>()).await;
        pass.left += undeleted + those(false).count();
        // It is not known which deletes failed, so any of the messages may come back.
        if undeleted > 0 { messages.iter().collect() } else { those(false).collect() }
    }

    /// The events in a message, and the message itself if some of them cannot be had.
    async fn open(&self, message: &Message) -> (Vec<Event>, Option<(Event, Failure)>) {
        let (original, pointer) = match unwrap(Event::from_message(message)) {
            Content::Event(event) => return (vec![event], None),
            Content::Pointer(original, pointer) => (original, pointer),
        };
        match self.streams.read(&pointer).await {
            Err(failure) => (Vec::new(), Some((original, failure))),
            Ok(events) if events.len() >= pointer.batch_size => (events, None),
            Ok(events) => {
                tracing::error!(
                    ?pointer,
                    left = events.len(),
                    "records expired before their redrive"
                );
                // The pointer is the only evidence of the loss. But left in the queue, it would
                // repeat the surviving records on every pass.
                let keep = events.is_empty() || self.relay.rejects.is_some();
                let failure = Failure::new(FailureKind::Rejected, "its records have expired");
                (events, keep.then_some((original, failure)))
            }
        }
    }
}
