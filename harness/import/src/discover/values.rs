//! Which stacks a file of values may be for: the nearest, or of those the ones that its path names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::sources::{Found, Source};
use crate::choice::names::{has_words, is_usual};
use crate::files::Repository;
use crate::terraform::is_source;

/// Whether `folder` has Terraform that makes something, and not only variables or a backend.
fn makes_something(folder: &Path, repository: &Repository) -> bool {
    let makes = |text: String| {
        text.lines()
            .any(|it| ["resource ", "module "].iter().any(|own| it.trim_start().starts_with(own)))
    };
    let files = repository.list(folder).unwrap_or_default();
    files.iter().filter(|it| is_source(it)).any(|it| repository.glance(it).is_ok_and(makes))
}

/// Those of `stacks`, each with its folder, that `file` may be for.
fn owners<'a>(file: &Path, stacks: &'a [(PathBuf, PathBuf)]) -> Vec<&'a PathBuf> {
    let below = |folder: &Path| {
        stacks.iter().filter(|(_, own)| own.starts_with(folder)).collect::<Vec<_>>()
    };
    let Some((folder, near)) =
        file.ancestors().skip(1).map(|it| (it, below(it))).find(|(_, it)| !it.is_empty())
    else {
        return Vec::new();
    };
    let way = file.strip_prefix(folder).unwrap_or(file).to_string_lossy();
    if way.split('/').any(|it| ["tests", "examples", "fixtures", "testdata"].contains(&it)) {
        return Vec::new();
    }
    let is_named = |(stack, own): &&&(PathBuf, PathBuf)| {
        let names = [stack.file_stem(), own.file_name().filter(|_| own != folder)];
        names
            .into_iter()
            .flatten()
            .map(|it| it.to_string_lossy())
            .any(|it| !is_usual(&it) && has_words(&way, &it))
    };
    let named: Vec<_> = near.iter().filter(is_named).collect();
    // A `samconfig` says itself which template it is for.
    let beside: Vec<_> =
        near.iter().filter(|(_, own)| own == folder && !way.starts_with("samconfig")).collect();
    let chosen =
        [named, beside].into_iter().find(|it| !it.is_empty()).unwrap_or(near.iter().collect());
    chosen.into_iter().map(|(stack, _)| stack).collect()
}

/// The files of values for each template, and for each folder of Terraform.
pub(super) fn by_stack(found: &Found, repository: &Repository) -> BTreeMap<PathBuf, Vec<PathBuf>> {
    let (mut templates, mut folders) = (Vec::new(), Vec::new());
    for source in &found.sources {
        let folder = source.path().parent().unwrap_or(source.path()).to_path_buf();
        match source {
            Source::Template(path) => templates.push((path.clone(), folder)),
            Source::Module(path) if makes_something(path, repository) => {
                folders.push((path.clone(), path.clone()))
            }
            Source::Unit(_) => folders.push((folder.clone(), folder)),
            _ => {}
        }
    }
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for file in &found.value_files {
        let is_for_terraform =
            file.file_name().is_some_and(|it| it.to_string_lossy().contains(".tfvars"));
        for stack in owners(file, if is_for_terraform { &folders } else { &templates }) {
            all.entry(stack.clone()).or_default().push(file.clone());
        }
    }
    all
}
