//! Outcomes for people and for CI: the terminal, HTML, JUnit, Markdown and the history of facts.
//!
//! Every report but the history is drawn from [`ScenarioResult`]s alone, so it can be made again
//! from stored files with nothing run. [`Folder`] writes those files, and [`Stored`] and
//! [`Searched`] read them back. Names and messages are the user's text, so each format escapes them
//! in its own way.

mod axis;
mod charts;
mod diagram;
mod error;
mod files;
mod folder;
mod history;
mod html;
mod junit;
pub(crate) mod markdown;
mod ownership;
pub(crate) mod scan;
mod searched;
mod stored;
pub(crate) mod terminal;

pub(crate) use error::{NoVerdict, ReadError, WriteError};
pub(crate) use files::{json_line, write_signed};
pub(crate) use folder::Folder;
pub(crate) use searched::{Searched, StoredSearch};
pub(crate) use stored::Stored;

use crate::{Outcome, Verdict};

/// One scenario's part of a run.
#[derive(Clone, Debug)]
pub(crate) struct ScenarioResult {
    /// The folder of its reports, below the output folder.
    pub name: String,
    pub result: Result<Outcome, NoVerdict>,
    /// When it ran, if that was before the latest run into its folder.
    pub earlier: Option<String>,
}

/// How an entry is shown, in the order in which people need to see them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Status {
    Error,
    Fail,
    Inconclusive,
    /// A known-bad design that failed as it should.
    Lesson,
    Pass,
}

impl Status {
    pub fn of(outcome: &Outcome) -> Self {
        match outcome.verdict {
            Verdict::Pass if outcome.is_lesson() => Self::Lesson,
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::Inconclusive => Self::Inconclusive,
        }
    }

    /// A sign and a word, so that colour is never the only signal.
    pub fn label(self) -> &'static str {
        match self {
            Self::Error => "! No verdict",
            Self::Fail => "✗ Fail",
            Self::Inconclusive => "? Inconclusive",
            Self::Lesson => "✓ Fails on purpose",
            Self::Pass => "✓ Pass",
        }
    }
}

impl ScenarioResult {
    pub fn status(&self) -> Status {
        self.result.as_ref().map_or(Status::Error, Status::of)
    }

    /// Whether it passed, if only by failing on purpose.
    pub fn has_passed(&self) -> bool {
        self.status() >= Status::Lesson
    }
}

/// "12 passed (4 by failing on purpose), 1 failed".
pub(crate) fn tally(entries: &[ScenarioResult]) -> String {
    let count = |status| entries.iter().filter(|entry| entry.status() == status).count();
    let lessons = Some(count(Status::Lesson))
        .filter(|lessons| *lessons > 0)
        .map(|lessons| format!(" ({lessons} by failing on purpose)"));
    let passed = format!(
        "{} passed{}",
        count(Status::Pass) + count(Status::Lesson),
        lessons.unwrap_or_default()
    );
    let others = [(Status::Inconclusive, "inconclusive"), (Status::Error, "with no verdict")];
    let others = others
        .into_iter()
        .filter(|(status, _)| count(*status) > 0)
        .map(|(status, word)| format!(", {} {word}", count(status)));
    format!("{passed}, {} failed{}", count(Status::Fail), others.collect::<String>())
}

/// The order of the index and the summary: by what needs attention, and then by name.
fn failures_first(entries: &[ScenarioResult]) -> Vec<&ScenarioResult> {
    let mut sorted: Vec<&ScenarioResult> = entries.iter().collect();
    // Lessons stay beside the fixes that they are to be compared with.
    sorted.sort_by_key(|entry| (entry.status().min(Status::Lesson), &entry.name));
    sorted
}

/// Every report that a stored result can become.
#[cfg(fuzzing)]
pub fn render_for_fuzzing(outcome: Outcome) -> [String; 3] {
    let entries =
        [ScenarioResult { name: "name".into(), result: Ok(outcome.clone()), earlier: None }];
    [html::report(&outcome, &entries[0]), html::index(&entries), junit::render(&entries)]
}
