//! The files of an output folder. Each appears whole or not at all, and nobody else's is replaced.
//!
//! A file is written under a temporary name in its own folder and then renamed, so a reader never
//! sees half of it. `--out` may name a folder that holds other things, so a file is removed only if
//! it, or the status beside it, says that dlq-drill wrote it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::WriteError;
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
    /// It comes first, so that [`is_ours`] finds it.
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

/// Each file that we write says so near its start.
pub(super) fn is_ours(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(300).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    Ok(start.contains(r#""dlq-drill""#)
        || (start.starts_with(r#"{"format":"#) && start.contains(r#","scenario":"#)))
}

/// Removes those of `files` that exist. Unless `are_ours` vouches for them, each must show that we
/// wrote it.
pub(super) fn withdraw(folder: &Path, files: &[&str], are_ours: bool) -> Result<(), WriteError> {
    for path in files.iter().map(|file| folder.join(file)) {
        match is_ours(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Ok(false) if !are_ours => {
                return Err(WriteError::NotOurs { path });
            }
            _ => fs::remove_file(&path)
                .map_err(|error| WriteError::cannot("replace", &path, error))?,
        }
    }
    Ok(())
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
pub(crate) fn write(path: &Path, text: &str) -> Result<(), WriteError> {
    let mut file = temporary(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(text.as_bytes())
        .and_then(|()| Ok(file.persist(path)?))
        .map(drop)
        .map_err(|error| WriteError::cannot("write", path, error))
}
