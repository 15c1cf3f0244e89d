//! What an author says of a resource, in a comment like `# dlq-drill: survive 1h` or under `Metadata`.

use std::sync::LazyLock;

use chrono::NaiveDate;
use dlq_drill_core::time::Millis;
use dlq_drill_text::problem::suggest;
use regex::Regex;

use crate::files::{Broken, File, Origin};
use crate::settings::{Day, Outage};
use crate::value::Value;

/// The key under `Metadata`, and with a colon the start of a comment.
pub const KEY: &str = "dlq-drill";
pub const DEAD_LETTERS: &str = "dead-letters";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub file: String,
    pub line: usize,
    pub says: Says,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Says {
    /// The findings of its paths are known, and count for nothing through the day `until`.
    Accept { reason: String, until: Option<NaiveDate> },
    /// Its paths must keep their events through this outage.
    Survive(Millis),
    /// The queue holds dead letters, though nothing in the files sends it any.
    DeadLetters,
    /// What is wrong with the remark, and how to write it.
    Mistake(String),
}

impl Says {
    fn read(text: &str) -> Self {
        static UNTIL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)[,;]?\s*\(?\buntil[\s:=\x22']+(\d[\d/.-]{2,}\d)[\x22')]*[:,]?")
                .expect("the pattern is valid")
        });
        let (word, rest) = text.trim().split_once([' ', ':', '\t']).unwrap_or((text.trim(), ""));
        let read = match &*word.to_lowercase() {
            DEAD_LETTERS => Ok(Self::DeadLetters),
            "survive" => rest.trim().parse().map(|Outage(length)| Self::Survive(length)),
            "accept" => {
                let until = UNTIL.captures(rest).map(|it| it[1].parse().map(|Day(day)| day));
                let reason = UNTIL.replace(rest, "").trim().trim_matches('"').to_string();
                let reason = Some(reason).filter(|it| !["", "true", "false"].contains(&&**it));
                let missing =
                    "an acceptance needs a reason\nwrite it like `accept rebuilt each night`";
                until
                    .transpose()
                    .and_then(|until| Ok(Self::Accept { reason: reason.ok_or(missing)?, until }))
            }
            _ => Err(format!(
                "`{KEY}: {word}` means nothing\n{}",
                suggest(word, ["accept", "survive", DEAD_LETTERS])
            )),
        };
        read.unwrap_or_else(|mistake| Self::Mistake(mistake.replace('\n', "; ")))
    }
}

impl Remark {
    pub fn mistake(&self) -> Option<Broken> {
        let Says::Mistake(cause) = &self.says else { return None };
        Some(Broken { file: self.file.clone(), line: self.line, cause: cause.clone() })
    }
}

/// Every remark in the comments of `file`.
pub fn in_comments(file: &File) -> Vec<Remark> {
    static COMMENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?mRi)(?:^|\s)(#|//|/\*)[ \t]*dlq-drill[ \t]*:(.*?)(?:\*/)?[ \t]*$")
            .expect("the pattern is valid")
    });
    let remark = |found: regex::Captures| {
        let text = found.get(2)?;
        Some(Remark {
            file: file.name.clone(),
            line: file.line(text.start()),
            says: Says::read(text.as_str()),
        })
    };
    let text = if file.may_have_remarks { &*file.text } else { "" };
    COMMENT.captures_iter(text).filter_map(remark).collect()
}

/// The remarks in the comments just above the block or the entry that starts `at`, and inside it.
pub fn around(at: &Origin) -> Vec<Remark> {
    let all = in_comments(&at.file);
    if all.is_empty() {
        return Vec::new();
    }
    let text = |line: usize| at.file.text_of_line(line);
    let depth = |text: &str| text.len() - text.trim_start().len();
    let is_comment =
        |text: &str| ["#", "//", "/*"].iter().any(|it| text.trim_start().starts_with(it));
    // A remark above a resource that is commented out is not about the next.
    let is_code =
        |text: &str| text.ends_with(['{', '}']) || text.contains(" = ") || text.contains("Type:");
    let (own, own_depth) = (at.line(), depth(text(at.line()).unwrap_or_default()));
    let is_above = |line: &usize| {
        text(*line).is_some_and(|it| is_comment(it) && depth(it) <= own_depth && !is_code(it))
    };
    let first = (1..own).rev().take_while(is_above).last().unwrap_or(own);
    // A block of Terraform knows its end. An entry of YAML has what is indented below it.
    let is_inside = |line: &usize| {
        text(*line)
            .is_some_and(|it| it.trim().is_empty() || is_comment(it) || depth(it) > own_depth)
    };
    let is_deeper = |line: &usize| text(*line).is_some_and(|it| depth(it) > own_depth);
    let last = match at.text().ends_with('}') {
        true => at.file.line(at.span.end),
        false => (own + 1..).take_while(is_inside).filter(is_deeper).last().unwrap_or(own),
    };
    all.into_iter().filter(|it| (first..=last).contains(&it.line)).collect()
}

/// The remarks in the comments of a function's `entry`, but for those on one of its `events`.
pub fn apart_from<'a>(entry: &Value, events: impl Iterator<Item = &'a Value>) -> Vec<Remark> {
    let Some(at) = entry.place() else { return Vec::new() };
    let theirs: Vec<_> = events
        .filter_map(Value::place)
        .filter(|it| it.line() != at.line())
        .flat_map(|it| around(&it))
        .collect();
    around(&at).into_iter().filter(|it| !theirs.contains(it)).collect()
}

/// The remarks of an entry of a template's `Resources`, in its comments and its `Metadata`.
pub fn of_entry(entry: &Value) -> Vec<Remark> {
    let written = entry.get("Metadata").get(KEY);
    let text = |value: &Value| value.text().unwrap_or_default();
    let until = written.entry("until").map(|it| format!(" until {}", text(it))).unwrap_or_default();
    let of_key = |(key, value): (&String, &Value)| {
        (
            value.place(),
            format!("{key} {}{}", text(value), if key == "accept" { &until } else { "" }),
        )
    };
    let texts: Vec<_> = match written.as_map() {
        Some(map) => map.iter().filter(|(key, _)| *key != "until").map(of_key).collect(),
        None => written.each().iter().map(|it| (it.place(), text(it))).collect(),
    };
    let remark = |(at, text): (Option<Origin>, String)| {
        at.map(|at| Remark { file: at.file.name.clone(), line: at.line(), says: Says::read(&text) })
    };
    apart_from(entry, entry.get("Properties.Events").entries().map(|(_, it)| it))
        .into_iter()
        .chain(texts.into_iter().filter_map(remark))
        .collect()
}
