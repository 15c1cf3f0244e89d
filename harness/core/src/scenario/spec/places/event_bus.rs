//! EventBridge's event buses and their rules.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::faults::OneOrList;
use crate::pattern::Pattern;
use crate::scenario::place::*;
use crate::time::{DAY, MINUTE, Millis};
use crate::units::Span;

/// The entries of a call together must be under "1 MB", of which this is the stricter reading.
pub const MAX_SIZE: Size = Size(999_999);
/// The entries in one `PutEvents`.
pub const MAX_BATCH: usize = 10;
/// The targets of one rule.
pub const MAX_TARGETS: usize = 5;
/// The most retries of a delivery to a target, and the event's greatest age. Both are the defaults too.
pub const MAX_RETRIES: u32 = 185;
pub const MAX_AGE: Millis = DAY;

pub static EVENT_BUS: Kind = Kind {
    noun: "an event bus",
    key: "event_buses",
    caption: "event bus",
    arn: ("events", "event-bus/"),
    senders: &[
        Sender::Producer,
        Sender::Relay,
        Sender::Rule,
        Sender::Notification,
        Sender::InvocationFailures,
    ],
    takes_batches: true,
    allows_dots: true,
    ..Kind::USUAL
};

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
    /// A place that can be a target on AWS, such as a queue, a topic, an endpoint or a relay with no `from`.
    pub to: Name,
    /// Up to 185, the default.
    #[serde(default = "max_retries")]
    pub max_retries: u32,
    /// From 1m to 24h, the default.
    #[serde(default = "max_age")]
    pub max_age: Span,
    /// The queue for what EventBridge cannot deliver. Default: that is dropped.
    pub dead_letter: Option<Name>,
    /// Sends only this part of the event, like $.detail.
    pub input_path: Option<String>,
}

fn max_retries() -> u32 {
    MAX_RETRIES
}

fn max_age() -> Span {
    Span(MAX_AGE)
}

/// An `input_path` as a JSON pointer. None if it is not in the dot notation that AWS takes.
pub fn input_pointer(path: &str) -> Option<String> {
    let steps =
        path.strip_prefix('$').filter(|steps| steps.is_empty() || steps.starts_with(['.', '[']))?;
    (!steps.contains(['*', '/', '\'', '"']))
        .then(|| steps.replace(['.', '['], "/").replace(']', ""))
}

impl Settings for EventBus {
    fn kind(&self) -> &'static Kind {
        &EVENT_BUS
    }

    fn holding(&self, _: &Spec, _: &Name) -> Holding {
        Holding::Router
    }

    fn max_size(&self) -> Option<Size> {
        Some(MAX_SIZE)
    }

    fn strictness(&self) -> Option<Strictness<'_>> {
        Strictness::if_asked(&self.event_at, &self.unchanged)
    }

    fn check(&self, checker: &mut Checker, _: &Name, path: &str) {
        for (number, Rule { targets, .. }) in self.rules.iter().enumerate() {
            let path = format!("{path}/rules/{number}/targets");
            if !(1..=MAX_TARGETS).contains(&targets.len()) {
                let help = format!("EventBridge allows from 1 to {MAX_TARGETS}");
                checker.refuse(&path, format!("this rule has {} targets", targets.len()), help);
            }
            for (index, target) in targets.iter().enumerate() {
                check_target(checker, &format!("{path}/{index}"), target);
            }
        }
    }
}

fn check_target(checker: &mut Checker, path: &str, target: &RuleTarget) {
    let spec = checker.spec;
    let at = |key| format!("{path}/{key}");
    checker.place(&at("to"), &target.to, Sender::Rule);
    checker.undelivered(&at("dead_letter"), target.dead_letter.as_ref(), false);
    checker.not_a_table_s_stream(&at("to"), &target.to);
    if spec.topics.get(&target.to).is_some_and(|topic| topic.fifo) {
        let help = "name a standard topic, or a queue";
        checker.refuse(&at("to"), "a rule cannot send to a FIFO topic", help);
    }
    if let Some(next) = spec.event_buses.get(&target.to) {
        checker.useless(&at("input_path"), "an event goes to another bus whole");
        if next
            .rules
            .iter()
            .flat_map(|rule| &rule.targets)
            .any(|third| spec.event_buses.contains_key(&third.to))
        {
            let message = "EventBridge passes an event from bus to bus only once";
            let help = "give this bus a rule for each of the others";
            checker.refuse(&at("to"), message, help);
        }
    }
    checker.within(&at("max_retries"), target.max_retries, 0..=MAX_RETRIES, "EventBridge");
    checker.within(&at("max_age"), target.max_age, Span(MINUTE)..=Span(MAX_AGE), "EventBridge");
    checker.input_path(&at("input_path"), target.input_path.as_deref());
}
