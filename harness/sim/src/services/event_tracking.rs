//! Tracking events into and out of the services: what a payload is a copy of, what it delivers,
//! and what a filter's answer means. Every service asks these, so they agree with each other.

use dlq_drill_core::facts::{Contact, CopyId, Flaw, Pointed, Removal, Sifting};
use dlq_drill_core::faults::PoisonKind;
use dlq_drill_core::pipeline::RouteId;
use dlq_drill_core::workload::Contents;
use serde_json::Value;
use smallvec::smallvec;

use super::common::{Common, Payload};
use super::message::{Carried, Parcel};
use super::prelude::*;

/// How many layers of JSON in strings are searched for an object's key.
const DEEPEST_POINTER: usize = 4;

/// One write that a sink has taken.
pub(crate) struct Arrived<'a> {
    pub events: &'a [EventId],
    /// What a sink that checks fields looks into.
    pub payload: &'a [u8],
    /// The item, the object or the path.
    pub key: &'a str,
    /// What came beside the payload: a query, or a message's attributes as JSON.
    pub labels: &'a str,
    pub how: Write,
}

impl<'a> Arrived<'a> {
    /// One with no labels.
    pub fn new(events: &'a [EventId], payload: &'a [u8], key: &'a str, how: Write) -> Self {
        Self { events, payload, key, labels: "", how }
    }
}

