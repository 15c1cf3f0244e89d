//! The events and faults of one run of a search, in a form that can be varied.
//!
//! A typed scenario cannot be written back as text, and text is awkward to shrink. A plan lies
//! between the two: each entry is a list of keys, whose values are either numbers with a unit,
//! which shrinking may change, or YAML that it leaves alone.

use dlq_drill_core::faults::FaultKind;
use dlq_drill_core::scenario::Outline;
use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::spec::{Events, Spec};
use dlq_drill_core::time::Millis;
use dlq_drill_core::yaml::write::{Mapping, Yaml, inline, scalar};

use crate::ScenarioError;
use crate::quantity::{Quantity, Unit};

/// The value of one key.
#[derive(Clone, Debug)]
pub(super) enum Value {
    /// YAML that stays as it is.
    Fixed(Yaml),
    /// A number that shrinking may lower or round.
    Quantity(Quantity),
}

/// One key of an entry, with its value.
#[derive(Clone, Debug)]
pub(super) struct Field {
    pub key: String,
    pub value: Value,
    /// Whether shrinking may try to do without it.
    pub is_optional: bool,
}

impl Field {
    pub fn text(key: &str, text: &str) -> Self {
        Self::fixed(key, scalar(text))
    }

    fn fixed(key: &str, value: Yaml) -> Self {
        Self { key: key.into(), value: Value::Fixed(value), is_optional: false }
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
    fn events(events: &Events, written: &Mapping) -> Self {
        let by_rate = events.rate.map(|rate| rate.time_for(events.total()).as_millis() as Millis);
        Self::timed(
            written,
            events.total(),
            events.length.map(|length| length.0).or(by_rate),
            events.at.0,
        )
    }

    /// So many events like those that are `written`, all made at one time.
    pub fn burst(written: &Mapping, count: u64, at: Millis) -> Self {
        Self::timed(written, count, None, at)
    }

    fn timed(written: &Mapping, count: u64, length: Option<Millis>, at: Millis) -> Self {
        let times = [("for", length), ("at", Some(at))];
        let times = times.into_iter().filter_map(|(key, time)| {
            Some(Field::span(key, time.filter(|time| *time > 0)?).optional())
        });
        let others = written
            .iter()
            .filter_map(|(key, value)| Some(Field::fixed(key.as_str()?, value.clone())))
            .filter(|field| !["count", "rate", "for", "at"].contains(&&*field.key));
        let fields = [Field::count("count", count)].into_iter().chain(times);
        Self { kind: None, fields: fields.chain(others).collect() }
    }

    pub fn is_fault(&self) -> bool {
        self.kind.is_some()
    }

    fn to_yaml(&self) -> Yaml {
        let pair = |field: &Field| {
            let value = match &field.value {
                Value::Fixed(value) => value.clone(),
                Value::Quantity(quantity) => scalar(&quantity.to_string()),
            };
            (field.key.as_str().into(), value)
        };
        let keys = Yaml::Mapping(self.fields.iter().map(pair).collect());
        match self.kind {
            Some(kind) => Mapping::from_iter([(<&str>::from(kind).into(), keys)]).into(),
            None => keys,
        }
    }
}

/// All that differs between the runs of a search.
#[derive(Clone, Debug)]
pub(super) struct Plan {
    /// The file's own faults, as YAML.
    pub written: Vec<Yaml>,
    /// The entries of `events`, and then the added faults.
    pub entries: Vec<EventsOrFault>,
}

impl Plan {
    /// The scenario with nothing added.
    pub fn new(spec: &Spec, outline: &Outline) -> Self {
        let entries = spec
            .events
            .iter()
            .zip(&outline.events)
            .map(|(events, written)| EventsOrFault::events(events, written))
            .collect();
        Self { written: outline.faults.clone(), entries }
    }

    /// The control for a shrunk plan: if this fails too, the added faults are not the reason.
    pub fn without_added_faults(&self) -> Self {
        let entries = self.entries.iter().filter(|entry| !entry.is_fault()).cloned().collect();
        Self { written: self.written.clone(), entries }
    }

    /// Each fault on one line, as a scenario's list of faults could have it.
    pub fn fault_lines(&self) -> Vec<String> {
        let kinds = self.faults().into_iter().filter_map(|fault| match fault {
            Yaml::Mapping(kind) => Some(kind),
            _ => None,
        });
        kinds
            .flatten()
            .map(|(kind, keys)| format!("{}: {}", inline(&kind), inline(&keys)))
            .collect()
    }

    fn faults(&self) -> Vec<Yaml> {
        let added =
            self.entries.iter().filter(|entry| entry.is_fault()).map(EventsOrFault::to_yaml);
        self.written.iter().cloned().chain(added).collect()
    }

    /// Writes the plan out and reads it back. It fails if shrinking has made something invalid.
    pub fn scenario(&self, outline: &Outline) -> Result<Scenario, ScenarioError> {
        let events =
            self.entries.iter().filter(|entry| !entry.is_fault()).map(EventsOrFault::to_yaml);
        outline.variant(events.collect(), self.faults())
    }
}
