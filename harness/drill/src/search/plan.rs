//! The events and faults of one run of a search, in a form that can be varied.

use dlq_drill_core::faults::FaultKind;
use dlq_drill_core::scenario::Outline;
use dlq_drill_core::scenario::spec::{Events, Spec};
use dlq_drill_core::time::Millis;

use super::quantity::{Quantity, Unit};
use crate::{Scenario, ScenarioError};

#[derive(Clone, Debug)]
pub(super) enum Value {
    /// YAML that stays as it is.
    Text(String),
    Quantity(Quantity),
}

#[derive(Clone, Debug)]
pub(super) struct Field {
    pub key: String,
    pub value: Value,
    /// Whether shrinking may try to do without it.
    pub is_optional: bool,
}

impl Field {
    pub fn text(key: &str, text: impl ToString) -> Self {
        Self { key: key.into(), value: Value::Text(text.to_string()), is_optional: false }
    }

    pub fn span(key: &str, length: Millis) -> Self {
        Self { key: key.into(), value: Value::Quantity(Unit::Span.of(length)), is_optional: false }
    }

    pub fn count(key: &str, count: u64) -> Self {
        Self { key: key.into(), value: Value::Quantity(Unit::Count.of(count)), is_optional: false }
    }

    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }
}

/// An entry of `events`, or a fault that the search has added.
#[derive(Clone, Debug)]
pub(super) struct EventsOrFault {
    /// None for events.
    pub kind: Option<FaultKind>,
    pub fields: Vec<Field>,
}

impl EventsOrFault {
    /// The same events, by `count` and `for` however they were given.
    fn events((events, written): (&Events, &Vec<(String, String)>)) -> Self {
        let by_rate = events.rate.map(|rate| rate.time_for(events.total()).as_millis() as Millis);
        let times =
            [("for", events.length.map(|length| length.0).or(by_rate)), ("at", Some(events.at.0))];
        let times = times.into_iter().filter_map(|(key, time)| {
            Some(Field::span(key, time.filter(|time| *time > 0)?).optional())
        });
        let others =
            written.iter().filter(|(key, _)| !["count", "rate", "for", "at"].contains(&&**key));
        let fields = [Field::count("count", events.total())].into_iter().chain(times);
        Self {
            kind: None,
            fields: fields.chain(others.map(|(key, value)| Field::text(key, value))).collect(),
        }
    }

    fn yaml(&self) -> String {
        let pair = |Field { key, value, .. }: &Field| match value {
            Value::Text(text) => format!("{key}: {text}"),
            Value::Quantity(quantity) => format!("{key}: {quantity}"),
        };
        let map = format!("{{ {} }}", self.fields.iter().map(pair).collect::<Vec<_>>().join(", "));
        self.kind.map_or(map.clone(), |kind| format!("{}: {map}", <&str>::from(kind)))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// The file's own faults, as YAML.
    pub written: Vec<String>,
    pub entries: Vec<EventsOrFault>,
}

impl Plan {
    /// The scenario with nothing added.
    pub fn new(spec: &Spec, outline: &Outline) -> Self {
        let entries = spec.events.iter().zip(&outline.events).map(EventsOrFault::events).collect();
        Self { written: outline.faults.clone(), entries }
    }

    pub fn without_added_faults(&self) -> Self {
        let entries = self.entries.iter().filter(|entry| entry.kind.is_none()).cloned().collect();
        Self { written: self.written.clone(), entries }
    }

    /// Each fault as YAML.
    pub fn faults(&self) -> Vec<String> {
        let added =
            self.entries.iter().filter(|entry| entry.kind.is_some()).map(EventsOrFault::yaml);
        self.written.iter().cloned().chain(added).collect()
    }

    pub fn scenario(&self, outline: &Outline) -> Result<Scenario, ScenarioError> {
        let events =
            self.entries.iter().filter(|entry| entry.kind.is_none()).map(EventsOrFault::yaml);
        outline.variant(&events.collect::<Vec<_>>(), &self.faults())
    }
}
