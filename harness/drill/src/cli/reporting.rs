//! What `run`, `search` and `limit` share: where results go, and how they get there.
//!
//! The steps come in one order: open the folder, begin each name, run, store, and write the index.
//! Old reports are withdrawn before the run, so one that is cut off leaves no stale pass behind.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use dlq_drill_core::text::printable;
use dlq_drill_sim::Progress;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Exit, Format, Stop, console};
use crate::batch::{catalogue, parallel};
use crate::report::{Folder, ScenarioResult, markdown};
use crate::{Drill, Outcome};

#[derive(clap::Args)]
pub(super) struct Reporting {
    /// The folder for reports
    #[arg(long, default_value = "reports", value_name = "DIR")]
    out: PathBuf,
    /// How many drills to run at once, which changes no result [default: one for each core]
    #[arg(long, short, value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Also write every fact of each reported run to NAME/history.jsonl
    #[arg(long)]
    pub history: bool,
    /// What to print on standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    pub format: Format,
}

/// The name of the one scenario at `file`.
pub(super) fn name_of(file: &Path) -> Result<String, Stop> {
    if file.is_dir() {
        return Err(Exit::BadInput
            .because(format!("{} is a folder; give one scenario file", file.display())));
    }
    Ok(catalogue::find(&[file.into()])?.remove(0).name)
}

/// A bar on standard error, which is drawn only on a terminal and leaves nothing behind.
pub(super) fn progress_bar(length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {wide_msg}");
    ProgressBar::new(length)
        .with_style(style.expect("the template is valid"))
        .with_finish(indicatif::ProgressFinish::AndClear)
}

impl Reporting {
    /// The number given with `--jobs`, or else `default`.
    pub fn jobs_or(&self, default: NonZeroUsize) -> NonZeroUsize {
        self.jobs.and_then(|jobs| NonZeroUsize::new(jobs.into())).unwrap_or(default)
    }

    pub fn jobs(&self) -> NonZeroUsize {
        self.jobs_or(parallel::cores())
    }

    /// The output folder of a command that reads `scenarios`.
    pub fn folder(&self, scenarios: &[&Path]) -> Result<Folder, Stop> {
        Ok(Folder::open(&self.out, scenarios)?)
    }

    /// Runs `drill`, and stores its history if that is wanted.
    pub fn play(
        &self,
        folder: &Folder,
        name: &str,
        drill: &Drill,
        show: impl FnMut(Progress),
    ) -> Result<Outcome, Stop> {
        let history = self.history.then(|| folder.start_history(name, drill.scenario()));
        let (history, tap) = history.transpose()?.unzip();
        let (outcome, _) =
            drill.watch(tap, show).inspect_err(|_| keep_last_words(folder, name, drill))?;
        if let Some(history) = history {
            folder.store_history(name, history)?;
        }
        Ok(drill.prove(outcome)?)
    }

    /// Stores `outcome`, which `drill` gave, as the only result of a search or a bisection.
    pub fn store_one(
        &self,
        folder: &Folder,
        name: &str,
        drill: &Drill,
        outcome: &Outcome,
    ) -> Result<(), Stop> {
        let entries =
            [ScenarioResult { name: name.into(), result: Ok(outcome.clone()), earlier: None }];
        folder.store(&entries[0])?;
        // An index of this alone would hide the failures of a `run` into the same folder.
        let all = folder.read_all().map_err(|error| Exit::CouldNotRun.because(error))?;
        folder.write_index(|| all)?;
        markdown::append_to_step_summary(&entries)?;
        if self.history && !dlq_drill_sim::interrupt::is_raised() {
            self.play(folder, name, drill, |_| {})?;
        }
        self.format.tell(&format!("\nreport: {}\n", shown(&folder.report_path(name))));
        Ok(())
    }
}

/// Stores the output of a drill that gave no verdict. Its own error is the one to report, even if
/// this fails too.
pub(super) fn keep_last_words(folder: &Folder, name: &str, drill: &Drill) {
    if let Err(error) = folder.store_log(name, &drill.last_words()) {
        console::complain(&error.into());
    }
}

/// Writes what covers all of `entries`.
pub(super) fn conclude(folder: &Folder, entries: &[ScenarioResult]) -> Result<(), Stop> {
    folder.write_index(|| entries.to_vec())?;
    Ok(markdown::append_to_step_summary(entries)?)
}

/// A path that is safe to print on a terminal.
pub(super) fn shown(path: &Path) -> String {
    let here = std::env::current_dir().and_then(|it| it.canonicalize()).unwrap_or_default();
    let path = path
        .strip_prefix(here)
        .map_or(path, |it| if it == Path::new("") { Path::new(".") } else { it });
    printable(&path.to_string_lossy()).into()
}

impl Format {
    /// Prints text for people, where it cannot get among the JSON.
    pub fn tell(self, text: &str) {
        if self == Self::Text { console::print(text) } else { console::note(text) }
    }
}
