//! What the filters on a pipeline's way say that its events are like.

use serde_json::Value as Json;

use super::Sketch;
use crate::graph::{Edge, Field, Kind, Relation};
use crate::value::Value;

/// The values that are wanted of each field, the usual one first.
type Fields = Vec<(String, Vec<Json>)>;

/// Values that `condition` of a pattern accepts, one for each of its choices. Null stands for any.
fn accepted(condition: &Json) -> Vec<Json> {
    match condition {
        Json::Array(conditions) => conditions.iter().flat_map(accepted).collect(),
        Json::Object(keys) => Vec::from_iter(keys.iter().next().and_then(|choice| match choice {
            (_, Json::String(text)) if crate::unknown::has_blanks(text) => Some(Json::Null),
            (key, Json::String(text)) if key != "anything-but" => {
                Some(text.replace('*', "x").into())
            }
            (key, value) => (key != "exists" || *value == true).then_some(Json::Null),
        })),
        Json::Null => Vec::new(),
        Json::String(text) if crate::unknown::has_blanks(text) => vec![Json::Null],
        value => vec![value.clone()],
    }
}

/// Adds each field that `pattern` asks for to `fields`, by its way from `at`. DynamoDB's types are no steps.
fn add(pattern: &Json, at: &str, is_typed: bool, fields: &mut Fields) {
    let Json::Object(keys) = pattern else {
        return fields
            .extend(Some((at.into(), accepted(pattern))).filter(|(_, it)| !it.is_empty()));
    };
    for (key, inner) in keys {
        match &**key {
            "$or" => add_any(inner.as_array().into_iter().flatten(), fields, |it, own| {
                add(it, at, is_typed, own)
            }),
            "S" | "N" | "M" | "BOOL" if is_typed => add(inner, at, is_typed, fields),
            _ => add(
                inner,
                &format!("{at}/{}", key.replace('~', "~0").replace('/', "~1")),
                is_typed,
                fields,
            ),
        }
    }
}

/// Adds what `add` finds in each of the `patterns`, of which an event need match only one. The usual event matches the first.
fn add_any<'a>(
    patterns: impl Iterator<Item = &'a Json>,
    fields: &mut Fields,
    add: impl Fn(&Json, &mut Fields),
) {
    let mut all = Fields::new();
    for (number, pattern) in patterns.enumerate() {
        let mut own = Fields::new();
        add(pattern, &mut own);
        for (at, values) in own {
            match all.iter_mut().find(|(known, _)| *known == at) {
                Some((_, known)) => known.extend(values),
                None if number == 0 => all.push((at, values)),
                None => all.push((at, [vec![Json::Null], values].concat())),
            }
        }
    }
    fields.extend(all);
}

fn add_of_rule(pattern: &Json, fields: &mut Fields) {
    for (key, at) in
        [("source", "labels/source"), ("detail-type", "labels/detail_type"), ("detail", "event")]
    {
        add(&pattern[key], at, false, fields);
    }
    add_any(pattern["$or"].as_array().into_iter().flatten(), fields, add_of_rule);
}

fn as_json(pattern: &Value) -> Json {
    if pattern.is_secret() { Json::Null } else { pattern.document().to_json() }
}

/// The key of an object that the notification `edge` tells of.
fn object_key(edge: &Edge) -> String {
    let rules = edge.part.get("Filter.S3Key.Rules");
    let part = |name: &str, key: &str| {
        let rule = rules
            .items()
            .iter()
            .find(|it| it.get("Name").text().is_some_and(|it| it.eq_ignore_ascii_case(name)));
        rule.map_or_else(|| edge.part.get(key), |it| it.get("Value"))
            .public_text()
            .filter(|it| !it.is_empty())
    };
    let [prefix, suffix] = [part("prefix", "FilterPrefix"), part("suffix", "FilterSuffix")];
    format!("{}{{{{id}}}}{}", prefix.unwrap_or_default(), suffix.unwrap_or(".json".into()))
}

impl Sketch {
    /// Whether a mapping's filter may keep some records from the code.
    pub fn is_filtered(&self) -> bool {
        self.edges()
            .any(|it| it.settings.is_on(Field::Filtered) && it.relation != Relation::Notification)
    }

    /// The values that pass the filters, for each field by its way from `event`, `attributes` or `labels`, which are keys of `events`.
    pub fn wanted(&self) -> Fields {
        let mut fields = Vec::new();
        for edge in self.edges() {
            let filters = edge.part.get("FilterCriteria.Filters");
            let patterns: Vec<_> =
                filters.each().iter().map(|it| as_json(&it.get("Pattern"))).collect();
            let is_first = edge.from.key() == self.sources.first();
            add_any(patterns.iter(), &mut fields, |pattern, own| {
                let bodies = [&pattern["body"], &pattern["data"]];
                for part in bodies.into_iter().filter(|it| it.is_object() && is_first) {
                    add(part, "event", false, own);
                }
                for part in [&pattern["dynamodb"]["Keys"], &pattern["dynamodb"]["NewImage"]] {
                    add(part, "event", true, own);
                }
            });
            let is_of_table = self.graph.node(&edge.from).is_some_and(|it| it.kind == Kind::Table);
            if is_first && is_of_table {
                let passes = |name: &str| {
                    let names = patterns.iter().map(|it| accepted(&it["eventName"]));
                    patterns.is_empty()
                        || names.into_iter().any(|it| {
                            it.is_empty() || it.iter().any(|it| it == name || it.is_null())
                        })
                };
                let passing: Vec<_> = [("INSERT", false), ("MODIFY", true)]
                    .into_iter()
                    .filter(|(name, _)| passes(name))
                    .map(|(_, it)| it.into())
                    .collect();
                fields.extend((!passing.is_empty()).then(|| ("labels/updates".into(), passing)));
            }
            let scope = if edge.part.get("FilterPolicyScope").is("MessageBody") {
                "event"
            } else {
                "attributes"
            };
            add(&as_json(&edge.part.get("FilterPolicy")), scope, false, &mut fields);
            if let Some(rule) = self.graph.node(&edge.from).filter(|it| it.kind == Kind::Rule) {
                let pattern = as_json(&rule.resource.get("EventPattern"));
                add_of_rule(&pattern, &mut fields);
            } else if edge.relation == Relation::Notification {
                fields.push(("labels/object_key".into(), vec![object_key(edge).into()]));
            }
        }
        fields
    }
}
