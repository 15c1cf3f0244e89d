//! The events of a drill. Each one's id, time and body follow from its number, so none is stored.
//!
//! That works in both directions. An id looks like any UUID to the code under test, but carries the
//! event's number, so the drill can tell which event a payload holds without a table. It can then
//! make the original body again and compare the two.
//!
//! This file makes events. `recognise` judges what reaches the bus, and `wrapping` finds events
//! inside queue messages.

mod inflate;
mod json;
mod recognise;
pub mod typed;
mod wrapping;

pub use inflate::inflate;

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustc_hash::FxHashMap;
use uuid::Uuid;

pub use recognise::Identity;
pub use wrapping::Contents;

use crate::facts::EventId;
use crate::faults::Keys;
use crate::faults::PoisonKind;
use crate::random;
use crate::scenario::spec::{Encoding, Events, Spec};
use crate::scenario::template::Template;
use crate::time::Millis;
use json::Json;

/// Why an event cannot be delivered.
#[derive(Clone, Copy, Debug)]
pub struct Poisoned {
    /// The index of the fault that did it.
    pub fault: usize,
    pub kind: PoisonKind,
    /// What an oversized event is padded to.
    size: Option<u64>,
}

/// How one entry of `events` makes its bodies.
#[derive(Debug)]
struct BodyTemplate {
    template: Template,
    /// The JSON pointer to the id, if it is a field by itself.
    id_at: Option<String>,
}

/// Which entry of `events` makes an event, and the event's number within that entry.
#[derive(Clone, Copy, Debug)]
struct Origin {
    entry: u8,
    number: u32,
}

/// All the events of a scenario, as functions of their numbers.
#[derive(Debug)]
pub struct Workload {
    spec: Arc<Spec>,
    id_seed: u64,
    count: u32,
    /// One for each entry of `events`.
    bodies: Vec<BodyTemplate>,
    /// By event. Empty when there is only one entry.
    order: Vec<Origin>,
    poison: FxHashMap<EventId, Poisoned>,
}

