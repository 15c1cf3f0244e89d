//! The repository's own saved events, for code that has no use for made-up ones.

use std::path::{Path, PathBuf};

use dlq_drill_core::scenario::samples::likely_ids;

/// Each try starts the code.
const MOST_TRIES: usize = 8;
/// What the path of a saved event usually has in it.
const WORDS: [&str; 5] = ["event", "fixture", "sample", "test", "payload"];

/// A file of events, and where their ids are.
pub(super) struct Fixture {
    pub file: PathBuf,
    pub id_at: String,
}

/// Those among `files`, in the folder `root`, that are worth trying. The nearest to the handlers' `folders` are first.
pub(super) fn candidates(files: &[PathBuf], root: &Path, folders: &[PathBuf]) -> Vec<Fixture> {
    let is_likely = |file: &&PathBuf| {
        let way = file.strip_prefix(root).unwrap_or(file).to_string_lossy().to_lowercase();
        [".json", ".jsonl"].iter().any(|it| way.ends_with(it))
            && WORDS.iter().any(|it| way.contains(it))
            && !file.is_symlink()
    };
    let mut likely: Vec<_> = files.iter().filter(is_likely).collect();
    let shared = |file: &Path, folder: &PathBuf| {
        file.iter().zip(folder).take_while(|(one, other)| one == other).count()
    };
    likely.sort_by_cached_key(|file| {
        std::cmp::Reverse(folders.iter().map(|it| shared(file, it)).max())
    });
    let with_ids = |file: &PathBuf| {
        let (ids, file) = (likely_ids(file).into_iter().take(3), file.clone());
        ids.map(move |id_at| Fixture { file: file.clone(), id_at })
    };
    likely.into_iter().flat_map(with_ids).take(MOST_TRIES).collect()
}
