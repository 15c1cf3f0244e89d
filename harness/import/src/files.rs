//! The files of a repository, and places in them.
//!
//! A template is untrusted, and names other files. Every read goes through [`Repository`], which
//! refuses whatever lies outside it, also by way of a link.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use aho_corasick::AhoCorasick;
use dlq_drill_text::file::{Decoded, decode, read_past};

/// Plans of large stacks are the largest files that are read.
const MAX_FILE_BYTES: usize = 32 << 20;

/// The folder in which `terraform init` keeps the remote modules that it fetches.
pub const FETCHED_MODULES: &str = ".terraform";

/// Whether `path` is in a fetched module. That is not the user's own text, so no patch changes it.
pub fn is_fetched(path: &Path) -> bool {
    path.iter().any(|part| part == FETCHED_MODULES || part == ".terragrunt-cache")
}

/// A file as text, with its own line ends.
#[derive(Debug)]
pub struct File {
    /// Absolute, with links followed.
    pub path: PathBuf,
    /// The path that reports show, from the current folder or the repository's root.
    pub name: String,
    pub text: String,
    /// The byte order mark before `text`, or nothing. None if the file is UTF-16, of which no diff can be made.
    pub prefix: Option<&'static str>,
    line_starts: Vec<usize>,
    /// False if it does not name this tool, so that its comments need not be searched.
    pub(crate) may_have_remarks: bool,
}

/// A stretch of a file.
#[derive(Clone)]
pub struct Origin {
    pub file: Arc<File>,
    pub span: Range<usize>,
}

/// A file that cannot be read as what it seems to be.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
pub struct Broken {
    pub file: String,
    pub line: usize,
    pub cause: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0} is outside the repository; scan a folder that holds both")]
    Outside(String),
    #[error("cannot read {0}: {1}")]
    Missing(String, std::io::Error),
    #[error(transparent)]
    Broken(#[from] Broken),
}

impl ReadError {
    /// As a flaw of the file called `file`, unless it names a file and a line of its own.
    pub fn into_broken(self, file: &str) -> Broken {
        match self {
            Self::Broken(broken) => broken,
            error => Broken { file: file.into(), line: 1, cause: error.to_string() },
        }
    }
}

impl File {
    pub fn new(
        path: PathBuf,
        name: String,
        text: String,
        prefix: Option<&'static str>,
    ) -> Arc<Self> {
        let bytes = text.as_bytes();
        let ends_line = |at: &usize| {
            bytes[*at] == b'\n' || (bytes[*at] == b'\r' && bytes.get(at + 1) != Some(&b'\n'))
        };
        let line_starts =
            [0].into_iter().chain((0..bytes.len()).filter(ends_line).map(|at| at + 1)).collect();
        let may_have_remarks = text.contains("dlq-drill");
        Arc::new(Self { path, name, text, prefix, line_starts, may_have_remarks })
    }

    /// The line that holds the byte at `offset`, from 1.
    pub fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    /// The line with this number, from 1.
    pub fn text_of_line(&self, line: usize) -> Option<&str> {
        let start = *self.line_starts.get(line.checked_sub(1)?)?;
        Some(
            self.text[start..self.line_starts.get(line).copied().unwrap_or(self.text.len())]
                .trim_end(),
        )
    }

    /// Text from the command line.
    pub fn of_var(text: &str) -> Arc<Self> {
        Self::new(PathBuf::new(), "--var".into(), text.into(), None)
    }

    /// The text with its byte order mark, as it is on disk.
    pub fn saved(&self) -> String {
        format!("{}{}", self.prefix.unwrap_or_default(), self.text)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn at(self: &Arc<Self>, span: Range<usize>) -> Origin {
        Origin { file: self.clone(), span }
    }

    pub fn broken(&self, offset: usize, cause: impl Into<String>) -> Broken {
        Broken { file: self.name.clone(), line: self.line(offset), cause: cause.into() }
    }
}

impl Origin {
    pub fn line(&self) -> usize {
        self.file.line(self.span.start)
    }

    /// Its start alone, for a value that has a line and no text that a patch could replace.
    pub fn start(&self) -> Self {
        self.file.at(self.span.start..self.span.start)
    }

    /// False for a value from the command line.
    pub fn is_in_a_file(&self) -> bool {
        self.file.path.is_absolute()
    }

