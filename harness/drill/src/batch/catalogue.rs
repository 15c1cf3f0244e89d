//! Finding scenario files, and the name that each one's reports go under.
//!
//! A name becomes a folder below the output folder, so two scenarios with one name would overwrite
//! each other's reports. That is refused here, before anything runs. Folders are walked in order of
//! file name, so that every machine of a sharded run sees the same list.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// A scenario file that has been found, and not yet read.
#[derive(Clone, Debug)]
pub(crate) struct Listed {
    /// Its path below the folder given, without the extension, or else its stem.
    pub name: String,
    pub path: PathBuf,
}

/// Why the scenarios cannot be listed. Each message says what to do.
#[derive(Debug, thiserror::Error)]
pub(crate) enum FindError {
    #[error("{path} does not exist; `dlq-drill init` writes a scenario to start from")]
    Missing { path: PathBuf },
    #[error(transparent)]
    Unreadable(walkdir::Error),
    #[error("{folder} holds no .yaml or .yml file; `dlq-drill init` writes one to start from")]
    Empty { folder: PathBuf },
    #[error("{path} cannot have its reports in a folder called `{name}`; rename it")]
    ReservedName { path: PathBuf, name: String },
    #[error(
        "{first} and {second} would both be reported as `{name}`; rename one, or give their common folder"
    )]
    Clash { first: PathBuf, second: PathBuf, name: String },
}

/// The scenarios in `paths`, which are files or folders.
pub(crate) fn find(paths: &[PathBuf]) -> Result<Vec<Listed>, FindError> {
    let mut found = Vec::new();
    for root in paths {
        if !root.is_dir() {
            let name = root.file_stem().unwrap_or_default().to_string_lossy().into();
            if !root.exists() {
                return Err(FindError::Missing { path: root.clone() });
            }
            found.push(Listed { name, path: root.clone() });
            continue;
        }
        let before = found.len();
        let is_shown = |entry: &walkdir::DirEntry| {
            entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
        };
        for entry in WalkDir::new(root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_shown)
        {
            // A file that cannot be read gets its own error later, and hides no other.
            let path = match entry {
                Ok(entry) if entry.file_type().is_dir() => continue,
                Ok(entry) => entry.into_path(),
                Err(error) => error
                    .path()
                    .filter(|path| is_yaml(path))
                    .map(Path::to_path_buf)
                    .ok_or(FindError::Unreadable(error))?,
            };
            if is_yaml(&path) {
                found.push(Listed { name: name_below(root, &path.with_extension("")), path });
            }
        }
        if found.len() == before {
            return Err(FindError::Empty { folder: root.clone() });
        }
    }
    refuse_clashes(&found)?;
    Ok(found)
}

/// `path` relative to `root`, with `/` on every system, since the name is also used in links.
pub(crate) fn name_below(root: &Path, path: &Path) -> String {
    let parts = path.strip_prefix(root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
    parts.collect::<Vec<_>>().join("/")
}

/// Letter case is ignored, as some file systems ignore it.
fn refuse_clashes(found: &[Listed]) -> Result<(), FindError> {
    let mut taken = HashMap::new();
    for Listed { name, path } in found {
        if ["", ".", "..", "index.html", "junit.xml"].contains(&name.as_str()) {
            return Err(FindError::ReservedName { path: path.clone(), name: name.clone() });
        }
        if let Some(first) = taken.insert(name.to_lowercase(), path) {
            return Err(FindError::Clash {
                first: first.clone(),
                second: path.clone(),
                name: name.clone(),
            });
        }
    }
    Ok(())
}

fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
    })
}
