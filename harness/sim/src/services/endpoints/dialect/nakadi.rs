//! Nakadi: an array of events. A 207 stores some of them, and a 422 none.

use bytes::Bytes;
use dlq_drill_core::facts::Refusal;
use http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Dialect, Judgement, Published, Request, json_reply};

pub(super) struct Nakadi;

/// The part of an event that Nakadi itself reads.
#[derive(Default, Deserialize)]
struct Event {
    metadata: Value,
}

impl Event {
    fn metadata(payload: &str) -> Value {
        serde_json::from_str::<Self>(payload).unwrap_or_default().metadata
    }
}

fn defect(payload: &str) -> Option<&'static str> {
    let metadata = Event::metadata(payload);
    let is_time = |text: &str| chrono::DateTime::parse_from_rfc3339(text).is_ok();
    if !metadata["eid"].is_string() {
        Some("metadata.eid is required")
    } else if !metadata["occurred_at"].as_str().is_some_and(is_time) {
        Some("metadata.occurred_at is required, as an RFC 3339 time")
    } else {
        None
    }
}

impl Dialect for Nakadi {
    fn read(&self, body: &str) -> Option<Request> {
        let events: Vec<&RawValue> = serde_json::from_str(body).ok()?;
        let entry = |event: &RawValue| Published {
            payload: event.get().into(),
            defect: defect(event.get()),
        };
        Some(Request { entries: events.into_iter().map(entry).collect(), defect: None })
    }

    fn largest_event(&self) -> u64 {
        999_000
    }

    fn is_all_or_nothing(&self) -> bool {
        true
    }

    fn reply(&self, entries: &[(&Published, Judgement)]) -> http::Response<Bytes> {
        if entries.iter().all(|(_, judgement)| judgement.is_ok()) {
            return http::Response::default();
        }
        let item = |(entry, judgement): &(&Published, Judgement)| {
            let (status, step, detail) = match judgement {
                Ok(()) => ("submitted", "publishing", ""),
                Err(Refusal::Aborted) => ("aborted", "none", ""),
                Err(Refusal::EntryFailed) => ("failed", "publishing", "timed out"),
                Err(Refusal::TooLarge) => ("failed", "validating", "the event is too large"),
                Err(_) => (
                    "failed",
                    "validating",
                    entry.defect.unwrap_or("the event does not match its schema"),
                ),
            };
            let metadata = Event::metadata(&entry.payload);
            json!({"eid": metadata["eid"].as_str(), "publishing_status": status, "step": step, "detail": detail})
        };
        let is_invalid = entries
            .iter()
            .any(|(_, judgement)| judgement.is_err_and(|why| why != Refusal::EntryFailed));
        let status =
            if is_invalid { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::MULTI_STATUS };
        json_reply(status, "application/json", entries.iter().map(item).collect::<Value>())
    }
}
