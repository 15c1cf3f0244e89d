//! From a repository's templates to scenarios, and from a fix back to a patch of those templates.
//!
//! This crate is internal. Depend on `dlq-drill`, whose API is the one that stays compatible.
//!
//! Nothing in a template is executed, no file outside the repository is read, and no drill is run
//! here. `docs/architecture.md` lists the modules, each of which uses only those above it.

#![allow(missing_docs, reason = "items are public for the sibling crates, not for users")]

mod access;
mod budget;
mod cloudformation;
mod discover;
mod document;
mod dotenv;
mod files;
mod grants;
pub mod graph;
pub mod patch;
pub mod path;
pub mod scenario;
mod secret;
mod serverless;
mod settings;
mod sinks;
mod stack;
mod terraform;
mod unknown;
mod value;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

pub use dotenv::dotenv_entries;
pub use files::{Broken, File, Origin};
pub use secret::Hider;
pub use stack::{Format, Skipped, Written};

use files::Repository;
use graph::Graph;
use secret::SecretLog;
use settings::Settings;
use stack::Surroundings;

/// Evaluation recurses, within its budget, more deeply than a thread's usual stack allows.
const STACK_BYTES: usize = 256 << 20;

/// What to read.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A file or a folder.
    pub path: PathBuf,
    pub vars: BTreeMap<String, String>,
    pub var_files: Vec<PathBuf>,
    /// Text that stands in for some of the files.
    pub patched: Vec<Arc<File>>,
}

#[derive(Debug, thiserror::Error)]
#[error("cannot read {}: {cause}", path.display())]
pub struct Unreadable {
    path: PathBuf,
    cause: std::io::Error,
}

/// All that was found.
#[derive(Debug)]
pub struct Imported {
    pub graph: Graph,
    /// Each stack's name and format, the nearest first.
    pub stacks: Vec<(String, Format)>,
    pub broken: Vec<Broken>,
    /// Those of the request's `vars` that nothing takes.
    pub unused_vars: Vec<String>,
    /// Each entry of `dlq-drill.yaml` that changes nothing, in words.
    pub unused_settings: Vec<String>,
    /// What a diff of the files must not show.
    pub secrets: Hider,
}

impl Request {
    pub fn read(&self) -> Result<Imported, Unreadable> {
        let real = |path: &PathBuf| {
            path.canonicalize().map_err(|cause| Unreadable { path: path.clone(), cause })
        };
        let path = real(&self.path)?;
        let var_files = self.var_files.iter().map(real).collect::<Result<Vec<_>, _>>()?;
        let work = || {
            let repository = Repository::around(&path, &self.patched);
            let secrets = SecretLog::default();
            let around = Surroundings {
                repository: &repository,
                secrets: &secrets,
                vars: &self.vars,
                var_files: &var_files,
                exports: &BTreeMap::new(),
            };
            let (settings, mistake) = match Settings::read(&path, &repository) {
                Ok(settings) => (settings, None),
                Err(mistake) => (Settings::default(), Some(mistake)),
            };
            let (stacks, skipped) = discover::stacks(&path, &settings.exclude, around);
            let mut imported = self.joined(stacks, skipped, secrets.into_hider());
            imported.broken.extend(mistake);
            let trusted = imported.graph.trust(&settings.trust).into_iter();
            let trusted =
                trusted.map(|name| format!("trusts `{name}`, and no hop here turns on that"));
            let absent =
                settings.exclude.iter().filter(|it| !it.exists()).filter_map(|it| it.file_name());
            let absent = absent.map(|name| {
                format!("excludes `{}`, which is no file or folder here", name.display())
            });
            imported.unused_settings = trusted.chain(absent).collect();
            imported
        };
        std::thread::scope(|scope| {
            let thread =
                std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            let thread = thread.map_err(|cause| Unreadable { path: self.path.clone(), cause })?;
            Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        })
    }

    fn joined(
        &self,
        mut stacks: Vec<stack::Stack>,
        skipped: Vec<Skipped>,
        secrets: Hider,
    ) -> Imported {
        let inputs: BTreeSet<_> = stacks.iter().flat_map(|stack| &stack.inputs).collect();
        let unused_vars = self
            .vars
            .keys()
            .filter(|name| !inputs.contains(name) && !name.starts_with("AWS::"))
            .cloned()
            .collect();
        let mut broken: Vec<_> = stacks.iter().flat_map(|stack| stack.broken.clone()).collect();
        broken.iter_mut().for_each(|broken| secrets.hide(&mut broken.cause));
        broken.sort_by_key(Broken::to_string);
        broken.dedup();
        let mut graph = Graph::new(&stacks, self.vars.get("AWS::AccountId").map(String::as_str));
        graph.skipped.extend(stacks.iter().flat_map(|stack| stack.skipped.clone()).chain(skipped));
        graph.hide(&secrets);
        let unread = |broken: &Broken| Skipped {
            file: broken.file.clone(),
            line: broken.line,
            resource: broken.file.clone(),
            why: broken.to_string(),
            // It has a finding of its own.
            is_harmless: true,
        };
        graph.skipped.extend(broken.iter().map(unread));
        graph.skipped.sort();
        graph.skipped.dedup();
        stacks.sort_by_key(|stack| stack.name.len());
        Imported {
            graph,
            stacks: stacks.into_iter().map(|stack| (stack.name, stack.format)).collect(),
            broken,
            unused_vars,
            unused_settings: Vec::new(),
            secrets,
        }
    }
}