impl ServiceContext<'_> {
    pub(super) fn is_sink(&self, to: Target) -> bool {
        let Common { spec, pipeline, .. } = &*self.common;
        let is_only_unread = || to.is_sqs() && !spec.queues[pipeline.name_of(to)].sink;
        pipeline.routes.is_sink(to) && !is_only_unread()
    }

    /// Whether healthy events go to `to`, in a pipeline whose code may reshape them on the way.
    pub(super) fn is_on_a_route(&self, to: Target) -> bool {
        let routes = &self.common.pipeline.routes;
        self.common.may_reshape
            && (to.node().is_some_and(|node| routes.behind(node).is_some()) || routes.is_sink(to))
    }

    /// What `body` is a copy of, and the events whose ids it has without their fields.
    pub(super) fn read_body(&mut self, body: &str) -> (Carried, Events) {
        let Contents { whole: mut events, mut partial } = self.workload.contents(body);
        if events.is_empty()
            && let Some((events, pointed)) = self.resolve(body)
        {
            partial.retain(|event| !events.contains(event));
            return (Carried { events, pointer: Some(pointed) }, partial);
        }
        if !partial.is_empty() {
            events.extend(
                partial.iter().copied().filter(|event| self.common.reshaped.contains(event)),
            );
            partial.retain(|event| !events.contains(event));
        }
        (Carried { events, pointer: None }, partial)
    }

    /// The events of which `body` is a copy.
    pub fn events_in(&mut self, body: &str) -> Events {
        self.read_body(body).0.events
    }

    /// What `bytes` carry to `to`. Consumers reshape what they pass on, so on a route an id is
    /// enough. A dead letter must hold all that its sender was given.
    pub(super) fn carried_to(&mut self, to: Target, bytes: &[u8]) -> Carried {
        let text = String::from_utf8_lossy(bytes);
        let (mut carried, partial) = self.read_body(&text);
        let is_dead_end = || {
            let pipeline = &self.common.pipeline;
            to.is_sqs()
                && to.place().is_some_and(|it| pipeline.place(it).is_resting())
                && !self.is_sink(to)
        };
        if carried.pointer.is_none() && self.is_on_a_route(to) && !is_dead_end() {
            // Binary, or several documents, which are not searched in a queue.
            let is_opaque = !(text.starts_with('{') && text.trim_end().lines().count() == 1);
            for event in if is_opaque { self.workload.mentioned(bytes) } else { partial } {
                if !carried.events.contains(&event) {
                    carried.events.push(event);
                    self.common.reshaped.insert(event);
                }
            }
        }
        carried
    }

    /// What `message` carries to `to`.
    pub(super) fn carried_by(&mut self, to: Target, message: &Message) -> Carried {
        let mut carried = self.carried_to(to, &message.body);
        if self.is_sink(to) && carried.events.is_empty() && !carried.is_dangling() {
            // An id may be in the path, the key, an attribute or a form, in place of the body.
            let attributes =
                message.attributes.values().filter_map(|value| value.string_value.as_deref());
            let texts = attributes
                .chain(message.key.as_deref())
                .map(str::as_bytes)
                .chain([&message.body[..]]);
            let fields: Vec<String> = texts
                .flat_map(form_urlencoded::parse)
                .flat_map(|(name, value)| [name.into(), value.into()])
                .collect();
            carried.events = self.workload.mentioned(fields.join("\n").as_bytes());
        }
        carried
    }

    /// The events whose ids are anywhere in `bytes`, or else those that they point at.
    pub(super) fn mentioned(&mut self, bytes: &[u8]) -> Events {
        let events = self.workload.mentioned(bytes);
        match str::from_utf8(bytes)
            .ok()
            .filter(|_| events.is_empty())
            .and_then(|body| self.resolve(body))
        {
            Some((pointed, _)) => pointed,
            None => events,
        }
    }

    /// The events that a message delivers. A pointer to no object delivers none, though its key has an id.
    pub(super) fn delivered_by(&mut self, body: &str) -> Events {
        let is_dangling = !self.common.payloads.is_empty() && self.read_body(body).0.is_dangling();
        if is_dangling { Events::new() } else { self.mentioned(body.as_bytes()) }
    }

    /// The events that `body` leads to, if it points into a stream or at an object.
    fn resolve(&mut self, body: &str) -> Option<(Events, Pointed)> {
        let in_stream =
            self.streams.as_mut().and_then(|streams| streams.resolve(body, self.now, self.effects));
        if in_stream.is_some() || self.common.payloads.is_empty() {
            return in_stream;
        }
        let mut strings = Vec::new();
        collect_strings(body.into(), DEEPEST_POINTER, &mut strings);
        let mut found: Option<(Events, Pointed)> = None;
        for key in strings.iter().flat_map(|text| spellings(text)) {
            let payloads = self.common.payloads.get(&key).into_iter().flatten();
            // Where two buckets have the key, the message must say which it means.
            let is_named = |payload: &&Payload| {
                body.contains(&self.common.pipeline.place(payload.bucket).name)
            };
            let named = payloads
                .filter(|payload| !payload.events.is_empty() || is_named(payload))
                .max_by_key(is_named);
            if let Some(payload) = named {
                let pointed = Pointed {
                    place: payload.bucket,
                    expires_at: Millis::MAX,
                    object: Some(payload.number),
                };
                let (events, _) = found.get_or_insert((Events::new(), pointed));
                let new: Events = payload
                    .events
                    .iter()
                    .copied()
                    .filter(|event| !events.contains(event))
                    .collect();
                events.extend(new);
            }
        }
        found
    }

    /// Why a sink would never take `events`, if one of them is poison.
    pub(super) fn poison_among(&self, to: Target, events: &[EventId]) -> Option<Rejection> {
        let is_rejected =
            events.iter().any(|event| self.workload.is_poison(*event, PoisonKind::Rejected));
        (is_rejected && self.is_sink(to)).then(|| Refusal::Rejected.into())
    }

    /// Records that `to` has taken a write, which delivers if it is a sink. Gives the events delivered.
    pub(super) fn deliver(
        &mut self,
        by: Who,
        to: Target,
        Arrived { events, payload, key, labels, how }: Arrived,
    ) -> Events {
        if self.is_parking(to) && !events.is_empty() && self.park(by, to, payload, key, how) {
            return events.into();
        } else if !self.is_sink(to) || events.is_empty() {
            self.note_side_call(by, to, events);
            return Events::new();
        }
        let spec = self.common.spec.clone();
        let strictness = spec.strictness(self.common.pipeline.name_of(to));
        let kind = to.place().and_then(|place| self.common.pipeline.place(place).kind);
        let is_stored = [Some(&TABLE), Some(&BUCKET)].contains(&kind);
        let workload = self.workload;
        let has_own_code = !self.common.pipeline.own_code.is_empty();
        let written = has_own_code.then(|| workload.written(key, payload, labels, is_stored));
        let key = xxhash_rust::xxh3::xxh3_64(key.as_bytes());
        let mut delivered = Events::new();
        for &event in events {
            let flaw: Option<Flaw> =
                strictness.and_then(|strictness| self.workload.flaw_in(payload, event, strictness));
            delivered.extend(flaw.is_none().then_some(event));
            let mark = written.as_ref().map(|written| self.common.shared(written.mark(event)));
            self.record(match flaw {
                Some(flaw) => Fact::Mangled { events: smallvec![event], by, to, flaw },
                None => Fact::Wrote { event, by, to, key, how, mark },
            });
        }
        delivered
    }

    /// Whether `to` is among a relay's `parks_in`.
    pub(super) fn is_parking(&self, to: Target) -> bool {
        !to.is_sqs() && to.place().is_some_and(|it| self.common.pipeline.place(it).is_resting())
    }

    /// Records a copy in such a place, if `payload` holds any event whole.
    fn park(&mut self, by: Who, to: Target, payload: &[u8], key: &str, how: Write) -> bool {
        let Carried { events, pointer } = self.read_body(&String::from_utf8_lossy(payload)).0;
        let Some(place) = to.place().filter(|_| !events.is_empty()) else { return false };
        let copy = CopyId { place, serial: self.common.next_serial() };
        if how == Write::Replaces {
            self.unpark(by, to, key);
            self.common.parked.insert((to, key.into()), copy);
        }
        self.record(Fact::Stored {
            copy,
            events,
            pointer,
            attributes: None,
            by: Some(by),
            visible_at: 0,
            expires_at: None,
        });
        true
    }

    fn unpark(&mut self, by: Who, to: Target, key: &str) {
        if let Some(copy) = self.common.parked.remove(&(to, key.into())) {
            self.record(Fact::Removed { copy, how: Removal::Purged, by: Some(by.actor) });
        }
    }

    /// Records a conditional write of `events` that was refused, if what it met under `key` has
    /// made it out of date: a later event under a key of the same values. That is the same as to be
    /// written and replaced.
    pub(super) fn supersede(
        &mut self,
        by: Who,
        to: Target,
        events: &[EventId],
        key: &str,
        held: &[EventId],
    ) -> bool {
        let is_stale = |event: &EventId| {
            held.iter().any(|other| other > event)
                && self.workload.written(key, b"", "", true).mark(*event).has_own_key
        };
        if events.is_empty() || !events.iter().all(is_stale) {
            return false;
        }
        let key = xxhash_rust::xxh3::xxh3_64(key.as_bytes());
        for &event in events {
            self.record(Fact::Wrote { event, by, to, key, how: Write::Replaces, mark: None });
            self.record(Fact::Unwrote { event, by, to, key, is_replaced: true });
        }
        true
    }

    /// Records that a sink no longer has `events` under `key`.
    pub(super) fn withdraw(
        &mut self,
        by: Who,
        to: Target,
        events: &[EventId],
        key: &str,
        is_replaced: bool,
    ) {
        if self.is_parking(to) {
            self.unpark(by, to, key);
        }
        let key = xxhash_rust::xxh3::xxh3_64(key.as_bytes());
        for &event in if self.is_sink(to) { events } else { &[] } {
            self.record(Fact::Unwrote { event, by, to, key, is_replaced });
        }
    }

    /// Records a write that is neither a delivery nor a copy, if it could explain a loss.
    pub(super) fn note_side_call(&mut self, by: Who, to: Target, events: &[EventId]) {
        if !events.is_empty() || (self.is_on_a_route(to) && !by.is_platform()) {
            let contact = if events.is_empty() { Contact::Unrecognised } else { Contact::Stored };
            self.record(Fact::Called { events: events.into(), by, to, contact, error: None });
        }
    }

    /// Records that a place which passes events on has taken these.
    pub(super) fn relay(&mut self, by: Who, to: PlaceId, events: &[EventId]) {
        match events {
            [] => self.note_side_call(by, Target::Place(to), events),
            _ => self.record(Fact::Relayed { events: events.into(), by, to }),
        }
    }

    /// Records that `to` did not take `events`, or with none whatever the caller was working on.
    pub fn refuse(
        &mut self,
        by: Who,
        to: Target,
        events: &[EventId],
        rejection: &Rejection,
        inside_reply: bool,
    ) {
        let (why, explanation) = (rejection.why, rejection.told());
        self.record(match events {
            [] => Fact::Called {
                events: Events::new(),
                by,
                to,
                contact: Contact::Refused(why),
                error: explanation,
            },
            _ => Fact::Refused {
                events: events.into(),
                by,
                to,
                why,
                inside_reply,
                error: explanation,
            },
        });
    }

    /// Records the refusal of a call that would have delivered nothing by itself.
    pub(super) fn refuse_side_call(&mut self, by: Who, to: Target, events: Events, why: Refusal) {
        // A broken connection undoes what came before on it too, so this is about all that is held.
        let events = if self.is_sink(to) { Events::new() } else { events };
        self.record(Fact::Called { events, by, to, contact: Contact::Refused(why), error: None });
    }

    /// Records what the filter on `route` made of `events`.
    pub fn sift(
        &mut self,
        route: RouteId,
        events: &[EventId],
        is_accepted: bool,
        accepts_as_made: impl Fn(EventId) -> bool,
    ) {
        for &event in events {
            let verdict = match is_accepted {
                true => Sifting::Accepted,
                false if accepts_as_made(event) => Sifting::Spoiled,
                false => Sifting::Rejected,
            };
            self.record(Fact::Sifted { events: smallvec![event], route, verdict });
        }
    }

    /// Makes a copy in `place`, for a forwarder or an asynchronous function to see to.
    pub(super) fn post(
        &mut self,
        by: Who,
        place: PlaceId,
        Carried { events, pointer }: Carried,
        message: Message,
    ) {
        let serial =
            self.common.next_serial() << 32 | u64::from(events.first().copied().unwrap_or(0));
        let copy = CopyId { place, serial };
        self.record(Fact::Stored {
            copy,
            events: events.clone(),
            pointer,
            attributes: None,
            by: Some(by),
            visible_at: 0,
            expires_at: None,
        });
        self.common.post(Parcel { copy, events, message });
    }
}

/// Every string in `value`, and in the JSON that those hold.
fn collect_strings(value: Value, depth: usize, strings: &mut Vec<String>) {
    match value {
        Value::String(text) => match serde_json::from_str(&text) {
            Ok(inner @ (Value::Object(_) | Value::Array(_))) if depth > 0 => {
                collect_strings(inner, depth - 1, strings)
            }
            _ => strings.push(text),
        },
        Value::Array(items) => {
            items.into_iter().for_each(|item| collect_strings(item, depth, strings))
        }
        Value::Object(fields) => {
            fields.into_iter().for_each(|(_, field)| collect_strings(field, depth, strings))
        }
        _ => {}
    }
}

/// The keys that `text` may stand for: itself, what a notification has encoded, or the path of an
/// `s3://` address or of a URL.
fn spellings(text: &str) -> impl Iterator<Item = String> {
    let decoded =
        |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let path = text
        .split_once("://")
        .and_then(|(_, rest)| rest.split('?').next()?.split_once('/'))
        .map(|(_, path)| decoded(path));
    let after_bucket = path.as_ref().and_then(|path| Some(path.split_once('/')?.1.to_string()));
    [text.to_string(), decoded(&text.replace('+', " "))].into_iter().chain(path).chain(after_bucket)
}
