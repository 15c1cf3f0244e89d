//! Successful replies, under the field names of the JSON protocol.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::request::is_default;
use crate::{Attributes, Entry, Error};

/// A successful reply. It serialises as the body of the JSON protocol.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Response {
    /// To a send.
    Sent(Sent),
    /// To any batch call. Only a send's entries say more than their id.
    Batch(BatchResult),
    /// To a receive.
    Received {
        /// SQS leaves the key out when there are none.
        #[serde(rename = "Messages", skip_serializing_if = "Vec::is_empty")]
        messages: Vec<Message>,
    },
    /// To any other action: the fields of its reply, if it has any.
    Other(Map<String, Value>),
}

impl Response {
    /// A reply with no fields, as to a delete.
    pub fn empty() -> Self {
        Self::Other(Map::new())
    }

    /// A reply with the fields of `object` that are neither null nor empty, as SQS writes them.
    pub(crate) fn fields(mut object: Value) -> Self {
        let mut fields = object.as_object_mut().map(std::mem::take).unwrap_or_default();
        fields.retain(|_, value| match value {
            Value::Array(items) => !items.is_empty(),
            Value::Object(entries) => !entries.is_empty(),
            other => !other.is_null(),
        });
        Self::Other(fields)
    }

    /// The messages, if this is the reply to a receive.
    pub fn into_messages(self) -> Vec<Message> {
        match self {
            Self::Received { messages } => messages,
            _ => Vec::new(),
        }
    }
}

/// The receipt for one message sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Sent {
    /// The message's id.
    #[serde(skip_serializing_if = "is_default")]
    pub message_id: String,
    /// The body's checksum.
    #[serde(rename = "MD5OfMessageBody", skip_serializing_if = "is_default")]
    pub md5_of_body: String,
    /// The attributes' checksum.
    #[serde(rename = "MD5OfMessageAttributes", skip_serializing_if = "is_default")]
    pub md5_of_attributes: Option<String>,
    /// The system attributes' checksum.
    #[serde(rename = "MD5OfMessageSystemAttributes", skip_serializing_if = "is_default")]
    pub md5_of_system_attributes: Option<String>,
    /// Its place in a FIFO queue.
    #[serde(skip_serializing_if = "is_default")]
    pub sequence_number: Option<String>,
}

/// How each entry of a batch fared. The call itself succeeds even if all of them fail.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct BatchResult {
    /// The entries that took effect.
    pub successful: Vec<Entry<Sent>>,
    /// The entries that did not.
    pub failed: Vec<Failed>,
}

impl BatchResult {
    /// Adds the result of the entry called `id`.
    pub fn push(&mut self, id: &str, result: Result<Sent, Error>) {
        match result {
            Ok(item) => self.successful.push(Entry { id: id.into(), item }),
            Err(error) => self.failed.push(Failed {
                id: id.into(),
                sender_fault: error.kind.is_sender_fault(),
                code: error.kind.code().into(),
                message: error.message,
            }),
        }
    }
}

/// An entry of a batch that had no effect.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Failed {
    /// The entry's id.
    pub id: String,
    /// Whether sending it again unchanged is pointless.
    pub sender_fault: bool,
    /// The error's code.
    pub code: String,
    /// What was wrong.
    pub message: String,
}

/// A message as it is received.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub struct Message {
    /// The same on every receive, and after a dead-letter move.
    pub message_id: String,
    /// New on every receive.
    pub receipt_handle: String,
    /// The body.
    pub body: Arc<str>,
    /// The body's checksum.
    #[serde(rename = "MD5OfBody")]
    pub md5_of_body: String,
    /// The system attributes that were asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub attributes: BTreeMap<String, String>,
    /// The sender's attributes that were asked for.
    #[serde(skip_serializing_if = "is_default")]
    pub message_attributes: Attributes,
    /// The checksum of the attributes returned.
    #[serde(rename = "MD5OfMessageAttributes", skip_serializing_if = "is_default")]
    pub md5_of_attributes: Option<String>,
}
