//! The summary that GitHub Actions shows on a run's page.
//!
//! It has a table of every scenario, and the causes and fixes of those that did not pass. Stories
//! are left to the HTML report. The file is appended to, since other commands of the step may write
//! there too.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;

use dlq_drill_core::text::printable;

use super::{ScenarioResult, WriteError, failures_first, tally};
use crate::Measure;

pub(crate) fn append_to_step_summary(entries: &[ScenarioResult]) -> Result<(), WriteError> {
    append(|| render(entries))
}

/// Appends a summary to the file that `GITHUB_STEP_SUMMARY` names, if it names one.
pub(super) fn append(summary: impl FnOnce() -> String) -> Result<(), WriteError> {
    let Some(path) =
        std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()).map(PathBuf::from)
    else {
        return Ok(());
    };
    let file = std::fs::File::options().create(true).append(true).open(&path);
    file.and_then(|mut file| file.write_all(summary().as_bytes()))
        .map_err(|source| WriteError::StepSummary { path, source })
}

fn render(entries: &[ScenarioResult]) -> String {
    let measures = [
        Measure::Produced,
        Measure::Delivered,
        Measure::Parked,
        Measure::Stuck,
        Measure::AgedOut,
        Measure::Lost,
        Measure::Duplicates,
    ];
    let heads: String = measures.iter().map(|measure| format!(" {measure} |")).collect();
    let mut text = format!(
        "## dlq-drill: {}\n\n| Verdict | Scenario |{heads}\n|---|---|{}\n",
        tally(entries),
        "--:|".repeat(measures.len())
    );
    let entries = failures_first(entries);
    for entry in &entries {
        let value = |measure: &Measure| {
            entry
                .result
                .as_ref()
                .ok()
                .and_then(|outcome| outcome.measure(*measure))
                .map(|value| measure.spell(value))
        };
        let values: String = measures
            .iter()
            .map(|measure| format!(" {} |", value(measure).unwrap_or_default()))
            .collect();
        let _ = writeln!(text, "| {} | {} |{values}", entry.status().label(), escape(&entry.name));
    }
    for entry in entries.iter().filter(|entry| !entry.has_passed()) {
        let _ = writeln!(text, "\n### {}\n", escape(&entry.name));
        match &entry.result {
            Err(error) => text += &(escape(error.headline()) + "\n"),
            Ok(outcome) => {
                let _ = writeln!(text, "{}\n", escape(&outcome.summary));
                for (index, headings) in outcome.bugs() {
                    let finding = &outcome.findings[index];
                    let _ = writeln!(
                        text,
                        "- **{}.** {} {}",
                        escape(&headings.join("; ")).replace("&#95;", "_").replace("&#58; ", ": "),
                        finding.cause.meaning(),
                        escape(&finding.fix)
                    );
                }
            }
        }
    }
    text + "\n"
}

/// Entities are text to every Markdown reader, in a table or out of one.
pub(super) fn escape(text: &str) -> String {
    let escape = |character: char| match character {
        '<' | '>' | '&' | '|' | '*' | '`' | '[' | ']' | '\\' | '#' | '~' | '!' | '$' | '@'
        | ':' | '_' => format!("&#{};", u32::from(character)),
        _ => character.into(),
    };
    printable(text).chars().map(escape).collect()
}
