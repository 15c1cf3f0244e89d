//! EventBridge's `PutEvents`, which reports failures inside a 200.

use std::time::SystemTime;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use super::{Dialect, EncodedEvent};
use crate::{Answer, BatchLimit, Event, Failure, FailureKind};

/// Settings for [`HttpPublisher::eventbridge`](crate::HttpPublisher::eventbridge). An event's body
/// is sent as the `Detail`.
#[derive(Clone, Debug)]
pub struct EventBridge {
    bus: String,
    source: String,
    detail_type: String,
}

impl EventBridge {
    /// Publishes to the bus with this name or ARN. Check it: EventBridge accepts events for a bus
    /// that does not exist, and drops them.
    pub fn new(bus: &str, source: &str, detail_type: &str) -> Self {
        Self { bus: bus.into(), source: source.into(), detail_type: detail_type.into() }
    }
}

fn failure(code: &str, message: &Value) -> Failure {
    let kind = match code {
        "InternalFailure" | "InternalException" | "ThrottlingException" => FailureKind::Transient,
        "InvalidArgument" | "MalformedDetail" | "ValidationException" => FailureKind::Rejected,
        _ => FailureKind::Denied,
    };
    Failure::new(kind, format!("{code}: {}", message.as_str().unwrap_or_default()))
}

impl Dialect for EventBridge {
    fn limit(&self) -> BatchLimit {
        // The entries must come to less than 1 MB, and the source and type count in each of them.
        let overhead = 10 * (self.source.len() + self.detail_type.len());
        BatchLimit::new(10, 999_999usize.saturating_sub(overhead))
    }

    fn encode(&self, event: &Event, _: SystemTime) -> Result<EncodedEvent, Failure> {
        let Self { bus, source, detail_type } = self;
        let entry = json!({
            "EventBusName": bus, "Source": source, "DetailType": detail_type, "Detail": event.body,
        });
        Ok(EncodedEvent { name: String::new(), json: entry.to_string() })
    }

    fn body(&self, entries: &mut [EncodedEvent], headers: &mut HeaderMap) -> String {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-amz-json-1.1"));
        headers.insert("x-amz-target", HeaderValue::from_static("AWSEvents.PutEvents"));
        let entries: Vec<&str> = entries.iter().map(|entry| &entry.json[..]).collect();
        format!(r#"{{"Entries":[{}]}}"#, entries.join(","))
    }

    fn judge(
        &self,
        entries: &[EncodedEvent],
        reply: &http::Response<Bytes>,
    ) -> Option<Vec<Answer>> {
        let body: Value = serde_json::from_slice(reply.body()).unwrap_or_default();
        if reply.status() == 400 {
            // Throttling and bad credentials come as a 400 too, and are no fault of the events.
            let code = body["__type"].as_str()?.rsplit('#').next()?;
            let mut failure = failure(code, &body["message"]);
            // One bad entry, or their size together, refuses them all. Smaller batches tell which it is.
            if failure.is_rejection() && entries.len() > 1 {
                failure.kind = FailureKind::Aborted;
            }
            return Some(failure.for_all(entries.len()));
        }
        let answer = |index| {
            let result: &Value = &body["Entries"][index];
            match result["ErrorCode"].as_str() {
                Some(code) => Err(failure(code, &result["ErrorMessage"])),
                None if result["EventId"].is_string() => Ok(()),
                None => Err(Failure::transient("EventBridge left it out of the reply")),
            }
        };
        reply.status().is_success().then(|| (0..entries.len()).map(answer).collect())
    }
}