impl Workload {
    pub fn new(spec: Arc<Spec>) -> Self {
        let body_template = |events: &Events| {
            // The user's producer reads a body a line, and to JSON a line break is only a space.
            let breaks: &[char] = if spec.producer.run.is_some() { &['\n', '\r'] } else { &[] };
            let template = Template::parse(&events.template().replace(breaks, " "))
                .expect("templates are validated");
            let id = Uuid::max().to_string();
            let body = Json::parse(&template.render(&id, 0, 0, 0));
            let id_at = body.and_then(|body| body.locate(&|part| part.as_text() == Some(&id)));
            BodyTemplate { template, id_at }
        };
        let mut order = Vec::new();
        if spec.events.len() > 1 {
            for (index, events) in spec.events.iter().enumerate() {
                order.extend(
                    (0..events.total()).map(|n| Origin { entry: index as u8, number: n as u32 }),
                );
            }
            order.sort_by_key(|origin| {
                spec.events[usize::from(origin.entry)].time(origin.number.into())
            });
        }
        Self {
            id_seed: random::derive(spec.seed, "ids"),
            count: spec.event_count() as u32,
            bodies: spec.events.iter().map(body_template).collect(),
            order,
            poison: choose_poison(&spec),
            spec,
        }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// Where the id is in a body as it is produced.
    pub fn id_pointer(&self) -> &str {
        self.bodies.first().and_then(|body| body.id_at.as_deref()).unwrap_or("/id")
    }

    /// The index of the `events` entry that makes `event`, and the event's number within it.
    pub fn origin(&self, event: EventId) -> (usize, u32) {
        self.order
            .get(event as usize)
            .map_or((0, event), |origin| (origin.entry.into(), origin.number))
    }

    /// The entry of `events` that makes `event`.
    pub fn settings(&self, event: EventId) -> &Events {
        &self.spec.events[self.origin(event).0]
    }

    /// When `event` is made. It never decreases from one event to the next.
    pub fn time(&self, event: EventId) -> Millis {
        self.settings(event).time(self.origin(event).1.into())
    }

    /// Order matters only among events of one key. It also picks the FIFO group and the shard.
    pub fn key(&self, event: EventId) -> u32 {
        self.origin(event).1 % self.settings(event).keys()
    }

    pub fn poison(&self, event: EventId) -> Option<Poisoned> {
        self.poison.get(&event).copied()
    }

    pub fn is_poison(&self, event: EventId, kind: PoisonKind) -> bool {
        self.poison(event).is_some_and(|poison| poison.kind == kind)
    }

    /// Random to look at, but its last four bytes are the event's number, masked by its first four.
    pub fn id(&self, event: EventId) -> Uuid {
        let high = random::draw(self.id_seed, event.into());
        let low = random::draw(self.id_seed, high) << 32 | u64::from(event ^ (high >> 32) as u32);
        uuid::Builder::from_random_bytes(Uuid::from_u64_pair(high, low).into_bytes()).into_uuid()
    }

    /// The reverse of [`Workload::id`]. None for any other UUID, such as a message's own id.
    pub fn event_of(&self, id: Uuid) -> Option<EventId> {
        let (high, low) = id.as_u64_pair();
        let event = low as u32 ^ (high >> 32) as u32;
        (event < self.count && self.id(event) == id).then_some(event)
    }

    /// The size that the event is padded to, or else its template's: near enough to fill a batch by.
    pub fn size(&self, event: EventId) -> usize {
        self.padded_size(event).max(self.settings(event).template().len())
    }

    fn padded_size(&self, event: EventId) -> usize {
        self.poison(event)
            .and_then(|poison| poison.size)
            .unwrap_or(self.settings(event).padded_size()) as usize
    }

    /// The event as the bus should get it.
    pub fn json(&self, event: EventId) -> String {
        let mut buffer = Uuid::encode_buffer();
        let id = self.id(event).hyphenated().encode_lower(&mut buffer);
        let mut json = self.bodies[self.origin(event).0].template.render(
            id,
            self.key(event),
            event,
            self.padded_size(event),
        );
        if self.is_poison(event, PoisonKind::Malformed) {
            json.truncate(json.trim_end().len() - 1);
        }
        json
    }

    /// An event in the envelope that `bus.event_at` describes, with nothing else in it.
    pub fn enveloped(&self, event: &str) -> String {
        let steps = self.spec.bus.event_at().split('/').skip(1).collect::<Vec<_>>();
        steps.into_iter().rev().fold(event.into(), |inner, step| match step {
            "0" => format!("[{inner}]"),
            _ => format!("{{{}:{inner}}}", serde_json::Value::from(json::unescape(step))),
        })
    }

    /// The event as the producer sends it.
    pub fn body(&self, event: EventId) -> String {
        match self.settings(event).encode {
            Encoding::None => self.json(event),
            Encoding::Base64 => BASE64_STANDARD.encode(self.json(event)),
        }
    }
}

/// Chooses each fault's events from its window, leaving out those that an earlier fault has taken.
fn choose_poison(spec: &Spec) -> FxHashMap<EventId, Poisoned> {
    let mut chosen = FxHashMap::default();
    for (fault, poison) in spec.poisons() {
        let size = poison.size.map_or(spec.bus.max_size.0.saturating_add(1), |size| size.0);
        let size = (poison.kind == PoisonKind::Oversized).then_some(size);
        let window = spec.events_in(poison.window()).map(|event| event as EventId);
        let healthy = window.filter(|event| !chosen.contains_key(event));
        let events = fastrand::Rng::with_seed(poison.fingerprint().seed(spec.seed))
            .choose_multiple(healthy, spec.poisoned_by(poison) as usize);
        chosen.extend(
            events.into_iter().map(|event| (event, Poisoned { fault, kind: poison.kind, size })),
        );
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::Scenario;

    pub fn workload(yaml: &str) -> Workload {
        Workload::new(Scenario::from_yaml(&format!("relay: {{}}\n{yaml}")).unwrap().spec)
    }

    #[test]
    fn entries_are_numbered_together_in_order_of_time() {
        let events = workload("events: [{ count: 3, for: 10s, keys: 2 }, { count: 1, at: 5s }]");
        let made: Vec<_> = (0..4).map(|event| (events.time(event), events.key(event))).collect();
        assert_eq!(made, [(0, 0), (3333, 1), (5000, 0), (6666, 0)]);
    }

    #[test]
    fn an_id_leads_back_to_its_event_within_its_own_drill_only() {
        let ours = workload("events: { count: 500 }");
        let theirs = workload("events: { count: 500 }\nseed: 2");
        for event in 0..500 {
            assert_eq!(
                (ours.event_of(ours.id(event)), theirs.event_of(ours.id(event))),
                (Some(event), None)
            );
        }
    }

    #[test]
    fn bodies_have_exactly_their_size_and_oversized_ones_a_byte_more_than_the_bus_takes() {
        for size in [66, 70, 79, 256] {
            let json = workload(&format!("events: {{ count: 1, size: {size}B }}")).json(0);
            assert_eq!(json.len(), size);
            assert!(serde_json::from_str::<serde_json::Value>(&json).is_ok(), "{json}");
        }
        let oversized =
            workload("events: { count: 1 }\nfaults: [poison: { count: 1, kind: oversized }]");
        assert_eq!(oversized.json(0).len(), 256 * 1024 + 1);
    }

    #[test]
    fn poison_is_exact_and_stays_in_its_window() {
        let events = workload(
            "events: { rate: 1/s, for: 100s }\nfaults: [poison: { share: 25%, at: 10s, for: 10s }]",
        );
        let poisoned: Vec<_> = (0..100).filter(|event| events.poison(*event).is_some()).collect();
        // A quarter of ten is 2.5, which rounds to 3.
        assert_eq!(poisoned.len(), 3);
        assert!(poisoned.iter().all(|event| (10..20).contains(event)));
    }
}
