//! From what happened to messages to what happened to events.
//!
//! SQS reports changes by queue name, serial and body. The ledger wants places and event numbers, so
//! each body that is stored is searched for the events of which it is a copy.

use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, Flaw, Removal};

use dlq_drill_sqs::{Action, Change, ChangeKind, Outgoing};

use super::places::Places;
use crate::services::message::Carried;
use crate::services::prelude::*;

/// The fact that `change` is, which followed from someone's `call` or from time alone. None if it is
/// in a queue that is not followed.
pub(super) fn fact_of(
    Change { queue, serial, kind, .. }: Change,
    call: Option<(Who, &Action)>,
    places: &Places,
    cx: &mut ServiceContext,
) -> Option<Fact> {
    let (by, action) = call.unzip();
    let copy = CopyId { place: places.of(&queue)?, serial };
    let to = Target::Queue(copy.place);
    let removed = |how| Fact::Removed { copy, how, by: by.map(|who| who.actor) };
    Some(match kind {
        // What then becomes of a message in someone else's queue is their business.
        ChangeKind::Stored { body, .. } if cx.is_sink(to) => {
            let events = cx.delivered_by(&body);
            cx.deliver(by?, to, Arrived::new(&events, body.as_bytes(), "", Write::Adds));
            return None;
        }
        ChangeKind::Stored { body, visible_at, expires_at } => {
            let (Carried { events: whole, pointer }, partial) = cx.read_body(&body);
            if let Some(by) = by.filter(|_| whole.is_empty() && partial.is_empty()) {
                cx.note_side_call(by, to, &[]);
            }
            if let Some(by) = by.filter(|_| !partial.is_empty()) {
                let flaw = Flaw::Changed { pointer: String::new(), shape: None };
                cx.record(Fact::Mangled { events: partial, by, to, flaw });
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
            events: cx.events_in(&body),
            by: by?,
            to,
            why: Refusal::Deduplicated,
            inside_reply: true,
            error: None,
        },
        ChangeKind::Received { hidden_until } => Fact::Received { copy, by: by?, hidden_until },
        ChangeKind::Hidden { until } => Fact::Hidden { copy, until },
        ChangeKind::Moved { to, expires_at } => match places.of(&to) {
            Some(to) => Fact::Moved { copy, to, expires_at },
            // Whatever leaves the queues that are followed is no longer counted as safe.
            None => removed(Removal::Purged),
        },
        ChangeKind::Deleted if by.is_some_and(Who::is_platform) => removed(Removal::Acknowledged),
        ChangeKind::Deleted if matches!(action, Some(Action::DeleteMessageBatch(_))) => {
            removed(Removal::BatchDeleted)
        }
        ChangeKind::Deleted => removed(Removal::Deleted),
        ChangeKind::Expired => Fact::Removed { copy, how: Removal::Expired, by: None },
        _ => removed(Removal::Purged),
    })
}

/// The names of the attributes with which `action` sends `body`, if it does.
fn attribute_names(action: &Action, body: &Arc<str>) -> Option<Arc<[String]>> {
    /// The built-in code's own attribute, which nobody else has to pass on.
    const STAMP: &str = "dlq-relay.event";
    /// Those with which Lambda and EventBridge say why they have dead-lettered an event.
    const REASONS: [&str; 9] = [
        "RequestID",
        "ErrorCode",
        "ErrorMessage",
        "RULE_ARN",
        "TARGET_ARN",
        "ERROR_CODE",
        "ERROR_MESSAGE",
        "EXHAUSTED_RETRY_CONDITION",
        "RETRY_ATTEMPTS",
    ];
    let has_body = |message: &&Outgoing| Arc::ptr_eq(&message.message_body, body);
    let message = match action {
        Action::SendMessage(message) => Some(message).filter(has_body),
        Action::SendMessageBatch(batch) => {
            batch.entries.iter().map(|entry| &entry.item).find(has_body)
        }
        _ => None,
    };
    let is_own = |name: &&String| *name != STAMP && !REASONS.contains(&name.as_str());
    let mut names = message?.message_attributes.keys().filter(is_own).peekable();
    // The default allocates nothing, and most messages have no attributes.
    Some(if names.peek().is_some() { names.cloned().collect() } else { Arc::default() })
}
