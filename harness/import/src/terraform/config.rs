//! The blocks of one folder of Terraform source, parsed and not yet evaluated.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block, Body};
use indexmap::IndexMap;

use super::syntax::parse;
use crate::files::{File, Origin, ReadError, Repository};
use crate::stack::{Skipped, Stack};
use crate::unknown::Unknown;

/// A block or a local, with the file that it is written in.
pub(super) struct Declared<T = Block> {
    pub item: T,
    pub file: Arc<File>,
    /// Whether a file like `override.tf` has it too. What that file changes is not read.
    pub is_overridden: bool,
}

impl<T: Span> Declared<T> {
    fn new(item: T, file: &Arc<File>) -> Self {
        Self { item, file: file.clone(), is_overridden: false }
    }

    pub fn origin(&self) -> Origin {
        self.file.at(self.item.span().unwrap_or_default())
    }
}

impl Declared {
    /// Whether a variable or an output is declared as a secret.
    pub fn is_sensitive(&self) -> bool {
        let flag = |name| self.item.body.get_attribute(name).map(|flag| &flag.value);
        let is_on =
            |flag: &Expression| flag.as_bool() != Some(false) && flag.as_str() != Some("false");
        ["sensitive", "ephemeral"].into_iter().filter_map(flag).any(is_on)
    }
}

#[derive(Default)]
pub(super) struct Config {
    pub folder: PathBuf,
    /// By address, like `var.stage`, `output.arn`, `module.jobs`, `data.TYPE.NAME` or `TYPE.NAME`.
    pub blocks: IndexMap<String, Declared>,
    pub locals: IndexMap<String, Declared<Attribute>>,
    /// Set if a file could not be read, since it may hold what decides a verdict.
    pub doubt: Option<Unknown>,
    /// The `backend` block, which says where its state is kept.
    pub backend: Option<Declared>,
    /// The blocks that configure AWS's provider.
    pub providers: Vec<Declared>,
}

pub(crate) fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "tf" || ending == "tofu")
}

impl Config {
    /// The files of `beside` are copied over those of `folder`, as Terragrunt does with a unit's own.
    pub fn read(
        folder: &Path,
        beside: Option<&Path>,
        repository: &Repository,
        stack: &mut Stack,
    ) -> Self {
        let mut config = Self { folder: folder.into(), ..Self::default() };
        let is_override = |path: &PathBuf| {
            path.file_stem().is_some_and(|stem| {
                stem == "override" || stem.to_string_lossy().ends_with("_override")
            })
        };
        let mut paths = repository.list(folder).unwrap_or_default();
        let own = beside
            .filter(|it| *it != folder)
            .and_then(|it| repository.list(it).ok())
            .unwrap_or_default();
        paths.retain(|path| own.iter().all(|it| it.file_name() != path.file_name()));
        paths.extend(own);
        paths.sort_by_key(is_override);
        for path in &paths {
            let name = repository.name_of(path);
            // OpenTofu reads `a.tofu` in place of `a.tf`.
            let is_replaced = path.extension().is_some_and(|ending| ending == "tf")
                && paths.contains(&path.with_extension("tofu"));
            let is_hidden =
                path.file_name().is_some_and(|it| it.to_string_lossy().starts_with('.'));
            if name.ends_with(".tf.json") {
                let why = "Terraform's JSON syntax is not read; scan a plan in its place";
                stack.skipped.push(Skipped::file(name.clone(), why));
            } else if !is_source(path) || is_replaced || is_hidden {
                continue;
            } else {
                match repository.read(path).and_then(|file| Ok((parse(&file)?, file))) {
                    Ok((body, file)) => {
                        config.add(body, &file, is_override(path));
                        continue;
                    }
                    Err(ReadError::Broken(broken)) => stack.broken.push(broken),
                    Err(error) => {
                        stack.skipped.push(Skipped::file(name.clone(), error.to_string()))
                    }
                }
            }
            config.doubt = Some(Unknown::new(format!("{name} was not read")));
        }
        config
    }

    /// The blocks of one `kind`, like `var` or `output`, by their names.
    pub fn named(&self, kind: &str) -> impl Iterator<Item = (&str, &Declared)> {
        self.blocks.iter().filter_map(move |(address, block)| {
            Some((address.strip_prefix(kind)?.strip_prefix('.')?, block))
        })
    }

    pub fn add(&mut self, body: Body, file: &Arc<File>, is_override: bool) {
        for block in body.into_blocks() {
            let labels =
                block.labels.iter().map(|label| label.as_str()).collect::<Vec<_>>().join(".");
            let address = match block.ident.as_str() {
                "resource" => labels,
                "variable" => format!("var.{labels}"),
                kind @ ("data" | "module" | "output") => format!("{kind}.{labels}"),
                "provider" if labels == "aws" => {
                    self.providers.push(Declared::new(block, file));
                    continue;
                }
                "terraform" => {
                    let backend = block.body.into_blocks().find(|it| it.has_ident("backend"));
                    self.backend =
                        backend.map(|it| Declared::new(it, file)).or(self.backend.take());
                    continue;
                }
                "locals" => {
                    for item in block.body.into_attributes() {
                        self.locals.insert(item.key.as_str().into(), Declared::new(item, file));
                    }
                    continue;
                }
                _ => continue,
            };
            match self.blocks.get_mut(&address) {
                Some(earlier) if is_override => earlier.is_overridden = true,
                _ => drop(self.blocks.insert(address, Declared::new(block, file))),
            }
        }
    }
}
