//! `search.json`, and the merging of a search's shards.
//!
//! Each shard stops at its own first failure. Runs are numbered across all shards, so the lowest
//! number among those failures is the one that a single machine would have found, and the merged
//! answer is that one. With no failure, the coverage of the shards is added up.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::ReadError;
use super::files::SEARCH;
use super::stored::folders;
use crate::SearchOutcome;
use crate::batch::shard::Part;
use crate::outcome::FORMAT;
use crate::search::Coverage;

/// What a search, or one shard of it, did.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Searched {
    tool: String,
    format: u32,
    pub scenario: String,
    part: Part,
    /// False if an error or Ctrl-C ended it early. Such a shard counts as missing.
    is_complete: bool,
    /// The number of the run that failed, among those of all shards.
    pub failed_run: Option<u64>,
    pub coverage: Coverage,
}

/// A record, and the folder that it was read from.
pub(crate) struct StoredSearch {
    pub folder: PathBuf,
    record: Searched,
}

/// The shards of one search, taken together.
pub(crate) struct Merged {
    /// As one machine would have recorded it, but for the coverage of a search that failed.
    pub whole: Searched,
    /// The folder of the earliest failure.
    pub found_in: Option<PathBuf>,
    /// The folders of later ones, which one machine would never have reached.
    pub later: Vec<PathBuf>,
    /// The shards that are absent or incomplete, in words.
    pub missing: Option<String>,
}

impl Searched {
    pub fn new(scenario: &str, part: Part, search: &SearchOutcome) -> Self {
        Self {
            tool: "dlq-drill".into(),
            format: FORMAT,
            scenario: scenario.into(),
            part,
            is_complete: search.error.is_none(),
            failed_run: search.counterexample.as_ref().map(|found| found.run),
            coverage: search.coverage.clone(),
        }
    }

    /// The records at or below `root`, but for those below `except`, each with its folder.
    pub fn find(root: &Path, except: &Path) -> Result<Vec<StoredSearch>, ReadError> {
        let read = |folder: PathBuf| {
            let path = folder.join(SEARCH);
            let damaged = |source| ReadError::SearchDamaged { path: path.clone(), source };
            let bytes = std::fs::read(&path).map_err(|error| damaged(error.into()))?;
            let record: Self =
                serde_json::from_slice(&bytes).map_err(|error| damaged(error.into()))?;
            if record.format > FORMAT {
                return Err(ReadError::SearchOfLaterFormat { path });
            }
            Ok(StoredSearch { folder, record })
        };
        folders(root, except)?
            .into_iter()
            .filter(|folder| folder.join(SEARCH).exists())
            .map(read)
            .collect()
    }

    /// One answer for each search that `records` are shards of.
    pub fn merge(records: Vec<StoredSearch>) -> Vec<Merged> {
        let mut searches = BTreeMap::<String, Vec<StoredSearch>>::new();
        for stored in records {
            searches.entry(stored.record.part.whole.clone()).or_default().push(stored);
        }
        searches.into_values().map(Merged::new).collect()
    }
}

impl Merged {
    fn new(mut shards: Vec<StoredSearch>) -> Self {
        // The earliest failure comes first, and a complete record before an incomplete one.
        shards.sort_by_key(|StoredSearch { record, .. }| {
            (record.failed_run.unwrap_or(u64::MAX), !record.is_complete)
        });
        let mut failed = shards
            .iter()
            .filter(|StoredSearch { record, .. }| record.failed_run.is_some())
            .map(|shard| shard.folder.clone());
        let found_in = failed.next();
        let later = failed.collect();
        let mut whole = Searched { coverage: Coverage::default(), ..shards[0].record.clone() };
        let missing = whole.part.missing(|shard| {
            shards
                .iter()
                .any(|StoredSearch { record, .. }| record.part.shard == shard && record.is_complete)
        });
        // A shard that was given twice is counted once.
        let distinct: BTreeMap<_, _> = shards
            .into_iter()
            .rev()
            .map(|StoredSearch { record, .. }| (record.part.shard.number, record))
            .collect();
        for record in distinct.into_values() {
            whole.coverage.add(record.coverage);
        }
        whole.coverage.runs = whole.failed_run.unwrap_or(whole.coverage.runs);
        Self { whole, found_in, later, missing }
    }
}
