//! A scan in the terminal: a row for each path, then each loss with its cause and its fix.

use std::collections::BTreeSet;
use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use dlq_drill_core::text::{counted, listed, printable};
use dlq_drill_core::time::spell;
use dlq_drill_import::Skipped;
use dlq_drill_import::graph::Obstacle;
use dlq_drill_import::path::Shape;
use indexmap::IndexMap;

use super::{cells, standing};
use crate::Verdict;
use crate::report::Status;
use crate::report::terminal::{BOLD, DIM, GREEN, RED};
use crate::rules::{Level, RuleFinding};
use crate::scan::Scan;

/// A longer name pushes its own row out, and no other.
const WIDEST_PATH: usize = 100;
/// So many are named of those that are skipped for one reason.
const MOST_NAMED: usize = 3;
/// The notes on which a verdict rests, which are always printed.
const ASSUMPTIONS: [&str; 4] =
    ["unknown_value", "hop_denied", "no_policy_seen", "no_dead_letter_queue"];
/// What the `poison` column may say.
const FATES: [(&str, &str); 4] = [
    ("parked", "put aside whole, for someone to redrive"),
    ("stuck", "still where it came from, which will not keep it for ever"),
    ("aged out", "removed by a retention period or a maximum age"),
    ("lost", "dropped, with no copy left"),
];

pub(crate) fn text(scan: &Scan, is_verbose: bool) -> String {
    let mut text = table(scan);
    // Paths that share a function share its loss and its fix.
    let mut losses = IndexMap::<String, Vec<String>>::new();
    for (index, judged) in scan.paths.iter().enumerate() {
        let errors: Vec<_> =
            scan.findings_of(index).filter(|finding| finding.level == Level::Error).collect();
        if errors.is_empty() {
            continue;
        }
        let cause = |error: &&RuleFinding| {
            let other =
                error.related.first().map(|it| format!(" (see {} too)", it.at)).unwrap_or_default();
            let cause = format!(
                "{}: {}: {}{other}",
                error.place.at,
                error.headline,
                error.cause.as_deref().unwrap_or_default()
            );
            format!("  {}\n", printable(&cause))
        };
        let with_fix = |alike: &[&RuleFinding]| {
            let fix = printable(alike[0].fix.as_deref().unwrap_or_default());
            format!("{}  {GREEN}fix{GREEN:#}: {fix}\n", alike.iter().map(cause).collect::<String>())
        };
        let words = errors.chunk_by(|one, other| one.fix == other.fix).map(with_fix).collect();
        losses.entry(words).or_default().push(printable(&judged.path.title()).into());
    }
    for (words, titles) in losses {
        let _ = write!(text, "\n{BOLD}{}{BOLD:#}\n{words}", titles.join("\n"));
    }
    text += &open_hops(scan);
    text += &skipped(&scan.skipped, is_verbose);
    let notes: Vec<_> = scan
        .findings
        .iter()
        .filter(|finding| finding.level == Level::Note && !finding.accepted)
        .collect();
    let shown: Vec<_> =
        notes.iter().filter(|note| is_verbose || ASSUMPTIONS.contains(&note.rule)).collect();
    if !notes.is_empty() {
        text += "\n";
    }
    for note in &shown {
        let _ = writeln!(text, "{DIM}note{DIM:#}: {}: {}", note.place.at, printable(&note.message));
    }
    if notes.len() > shown.len() {
        let _ = writeln!(
            text,
            "{DIM}{} of advice; `--verbose` prints all{DIM:#}",
            counted((notes.len() - shown.len()) as u64, "note")
        );
    }
    text
}

/// A line for each key, role or policy that unsure paths turn on.
fn open_hops(scan: &Scan) -> String {
    let mut by_name = IndexMap::<&str, (&Obstacle, BTreeSet<usize>)>::new();
    let unsure =
        (0..scan.paths.len()).filter(|index| standing(scan, *index).0 == Status::Inconclusive);
    for (index, obstacle) in
        unsure.flat_map(|index| scan.paths[index].path.hops.open.iter().map(move |it| (index, it)))
    {
        by_name
            .entry(obstacle.turns_on().unwrap_or_default())
            .or_insert((obstacle, BTreeSet::new()))
            .1
            .insert(index);
    }
    let line = |(name, (obstacle, paths)): (&str, (&Obstacle, BTreeSet<usize>))| {
        let line = format!(
            "`{name}` decides {}: {}",
            counted(paths.len() as u64, "path"),
            obstacle.doubt()
        );
        format!("{}\n", printable(&line))
    };
    let lines: String = by_name.into_iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}

