//! The events of a drill. Each one's id, time and body follow from its number, so none is stored.
//!
//! That works in both directions. An id looks like any other to the code under test, but carries the
//! event's number, so the drill can tell which event a payload holds without a table. It can then
//! make the original body again and compare the two.
//!
//! This file makes events. `recognise` judges what reaches the bus, and `wrapping` finds events
//! inside queue messages. `leaves` and `marks` say what a write to any other sink shows of an event.

mod ids;
mod inflate;
mod kinds;
mod leaves;
mod marks;
mod recognise;
pub mod typed;
mod wrapping;

pub use inflate::inflate;

use std::io::Read;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzEncoder;
use rustc_hash::FxHashMap;

pub use marks::Written;
pub use recognise::Identity;
pub use wrapping::Contents;

use crate::facts::EventId;
use crate::faults::{AwkwardKind, Keys, PoisonKind};
use crate::json::{self, Json};
use crate::scenario::samples::Sample;
use crate::scenario::spec::{Encoding, Events, Spec};
use crate::scenario::template::Template;
use crate::time::Millis;
use ids::{IdShape, Ids};

/// Why an event cannot be delivered.
#[derive(Clone, Copy, Debug)]
pub struct Poisoned {
    /// The index of the fault that did it.
    pub fault: usize,
    pub kind: PoisonKind,
    /// What an oversized event is padded to.
    size: Option<u64>,
}

/// Events that code is likely to treat alike: an entry of `events`, and one of its samples.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Kind {
    pub entry: usize,
    pub sample: u32,
}

/// How one `body` or one sample is made into events.
#[derive(Debug)]
struct BodyTemplate {
    template: Template,
    shape: IdShape,
    /// The JSON pointer to the field that is or holds the id.
    id_at: Option<String>,
    /// The number of a sample's ordering key, if the scenario says where that is.
    key: Option<u32>,
}

impl BodyTemplate {
    fn new(template: Template, shape: IdShape, key: Option<u32>) -> Self {
        // It reads as a number or as text, whichever the body has.
        const PROBE: &str = "918273645546372819";
        let body = Json::parse(&template.render(PROBE, 0, 0, 0));
        let id_at = body.and_then(|body| {
            let holds = |part: &Json| part.as_scalar().is_some_and(|text| text.contains(PROBE));
            body.locate(&|part| part.as_scalar() == Some(PROBE)).or_else(|| body.locate(&holds))
        });
        Self { template, shape, id_at, key }
    }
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
    ids: Ids,
    count: u32,
    /// For each entry of `events`, its body or its samples.
    bodies: Vec<Vec<BodyTemplate>>,
    /// For each of those, the first that is of the same kind. Worked out when it is first needed.
    kinds: OnceLock<Vec<Vec<u32>>>,
    /// By event. Empty when there is only one entry.
    order: Vec<Origin>,
    poison: FxHashMap<EventId, Poisoned>,
}

