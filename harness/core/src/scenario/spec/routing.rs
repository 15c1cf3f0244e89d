//! Topics, event buses and notifications: the places that pass each event on by themselves.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::faults::OneOrList;
use crate::pattern::Pattern;
use crate::time::{DAY, Millis, SECOND};
use crate::units::{Name, Size, Span};

/// An SNS topic.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Topic {
    /// An event's key is its group, and its id the deduplication id. Default: false.
    pub fifo: bool,
    /// Lets a FIFO topic take a message with no deduplication id. Default: false.
    pub content_deduplication: bool,
    /// The largest message, and the largest batch. Up to 1MiB. Default: 256KiB.
    pub max_size: Size,
    /// Each gets a copy of its own. With none, the topic is a sink.
    #[schemars(with = "OneOrList<Subscription>")]
    pub subscriptions: Vec<Subscription>,
    /// For a topic that is a sink: a JSON pointer to the event in a message. Turns the check of fields on.
    pub event_at: Option<String>,
    /// For a topic that is a sink: JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

impl Default for Topic {
    fn default() -> Self {
        Self {
            fifo: false,
            content_deduplication: false,
            max_size: Size::kib(256),
            subscriptions: Vec::new(),
            event_at: None,
            unchanged: None,
        }
    }
}

/// One subscriber of a topic.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Subscription {
    /// A queue, an endpoint, a firehose, or a relay with no `from`.
    pub to: Name,
    /// Delivers the bare message, with no envelope. Default: false.
    #[serde(default)]
    pub raw: bool,
    /// Its filter policy. Default: everything.
    #[serde(default, deserialize_with = "Pattern::for_sns")]
    pub filter: Option<Pattern>,
    /// What the filter looks at. Default: attributes.
    #[serde(default)]
    pub filter_on: FilterOn,
    /// The queue for what SNS cannot deliver. Default: that is dropped.
    pub dead_letter: Option<Name>,
    /// How deliveries to an endpoint are retried.
    #[serde(default)]
    pub delivery: Delivery,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FilterOn {
    #[default]
    Attributes,
    Body,
}

/// The retry policy of an HTTP subscriber. The waits grow evenly from the first to the last.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Delivery {
    /// Up to 100, within an hour. Default: 3.
    #[serde(alias = "max_retries")]
    pub retries: u32,
    /// The first wait. Default: 20s.
    pub min_delay: Span,
    /// The last wait. Default: the same as the first.
    pub max_delay: Option<Span>,
}

impl Default for Delivery {
    fn default() -> Self {
        Self { retries: 3, min_delay: Span(20 * SECOND), max_delay: None }
    }
}

impl Delivery {
    /// The wait before the retry that follows `earlier` ones; none if there are no more.
    pub fn wait(&self, earlier: u32) -> Option<Millis> {
        let growth = self.max_delay.map_or(0, |last| last.0.saturating_sub(self.min_delay.0));
        (earlier < self.retries).then(|| {
            self.min_delay.0 + growth * u64::from(earlier) / u64::from(self.retries - 1).max(1)
        })
    }

    /// From the first try to the last.
    pub fn length(&self) -> Millis {
        (0..).map_while(|earlier| self.wait(earlier)).sum()
    }
}

/// An EventBridge event bus. The one that a call names if it names none is `default`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct EventBus {
    /// With none, the bus is a sink.
    #[schemars(with = "OneOrList<Rule>")]
    pub rules: Vec<Rule>,
    /// For a bus that is a sink: a JSON pointer to the event in a `Detail`. Turns the check of fields on.
    pub event_at: Option<String>,
    /// For a bus that is a sink: JSON pointers that must arrive as they were produced.
    pub unchanged: Option<Vec<String>>,
}

/// A rule of an event bus.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Default: rule-1, rule-2 and so on.
    pub name: Option<String>,
    /// The events that it takes. Default: everything.
    pub pattern: Option<Pattern>,
    /// From one to five.
    #[schemars(with = "OneOrList<RuleTarget>")]
    pub targets: Vec<RuleTarget>,
}

/// Where a rule sends what it matches.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RuleTarget {
    /// A queue, a topic, an event bus, a Kinesis stream, a firehose, an endpoint, or a relay with no `from`.
    pub to: Name,
    /// Up to 185, the default.
    #[serde(default = "most_retries")]
    pub max_retries: u32,
    /// From 1m to 24h, the default.
    #[serde(default = "a_day")]
    pub max_age: Span,
    /// The queue for what EventBridge cannot deliver. Default: that is dropped.
    pub dead_letter: Option<Name>,
    /// Sends only this part of the event, like $.detail.
    pub input_path: Option<String>,
}

fn most_retries() -> u32 {
    185
}

fn a_day() -> Span {
    Span(DAY)
}

/// Where a bucket tells of each new object.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Notification {
    /// A standard queue or topic, an event bus, or a relay with no `from`.
    pub to: Name,
    /// Only for keys that start with this.
    #[serde(default)]
    pub prefix: String,
    /// Only for keys that end with this.
    #[serde(default)]
    pub suffix: String,
    /// Whether a queue or a topic first gets the `s3:TestEvent` that S3 sends on set-up. Default: true.
    #[serde(default = "super::yes")]
    pub test_event: bool,
}

/// An `input_path` as a JSON pointer. None if it is not in the dot notation that AWS takes.
pub fn input_pointer(path: &str) -> Option<String> {
    let steps =
        path.strip_prefix('$').filter(|steps| steps.is_empty() || steps.starts_with(['.', '[']))?;
    (!steps.contains(['*', '/', '\'', '"']))
        .then(|| steps.replace(['.', '['], "/").replace(']', ""))
}
