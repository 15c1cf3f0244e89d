//! What `scan` and `import` share: which files to read, and with what values.

use std::path::{Path, PathBuf};

use dlq_drill_core::text::printable;
use dlq_drill_import::{Imported, Request, Unreadable};

use super::{Exit, Stop, console};

#[derive(clap::Args)]
pub(super) struct Templates {
    /// A template, a plan, or a folder up to a whole repository
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Give a parameter, a variable or a serverless.yml option a value
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = pair)]
    vars: Vec<(String, String)>,
    /// Read Terraform variables from a .tfvars file
    #[arg(long = "var-file", value_name = "FILE")]
    var_files: Vec<PathBuf>,
    /// Read only this environment, like prod [default: `scan` reads all, and production decides; `import` reads production]
    #[arg(long = "env", value_name = "NAME")]
    environment: Option<String>,
    /// First fetch remote Terraform modules, with your own terraform or tofu
    #[arg(long)]
    get_modules: bool,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.into(), value.into())).ok_or("write it like Stage=prod")
}

impl From<Unreadable> for Stop {
    fn from(error: Unreadable) -> Self {
        match error {
            Unreadable::Settings(mistake) => mistake.into(),
            error => Exit::BadInput.because(error),
        }
    }
}

impl Templates {
    /// `has_code` if the real consumers are to be run.
    pub fn request(&self, has_code: bool) -> Request {
        Request {
            path: self.path.clone(),
            vars: self.vars.iter().cloned().collect(),
            var_files: self.var_files.clone(),
            environment: self.environment.clone(),
            assumes_sources: has_code,
            ..Request::default()
        }
    }

    /// The files and folders that the user named.
    pub fn inputs(&self) -> impl Iterator<Item = &Path> {
        self.var_files.iter().chain([&self.path]).map(PathBuf::as_path)
    }

    /// Reads the files, and says which are broken. A mistyped `--var` would leave a default to be judged in its place.
    pub fn read(&self, has_code: bool) -> Result<Imported, Stop> {
        let mut imported = self.request(has_code).read()?;
        if self.get_modules && !imported.unfetched.is_empty() {
            super::modules::fetch(&imported.unfetched, &imported.secrets)?;
            imported = self.request(has_code).read()?;
        }
        for broken in &imported.broken {
            console::complain(&Exit::BadInput.because(broken));
        }
        for name in &imported.unused_vars {
            console::note(&format!(
                "warning: `--var {}` is not used: no file has a parameter or a variable of that name\n",
                printable(name)
            ));
        }
        for entry in &imported.unused_settings {
            console::note(&format!("warning: dlq-drill.yaml {}\n", printable(entry)));
        }
        Ok(imported)
    }

    pub fn no_path(&self, stacks: usize) -> Stop {
        let path = self.path.display();
        Exit::BadInput.because(match stacks {
            0 => format!("no stack was found in {path}; docs/repositories.md lists the kinds of file that are read"),
            _ => format!("no path was found in {path}: nothing there was seen to take events from a queue, a stream, a topic, a rule or a bucket that it declares"),
        })
    }
}
