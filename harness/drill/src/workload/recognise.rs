//! Finding events in bytes. An id alone is not an event: its fields must have come with it.

use serde_json::Value;
use uuid::Uuid;

use super::Workload;
use crate::fact::{EventId, Flaw};
use crate::scenario::spec::PoisonKind;

/// What the bus makes of one published event.
#[derive(Debug, PartialEq)]
pub(crate) enum Identity {
    Event(EventId),
    Flawed(Flaw),
    NotJson,
}

impl Workload {
    /// The events whose ids can be read in `text`, with repeats.
    pub fn ids_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = EventId> + 'a {
        let bytes = text.as_bytes();
        // A UUID's first hyphen is its ninth character.
        let candidates = memchr::memchr_iter(b'-', bytes)
            .filter_map(|at| bytes.get(at.checked_sub(8)?..at + 28));
        candidates.filter_map(|candidate| self.event_of(Uuid::try_parse_ascii(candidate).ok()?))
    }

    /// Which event `payload` delivers, if it is one and is whole.
    pub fn identify(&self, payload: &str) -> Identity {
        let is_plain = |event: &EventId| {
            self.entries[self.origin(*event).0].id_at.as_deref() == Some(self.spec.bus.id_at())
                && !self.is_poison(*event, PoisonKind::Malformed)
        };
        if let Some(event) = self.as_produced(payload).filter(is_plain) {
            return Identity::Event(event);
        }
        let Ok(value) = serde_json::from_str::<Value>(payload) else { return Identity::NotJson };
        let id = value.pointer(self.spec.bus.id_at()).and_then(Value::as_str);
        let event_of = |id: &str| self.event_of(Uuid::try_parse(id).ok()?);
        let Some(event) = id.and_then(event_of) else {
            return Identity::Flawed(Flaw::NoId {
                found_at: locate(&value, &|id| event_of(id).is_some()),
            });
        };
        match self.first_change(event, &value) {
            None => Identity::Event(event),
            Some(pointer) => Identity::Flawed(Flaw::Changed { pointer }),
        }
    }

    /// The event that `text` is, byte for byte.
    pub(super) fn as_produced(&self, text: &str) -> Option<EventId> {
        self.ids_in(text).next().filter(|event| self.json(*event) == text)
    }

    /// A pointer to the first field that had to stay as it was produced, and has not.
    pub(super) fn first_change(&self, event: EventId, arrived: &Value) -> Option<String> {
        let json = self.json(event);
        // Code may have mended a malformed event, which lacks only its last brace.
        let produced =
            serde_json::from_str(&json).or_else(|_| serde_json::from_str(&format!("{json}}}")));
        let produced: Value = produced.expect("bodies are validated");
        let Some(pointers) = &self.spec.bus.unchanged else {
            return missing(&produced, Some(arrived));
        };
        pointers.iter().find_map(|pointer| {
            missing(produced.pointer(pointer)?, arrived.pointer(pointer))
                .map(|rest| format!("{pointer}{rest}"))
        })
    }
}

/// A pointer to the first string in `value` that `is_id`.
pub(super) fn locate(value: &Value, is_id: &dyn Fn(&str) -> bool) -> Option<String> {
    let below = |step: String, value| locate(value, is_id).map(|rest| step + &rest);
    match value {
        Value::String(text) => is_id(text).then(String::new),
        Value::Array(items) => {
            items.iter().enumerate().find_map(|(index, it)| below(format!("/{index}"), it))
        }
        Value::Object(fields) => fields.iter().find_map(|(key, it)| below(step(key), it)),
        _ => None,
    }
}

fn step(key: &str) -> String {
    format!("/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// A pointer to the first part of `produced` that `arrived` lacks. Objects may have gained fields.
fn missing(produced: &Value, arrived: Option<&Value>) -> Option<String> {
    let is_same = match (produced, arrived) {
        (Value::Object(fields), Some(Value::Object(arrived))) => {
            return fields
                .iter()
                .find_map(|(key, it)| missing(it, arrived.get(key)).map(|rest| step(key) + &rest));
        }
        // 1.0 and 1 are one number, but two integers too large for a float are not.
        (Value::Number(a), Some(Value::Number(b))) if a.is_f64() || b.is_f64() => {
            a == b || a.as_f64() == b.as_f64().filter(|number| number.abs() < 2f64.powi(53))
        }
        _ => arrived == Some(produced),
    };
    (!is_same).then(String::new)
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;

    use super::super::tests::workload;
    use super::*;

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
        assert_eq!(events.identify(&body.to_string()), Identity::Event(1));
        let found_at = Some("/data/id".into());
        assert_eq!(
            events.identify(&json!({"data": body}).to_string()),
            Identity::Flawed(Flaw::NoId { found_at })
        );
        body["seq"] = "1".into();
        assert_eq!(
            events.identify(&body.to_string()),
            Identity::Flawed(Flaw::Changed { pointer: "/seq".into() })
        );
    }

    #[test]
    fn a_large_integer_that_went_through_a_float_has_changed() {
        let events = workload(
            r#"events: { count: 1, body: '{"id": "{{id}}", "n": 9007199254740993, "x": 1.0}' }"#,
        );
        let with =
            |n| events.identify(&format!(r#"{{"id": "{}", "n": {n}, "x": 1}}"#, events.id(0)));
        assert_eq!(with("9007199254740993"), Identity::Event(0));
        assert_eq!(
            with("9007199254740992.0"),
            Identity::Flawed(Flaw::Changed { pointer: "/n".into() })
        );
    }

    #[test]
    fn a_malformed_event_is_no_json_to_the_bus_and_still_a_copy_in_a_queue() {
        let events =
            workload("events: { count: 1 }\nfaults: [poison: { count: 1, kind: malformed }]");
        assert_eq!(events.identify(&events.json(0)), Identity::NotJson);
        assert_eq!(events.contents(&json!({"payload": events.json(0)}).to_string()).whole[..], [0]);
    }
}