impl Workload {
    pub fn new(spec: Arc<Spec>) -> Self {
        let mut keys = indexmap::IndexSet::new();
        let body_templates = |events: &Events| {
            if events.samples.is_some() {
                let of_sample = |sample: &Sample| {
                    let key = sample.key.clone().map(|key| keys.insert_full(key).0 as u32);
                    BodyTemplate::new(sample.template.clone(), IdShape::like(&sample.id), key)
                };
                return events.loaded.iter().map(of_sample).collect();
            }
            // The user's producer reads a body a line, and to JSON a line break is only a space.
            let breaks: &[char] = if spec.producer.run.is_some() { &['\n', '\r'] } else { &[] };
            let template = Template::parse(&events.template().replace(breaks, " "))
                .expect("templates are validated");
            vec![BodyTemplate::new(template, IdShape::of_form(events.id), None)]
        };
        let bodies: Vec<Vec<_>> = spec.events.iter().map(body_templates).collect();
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
            ids: Ids::new(
                spec.seed,
                spec.event_count() as u32,
                bodies.iter().flatten().map(|body| &body.shape),
            ),
            count: spec.event_count() as u32,
            bodies,
            kinds: OnceLock::new(),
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
        self.bodies.iter().flatten().next().and_then(|body| body.id_at.as_deref()).unwrap_or("/id")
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

    pub fn kind(&self, event: EventId) -> Kind {
        let of_entry = |bodies: &Vec<BodyTemplate>| {
            kinds::first_of_its_kind(bodies.iter().map(|body| body.template.render("1", 0, 0, 0)))
        };
        let (entry, number) = self.origin(event);
        let kinds = &self.kinds.get_or_init(|| self.bodies.iter().map(of_entry).collect())[entry];
        Kind { entry, sample: kinds[number as usize % kinds.len()] }
    }

    /// When `event` is made. It never decreases from one event to the next.
    pub fn time(&self, event: EventId) -> Millis {
        self.settings(event).time(self.origin(event).1.into())
    }

    /// Order matters only among events of one key. It also picks the FIFO group and the shard.
    pub fn key(&self, event: EventId) -> u32 {
        match self.template(event).key {
            Some(_) if self.is_keyed_by_id(event) => event,
            Some(key) => key,
            None => self.origin(event).1 % self.settings(event).keys(),
        }
    }

    /// The key as a group id or a partition key.
    pub fn key_text(&self, event: EventId) -> String {
        match self.sample(event).and_then(|sample| sample.key.as_ref()) {
            Some(_) if self.is_keyed_by_id(event) => self.id(event),
            Some(key) => key.clone(),
            None => self.key(event).to_string(),
        }
    }

    fn is_keyed_by_id(&self, event: EventId) -> bool {
        let Events { key_at, id_at, .. } = self.settings(event);
        key_at.as_deref() == Some(id_at.as_deref().unwrap_or("/id"))
    }

    fn template(&self, event: EventId) -> &BodyTemplate {
        let (entry, number) = self.origin(event);
        &self.bodies[entry][number as usize % self.bodies[entry].len()]
    }

    fn sample(&self, event: EventId) -> Option<&Sample> {
        let samples = &self.settings(event).loaded;
        samples.get((self.origin(event).1 as usize).checked_rem(samples.len())?)
    }

    /// The name, the type and the value of each message attribute that `event` is sent with.
    pub fn attributes(&self, event: EventId) -> impl Iterator<Item = [&str; 3]> {
        let sampled = self.sample(event).into_iter().flat_map(|sample| &sample.wrapping.attributes);
        let written =
            self.settings(event).attributes.iter().map(|(name, value)| [name, "String", value]);
        sampled.map(|attribute| attribute.each_ref().map(String::as_str)).chain(written)
    }

    /// The `source` and the `detail-type` of `event`, as far as the scenario gives them.
    pub fn labels(&self, event: EventId) -> [Option<&str>; 2] {
        let Events { source, detail_type, .. } = self.settings(event);
        let sampled = self.sample(event).map(|sample| &sample.wrapping);
        [
            source.as_deref().or_else(|| sampled?.source.as_deref()),
            detail_type.as_deref().or_else(|| sampled?.detail_type.as_deref()),
        ]
    }

    /// The index of the `awkward` fault of this `kind` that goes with `event`, if one does.
    pub fn awkward(&self, event: EventId, kind: AwkwardKind) -> Option<usize> {
        let mut faults = self.spec.awkward().filter(|(_, fault)| fault.kind == kind);
        let chosen = faults.find(|(_, fault)| {
            let made = self.spec.events_in(fault.window());
            made.contains(&event.into()) && (u64::from(event) - made.start).is_multiple_of(3)
        });
        chosen.map(|(index, _)| index)
    }

    /// The key of the object that `event` is put in.
    pub fn object_key(&self, event: EventId) -> String {
        let written = self.settings(event).object_key.as_deref();
        let template =
            Template::parse(written.unwrap_or("{{id}}.json")).expect("keys are validated");
        let is_encoded = self.awkward(event, AwkwardKind::EncodedKey).is_some()
            || (written.is_none() && self.origin(event).1.is_multiple_of(3));
        let id = self.id(event) + if is_encoded { " (copy+1) é" } else { "" };
        template.render(&id, self.key(event), event, 0)
    }

    /// A body like that of `event`, with an id that is no event's.
    pub fn lookalike(&self, event: EventId) -> String {
        let BodyTemplate { template, shape, .. } = self.template(event);
        let id = Ids::new(!self.spec.seed, 0, [].into_iter()).make(event, shape);
        template.render(&id, self.key(event), event, 0)
    }

    pub fn poison(&self, event: EventId) -> Option<Poisoned> {
        self.poison.get(&event).copied()
    }

    pub fn is_poison(&self, event: EventId, kind: PoisonKind) -> bool {
        self.poison(event).is_some_and(|poison| poison.kind == kind)
    }

    /// What `{{id}}` stands for, or what replaces the id of a sample.
    pub fn id(&self, event: EventId) -> String {
        self.ids.make(event, &self.template(event).shape)
    }

    /// The size that the event is padded to, or else its template's: near enough to fill a batch by.
    pub fn size(&self, event: EventId) -> usize {
        self.padded_size(event).max(self.template(event).template.length())
    }

    fn padded_size(&self, event: EventId) -> usize {
        self.poison(event)
            .and_then(|poison| poison.size)
            .unwrap_or(self.settings(event).padded_size()) as usize
    }

    /// The event as a sink should get it.
    pub fn json(&self, event: EventId) -> String {
        let mut json = self.template(event).template.render(
            &self.id(event),
            self.key(event),
            event,
            self.padded_size(event),
        );
        if self.is_poison(event, PoisonKind::Malformed) {
            json.truncate(json.trim_end().len() - 1);
        }
        json
    }

    /// The event as the producer sends it.
    pub fn body(&self, event: EventId) -> String {
        match self.settings(event).encode {
            Encoding::None => self.json(event),
            Encoding::Base64 => BASE64_STANDARD.encode(self.json(event)),
            Encoding::Awslogs => {
                let mut packed = Vec::new();
                GzEncoder::new(self.json(event).as_bytes(), Default::default())
                    .read_to_end(&mut packed)
                    .expect("it is all in memory");
                format!(r#"{{"awslogs":{{"data":"{}"}}}}"#, BASE64_STANDARD.encode(packed))
            }
        }
    }
}

/// Most messages are an event as it was made, so the queues need not keep their bodies.
impl dlq_drill_sqs::Originals for Workload {
    fn number_of(&self, body: &str) -> Option<EventId> {
        self.as_produced(body)
    }

    fn body(&self, event: EventId) -> Arc<str> {
        self.json(event).into()
    }
}

/// `event` at the JSON pointer `event_at`, with nothing else around it.
pub fn envelop(event_at: &str, event: &str) -> String {
    let steps = event_at.split('/').skip(1).collect::<Vec<_>>();
    steps.into_iter().rev().fold(event.into(), |inner, step| match step {
        "0" => format!("[{inner}]"),
        _ => format!("{{{}:{inner}}}", serde_json::Value::from(json::unescape(step))),
    })
}

/// The part of `json` at `pointer`, through and out of any strings of JSON. Null if there is none.
pub fn part_at(json: &str, pointer: &str) -> String {
    let part =
        Json::parse(json).and_then(|mut whole| whole.edit(pointer, |part| Some(part.clone())));
    let inside = part
        .as_ref()
        .map(Json::opened)
        .filter(|inside| matches!(**inside, Json::Object(_) | Json::List(_)));
    inside.as_deref().or(part.as_ref()).map_or("null".into(), Json::to_text)
}

/// Chooses each fault's events from its window, leaving out those that an earlier fault has taken.
fn choose_poison(spec: &Spec) -> FxHashMap<EventId, Poisoned> {
    let mut chosen = FxHashMap::default();
    for (fault, poison) in spec.poisons() {
        let size = poison.size.map_or(spec.smallest_sink().0.saturating_add(1), |size| size.0);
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
                (ours.ids_in(&ours.id(event)).next(), theirs.ids_in(&ours.id(event)).next()),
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
