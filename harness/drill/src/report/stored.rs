//! Results, read back from an output folder.
//!
//! The files may be damaged, or from another version. Such a result becomes an entry with no
//! verdict, so that it hides no other and is never taken for a pass. A status that holds an error
//! overrules the result beside it. A result with no status is believed, so that it can be sent
//! alone.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use walkdir::WalkDir;

use super::files::{RESULT, STATUS, StatusFile};
use super::{NoVerdict, ReadError, ScenarioResult};
use crate::Outcome;
use crate::batch::catalogue::name_below;
use crate::batch::shard::Part;
use crate::outcome::FORMAT;

/// One scenario's files, read back.
pub(crate) struct Stored {
    pub entry: ScenarioResult,
    pub folder: PathBuf,
    /// Whether there was a result, and it could not be read.
    pub is_damaged: bool,
    pub(super) status: Option<StatusFile>,
}

impl Stored {
    /// All that is stored at or below `root`, but for what is below `except`.
    pub fn find(root: &Path, except: &Path) -> Result<Vec<Self>, ReadError> {
        let mut found = Vec::new();
        for folder in folders(root, except)? {
            let own_name = || {
                fs::canonicalize(root)
                    .ok()
                    .and_then(|root| Some(root.file_name()?.to_string_lossy().into()))
            };
            let name =
                Some(name_below(root, &folder)).filter(|name| !name.is_empty()).or_else(own_name);
            found.extend(Self::read(name.unwrap_or_else(|| "result".into()), folder));
        }
        let statuses = found.iter().filter_map(|stored| stored.status.as_ref());
        let latest = statuses.max_by_key(|status| &status.at).map(|status| status.run.clone());
        for stored in &mut found {
            stored.date_unless_from(latest.as_ref());
        }
        Ok(found)
    }

    /// None if `folder` holds neither a status nor a result.
    pub(super) fn read(name: String, folder: PathBuf) -> Option<Self> {
        let status_path = folder.join(STATUS);
        let status: Option<StatusFile> =
            fs::read(&status_path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let path = folder.join(RESULT);
        let (result, is_damaged) = match status.as_ref().and_then(|status| status.error.clone()) {
            Some(error) => (Err(NoVerdict::because(error)), false),
            // It may have said that the result beside it is not to be believed.
            None if status.is_none() && status_path.exists() => {
                (Err(NoVerdict::because(ReadError::StatusDamaged { path: status_path })), true)
            }
            None if status.is_none() && !path.exists() => return None,
            None => match read_result(&path) {
                Ok(outcome) => (Ok(outcome), false),
                Err(error) => (Err(NoVerdict::because(error)), true),
            },
        };
        Some(Self {
            entry: ScenarioResult { name, result, earlier: None },
            folder,
            is_damaged,
            status,
        })
    }

    /// Its share of a sharded run.
    pub fn part(&self) -> Option<&Part> {
        self.status.as_ref()?.part.as_ref()
    }

    /// Gives it a date unless `run` wrote it, so that an old result is not taken for a new one.
    pub(super) fn date_unless_from(&mut self, run: Option<&String>) {
        let earlier = self.status.as_ref().filter(|status| Some(&status.run) != run);
        self.entry.earlier = earlier.map(|status| {
            status.at.chars().take(16).collect::<String>().replace('T', " ") + " UTC"
        });
    }
}

/// The folders at or below `root`, but for those at or below `except`.
pub(super) fn folders(root: &Path, except: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let except = fs::canonicalize(except).ok();
    let is_wanted = |entry: &walkdir::DirEntry| {
        entry.file_type().is_dir()
            && (entry.depth() == 0 || fs::canonicalize(entry.path()).ok() != except)
    };
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let folders = walk.filter_entry(is_wanted).map(|entry| entry.map(walkdir::DirEntry::into_path));
    folders
        .collect::<Result<_, _>>()
        .map_err(|source| ReadError::Folder { root: root.into(), source })
}

fn read_result(path: &Path) -> Result<Outcome, ReadError> {
    let damaged = |source| ReadError::ResultDamaged { path: path.into(), source };
    let bytes = fs::read(path)
        .map_err(|source| ReadError::ResultUnreadable { path: path.into(), source })?;
    // It is read loosely first, so that a file from the future is not called damaged.
    let value: serde_json::Value = serde_json::from_slice(&bytes).map_err(damaged)?;
    if let Some(format) = value["format"].as_u64().filter(|format| *format > FORMAT.into()) {
        return Err(ReadError::ResultOfLaterFormat { path: path.into(), format });
    }
    Outcome::deserialize(&value).map_err(|source| match value["version"].as_str() {
        Some(version) if version != env!("CARGO_PKG_VERSION") => {
            ReadError::ResultOfOtherVersion { path: path.into(), version: version.into(), source }
        }
        _ => damaged(source),
    })
}
