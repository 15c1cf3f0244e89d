//! `dlq-drill limit`.
//!
//! The bisection is in [`crate::search::limit`]. This module shows its progress and words its
//! answer. The report that it stores is of the failing side where there is one, since that has the
//! findings.

use std::path::PathBuf;

use dlq_drill_core::facts::Number;
use dlq_drill_core::text::printable;
use dlq_drill_sim::interrupt;
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;

use super::reporting::{Reporting, keep_last_words, name_of};
use super::setup::Setup;
use super::{Exit, Format, Stop, console};
use crate::Verdict;
use crate::quantity::Quantity;
use crate::report::terminal;
use crate::report::terminal::BOLD;
use crate::search::limit::{Probe, Turn, Vary};

#[derive(clap::Args)]
pub(super) struct Options {
    /// The scenario
    file: PathBuf,
    /// A duration, count, rate, share or size, and its range, like faults.0.outage.for=1h..14d
    #[arg(long, value_name = "PATH=LOW..HIGH")]
    vary: Vary,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn limit(options: &Options) -> Result<Exit, Stop> {
    let Options { file, vary, setup, reporting } = options;
    setup.check()?;
    let name = format!("{}-limit", name_of(file)?);
    let folder = reporting.folder(&[file])?;
    folder.begin(&name)?;
    let drill = setup.drill(file)?;
    let ends = vary.ends(&drill)?;
    interrupt::watch();

    let spinner = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
    let show = |low: Quantity, high| {
        spinner.set_message(format!("between {}", low.spell_beside(high).join(" and ")))
    };
    let limit = vary.bisect(&drill, ends, reporting.jobs(), show);
    drop(spinner);
    keep_last_words(&folder, &name, &drill);
    let limit = limit?;

    let reported = limit.fails.as_ref().or(limit.passes.as_ref()).expect("the ends have verdicts");
    let sentence = sentence(vary, &limit);
    console::print(&match reporting.format {
        Format::Text => {
            format!(
                "{BOLD}{}{BOLD:#}\n\n{}",
                printable(&sentence),
                terminal::full(&name, &reported.outcome)
            )
        }
        Format::Json => {
            let at =
                |probe: &Option<Probe>| probe.as_ref().map(|probe| Number(probe.value.number()));
            let line = json!({
                "path": vary.path, "passes_at": at(&limit.passes.clone().filter(|probe| !probe.is_unproven)), "fails_at": at(&limit.fails),
                "unit": vary.low.unit.symbol(), "summary": sentence,
                "inconclusive_at": at(&limit.doubtful),
            });
            format!("{line}\n")
        }
    });
    reporting.store_one(&folder, &name, &reported.drill, &reported.outcome)?;
    // Finding the turn is a success, though a drill failed on the way to it.
    let has_turned = limit.passes.is_some() && limit.fails.is_some();
    let is_proven = limit.doubtful.as_ref().is_none_or(|probe| !probe.is_unproven);
    let exit = if is_proven && (has_turned || reported.outcome.verdict == Verdict::Pass) {
        Exit::Passed
    } else {
        Exit::Failed
    };
    limit.error.map_or(Ok(exit), |error| Err(error.into()))
}

/// The answer in words. Where a probe was inconclusive, it claims only "does not fail".
fn sentence(Vary { path, low, high }: &Vary, limit: &Turn) -> String {
    let holds = if limit.doubtful.is_some() { "does not fail" } else { "passes" };
    let answer = match (&limit.passes, &limit.fails) {
        (Some(passes), Some(fails)) => {
            let side = if passes.value.value < fails.value.value { "up to" } else { "down to" };
            let [passes, fails] = passes.value.spell_beside(fails.value);
            format!("The drill {holds} with {path} {side} {passes}, and fails at {fails}.")
        }
        (passes, _) => {
            let [low, high] = low.spell_beside(*high);
            let verb = if passes.is_some() { holds } else { "fails" };
            format!(
                "The drill {verb} with {path} at both {low} and {high}, so no limit was found; try a wider range."
            )
        }
    };
    match limit.doubtful.as_ref().or(limit.passes.as_ref()) {
        Some(Probe { value, outcome, .. }) if outcome.verdict == Verdict::Inconclusive => {
            format!("{answer} At {value} it is inconclusive. {}", outcome.summary)
        }
        Some(Probe { outcome, .. }) if outcome.is_lesson() => {
            format!("{answer} It has `should_fail`, so a pass means that those bounds broke.")
        }
        _ => answer,
    }
}
