//! A scan in the terminal: its coverage, the worst losses and the next step, and then causes and fixes.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use dlq_drill_core::text::{counted, listed, printable};
use dlq_drill_import::Skipped;
use indexmap::IndexMap;

use super::digest::{self, Group};
use crate::report::terminal::{BOLD, DIM, GREEN, RED};
use crate::rules::{Level, RuleFinding};
use crate::scan::{Scan, Standing};

const WIDTH: usize = 100;
/// Where a row goes on after its verdict.
pub(super) const INDENT: &str = "        ";
/// Without `--verbose`: the rows of losses, of unsure paths and of what was not judged, and the losses that are explained.
const MOST_LOSSES: usize = 8;
const MOST_UNSURE: usize = 3;
const MOST_UNJUDGED: usize = 3;
const MOST_EXPLAINED: usize = 3;
/// So many are named of those that are skipped for one reason.
const MOST_NAMED: usize = 2;

/// The notes on which a verdict rests.
const ASSUMPTIONS: [&str; 4] =
    ["unknown_value", "hop_denied", "no_policy_seen", "no_dead_letter_queue"];

pub(super) fn style(standing: Standing) -> Style {
    match standing {
        Standing::Ok => GREEN,
        Standing::Fail => RED,
        Standing::Unsure => AnsiColor::Yellow.on_default().bold(),
        Standing::Minor | Standing::Accepted => Style::new(),
    }
}

/// `text` in lines that fit, the first after `first` and the others after `rest`. A file's name stays whole.
pub(crate) fn wrapped(text: &str, first: &str, rest: &str) -> String {
    let options = textwrap::Options::new(WIDTH)
        .initial_indent(first)
        .subsequent_indent(rest)
        .break_words(false);
    textwrap::fill(&printable(text), options.word_splitter(textwrap::WordSplitter::NoHyphenation))
        + "\n"
}

/// `out` is the output folder, as the user named it.
pub(crate) fn text(scan: &Scan, out: &std::path::Path, is_verbose: bool) -> String {
    let most = |count| if is_verbose { usize::MAX } else { count };
    let is_clean = scan.findings.iter().all(|it| it.level == Level::Note);
    let headline = if is_clean { GREEN } else { RED };
    let mut text =
        format!("{headline}{}{headline:#}\n", wrapped(&scan.tally(), "", "  ").trim_end());
    text.extend(
        digest::others(scan)
            .map(|it| format!("{DIM}{}{DIM:#}\n", wrapped(&it, "", "  ").trim_end())),
    );

    let (losses, unsure): (Vec<_>, Vec<_>) =
        digest::groups(scan).into_iter().partition(|it| it.standing == Standing::Fail);
    let mut rows = self::rows(&losses, most(MOST_LOSSES), "lose events")
        + &self::rows(&unsure, most(MOST_UNSURE), "are unsure");
    let unjudged = digest::unjudged(scan);
    for (why, findings) in unjudged.iter().take(most(MOST_UNJUDGED)) {
        let names =
            findings.iter().map(|it| name(&it.place.resource, &it.place.at.file, it.place.at.line));
        rows += &wrapped(
            &format!("not judged: {}: {why}", some(names.collect(), is_verbose)),
            "",
            INDENT,
        );
    }
    let hidden: usize = unjudged.iter().skip(most(MOST_UNJUDGED)).map(|(_, it)| it.len()).sum();
    rows.extend(
        (hidden > 0)
            .then(|| format!("{DIM}{INDENT}and {hidden} more that are not judged{DIM:#}\n")),
    );
    text.extend((!rows.is_empty()).then(|| format!("\n{rows}")));
    text.extend(
        digest::next_step(scan)
            .map(|it| format!("\n{}", wrapped(&format!("next: {it}"), "", "      "))),
    );

    text.extend(losses.iter().take(most(MOST_EXPLAINED)).map(explained));
    text.extend(scan.has_code.then(|| super::code::section(scan, out, is_verbose)));
    let notes: Vec<_> = scan
        .findings
        .iter()
        .filter(|it| it.level == Level::Note && it.accepted.is_none())
        .collect();
    if is_verbose {
        text.extend(unsure.iter().flat_map(|it| &it.paths).map(|it| {
            let reasons: String = it.reasons.iter().map(|it| wrapped(it, "  ", "    ")).collect();
            format!("\n{BOLD}{}{BOLD:#}\n{reasons}", printable(&it.title))
        }));
        text += &super::table::table(scan);
        text += &skipped(
            &scan.skipped.iter().filter(|it| it.is_harmless).cloned().collect::<Vec<_>>(),
            true,
        );
        text.extend((!notes.is_empty()).then_some("\n"));
        text.extend(
            notes.iter().map(|it| {
                format!("{DIM}note{DIM:#}: {}: {}\n", it.place.at, printable(&it.message))
            }),
        );
    }
    if !scan.paths.is_empty() {
        let _ = write!(text, "{DIM}");
        text.extend((!scan.has_code).then_some("\nThis judges the settings. Your code may lose what they would keep: `--code` drills it."));
        if !is_verbose {
            let assumed = notes.iter().filter(|it| ASSUMPTIONS.contains(&it.rule)).count();
            let notes = [(assumed, "assumption"), (notes.len() - assumed, "note")]
                .map(|(count, noun)| (count > 0).then(|| counted(count as u64, noun)));
            let all = ["every path with its figures".into()]
                .into_iter()
                .chain(notes.into_iter().flatten());
            let _ = write!(text, "\n`--verbose` prints {}.", listed(all));
        }
        let _ = writeln!(text, "{DIM:#}");
    }
    text
}

