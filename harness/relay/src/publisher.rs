//! What a target of events has to do, and the ways in which it can say no.

use std::time::Duration;

use crate::Event;

/// What a target said of one event.
pub type Answer = Result<(), Failure>;

/// A target of events: one request a call, with no retries of its own.
pub trait Publisher: Send + Sync {
    /// How much one request may carry.
    fn limit(&self) -> BatchLimit {
        BatchLimit::new(1, usize::MAX)
    }

    /// Makes one request, and answers for each event in order. An event with no answer counts as
    /// having failed.
    fn publish(&self, events: &[&Event]) -> impl Future<Output = Vec<Answer>> + Send;
}

/// How much one request may carry. A larger event is sent alone, for the target to judge.
#[derive(Clone, Copy, Debug)]
pub struct BatchLimit {
    pub(crate) events: usize,
    pub(crate) bytes: usize,
}

impl BatchLimit {
    /// At most this many events, and about this many bytes.
    pub fn new(events: usize, bytes: usize) -> Self {
        Self { events: events.max(1), bytes }
    }
}

/// Why an event was not published.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{reason}")]
#[non_exhaustive]
pub struct Failure {
    /// What can be done about it.
    pub kind: FailureKind,
    /// What the target said, for a person.
    pub reason: String,
    /// How long the target asked to be left alone.
    pub retry_after: Option<Duration>,
}

/// What can be done about a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FailureKind {
    /// It may pass: a 5xx, a 429, a time-out, a broken connection. Retried.
    Transient,
    /// The caller or the address is wrong, not the event: a 401, 403 or 404. Not retried, but worth
    /// keeping for later.
    Denied,
    /// The event itself will never do: a 400, 413 or 422, or an invalid entry.
    Rejected,
    /// Another event of the request may be to blame. Sent again at once, using no attempt.
    Aborted,
}

impl Failure {
    /// A failure of `kind`.
    pub fn new(kind: FailureKind, reason: impl Into<String>) -> Self {
        Self { kind, reason: reason.into(), retry_after: None }
    }

    pub(crate) fn transient(reason: impl Into<String>) -> Self {
        Self::new(FailureKind::Transient, reason)
    }

    pub(crate) fn is_rejection(&self) -> bool {
        self.kind == FailureKind::Rejected
    }

    /// The answers for a request of `count` events that failed as a whole. A rejection of several
    /// does not say which is at fault, so it condemns none of them.
    pub(crate) fn for_all(mut self, count: usize) -> Vec<Answer> {
        if self.is_rejection() && count > 1 {
            self.kind = FailureKind::Aborted;
        }
        vec![Err(self); count]
    }
}

/// An error with its causes, which is where HTTP clients put the useful part.
pub(crate) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
