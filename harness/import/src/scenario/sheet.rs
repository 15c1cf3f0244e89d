//! The lines of a scenario's places and actors. A template's names become names that a scenario
//! allows, and any other text of its is quoted or kept to one line of comment.

use std::collections::HashSet;

use dlq_drill_core::text::printable;
use dlq_drill_core::time::spell;

use crate::graph::{Field, Settings, State};
use crate::path::range;

/// In the order in which they are written.
const SECTIONS: [&str; 9] = [
    "event_buses",
    "topics",
    "buckets",
    "tables",
    "streams",
    "queues",
    "firehoses",
    "endpoints",
    "relay",
];

/// Lines that belong together, indented from their own left edge.
#[derive(Clone, Default)]
pub(super) struct Lines(Vec<(String, String)>);

#[derive(Default)]
pub(super) struct Sheet {
    sections: [Lines; SECTIONS.len()],
    taken: HashSet<String>,
}

pub(super) fn quoted(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(letter))
        }
        _ => letter.into(),
    };
    serde_json::Value::from(text).to_string().chars().map(escaped).collect()
}

/// `id` in letters, digits, hyphens and underscores, without Terraform's types.
pub(super) fn plain(id: &str) -> String {
    let words = id.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let words: Vec<_> = words
        .filter(|word| !word.is_empty() && *word != "module" && !word.starts_with("aws_"))
        .collect();
    let name = words.join("-");
    let name = name[name.len().saturating_sub(56)..].trim_start_matches('-');
    if name.is_empty() || name.eq_ignore_ascii_case("null") {
        "unnamed".into()
    } else {
        name.into()
    }
}

impl Lines {
    pub fn line(&mut self, text: impl Into<String>, comment: impl ToString) {
        self.0.push((text.into(), comment.to_string()));
    }

    /// `key` with `inner` under it.
    pub fn nest(&mut self, key: &str, comment: impl ToString, inner: Lines) {
        self.line(format!("{key}:{}", if inner.0.is_empty() { " {}" } else { "" }), comment);
        self.0.extend(inner.0.into_iter().map(|(text, comment)| (format!("  {text}"), comment)));
    }

    /// `inner` as an entry of a list.
    pub fn item(&mut self, inner: Lines) {
        let lines = inner.0.into_iter().enumerate();
        self.0.extend(lines.map(|(index, (text, comment))| {
            (format!("{} {text}", if index == 0 { '-' } else { ' ' }), comment)
        }));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A line for each of `keys` that has a value. One that is unknown gets the kindest that it could have.
    pub fn settings(&mut self, settings: &Settings, is_of_stream: bool, keys: &[(&str, Field)]) {
        for (key, field) in keys {
            let Some(setting) = settings.0.get(field) else { continue };
            let kindest =
                || range(*field, is_of_stream).map(|([kindest, _], _)| kindest).unwrap_or_default();
            let (state, comment) = match (&setting.state, settings.origin(*field)) {
                (State::Unknown(gap), _) => (kindest(), format!("unknown: {gap}")),
                (State::Uncertain, _) => (kindest(), "AWS does not publish its default".into()),
                (State::Flag(false), None) => continue,
                (state, Some(origin)) => (state.clone(), origin.to_string()),
                (state, None) => (
                    state.clone(),
                    if setting.is_default { "the default" } else { "not from the files" }.into(),
                ),
            };
            match state {
                State::Flag(flag) => self.line(format!("{key}: {flag}"), comment),
                State::Number(seconds) if field.to_string().ends_with("_s") => {
                    self.line(format!("{key}: {}", spell(seconds.saturating_mul(1000))), comment)
                }
                State::Number(number) => self.line(format!("{key}: {number}"), comment),
                _ => {}
            }
        }
    }
}

impl Sheet {
    /// A name like `wanted` that nothing else has.
    pub fn name(&mut self, wanted: &str) -> String {
        let stem = plain(wanted);
        let is_reserved = |name: &str| ["bus", "sqs", "producer"].contains(&&*name.to_lowercase());
        let mut names =
            [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
        names
            .find(|name| !is_reserved(name) && self.taken.insert(name.to_lowercase()))
            .expect("numbers do not run out")
    }

    pub fn section(&mut self, name: &str) -> &mut Lines {
        &mut self.sections[SECTIONS
            .iter()
            .position(|section| *section == name)
            .expect("it is one of the sections")]
    }

    pub fn text(&self) -> String {
        let mut all = Lines::default();
        for (name, lines) in
            SECTIONS.iter().zip(&self.sections).filter(|(_, lines)| !lines.is_empty())
        {
            all.nest(name, "", lines.clone());
        }
        let line = |(text, comment): &(String, String)| match &**comment {
            "" => format!("{text}\n"),
            _ => format!(
                "{text:<34}  # {}\n",
                printable(comment).replace(['\u{2028}', '\u{2029}', '\u{feff}'], " ")
            ),
        };
        all.0.iter().map(line).collect()
    }
}
