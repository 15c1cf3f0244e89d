//! Publishing a batch, and dead-lettering what will not go.
//!
//! An event may leave its source only once it is somewhere else: at the target, or in a queue. A
//! relay tries the target, sends what failed to a queue, and reports as an error whatever reached
//! neither, so that the source hands it over again. Under a deadline it stops publishing early,
//! since a function that times out has put nothing aside.

use std::time::Duration;

use futures_util::future::join;
use tokio::time::Instant;

use crate::ladder::Ladder;
use crate::pace::Patience;
use crate::{Event, Failure, Publisher, QueuePublisher, Retry};

/// A fifth of the time before a deadline is kept for dead-lettering, up to this much.
const LONGEST_RESERVE: Duration = Duration::from_secs(5);

/// Where an event has safely got to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Handled {
    /// The target has it.
    Published,
    /// It is in the queue given to [`Relay::dead_letter_to`].
    DeadLettered,
    /// It is in the queue given to [`Relay::rejects_to`].
    Parked,
}

/// Publishes batches of events, and sends those that fail to SQS.
#[derive(Debug)]
pub struct Relay<P> {
    pub(crate) target: Ladder<P>,
    dead_letters: Option<Ladder<QueuePublisher>>,
    pub(crate) rejects: Option<Ladder<QueuePublisher>>,
    pub(crate) strict_order: bool,
}

impl<P: Publisher> Relay<P> {
    /// A relay to `target`, with the default [`Retry`] and nowhere to dead-letter.
    pub fn new(target: P) -> Self {
        Self { target: Ladder::new(target), dead_letters: None, rejects: None, strict_order: false }
    }

    /// Sets the retry policy for the target. Sends to the two queues use the default one.
    pub fn retry(mut self, retry: Retry) -> Self {
        self.target.retry = retry;
        self
    }

    /// Sets the queue for events that still fail after their retries.
    pub fn dead_letter_to(mut self, queue: QueuePublisher) -> Self {
        self.dead_letters = Some(Ladder::new(queue));
        self
    }

    /// Sets the queue for events that the target rejects for good. Without one they are
    /// dead-lettered like the rest.
    pub fn rejects_to(mut self, queue: QueuePublisher) -> Self {
        self.rejects = Some(Ladder::new(queue));
        self
    }

    /// Makes the jitter repeatable. Call it after setting the queues.
    pub fn jitter_seed(mut self, seed: u64) -> Self {
        self.target.seed(seed);
        for queue in self.dead_letters.iter_mut().chain(&mut self.rejects) {
            queue.seed(seed);
        }
        self
    }

    /// Whether an event that fails with no queue to go to holds back the later events of its key.
    /// Turn it on when the source is a stream or a FIFO queue, which will hand them over again.
    pub fn strict_order(mut self, strict: bool) -> Self {
        self.strict_order = strict;
        self
    }

    /// Publishes `events` and says, in order, what became of each. An error is an event that is
    /// nowhere but in its source: report it as failed, or fail the batch.
    ///
    /// Publishing stops early enough before `deadline` to leave time for dead-lettering.
    pub async fn handle(
        &self,
        events: &[Event],
        deadline: Option<Instant>,
    ) -> Vec<Result<Handled, Failure>> {
        self.handle_within(&events.iter().collect::<Vec<_>>(), Patience { deadline, stop: None })
            .await
    }

    /// [`Relay::handle`] for a caller that may also be told to stop.
    pub(crate) async fn handle_within(
        &self,
        events: &[&Event],
        patience: Patience<'_>,
    ) -> Vec<Result<Handled, Failure>> {
        let left =
            patience.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let reserve = (left.unwrap_or_default() / 5).min(LONGEST_RESERVE);
        let early =
            Patience { deadline: patience.deadline.map(|deadline| deadline - reserve), ..patience };
        let holds_back = |failure: &Failure| self.strict_order && self.route(failure).is_none();
        let answers = self.target.publish(events, early, holds_back).await;
        let mut outcomes: Vec<_> =
            answers.into_iter().map(|answer| answer.map(|()| Handled::Published)).collect();
        // A stop must not cut this short, and the last moments are for the caller's own reply.
        let late = Patience {
            deadline: patience.deadline.map(|deadline| deadline - reserve / 10),
            stop: None,
        };
        self.set_aside(events, &mut outcomes, late).await;
        outcomes
    }

    /// Sends each failed event to the queue for its kind of failure, if there is one.
    pub(crate) async fn set_aside(
        &self,
        events: &[&Event],
        outcomes: &mut [Result<Handled, Failure>],
        patience: Patience<'_>,
    ) {
        if outcomes.iter().all(Result::is_ok) {
            return;
        }
        let send = |queue, place| self.send_to(queue, place, events, outcomes, patience);
        let (dead, parked) = join(
            send(&self.dead_letters, Handled::DeadLettered),
            send(&self.rejects, Handled::Parked),
        )
        .await;
        for (index, outcome) in dead.into_iter().chain(parked) {
            match &outcome {
                Ok(place) => tracing::warn!(id = events[index].id, ?place, "event set aside"),
                Err(failure) => {
                    tracing::error!(id = events[index].id, %failure, "event not set aside")
                }
            }
            outcomes[index] = outcome;
        }
    }

    /// Sends to `queue` the failed events that belong in `place`, and gives each one's index with
    /// its new outcome.
    async fn send_to(
        &self,
        queue: &Option<Ladder<QueuePublisher>>,
        place: Handled,
        events: &[&Event],
        outcomes: &[Result<Handled, Failure>],
        patience: Patience<'_>,
    ) -> Vec<(usize, Result<Handled, Failure>)> {
        let goes_here = |index: &usize| {
            outcomes[*index].as_ref().is_err_and(|failure| self.route(failure) == Some(place))
        };
        let indexes: Vec<usize> = (0..events.len()).filter(goes_here).collect();
        let Some(queue) = queue.as_ref().filter(|_| !indexes.is_empty()) else { return Vec::new() };
        let batch: Vec<&Event> = indexes.iter().map(|index| events[*index]).collect();
        // The SDK's futures are large, and most batches never get here.
        let answers = Box::pin(queue.set_aside(&batch, patience)).await;
        indexes.into_iter().zip(answers.into_iter().map(|answer| answer.map(|()| place))).collect()
    }

    /// Where an event that failed like this goes. None if there is no queue for it.
    fn route(&self, failure: &Failure) -> Option<Handled> {
        if failure.is_rejection() && self.rejects.is_some() {
            Some(Handled::Parked)
        } else {
            self.dead_letters.as_ref().map(|_| Handled::DeadLettered)
        }
    }
}
