//! Bounds on measures.
//!
//! A scenario with no `expect` still expects something: nothing lost or left behind, and few
//! duplicates. A bound in the file replaces the default for its own measure and no other.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use strum::{EnumMessage, IntoEnumIterator};

use super::Spec;
use crate::facts::Measure;
use crate::units::{Amount, Share};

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
    pub min: Option<Amount>,
    pub max: Option<Amount>,
}

impl Bound {
    /// The bound that holds unless the scenario gives another.
    pub fn default_for(measure: Measure) -> Self {
        use Measure::*;
        match measure {
            Lost | AgedOut | Stuck | HealthyParked | Unexpected | Exits | Stripped => {
                Self::AtMost(Amount::Count(0))
            }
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
        Measure::iter().filter_map(|measure| {
            let default = Bound::default_for(measure);
            Some((measure, self.expect.get(&measure).unwrap_or(&default).range()?))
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
    let properties: serde_json::Map<_, _> = Measure::iter().map(property).collect();
    json_schema!({"type": "object", "properties": properties, "additionalProperties": false})
}
