//! The workload: its size, its bodies and where it goes.
//!
//! The limits keep a slip such as an extra zero from filling the machine's memory. Bodies are
//! checked by rendering the shortest and the longest, so the workload can later make any of them
//! without expecting failure.

use dlq_drill_sqs::{AttributeValue, Outgoing, Request, Sqs};
use serde_json::Value;

use super::Checker;
use crate::faults::PoisonKind;
use crate::scenario::spec::Events;
use crate::scenario::template::{PlaceholderError, Template};
use crate::text::quote;
use crate::text::spell_count;
use crate::time::{DAY, spell};
use crate::units::{Size, Span};
use crate::yaml::problem::suggest;

const MOST_EVENTS: u64 = 10_000_000;
const MOST_BYTES: u64 = 4 << 30;
pub(super) const LARGEST_BODY: Size = Size::mib(16);

impl Checker<'_> {
    /// Whether the workload is sound, so that other checks may count and time its events.
    pub(super) fn events(&mut self) -> bool {
        let spec = self.spec;
        let before = self.problems.len();
        if spec.events.is_empty() {
            self.refuse("events", "the scenario makes no events", "add `events: { count: 100 }`");
        }
        if spec.event_count() > MOST_EVENTS {
            let message = format!("that is {} events", spell_count(spec.event_count() as f64));
            self.refuse(
                "events",
                message,
                format!("the limit is {}", spell_count(MOST_EVENTS as f64)),
            );
            return false;
        }
        let mut bytes = 0;
        for (index, events) in spec.events.iter().enumerate() {
            let path = format!("events/{index}");
            self.timing(&path, events);
            self.destination(&path, events);
            bytes += self.body(&path, events) * events.total();
        }
        if self.problems.len() > before {
            return false;
        }
        if bytes.saturating_add(self.oversized_bytes()) > MOST_BYTES {
            self.refuse(
                "events",
                "the events' bodies come to more than 4GiB",
                "make fewer or smaller events",
            );
        }
        if spec.max_time.is_some_and(|limit| limit.0 <= spec.last_event_time()) {
            let help = format!(
                "the last is made at {}; `max_time` counts from the start",
                spell(spec.last_event_time())
            );
            self.refuse("max_time", "the drill would end before all of its events are made", help);
        }
        true
    }

    /// What oversized poison adds to the bodies.
    fn oversized_bytes(&self) -> u64 {
        let spec = self.spec;
        let oversized = spec.poisons().filter(|(_, poison)| poison.kind == PoisonKind::Oversized);
        oversized
            .map(|(_, poison)| {
                spec.poisoned_by(poison).saturating_mul(poison.size.unwrap_or(spec.bus.max_size).0)
            })
            .fold(0, u64::saturating_add)
    }

    /// Any two of `count`, `rate` and `for` fix the third, so all three must agree.
    fn timing(&mut self, path: &str, events: &Events) {
        match (events.count, events.count_by_rate()) {
            (None, None) => {
                let help = "give two of `count`, `rate` and `for`, or `count` alone for a burst";
                self.refuse(path, "this does not say how many events to make", help);
            }
            (Some(count), Some(by_rate)) if count != by_rate => {
                let message =
                    format!("`rate` and `for` make {by_rate} events, and `count` says {count}");
                self.refuse(&format!("{path}/count"), message, "give two of the three");
            }
            _ => self.within(
                &format!("{path}/rate"),
                Span(events.last_time()),
                Span(0)..=Span(800 * DAY),
                "for the last event's time, a drill",
            ),
        }
        self.positive(&format!("{path}/keys"), events.keys == Some(0));
    }

    fn destination(&mut self, path: &str, events: &Events) {
        let spec = self.spec;
        let Some(to) = spec.destination(events) else {
            return self.refuse(
                path,
                "these events have nowhere to go",
                "add a `relay`, such as `relay: { from: QUEUE }`",
            );
        };
        let invoked =
            spec.relay.iter().filter(|relay| relay.from.is_none()).map(|relay| &relay.name);
        let places =
            spec.queues.keys().chain(spec.streams.keys()).chain(invoked).map(|name| &**name);
        if events.to.is_some() {
            self.one_of(
                &format!("{path}/to"),
                to,
                "a queue, a stream or a relay with no `from`",
                places,
            );
        }
        let path = format!("{path}/attributes");
        if events.attributes.is_empty() {
        } else if !spec.queues.contains_key(to) {
            self.useless(&path, "only messages in a queue have attributes");
        } else if let Err(error) = sqs_takes(events) {
            self.refuse(&path, "SQS would refuse these attributes", error.message);
        }
    }

    /// Checks the body, and gives its greatest size.
    fn body(&mut self, path: &str, events: &Events) -> u64 {
        let at = |key| format!("{path}/{key}");
        let template = match Template::parse(events.template()) {
            Ok(template) => template,
            Err(PlaceholderError { message, help }) => {
                self.refuse(&at("body"), message, help);
                return 0;
            }
        };
        let id = uuid::Uuid::max().to_string();
        let last = self.spec.event_count().saturating_sub(1) as u32;
        let longest = template.render(&id, events.keys().saturating_sub(1).min(last), last, 0);
        let read = |text: &str| serde_json::from_str::<serde_json::Map<String, Value>>(text);
        // A digit after `{{seq}}` is a number for every event but the first.
        let body = match read(&template.render(&id, 0, 0, 0)).and(read(&longest)) {
            Ok(body) => Value::Object(body),
            Err(error) => {
                let help = r#"write it like '{"id": "{{id}}", "total": 42}'"#;
                self.refuse(&at("body"), format!("the body is not a JSON object: {error}"), help);
                return 0;
            }
        };
        if let Some(size) = events.size {
            self.within(
                &at("size"),
                size,
                Size(longest.len() as u64)..=LARGEST_BODY,
                "for this body, a drill",
            );
        }
        let is_padded = events.padded_size() > 0;
        for (index, pointer) in self.spec.bus.unchanged.iter().flatten().enumerate() {
            if pointer.starts_with('/')
                && body.pointer(pointer).is_none()
                && !(is_padded && pointer == "/padding")
            {
                let fields: Vec<String> = body
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(key, _)| format!("/{key}"))
                    .collect();
                let message = format!(
                    "the events have no field {}, so this would check nothing",
                    quote(pointer)
                );
                self.refuse(
                    &format!("bus/unchanged/{index}"),
                    message,
                    suggest(pointer, fields.iter().map(String::as_str)),
                );
            }
        }
        events.padded_size().max(longest.len() as u64).min(LARGEST_BODY.0)
    }
}

/// Asks the model of SQS, which knows the rules for attributes.
fn sqs_takes(events: &Events) -> Result<(), dlq_drill_sqs::Error> {
    let mut message = Outgoing::new("x");
    let attribute =
        |(name, value): (&String, &String)| (name.clone(), AttributeValue::text("String", value));
    message.message_attributes = events.attributes.iter().map(attribute).collect();
    let mut sqs = Sqs::new(0);
    sqs.call(0, &Request::create_queue("q", []), &mut Vec::new())?;
    sqs.call(0, &Request::send("q", message), &mut Vec::new()).map(drop)
}
