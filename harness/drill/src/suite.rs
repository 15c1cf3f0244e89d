//! A folder of scenarios as `cargo test` cases.
//!
//! Each file becomes a test, so that the test runner's own filters, threads and output apply to
//! drills. Under `cargo test` they share a process, and under nextest each has its own. The index
//! of reports is therefore rebuilt from what is on disk, and not from what this process ran.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};

use dlq_drill_sim::SharedContainers;
use libtest_mimic::{Arguments, Failed, Trial};
use parking_lot::Mutex;

use crate::batch::catalogue;
use crate::batch::catalogue::Listed;
use crate::report::{Folder, NoVerdict, ScenarioResult, WriteError, markdown};
use crate::{Drill, Scenario};

type Adjust = dyn Fn(Drill) -> Drill + Send + Sync;

/// Runs each scenario in a folder as a test of its own name, under `cargo test` or nextest.
///
/// Give the test target `harness = false` in `Cargo.toml`, and this `main`:
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     dlq_drill::Suite::new("scenarios").run()
/// }
/// ```
///
/// A test fails unless its verdict is a pass. A folder with no scenario fails too.
pub struct Suite {
    scenarios: PathBuf,
    out: PathBuf,
    adjust: Box<Adjust>,
}

/// What the tests of one process share.
struct Shared {
    adjust: Box<Adjust>,
    /// Opened by the first test that runs, so that listing the tests changes nothing.
    folder: OnceLock<Result<Folder, Arc<WriteError>>>,
    out: PathBuf,
    containers: Arc<SharedContainers>,
    /// The results of the tests that this process has run.
    entries: Mutex<Vec<ScenarioResult>>,
}

impl Suite {
    /// The scenarios in `folder` and below. Cargo runs a test from its package's folder.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { scenarios: folder.into(), out: "reports".into(), adjust: Box::new(|drill| drill) }
    }

    /// Sets the folder for reports. The default is `reports`.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: folder.into(), ..self }
    }

    /// Changes each drill before it runs, for instance to put in your own code.
    pub fn each(self, adjust: impl Fn(Drill) -> Drill + Send + Sync + 'static) -> Self {
        Self { adjust: Box::new(adjust), ..self }
    }

    /// Runs the tests that the command line selects.
    pub fn run(self) -> ExitCode {
        let arguments = Arguments::from_args();
        let listed = match catalogue::find(&[self.scenarios]) {
            Ok(listed) => listed,
            // As a test, so that nextest's listing works and its run fails.
            Err(error) => {
                return libtest_mimic::run(
                    &arguments,
                    vec![Trial::test("scenarios", || Err(error.into()))],
                )
                .exit_code();
            }
        };
        let names: Vec<String> = listed.iter().map(|listed| listed.name.clone()).collect();
        let shared = Arc::new(Shared {
            adjust: self.adjust,
            folder: OnceLock::new(),
            out: self.out,
            containers: Arc::default(),
            entries: Mutex::default(),
        });
        let trial = |listed: Listed| {
            let shared = shared.clone();
            Trial::test(listed.name.clone(), move || shared.test(&listed))
        };
        let conclusion = libtest_mimic::run(&arguments, listed.into_iter().map(trial).collect());
        match shared.conclude(&names) {
            Ok(()) => conclusion.exit_code(),
            Err(error) => {
                eprintln!("error: {error}");
                ExitCode::FAILURE
            }
        }
    }
}

impl Shared {
    fn folder(&self) -> Result<&Folder, Arc<WriteError>> {
        let opened = self.folder.get_or_init(|| Folder::open(&self.out, &[]).map_err(Arc::new));
        opened.as_ref().map_err(Arc::clone)
    }

    /// Runs one scenario and stores its reports. Anything but a pass fails the test.
    fn test(&self, listed: &Listed) -> Result<(), Failed> {
        let folder = self.folder()?;
        folder.begin(&listed.name)?;
        let scenario = Scenario::from_file(&listed.path).map_err(NoVerdict::because);
        let run = |scenario| {
            let drill = (self.adjust)(Drill::new(scenario)).sharing(&self.containers);
            let prove = |outcome: crate::Outcome| {
                if outcome.verdict == crate::Verdict::Fail {
                    drill.prove(outcome)
                } else {
                    Ok(outcome)
                }
            };
            drill.run().and_then(prove).or_else(|error| {
                folder.store_log(&listed.name, &drill.last_words()).map_err(NoVerdict::because)?;
                Err(NoVerdict::because(error))
            })
        };
        let entry = ScenarioResult {
            name: listed.name.clone(),
            result: scenario.and_then(run),
            earlier: None,
        };
        folder.store(&entry)?;
        let verdict = match &entry.result {
            Ok(_) if entry.has_passed() => Ok(()),
            Ok(outcome) => {
                let report = folder.report_path(&entry.name);
                Err(format!(
                    "{outcome}     report: {}",
                    report.canonicalize().unwrap_or(report).display()
                )
                .into())
            }
            Err(error) => Err(error.into()),
        };
        self.entries.lock().push(entry);
        verdict
    }

    /// The index covers the whole folder, since a filter or nextest runs only part of it here.
    fn conclude(&self, names: &[String]) -> Result<(), Arc<WriteError>> {
        let entries = self.entries.lock();
        if entries.is_empty() {
            return Ok(());
        }
        let folder = self.folder()?;
        folder.write_index(|| folder.read(names))?;
        Ok(markdown::append_to_step_summary(&entries)?)
    }
}
