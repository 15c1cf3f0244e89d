//! The languages whose handlers are found and run, one to a file.

mod node;
mod python;

use std::path::{Path, PathBuf};

pub(super) static LANGUAGES: [&Language; 2] = [&python::PYTHON, &node::NODE];

pub struct Language {
    /// Its key under `handler`, with which the names of Lambda's runtimes for it start.
    pub(super) key: &'static str,
    pub(super) endings: &'static [&'static str],
    /// Whether the dots before a handler's last part folders.
    pub(super) has_dotted_paths: bool,
    /// The variable by which it finds packages, and the folder in a layer that has them.
    pub(super) packages: (&'static str, &'static str),
    /// Below a project's folder, where it may keep an interpreter of its own.
    pub(super) own_interpreter: fn(&Path) -> Option<PathBuf>,
    /// The package that an error says is missing.
    pub missing: fn(&str) -> Option<&str>,
    /// Each file that declares packages with the command that installs those, the likeliest first.
    pub(super) installers: &'static [(&'static str, &'static str)],
    /// The command that installs one package, and how the names of those start that Lambda has without.
    pub(super) installer_of_one: &'static str,
    pub(super) provided: &'static str,
}

impl Language {
    /// The path of the `handler`'s module with no ending, and the name of its function.
    pub(super) fn module_of<'a>(&self, handler: &'a str) -> Option<(String, &'a str)> {
        let (module, function) = handler.trim_start_matches("./").rsplit_once('.')?;
        Some((
            if self.has_dotted_paths { module.replace('.', "/") } else { module.into() },
            function,
        ))
    }

    pub(super) fn file_of(&self, handler: &str, folder: &Path) -> Option<PathBuf> {
        let (module, _) = self.module_of(handler)?;
        self.endings.iter().map(|it| folder.join(format!("{module}.{it}"))).find(|it| it.is_file())
    }
}

/// What stands between the quotes that follow `words` in `error`.
fn quoted_after<'a>(error: &'a str, words: &str) -> Option<&'a str> {
    error.split_once(words)?.1.split(['\'', '"']).nth(1)
}
