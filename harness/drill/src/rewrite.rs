//! Changing the user's own files in place, for `fix --write` and `scan --write`: all of them or none.
//!
//! Every new version is written beside its file before any takes its place, by a rename. So a full
//! disk or a folder that cannot be written changes nothing, and no file is ever seen half written.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// One file, with the text that it must still have and the text that it gets.
pub(crate) struct Rewrite {
    pub path: PathBuf,
    pub old: String,
    pub new: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RewriteError {
    #[error("{0} has changed since it was read, so nothing was written; try again")]
    Changed(PathBuf),
    #[error("cannot write {0}, so nothing was written: {1}")]
    Io(PathBuf, io::Error),
    #[error("{0} was changed, and could not be put back when another file failed: {1}")]
    HalfDone(PathBuf, io::Error),
}

pub(crate) fn all(rewrites: &[Rewrite]) -> Result<(), RewriteError> {
    let mut staged = Vec::new();
    for Rewrite { path, old, new } in rewrites {
        let cannot = |error| RewriteError::Io(path.clone(), error);
        staged.push(Staged::new(path, new).map_err(cannot)?);
        if fs::read(path).map_err(cannot)? != old.as_bytes() {
            return Err(RewriteError::Changed(path.clone()));
        }
    }
    for (done, file) in staged.into_iter().enumerate() {
        if let Err(error) = file.commit() {
            for Rewrite { path, old, .. } in &rewrites[..done] {
                let restored = Staged::new(path, old).and_then(Staged::commit);
                restored.map_err(|error| RewriteError::HalfDone(path.clone(), error))?;
            }
            return Err(RewriteError::Io(rewrites[done].path.clone(), error));
        }
    }
    Ok(())
}

/// A file's next version, which is removed again unless it is committed.
struct Staged {
    file: NamedTempFile,
    path: PathBuf,
}

impl Staged {
    fn new(path: &Path, text: &str) -> io::Result<Self> {
        // A link stays a link.
        let path = path.canonicalize()?;
        let mut file = NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.as_file().set_permissions(path.metadata()?.permissions())?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        Ok(Self { file, path })
    }

    fn commit(self) -> io::Result<()> {
        self.file.persist(&self.path).map(drop).map_err(|error| error.error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn if_one_file_has_changed_meanwhile_none_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let rewrite = |(name, saved)| {
            let path = folder.path().join(name);
            fs::write(&path, saved).unwrap();
            Rewrite { path, old: "old".into(), new: "new".into() }
        };
        let rewrites = [("a", "old"), ("b", "edited")].map(rewrite);
        assert!(matches!(all(&rewrites), Err(RewriteError::Changed(path)) if path.ends_with("b")));
        assert_eq!(rewrites.map(|it| fs::read_to_string(it.path).unwrap()), ["old", "edited"]);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
    }
}
