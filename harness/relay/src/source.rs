//! An SQS queue as a source of messages: receiving, keeping hidden and deleting them.
//!
//! Only a failed receive is an error. A failed delete or heartbeat means that a message comes
//! again, which at-least-once delivery allows, so it is logged and the work goes on.

use std::convert::Infallible;
use std::time::Duration;

use aws_sdk_sqs::Client;
use aws_sdk_sqs::types::{
    ChangeMessageVisibilityBatchRequestEntry, DeleteMessageBatchRequestEntry, Message,
    MessageSystemAttributeName,
};
use futures_util::future::join_all;
use tokio::time::{sleep, timeout};

use crate::Retry;
use crate::publisher::describe;
use crate::queue::BATCH;

/// A bound on one call with the SDK's own retries, for clients that were given no time-outs.
const CALL_TIMEOUT: Duration = Duration::from_secs(90);

/// The queue could not be read.
#[derive(Debug, thiserror::Error)]
#[error("could not receive from {url}: {reason}")]
pub struct ReceiveError {
    url: String,
    reason: String,
}

/// A queue to read from.
#[derive(Debug)]
pub(crate) struct Source {
    pub sqs: Client,
    pub url: String,
}

/// A visibility timeout that SQS allows. It is never zero, which would release the message.
fn seconds(length: Duration) -> i32 {
    length.as_secs().clamp(1, 43_200) as i32
}

impl Source {
    /// Up to `count` messages, hidden for `visibility` or else for the queue's own timeout.
    pub async fn receive(
        &self,
        count: usize,
        wait_seconds: i32,
        visibility: Option<Duration>,
    ) -> Result<Vec<Message>, ReceiveError> {
        let request = self
            .sqs
            .receive_message()
            .queue_url(&self.url)
            .max_number_of_messages(count.min(BATCH) as i32)
            .wait_time_seconds(wait_seconds)
            .set_visibility_timeout(visibility.map(seconds))
            .message_attribute_names("All")
            .message_system_attribute_names(MessageSystemAttributeName::MessageGroupId);
        let reason = match timeout(CALL_TIMEOUT, request.send()).await {
            Ok(Ok(reply)) => return Ok(reply.messages.unwrap_or_default()),
            Ok(Err(error)) => describe(&error),
            Err(elapsed) => elapsed.to_string(),
        };
        Err(ReceiveError { url: self.url.clone(), reason })
    }

    /// Deletes `messages`, and says how many are still there. Those will be received again.
    pub async fn delete(&self, messages: &[&Message]) -> usize {
        join_all(messages.chunks(BATCH).map(|batch| self.delete_batch(batch)))
            .await
            .into_iter()
            .sum()
    }

    /// Deletes up to ten messages, and says how many are still there.
    async fn delete_batch(&self, messages: &[&Message]) -> usize {
        let retry = Retry::default();
        let entry = |(index, message): (usize, &&Message)| {
            let entry = DeleteMessageBatchRequestEntry::builder().id(index.to_string());
            entry.set_receipt_handle(message.receipt_handle.clone()).build().ok()
        };
        let mut left: Vec<_> = messages.iter().enumerate().filter_map(entry).collect();
        for attempt in 1..=retry.attempts {
            let request = self.sqs.delete_message_batch().queue_url(&self.url);
            let request = request.set_entries(Some(left.clone()));
            // The SDK has retried a failed call already, but never retries a failed entry.
            let Ok(Ok(reply)) = timeout(CALL_TIMEOUT, request.send()).await else { break };
            left.retain(|entry| !reply.successful().iter().any(|done| done.id() == entry.id()));
            if attempt == retry.attempts || reply.failed().iter().all(|entry| entry.sender_fault())
            {
                break;
            }
            sleep(retry.wait_after(attempt)).await;
        }
        if !left.is_empty() {
            tracing::warn!(url = self.url, count = left.len(), "messages not deleted");
        }
        left.len()
    }

    /// Keeps `messages` hidden for as long as it is polled.
    pub async fn keep_hidden(&self, messages: &[Message], visibility: Duration) -> Infallible {
        // Three beats to a timeout, so that one may fail.
        let beat = Duration::from_secs(seconds(visibility) as u64) / 3;
        let entry = |(index, message): (usize, &Message)| {
            let entry = ChangeMessageVisibilityBatchRequestEntry::builder().id(index.to_string());
            let entry = entry.set_receipt_handle(message.receipt_handle.clone());
            entry.visibility_timeout(seconds(visibility)).build().ok()
        };
        let extend = |batch: &[Message]| {
            let entries = batch.iter().enumerate().filter_map(entry).collect();
            let request = self.sqs.change_message_visibility_batch().queue_url(&self.url);
            timeout(beat, request.set_entries(Some(entries)).send())
        };
        sleep(beat).await;
        loop {
            // The next beat is timed from before the calls, so that slow ones do not put it off.
            let next = sleep(beat);
            for reply in join_all(messages.chunks(BATCH).map(extend)).await {
                if !matches!(reply, Ok(Ok(reply)) if reply.failed().is_empty()) {
                    tracing::warn!(url = self.url, "visibility not extended");
                }
            }
            next.await;
        }
    }
}
