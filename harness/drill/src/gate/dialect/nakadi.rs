//! Nakadi: an array of events. A 207 stores some of them, and a 422 none.

use bytes::Bytes;
use http::StatusCode;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Dialect, Ruling, json_reply};
use crate::fact::Refusal;

pub(super) struct Nakadi;

impl Dialect for Nakadi {
    fn payloads(&self, body: &str) -> Option<Vec<String>> {
        let events: Vec<&RawValue> = serde_json::from_str(body).ok()?;
        Some(events.into_iter().map(|event| event.get().into()).collect())
    }

    fn is_all_or_nothing(&self) -> bool {
        true
    }

    fn reply(&self, entries: &[(&str, Ruling)]) -> http::Response<Bytes> {
        if entries.iter().all(|(_, ruling)| ruling.is_ok()) {
            return http::Response::default();
        }
        let item = |(payload, ruling): &(&str, Ruling)| {
            let (status, step, detail) = match ruling {
                Ok(()) => ("submitted", "publishing", ""),
                Err(Refusal::Aborted) => ("aborted", "none", ""),
                Err(Refusal::EntryFailed) => ("failed", "publishing", "timed out"),
                Err(Refusal::TooLarge) => ("failed", "validating", "the event is too large"),
                Err(_) => ("failed", "validating", "the event does not match its schema"),
            };
            let event: Value = serde_json::from_str(payload).unwrap_or_default();
            json!({"eid": event["metadata"]["eid"].as_str(), "publishing_status": status, "step": step, "detail": detail})
        };
        let is_invalid = entries.iter().any(|(_, ruling)| ruling.is_err_and(Refusal::is_permanent));
        let status =
            if is_invalid { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::MULTI_STATUS };
        json_reply(status, "application/json", entries.iter().map(item).collect::<Value>())
    }
}
