//! The event bus.
//!
//! The bus is where events should end up, and it is also the judge: an event counts as delivered
//! only if its id is where `id_at` says and its fields are as they were produced.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::{Limit, Rate, Size, Span};

/// The event bus.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Bus {
    /// The form of its requests and replies. Default: plain.
    pub dialect: Dialect,
    /// Host names by which your programs reach it, on ports 80 and 443 or as NAME:PORT. `*.` matches subdomains.
    #[schemars(with = "super::OneOrList<String>")]
    pub hosts: Vec<String>,
    /// The time from a request to its reply. Default: 10ms.
    pub latency: Span,
    /// Requests above this rate are throttled. Default: unlimited.
    pub capacity: Limit<Rate>,
    /// The largest event. Default: 256KiB.
    pub max_size: Size,
    /// A JSON pointer to the event inside an envelope. `id_at` and `unchanged` are then relative to it.
    pub event_at: Option<String>,
    /// A JSON pointer to the id in a published event. Default: /id, or /metadata/eid for Nakadi with no `event_at`.
    pub id_at: Option<String>,
    /// JSON pointers that must arrive as they were produced. Default: every produced field.
    pub unchanged: Option<Vec<String>>,
    /// Fixed replies for what else your code calls, such as a token endpoint. No fault hits them.
    #[schemars(with = "super::OneOrList<CannedReply>")]
    pub replies: Vec<CannedReply>,
}

/// A fixed reply. Give `path` or `target`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct CannedReply {
    /// The path that it answers, whatever the method and the query.
    pub path: Option<String>,
    /// The `X-Amz-Target` that it answers, like secretsmanager.GetSecretValue.
    pub target: Option<String>,
    /// Default: 200.
    pub status: u32,
    /// The content type is JSON unless one is given here.
    pub headers: IndexMap<String, String>,
    /// Text. Default: none.
    pub body: String,
}

impl Default for CannedReply {
    fn default() -> Self {
        Self {
            path: None,
            target: None,
            status: 200,
            headers: IndexMap::new(),
            body: String::new(),
        }
    }
}

impl Default for Bus {
    fn default() -> Self {
        Self {
            dialect: Dialect::Plain,
            hosts: Vec::new(),
            latency: Span(10),
            capacity: Limit(None),
            max_size: Size::kib(256),
            event_at: None,
            id_at: None,
            unchanged: None,
            replies: Vec::new(),
        }
    }
}

impl Bus {
    /// The pointer to the event in what is published, which is empty if there is no envelope.
    pub fn event_at(&self) -> &str {
        self.event_at.as_deref().unwrap_or_default()
    }

    pub fn id_at(&self) -> &str {
        // Nakadi's metadata is part of the envelope, not of an event inside one.
        let is_eid = self.dialect == Dialect::Nakadi && self.event_at.is_none();
        self.id_at.as_deref().unwrap_or(if is_eid { "/metadata/eid" } else { "/id" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    /// One event a POST.
    Plain,
    /// Batches, with failures inside a 207.
    Nakadi,
    /// PutEvents, with failures inside a 200.
    Eventbridge,
}

impl Dialect {
    pub fn takes_batches(self) -> bool {
        match self {
            Self::Plain => false,
            Self::Nakadi | Self::Eventbridge => true,
        }
    }
}
