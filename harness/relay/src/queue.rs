//! An SQS queue as a target of events.
//!
//! This is how events are dead-lettered and parked. The body is left as it is, so that any reader
//! of the queue sees the event itself, and what the relay needs to remember goes in an attribute.

use aws_sdk_sqs::Client;
use aws_sdk_sqs::error::ProvideErrorMetadata;
use aws_sdk_sqs::types::SendMessageBatchRequestEntry;
use futures_util::future::join_all;

use crate::event::{STAMP, fingerprint};
use crate::ladder::Ladder;
use crate::pace::Patience;
use crate::publisher::describe;
use crate::{Answer, BatchLimit, Event, Failure, FailureKind, Publisher};

/// The most entries in any batch call to SQS.
pub(crate) const BATCH: usize = 10;
/// The most attributes that SQS allows on a message.
const MAX_ATTRIBUTES: usize = 10;

/// Sends events to an SQS queue, each as a message with the event's own body and attributes.
///
/// Where there is room, one more attribute, `dlq-relay.event`, carries the event's id and key. On
/// a FIFO queue the key is the message group.
#[derive(Clone, Debug)]
pub struct QueuePublisher {
    sqs: Client,
    url: String,
}

/// SQS requires this ending of every FIFO queue's name, and forbids it for any other.
pub(crate) fn is_fifo(url: &str) -> bool {
    url.ends_with(".fifo")
}

impl QueuePublisher {
    /// A publisher to the queue at `url`.
    pub fn new(sqs: Client, url: impl Into<String>) -> Self {
        Self { sqs, url: url.into() }
    }

    /// The message for `event`, under the id `index`. If `stamped`, it has our attribute where
    /// there is room.
    fn entry(&self, index: usize, event: &Event, stamped: bool) -> SendMessageBatchRequestEntry {
        let mut entry = SendMessageBatchRequestEntry::builder()
            .id(index.to_string())
            .message_body(&*event.body);
        for (name, value) in &event.attributes {
            entry = entry.message_attributes(name, value.to_sqs());
        }
        if stamped && event.attributes.len() < MAX_ATTRIBUTES {
            entry = entry.message_attributes(STAMP, event.stamp().to_sqs());
        }
        if is_fifo(&self.url) {
            // SQS drops a repeat of a deduplication id for five minutes, even after the first was
            // deleted. The event's own id would therefore lose an event that is sent back to a
            // queue it has just been through; the id of the message that carries it does not.
            let carrier = event.carrier.as_deref().unwrap_or(&event.id);
            entry = entry
                .message_deduplication_id(token(carrier))
                .message_group_id(token(event.key.as_deref().unwrap_or(&event.id)));
        }
        entry.build().expect("the id and the body are the required fields")
    }

    /// One `SendMessageBatch`, with an answer for each event.
    async fn send(&self, events: &[&Event], stamped: bool) -> Vec<Answer> {
        let entries =
            events.iter().enumerate().map(|(index, event)| self.entry(index, event, stamped));
        let request = self.sqs.send_message_batch().queue_url(&self.url);
        let reply = match request.set_entries(Some(entries.collect())).send().await {
            Ok(reply) => reply,
            Err(error) => {
                let status = error.raw_response().map(|reply| reply.status().as_u16());
                let kind = judge(error.code().unwrap_or_default(), status);
                return Failure::new(kind, describe(&error)).for_all(events.len());
            }
        };
        // The call succeeds even if every entry fails.
        let answer = |index: usize| {
            let id = index.to_string();
            if reply.successful().iter().any(|entry| entry.id() == id) {
                return Ok(());
            }
            let failed = reply.failed().iter().find(|entry| entry.id() == id);
            let failed =
                failed.ok_or_else(|| Failure::transient("SQS left it out of the reply"))?;
            let kind = judge(failed.code(), Some(if failed.sender_fault() { 400 } else { 500 }));
            Err(Failure::new(
                kind,
                format!("{}: {}", failed.code(), failed.message().unwrap_or_default()),
            ))
        };
        (0..events.len()).map(answer).collect()
    }
}

impl Publisher for QueuePublisher {
    fn limit(&self) -> BatchLimit {
        BatchLimit::new(BATCH, 1024 * 1024)
    }

    async fn publish(&self, events: &[&Event]) -> Vec<Answer> {
        let mut answers = self.send(events, true).await;
        // Our own attribute may be what took a message over the queue's size limit.
        for (event, answer) in events.iter().zip(&mut answers) {
            if answer.as_ref().is_err_and(Failure::is_rejection) {
                *answer = self.send(&[event], false).await.remove(0);
            }
        }
        answers
    }
}

impl Ladder<QueuePublisher> {
    /// Sends events whose order is lost already, in as few calls as possible.
    pub async fn set_aside(&self, events: &[&Event], patience: Patience<'_>) -> Vec<Answer> {
        // Calls in parallel would shuffle a FIFO queue's groups.
        let together = if is_fifo(&self.publisher.url) { events.len().max(1) } else { BATCH };
        let calls = events.chunks(together).map(|events| self.climb(events, patience));
        join_all(calls).await.into_iter().flatten().collect()
    }
}

/// Whose fault an error is. Throttling may come as a 400, and is still worth a retry.
fn judge(code: &str, status: Option<u16>) -> FailureKind {
    const MESSAGE_AT_FAULT: [&str; 4] = [
        "InvalidParameterValue",
        "InvalidMessageContents",
        "BatchRequestTooLong",
        "MissingParameter",
    ];
    if MESSAGE_AT_FAULT.iter().any(|fault| code.contains(fault)) {
        FailureKind::Rejected
    } else if !code.contains("Throttl") && matches!(status, Some(400..=404)) {
        FailureKind::Denied
    } else {
        FailureKind::Transient
    }
}

/// `text` if SQS allows it as a group or deduplication id, and otherwise its hash.
fn token(text: &str) -> String {
    if (1..=128).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic()) {
        text.into()
    } else {
        hex::encode(fingerprint([text]))
    }
}
