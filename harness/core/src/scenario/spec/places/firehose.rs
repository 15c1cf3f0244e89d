//! Firehose delivery streams.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::scenario::place::*;

/// The largest record.
pub const MAX_SIZE: Size = Size::kib(1000);
/// The records in one `PutRecordBatch`, and their size together.
pub const MAX_BATCH: (usize, Size) = (500, Size::mib(4));

pub static FIREHOSE: Kind = Kind {
    noun: "a firehose",
    key: "firehoses",
    caption: "Firehose",
    arn: ("firehose", "deliverystream/"),
    senders: &[Sender::Producer, Sender::Relay, Sender::Subscription, Sender::Rule],
    takes_batches: true,
    allows_dots: true,
    ..Kind::USUAL
};

/// A Firehose delivery stream.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Firehose {
    /// A JSON pointer to the event in a record. Turns the check of fields on.
    pub event_at: Option<String>,
    /// JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

impl Settings for Firehose {
    fn kind(&self) -> &'static Kind {
        &FIREHOSE
    }

    fn max_size(&self) -> Option<Size> {
        Some(MAX_SIZE)
    }

    fn strictness(&self) -> Option<Strictness<'_>> {
        Strictness::if_asked(&self.event_at, &self.unchanged)
    }
}
