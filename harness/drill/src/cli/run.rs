//! `dlq-drill run`: scenarios in parallel, printed in order.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use indicatif::{ProgressBar, ProgressStyle};

use super::setup::Setup;
use super::{Exit, Format, Stop, console};
use crate::catalogue::{self, Listed};
use crate::clock::{SECOND, spell};
use crate::report::terminal::{self, GREEN, RED};
use crate::report::{Entry, Folder, markdown, tally};
use crate::run::Progress;
use crate::text::printable;
use crate::world::SharedContainers;
use crate::{Drill, Outcome, Verdict, World, interrupt};

/// A drill in real time mostly waits, so more of them than there are cores can run at once.
const REAL_TIME_JOBS: usize = 6;

#[derive(clap::Args)]
pub(super) struct Options {
    /// Scenario files, or folders of them
    #[arg(default_value = "scenarios")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    setup: Setup,
    /// The folder for reports
    #[arg(long, default_value = "reports", value_name = "DIR")]
    out: PathBuf,
    /// How many scenarios to run at once [default: one for each core]
    #[arg(long, short)]
    jobs: Option<NonZeroUsize>,
    /// Also write every fact of each run to NAME/history.jsonl
    #[arg(long)]
    history: bool,
    /// What to print on standard output
    #[arg(long, default_value = "text", ignore_case = true)]
    format: Format,
    /// Print every bound and finding of the scenarios that pass, too
    #[arg(long, short)]
    verbose: bool,
}

struct Session<'a> {
    options: &'a Options,
    folder: Folder,
    listed: Vec<Listed>,
    bar: ProgressBar,
}

pub(super) fn run(options: &Options) -> Result<Exit, Stop> {
    options.setup.check()?;
    let listed = catalogue::find(&options.paths).map_err(|error| Exit::BadInput.because(error))?;
    let unwritable = |error| Exit::CouldNotRun.because(error);
    let folder = Folder::open(&options.out).map_err(unwritable)?;
    listed.iter().try_for_each(|it| folder.begin(&it.name)).map_err(unwritable)?;
    interrupt::watch();

    let style = ProgressStyle::with_template("{bar:20} {pos}/{len} {wide_msg}")
        .expect("the template is valid");
    let bar = ProgressBar::new(listed.len() as u64).with_style(style);
    let session = Session { options, folder, listed, bar };
    let (entries, exit) = session.run_all();
    session.bar.finish_and_clear();

    session.folder.write_index(|| entries.clone()).map_err(unwritable)?;
    markdown::append_to_step_summary(&entries).map_err(unwritable)?;
    let report = match &entries[..] {
        [only] if only.result.is_ok() => session.folder.report_path(&only.name),
        _ => session.folder.index_path(),
    };
    let style = if exit == Exit::Passed { GREEN } else { RED };
    let closing = format!(
        "\n{style}{}{style:#}\nreport: {}\n",
        tally(&entries),
        printable(&report.to_string_lossy())
    );
    if options.format == Format::Text {
        console::print(&closing)
    } else {
        console::note(&closing)
    }
    if interrupt::is_raised() { Err(Exit::Interrupted.because("interrupted")) } else { Ok(exit) }
}

impl Session<'_> {
    fn run_all(&self) -> (Vec<Entry>, Exit) {
        let containers = Arc::<SharedContainers>::default();
        let load = |it: &Listed| {
            self.options.setup.drill(&it.path).map(|drill| drill.sharing(&containers))
        };
        let drills: Vec<_> = self.listed.iter().map(load).collect();
        let is_real_time =
            drills.iter().flatten().all(|drill| drill.scenario().spec.world != World::Embedded);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let jobs = self
            .options
            .jobs
            .map_or(if is_real_time { REAL_TIME_JOBS } else { cores }, usize::from);

        let (next, (tell, told)) = (AtomicUsize::new(0), mpsc::channel());
        let (mut entries, mut exit) = (Vec::new(), Exit::Passed);
        std::thread::scope(|scope| {
            for _ in 0..jobs.min(drills.len()) {
                let (tell, next, drills) = (tell.clone(), &next, &drills);
                scope.spawn(move || {
                    let indexes = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                    for index in indexes.take_while(|index| *index < drills.len()) {
                        let _ = tell
                            .send((index, self.run_one(&self.listed[index].name, &drills[index])));
                    }
                });
            }
            drop(tell);
            let mut finished = BTreeMap::new();
            let mut last_complaint = String::new();
            for (index, result) in told {
                self.bar.inc(1);
                finished.insert(index, result);
                while let Some((entry, stop)) = finished.remove(&entries.len()) {
                    exit = exit
                        .max(self.bar.suspend(|| self.print(&entry, stop, &mut last_complaint)));
                    entries.push(entry);
                }
            }
        });
        (entries, exit)
    }

    fn run_one(&self, name: &str, drill: &Result<Drill, Stop>) -> (Entry, Option<Stop>) {
        let result = drill.as_ref().map_err(Stop::clone).and_then(|drill| self.play(name, drill));
        let stop = result.as_ref().err().cloned();
        let entry = Entry {
            name: name.into(),
            result: result.map_err(|stop| terminal::plain(&stop.message)),
            earlier: None,
        };
        let unwritten =
            self.folder.store(&entry).err().map(|error| Exit::CouldNotRun.because(error));
        (entry, stop.or(unwritten))
    }

    fn play(&self, name: &str, drill: &Drill) -> Result<Outcome, Stop> {
        if interrupt::is_raised() {
            return Err(crate::RunError::Interrupted.into());
        }
        let unwritable = |error| Exit::CouldNotRun.because(error);
        let history =
            self.options.history.then(|| self.folder.start_history(name, drill.scenario()));
        let (history, tap) = history.transpose().map_err(unwritable)?.unzip();
        self.bar.set_message(printable(name).into_owned());
        let (outcome, _) = drill.watch(tap, |Progress { time, produced, delivered, holder }| {
            let holder = holder.map(|it| format!("; {it}")).unwrap_or_default();
            self.bar.set_message(format!(
                "{}: at {}, {delivered} of {produced} delivered{holder}",
                printable(name),
                spell(time / SECOND * SECOND)
            ));
        })?;
        history
            .map(|history| self.folder.store_history(name, history))
            .transpose()
            .map_err(unwritable)?;
        Ok(outcome)
    }

    fn print(&self, entry: &Entry, stop: Option<Stop>, last_complaint: &mut String) -> Exit {
        let mut exit = Exit::Passed;
        if let Ok(outcome) = &entry.result {
            exit = if outcome.verdict == Verdict::Pass { Exit::Passed } else { Exit::Failed };
            console::print(&match self.options.format {
                Format::Json => {
                    serde_json::to_string(outcome).expect("results have string keys") + "\n"
                }
                Format::Text if self.listed.len() == 1 => terminal::full(&entry.name, outcome),
                Format::Text if exit == Exit::Passed && !self.options.verbose => {
                    terminal::brief(&entry.name, outcome)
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
