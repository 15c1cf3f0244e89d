//! The bodies that end up in a dead-letter queue, and how to get events out of each.
//!
//! One queue may be filled by SQS, by Lambda and by a relay, so a redrive cannot be told what to
//! expect. It goes by each body's shape: whatever is not one of Lambda's failure records is an
//! event.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Event, Failure};

/// What Lambda sends to a stream mapping's failure destination: where the records were, not what
/// they held.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StreamPointer {
    /// The stream.
    pub stream_arn: String,
    /// The shard.
    pub shard_id: String,
    /// The first record.
    pub start_sequence_number: String,
    /// The last record.
    pub end_sequence_number: String,
    /// How many records there were.
    pub batch_size: usize,
}

/// Reads again the records that a [`StreamPointer`] names.
pub trait StreamReader: Send + Sync {
    /// The records that the stream still has, in order; none once they have expired. An error
    /// leaves the pointer in its queue for the next pass.
    fn read(
        &self,
        pointer: &StreamPointer,
    ) -> impl Future<Output = Result<Vec<Event>, Failure>> + Send;
}

/// The reader of a redrive that was given none. It leaves every pointer where it is.
#[derive(Clone, Copy, Debug)]
pub struct NoStream;

impl StreamReader for NoStream {
    async fn read(&self, _: &StreamPointer) -> Result<Vec<Event>, Failure> {
        Err(Failure::new(crate::FailureKind::Rejected, "a stream pointer, and no reader for it"))
    }
}

/// What a message turned out to be.
#[derive(Debug, PartialEq)]
pub(crate) enum Content {
    Event(Event),
    // The message itself, which is what gets parked if the records are gone, and where it points.
    Pointer(Event, StreamPointer),
}

/// The parts of Lambda's failure records that tell them from an event.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FailureRecord<'a> {
    request_context: RequestContext,
    #[serde(borrow)]
    request_payload: Option<&'a RawValue>,
    #[serde(rename = "KinesisBatchInfo", alias = "DDBStreamBatchInfo")]
    pointer: Option<StreamPointer>,
}

/// Two of its fields are required but not read, so that an event is not mistaken for a record.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RequestContext {
    request_id: String,
    #[serde(rename = "condition")]
    _condition: String,
    #[serde(rename = "functionArn")]
    _function_arn: String,
}

/// What an EventBridge Pipe sends to its dead-letter queue: the same pointer, in another context.
#[derive(Deserialize)]
struct PipeRecord {
    #[serde(rename = "context")]
    _context: serde::de::IgnoredAny,
    #[serde(rename = "KinesisBatchInfo", alias = "DDBStreamBatchInfo")]
    pointer: StreamPointer,
}

/// A redrive policy, a function's dead-letter queue and a relay all leave the event as it was. A
/// failure destination wraps it, or for a stream only points at it.
pub(crate) fn unwrap(mut message: Event) -> Content {
    // A record may wrap another, if a function that read the queue failed in its turn.
    loop {
        let body = message.body.clone();
        let record = body.contains("requestContext").then(|| serde_json::from_str(&body).ok());
        match record.flatten() {
            Some(FailureRecord { pointer: Some(pointer), .. }) => {
                return Content::Pointer(message, pointer);
            }
            Some(FailureRecord { request_payload: Some(payload), request_context, .. }) => {
                let text = serde_json::from_str::<String>(payload.get());
                message.body = text.as_deref().unwrap_or(payload.get()).into();
                // The handler knew the event by its request id.
                let id = std::mem::replace(&mut message.id, request_context.request_id);
                message.carrier.get_or_insert(id);
            }
            _ => {
                let of_pipe = body
                    .contains("partnerResourceArn")
                    .then(|| serde_json::from_str::<PipeRecord>(&body).ok());
                return match of_pipe.flatten() {
                    Some(record) => Content::Pointer(message, record.pointer),
                    None => Content::Event(message),
                };
            }
        }
    }
}
