//! Finding scenario files, and the name that each one's reports go under.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

#[derive(Clone, Debug)]
pub(crate) struct Listed {
    /// Its path below the folder given, without the extension, or else its stem.
    pub name: String,
    pub path: PathBuf,
}

/// The scenarios in `paths`, which are files or folders. An error says what to do.
pub(crate) fn find(paths: &[PathBuf]) -> Result<Vec<Listed>, String> {
    let mut found = Vec::new();
    for root in paths {
        if !root.is_dir() {
            let name = root.file_stem().unwrap_or_default().to_string_lossy().into();
            if !root.exists() {
                return Err(format!(
                    "{} does not exist; `dlq-drill init` writes a scenario to start from",
                    root.display()
                ));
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
                    .ok_or_else(|| error.to_string())?,
            };
            if is_yaml(&path) {
                found.push(Listed { name: name_below(root, &path.with_extension("")), path });
            }
        }
        if found.len() == before {
            return Err(format!(
                "{} holds no .yaml or .yml file; `dlq-drill init` writes one to start from",
                root.display()
            ));
        }
    }
    refuse_clashes(found.iter().map(|listed| (listed.name.as_str(), listed.path.as_path())))?;
    Ok(found)
}

pub(crate) fn name_below(root: &Path, path: &Path) -> String {
    let parts = path.strip_prefix(root).unwrap_or(path).iter().map(|part| part.to_string_lossy());
    parts.collect::<Vec<_>>().join("/")
}

/// Letter case is ignored, as some file systems ignore it.
fn refuse_clashes<'a>(names: impl Iterator<Item = (&'a str, &'a Path)>) -> Result<(), String> {
    let mut taken = HashMap::new();
    for (name, path) in names {
        if ["", ".", "..", "index.html", "junit.xml"].contains(&name) {
            return Err(format!(
                "{} cannot have its reports in a folder called `{name}`; rename it",
                path.display()
            ));
        }
        if let Some(other) = taken.insert(name.to_lowercase(), path) {
            let other = other.display();
            let path = path.display();
            return Err(format!(
                "{other} and {path} would both be reported as `{name}`; rename one, or give their common folder"
            ));
        }
    }
    Ok(())
}

fn is_yaml(path: &Path) -> bool {
    path.extension().is_some_and(|extension| {
        extension.eq_ignore_ascii_case("yaml") || extension.eq_ignore_ascii_case("yml")
    })
}
