//! The output folder. An old report is withdrawn before its scenario runs again.
//!
//! ```text
//! index.html, junit.xml    all scenarios together
//! NAME/status.json         which run wrote this, and why it has no result if it has none
//! NAME/result.json         the outcome
//! NAME/report.html         the same for people
//! ```
//!
//! A scenario is marked as unfinished before it runs, and that mark is the last thing replaced. A
//! run that is killed at any point therefore leaves no verdict, and never the last run's pass.
//! Several processes may share the folder, as under nextest, so they take turns by a file lock.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use dlq_drill_core::scenario::Scenario;
use dlq_drill_sim::Tap;

use super::files::*;
use super::history::History;
use super::{NoVerdict, ReadError, ScenarioResult, Searched, Stored, WriteError, html, junit};
use crate::batch::shard::Part;

/// All that a scenario's folder may hold beside its status.
const RESULTS: [&str; 6] = [RESULT, REPORT, HISTORY, OUTPUT, SEARCH, COUNTEREXAMPLE];
const UNFINISHED: &str = "the drill did not finish";

/// An output folder, open for one run.
pub(crate) struct Folder {
    root: PathBuf,
    /// The files that the command was given, with links followed.
    inputs: Vec<PathBuf>,
    /// The id by which this run's results are told from older ones.
    run: String,
    /// What the results are a share of.
    pub part: Option<Part>,
}

impl Folder {
    /// Makes sure that the folder can be written, and withdraws its index. The command's `inputs` will
    /// not be replaced, even if an earlier run wrote them.
    pub fn open(root: &Path, inputs: &[&Path]) -> Result<Self, WriteError> {
        Self::open_without(root, inputs, &[])
    }

    /// The same, and withdraws `files` with the index.
    pub(super) fn open_without(
        root: &Path,
        inputs: &[&Path],
        files: &[&str],
    ) -> Result<Self, WriteError> {
        // Under nextest each test is a process, and all of them are one run.
        let run =
            std::env::var("NEXTEST_RUN_ID").unwrap_or_else(|_| uuid::Uuid::new_v4().to_string());
        let inputs = inputs.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let folder = Self { root: root.into(), inputs, run, part: None };
        let _lock = folder.lock()?;
        temporary(root)?;
        folder.withdraw(root, &[&[INDEX, JUNIT], files].concat())?;
        Ok(folder)
    }

    pub fn index_path(&self) -> PathBuf {
        self.root.join(INDEX)
    }

    pub fn report_path(&self, name: &str) -> PathBuf {
        self.root.join(name).join(REPORT)
    }

    /// Keeps other processes from writing here meanwhile.
    fn lock(&self) -> Result<File, WriteError> {
        let path = self.root.join(".dlq-drill.lock");
        let lock = fs::create_dir_all(&self.root)
            .and_then(|()| File::options().create(true).append(true).open(&path));
        lock.and_then(|file| file.lock().map(|()| file))
            .map_err(|error| WriteError::cannot("write to", &self.root, error))
    }

    /// Withdraws the old reports of `name`, and marks it as unfinished until it is stored.
    pub fn begin(&self, name: &str) -> Result<(), WriteError> {
        let _lock = self.lock()?;
        self.clear(name)?;
        remove_temporaries(&self.root.join(name));
        self.write_status(name, Some(UNFINISHED))
    }

    /// Withdraws any old reports of `name`, which has no result this time.
    pub(super) fn forget(&self, name: &str) -> Result<(), WriteError> {
        let _lock = self.lock()?;
        if self.root.join(name).is_dir() { self.clear(name) } else { Ok(()) }
    }

    /// Removes the reports of `name`, and then the status that says they are complete.
    fn clear(&self, name: &str) -> Result<(), WriteError> {
        self.withdraw(&self.root.join(name), &[&RESULTS[..], &[STATUS]].concat())
    }

    fn withdraw(&self, folder: &Path, files: &[&str]) -> Result<(), WriteError> {
        let is_input =
            |path: &PathBuf| path.canonicalize().is_ok_and(|it| self.inputs.contains(&it));
        match files.iter().map(|file| folder.join(file)).find(is_input) {
            Some(path) => Err(WriteError::Input { path }),
            None => withdraw(folder, files),
        }
    }

    fn write_status(&self, name: &str, error: Option<&str>) -> Result<(), WriteError> {
        let at = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let status = StatusFile {
            tool: "dlq-drill".into(),
            run: self.run.clone(),
            at,
            error: error.map(Into::into),
            part: self.part.clone(),
        };
        write(&self.root.join(name).join(STATUS), &json_line(&status))
    }

    /// A history of `name`, and the tap that feeds it. Nothing shows until it is stored.
    pub fn start_history(
        &self,
        name: &str,
        scenario: &Scenario,
    ) -> Result<(History, Tap), WriteError> {
        Ok(History::start(temporary(&self.root.join(name))?, scenario))
    }

