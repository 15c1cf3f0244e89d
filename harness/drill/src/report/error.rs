//! What can go wrong with an output folder.
//!
//! Writing and reading have a type each because they are blamed differently: a folder that cannot
//! be written stops the run, while a stored file that cannot be read is bad input. Each message
//! includes its source, since it is printed alone.

use std::io;
use std::path::{Path, PathBuf};

use crate::outcome::FORMAT;

/// Why a report could not be written.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    #[error(
        "cannot {action} {path}: {source}; free some space, or choose another folder with `--out`"
    )]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error(
        "{path} was not written by dlq-drill, so it is left alone; move it, or choose another folder with `--out`"
    )]
    NotOurs { path: PathBuf },
    #[error(
        "{path} has been edited, and is left as it is; move or remove it, or choose another folder with `--out`"
    )]
    Edited { path: PathBuf },
    #[error(
        "{path} is an input of this command, and would be replaced by its output; use a copy outside that folder, or choose another folder with `--out`"
    )]
    Input { path: PathBuf },
    #[error("cannot add to {path}, which GITHUB_STEP_SUMMARY names: {source}")]
    StepSummary { path: PathBuf, source: io::Error },
}

impl WriteError {
    /// `action` completes "cannot ... PATH".
    pub(super) fn cannot(action: &'static str, path: &Path, source: io::Error) -> Self {
        Self::Io { action, path: path.into(), source }
    }
}

/// Why stored results could not be read back.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadError {
    #[error("cannot read {root}: {source}")]
    Folder { root: PathBuf, source: walkdir::Error },
    #[error("{folder} holds no result.json; give a folder that `run` has written to")]
    NoResults { folder: PathBuf },
    #[error("{path} is damaged; run its scenario again")]
    StatusDamaged { path: PathBuf },
    #[error("{path} cannot be read ({source}); run its scenario again")]
    ResultUnreadable { path: PathBuf, source: io::Error },
    #[error("{path} is damaged ({source}); run its scenario again")]
    ResultDamaged { path: PathBuf, source: serde_json::Error },
    #[error(
        "{path} has format {format}, and this dlq-drill reads up to {FORMAT}; upgrade dlq-drill"
    )]
    ResultOfLaterFormat { path: PathBuf, format: u64 },
    /// The format is known, but another version may have added a measure or a cause to it.
    #[error(
        "{path} is from dlq-drill {version:?}, and this one cannot read it ({source}); upgrade dlq-drill"
    )]
    ResultOfOtherVersion { path: PathBuf, version: String, source: serde_json::Error },
    #[error("{path} is damaged ({source}); search again")]
    SearchDamaged { path: PathBuf, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("{path} has a later format; upgrade dlq-drill")]
    SearchOfLaterFormat { path: PathBuf },
}

/// Why a scenario has no outcome. It is only words, since it is stored in `status.json` and may be
/// read back by another process.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct NoVerdict(String);

impl NoVerdict {
    pub fn because(reason: impl std::fmt::Display) -> Self {
        Self(reason.to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The first line. The rest may be a piece of the scenario, or a process's last output.
    pub fn headline(&self) -> &str {
        self.0.lines().next().unwrap_or_default()
    }
}
