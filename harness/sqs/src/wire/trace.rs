//! The HTTP header `X-Amzn-Trace-Id`, which SQS keeps as the trace header of what is sent.
//!
//! It is turned into a system attribute before the service sees the request, so that the service
//! needs to know nothing of HTTP.

use http::request::Parts;

use crate::content::TRACE_HEADER;
use crate::{Action, AttributeValue, Outgoing, Response};

/// The entries that took their trace header from HTTP, by id. A lone message's id is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Traced(Vec<String>);

impl Traced {
    /// Gives the request's trace header to each message that brings none of its own.
    pub fn stamp(head: &Parts, action: &mut Action) -> Self {
        let header = head.headers.get("x-amzn-trace-id").and_then(|value| value.to_str().ok());
        let Some(header) = header.filter(|header| !header.is_empty()) else {
            return Self::default();
        };
        let mut ids = Vec::new();
        let mut stamp = |id: &str, message: &mut Outgoing| {
            if message.message_system_attributes.is_empty() {
                let value = AttributeValue::text("String", header);
                message.message_system_attributes.insert(TRACE_HEADER.into(), value);
                ids.push(id.to_string());
            }
        };
        match action {
            Action::SendMessage(message) => stamp("", message),
            Action::SendMessageBatch(batch) => {
                for entry in &mut batch.entries {
                    stamp(&entry.id, &mut entry.item);
                }
            }
            _ => {}
        }
        Self(ids)
    }

    /// Takes out the checksums of attributes that the sender does not know it sent.
    pub fn hide(&self, response: &mut Response) {
        match response {
            Response::Sent(sent) if !self.0.is_empty() => sent.md5_of_system_attributes = None,
            Response::Batch(batch) => {
                for entry in batch.successful.iter_mut().filter(|entry| self.0.contains(&entry.id))
                {
                    entry.item.md5_of_system_attributes = None;
                }
            }
            _ => {}
        }
    }
}