    pub fn store_history(&self, name: &str, history: History) -> Result<(), WriteError> {
        let path = self.root.join(name).join(HISTORY);
        put(&path, history.finish().map_err(|error| WriteError::cannot("write", &path, error))?)
    }

    /// Writes the reports of `entry`, and then the status that says they are complete.
    pub fn store(&self, entry: &ScenarioResult) -> Result<(), WriteError> {
        let _lock = self.lock()?;
        self.write_outcome(entry)?;
        self.write_status(&entry.name, entry.result.as_ref().err().map(NoVerdict::as_str))
    }

    pub fn counterexample_path(&self, name: &str) -> PathBuf {
        self.root.join(name).join(COUNTEREXAMPLE)
    }

    /// Stores the record of a search, and the scenario that it found.
    pub fn store_search(
        &self,
        name: &str,
        record: &Searched,
        found: Option<&str>,
    ) -> Result<(), WriteError> {
        let _lock = self.lock()?;
        let folder = self.root.join(name);
        if let Some(yaml) = found {
            write(&folder.join(COUNTEREXAMPLE), yaml)?;
        }
        write(&folder.join(SEARCH), &json_line(record))
    }

    /// Writes the reports of an entry that was read from `stored`, which may be this folder.
    pub fn restore(&self, stored: &Stored) -> Result<(), WriteError> {
        let _lock = self.lock()?;
        let folder = self.root.join(&stored.entry.name);
        if fs::canonicalize(&folder)
            .is_ok_and(|to| fs::canonicalize(&stored.folder).is_ok_and(|from| from == to))
        {
            self.withdraw(&folder, &[REPORT])?;
            if let Ok(outcome) = &stored.entry.result {
                write(&folder.join(REPORT), &html::report(outcome, &stored.entry))?;
            }
            return Ok(());
        }
        self.clear(&stored.entry.name)?;
        self.write_outcome(&stored.entry)?;
        for file in [SEARCH, COUNTEREXAMPLE] {
            if let Ok(text) = fs::read_to_string(stored.folder.join(file)) {
                write(&folder.join(file), &text)?;
            }
        }
        match &stored.status {
            Some(status) if !stored.is_damaged => write(&folder.join(STATUS), &json_line(status)),
            _ => self.write_status(
                &stored.entry.name,
                stored.entry.result.as_ref().err().map(NoVerdict::as_str),
            ),
        }
    }

    fn write_outcome(&self, entry: &ScenarioResult) -> Result<(), WriteError> {
        let Ok(outcome) = &entry.result else { return Ok(()) };
        let folder = self.root.join(&entry.name);
        self.store_log(&entry.name, &outcome.log)?;
        write(&folder.join(RESULT), &json_line(outcome))?;
        write(&folder.join(REPORT), &html::report(outcome, entry))
    }

    /// Stores what the processes of `name` printed, if anything.
    pub fn store_log(&self, name: &str, log: &str) -> Result<(), WriteError> {
        if log.is_empty() {
            return Ok(());
        }
        let heading = r#"# "dlq-drill" kept this output. Each line: name/process, seconds of scenario time, text."#;
        write(&self.root.join(name).join(OUTPUT), &format!("{heading}\n{log}"))
    }

    /// Puts `text` in place of a file that dlq-drill wrote.
    pub(super) fn replace(&self, name: &str, text: &str) -> Result<(), WriteError> {
        let _lock = self.lock()?;
        self.withdraw(&self.root, &[name])?;
        write(&self.root.join(name), text)
    }

    /// Writes the index and the JUnit file for the entries that `gather` gives.
    pub fn write_index(
        &self,
        gather: impl FnOnce() -> Vec<ScenarioResult>,
    ) -> Result<(), WriteError> {
        let _lock = self.lock()?;
        // Gathered under the lock, so that the last process to write has seen every result.
        let entries = gather();
        write(&self.root.join(JUNIT), &junit::render(&entries))?;
        write(&self.index_path(), &html::index(&entries))
    }

    /// All that is stored here, by this run or an earlier one.
    pub fn read_all(&self) -> Result<Vec<ScenarioResult>, ReadError> {
        Ok(Stored::find(&self.root, &self.root)?.into_iter().map(|stored| stored.entry).collect())
    }

    /// What is stored here under any of `names`, by this run or an earlier one.
    pub fn read(&self, names: &[String]) -> Vec<ScenarioResult> {
        let mut stored: Vec<Stored> = names
            .iter()
            .filter_map(|name| Stored::read(name.clone(), self.root.join(name)))
            .collect();
        for stored in &mut stored {
            stored.date_unless_from(Some(&self.run));
        }
        stored.into_iter().map(|stored| stored.entry).collect()
    }
}
