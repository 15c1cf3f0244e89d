//! The files of an output folder. Each appears whole or not at all, and nobody else's is replaced.
//!
//! A file is written under a temporary name in its own folder and then renamed, so a reader never
//! sees half of it. `--out` may name a folder that holds other things, and people edit what we write,
//! so every write and removal first asks [`ownership`] whose the file is.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::WriteError;
use super::ownership::{self, Standing};
use crate::batch::shard::Part;

pub(super) const RESULT: &str = "result.json";
pub(super) const REPORT: &str = "report.html";
pub(super) const HISTORY: &str = "history.jsonl";
pub(super) const OUTPUT: &str = "output.log";
pub(super) const STATUS: &str = "status.json";
pub(super) const INDEX: &str = "index.html";
pub(super) const JUNIT: &str = "junit.xml";
pub(super) const SEARCH: &str = "search.json";
pub(super) const COUNTEREXAMPLE: &str = "counterexample.yaml";

/// How the name of an unfinished file starts. Six random characters follow.
const TEMPORARY: &str = ".dlq-drill-";

/// What differs from run to run, kept out of the result so that two results can be compared.
#[derive(Serialize, Deserialize)]
pub(super) struct StatusFile {
    /// It comes first, so that the file is known by its start.
    pub tool: String,
    /// An id that all scenarios of one run share.
    pub run: String,
    /// When it was written, in RFC 3339, which sorts as text.
    pub at: String,
    /// Why there is no result.
    pub error: Option<String>,
    /// Set by `run --shard`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Part>,
}

pub(crate) fn json_line(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("results have string keys") + "\n"
}

/// Removes those of `files` that exist, or none of them if any is not ours to remove.
pub(super) fn withdraw(folder: &Path, files: &[&str]) -> Result<(), WriteError> {
    let paths: Vec<_> = files.iter().map(|file| folder.join(file)).collect();
    let standings = paths.iter().map(|path| replaceable(path)).collect::<Result<Vec<_>, _>>()?;
    for (path, standing) in paths.iter().zip(standings) {
        match standing {
            Standing::Absent => Ok(()),
            Standing::Unverified => set_aside(path),
            _ => fs::remove_file(path),
        }
        .map_err(|error| WriteError::cannot("replace", path, error))?;
    }
    Ok(())
}

fn replaceable(path: &Path) -> Result<Standing, WriteError> {
    match ownership::standing(path).map_err(|error| WriteError::cannot("replace", path, error))? {
        Standing::Edited => Err(WriteError::Edited { path: path.into() }),
        Standing::Foreign => Err(WriteError::NotOurs { path: path.into() }),
        standing => Ok(standing),
    }
}

/// Keeps a file that may have been edited as `NAME.bak`.
fn set_aside(path: &Path) -> io::Result<()> {
    let mut aside = path.with_added_extension("bak");
    while aside.symlink_metadata().is_ok() {
        aside.add_extension("bak");
    }
    fs::rename(path, aside)
}

/// A new file in `folder`, which is removed again unless it is persisted.
pub(super) fn temporary(folder: &Path) -> Result<NamedTempFile, WriteError> {
    // Made like any other file, since a temporary file's own permissions would hide it from others.
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let file = fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().prefix(TEMPORARY).make_in(folder, create));
    file.map_err(|error| WriteError::cannot("write to", folder, error))
}

/// Removes the unfinished files of a run that was killed. One that stays does no harm.
pub(super) fn remove_temporaries(folder: &Path) {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let is_temporary =
        |name: &str| name.strip_prefix(TEMPORARY).is_some_and(|random| random.len() == 6);
    for entry in entries.filter(|entry| entry.file_name().to_str().is_some_and(is_temporary)) {
        let _ = fs::remove_file(entry.path());
    }
}

/// Puts `text` at `path` in one step.
pub(super) fn write(path: &Path, text: &str) -> Result<(), WriteError> {
    put(path, filled(path, text)?)
}

/// The same for a file that has been filled bit by bit.
pub(super) fn put(path: &Path, file: NamedTempFile) -> Result<(), WriteError> {
    make_way(path)?;
    let list = ownership::list_with(path, file.path())
        .map_err(|error| WriteError::cannot("write", path, error))?;
    let list_path = path.with_file_name(ownership::LIST);
    persist(filled(&list_path, &list)?, &list_path)?;
    persist(file, path)
}

/// Writes an imported scenario, which has its checksum in its first line.
pub(crate) fn write_signed(path: &Path, text: &str) -> Result<(), WriteError> {
    // One whose first line was taken out has been edited too.
    make_way(path).map_err(|error| match error {
        WriteError::NotOurs { path } => WriteError::Edited { path },
        error => error,
    })?;
    persist(filled(path, &ownership::signed(text))?, path)
}

fn make_way(path: &Path) -> Result<(), WriteError> {
    if replaceable(path)? == Standing::Unverified {
        set_aside(path).map_err(|error| WriteError::cannot("replace", path, error))?;
    }
    Ok(())
}

fn filled(path: &Path, text: &str) -> Result<NamedTempFile, WriteError> {
    let mut file = temporary(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(text.as_bytes()).map_err(|error| WriteError::cannot("write", path, error))?;
    Ok(file)
}

fn persist(file: NamedTempFile, path: &Path) -> Result<(), WriteError> {
    file.persist(path).map(drop).map_err(|error| WriteError::cannot("write", path, error.error))
}
