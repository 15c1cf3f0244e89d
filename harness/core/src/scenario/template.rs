//! The template of an event's body.
//!
//! A body is JSON text with `{{id}}`, `{{key}}` and `{{seq}}` in it. It is split at the
//! placeholders once, and each event's body is then joined from the parts. Being text throughout,
//! it reaches the pipeline with its numbers and its order of keys exactly as the user wrote them.

use crate::text::quote;
use crate::yaml::problem::suggest;

/// What the padding field adds to a body, besides the padding itself.
const PADDING_OVERHEAD: usize = r#","padding":"""#.len();
const PADDING: &str = match str::from_utf8(&[b'x'; 4096]) {
    Ok(text) => text,
    Err(_) => unreachable!(),
};
const SPACES: &str = "            ";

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
        self.spell_out(id, key, seq, size, |piece| body.push_str(piece));
        body
    }

    /// Whether `body` is what [`Template::render`] would give.
    pub fn renders_as(&self, id: &str, key: u32, seq: u32, size: usize, body: &str) -> bool {
        let mut rest = Some(body);
        self.spell_out(id, key, seq, size, |piece| {
            rest = rest.and_then(|it| it.strip_prefix(piece))
        });
        rest == Some("")
    }

    /// Gives `take` the body, piece by piece.
    fn spell_out(&self, id: &str, key: u32, seq: u32, size: usize, mut take: impl FnMut(&str)) {
        let (mut key_digits, mut seq_digits) = (itoa::Buffer::new(), itoa::Buffer::new());
        let (key, seq) = (key_digits.format(key), seq_digits.format(seq));
        let mut pieces = self.0.iter().map(|part| match part {
            Part::Text(text) => text,
            Part::Id => id,
            Part::Key => key,
            Part::Seq => seq,
        });
        let room = size.saturating_sub(pieces.clone().map(str::len).sum());
        let (filler, mut missing, end) = match room.checked_sub(PADDING_OVERHEAD) {
            Some(padding) => {
                let last = pieces.next_back().unwrap_or_default();
                pieces.for_each(&mut take);
                // The padding field goes before the object's closing brace.
                take(last.strip_suffix(|_| true).unwrap_or_default());
                take(r#","padding":""#);
                (PADDING, padding, r#""}"#)
            }
            None => {
                pieces.for_each(&mut take);
                (SPACES, room, "")
            }
        };
        while missing > 0 {
            let length = missing.min(filler.len());
            take(&filler[..length]);
            missing -= length;
        }
        take(end);
    }
}

/// What is before, in and after the first `{{ … }}`.
fn placeholder(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once("{{")?;
    let (name, after) = rest.split_once("}}")?;
    Some((before, name.trim(), after))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_body_is_known_for_what_it_is_and_no_other_text_is(
            size in prop_oneof![0..60_usize, 0..10_000_usize], at: prop::sample::Index, seq: u32,
        ) {
            let template = Template::parse(r#"{"id":"{{id}}","n":{{seq}}}"#).unwrap();
            let body = template.render("a", 0, seq, size);
            prop_assert_eq!(body.len(), size.max(15 + seq.to_string().len()));
            prop_assert_eq!(&serde_json::from_str::<serde_json::Value>(&body).unwrap()["n"], seq);
            let is_it = |text: &str| template.renders_as("a", 0, seq, size, text);
            prop_assert!(is_it(&body));
            let (before, after) = body.split_at(at.index(body.len()));
            for other in [before.into(), format!("{before}?{}", &after[1..]), format!("{body} ")] {
                prop_assert!(!is_it(&other), "{}", other);
            }
        }
    }
}
