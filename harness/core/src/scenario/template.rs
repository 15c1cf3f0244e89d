//! The template of an event's body.
//!
//! A body is JSON text with `{{id}}`, `{{key}}` and `{{seq}}` in it. It is split at the
//! placeholders once, and each event's body is then joined from the parts. Being text throughout,
//! it reaches the pipeline with its numbers and its order of keys exactly as the user wrote them.

use crate::text::quote;
use crate::yaml::problem::suggest;

/// What the padding field adds to a body, besides the padding itself.
const PADDING_OVERHEAD: usize = r#","padding":"""#.len();

/// A `{{ … }}` that is unknown, or one that is needed and missing.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct PlaceholderError {
    pub message: String,
    /// What to write instead.
    pub help: String,
}

impl PlaceholderError {
    pub(super) fn unknown<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        Self { message: format!("unknown placeholder {}", quote(name)), help: suggest(name, known) }
    }
}

/// A stretch of fixed text, or a placeholder.
#[derive(Clone, Debug, PartialEq)]
enum Part {
    Text(String),
    Id,
    Key,
    Seq,
}

/// A body that is known to have a place for the event's id.
#[derive(Clone, Debug)]
pub struct Template(Vec<Part>);

impl Template {
    /// The template in `text`, or what is wrong with it and the fix.
    pub fn parse(text: &str) -> Result<Self, PlaceholderError> {
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some((before, name, after)) = placeholder(rest) {
            parts.push(Part::Text(before.into()));
            parts.push(match name {
                "id" => Part::Id,
                "key" => Part::Key,
                "seq" => Part::Seq,
                _ => {
                    return Err(PlaceholderError::unknown(name, ["id", "key", "seq"]));
                }
            });
            rest = after;
        }
        parts.push(Part::Text(rest.into()));
        if !parts.contains(&Part::Id) {
            let help = r#"a drill follows each event by its id; add `"id": "{{id}}"`"#;
            return Err(PlaceholderError {
                message: "the body has no `{{id}}`".into(),
                help: help.into(),
            });
        }
        Ok(Self(parts))
    }

    /// The template that is `text` with the id in place of `hole`. Braces in it mean nothing.
    pub(super) fn around(text: &str, hole: &str) -> Self {
        let (before, after) = text.split_once(hole).expect("the hole has been made");
        Self(vec![Part::Text(before.into()), Part::Id, Part::Text(after.into())])
    }

    /// About how long a body is.
    pub fn length(&self) -> usize {
        self.0
            .iter()
            .map(|part| {
                if let Part::Text(text) = part {
                    text.len()
                } else {
                    "{{id}}".len() + usize::from(*part != Part::Id)
                }
            })
            .sum()
    }

    /// The body of one event, padded to `size` if there is room for the padding field.
    pub fn render(&self, id: &str, key: u32, seq: u32, size: usize) -> String {
        let mut body = String::with_capacity(size.max(128));
        for part in &self.0 {
            match part {
                Part::Text(text) => body.push_str(text),
                Part::Id => body.push_str(id),
                Part::Key => body.push_str(itoa::Buffer::new().format(key)),
                Part::Seq => body.push_str(itoa::Buffer::new().format(seq)),
            }
        }
        // Bytes can be filled in one go, which text cannot.
        let mut body = body.into_bytes();
        if size >= body.len() + PADDING_OVERHEAD {
            body.pop();
            body.extend(br#","padding":""#);
            body.resize(size - 2, b'x');
            body.extend(br#""}"#);
        } else if size > body.len() {
            body.resize(size, b' ');
        }
        String::from_utf8(body).expect("only ASCII was added or taken away")
    }
}

/// What is before, in and after the first `{{ … }}`.
fn placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("{{")?;
    let (name, after) = rest.split_once("}}")?;
    Some((before, name.trim(), after))
}
