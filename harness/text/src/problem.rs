//! A mistake in a file: where it is, what is wrong, and what to write instead.
//!
//! Parsing, typing and validation all report a `Problem`, and it is shown as a compiler would
//! show it, with the line quoted and underlined. The help is not optional, so no error can be added
//! without saying what to do about it.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::words::quote;

/// A point in a source. Positions sort in reading order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// From 1.
    pub line: usize,
    /// In characters, from 0.
    pub column: usize,
}

impl Position {
    pub const FIRST: Self = Self { line: 1, column: 0 };

    /// Where `text` ends, if it starts here.
    pub fn after(self, text: &str) -> Self {
        let breaks = text.matches(['\n', '\r']).count() - text.matches("\r\n").count();
        let last = text.rsplit(['\n', '\r']).next().unwrap_or_default().chars().count();
        Self {
            line: self.line + breaks,
            column: if breaks == 0 { self.column + last } else { last },
        }
    }
}

/// A stretch of a source, which an error underlines.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mark {
    /// 0 is the file, and each `--set` follows.
    pub source: usize,
    pub start: Position,
    pub end: Position,
}

impl Mark {
    pub fn start(source: usize) -> Self {
        Self::point(source, Position::FIRST)
    }

    pub fn point(source: usize, at: Position) -> Self {
        Self { source, start: at, end: at }
    }
}

/// Text that a mark can point into: the file, or one setting from the command line.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
}

/// One mistake.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// None for a mistake of the file as a whole, or until the node that it came from adds its own.
    pub mark: Option<Mark>,
    pub message: String,
    pub help: String,
}

impl Problem {
    pub fn new(mark: Mark, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::unplaced(message, help).or_at(mark)
    }

    pub fn unplaced(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { mark: None, message: message.into(), help: help.into() }
    }

    /// Places it at `mark`, unless it has a place already.
    pub fn or_at(self, mark: Mark) -> Self {
        Self { mark: self.mark.or(Some(mark)), ..self }
    }

    /// The message, with its line quoted and the offending text underlined.
    pub fn render(&self, sources: &[Source], level: Level<'static>, renderer: &Renderer) -> String {
        let message = self.message.replace('\n', " ");
        let help = crate::words::printable(&self.help);
        let title = level.primary_title(message);
        let help = Level::HELP.message(&*help);
        let Some(mark) = self.mark else {
            let place = annotate_snippets::Origin::path(&sources[0].name);
            return renderer.render(&[title.element(place).element(help)]);
        };
        let Source { name, text } = &sources[mark.source];
        // A parser may stop on the line after the last.
        let number = mark.start.line.clamp(1, text.lines().count().max(1));
        let line = text.lines().nth(number - 1).unwrap_or_default();
        let byte = |position: Position| {
            let offset =
                line.char_indices().nth(position.column).filter(|_| position.line == number);
            offset.map_or(line.len(), |(offset, _)| offset)
        };
        let span = byte(mark.start)..byte(mark.end).max(byte(mark.start));
        let snippet = Snippet::source(line).line_start(number).path(name);
        renderer.render(&[title
            .element(snippet.annotation(AnnotationKind::Primary.span(span)))
            .element(help)])
    }
}

/// "did you mean" if `word` is near one of `choices`, and otherwise all of them.
pub fn suggest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<&str> = choices.into_iter().collect();
    let word: String = word.to_lowercase().chars().take(80).collect();
    let nearness = |choice: &str| {
        let choice = choice.to_lowercase();
        let is_part =
            word.len().min(choice.len()) > 3 && (choice.contains(&word) || word.contains(&choice));
        strsim::normalized_damerau_levenshtein(&word, &choice).max(if is_part { 0.6 } else { 0.0 })
    };
    let nearest = choices.iter().rev().max_by(|a, b| nearness(a).total_cmp(&nearness(b)));
    match nearest {
        None => "the scenario has none; add one".into(),
        Some(choice) if nearness(choice) >= 0.6 => format!("did you mean `{choice}`?"),
        Some(_) => format!("the choices are {}", choices.join(", ")),
    }
}

impl serde::de::Error for Problem {
    /// A value's own parser puts its help on a second line.
    fn custom<T: fmt::Display>(message: T) -> Self {
        let text = message.to_string();
        let (message, help) = text.rsplit_once('\n').unwrap_or((&text, "see docs/scenarios.md"));
        Self::unplaced(message, help)
    }

    fn unknown_variant(word: &str, choices: &'static [&'static str]) -> Self {
        Self::unplaced(
            format!("unknown word {}", quote(word)),
            suggest(word, choices.iter().copied()),
        )
    }

    fn unknown_field(key: &str, choices: &'static [&'static str]) -> Self {
        let help = match key.split_once(':') {
            Some((key, value)) => format!("put a space after the colon: `{key}: {value}`"),
            None if key.starts_with(|first: char| first.is_ascii_digit()) => {
                "a comma ends a value here; write numbers like 12000 and 1.5".into()
            }
            None => suggest(key, choices.iter().copied()),
        };
        Self::unplaced(format!("unknown key {}", quote(key)), help)
    }

    fn missing_field(key: &'static str) -> Self {
        Self::unplaced(format!("`{key}` is missing"), format!("add `{key}: …` here"))
    }
}
