//! From a YAML or JSON file to a [`Value`]. Short forms, like `!Ref`, become CloudFormation's long ones.

use std::path::Path;
use std::sync::Arc;

use dlq_drill_text::{self as tree, Node};

use crate::files::{Broken, File, ReadError, Repository};
use crate::value::{Map, Value};

/// The file at `path`, and its content.
pub fn read(repository: &Repository, path: &Path) -> Result<(Arc<File>, Value), ReadError> {
    let file = repository.read(path)?;
    Ok((file.clone(), parse(&file)?))
}

pub fn parse(file: &Arc<File>) -> Result<Value, Broken> {
    let after_brace = file.text.trim_start().strip_prefix('{');
    let is_json = file.name.ends_with(".json")
        || after_brace.is_some_and(|rest| rest.trim_start().starts_with(['"', '}']));
    let root = if is_json {
        tree::parse::json(&file.text)
    } else {
        tree::parse::lenient(&file.text, long_form)
    };
    let root = root.map_err(|problem| Broken {
        file: file.name.clone(),
        line: problem.mark.map_or(1, |mark| mark.start.line),
        cause: format!("{}; {}", problem.message, problem.help),
    })?;
    value(root, file)
}

fn long_form(tag: &str) -> String {
    if ["Ref", "Condition"].contains(&tag) { tag.into() } else { format!("Fn::{tag}") }
}

fn value(node: Node, file: &Arc<File>) -> Result<Value, Broken> {
    let read = match node.value {
        tree::Value::Empty => Value::default(),
        tree::Value::Text(text) => scalar(&text, node.is_quoted),
        tree::Value::List(items) => {
            let items = items.into_iter().map(|item| value(item, file));
            Value::list(items.collect::<Result<Vec<_>, _>>()?)
        }
        tree::Value::Map(entries) => {
            let mut map = Map::new();
            for (key, item) in entries {
                let mut item = value(item, file)?;
                item.key_at = Some(key.offset);
                // The key `True` is spelt as that value is, so that a lookup by the value finds it.
                map.insert(scalar(&key.text, key.is_quoted).spelt().unwrap_or(key.text), item);
            }
            Value::map(map)
        }
    };
    // A value that is too large or too deep comes out as unknown.
    match read.why_unknown() {
        Some(reason) => Err(file.broken(node.span.start, reason.why)),
        None => Ok(read.at(Some(file.at(node.span)))),
    }
}

/// A number that would be respelt, like an account's with its leading zeros, stays text.
fn scalar(text: &str, is_quoted: bool) -> Value {
    let is_exact = |number: &f64| number.is_finite() && number.to_string() == text;
    match text {
        _ if is_quoted => text.into(),
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => text.parse().ok().filter(is_exact).map_or_else(|| text.into(), Value::from),
    }
}
