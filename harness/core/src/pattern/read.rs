//! From a pattern as it is written to one that can be matched.

use serde_json::Value;

use super::{Comparison, Field, Pattern, Test};
use crate::text::quote;
use crate::yaml::problem::suggest;

const OPERATORS: [&str; 8] = [
    "prefix",
    "suffix",
    "equals-ignore-case",
    "wildcard",
    "anything-but",
    "numeric",
    "cidr",
    "exists",
];

/// Why AWS would refuse a pattern. It displays as what is wrong and then, on a new line, the fix.
#[derive(Debug, thiserror::Error)]
#[error("{message}\n{help}")]
pub struct PatternError {
    message: String,
    help: String,
}

fn refuse<T>(message: impl Into<String>, help: impl Into<String>) -> Result<T, PatternError> {
    Err(PatternError { message: message.into(), help: help.into() })
}

impl Pattern {
    pub fn read(written: &Value) -> Result<Self, PatternError> {
        let Some(fields) = written.as_object().filter(|fields| !fields.is_empty()) else {
            return refuse(
                "a pattern is a map that names at least one field",
                "write it like { tier: [gold] }",
            );
        };
        let mut pattern = Self::default();
        for (key, value) in fields {
            let field = match value {
                Value::Array(items) if key == "$or" => {
                    if items.len() < 2 {
                        return refuse(
                            "`$or` needs two patterns or more",
                            "add another, or remove `$or`",
                        );
                    }
                    pattern.alternatives =
                        items.iter().map(Self::read).collect::<Result<_, _>>()?;
                    continue;
                }
                Value::Array(items) if !items.is_empty() => {
                    Field::AnyOf(items.iter().map(test).collect::<Result<_, _>>()?)
                }
                Value::Object(_) => Field::Nested(Self::read(value)?),
                _ => {
                    let example = if value.is_array() { "gold".into() } else { value.to_string() };
                    return refuse(
                        format!("{} needs a list of the values that match", quote(key)),
                        format!("write it like [{example}]"),
                    );
                }
            };
            let mut steps = key.rsplit('.');
            let innermost = (steps.next().unwrap_or_default().to_string(), field);
            pattern.fields.push(steps.fold(innermost, |inner, step| {
                (step.into(), Field::Nested(Self { fields: vec![inner], alternatives: Vec::new() }))
            }));
        }
        Ok(pattern)
    }
}

fn test(written: &Value) -> Result<Test, PatternError> {
    match written {
        Value::Array(_) => {
            refuse("a list of values cannot hold a list", "remove the inner brackets")
        }
        Value::Object(_) => {
            let (operator, operand) = only_entry(written)?;
            operation(operator, operand)
        }
        scalar => Ok(Test::Equals(scalar.clone())),
    }
}

fn only_entry(written: &Value) -> Result<(&str, &Value), PatternError> {
    match written
        .as_object()
        .filter(|entries| entries.len() == 1)
        .and_then(|entries| entries.iter().next())
    {
        Some((key, value)) => Ok((key, value)),
        None => refuse("an operator stands alone in its map", "write it like [{ prefix: eu- }]"),
    }
}

