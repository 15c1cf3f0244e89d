//! Finding the stacks under a path, and reading each with what the others export.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::files::Repository;
use crate::stack::{Format, Skipped, Stack, Surroundings};
use crate::{cloudformation, serverless, terraform};

/// Other people's code, and copies that builds make. Hidden folders are left out too.
const LEFT_OUT: [&str; 5] = ["node_modules", "site-packages", "venv", "vendor", "target"];
/// How often stacks are read again with each other's exports, since an export may use an import.
const MOST_PASSES: usize = 4;

/// Where one stack is written.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// CloudFormation, SAM, or what CDK synthesized.
    Template(PathBuf),
    /// A `serverless.yml`.
    Service(PathBuf),
    /// A Terraform plan or state.
    Plan(PathBuf),
    /// A folder of Terraform source.
    Module(PathBuf),
}

impl Source {
    fn path(&self) -> &PathBuf {
        let (Self::Template(path) | Self::Service(path) | Self::Plan(path) | Self::Module(path)) =
            self;
        path
    }

    /// None if it turns out to be no stack.
    fn read(&self, around: Surroundings) -> Option<Stack> {
        if let Self::Module(folder) = self {
            return Some(terraform::read(folder, around));
        }
        match (around.repository.read(self.path()), self) {
            (Ok(file), Self::Template(_)) => cloudformation::read(&file, around),
            (Ok(file), Self::Service(_)) => serverless::read(&file, around),
            (Ok(file), _) => terraform::plan::read(&file, around.secrets),
            (Err(error), _) => {
                let name = around.repository.name_of(self.path());
                Some(Stack::unread(&name, Format::Cloudformation, error.into_broken(&name)))
            }
        }
    }
}

/// The stacks under `path`, and what looks like one and cannot be read.
pub(crate) fn stacks(
    path: &Path,
    excluded: &[PathBuf],
    around: Surroundings,
) -> (Vec<Stack>, Vec<Skipped>) {
    let mut skipped = Vec::new();
    let sources = sources(path, excluded, around.repository, &mut skipped);
    let mut read: Vec<(Source, Stack)> = sources
        .into_iter()
        .filter_map(|source| Some((source.clone(), source.read(around)?)))
        .collect();

    // If the path that was given is a Terraform module, it is the only root module, as it is to
    // Terraform. Folders below it that it does not call, such as its examples, are skipped.
    let is_given = |source: &Source| source.path() == path;
    if let Some((_, root)) =
        read.iter().find(|(source, _)| matches!(source, Source::Module(_)) && is_given(source))
    {
        let reached: BTreeSet<_> = root.parts.iter().cloned().collect();
        let is_apart = |(source, _): &mut (Source, Stack)| {
            matches!(source, Source::Module(_))
                && !is_given(source)
                && !reached.contains(source.path())
        };
        let apart: Vec<_> = read.extract_if(.., is_apart).collect();
        for (source, _) in &apart {
            if apart.iter().all(|(_, other)| !other.parts.contains(source.path())) {
                let why = "the root module does not call it; scan this folder by itself";
                skipped.push(Skipped::file(around.repository.name_of(source.path()), why));
            }
        }
    }
    // A nested template or a called module is part of its parent, unless it leads back to itself.
    let parts: BTreeSet<_> = read
        .iter()
        .flat_map(|(source, stack)| {
            stack.parts.iter().filter(|_| !stack.parts.contains(source.path()))
        })
        .cloned()
        .collect();
    read.retain(|(source, _)| is_given(source) || !parts.contains(source.path()));

    // Reads again each stack that imports something whose value the last pass changed.
    let mut exports = BTreeMap::new();
    for _ in 0..MOST_PASSES {
        let mut next = BTreeMap::<String, Vec<_>>::new();
        for (name, value) in read.iter().flat_map(|(_, stack)| &stack.exports) {
            next.entry(name.clone()).or_default().push(value.clone());
        }
        for (source, stack) in read.iter_mut().filter(|(_, stack)| {
            stack.imports.iter().any(|name| next.get(name) != exports.get(name))
        }) {
            if let Some(again) = source.read(Surroundings { exports: &next, ..around }) {
                *stack = again;
            }
        }
        exports = next;
    }
    (read.into_iter().map(|(_, stack)| stack).collect(), skipped)
}

/// What looks like a stack under `path`. What cannot be scanned as it is goes to `skipped`.
fn sources(
    path: &Path,
    excluded: &[PathBuf],
    repository: &Repository,
    skipped: &mut Vec<Skipped>,
) -> BTreeSet<Source> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0
            || !(name.starts_with('.')
                || excluded.iter().any(|it| it == entry.path())
                || entry.file_type().is_dir()
                    && (LEFT_OUT.contains(&&*name) || name.starts_with("asset.")))
    };
    let mut sources = BTreeSet::new();
    let mut skip =
        |path: &Path, why: &str| skipped.push(Skipped::file(repository.name_of(path), why));
    for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry = match entry {
            Ok(entry) if entry.file_type().is_dir() => continue,
            Ok(entry) => entry,
            Err(error) => {
                skip(error.path().unwrap_or(path), "it cannot be read");
                continue;
            }
        };
        let file = entry.path();
        let folder = file.parent().unwrap_or(file);
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let ending = name.rsplit('.').next().unwrap_or_default();
        if terraform::is_source(file) || name.ends_with(".tf.json") {
            sources.insert(Source::Module(folder.into()));
        } else if name == "cdk.json" && !folder.join("cdk.out").is_dir() {
            skip(file, "this CDK app has no cdk.out; run `cdk synth`, and scan again");
        } else if ["serverless.ts", "serverless.js"].contains(&&*name) {
            skip(file, "it is a program; save what `serverless print` gives as serverless.yml");
        } else if entry.depth() == 0
            || ["yaml", "yml", "json", "template", "tfstate"].contains(&ending)
        {
            match repository.glance(file) {
                Ok(text) => sources.extend(
                    kind_of(&text, &name)
                        .and_then(|kind| Some(kind(repository.locate(file).ok()?))),
                ),
                Err(error) => skip(file, &error.to_string()),
            }
        }
    }
    // A plan or a state beside its source would count everything twice.
    let is_module = |folder: &Path| sources.contains(&Source::Module(folder.into()));
    let beside_source =
        |source: &Source| matches!(source, Source::Plan(file) if file.ancestors().any(is_module));
    sources.iter().filter(|source| !beside_source(source)).cloned().collect()
}

/// What a file seems to be. It is not parsed yet, so that one that is broken is still known for what it is.
fn kind_of(text: &str, name: &str) -> Option<fn(PathBuf) -> Source> {
    let has_key = |key: &str| {
        text.split(['\n', '\r']).any(|line| line.trim_start().starts_with(&format!("{key}:")))
            || text.contains(&format!("\"{key}\""))
    };
    if text.contains("\"terraform_version\"") && text.contains("\"aws_") {
        Some(Source::Plan)
    } else if (name.starts_with("serverless") || text.contains("functions"))
        && !name.ends_with(".template")
        && has_key("provider")
        && has_key("service")
    {
        Some(Source::Service)
    } else {
        (text.contains("AWS::") && has_key("Resources")).then_some(Source::Template)
    }
}
