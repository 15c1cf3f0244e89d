//! `dlq-drill run`: scenarios in parallel, printed in order.
//!
//! A scenario that cannot be read or run hides no other: it gets an entry with no verdict, the rest
//! go on, and the worst status stands. Each result is stored as soon as it is known, so that Ctrl-C
//! loses only the drills that had not finished.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::text::printable;
use dlq_drill_core::time::{SECOND, spell};
use dlq_drill_sim::{Progress, SharedContainers, interrupt};
use indicatif::ProgressBar;

use super::reporting::{Reporting, conclude, progress_bar, shown};
use super::setup::Setup;
use super::{Exit, Format, Stop, console};
use crate::batch::catalogue::Listed;
use crate::batch::shard::{Part, Shard};
use crate::batch::{catalogue, parallel};
use crate::report::terminal::{GREEN, RED};
use crate::report::{Folder, NoVerdict, ScenarioResult, json_line, tally, terminal};
use crate::{Drill, Outcome, World};

/// A drill in real time mostly waits, so more of them than there are cores can run at once.
const REAL_TIME_JOBS: NonZeroUsize = NonZeroUsize::new(6).unwrap();

#[derive(clap::Args)]
pub(super) struct Options {
    /// Scenario files, or folders of them
    #[arg(default_value = "scenarios")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    reporting: Reporting,
    /// Run only the Ith of N shares of the scenarios; `report` merges the shares
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Print every bound and finding of the scenarios that pass, too
    #[arg(long, short)]
    verbose: bool,
}

/// What the threads of one `run` share.
struct Session<'a> {
    options: &'a Options,
    folder: Folder,
    listed: Vec<Listed>,
    bar: ProgressBar,
}

pub(super) fn run(options: &Options) -> Result<Exit, Stop> {
    options.setup.check()?;
    let mut listed = catalogue::find(&options.paths)?;
    let files: Vec<_> = listed.iter().map(|listed| &*listed.path).collect();
    let mut folder = options.reporting.folder(&files)?;
    if let Some(shard) = options.shard {
        // A file that cannot be read gets its own error when its turn comes.
        let text = |listed: &Listed| {
            Scenario::from_file(&listed.path).ok().map(|scenario| scenario.text().to_string())
        };
        let files: Vec<_> = listed.iter().map(|listed| (&listed.name, text(listed))).collect();
        let total = files.len() as u64;
        folder.part = Some(Part::new(shard, total, (files, options.setup.changes())));
        listed = shard.items(total).map(|number| listed[number as usize - 1].clone()).collect();
        if listed.is_empty() {
            console::note(&format!(
                "note: there are more shards than scenarios, and {shard} has none\n"
            ));
        }
    }
    interrupt::watch();
    for scenario in &listed {
        folder.begin(&scenario.name)?;
    }

    let session = Session { options, folder, bar: progress_bar(listed.len() as u64), listed };
    let (entries, exit) = session.run_all();
    session.bar.finish_and_clear();

    conclude(&session.folder, &entries)?;
    let report = match &entries[..] {
        [only] if only.result.is_ok() => session.folder.report_path(&only.name),
        _ => session.folder.index_path(),
    };
    let style = if exit == Exit::Passed { GREEN } else { RED };
    let closing = format!("\n{style}{}{style:#}\nreport: {}\n", tally(&entries), shown(&report));
    options.reporting.format.tell(&closing);
    if interrupt::is_raised() { Err(Exit::Interrupted.because("interrupted")) } else { Ok(exit) }
}

impl Session<'_> {
    /// The result of every scenario, in the order of the list, and the worst status among them.
    fn run_all(&self) -> (Vec<ScenarioResult>, Exit) {
        let containers = Arc::<SharedContainers>::default();
        let load = |listed: &Listed| {
            self.options.setup.drill(&listed.path).map(|drill| drill.sharing(&containers))
        };
        let drills: Vec<_> = self.listed.iter().map(load).collect();
        let is_real_time =
            drills.iter().flatten().all(|drill| drill.scenario().spec.world != World::Embedded);
        let reporting = &self.options.reporting;
        let jobs = if is_real_time { reporting.jobs_or(REAL_TIME_JOBS) } else { reporting.jobs() };

        let mut entries = Vec::new();
        let mut exit = Exit::Passed;
        let mut last_complaint = String::new();
        let work = |(listed, drill): (&Listed, _)| self.run_one(&listed.name, drill);
        parallel::in_order(self.listed.iter().zip(&drills), jobs, work, |(entry, stop)| {
            exit = exit.max(self.bar.suspend(|| self.print(&entry, stop, &mut last_complaint)));
            entries.push(entry);
            ControlFlow::<()>::Continue(())
        });
        (entries, exit)
    }

    /// Runs and stores one scenario. There may be a [`Stop`] beside an outcome, if that could not
    /// be stored.
    fn run_one(&self, name: &str, drill: &Result<Drill, Stop>) -> (ScenarioResult, Option<Stop>) {
        let result = drill.as_ref().map_err(Stop::clone).and_then(|drill| self.play(name, drill));
        let stop = result.as_ref().err().cloned();
        let entry = ScenarioResult {
            name: name.into(),
            result: result.map_err(|stop| NoVerdict::because(terminal::plain(&stop.message))),
            earlier: None,
        };
        let unwritten = self.folder.store(&entry).err().map(Stop::from);
        self.bar.inc(1);
        (entry, stop.or(unwritten))
    }

    fn play(&self, name: &str, drill: &Drill) -> Result<Outcome, Stop> {
        if interrupt::is_raised() {
            return Err(crate::RunError::Interrupted.into());
        }
        self.bar.set_message(printable(name).into_owned());
        self.options.reporting.play(
            &self.folder,
            name,
            drill,
            |Progress { time, produced, delivered, holder }| {
                let holder = holder.map(|holder| format!("; {holder}")).unwrap_or_default();
                self.bar.set_message(format!(
                    "{}: at {}, {delivered} of {produced} delivered{holder}",
                    printable(name),
                    spell(time / SECOND * SECOND)
                ));
            },
        )
    }

    /// Prints one result, and gives the status that it earns. A lone scenario or a failure is shown
    /// in full, and a pass among many in one line.
    fn print(
        &self,
        entry: &ScenarioResult,
        stop: Option<Stop>,
        last_complaint: &mut String,
    ) -> Exit {
        let mut exit = Exit::Passed;
        if let Ok(outcome) = &entry.result {
            exit = if entry.has_passed() { Exit::Passed } else { Exit::Failed };
            console::print(&match self.options.reporting.format {
                Format::Json => json_line(outcome),
                Format::Text if self.listed.len() == 1 => terminal::full(&entry.name, outcome),
                Format::Text if exit == Exit::Passed && !self.options.verbose => {
                    terminal::one_line(&entry.name, outcome)
                }
                Format::Text => terminal::full(&entry.name, outcome) + "\n",
            });
        }
        let Some(stop) = stop else { return exit };
        if stop.exit != Exit::Interrupted {
            if self.listed.len() > 1 {
                console::note(&format!("{RED}ERROR{RED:#} {}\n", printable(&entry.name)));
            }
            // Without Docker every scenario has the same thing to say.
            if std::mem::replace(last_complaint, stop.message.clone()) != stop.message {
                console::complain(&stop);
            }
        }
        stop.exit
    }
}
