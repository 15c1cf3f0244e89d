//! The output folder. Files appear whole or not at all, nobody else's file is ever replaced, and an
//! old report is withdrawn before its scenario runs again.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::history::History;
use super::{Entry, html, junit};
use crate::catalogue::name_below;
use crate::journal::Tap;
use crate::outcome::FORMAT;
use crate::{Outcome, Scenario};

const RESULT: &str = "result.json";
const REPORT: &str = "report.html";
const HISTORY: &str = "history.jsonl";
const OUTPUT: &str = "output.log";
const STATUS: &str = "status.json";
const INDEX: &str = "index.html";
const JUNIT: &str = "junit.xml";
const UNFINISHED: &str = "the drill did not finish";

/// What differs from run to run, kept out of the result so that two results can be compared.
#[derive(Serialize, Deserialize)]
struct Status {
    tool: String,
    run: String,
    at: String,
    /// Why there is no result.
    error: Option<String>,
}

pub(crate) struct Folder {
    root: PathBuf,
    run: String,
}

fn cannot(what: &str, path: &Path, error: impl std::fmt::Display) -> String {
    format!(
        "cannot {what} {}: {error}; free some space, or choose another folder with `--out`",
        path.display()
    )
}

impl Folder {
    /// Makes sure that the folder can be written, and withdraws its index.
    pub fn open(root: &Path) -> Result<Self, String> {
        // Under nextest each test is a process, and all of them are one run.
        let run =
            std::env::var("NEXTEST_RUN_ID").unwrap_or_else(|_| uuid::Uuid::new_v4().to_string());
        let folder = Self { root: root.into(), run };
        let _lock = folder.lock()?;
        temporary(root)?;
        withdraw(root, &[INDEX, JUNIT], false)?;
        Ok(folder)
    }

    pub fn index_path(&self) -> PathBuf {
        self.root.join(INDEX)
    }

    pub fn report_path(&self, name: &str) -> PathBuf {
        self.root.join(name).join(REPORT)
    }

    /// Keeps other processes from writing here meanwhile.
    fn lock(&self) -> Result<File, String> {
        let path = self.root.join(".dlq-drill.lock");
        let lock = fs::create_dir_all(&self.root)
            .and_then(|()| File::options().create(true).append(true).open(&path));
        lock.and_then(|file| file.lock().map(|()| file))
            .map_err(|error| cannot("write to", &self.root, error))
    }

    /// Withdraws the old reports of `name`, and marks it as unfinished until it is stored.
    pub fn begin(&self, name: &str) -> Result<(), String> {
        let _lock = self.lock()?;
        self.clear(name, &[RESULT, REPORT, HISTORY, OUTPUT])?;
        self.write_status(name, Some(UNFINISHED))
    }

    fn clear(&self, name: &str, files: &[&str]) -> Result<(), String> {
        let folder = self.root.join(name);
        // Beside our own status file, even a damaged file is ours.
        let is_ours = is_ours(&folder.join(STATUS)).unwrap_or(false);
        withdraw(&folder, files, is_ours)?;
        withdraw(&folder, &[STATUS], false)
    }

    fn write_status(&self, name: &str, error: Option<&str>) -> Result<(), String> {
        let at = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        let status = Status {
            tool: "dlq-drill".into(),
            run: self.run.clone(),
            at,
            error: error.map(Into::into),
        };
        write(&self.root.join(name).join(STATUS), &to_json(&status))
    }

    pub fn start_history(&self, name: &str, scenario: &Scenario) -> Result<(History, Tap), String> {
        Ok(History::start(temporary(&self.root.join(name))?, scenario))
    }

    pub fn store_history(&self, name: &str, history: History) -> Result<(), String> {
        let path = self.root.join(name).join(HISTORY);
        history
            .finish()
            .and_then(|file| Ok(file.persist(&path)?))
            .map(drop)
            .map_err(|error| cannot("write", &path, error))
    }

    pub fn store(&self, entry: &Entry) -> Result<(), String> {
        let _lock = self.lock()?;
        self.write_outcome(entry)?;
        self.write_status(&entry.name, entry.result.as_ref().err().map(String::as_str))
    }

    /// Writes the reports of an entry that was read from `stored`, which may be this folder.
    pub fn restore(&self, stored: &Stored) -> Result<(), String> {
        let (_lock, folder) = (self.lock()?, self.root.join(&stored.entry.name));
        if fs::canonicalize(&folder)
            .is_ok_and(|it| fs::canonicalize(&stored.folder).is_ok_and(|from| from == it))
        {
            withdraw(&folder, &[REPORT], false)?;
            return stored
                .entry
                .result
                .iter()
                .try_for_each(|it| write(&folder.join(REPORT), &html::report(it, &stored.entry)));
        }
        self.clear(&stored.entry.name, &[RESULT, REPORT, HISTORY, OUTPUT])?;
        self.write_outcome(&stored.entry)?;
        match &stored.status {
            Some(status) if stored.entry.result.is_ok() => {
                write(&folder.join(STATUS), &to_json(status))
            }
            _ => self.write_status(
                &stored.entry.name,
                stored.entry.result.as_ref().err().map(String::as_str),
            ),
        }
    }

    fn write_outcome(&self, entry: &Entry) -> Result<(), String> {
        let Ok(outcome) = &entry.result else { return Ok(()) };
        let folder = self.root.join(&entry.name);
        if !outcome.log.is_empty() {
            let heading = r#"# "dlq-drill" kept this output. Each line: name/process, seconds of scenario time, text."#;
            write(&folder.join(OUTPUT), &format!("{heading}\n{}", outcome.log))?;
        }
        write(&folder.join(RESULT), &to_json(outcome))?;
        write(&folder.join(REPORT), &html::report(outcome, entry))
    }

