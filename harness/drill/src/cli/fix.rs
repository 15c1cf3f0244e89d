//! `dlq-drill fix`. The search is in [`crate::fix`]; this shows its progress and words its answer.

use std::path::PathBuf;

use dlq_drill_core::text::{counted, printable};
use dlq_drill_sim::interrupt;
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;

use super::setup::Setup;
use super::{Exit, Format, Stop, console};
use crate::fix::file::Unwritten;
use crate::report::terminal::{GREEN, RED};
use crate::{Fix, Proof};

#[derive(clap::Args)]
pub(super) struct Options {
    /// The scenario
    file: PathBuf,
    /// Make the changes in the file
    #[arg(long)]
    write: bool,
    #[command(flatten)]
    setup: Setup,
    /// What to print on standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
}

pub(super) fn fix(Options { file, write, setup, format }: &Options) -> Result<Exit, Stop> {
    setup.check()?;
    let drill = setup.drill(file)?;
    interrupt::watch();
    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let fix = drill.fix_showing(&mut |runs, settings| {
        spinner.set_message(format!(
            "after {}, trying {}",
            counted(runs.into(), "run"),
            printable(&settings.join(" "))
        ));
    })?;
    drop(spinner);

    console::print(&match format {
        Format::Text => words(&fix),
        Format::Json => format!(
            "{}\n",
            json!({"set": fix.set, "runs": fix.runs, "proof": fix.proof, "advice": fix.advice, "cut_short": fix.is_cut_short})
        ),
    });
    if interrupt::is_raised() {
        return Err(Exit::Interrupted.because("interrupted, and nothing was written"));
    }
    let Some(set) = &fix.set else { return Ok(Exit::Failed) };
    if *write && !set.is_empty() {
        let name = file.to_string_lossy();
        crate::fix::file::write(file, drill.scenario(), set).map_err(|error| match error {
            Unwritten::Rewrite(error) => Exit::CouldNotRun.because(error),
            error => Exit::CouldNotRun.because(format!("cannot write {name}: {error}")),
        })?;
        format.tell(&format!("wrote {}\n", printable(&name)));
        if !drill.scenario().spec.should_fail.is_empty() {
            format.tell("It no longer fails, so remove its `should_fail`.\n");
        }
    }
    Ok(Exit::Passed)
}

fn words(fix: &Fix) -> String {
    let runs = counted(fix.runs.into(), "run");
    let runs =
        if fix.is_cut_short { format!("{runs}, when the search was cut short") } else { runs };
    let proof = fix.proof.as_ref();
    match &fix.set {
        Some(set) if set.is_empty() => format!("{GREEN}It passes as it is{GREEN:#} ({runs}).\n"),
        Some(set) => {
            let settings = shlex::try_join(set.iter().flat_map(|setting| ["--set", setting]))
                .unwrap_or_default();
            let summary = proof.map_or("", |proof| &proof.summary);
            format!(
                "{GREEN}With this it passes{GREEN:#}, and {summary} ({runs}).\n{}\n{}\n",
                proof.map(shown).unwrap_or_default(),
                printable(&settings)
            )
        }
        None => {
            let closest =
                proof.map(|proof| format!("This came closest:\n{}\nWhat is left:\n", shown(proof)));
            let advice: String =
                fix.advice.iter().map(|line| format!("  {}\n", printable(line))).collect();
            format!(
                "{RED}No settings were found that make it pass{RED:#} ({runs}).\n{}{advice}",
                closest.unwrap_or_default()
            )
        }
    }
}

/// The diff, and the measures before and after.
fn shown(proof: &Proof) -> String {
    let mut text = "\n".to_string();
    for line in proof.diff.iter().flat_map(|diff| diff.lines()) {
        let style = match line.chars().next() {
            Some('+') => GREEN,
            Some('-') => RED,
            _ => anstyle::Style::new(),
        };
        text += &format!("{style}{}{style:#}\n", printable(line));
    }
    text += "\n";
    for difference in &proof.measures {
        let [before, after] = difference.spelt();
        text += &format!("  {}: {before} → {after}\n", difference.measure);
    }
    text
}
