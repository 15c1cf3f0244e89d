//! From what happened to messages to what happened to events, and to waking those who wait.

use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, Events, Fact, Flaw, Pointed, Refusal, Removal, Who};
use dlq_drill_core::pipeline::Target;
use dlq_drill_core::time::Millis;
use dlq_drill_core::workload::Contents;
use dlq_drill_sqs::{Action, Change, ChangeKind, Outgoing};
use tokio::sync::Notify;

use super::Kernel;

impl Kernel {
    /// The events that a message body carries, and where it points if it only points at them.
    pub(super) fn read_body(&self, body: &str) -> (Contents, Option<Pointed>) {
        let contents = self.workload.contents(body);
        let pointer =
            contents.whole.is_empty().then(|| self.streams.lock().pointer_in(body)).flatten();
        let Some(pointer) = pointer else { return (contents, None) };
        let whole = self.follow(&pointer).iter().map(|record| record.event).collect();
        (Contents { whole, ..contents }, Some(self.streams.lock().pointed(&pointer)))
    }

    /// The events of which a message body is a copy.
    pub fn events_in(&self, body: &str) -> Events {
        self.read_body(body).0.whole
    }

    /// Records `changes`, which followed from someone's `call` or from time alone. Gives the events
    /// that were stored.
    pub fn absorb(&self, changes: Vec<Change>, call: Option<(Who, &Action)>) -> Events {
        let mut stored = Events::new();
        let mut last_woken = None;
        for change in changes {
            if last_woken.as_ref() != Some(&change.queue) {
                self.wake(&change.queue);
                last_woken = Some(change.queue.clone());
            }
            if let ChangeKind::Moved { to, .. } = &change.kind {
                self.wake(to);
            }
            let fact = self.fact_of(change, call);
            if let Some(Fact::Stored { events, .. }) = &fact {
                stored.extend_from_slice(events);
            }
            fact.into_iter().for_each(|fact| self.record(fact));
        }
        stored
    }

    fn fact_of(
        &self,
        Change { queue, serial, kind, .. }: Change,
        call: Option<(Who, &Action)>,
    ) -> Option<Fact> {
        let (by, action) = call.unzip();
        let copy = CopyId { place: self.place_of(&queue)?, serial };
        let (to, actor) = (Target::Queue(copy.place), by.map(|who| who.actor));
        let removed = |how, by| Fact::Removed { copy, how, by };
        Some(match kind {
            ChangeKind::Stored { body, visible_at, expires_at } => {
                let (Contents { whole, partial }, pointer) = self.read_body(&body);
                if let Some(by) = by.filter(|_| !partial.is_empty()) {
                    self.record(Fact::Mangled {
                        events: partial,
                        by,
                        to,
                        flaw: Flaw::Changed { pointer: String::new(), shape: None },
                    });
                }
                Fact::Stored {
                    copy,
                    events: whole,
                    pointer,
                    attributes: action.and_then(|action| attribute_names(action, &body)),
                    by,
                    visible_at,
                    expires_at: Some(expires_at),
                }
            }
            ChangeKind::Deduplicated { body } => Fact::Refused {
                events: self.events_in(&body),
                by: by?,
                to,
                why: Refusal::Deduplicated,
                inside_reply: true,
                error: None,
            },
            ChangeKind::Received { hidden_until } => Fact::Received { copy, by: by?, hidden_until },
            ChangeKind::Hidden { until } => Fact::Hidden { copy, until },
            ChangeKind::Moved { to, expires_at } => match self.place_of(&to) {
                Some(to) => Fact::Moved { copy, to, expires_at },
                // Whatever leaves the queues that are followed is no longer counted as safe.
                None => removed(Removal::Purged, actor),
            },
            ChangeKind::Deleted if by.is_some_and(Who::is_platform) => {
                removed(Removal::Acknowledged, actor)
            }
            ChangeKind::Deleted if matches!(action, Some(Action::DeleteMessageBatch(_))) => {
                removed(Removal::BatchDeleted, actor)
            }
            ChangeKind::Deleted => removed(Removal::Deleted, actor),
            ChangeKind::Expired => removed(Removal::Expired, None),
            _ => removed(Removal::Purged, actor),
        })
    }

    fn wake(&self, queue: &str) {
        if let Some(watchers) = self.queue_watchers.lock().get(queue) {
            watchers.notify_waiters();
        }
    }

    /// Whether a receive on `queue`, as SQS names it, would find a message now.
    pub fn has_message(&self, queue: &str) -> bool {
        self.backend.next_receivable(queue).is_some_and(|at| at <= self.now())
    }

    /// Sleeps until `queue` has a message, or until `deadline`, and says whether it has one.
    pub async fn wait_for_message(&self, queue: &str, deadline: Option<Millis>) -> bool {
        let watchers: Arc<Notify> =
            self.queue_watchers.lock().entry(queue.into()).or_default().clone();
        loop {
            let (next, now) = (self.backend.next_receivable(queue), self.now());
            if next.is_some_and(|at| at <= now) || deadline.is_some_and(|at| at <= now) {
                return next.is_some_and(|at| at <= now);
            }
            tokio::select! {
                biased;
                () = watchers.notified() => {}
                () = self.clock.sleep_until(next.into_iter().chain(deadline).min()) => {}
            }
        }
    }
}

/// The names of the attributes with which `action` sends `body`, if it does.
fn attribute_names(action: &Action, body: &Arc<str>) -> Option<Arc<[String]>> {
    /// The built-in code's own attribute, which nobody else has to pass on.
    const STAMP: &str = "dlq-relay.event";
    let is_it = |message: &&Outgoing| Arc::ptr_eq(&message.message_body, body);
    let message = match action {
        Action::SendMessage(message) => Some(message).filter(is_it),
        Action::SendMessageBatch(batch) => {
            batch.entries.iter().map(|entry| &entry.item).find(is_it)
        }
        _ => None,
    };
    let mut names = message?.message_attributes.keys().filter(|name| *name != STAMP).peekable();
    // The default allocates nothing, and most messages have no attributes.
    Some(if names.peek().is_some() { names.cloned().collect() } else { Arc::default() })
}
