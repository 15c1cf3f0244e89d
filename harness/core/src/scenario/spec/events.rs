//! The workload, and the producer that sends it.
//!
//! An entry's events are evenly spaced, so the time of each is arithmetic on its number and no list
//! of them is needed.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Command, Retry};
use crate::time::Millis;
use crate::units::{Name, Rate, Size, Span};

const DEFAULT_BODY: &str = r#"{"id":"{{id}}","key":"{{key}}","seq":{{seq}}}"#;

/// A run of events. Give two of `count`, `rate` and `for`, or `count` alone for a burst.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Events {
    /// How many.
    pub count: Option<u64>,
    /// How fast.
    pub rate: Option<Rate>,
    /// For how long.
    #[serde(rename = "for")]
    pub length: Option<Span>,
    /// When the first is made. Default: 0s.
    pub at: Span,
    /// A place or an asynchronous relay. Default: the first relay's source.
    pub to: Option<Name>,
    /// Event n has key n mod keys. Default: 100.
    pub keys: Option<u32>,
    /// The size that bodies are padded to. Default: 256B, and no padding for your own `body`.
    pub size: Option<Size>,
    /// A JSON object, as text, with `{{id}}` and perhaps `{{key}}` and `{{seq}}`.
    pub body: Option<String>,
    /// How the body is encoded on its way to the relay. Default: none.
    pub encode: Encoding,
    /// Message attributes, for a queue or a topic.
    pub attributes: IndexMap<String, String>,
    /// The form of `{{id}}`. Default: uuid.
    pub id: IdForm,
    /// A file of your own events, from this file's folder, in place of `body`. They are used in turn. For a bucket, a file that is not JSON is each event's object.
    pub samples: Option<String>,
    /// In a table's stream, each is a `MODIFY`, whose old item had other words in it.
    pub updates: bool,
    /// The one of `samples` to use, counted from 1. Default: all.
    pub sample: Option<usize>,
    /// A JSON pointer to the id in each sample, which is replaced by a fresh one. Default: /id.
    pub id_at: Option<String>,
    /// A JSON pointer to the ordering key in each sample.
    pub key_at: Option<String>,
    /// The `source` of events that are put on an event bus. Default: dlq-drill.
    pub source: Option<String>,
    /// Their `detail-type`. Default: event.
    pub detail_type: Option<String>,
    /// The key of each object that is put in a bucket, with `{{id}}` in it. Default: `{{id}}.json`, and every third needs decoding.
    pub object_key: Option<String>,
    /// What the file of `samples` holds.
    #[serde(skip)]
    pub loaded: std::sync::Arc<[crate::scenario::samples::Sample]>,
    /// That file's bytes, if it is itself the object to put in a bucket.
    #[serde(skip)]
    pub object: Option<std::sync::Arc<[u8]>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    #[default]
    None,
    Base64,
    Awslogs,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IdForm {
    #[default]
    Uuid,
    /// 32 digits.
    Hex,
    Ulid,
    /// 16 digits, which a JavaScript number holds exactly.
    Integer,
}

impl Events {
    /// How many events it makes, however that was given.
    pub fn total(&self) -> u64 {
        self.count.or(self.count_by_rate()).unwrap_or(0)
    }

    /// What `rate` and `for` come to, to the nearest event, if both were given.
    pub fn count_by_rate(&self) -> Option<u64> {
        let millionths = self.rate?.millionths_in(self.length?.0);
        Some(((millionths + 500_000) / 1_000_000).try_into().unwrap_or(u64::MAX))
    }

    /// When event `n` of this entry is made.
    pub fn time(&self, n: u64) -> Millis {
        let offset = match (self.length, self.rate) {
            (Some(length), _) => {
                u128::from(n) * u128::from(length.0) / u128::from(self.total().max(1))
            }
            (None, rate) => rate.map_or(Duration::ZERO, |rate| rate.time_for(n)).as_millis(),
        };
        self.at.0.saturating_add(offset.try_into().unwrap_or(Millis::MAX))
    }

    pub fn last_time(&self) -> Millis {
        self.time(self.total().saturating_sub(1))
    }

    /// How many of its events are made before `time`.
    pub fn made_before(&self, time: Millis) -> u64 {
        let mut low = 0;
        let mut high = self.total();
        while low < high {
            let middle = low + (high - low) / 2;
            if self.time(middle) < time { low = middle + 1 } else { high = middle }
        }
        low
    }

    pub fn keys(&self) -> u32 {
        self.keys.unwrap_or(100)
    }

    /// The body with its placeholders still in it.
    pub fn template(&self) -> &str {
        self.body.as_deref().map_or(DEFAULT_BODY, str::trim)
    }

    /// The size to pad to; zero for no padding.
    pub fn padded_size(&self) -> u64 {
        self.size
            .map_or(if self.body.is_some() || self.samples.is_some() { 0 } else { 256 }, |size| {
                size.0
            })
    }
}

/// How events are sent.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Producer {
    /// How each send is retried.
    pub retry: Retry,
    /// Keep events that cannot be sent, and retry them in order each second. Default: false.
    pub spool: bool,
    /// Your own program, in place of the built-in code: a list of arguments, with no shell.
    pub run: Option<Vec<String>>,
    /// Variables for `run`. Both may use placeholders, like `{{queues.NAME.url}}`.
    #[serde(default)]
    pub env: IndexMap<String, String>,
}

impl Producer {
    pub fn command(&self) -> Option<Command<'_>> {
        Some(Command { run: self.run.as_ref()?, env: &self.env, handler: None, workdir: None })
    }
}