/// What a path's row says after its verdict.
fn why(scan: &Scan, index: usize) -> String {
    let judged = &scan.paths[index];
    let open: BTreeSet<_> = judged
        .path
        .hops
        .open
        .iter()
        .filter_map(Obstacle::turns_on)
        .map(|it| format!("`{it}`"))
        .collect();
    let is_only_open = judged.verdict == Verdict::Inconclusive
        && judged.by_settings != Verdict::Inconclusive
        && !open.is_empty();
    match (scan.findings_of(index).find(|finding| finding.level != Level::Note), judged.minor) {
        (Some(finding), _) if is_only_open => {
            format!("  {}  it turns on {}", finding.place.at, listed(open))
        }
        (Some(finding), _) => format!("  {}  {}", finding.place.at, finding.headline),
        (None, minor) => minor.map(|why| format!("  {why}")).unwrap_or_default(),
    }
}

fn table(scan: &Scan) -> String {
    if scan.paths.is_empty() {
        return String::new();
    }
    let has_several_stacks =
        scan.paths.iter().any(|judged| judged.path.stack() != scan.paths[0].path.stack());
    let indent = if has_several_stacks { "  " } else { "" };
    let rows: Vec<_> = scan
        .paths
        .iter()
        .map(|judged| (format!("{indent}{}", printable(&judged.path.title())), cells(judged)))
        .collect();
    let name_width = rows
        .iter()
        .map(|(name, _)| name.chars().count())
        .filter(|width| *width <= WIDEST_PATH)
        .max()
        .unwrap_or(WIDEST_PATH)
        .max(4);
    let heads = ["heals", "keeps", "poison"];
    let widths = [0, 1, 2].map(|column| {
        rows.iter().map(|(_, cells)| cells[column].len()).fold(heads[column].len(), usize::max)
    });
    let row = |name: &str, [heals, keeps, poison]: [&str; 3]| {
        format!(
            "{name:name_width$}   {heals:0$}   {keeps:1$}   {poison:2$}",
            widths[0], widths[1], widths[2]
        )
    };
    let mut text = format!("{DIM}{}{DIM:#}\n", row("path", heads).trim_end());
    for (index, (name, [heals, keeps, poison, _])) in rows.iter().enumerate() {
        let stack = scan.paths[index].path.stack();
        if has_several_stacks
            && index.checked_sub(1).is_none_or(|last| scan.paths[last].path.stack() != stack)
        {
            let _ = writeln!(text, "{BOLD}{}{BOLD:#}", printable(stack));
        }
        let (status, word) = standing(scan, index);
        let style = match status {
            Status::Pass => GREEN,
            Status::Fail => RED,
            Status::Inconclusive => AnsiColor::Yellow.on_default().bold(),
            _ => Style::new(),
        };
        let why = printable(&why(scan, index)).into_owned();
        let _ =
            writeln!(text, "{}   {style}{word}{style:#}{why}", row(name, [heals, keeps, poison]));
    }
    let fates: String = FATES
        .iter()
        .filter(|(fate, _)| rows.iter().any(|(_, [_, _, poison, _])| poison == fate))
        .map(|(fate, meaning)| format!("\n  {fate}: {meaning}"))
        .collect();
    let assumed = if scan.paths.iter().any(|judged| judged.path.shape == Shape::UnreadQueue) {
        "\n* with an assumed consumer"
    } else {
        ""
    };
    let has_minor = scan.paths.iter().any(|judged| judged.minor.is_some());
    let minor = if has_minor {
        "\nminor: events can be lost, but little comes of it; `--strict` counts these too"
    } else {
        ""
    };
    let _ = writeln!(
        text,
        "\n{DIM}heals: the longest outage after which every event arrives by itself\nkeeps: the longest after which none is gone; it must reach {} (`--survive`)\n\
         poison: the fate of an event that always fails; it must take no other with it{fates}{assumed}{minor}\n\
         These judge the settings. Your code may lose what they would keep: `import --code` drills it.{DIM:#}",
        spell(scan.survive)
    );
    text
}

/// A line for each reason.
pub(crate) fn skipped(all: &[Skipped], is_verbose: bool) -> String {
    let mut by_reason = IndexMap::<(&str, bool), Vec<String>>::new();
    // A broken file has had its own error.
    for Skipped { file, line, resource, why, is_harmless } in
        all.iter().filter(|it| !it.why.starts_with(&format!("{}:", it.file)))
    {
        by_reason.entry((why, *is_harmless)).or_default().push(if resource == file {
            file.clone()
        } else {
            format!("{resource} ({file}:{line})")
        });
    }
    let line = |((why, is_harmless), mut names): ((&str, bool), Vec<String>)| {
        let more = names.len().saturating_sub(MOST_NAMED);
        if more > 1 && !is_verbose {
            names.splice(MOST_NAMED.., [format!("and {more} more")]);
        }
        let word = if is_harmless { "skipped" } else { "not judged:" };
        format!("{word} {}: {}\n", printable(&names.join(", ")), printable(why))
    };
    let lines: String = by_reason.into_iter().map(line).collect();
    if lines.is_empty() { lines } else { format!("\n{lines}") }
}
