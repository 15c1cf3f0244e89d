//! EventBridge's `PutEvents`: up to ten entries, and a 200 however many of them fail.

use bytes::Bytes;
use http::StatusCode;
use serde_json::{Value, json};

use super::{Dialect, Ruling, json_reply};
use crate::fact::Refusal;
use crate::random;

const CONTENT_TYPE: &str = "application/x-amz-json-1.1";

pub(super) struct EventBridge;

impl Dialect for EventBridge {
    fn payloads(&self, body: &str) -> Option<Vec<String>> {
        let request: Value = serde_json::from_str(body).ok()?;
        let entries =
            request["Entries"].as_array().filter(|entries| (1..=10).contains(&entries.len()))?;
        Some(
            entries
                .iter()
                .map(|entry| entry["Detail"].as_str().unwrap_or_default().into())
                .collect(),
        )
    }

    fn reply(&self, entries: &[(&str, Ruling)]) -> http::Response<Bytes> {
        let result = |(payload, ruling): &(&str, Ruling)| {
            let (code, message) = match ruling {
                Ok(()) => {
                    let id = uuid::Uuid::from_u64_pair(
                        random::derive(0, payload),
                        random::derive(1, payload),
                    );
                    return json!({"EventId": id.to_string()});
                }
                Err(Refusal::EntryFailed) => {
                    ("InternalFailure", "The entry could not be processed.")
                }
                Err(Refusal::Malformed) => ("MalformedDetail", "Detail is malformed."),
                Err(Refusal::TooLarge) => ("InvalidArgument", "The entry is too large."),
                Err(_) => ("InvalidArgument", "The entry is not valid."),
            };
            json!({"ErrorCode": code, "ErrorMessage": message})
        };
        let failed = entries.iter().filter(|(_, ruling)| ruling.is_err()).count();
        let results: Vec<Value> = entries.iter().map(result).collect();
        json_reply(
            StatusCode::OK,
            CONTENT_TYPE,
            json!({"FailedEntryCount": failed, "Entries": results}),
        )
    }

    fn refusal(&self, why: Refusal) -> http::Response<Bytes> {
        let (status, code) = match why {
            Refusal::Denied => (StatusCode::FORBIDDEN, "AccessDeniedException"),
            Refusal::Throttled => (StatusCode::BAD_REQUEST, "ThrottlingException"),
            Refusal::Malformed => (StatusCode::BAD_REQUEST, "ValidationException"),
            _ => (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable"),
        };
        json_reply(status, CONTENT_TYPE, json!({"__type": code, "message": code}))
    }
}
