//! EventBridge's `PutEvents`: up to ten entries, and a 200 however many of them fail.

use bytes::Bytes;
use dlq_drill_core::facts::Refusal;
use dlq_drill_core::random;
use dlq_drill_core::scenario::spec::places::event_bus::{MAX_BATCH, MAX_SIZE};
use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Dialect, Judgement, Published, Request, json_reply};

const CONTENT_TYPE: &str = "application/x-amz-json-1.1";

pub(super) struct EventBridge;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PutEvents {
    entries: Vec<PutEventsEntry>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct PutEventsEntry {
    source: Option<String>,
    detail_type: Option<String>,
    detail: Option<String>,
    resources: Option<Vec<String>>,
    time: Option<Value>,
}

impl PutEventsEntry {
    /// As AWS's guide reckons it.
    fn size(&self) -> usize {
        let texts = [&self.source, &self.detail_type, &self.detail].into_iter().flatten();
        let texts = texts.chain(self.resources.iter().flatten());
        texts.map(String::len).sum::<usize>() + if self.time.is_some() { 14 } else { 0 }
    }

    fn into_published(self) -> Published {
        let lacks = |field: &Option<String>| field.as_deref().is_none_or(str::is_empty);
        let defect = if lacks(&self.source) {
            Some("Parameter Source is not valid. Reason: Source is a required argument.")
        } else if lacks(&self.detail_type) {
            Some("Parameter DetailType is not valid. Reason: DetailType is a required argument.")
        } else if lacks(&self.detail) {
            Some("Parameter Detail is not valid. Reason: Detail is a required argument.")
        } else if self.detail.as_ref().is_some_and(|detail| !detail.trim_start().starts_with('{')) {
            Some(MALFORMED)
        } else {
            None
        };
        Published { payload: self.detail.unwrap_or_default(), defect }
    }
}

const MALFORMED: &str = "Detail is malformed.";

impl Dialect for EventBridge {
    fn read(&self, body: &str) -> Option<Request> {
        let PutEvents { entries } = serde_json::from_str(body).ok()?;
        let defect = if !(1..=MAX_BATCH).contains(&entries.len()) {
            Some("Entries must have from 1 to 10 members.")
        } else if entries.iter().map(PutEventsEntry::size).sum::<usize>() > MAX_SIZE.0 as usize {
            Some("Total size of the entries in the request is over the limit.")
        } else {
            None
        };
        Some(Request {
            entries: entries.into_iter().map(PutEventsEntry::into_published).collect(),
            defect,
        })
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
                (Err(Refusal::Malformed), _) | (_, Some(MALFORMED)) => {
                    ("MalformedDetail", MALFORMED)
                }
                (Err(Refusal::TooLarge), _) => ("InvalidArgument", "The entry is too large."),
                (Err(_), defect) => {
                    ("InvalidArgument", defect.unwrap_or("The entry is not valid."))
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
