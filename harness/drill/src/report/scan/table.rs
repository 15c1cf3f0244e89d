//! Every path of a scan with its figures, as `--verbose` prints them.

use std::fmt::Write;

use dlq_drill_core::text::printable;
use dlq_drill_core::time::spell;
use dlq_drill_import::path::Shape;

use super::cells;
use super::terminal::style;
use crate::report::terminal::DIM;
use crate::scan::Scan;

/// What the `poison` column may say.
const FATES: [(&str, &str); 4] = [
    ("parked", "put aside whole, for someone to redrive"),
    ("stuck", "still where it came from, which will not keep it for ever"),
    ("aged out", "removed by a retention period or a maximum age"),
    ("lost", "dropped, with no copy left"),
];

pub(super) fn table(scan: &Scan) -> String {
    if scan.paths.is_empty() {
        return String::new();
    }
    let row = |[heals, keeps, poison]: [&str; 3], path: &str| {
        format!("{heals:7} {keeps:7} {poison:9} {}", printable(path))
    };
    let mut text = format!("\n{DIM}{:9}{}{DIM:#}\n", "", row(["heals", "keeps", "poison"], "path"));
    for index in scan.ranked() {
        let (judged, standing) = (&scan.paths[index], scan.standing(index));
        let ([heals, keeps, poison, _], style) = (cells(judged), style(standing));
        let reason = scan.findings_of(index).find_map(|it| it.accepted.as_deref()).or(judged.minor);
        let title =
            format!("{}{}", judged.title, reason.map(|it| format!(": {it}")).unwrap_or_default());
        let _ = writeln!(
            text,
            "{style}{:9}{style:#}{}",
            standing.to_string(),
            row([&heals, &keeps, &poison], &title)
        );
    }
    let is_shown = |fate: &str| scan.paths.iter().any(|it| cells(it)[2] == fate);
    let fates: String = FATES
        .iter()
        .filter(|(fate, _)| is_shown(fate))
        .map(|(fate, meaning)| format!("\n  {fate}: {meaning}"))
        .collect();
    let is_assumed = scan.paths.iter().any(|judged| judged.path.shape == Shape::UnreadQueue);
    let _ = writeln!(
        text,
        "\n{DIM}heals: the longest outage after which every event arrives by itself\nkeeps: the longest after which none is gone; it must reach {} (`--survive`)\n\
        poison: the fate of an event that always fails; it must take no other with it{fates}{}{DIM:#}",
        spell(scan.survive),
        if is_assumed { "\n* with an assumed consumer" } else { "" }
    );
    text
}
