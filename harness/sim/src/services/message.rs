//! What is sent to a place, in one form for all of them.

use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_core::facts::{CopyId, Events, Pointed, Refusal};
use dlq_drill_core::faults::Refused;
use dlq_drill_core::time::Millis;
use dlq_drill_sqs::Attributes;
use serde_json::Value;

/// One message, record, request or event. Each kind of place reads the fields that it has a use for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Message {
    pub body: Bytes,
    pub attributes: Attributes,
    /// A group id, a partition key, an object's key, or a request's path and query.
    pub key: Option<Arc<str>>,
    /// A deduplication id, or an idempotency key.
    pub unique_id: Option<Arc<str>>,
    pub labels: Labels,
    /// What its API refuses when code sends it, though AWS itself may send the like.
    pub defect: Option<Box<Rejection>>,
}

/// What comes beside the body, for the one service that reads it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Labels {
    pub subject: Option<String>,
    pub source: Option<String>,
    pub detail_type: Option<String>,
    pub resources: Vec<String>,
    /// An event's own time, in Unix seconds.
    pub time: Option<i64>,
    /// Whether the body has a text for each of SNS's protocols.
    pub is_structured: bool,
    /// What chooses a shard, in place of the partition key.
    pub hash_key: Option<Box<u128>>,
}

impl Message {
    pub fn of(body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..Self::default() }
    }

    /// Gives it a group id or a partition key, if it has none.
    pub fn ensure_key(&mut self) {
        self.key = self.key.take().or(self.unique_id.clone()).or(Some("dlq-drill".into()));
    }

    /// Its attributes, subject and detail type.
    pub fn labels_as_json(&self) -> String {
        let own = [("subject", &self.labels.subject), ("detail-type", &self.labels.detail_type)];
        let attributes = self.attributes.iter().map(|(name, it)| (&**name, &it.string_value));
        let given =
            attributes.chain(own).filter_map(|(name, value)| Some((name, value.as_deref()?)));
        Value::from_iter(given).to_string()
    }

    pub fn is_json(&self) -> bool {
        serde_json::from_slice::<serde::de::IgnoredAny>(&self.body).is_ok()
    }

    pub fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(&self.body)
    }
}

/// A copy that waits for a forwarder, or for an asynchronous function.
#[derive(Debug)]
pub(crate) struct Parcel {
    pub copy: CopyId,
    pub events: Events,
    pub message: Message,
}

/// The events of which something is a copy.
#[derive(Clone, Debug, Default)]
pub(crate) struct Carried {
    pub events: Events,
    /// Set if it only says where they are.
    pub pointer: Option<Pointed>,
}

/// A stream's record that is not an event as the producer made it.
#[derive(Debug)]
pub(crate) struct Content {
    pub carried: Carried,
    pub partition_key: Arc<str>,
    /// What chooses its shard, if that is not the hash of the key.
    pub hash_key: Option<u128>,
    pub data: Data,
}

#[derive(Debug)]
pub(crate) enum Data {
    Bytes(Bytes),
    Change(Box<ItemChange>),
}

/// A change to one item of a table, in DynamoDB's typed form.
#[derive(Clone, Debug)]
pub(crate) struct ItemChange {
    pub keys: Value,
    pub old: Option<Value>,
    pub new: Option<Value>,
    /// Whether its time to live removed it.
    pub has_expired: bool,
}

/// Why a call, or one entry of it, had no effect. Each API words it as its own error.
#[derive(Clone, Debug)]
pub(crate) struct Rejection {
    pub why: Refusal,
    /// The service's own words, unless a fault was the reason.
    pub explanation: Option<Arc<str>>,
    pub retry_after: Option<Millis>,
    /// The status and the code, if they are not those that its API has for `why`.
    pub code: Option<(u16, &'static str)>,
}

impl Rejection {
    /// An invalid request, with a code of its own.
    pub fn coded(status: u16, code: &'static str, explanation: impl Into<Arc<str>>) -> Self {
        Self { code: Some((status, code)), ..Self::invalid(explanation) }
    }

    /// The service's own words, as a story tells them.
    pub fn told(&self) -> Option<Arc<str>> {
        match (self.code, &self.explanation) {
            (Some((_, code)), Some(words)) => Some(format!("{code}: {words}").into()),
            (_, words) => words.clone(),
        }
    }

    pub fn because(why: Refusal, explanation: impl Into<Arc<str>>) -> Self {
        Self { why, explanation: Some(explanation.into()), retry_after: None, code: None }
    }

    pub fn invalid(explanation: impl Into<Arc<str>>) -> Self {
        Self::because(Refusal::InvalidRequest, explanation)
    }

    pub fn larger_than(largest: u64) -> Self {
        Self::because(Refusal::TooLarge, format!("The size must be at most {largest} bytes."))
    }

    /// For an error's message.
    pub fn words(&self) -> &str {
        self.explanation.as_deref().unwrap_or(match self.why {
            Refusal::Denied => "Access is denied.",
            Refusal::Throttled => "Rate exceeded.",
            Refusal::EntryFailed => "The entry could not be processed.",
            Refusal::Rejected => "The value is not valid.",
            _ => "The service is unavailable.",
        })
    }
}

impl From<Refused> for Rejection {
    fn from(Refused { why, retry_after }: Refused) -> Self {
        Self { why, explanation: None, retry_after, code: None }
    }
}

impl From<Refusal> for Rejection {
    fn from(why: Refusal) -> Self {
        Refused::from(why).into()
    }
}

impl Carried {
    /// Whether it is a pointer to an object that is not there.
    pub fn is_dangling(&self) -> bool {
        self.events.is_empty() && self.pointer.is_some_and(|pointed| pointed.object.is_some())
    }
}
