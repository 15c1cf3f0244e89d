//! SNS topics and their subscriptions.

use schemars::JsonSchema;
use serde::Deserialize;

use super::endpoint::ENDPOINT;
use super::function::FUNCTION;
use crate::faults::OneOrList;
use crate::pattern::Pattern;
use crate::scenario::place::*;
use crate::time::{HOUR, Millis, SECOND};
use crate::units::Span;

pub const DEFAULT_SIZE: Size = Size::kib(256);
pub const MAX_SIZE: Size = Size::mib(1);
/// The messages in one `PublishBatch`.
pub const MAX_BATCH: usize = 10;
/// The most retries of a delivery to an HTTP subscriber, and the longest that they may take.
pub const MAX_HTTP_RETRIES: u32 = 100;
pub const MAX_HTTP_RETRYING: Millis = HOUR;

pub static TOPIC: Kind = Kind {
    noun: "a topic",
    key: "topics",
    caption: "SNS topic",
    arn: ("sns", ""),
    senders: &[
        Sender::Producer,
        Sender::Relay,
        Sender::Rule,
        Sender::Notification,
        Sender::DeadLetters,
        Sender::StreamFailures,
        Sender::InvocationFailures,
    ],
    takes_batches: true,
    ..Kind::USUAL
};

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
            max_size: DEFAULT_SIZE,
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
    /// A place that can subscribe on AWS, such as a queue, an endpoint or a relay with no `from`.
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

impl Settings for Topic {
    fn kind(&self) -> &'static Kind {
        &TOPIC
    }

    fn holding(&self, _: &Spec, _: &Name) -> Holding {
        Holding::Router
    }

    fn max_size(&self) -> Option<Size> {
        Some(self.max_size)
    }

    fn strictness(&self) -> Option<Strictness<'_>> {
        Strictness::if_asked(&self.event_at, &self.unchanged)
    }

    fn is_fifo(&self) -> bool {
        self.fifo
    }

    fn check(&self, checker: &mut Checker, name: &Name, path: &str) {
        let sizes = Size::kib(1)..=MAX_SIZE;
        checker.within(&format!("{path}/max_size"), self.max_size, sizes, "SNS");
        checker.fifo(path, name, self.fifo, "topic");
        for (index, subscription) in self.subscriptions.iter().enumerate() {
            let path = format!("{path}/subscriptions/{index}");
            check_subscription(checker, &path, name, subscription);
        }
    }
}

fn check_subscription(
    checker: &mut Checker,
    path: &str,
    topic: &Name,
    subscription: &Subscription,
) {
    let spec = checker.spec;
    let at = |key| format!("{path}/{key}");
    let to = &subscription.to;
    let sender = if spec.is_fifo(topic) { Sender::FifoSubscription } else { Sender::Subscription };
    if checker.place(&at("to"), to, sender) && spec.is_fifo(to) && !spec.is_fifo(topic) {
        let help = format!("set `fifo: true` on `{topic}`");
        checker.refuse(&at("to"), "a FIFO queue can subscribe only to a FIFO topic", help);
    }
    // SNS goes by the type of the subscribed queue.
    checker.undelivered(&at("dead_letter"), subscription.dead_letter.as_ref(), spec.is_fifo(to));
    if subscription.raw && spec.kind(to) == Some(&FUNCTION) {
        checker.useless(&at("raw"), "a function always gets the envelope");
    }
    match &subscription.filter {
        None => checker.useless(&at("filter_on"), "there is no `filter`"),
        Some(filter) if filter.is_nested() && subscription.filter_on == FilterOn::Attributes => {
            let help = "add `filter_on: body`";
            checker.refuse(&at("filter"), "a filter on attributes cannot be nested", help);
        }
        Some(_) => {}
    }
    if spec.kind(to) != Some(&ENDPOINT) {
        return checker
            .useless(&at("delivery"), "SNS lets you set the retries only of an HTTP subscriber");
    }
    let delivery = subscription.delivery;
    let longest = Span(MAX_HTTP_RETRYING);
    checker.within(&at("delivery/retries"), delivery.retries, 0..=MAX_HTTP_RETRIES, "SNS");
    checker.within(&at("delivery/min_delay"), delivery.min_delay, Span(SECOND)..=longest, "SNS");
    if let Some(last) = delivery.max_delay {
        checker.within(&at("delivery/max_delay"), last, delivery.min_delay..=longest, "SNS");
    }
    if delivery.retries <= MAX_HTTP_RETRIES && delivery.length() > MAX_HTTP_RETRYING {
        let message = format!("these retries take {}", Span(delivery.length()));
        let help = "SNS allows an hour in all";
        checker.refuse(&at("delivery"), message, help);
    }
}
