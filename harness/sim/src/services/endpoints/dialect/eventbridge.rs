//! EventBridge's `PutEvents`: up to ten entries, and a 200 however many of them fail.

use bytes::Bytes;
use dlq_drill_core::facts::Refusal;
use dlq_drill_core::random;
use dlq_drill_core::scenario::spec::places::event_bus::{MAX_BATCH, MAX_SIZE};
use http::StatusCode;
use serde_json::{Value, json};

use super::{Dialect, Judgement, Published, Request, json_reply};
use crate::services::event_buses::entry;
use crate::services::intake::BATCH_TOO_LARGE;
use crate::services::message::Labels;

const CONTENT_TYPE: &str = "application/x-amz-json-1.1";

pub(super) struct EventBridge;

impl Dialect for EventBridge {
    fn read(&self, body: &str) -> Option<Request> {
        let input: Value = serde_json::from_str(body).ok()?;
        let entries: Vec<_> = input["Entries"].as_array()?.iter().map(entry::read).collect();
        let size = entries.iter().map(|(labels, detail)| entry::size(labels, detail.as_bytes()));
        let defect = if !(1..=MAX_BATCH).contains(&entries.len()) {
            Some("Entries must have from 1 to 10 members.")
        } else {
            (size.sum::<usize>() > MAX_SIZE.0 as usize).then_some(BATCH_TOO_LARGE)
        };
        let published = |(labels, payload): (Labels, String)| {
            let reserved = entry::is_reserved(&labels).then_some(entry::RESERVED);
            Published {
                defect: reserved.or_else(|| entry::defect(&labels, payload.as_bytes())),
                payload,
            }
        };
        Some(Request { entries: entries.into_iter().map(published).collect(), defect })
    }

    fn reply(&self, entries: &[(&Published, Judgement)]) -> http::Response<Bytes> {
        let result = |(Published { payload, defect }, judgement): &(&Published, Judgement)| {
            let (code, message) = match (judgement, *defect) {
                (Ok(()), _) => {
                    let id = uuid::Uuid::from_u64_pair(
                        random::derive(0, payload),
                        random::derive(1, payload),
                    );
                    return json!({"EventId": id.to_string()});
                }
                (Err(Refusal::EntryFailed), _) => {
                    ("InternalFailure", "The entry could not be processed.")
                }
                (Err(Refusal::Malformed), _) => {
                    (entry::code_of(entry::MALFORMED), entry::MALFORMED)
                }
                (Err(Refusal::TooLarge), _) => ("InvalidArgument", "The entry is too large."),
                (Err(_), defect) => {
                    let words = defect.unwrap_or("The entry is not valid.");
                    (entry::code_of(words), words)
                }
            };
            json!({"ErrorCode": code, "ErrorMessage": message})
        };
        let failed = entries.iter().filter(|(_, judgement)| judgement.is_err()).count();
        let results: Vec<Value> = entries.iter().map(result).collect();
        json_reply(
            StatusCode::OK,
            CONTENT_TYPE,
            json!({"FailedEntryCount": failed, "Entries": results}),
        )
    }

    fn refusal(&self, why: Refusal, explanation: Option<&str>) -> http::Response<Bytes> {
        let (status, code) = match why {
            Refusal::Denied => (StatusCode::FORBIDDEN, "AccessDeniedException"),
            Refusal::Throttled => (StatusCode::BAD_REQUEST, "ThrottlingException"),
            Refusal::Malformed | Refusal::InvalidRequest | Refusal::TooLarge => {
                (StatusCode::BAD_REQUEST, "ValidationException")
            }
            _ => (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailable"),
        };
        json_reply(
            status,
            CONTENT_TYPE,
            json!({"__type": code, "message": explanation.unwrap_or(code)}),
        )
    }
}
