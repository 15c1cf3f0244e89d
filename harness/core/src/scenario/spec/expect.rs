//! Bounds on measures.
//!
//! A scenario with no `expect` still expects something: nothing lost or left behind, and few
//! duplicates. A bound in the file replaces the default for its own measure and no other.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use strum::{EnumMessage, IntoEnumIterator};

use indexmap::IndexMap;

use super::Spec;
use crate::facts::Measure;
use crate::units::{Amount, Name, Share};

/// The bounds that a scenario writes.
#[derive(Clone, Debug, Default)]
pub struct Expect {
    /// On the drill as a whole.
    pub overall: IndexMap<Measure, Bound>,
    /// On one sink each, beside those.
    pub sinks: IndexMap<Name, IndexMap<Measure, Bound>>,
}

impl<'de> Deserialize<'de> for Expect {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

/// A key of `expect`.
struct MeasureOrSinks(Option<Measure>);

impl<'de> Deserialize<'de> for MeasureOrSinks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.as_str() {
            "sinks" => Ok(Self(None)),
            key => Measure::deserialize(de::value::StrDeserializer::new(key)).map(Some).map(Self),
        }
    }
}

impl<'de> Visitor<'de> for Expect {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("bounds")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(MeasureOrSinks(key)) = map.next_key()? {
            match key {
                Some(measure) => drop(self.overall.insert(measure, map.next_value()?)),
                None => self.sinks = map.next_value()?,
            }
        }
        Ok(self)
    }
}

/// What `expect` says of one measure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    /// Lifts a default.
    Any,
    /// A bare value.
    AtMost(Amount),
    Between(Range),
}

/// The least and the most that a measure may be, both included.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Range {
    /// The least that is allowed.
    pub min: Option<Amount>,
    /// The most that is allowed.
    pub max: Option<Amount>,
}

impl Bound {
    /// The bound that holds unless the scenario gives another.
    pub fn default_for(measure: Measure) -> Self {
        use Measure::*;
        match measure {
            Lost | AgedOut | Stuck | HealthyParked | Unexpected | Exits | Stripped | Filtered
            | Undeleted => Self::AtMost(Amount::Count(0)),
            Duplicates => Self::AtMost(Amount::Share(Share::percent(1))),
            _ => Self::Any,
        }
    }

    /// None if any value will do.
    pub fn range(self) -> Option<Range> {
        match self {
            Self::Any => None,
            Self::AtMost(max) => Some(Range { min: None, max: Some(max) }),
            Self::Between(range) => Some(range),
        }
    }
}

impl Spec {
    /// Every bound in force, the defaults included, in the order of the measures.
    pub fn bounds(&self) -> impl Iterator<Item = (Measure, Range)> {
        let is_chain = self.is_chain();
        Measure::iter().filter_map(move |measure| {
            // A known-bad design lists the bounds that break, and may well leave messages behind as it fails.
            let is_unlisted = !self.should_fail.is_empty() && !self.should_fail.contains(&measure);
            let is_moot = (measure == Measure::Filtered && is_chain)
                || (measure == Measure::Undeleted && is_unlisted);
            let default = if is_moot { Bound::Any } else { Bound::default_for(measure) };
            Some((measure, self.expect.overall.get(&measure).unwrap_or(&default).range()?))
        })
    }

    /// Every bound on one sink, with that sink's name.
    pub fn sink_bounds(&self) -> impl Iterator<Item = (&Name, Measure, Range)> {
        self.expect.sinks.iter().flat_map(|(sink, bounds)| {
            bounds.iter().filter_map(move |(measure, bound)| Some((sink, *measure, bound.range()?)))
        })
    }
}

impl<'de> Deserialize<'de> for Bound {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(BoundVisitor)
    }
}

/// Tells a bare value from a range. An untagged enum would lose each form's own error message.
struct BoundVisitor;

impl<'de> Visitor<'de> for BoundVisitor {
    type Value = Bound;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a bound")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Bound, E> {
        match text.trim() {
            any if any.eq_ignore_ascii_case("any") => Ok(Bound::Any),
            amount => amount.parse().map(Bound::AtMost).map_err(E::custom),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Bound, A::Error> {
        Range::deserialize(de::value::MapAccessDeserializer::new(map)).map(Bound::Between)
    }
}

/// Lists each measure as a key, so that an editor can complete it and show what it means.
pub(super) fn schema(generator: &mut SchemaGenerator) -> Schema {
    let forms = [generator.subschema_for::<Amount>(), generator.subschema_for::<Range>()];
    let property = |measure: Measure| {
        let schema =
            serde_json::json!({"description": measure.get_documentation(), "anyOf": forms});
        (measure.to_string(), schema)
    };
    let of_a_sink: serde_json::Map<_, _> =
        Measure::iter().filter(|measure| measure.can_bound_a_sink()).map(property).collect();
    let sinks = serde_json::json!({
        "description": "Bounds on one sink each, by its name.",
        "type": "object",
        "additionalProperties": {"type": "object", "properties": of_a_sink, "additionalProperties": false},
    });
    let properties: serde_json::Map<_, _> =
        Measure::iter().map(property).chain([("sinks".into(), sinks)]).collect();
    json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
}
