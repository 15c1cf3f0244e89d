//! The pattern language of EventBridge, which SNS, Lambda and Pipes use for their filters too.
//!
//! A pattern has the shape of the events that it matches. Every field that it names must match, and
//! the list at each leaf holds alternatives. `read` compiles one, and refuses what AWS refuses.

mod read;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::net::IpAddr;

use ipnet::IpNet;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

/// A compiled pattern. The default one matches everything.
#[derive(Clone, Debug, Default)]
pub struct Pattern {
    fields: Vec<(String, Field)>,
    /// From `$or`. If there are any, one of them must match too.
    alternatives: Vec<Pattern>,
}

#[derive(Clone, Debug)]
enum Field {
    Nested(Pattern),
    AnyOf(Vec<Test>),
}

/// One alternative at a leaf.
#[derive(Clone, Debug)]
enum Test {
    Equals(Value),
    /// Stretches of text with anything between them: a prefix, a suffix or a wildcard.
    Text {
        parts: Vec<String>,
        ignores_case: bool,
    },
    Numeric(Vec<(Comparison, f64)>),
    Cidr(IpNet),
    Exists(bool),
    /// SNS's `exists: true`, which wants a value that is neither null nor empty.
    Filled,

    AnythingBut(Vec<Test>),
}

type Comparison = fn(&f64, &f64) -> bool;

impl Pattern {
    pub fn matches(&self, event: &Value) -> bool {
        self.matches_at(Some(event))
    }

    /// Makes it mean what it does to SNS.
    fn adapt_to_sns(&mut self) {
        self.alternatives.iter_mut().for_each(Self::adapt_to_sns);
        for (_, field) in &mut self.fields {
            match field {
                Field::Nested(pattern) => pattern.adapt_to_sns(),
                Field::AnyOf(tests) => tests
                    .iter_mut()
                    .filter(|test| matches!(test, Test::Exists(true)))
                    .for_each(|test| *test = Test::Filled),
            }
        }
    }

    /// Reads the filter of a subscription.
    pub(crate) fn for_sns<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Self>, D::Error> {
        let mut pattern = Option::<Self>::deserialize(deserializer)?;
        pattern.iter_mut().for_each(Self::adapt_to_sns);
        Ok(pattern)
    }

    /// The fields that it names at its top level.
    pub fn keys(&self) -> Vec<&str> {
        let own = self.fields.iter().map(|(key, _)| key.as_str());
        own.chain(self.alternatives.iter().flat_map(Self::keys)).collect()
    }

    /// How many keys it has at its top, of which `$or` is one.
    pub fn width(&self) -> usize {
        self.fields.len() + usize::from(!self.alternatives.is_empty())
    }

    /// Its complexity, as SNS reckons that.
    pub fn combinations(&self) -> u64 {
        self.combinations_at(1)
    }

    fn combinations_at(&self, depth: u64) -> u64 {
        let own = self.fields.iter().map(|(_, field)| match field {
            Field::Nested(pattern) => pattern.combinations_at(depth + 1),
            Field::AnyOf(tests) => tests.len() as u64 * depth,
        });
        let alternatives = self.alternatives.iter().map(|other| other.combinations_at(depth));
        own.fold(alternatives.fold(0, u64::saturating_add).max(1), u64::saturating_mul)
    }

    /// Whether it looks inside any field, as a filter on SNS's attributes may not.
    pub fn is_nested(&self) -> bool {
        self.fields.iter().any(|(_, field)| matches!(field, Field::Nested(_)))
            || self.alternatives.iter().any(Self::is_nested)
    }

    /// In a list, one element must match all of it.
    fn matches_at(&self, value: Option<&Value>) -> bool {
        if let Some(Value::Array(items)) = value
            && !items.is_empty()
        {
            return items.iter().any(|item| self.matches_at(Some(item)));
        }
        self.fields.iter().all(|(key, field)| field.matches_in(value, key))
            && (self.alternatives.is_empty()
                || self.alternatives.iter().any(|other| other.matches_at(value)))
    }
}

impl Field {
    /// Whether the field `key` of `parent` matches. To AWS, `a.b` and `b` inside `a` are one field.
    fn matches_in(&self, parent: Option<&Value>, key: &str) -> bool {
        let own = parent.and_then(|parent| parent.get(key));
        if own.is_none()
            && let Some(Value::Object(fields)) = parent
        {
            let inside = |(name, value): (&String, &Value)| {
                Some((name.strip_prefix(key)?.strip_prefix('.')?.to_string(), value.clone()))
            };
            let dotted: serde_json::Map<_, _> = fields.iter().filter_map(inside).collect();
            if !dotted.is_empty() {
                return self.matches(Some(&dotted.into()));
            }
        }
        self.matches(own)
    }

    fn matches(&self, value: Option<&Value>) -> bool {
        let tests = match self {
            Self::Nested(pattern) => return pattern.matches_at(value),
            Self::AnyOf(tests) => tests,
        };
        let mut leaves = Vec::new();
        collect_leaves(value, &mut leaves);
        tests.iter().any(|test| match test {
            Test::Exists(is_wanted) => leaves.is_empty() != *is_wanted,
            _ => leaves.iter().any(|leaf| test.passes(leaf)),
        })
    }
}

/// Only scalars can be tested, so an object or an empty list does not even exist.
fn collect_leaves<'a>(value: Option<&'a Value>, leaves: &mut Vec<&'a Value>) {
    match value {
        None | Some(Value::Object(_)) => {}
        Some(Value::Array(items)) => {
            items.iter().for_each(|item| collect_leaves(Some(item), leaves))
        }
        Some(leaf) => leaves.push(leaf),
    }
}

impl Test {
    fn passes(&self, leaf: &Value) -> bool {
        match self {
            Self::Equals(Value::Number(number)) => leaf.as_f64() == number.as_f64(),
            Self::Equals(value) => leaf == value,
            Self::Text { parts, ignores_case: true } => {
                leaf.as_str().is_some_and(|text| has_parts(&text.to_lowercase(), parts))
            }
            Self::Text { parts, .. } => leaf.as_str().is_some_and(|text| has_parts(text, parts)),
            Self::Numeric(bounds) => leaf
                .as_f64()
                .is_some_and(|number| bounds.iter().all(|(holds, bound)| holds(&number, bound))),
            Self::Cidr(block) => {
                let address = leaf.as_str().and_then(|text| text.parse::<IpAddr>().ok());
                address.is_some_and(|address| block.contains(&address))
            }
            Self::Exists(is_wanted) => *is_wanted,
            Self::Filled => !leaf.is_null() && leaf != "",
            Self::AnythingBut(tests) => !tests.iter().any(|test| test.passes(leaf)),
        }
    }
}

/// Whether `text` starts with the first of `parts`, ends with the last, and has the rest in between.
fn has_parts(text: &str, parts: &[String]) -> bool {
    let [first, middle @ .., last] = parts else { return parts.iter().eq([text]) };
    let rest = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    let rest = rest
        .and_then(|rest| middle.iter().try_fold(rest, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some()
}

impl<'de> Deserialize<'de> for Pattern {
    /// Templates often hold a pattern as a string of JSON, so that is taken too.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = crate::yaml::as_json(deserializer)?;
        let inside = written.as_str().and_then(|text| serde_json::from_str(text).ok());
        Self::read(&inside.unwrap_or(written)).map_err(D::Error::custom)
    }
}

impl JsonSchema for Pattern {
    fn schema_name() -> Cow<'static, str> {
        "Pattern".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"description": "An EventBridge pattern, like { tier: [gold] }.", "type": ["object", "string"]})
    }
}
