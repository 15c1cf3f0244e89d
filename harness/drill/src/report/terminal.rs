//! Outcomes as a test runner prints them. The text has colour codes, which the stream that prints
//! it strips where they are not wanted.
//!
//! A failure is meant to be understood from this text alone: each bound beside its value, then for
//! each cause one event's story and the fix, and last the command that replays it. The user's text
//! goes through [`printable`], so that it cannot send escape sequences to the terminal.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use dlq_drill_core::text::{printable, spell_count};
use dlq_drill_core::time::spell_seconds;

use super::Status;
use crate::{Check, Finding, Moment, Outcome, SinkFates};

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const RED: Style = AnsiColor::Red.on_default().bold();
pub(crate) const GREEN: Style = AnsiColor::Green.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();

/// How many characters are shown of a line that a process printed.
const LONGEST_OUTPUT: usize = 200;

/// The verdict, the name, and the length of the run in scenario time and in wall time.
fn headline(name: &str, outcome: &Outcome) -> String {
    let (style, word) = match Status::of(outcome) {
        Status::Pass | Status::Lesson => (GREEN, "PASS"),
        Status::Inconclusive => (YELLOW, "INCONCLUSIVE"),
        Status::Fail | Status::Error => (RED, "FAIL"),
    };
    let title = if name == outcome.scenario {
        String::new()
    } else {
        format!("  {}", printable(&outcome.scenario))
    };
    let lesson = if outcome.is_lesson() { "fails on purpose; " } else { "" };
    let length = spell_seconds(outcome.duration_s.round().max(outcome.duration_s.min(1.0)));
    let wall = outcome.wall_s;
    format!(
        "{style}{word}{style:#} {BOLD}{}{BOLD:#}{title} {DIM}({lesson}{length} in {wall:.2}s){DIM:#}\n",
        printable(name)
    )
}

/// All that is said of one pass among many.
pub(crate) fn one_line(name: &str, outcome: &Outcome) -> String {
    headline(name, outcome)
}

/// The verdict, and the bounds that say something: those on more than a zero, and those that broke.
pub(crate) fn brief(name: &str, outcome: &Outcome) -> String {
    let is_informative = |check: &&Check| check.actual != Some(0.0) || check.held != Some(true);
    let bounds = outcome
        .checks
        .iter()
        .filter(is_informative)
        .map(|check| format!("{} {} ({})", check.subject(), check.value(), check.bound()));
    let bounds: Vec<String> = bounds.collect();
    let bounds = if bounds.is_empty() {
        String::new()
    } else {
        format!("     {DIM}{}{DIM:#}\n", bounds.join(", "))
    };
    format!(
        "{}     {}\n{bounds}{}",
        headline(name, outcome),
        printable(&outcome.summary),
        notes(outcome)
    )
}

/// The verdict, each bound beside its value, the findings and the way to replay it.
pub(crate) fn full(name: &str, outcome: &Outcome) -> String {
    let mut text = format!("{}     {}\n\n", headline(name, outcome), printable(&outcome.summary));
    let widest = |cell: fn(&Check) -> String| {
        outcome.checks.iter().map(|check| cell(check).chars().count()).max().unwrap_or(0)
    };
    let names = widest(Check::subject);
    let values = widest(Check::value);
    for check in &outcome.checks {
        let is_meant = outcome.should_fail.contains(&check.measure);
        let (style, sign, note) = match (check.held, is_meant) {
            (Some(true), false) => (GREEN, '✓', ""),
            (Some(true), true) => (RED, '✓', ", and should have broken"),
            (Some(false), true) => (YELLOW, '✗', ", broken on purpose"),
            (Some(false), false) => (RED, '✗', ""),
            (None, _) => (YELLOW, '?', ""),
        };
        let measure = check.subject();
        let value = check.value();
        let bound = check.bound();
        let _ = writeln!(
            text,
            "     {style}{sign}{style:#} {measure:names$}  {value:>values$}  {DIM}{bound}{note}{DIM:#}"
        );
    }
    text += &sinks(outcome);
    if !outcome.notes.is_empty() {
        text += &format!("\n{}", notes(outcome));
    }
    for doubt in outcome.doubts.iter().filter(|doubt| !outcome.summary.contains(*doubt)) {
        let _ = writeln!(text, "\n     {YELLOW}doubt:{YELLOW:#} {}", printable(doubt));
    }
    for (index, headings) in outcome.bugs() {
        text += &finding(&outcome.findings[index], &headings, outcome.is_retold(index));
    }
    if let Some(skipped) = outcome.skipped_s.filter(|skipped| *skipped >= 1.0) {
        let skipped = spell_seconds(skipped.round());
        let unseen = if outcome.virtual_clocks.is_empty() {
            ", which the processes' own clocks did not see"
        } else {
            ""
        };
        let _ = writeln!(text, "\n     {DIM}skipped:{DIM:#} {skipped} of idle time{unseen}");
    }
    if let Some(network) = outcome.network {
        let _ = writeln!(text, "\n     {DIM}network:{DIM:#} {network}");
    }
    if let Some(replay) = &outcome.replay {
        let _ = writeln!(text, "\n     {DIM}replay:{DIM:#} {}", printable(replay));
    }
    text
}