fn operation(operator: &str, operand: &Value) -> Result<Test, PatternError> {
    let wrong = |example: &str| {
        refuse(
            format!("`{operator}` cannot take {}", quote(&operand.to_string())),
            format!("write it like {{ {operator}: {example} }}"),
        )
    };
    let text = |parts: Vec<String>, ignores_case| Ok(Test::Text { parts, ignores_case });
    let at_an_end = |part: String| {
        if operator == "prefix" { vec![part, String::new()] } else { vec![String::new(), part] }
    };
    match (operator, operand) {
        ("prefix" | "suffix", Value::String(part)) => text(at_an_end(part.clone()), false),
        ("prefix" | "suffix", Value::Object(_)) => match only_entry(operand)? {
            ("equals-ignore-case", Value::String(part)) => {
                text(at_an_end(part.to_lowercase()), true)
            }
            _ => wrong("{ equals-ignore-case: eu- }"),
        },
        ("equals-ignore-case", Value::String(whole)) => text(vec![whole.to_lowercase()], true),
        ("wildcard", Value::String(wildcard)) => text(wildcard_parts(wildcard)?, false),
        ("prefix" | "suffix" | "equals-ignore-case" | "wildcard", _) => wrong("\"some text\""),
        ("anything-but", _) => exceptions(operand).map(Test::AnythingBut),
        ("numeric", _) => operand
            .as_array()
            .and_then(|terms| range(terms))
            .map_or_else(|| wrong(r#"[">", 0, "<=", 5]"#), Ok),
        ("cidr", _) => match operand.as_str().and_then(|block| block.parse().ok()) {
            Some(block) => Ok(Test::Cidr(block)),
            None => wrong("10.0.0.0/24"),
        },
        ("exists", Value::Bool(is_wanted)) => Ok(Test::Exists(*is_wanted)),
        ("exists", _) => wrong("true"),
        _ => refuse(format!("unknown operator {}", quote(operator)), suggest(operator, OPERATORS)),
    }
}

/// What `anything-but` leaves out: values, or one operator on one or several texts.
fn exceptions(operand: &Value) -> Result<Vec<Test>, PatternError> {
    let wrong = || {
        refuse(
            format!("`anything-but` cannot take {}", quote(&operand.to_string())),
            "give it texts or numbers, or `prefix`, `suffix`, `wildcard` or `equals-ignore-case` with texts",
        )
    };
    let (operator, values) = match operand {
        Value::Object(_) => {
            only_entry(operand).map(|(operator, values)| (Some(operator), values))?
        }
        _ => (None, operand),
    };
    let values = values.as_array().map_or(std::slice::from_ref(values), Vec::as_slice);
    let exception = |value: &Value| match (operator, value) {
        (None, Value::String(_) | Value::Number(_)) => Ok(Test::Equals(value.clone())),
        (Some("prefix" | "suffix"), Value::String(text)) if text.is_empty() => wrong(),
        (Some(operator), Value::String(_)) if OPERATORS[..4].contains(&operator) => {
            operation(operator, value)
        }
        _ => wrong(),
    };
    if values.is_empty() {
        wrong().map(|test| vec![test])
    } else {
        values.iter().map(exception).collect()
    }
}

/// One comparison, or a lower bound and then an upper one.
fn range(terms: &[Value]) -> Option<Test> {
    let bound = |sign: &Value, number: &Value, allowed: &str| {
        let holds: Comparison =
            match sign.as_str().filter(|sign| sign.starts_with(|first| allowed.contains(first)))? {
                "=" => f64::eq,
                "<" => f64::lt,
                "<=" => f64::le,
                ">" => f64::gt,
                ">=" => f64::ge,
                _ => return None,
            };
        Some((holds, number.as_f64()?))
    };
    let bounds = match terms {
        [sign, number] => vec![bound(sign, number, "=<>")?],
        [above, low, below, high] if low.as_f64() < high.as_f64() => {
            vec![bound(above, low, ">")?, bound(below, high, "<")?]
        }
        _ => return None,
    };
    Some(Test::Numeric(bounds))
}

/// The text between the stars.
fn wildcard_parts(wildcard: &str) -> Result<Vec<String>, PatternError> {
    let mut parts = Vec::new();
    let mut part = String::new();
    let mut letters = wildcard.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '*' if part.is_empty() && !parts.is_empty() => {
                return refuse("a wildcard cannot have two stars in a row", "write one");
            }
            '*' => parts.push(std::mem::take(&mut part)),
            '\\' => match letters.next() {
                Some(escaped @ ('*' | '\\')) => part.push(escaped),
                _ => {
                    return refuse(
                        "in a wildcard, a backslash can escape only a star or a backslash",
                        "double it",
                    );
                }
            },
            _ => part.push(letter),
        }
    }
    parts.push(part);
    Ok(parts)
}