/// A row for each of the first `most` groups. One that does not fit has its place and its reason on a second line.
fn rows(groups: &[Group], most: usize, what: &str) -> String {
    let cells = |it: &Group| {
        [
            it.keeps(),
            printable(&it.title()).into(),
            printable(&it.findings[0].place.at.to_string()).into(),
            printable(&it.why()).into(),
        ]
    };
    let shown: Vec<_> = groups.iter().take(most).map(|it| (it.standing, cells(it))).collect();
    let [keeps_width, title_width, place_width, why_width] = [0, 1, 2, 3]
        .map(|column| shown.iter().map(|(_, it)| it[column].chars().count()).max().unwrap_or(0));
    let keeps_width = if keeps_width == 0 { 0 } else { keeps_width + 3 };
    let fits = INDENT.len() + keeps_width + title_width + 3 + place_width + 2 + why_width <= WIDTH;
    let mut text = String::new();
    for (standing, [keeps, title, place, why]) in shown {
        let style = style(standing);
        let _ = write!(text, "{style}{:8}{style:#}{keeps:keeps_width$}", standing.to_string());
        let start = " ".repeat(INDENT.len() + keeps_width);
        text += &match fits {
            true => format!("{title:title_width$}   {place:place_width$}  {why}\n"),
            false => {
                wrapped(&title, &start, &start).trim_start().to_string()
                    + &wrapped(&format!("{place}  {why}"), INDENT, INDENT)
            }
        };
    }
    let hidden: usize = groups.iter().skip(most).map(|it| it.paths.len()).sum();
    text.extend(
        (hidden > 0).then(|| format!("{DIM}{INDENT}and {hidden} more that {what}{DIM:#}\n")),
    );
    text
}

/// A loss's causes, each with its fix.
fn explained(group: &Group) -> String {
    let cause = |error: &&RuleFinding| {
        let other =
            error.related.first().map(|it| format!(" (see {} too)", it.at)).unwrap_or_default();
        let cause = error.cause.as_deref().unwrap_or_default();
        wrapped(&format!("{}: {}: {cause}{other}", error.place.at, error.headline), "  ", "    ")
    };
    let with_fix = |alike: &[&RuleFinding]| {
        let fix =
            wrapped(&format!("fix: {}", alike[0].fix.as_deref().unwrap_or_default()), "  ", "    ");
        format!(
            "{}{}",
            alike.iter().map(cause).collect::<String>(),
            fix.replacen("fix", &format!("{GREEN}fix{GREEN:#}"), 1)
        )
    };
    let words: String =
        group.findings.chunk_by(|one, other| one.fix == other.fix).map(with_fix).collect();
    format!("\n{BOLD}{}{BOLD:#}\n{words}", wrapped(&group.title(), "", "  ").trim_end())
}

fn name(resource: &str, file: &str, line: usize) -> String {
    if resource == file { file.into() } else { format!("{resource} ({file}:{line})") }
}

/// The first of `names`, and how many more there are.
fn some(mut names: Vec<String>, is_verbose: bool) -> String {
    let most = if names.iter().take(MOST_NAMED).map(String::len).sum::<usize>() < WIDTH {
        MOST_NAMED
    } else {
        1
    };
    if names.len() > most && !is_verbose {
        let more = names.split_off(most).len();
        names.push(format!("and {more} more"));
    }
    names.join(", ")
}

/// A line for each reason.
pub(crate) fn skipped(all: &[Skipped], is_verbose: bool) -> String {
    let mut by_reason = IndexMap::<(&str, bool), Vec<String>>::new();
    // A broken file has had its own error.
    for Skipped { file, line, resource, why, is_harmless, .. } in
        all.iter().filter(|it| !it.why.starts_with(&format!("{}:", it.file)))
    {
        by_reason.entry((why, *is_harmless)).or_default().push(name(resource, file, *line));
    }
    let line = |((why, is_harmless), names): ((&str, bool), Vec<String>)| {
        let word = if is_harmless { "skipped" } else { "not judged:" };
        wrapped(&format!("{word} {}: {why}", some(names, is_verbose)), "", INDENT)
    };
    let lines: String = by_reason.into_iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}