fn notes(outcome: &Outcome) -> String {
    outcome
        .notes
        .iter()
        .map(|note| format!("     {DIM}note: {}{DIM:#}\n", printable(note)))
        .collect()
}

/// A row for each sink, if there are several.
fn sinks(outcome: &Outcome) -> String {
    if outcome.sinks.len() < 2 {
        return String::new();
    }
    let width =
        outcome.sinks.keys().map(|name| name.chars().count()).max().unwrap_or(0).max("sink".len());
    let row = |name: &str, cells: [String; 7]| {
        format!(
            "     {:width$}{}\n",
            printable(name),
            cells.map(|cell| format!(" {cell:>10}")).concat()
        )
    };
    let rows = outcome
        .sinks
        .iter()
        .map(|(name, fates)| row(name, fates.row().map(|count| spell_count(count as f64))));
    format!(
        "\n{DIM}{}{DIM:#}{}",
        row("sink", SinkFates::COLUMNS.map(String::from)),
        rows.collect::<String>()
    )
}

/// One bug with its story and its fix. A story that an earlier finding told is only referred to.
fn finding(finding: &Finding, headings: &[String], is_retold: bool) -> String {
    let Finding { cause, fix, yaml, .. } = finding;
    let headings = headings.iter().map(|heading| format!("     {RED}{heading}{RED:#}\n"));
    let mut text = format!("\n{}     {}\n", headings.collect::<String>(), cause.meaning());
    match finding.event.filter(|_| is_retold) {
        Some(event) => text += &format!("       {DIM}event {event}, as above{DIM:#}\n"),
        None => text += &story(&finding.story, 7),
    }
    if !is_retold && !finding.output.is_empty() {
        text += &format!(
            "     {DIM}output around then:{DIM:#}\n{}",
            story(&finding.output.iter().map(shortened).collect::<Vec<_>>(), 7)
        );
    }
    let _ = writeln!(text, "     {GREEN}fix:{GREEN:#} {}", printable(fix));
    let lines = yaml.iter().flat_map(|yaml| yaml.lines());
    text.extend(lines.map(|line| format!("          {BOLD}{}{BOLD:#}\n", printable(line))));
    if let Some(proof) = &finding.proof {
        let _ = writeln!(
            text,
            "          {GREEN}proven:{GREEN:#} with this, {}",
            printable(&proof.summary)
        );
    } else if !finding.set.is_empty() {
        let _ = writeln!(
            text,
            "          {DIM}not tried; `dlq-drill fix` looks for one that works{DIM:#}"
        );
    }
    text
}

/// A log line may hold a whole traceback. The report has all of it.
fn shortened(line: &Moment) -> Moment {
    let what = match line.what.char_indices().nth(LONGEST_OUTPUT) {
        Some((end, _)) => format!("{}…", &line.what[..end]),
        None => line.what.clone(),
    };
    Moment { what, ..*line }
}

/// A line for each moment, with the times aligned on the right.
pub(crate) fn story(story: &[Moment], indent: usize) -> String {
    let width =
        story.iter().map(|moment| spell_seconds(moment.at_s).len()).max().unwrap_or(0) + indent;
    story
        .iter()
        .map(|moment| {
            format!(
                "{DIM}{:>width$}{DIM:#}  {}\n",
                spell_seconds(moment.at_s),
                printable(&moment.what)
            )
        })
        .collect()
}

/// `styled` with its colour codes taken out.
pub(crate) fn plain(styled: &str) -> String {
    anstream::adapter::strip_str(styled).to_string()
}

/// The verdict, each bound beside its value, and the findings.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&plain(&full(&self.scenario, self)))
    }
}
