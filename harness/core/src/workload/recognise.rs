//! Finding events in bytes. An id alone is not an event: its fields must have come with it.
//!
//! The bus is strict, as a consumer would be: the id must be where the scenario says, and the
//! produced fields unchanged. Fields may be added. Most payloads are the produced body byte for
//! byte, and are recognised without being parsed.
//!
//! When a payload fails, its [`Shape`] is worked out too. Code often wraps an event on purpose, and
//! the finding can then name the setting that would accept it.

use uuid::Uuid;

use super::Workload;
use crate::facts::{EventId, Flaw, Shape};
use crate::faults::PoisonKind;
use crate::json::Json;
use crate::scenario::spec::{Endpoint, Strictness};

/// What an endpoint with a dialect makes of one published event.
#[derive(Debug, PartialEq)]
pub enum Identity {
    /// It delivers this event.
    Event(EventId),
    /// It is JSON, and no whole event is where one should be.
    Flawed(Flaw),
    NotJson,
}

impl Workload {
    /// The events whose ids can be read in `text`, with repeats.
    pub fn ids_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = EventId> + 'a {
        self.ids.find(text.as_bytes())
    }

    /// Which event `payload` delivers to `endpoint`, if it is one and is whole.
    pub fn identify(&self, payload: &str, endpoint: &Endpoint) -> Identity {
        let is_plain = |event: &EventId| {
            endpoint.event_at.is_none()
                && self.template(*event).id_at.as_deref() == Some(endpoint.id_at())
                && !self.is_poison(*event, PoisonKind::Malformed)
        };
        if let Some(event) = self.as_produced(payload).filter(is_plain) {
            return Identity::Event(event);
        }
        let Some(message) = Json::parse(payload) else { return Identity::NotJson };
        let inner = match &endpoint.event_at {
            Some(pointer) => message.at(pointer).map(Json::opened),
            None => Some(std::borrow::Cow::Borrowed(&message)),
        };
        let named = inner
            .as_deref()
            .and_then(|inner| Some((self.named_by(inner.at(endpoint.id_at())?)?, inner)));
        let Some((event, inner)) = named else {
            let found_at = message.locate(&|part| self.named_by(part).is_some());
            return Identity::Flawed(Flaw::NoId { found_at, shape: self.shape(&message, payload) });
        };
        match self.first_change_among(endpoint.unchanged.as_deref(), event, inner) {
            None => Identity::Event(event),
            Some(pointer) => {
                // Settings that move the check help only if the event is whole somewhere else.
                let shape = self.shape(&message, payload).filter(|shape| {
              matches!(shape, Shape::Intact { event_at, .. } if event_at != endpoint.event_at())
          });
                Identity::Flawed(Flaw::Changed { pointer, shape })
            }
        }
    }

    /// What keeps `payload` from delivering `event` to a sink that checks fields. The event may be in
    /// the payload itself, in an element of a list, or on a line of its own.
    pub fn flaw_in(
        &self,
        payload: &[u8],
        event: EventId,
        Strictness { event_at, unchanged }: Strictness,
    ) -> Option<Flaw> {
        let inflated = super::inflate(payload, &mut { super::wrapping::MAX_INFLATED });
        let text = String::from_utf8_lossy(inflated.as_deref().unwrap_or(payload));
        let documents = match Json::parse(&text) {
            Some(Json::List(items)) => items,
            Some(whole) => vec![whole],
            None => text.lines().filter_map(Json::parse).collect(),
        };
        let mut first = None;
        for arrived in documents.iter().filter_map(|document| document.at(event_at)) {
            if self.ids_in(&arrived.to_text()).any(|named| named == event) {
                first =
                    first.or(Some(self.first_change_among(unchanged, event, &arrived.opened())?));
            }
        }
        let has_nothing_to_check = event_at.is_empty() && unchanged.is_some_and(<[_]>::is_empty);
        match first {
            Some(pointer) => Some(Flaw::Changed { pointer, shape: None }),
            None => (!has_nothing_to_check).then_some(Flaw::NoId { found_at: None, shape: None }),
        }
    }

    /// The event whose id `value` is.
    fn named_by(&self, value: &Json) -> Option<EventId> {
        let text = value.as_scalar()?;
        if let Ok(uuid) = Uuid::try_parse(text)
            && let Some(event) = self.ids.event_of(uuid)
        {
            return Some(event);
        }
        // The id may stand inside longer text, which must then be as it was produced.
        let own_field = |event| {
            Some(
                self.produced(event).at(self.template(event).id_at.as_ref()?)?.as_scalar()? == text,
            )
        };
        self.ids_in(text)
            .next()
            .filter(|event| self.id(*event) == text || own_field(*event) == Some(true))
    }

    /// How `message` is laid out, in the terms of the settings that would find the event in it and
    /// still check as much of it as can be checked.
    fn shape(&self, message: &Json, payload: &str) -> Option<Shape> {
        let event = self.ids_in(payload).next()?;
        if matches!(message, Json::List(_)) || self.ids_in(payload).any(|other| other != event) {
            return Some(Shape::Batch);
        }
        let produced = self.produced(event);
        let is_id = |part: &Json| self.named_by(part).is_some();
        let own_id_at = self.template(event).id_at.clone();
        if let Some(id_at) = own_id_at {
            let is_whole = |part: &Json| produced.first_change(Some(&part.opened())).is_none();
            let has_id = |part: &Json| part.opened().at(&id_at).is_some_and(is_id);
            if let Some(event_at) = message.locate(&is_whole) {
                return Some(Shape::Intact { event_at, id_at });
            } else if let Some(event_at) = message.locate(&has_id) {
                return Some(Shape::Altered { event_at, id_at });
            }
        }
        let fields = produced.children().into_iter();
        let kept =
            fields.filter(|(pointer, field)| field.first_change(message.at(pointer)).is_none());
        let kept = kept.map(|(pointer, _)| pointer).collect();
        Some(Shape::Renamed { id_at: message.locate(&is_id)?, kept })
    }

    /// The event that `text` is, byte for byte.
    pub fn as_produced(&self, text: &str) -> Option<EventId> {
        let event = self.ids_in(text).next()?;
        let is_same = if self.is_poison(event, PoisonKind::Malformed) {
            self.json(event) == text
        } else {
            let (id, key, size) = (self.id(event), self.key(event), self.padded_size(event));
            self.template(event).template.renders_as(&id, key, event, size, text)
        };
        is_same.then_some(event)
    }

    /// The event as it was made, to compare an arrival with.
    pub(super) fn produced(&self, event: EventId) -> Json {
        let json = self.json(event);
        // Code may have fixed a malformed event, which lacks only its last brace.
        Json::parse(&json)
            .or_else(|| Json::parse(&format!("{json}}}")))
            .expect("bodies are validated")
    }

    /// A pointer to the first field that had to stay as it was produced, and has not.
    pub(super) fn first_change(&self, event: EventId, arrived: &Json) -> Option<String> {
        self.first_change_among(self.spec.bus().unchanged.as_deref(), event, arrived)
    }

    /// The same for the fields at `pointers`, or with none for all of them.
    fn first_change_among(
        &self,
        pointers: Option<&[String]>,
        event: EventId,
        arrived: &Json,
    ) -> Option<String> {
        let produced = self.produced(event);
        let Some(pointers) = pointers else {
            return produced.first_change(Some(arrived));
        };
        pointers.iter().find_map(|pointer| {
            let rest = produced.at(pointer)?.first_change(arrived.at(pointer))?;
            Some(format!("{pointer}{rest}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::{Value, json};

    use super::super::tests::workload;
    use super::*;

    impl Workload {
        fn at_the_bus(&self, payload: &str) -> Identity {
            self.identify(payload, self.spec.bus())
        }
    }

    fn parsed(workload: &Workload, event: EventId) -> Value {
        serde_json::from_str(&workload.json(event)).unwrap()
    }

    #[test]
    fn a_copy_is_found_through_json_strings_and_base64() {
        let events = workload("events: { count: 3 }");
        let inner = json!({"args": [parsed(&events, 0)], "text": events.json(1)}).to_string();
        let outer = json!({"body": BASE64_STANDARD.encode(inner), "ref": events.id(2).to_string()});
        let found = events.contents(&outer.to_string());
        assert_eq!((&found.whole[..], &found.partial[..]), (&[0, 1][..], &[2][..]));
    }

    #[test]
    fn an_id_is_a_copy_only_when_no_field_need_arrive() {
        for (unchanged, is_copy) in [("[]", true), ("[/seq]", false)] {
            let events =
                workload(&format!("events: {{ count: 1 }}\nbus: {{ unchanged: {unchanged} }}"));
            assert_eq!(
                events.contents(&format!("retry {}", events.id(0))).whole.len(),
                usize::from(is_copy)
            );
        }
    }

    #[test]
    fn the_bus_allows_new_fields_and_names_a_changed_one_or_a_moved_id() {
        let events = workload("events: { count: 2 }");
        let mut body = parsed(&events, 1);
        body["added"] = true.into();
        assert_eq!(events.at_the_bus(&body.to_string()), Identity::Event(1));
        let found_at = Some("/data/id".into());
        assert_eq!(
            events.at_the_bus(&json!({"data": body}).to_string()),
            Identity::Flawed(Flaw::NoId {
                found_at,
                shape: Some(Shape::Intact { event_at: "/data".into(), id_at: "/id".into() })
            })
        );
        body["seq"] = "1".into();
        assert_eq!(
            events.at_the_bus(&body.to_string()),
            Identity::Flawed(Flaw::Changed { pointer: "/seq".into(), shape: None })
        );
    }

    #[test]
    fn a_large_integer_that_went_through_a_float_has_changed() {
        let events = workload(
            r#"events: { count: 1, body: '{"id": "{{id}}", "n": 9007199254740993, "x": 1.0}' }"#,
        );
        let with =
            |n| events.at_the_bus(&format!(r#"{{"id": "{}", "n": {n}, "x": 1}}"#, events.id(0)));
        assert_eq!(with("9007199254740993"), Identity::Event(0));
        assert_eq!(
            with("9007199254740992.0"),
            Identity::Flawed(Flaw::Changed { pointer: "/n".into(), shape: None })
        );
    }

    #[test]
    fn a_malformed_event_is_no_json_to_the_bus_and_still_a_copy_in_a_queue() {
        let events =
            workload("events: { count: 1 }\nfaults: [poison: { count: 1, kind: malformed }]");
        assert_eq!(events.at_the_bus(&events.json(0)), Identity::NotJson);
        assert_eq!(events.contents(&json!({"payload": events.json(0)}).to_string()).whole[..], [0]);
    }

    #[test]
    fn an_id_inside_longer_text_names_its_event_only_as_it_was_produced() {
        let events = workload(
            "events: { count: 1, body: '{\"id\": \"order/{{id}}\"}' }\nbus: { unchanged: [] }",
        );
        let with = |id: String| events.at_the_bus(&json!({"id": id, "added": true}).to_string());
        assert_eq!(with(format!("order/{}", events.id(0))), Identity::Event(0));
        assert_ne!(with(format!("reply/{}", events.id(0))), Identity::Event(0));
    }

    #[test]
    fn an_id_in_plain_text_is_enough_only_for_a_sink_that_checks_nothing() {
        let events = workload("events: { count: 1 }");
        let is_flawed = |event_at, unchanged| {
            let text = format!("got {}", events.id(0));
            events.flaw_in(text.as_bytes(), 0, Strictness { event_at, unchanged }).is_some()
        };
        assert!(!is_flawed("", Some(&[])));
        assert!(is_flawed("", None) && is_flawed("/data", Some(&[])));
    }

    #[test]
    fn an_id_is_found_as_a_bare_number() {
        let events = workload("events: { count: 1, id: integer, body: '{\"id\": {{id}}}' }");
        assert_eq!(
            events.contents(&json!({"wrapped": parsed(&events, 0)}).to_string()).whole[..],
            [0]
        );
    }
}
