//! Nakadi, which reports failures inside a 207 and aborts a whole batch for one invalid event.

use std::collections::BTreeMap;
use std::time::SystemTime;

use bytes::Bytes;
use http::HeaderMap;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use uuid::Uuid;

use super::{Dialect, EncodedEvent};
use crate::event::fingerprint;
use crate::{Answer, BatchLimit, Event, Failure, FailureKind};

/// Settings for [`HttpPublisher::nakadi`](crate::HttpPublisher::nakadi).
///
/// A body must be a JSON object. It is given a `metadata.eid` and a `metadata.occurred_at` if it
/// has none. The eid, by which consumers recognise a repeat, is the event's id if that is a UUID,
/// and otherwise a UUID made from it.
#[derive(Clone, Debug, Default)]
pub struct Nakadi {
    id_at: Option<String>,
}

impl Nakadi {
    /// Takes the eid from this JSON pointer into the body, where there is a string there.
    pub fn eid_from(self, pointer: impl Into<String>) -> Self {
        Self { id_at: Some(pointer.into()) }
    }

    fn eid(&self, event: &Event) -> String {
        let in_body = self.id_at.as_ref().and_then(|pointer| {
            let body: Value = serde_json::from_str(&event.body).ok()?;
            body.pointer(pointer)?.as_str().map(String::from)
        });
        let id = in_body.as_ref().unwrap_or(&event.id);
        let made = || uuid::Builder::from_custom_bytes(fingerprint([id.as_str()])).into_uuid();
        Uuid::try_parse(id).unwrap_or_else(|_| made()).to_string()
    }

    fn with_metadata(&self, event: &Event, now: SystemTime) -> serde_json::Result<EncodedEvent> {
        // Raw values keep long numbers exactly as they were written.
        let mut fields: BTreeMap<String, Box<RawValue>> = serde_json::from_str(&event.body)?;
        let metadata = fields.get("metadata").map_or("{}", |raw| raw.get());
        let mut metadata: BTreeMap<String, Box<RawValue>> = serde_json::from_str(metadata)?;
        if !metadata.contains_key("eid") {
            metadata.insert("eid".into(), to_raw_value(&self.eid(event))?);
        }
        if !metadata.contains_key("occurred_at") {
            let timestamp = humantime::format_rfc3339_millis(now).to_string();
            metadata.insert("occurred_at".into(), to_raw_value(&timestamp)?);
        }
        let name = serde_json::from_str(metadata["eid"].get()).unwrap_or_default();
        fields.insert("metadata".into(), to_raw_value(&metadata)?);
        Ok(EncodedEvent { name, json: serde_json::to_string(&fields)? })
    }
}

#[derive(Deserialize)]
struct Item {
    eid: Option<String>,
    publishing_status: String,
    step: Option<String>,
    detail: Option<String>,
}

impl Item {
    fn answer(&self, status: u16) -> Answer {
        let step = self.step.as_deref().unwrap_or("none");
        let kind = match self.publishing_status.as_str() {
            // A 422 stores nothing, whatever an item says.
            "submitted" if status == 207 => return Ok(()),
            "submitted" | "aborted" => FailureKind::Aborted,
            "failed" if status == 422 || step == "validating" => FailureKind::Rejected,
            _ => FailureKind::Transient,
        };
        let detail = self.detail.as_deref().unwrap_or_default();
        Err(Failure::new(kind, format!("{} at step {step}: {detail}", self.publishing_status)))
    }
}

impl Dialect for Nakadi {
    fn limit(&self) -> BatchLimit {
        BatchLimit::new(100, 5 * 1024 * 1024)
    }

    fn encode(&self, event: &Event, now: SystemTime) -> Result<EncodedEvent, Failure> {
        self.with_metadata(event, now).map_err(|error| {
            Failure::new(FailureKind::Rejected, format!("not a JSON object for Nakadi: {error}"))
        })
    }

    fn body(&self, entries: &mut [EncodedEvent], _: &mut HeaderMap) -> String {
        format!("[{}]", entries.iter().map(|entry| &entry.json[..]).collect::<Vec<_>>().join(","))
    }

    fn judge(
        &self,
        entries: &[EncodedEvent],
        reply: &http::Response<Bytes>,
    ) -> Option<Vec<Answer>> {
        let status = Some(reply.status().as_u16()).filter(|status| [207, 422].contains(status))?;
        let items: Vec<Item> = serde_json::from_slice(reply.body()).ok()?;
        let answer = |(index, entry): (usize, &EncodedEvent)| {
            let names_it = |item: &&Item| item.eid.as_ref() == Some(&entry.name);
            // An item need not give its eid, and two entries may share one.
            let in_place = items.get(index).filter(|_| items.len() == entries.len());
            let in_place = in_place.filter(|item| item.eid.is_none() || names_it(item));
            let item = in_place.or_else(|| items.iter().find(names_it));
            item.ok_or_else(|| Failure::transient("Nakadi left it out of the reply"))?
                .answer(status)
        };
        Some(entries.iter().enumerate().map(answer).collect())
    }
}
