//! New entries in the maps of a YAML or JSON template, with CloudFormation's short forms in YAML.

use dlq_drill_text::{edit, write};
use indexmap::IndexMap;
use serde_json::{Map, Value as Json};

use super::{ByHand, Edit, Step, by_hand};
use crate::files::Origin;
use crate::value::Value;

fn is_function(value: &Value) -> bool {
    value.entries().any(|(key, _)| key == "Ref" || key.starts_with("Fn::"))
}

/// Sets the entry at the dotted `path` below `map`, and makes the maps on the way. An entry that is
/// there already is replaced only if `may_replace`, since a condition that turns it off in this
/// deployment may turn it on in another.
pub(super) fn put(map: &Value, path: &str, value: Json, may_replace: bool) -> Result<Step, ByHand> {
    if map.as_map().is_none() || is_function(map) {
        return by_hand("it is written in a short form, or by an expression");
    }
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    match map.entry(key).filter(|old| !old.is_null()) {
        Some(inner) if !rest.is_empty() => put(inner, rest, value, may_replace),
        Some(_) if !may_replace => {
            by_hand(&format!("it has a {key} that is turned off, or that has that name"))
        }
        _ => {
            let value = rest
                .rsplit('.')
                .filter(|key| !key.is_empty())
                .fold(value, |inner, key| Json::from_iter([(key, inner)]));
            Ok(Step::Put { map: map.clone(), key: key.into(), value })
        }
    }
}

fn merge(under: &mut Json, over: &Json) {
    match (under, over) {
        (Json::Object(under), Json::Object(over)) => over
            .iter()
            .for_each(|(key, value)| merge(under.entry(key).or_insert(Json::Null), value)),
        (Json::Array(under), Json::Array(over)) => under
            .extend(over.iter().filter(|item| !under.contains(item)).cloned().collect::<Vec<_>>()),
        (under, over) => *under = over.clone(),
    }
}

/// The edits for each [`Step::Put`] of one file. Steps that put the same key in a map are merged.
pub(super) fn edits(steps: &[&Step]) -> Vec<Edit> {
    let mut maps = IndexMap::<_, (&Value, &Origin, Map<String, Json>)>::new();
    for step in steps {
        if let Step::Put { map, key, value } = step
            && let Some(origin) = &map.origin
        {
            let (.., entries) = maps.entry(origin.span.start).or_insert((map, origin, Map::new()));
            merge(entries.entry(key).or_insert(Json::Null), value);
        }
    }
    // Where a map and one inside it end together, the inner one's entries come first.
    maps.sort_by(|one, _, other, _| other.cmp(one));
    let edits = maps.into_values().flat_map(|(map, origin, entries)| {
        entries.into_iter().filter_map(move |(key, value)| entry_edit(map, origin, &key, &value))
    });
    edits.collect()
}

/// Writes `key: value` into `map`: as JSON between braces, and as YAML in block style.
fn entry_edit(map: &Value, origin: &Origin, key: &str, value: &Json) -> Option<Edit> {
    let text = &origin.file.text;
    // An entry that `<<` brought in is written elsewhere.
    let own_key = |value: &Value| value.key_at.filter(|at| origin.span.contains(at));
    let last = map.entries().filter_map(|(_, value)| own_key(value)).max();
    if !edit::is_in_brackets(origin.text()) {
        let entry = write::entry(key, value, one_line);
        if let Some(at) = map.entry(key).and_then(own_key) {
            return Some(edit::replace_entry(text, at, &entry));
        }
        let mut added = edit::add_below(text, last?, &entry);
        // A blank line sets a new resource apart. SAM's `DeadLetterQueue` has a `Type` too.
        if value.get("Type").is_some() && value.get("TargetArn").is_none() {
            added.text.insert(0, '\n');
        }
        return Some(added);
    }
    let indent = last.map(|at| edit::line_before(text, at)).filter(|it| it.trim().is_empty());
    let json = match indent {
        Some(indent) => format!("{value:#}").replace('\n', &format!("\n{indent}")),
        None => value.to_string(),
    };
    if let Some(old) = map.entry(key) {
        return Some(Edit::new(old.origin.as_ref()?.span.clone(), json));
    }
    let end = origin.span.start + origin.text().strip_suffix('}')?.trim_end().len();
    Some(edit::add_in_brackets(text, end, indent, &format!("{}: {json}", Json::from(key))))
}

/// `value` on one line, if it is a single value or a function with a short form.
fn one_line(value: &Json) -> Option<String> {
    let is_plain = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || ".:-".contains(letter))
            && !text.ends_with(':')
            && Value::from(text).flag().is_none()
    };
    match value {
        Json::String(text) if is_plain(text) => Some(text.clone()),
        Json::Object(map) => match map.iter().next().map(|(key, argument)| (&**key, argument)) {
            Some(("Ref", name)) => Some(format!("!Ref {}", one_line(name)?)),
            Some(("Fn::Sub", text @ Json::String(_))) => Some(format!("!Sub {text}")),
            Some(("Fn::GetAtt", Json::Array(parts))) => Some(format!(
                "!GetAtt {}",
                parts.iter().map(one_line).collect::<Option<Vec<_>>>()?.join(".")
            )),
            _ => None,
        },
        Json::Array(_) => None,
        _ => Some(value.to_string()),
    }
}