    /// Writes the index and the JUnit file for the entries that `gather` gives.
    pub fn write_index(&self, gather: impl FnOnce() -> Vec<Entry>) -> Result<(), String> {
        let _lock = self.lock()?;
        let entries = gather();
        write(&self.root.join(JUNIT), &junit::render(&entries))?;
        write(&self.index_path(), &html::index(&entries))
    }

    /// What is stored here under any of `names`, by this run or an earlier one.
    pub fn read(&self, names: &[String]) -> Vec<Entry> {
        let mut stored: Vec<Stored> = names
            .iter()
            .filter_map(|name| Stored::read(name.clone(), self.root.join(name)))
            .collect();
        stored.iter_mut().for_each(|it| it.date_unless_from(Some(&self.run)));
        stored.into_iter().map(|it| it.entry).collect()
    }
}

/// One scenario's files, read back.
pub(crate) struct Stored {
    pub entry: Entry,
    pub folder: PathBuf,
    /// Whether there was a result, and it could not be read.
    pub is_damaged: bool,
    status: Option<Status>,
}

impl Stored {
    /// All that is stored at or below `root`, but for what is below `except`.
    pub fn find(root: &Path, except: &Path) -> Result<Vec<Self>, String> {
        let except = fs::canonicalize(except).ok();
        let is_wanted = |it: &walkdir::DirEntry| {
            it.file_type().is_dir()
                && (it.depth() == 0 || fs::canonicalize(it.path()).ok() != except)
        };
        let mut found = Vec::new();
        for folder in WalkDir::new(root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted)
        {
            let folder = folder
                .map_err(|error| format!("cannot read {}: {error}", root.display()))?
                .into_path();
            let own_name = || {
                fs::canonicalize(root)
                    .ok()
                    .and_then(|it| Some(it.file_name()?.to_string_lossy().into()))
            };
            let name =
                Some(name_below(root, &folder)).filter(|name| !name.is_empty()).or_else(own_name);
            found.extend(Self::read(name.unwrap_or_else(|| "result".into()), folder));
        }
        let statuses = found.iter().filter_map(|it| it.status.as_ref());
        let latest = statuses.max_by_key(|status| &status.at).map(|status| status.run.clone());
        found.iter_mut().for_each(|it| it.date_unless_from(latest.as_ref()));
        Ok(found)
    }

    fn read(name: String, folder: PathBuf) -> Option<Self> {
        let status: Option<Status> =
            fs::read(folder.join(STATUS)).ok().and_then(|it| serde_json::from_slice(&it).ok());
        let path = folder.join(RESULT);
        let (result, is_damaged) = match status.as_ref().and_then(|status| status.error.clone()) {
            Some(error) => (Err(error), false),
            None if status.is_none() && !path.exists() => return None,
            None => match read_result(&path) {
                Ok(outcome) => (Ok(outcome), false),
                Err(why) => (Err(format!("{} {why}", path.display())), true),
            },
        };
        Some(Self { entry: Entry { name, result, earlier: None }, folder, is_damaged, status })
    }

    fn date_unless_from(&mut self, run: Option<&String>) {
        let earlier = self.status.as_ref().filter(|status| Some(&status.run) != run);
        self.entry.earlier = earlier.map(|status| {
            status.at.chars().take(16).collect::<String>().replace('T', " ") + " UTC"
        });
    }
}

fn read_result(path: &Path) -> Result<Outcome, String> {
    let damaged =
        |error: &dyn std::fmt::Display| format!("is damaged ({error}); run its scenario again");
    let bytes = fs::read(path)
        .map_err(|error| format!("cannot be read ({error}); run its scenario again"))?;
    let value: serde_json::Value =
        serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
    match value["format"].as_u64() {
        Some(format) if format > FORMAT.into() => Err(format!("has format {format}, and this dlq-drill reads up to {FORMAT}; upgrade dlq-drill")),
        _ => Outcome::deserialize(&value).map_err(|error| match value["version"].as_str() {
            Some(version) if version != env!("CARGO_PKG_VERSION") => format!("is from dlq-drill {version:?}, and this one cannot read it ({error}); upgrade dlq-drill"),
            _ => damaged(&error),
        }),
    }
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("results have string keys") + "\n"
}

/// Each file that we write says so near its start.
fn is_ours(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(300).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    Ok(start.contains(r#""dlq-drill""#)
        || (start.starts_with(r#"{"format":"#) && start.contains(r#","scenario":"#)))
}

fn withdraw(folder: &Path, files: &[&str], are_ours: bool) -> Result<(), String> {
    for path in files.iter().map(|file| folder.join(file)) {
        match is_ours(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Ok(false) if !are_ours => {
                return Err(format!(
                    "{} was not written by dlq-drill, so it is left alone; move it, or choose another folder with `--out`",
                    path.display()
                ));
            }
            _ => fs::remove_file(&path).map_err(|error| cannot("replace", &path, error))?,
        }
    }
    Ok(())
}

fn temporary(folder: &Path) -> Result<NamedTempFile, String> {
    // Made like any other file, since a temporary file's own permissions would hide it from others.
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let file = fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(".dlq-drill-").make_in(folder, create));
    file.map_err(|error| cannot("write to", folder, error))
}

fn write(path: &Path, text: &str) -> Result<(), String> {
    let mut file = temporary(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(text.as_bytes())
        .and_then(|()| Ok(file.persist(path)?))
        .map(drop)
        .map_err(|error| cannot("write", path, error))
}
