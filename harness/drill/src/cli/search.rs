//! `dlq-drill search`.
//!
//! The searching is in [`crate::search`]. This module shows its progress and stores what it found:
//! a record that `report` can merge with those of other shards, an ordinary report, and any
//! counterexample as a scenario that `run` can replay.

use std::path::{Path, PathBuf};

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::text::counted;
use dlq_drill_sim::interrupt;
use serde_json::json;

use super::reporting::{Reporting, keep_last_words, name_of, progress_bar, shown};
use super::setup::Setup;
use super::{Exit, Format, Stop, console};
use crate::batch::shard::Shard;
use crate::report::{Searched, terminal};
use crate::search::Phase;
use crate::{Search, Verdict};

#[derive(clap::Args)]
pub(super) struct Options {
    /// A scenario that does not fail as it is
    file: PathBuf,
    /// How many schedules of faults to try, in all shards together [default: 1000, or with --depth no limit]
    #[arg(long, value_parser = clap::value_parser!(u64).range(1..=1_000_000_000))]
    runs: Option<u64>,
    /// Try every failure of every call, up to N faults at once, and nothing at random
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=20))]
    depth: Option<u32>,
    /// Try only the Ith of N shares of the runs; `report` merges the shares
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn search(options: &Options) -> Result<Exit, Stop> {
    let Options { file, runs, depth, shard, setup, reporting } = options;
    setup.check()?;
    // Each shard has a name of its own, so that all of them can share an output folder.
    let suffix =
        shard.map(|shard| format!("-{}of{}", shard.number, shard.count)).unwrap_or_default();
    let name = format!("{}-search{suffix}", name_of(file)?);
    let folder = reporting.folder(&[file])?;
    folder.begin(&name)?;
    let drill = setup.drill(file)?;
    let path = folder.counterexample_path(&name);
    interrupt::watch();

    let mut search = Search::new(drill.clone()).jobs(reporting.jobs().get());
    search = runs.iter().fold(search, |search, runs| search.runs(*runs));
    search = depth.iter().fold(search, |search, depth| search.depth(*depth));
    search.shard = shard.unwrap_or(Shard::WHOLE);
    search.path = Some(path.clone());
    let bar = progress_bar(0);
    let result = search.watch(&mut |phase| match phase {
        Phase::Searching { runs, of } => {
            bar.set_length(of);
            bar.set_position(runs);
        }
        Phase::Shrinking { faults, events } => bar.set_message(format!(
            "shrinking: {} and {}",
            counted(faults as u64, "fault"),
            counted(events, "event")
        )),
    });
    drop(bar);
    keep_last_words(&folder, &name, &drill);
    let result = result?;

    let record = Searched::new(drill.scenario().name(), search.part(), &result);
    let found = &result.counterexample;
    folder.store_search(&name, &record, found.as_ref().map(|found| &*found.yaml))?;
    if let Some(found) = found.as_ref().filter(|_| reporting.format == Format::Text) {
        console::print(&format!(
            "{}\n{}\n",
            found.introduction(),
            terminal::full(&name, &found.outcome)
        ));
    }
    print(&record, found.as_ref().map(|_| &*path), reporting.format);
    // A history is to be of the counterexample, as the user will replay it from its file.
    let reported = if found.is_some() { drill.with(Scenario::from_file(&path)?) } else { drill };
    let outcome = result.outcome(search.shard);
    reporting.store_one(&folder, &name, &reported, &outcome)?;
    let exit = if outcome.verdict == Verdict::Pass { Exit::Passed } else { Exit::Failed };
    result.error.map_or(Ok(exit), |error| Err(error.into()))
}

pub(super) fn print(record: &Searched, counterexample: Option<&Path>, format: Format) {
    let Searched { scenario, failed_run, coverage, .. } = record;
    console::print(&match (format, counterexample) {
        (Format::Json, _) => {
            let line = json!({
                "runs": coverage.runs, "counterexample": counterexample.map(Path::to_string_lossy),
                "scenario": scenario, "failed_run": failed_run, "complete_depth": coverage.complete_depth(), "coverage": coverage,
            });
            format!("{line}\n")
        }
        (Format::Text, Some(path)) => format!("counterexample: {}\n", shown(path)),
        (Format::Text, None) => coverage.to_string(),
    });
}
