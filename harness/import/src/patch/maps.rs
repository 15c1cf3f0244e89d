//! New entries in maps of YAML or JSON, laid out as their neighbours are.

use indexmap::IndexMap;
use serde_json::{Map, Value as Json};

use super::{ByHand, Edit, Step, by_hand};
use crate::files::Origin;
use crate::value::Value;

fn is_function(value: &Value) -> bool {
    value.entries().any(|(key, _)| key == "Ref" || key.starts_with("Fn::"))
}

/// Sets the entry at the dotted `path` below `map`, and makes the maps on the way. It replaces only
/// if `may_replace`: what is written and has no effect may be turned on elsewhere.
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
        let is_flow = origin.text().ends_with('}')
            && origin
                .text()
                .split_whitespace()
                .find(|word| !word.starts_with('&'))
                .is_some_and(|word| word.starts_with('{'));
        let edit = move |(key, value): (String, Json)| {
            if is_flow {
                in_flow(map, origin, &key, &value)
            } else {
                in_block(map, origin, &key, &value)
            }
        };
        entries.into_iter().filter_map(edit)
    });
    edits.collect()
}

fn line_start(text: &str, at: usize) -> usize {
    text[..at].rfind('\n').map_or(0, |end| end + 1)
}

/// Where the keys of `map` start, leaving out those that `<<` brought in.
fn own_keys(map: &Value, origin: &Origin) -> impl Iterator<Item = usize> {
    map.entries().filter_map(|(_, value)| value.key_at).filter(|at| origin.span.contains(at))
}

fn in_flow(map: &Value, origin: &Origin, key: &str, value: &Json) -> Option<Edit> {
    let text = &origin.file.text;
    let last = own_keys(map, origin).max();
    let indent =
        last.map(|at| &text[line_start(text, at)..at]).filter(|indent| indent.trim().is_empty());
    let spelt = indent.map_or_else(
        || value.to_string(),
        |indent| format!("{value:#}").replace('\n', &format!("\n{indent}")),
    );
    if let Some(old) = map.entry(key) {
        return Some(Edit { span: old.origin.as_ref()?.span.clone(), text: spelt });
    }
    let inside = origin.text().strip_suffix('}')?.trim_end();
    let at = origin.span.start + inside.len();
    let comma = if last.is_none() || inside.ends_with(',') { "" } else { "," };
    let space = indent.map_or(" ".into(), |indent| format!("\n{indent}"));
    Some(Edit { span: at..at, text: format!("{comma}{space}{}: {spelt}", Json::from(key)) })
}

/// The end of the last line that belongs to the entry whose key is at `at`.
fn entry_end(text: &str, at: usize) -> usize {
    let column = at - line_start(text, at);
    let mut end = at;
    let mut start = at;
    for (number, line) in text[at..].split_inclusive('\n').enumerate() {
        let content = line.trim_start_matches(' ');
        let depth = line.len() - content.len();
        if number == 0
            || (!content.trim().is_empty()
                && (depth > column
                    || (depth == column
                        && content.starts_with(['-', ']', '}'])
                        && !content.starts_with("---"))))
        {
            end = start + line.trim_end_matches(['\r', '\n']).len();
        } else if !content.trim().is_empty() && !content.starts_with('#') {
            break;
        }
        start += line.len();
    }
    end
}

fn in_block(map: &Value, origin: &Origin, key: &str, value: &Json) -> Option<Edit> {
    let text = &origin.file.text;
    let last = own_keys(map, origin).max()?;
    let indent = " ".repeat(last - line_start(text, last));
    let entry = block(key, value).replace('\n', &format!("\n{indent}"));
    Some(match map.entry(key).and_then(|old| old.key_at).filter(|at| origin.span.contains(at)) {
        Some(at) => Edit { span: at..entry_end(text, at), text: entry },
        None => {
            let at = entry_end(text, last);
            let gap = if value.get("Type").is_some() && value.get("TargetArn").is_none() {
                "\n"
            } else {
                ""
            };
            Edit { span: at..at, text: format!("{gap}\n{indent}{entry}") }
        }
    })
}

/// `value` on one line, if it is a single value or a function with a short form.
fn inline(value: &Json) -> Option<String> {
    let is_plain = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_alphabetic())
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || ".:-".contains(letter))
            && !text.ends_with(':')
            && Value::from(text).flag().is_none()
    };
    match value {
        Json::String(text) if is_plain(text) => Some(text.clone()),
        Json::Object(map) => match map.iter().next().map(|(key, argument)| (&**key, argument)) {
            Some(("Ref", name)) => Some(format!("!Ref {}", inline(name)?)),
            Some(("Fn::Sub", text @ Json::String(_))) => Some(format!("!Sub {text}")),
            Some(("Fn::GetAtt", Json::Array(parts))) => Some(format!(
                "!GetAtt {}",
                parts.iter().map(inline).collect::<Option<Vec<_>>>()?.join(".")
            )),
            _ => None,
        },
        Json::Array(_) => None,
        _ => Some(value.to_string()),
    }
}

fn block(key: &str, value: &Json) -> String {
    inline(value).map_or_else(
        || format!("{key}:\n  {}", lines(value).replace('\n', "\n  ")),
        |value| format!("{key}: {value}"),
    )
}

fn lines(value: &Json) -> String {
    let lines: Vec<_> = match value {
        Json::Object(map) => map.iter().map(|(key, value)| block(key, value)).collect(),
        _ => value
            .as_array()
            .into_iter()
            .flatten()
            .map(|item| {
                format!("- {}", inline(item).unwrap_or_else(|| lines(item).replace('\n', "\n  ")))
            })
            .collect(),
    };
    lines.join("\n")
}
