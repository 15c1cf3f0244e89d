//! The workload: its size, its bodies and where it goes.
//!
//! The limits keep a slip such as an extra zero from filling the machine's memory. Bodies are
//! checked by rendering the shortest and the longest, so the workload can later make any of them
//! without expecting failure.

use dlq_drill_sqs::{AttributeValue, Attributes, Outgoing, Request, Sqs};
use serde_json::Value;

use super::Checker;
use crate::faults::PoisonKind;
use crate::pipeline::Sender;
use crate::scenario::spec::places::bucket::MAX_KEY;
use crate::scenario::spec::{Events, IdForm};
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
            let help = format!("the limit is {}", spell_count(MOST_EVENTS as f64));
            self.refuse("events", message, help);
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
            let help = "make fewer or smaller events";
            self.refuse("events", "the events' bodies come to more than 4GiB", help);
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
                spec.poisoned_by(poison)
                    .saturating_mul(poison.size.unwrap_or(spec.smallest_sink()).0)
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
            let help = "add a `relay`, such as `relay: { from: QUEUE }`";
            return self.refuse(path, "these events have nowhere to go", help);
        };
        if events.to.is_some() {
            self.place(&format!("{path}/to"), to, Sender::Producer);
        }
        let is_too_long = |key| {
            let id = uuid::Uuid::max().to_string();
            Template::parse(key).is_ok_and(|it| it.render(&id, 0, 0, 0).len() > MAX_KEY)
        };
        let object_key = format!("{path}/object_key");
        if !spec.buckets.contains_key(to) || spec.producer.run.is_some() {
            self.useless(&object_key, "the built-in producer puts these events in no bucket");
        } else if events.object_key.as_deref().is_some_and(|key| Template::parse(key).is_err()) {
            let help = "write it like `in/{{id}}.json`; it may have `{{key}}` and `{{seq}}` too";
            self.refuse(
                &object_key,
                "each object needs a key of its own, with `{{id}}` in it",
                help,
            );
        } else if events.object_key.as_deref().is_some_and(is_too_long) {
            let flaw = format!("with an id in it, this is longer than S3's {MAX_KEY} bytes");
            self.refuse(&object_key, flaw, "shorten it");
        }
        if spec.event_buses.is_empty() {
            for key in ["source", "detail_type"] {
                self.useless(&format!("{path}/{key}"), "there is no event bus");
            }
        }
        let (samples, path) = (format!("{path}/samples"), format!("{path}/attributes"));
        let is_topic = spec.topics.contains_key(to);
        let service = if is_topic { "SNS" } else { "SQS" };
        let refusal = |sampled| {
            let all = attributes(events, sampled);
            if is_topic {
                // SNS has the same rules for each attribute, and none for how many there are.
                all.into_iter().find_map(|one| refusal_by_sqs([one].into()))
            } else {
                refusal_by_sqs(all)
            }
        };
        if !spec.queues.contains_key(to) && !spec.topics.contains_key(to) {
            if !events.attributes.is_empty() {
                self.useless(&path, "only messages in a queue or a topic have attributes");
            }
        } else if let Some(error) = refusal(&[]) {
            self.refuse(&path, format!("{service} would refuse these attributes"), error.message);
        } else if let Some((number, error)) = (1..)
            .zip(events.loaded.iter())
            .find_map(|(number, sample)| Some((number, refusal(&sample.wrapping.attributes)?)))
        {
            self.refuse(
                &samples,
                format!("{service} would refuse the attributes of sample {number}"),
                error.message,
            );
        }
    }

    /// Checks the body, and gives its greatest size.
    fn body(&mut self, path: &str, events: &Events) -> u64 {
        let at = |key| format!("{path}/{key}");
        let bodies = if events.samples.is_some() {
            for key in ["body", "id"] {
                self.useless(&at(key), "the events and the form of their ids come from `samples`");
            }
            if events.key_at.is_some() {
                self.useless(&at("keys"), "each event's key is at `key_at`");
            }
            // An id grows by 16 digits at most.
            events
                .loaded
                .iter()
                .map(|sample| sample.template.render(&"1".repeat(sample.id.len() + 16), 0, 0, 0))
                .collect()
        } else {
            for key in ["id_at", "key_at"] {
                self.useless(
                    &at(key),
                    "it points into `samples`, and a `body` has `{{id}}` and `{{key}}`",
                );
            }
            self.useless(&at("sample"), "it chooses among `samples`");
            Vec::from_iter(self.longest_body(&at("body"), events))
        };
        let Some(longest) = bodies.iter().map(|body| body.len() as u64).max() else { return 0 };
        if let Some(size) = events.size {
            self.within(&at("size"), size, Size(longest)..=LARGEST_BODY, "for this body, a drill");
        }
        let bodies: Vec<Value> =
            bodies.iter().filter_map(|body| serde_json::from_str(body).ok()).collect();
        let spec = self.spec;
        let is_padded = events.padded_size() > 0;
        for (name, _) in spec.kinds() {
            let unchanged = spec.strictness(name).and_then(|strictness| strictness.unchanged);
            self.unchanged(
                &format!("{}/unchanged", spec.path_of(name)),
                unchanged,
                &bodies,
                is_padded,
            );
        }
        events.padded_size().max(longest).min(LARGEST_BODY.0)
    }

    /// The longest body that `events.body` makes, if all that it makes are JSON objects.
    fn longest_body(&mut self, path: &str, events: &Events) -> Option<String> {
        let template = Template::parse(events.template());
        let template = template
            .map_err(|PlaceholderError { message, help }| self.refuse(path, message, help))
            .ok()?;
        let id = match events.id {
            IdForm::Uuid => uuid::Uuid::max().to_string(),
            IdForm::Hex => "f".repeat(32),
            IdForm::Ulid => "F".repeat(26),
            IdForm::Integer => "1".repeat(16),
        };
        let last = self.spec.event_count().saturating_sub(1) as u32;
        let longest = template.render(&id, events.keys().saturating_sub(1).min(last), last, 0);
        let read = |text: &str| serde_json::from_str::<serde_json::Map<String, Value>>(text);
        // A digit after `{{seq}}` is a number for every event but the first.
        let Err(error) = read(&template.render(&id, 0, 0, 0)).and(read(&longest)) else {
            return Some(longest);
        };
        let help = match read(&template.render("1", 0, 0, 0)) {
            Ok(_) if events.id != IdForm::Integer => {
                "put quotes around `{{id}}`, or add `id: integer`"
            }
            _ => r#"write it like '{"id": "{{id}}", "total": 42}'"#,
        };
        self.refuse(path, format!("the body is not a JSON object: {error}"), help);
        None
    }

    /// Refuses each of `pointers` that none of `bodies` has.
    fn unchanged(
        &mut self,
        path: &str,
        pointers: Option<&[String]>,
        bodies: &[Value],
        is_padded: bool,
    ) {
        for (index, pointer) in pointers.unwrap_or_default().iter().enumerate() {
            let is_there = bodies.iter().any(|body| body.pointer(pointer).is_some())
                || (is_padded && pointer == "/padding");
            if pointer.starts_with('/') && !is_there {
                let fields = bodies.first().and_then(Value::as_object).into_iter().flatten();
                let fields: Vec<String> = fields.map(|(key, _)| format!("/{key}")).collect();
                let message = format!(
                    "the events have no field {}, so this would check nothing",
                    quote(pointer)
                );
                self.refuse(
                    &format!("{path}/{index}"),
                    message,
                    suggest(pointer, fields.iter().map(String::as_str)),
                );
            }
        }
    }
}

/// What is sent with a sample. A written attribute replaces a sampled one of the same name.
fn attributes(events: &Events, sampled: &[[String; 3]]) -> Attributes {
    let sampled = sampled.iter().map(|[name, kind, value]| (name, &**kind, value));
    let written = events.attributes.iter().map(|(name, value)| (name, "String", value));
    sampled
        .chain(written)
        .map(|(name, kind, value)| (name.clone(), AttributeValue::text(kind, value)))
        .collect()
}

/// Asks the model of SQS, which knows the rules for attributes.
fn refusal_by_sqs(attributes: Attributes) -> Option<dlq_drill_sqs::Error> {
    if attributes.is_empty() {
        return None;
    }
    let mut message = Outgoing::new("x");
    message.message_attributes = attributes;
    let mut sqs = Sqs::new(0);
    let calls = [Request::create_queue("q", []), Request::send("q", message)];
    calls.iter().find_map(|call| sqs.call(0, call, &mut Vec::new()).err())
}