    pub fn text(&self) -> &str {
        self.file.text.get(self.span.clone()).unwrap_or_default()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_in_a_file() {
            write!(f, "{}:{}", self.file.name, self.line())
        } else {
            f.write_str(&self.file.name)
        }
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The folder that a scan may read from.
pub struct Repository {
    root: PathBuf,
    /// The folder from which files are named.
    base: PathBuf,
    /// What has been read, and any patched text that stands in for a file.
    files: RefCell<HashMap<PathBuf, Arc<File>>>,
}

impl Repository {
    /// The Git checkout around `path`, which is absolute, or else its own folder.
    pub fn around(path: &Path, patched: &[Arc<File>]) -> Self {
        let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
        let root = folder.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(folder);
        let here = std::env::current_dir().and_then(|here| here.canonicalize()).ok();
        let base = here.filter(|here| path.starts_with(here)).unwrap_or_else(|| root.into());
        let files = patched.iter().map(|file| (file.path.clone(), file.clone())).collect();
        Self { root: root.into(), base, files: RefCell::new(files) }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn base(&self) -> &Path {
        &self.base
    }

    /// `folder` and those above it, up to the repository's root.
    pub fn upwards<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        folder.ancestors().take_while(|it| it.starts_with(&self.root))
    }

    /// The files that have been read.
    pub fn files(&self) -> Vec<Arc<File>> {
        self.files.borrow().values().cloned().collect()
    }

    pub fn name_of(&self, path: &Path) -> String {
        let name = relative(path, &self.base).to_string_lossy().into_owned();
        if name.is_empty() { ".".into() } else { name }
    }

    /// `path` with its links followed, if that is in the repository.
    pub fn locate(&self, path: &Path) -> Result<PathBuf, ReadError> {
        let name = || self.name_of(path);
        let real = path.canonicalize().map_err(|error| ReadError::Missing(name(), error))?;
        if real.starts_with(&self.root) { Ok(real) } else { Err(ReadError::Outside(name())) }
    }

    pub fn read(&self, path: &Path) -> Result<Arc<File>, ReadError> {
        let path = self.locate(path)?;
        if let Some(file) = self.files.borrow().get(&path) {
            return Ok(file.clone());
        }
        let bytes = self.bytes(&path)?;
        let name = self.name_of(&path);
        if bytes.len() > MAX_FILE_BYTES {
            let cause = format!("the file is larger than {} MiB", MAX_FILE_BYTES >> 20);
            return Err(Broken { file: name, line: 1, cause }.into());
        }
        let Decoded { text, prefix, first_bad } = decode(&bytes);
        let file = File::new(path.clone(), name, text, prefix);
        if let Some(offset) = first_bad {
            let cause = "this is not UTF-8 text; save the file as UTF-8";
            return Err(file.broken(offset, cause).into());
        }
        self.files.borrow_mut().insert(path, file.clone());
        Ok(file)
    }

    /// A file's text even if it is malformed, to tell whether it is a template. If it is,
    /// [`Repository::read`] then reports what is wrong with it.
    pub fn glance(&self, path: &Path) -> Result<String, ReadError> {
        let bytes = self.bytes(&self.locate(path)?)?;
        Ok(decode(&bytes).text.replace('\0', ""))
    }

    /// Those of `signs` that a file has, if it is too large for a glance to show all of it.
    pub fn signs_in_oversized<'a>(&self, path: &Path, signs: &[&'a str]) -> BTreeSet<&'a str> {
        let is_oversized =
            |it: &PathBuf| it.metadata().is_ok_and(|it| it.len() > MAX_FILE_BYTES as u64);
        let file =
            self.locate(path).ok().filter(is_oversized).and_then(|it| fs::File::open(it).ok());
        let found = |file| {
            let search = AhoCorasick::new(signs).expect("the signs are few");
            search
                .stream_find_iter(file)
                .map_while(Result::ok)
                .map(|it| signs[it.pattern()])
                .collect()
        };
        file.map(found).unwrap_or_default()
    }

    /// Reads at most one byte past the limit, which is enough to tell that the file is too large.
    fn bytes(&self, path: &Path) -> Result<Vec<u8>, ReadError> {
        let missing = |error| ReadError::Missing(self.name_of(path), error);
        // Opening a pipe would wait for ever.
        if !path.is_file() {
            return Err(missing(std::io::Error::other("it is not a file")));
        }
        read_past(path, MAX_FILE_BYTES).map_err(missing)
    }

    /// What is directly in `folder`, sorted.
    pub fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, ReadError> {
        let entries = std::fs::read_dir(self.locate(folder)?);
        let entries = entries.map_err(|error| ReadError::Missing(self.name_of(folder), error))?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        Ok(paths)
    }
}

/// The way to `path` from the folder `from`. Both are absolute.
pub fn relative(path: &Path, from: &Path) -> PathBuf {
    pathdiff::diff_paths(path, from).unwrap_or_else(|| path.into())
}
