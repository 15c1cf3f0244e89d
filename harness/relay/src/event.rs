//! An event, and how it is carried in an SQS message.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_sdk_sqs::primitives::Blob;
use aws_sdk_sqs::types::{Message, MessageAttributeValue, MessageSystemAttributeName};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The attribute in which an event's id and key travel through a queue.
pub(crate) const STAMP: &str = "dlq-relay.event";

/// Something to publish.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Event {
    /// The idempotency key. It must be the same each time the source hands the event over, and
    /// different for every other event: a message id or a stream's event id will do.
    pub id: String,
    /// The payload, which is never changed on its way through a queue.
    pub body: Arc<str>,
    /// Events with the same key are published in order.
    pub key: Option<String>,
    /// Message attributes, kept whenever the event is sent to a queue.
    pub attributes: BTreeMap<String, Attribute>,
    /// The message that brought it here, when that is not what `id` names.
    #[serde(default)]
    pub(crate) carrier: Option<String>,
}

/// The value of a message attribute.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Attribute {
    /// A `String` or a `Number`.
    Text {
        /// SQS's name for the type, with any suffix.
        data_type: String,
        /// The value.
        value: String,
    },
    /// A `Binary`.
    Binary {
        /// SQS's name for the type, with any suffix.
        data_type: String,
        /// The value.
        value: Vec<u8>,
    },
}

impl Attribute {
    /// A value of type `String`.
    pub fn string(value: impl Into<String>) -> Self {
        Self::Text { data_type: "String".into(), value: value.into() }
    }

    fn from_sqs(sqs: &MessageAttributeValue) -> Self {
        let data_type = sqs.data_type().into();
        match sqs.binary_value() {
            Some(blob) => Self::Binary { data_type, value: blob.as_ref().into() },
            None => Self::Text { data_type, value: sqs.string_value().unwrap_or_default().into() },
        }
    }

    pub(crate) fn to_sqs(&self) -> MessageAttributeValue {
        let sqs = MessageAttributeValue::builder();
        let sqs = match self {
            Self::Text { data_type, value } => sqs.data_type(data_type).string_value(value),
            Self::Binary { data_type, value } => {
                sqs.data_type(data_type).binary_value(Blob::new(value.clone()))
            }
        };
        sqs.build().expect("the type is the one required field")
    }
}

#[derive(Serialize, Deserialize)]
struct Stamp {
    id: String,
    key: Option<String>,
}

impl Event {
    /// An event with no key and no attributes.
    pub fn new(id: impl Into<String>, body: impl Into<Arc<str>>) -> Self {
        Self {
            id: id.into(),
            body: body.into(),
            key: None,
            attributes: BTreeMap::new(),
            carrier: None,
        }
    }

    /// The same event with a key.
    pub fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// The same event with these attributes.
    ///
    /// If it was made from a message that this crate sent, they restore its first id and key, so
    /// that the bus sees one idempotency key however the event got there.
    pub fn with_attributes(
        mut self,
        attributes: impl IntoIterator<Item = (String, Attribute)>,
    ) -> Self {
        self.attributes.extend(attributes);
        if let Some(Attribute::Text { value, .. }) = self.attributes.get(STAMP)
            && let Ok(Stamp { id, key }) = serde_json::from_str(value)
        {
            self.attributes.remove(STAMP);
            self.carrier = Some(std::mem::replace(&mut self.id, id));
            self.key = self.key.or(key);
        }
        self
    }

    pub(crate) fn from_message(message: &Message) -> Self {
        let id = message.message_id().unwrap_or_default();
        let group = message
            .attributes()
            .and_then(|attributes| attributes.get(&MessageSystemAttributeName::MessageGroupId));
        let attributes = message.message_attributes().into_iter().flatten();
        Self { key: group.cloned(), ..Self::new(id, message.body().unwrap_or_default()) }
            .with_attributes(
                attributes.map(|(name, value)| (name.clone(), Attribute::from_sqs(value))),
            )
    }

    pub(crate) fn stamp(&self) -> Attribute {
        Attribute::string(serde_json::json!({"id": self.id, "key": self.key}).to_string())
    }

    /// An upper bound on what the event adds to a request, before any escaping.
    pub(crate) fn size(&self) -> usize {
        let attribute = |(name, attribute): (&String, &Attribute)| match attribute {
            Attribute::Text { data_type, value } => name.len() + data_type.len() + value.len(),
            Attribute::Binary { data_type, value } => name.len() + data_type.len() + value.len(),
        };
        let overhead = 256 + self.id.len() + self.key.as_ref().map_or(0, String::len);
        self.body.len() + self.attributes.iter().map(attribute).sum::<usize>() + overhead
    }
}

/// A hash of `parts` that is the same in every process and release.
pub(crate) fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a str>) -> [u8; 16] {
    let mut hash = Sha256::new();
    for part in parts {
        hash.update((part.len() as u64).to_be_bytes());
        hash.update(part);
    }
    hash.finalize()[..16].try_into().expect("SHA-256 has 32 bytes")
}
