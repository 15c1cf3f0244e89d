//! Queues, streams and the alarms on them.
//!
//! A queue's defaults are those of SQS, so one that is written as `{}` behaves like one that was
//! created with no attributes.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::time::{DAY, SECOND};
use crate::units::{Name, Size, Span};

/// An SQS queue.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Queue {
    /// An event's key is its group, and its id the deduplication id. Default: false.
    pub fifo: bool,
    /// Lets a FIFO queue take a message with no deduplication id, and tell repeats by their bodies. Default: false.
    pub content_deduplication: bool,
    /// From 60s to 14d. Default: 4d.
    pub retention: Span,
    /// Up to 12h. Default: 30s.
    pub visibility_timeout: Span,
    /// Up to 15m. Default: 0s.
    pub delay: Span,
    /// From 1KiB to 1MiB. Default: 1MiB.
    pub max_size: Size,
    /// The queue's redrive policy.
    pub dead_letter: Option<DeadLetter>,
    /// Marks someone else's queue, where arriving is delivery. Default: false.
    pub sink: bool,
    /// For a sink: a JSON pointer to the event in a message. Turns the check of fields on.
    pub event_at: Option<String>,
    /// For a sink: JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

impl Default for Queue {
    fn default() -> Self {
        Self {
            fifo: false,
            content_deduplication: false,
            retention: Span(4 * DAY),
            visibility_timeout: Span(30 * SECOND),
            delay: Span(0),
            max_size: Size::mib(1),
            dead_letter: None,
            sink: false,
            event_at: None,
            unchanged: None,
        }
    }
}

/// A redrive policy.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeadLetter {
    /// Where SQS moves a message that has used up its receives.
    pub queue: Name,
    /// From 1 to 1000.
    pub max_receives: u32,
}

/// A stream of records.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Stream {
    /// Default: dynamodb.
    pub kind: StreamKind,
    /// Key k goes to shard k mod shards. Default: 1.
    pub shards: u32,
    /// Up to 24h for DynamoDB and 365d for Kinesis. Default: 24h.
    pub retention: Span,
    /// The largest record, up to 10MiB. Default: 1MiB.
    pub max_size: Size,
    /// The table whose changes it records.
    pub table: Option<Name>,
    /// What a record of that table holds. Default: new_and_old_images.
    pub view: View,
    /// For a stream with no reader: a JSON pointer to the event in a record. Turns the check of fields on.
    pub event_at: Option<String>,
    /// For a stream with no reader: JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

impl Default for Stream {
    fn default() -> Self {
        Self {
            kind: StreamKind::Dynamodb,
            shards: 1,
            retention: Span(DAY),
            max_size: Size::mib(1),
            table: None,
            view: View::NewAndOldImages,
            event_at: None,
            unchanged: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum StreamKind {
    Dynamodb,
    Kinesis,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum View {
    KeysOnly,
    NewImage,
    OldImage,
    NewAndOldImages,
}

/// An alarm, evaluated each minute. Give `depth` or `age`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Alarm {
    /// The queue to watch.
    pub queue: Name,
    /// Fires when at least this many messages are visible.
    pub depth: Option<u64>,
    /// Fires when ApproximateAgeOfOldestMessage reaches this.
    pub age: Option<Span>,
}
