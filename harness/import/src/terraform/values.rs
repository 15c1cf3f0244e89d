//! The `.tfvars` files of a root module: those that are always loaded, and those of each environment.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use indexmap::IndexMap;

use super::config::{self, is_source};
use super::expressions::{Bindings, Scope};
use super::module::{Module, Root};
use super::syntax;
use crate::choice::names::{in_path, is_production, is_usual, word_spans};
use crate::choice::{Choice, DEFAULT, Saved};
use crate::document;
use crate::files::ReadError;
use crate::value::{Map, Value};

/// The names of files that are there to be copied, and are never deployed.
const SAMPLES: [&str; 5] = ["example", "sample", "template", "fixture", "skeleton"];
/// The names of files that every environment is deployed with.
const COMMON: [&str; 7] = ["common", "shared", "global", "globals", "defaults", "base", "all"];

fn stem(path: &Path) -> Option<&str> {
    path.file_name()?.to_str()?.trim_end_matches(".json").strip_suffix(".tfvars")
}

/// The files in `folder` that Terraform loads by itself, in its order.
pub(super) fn automatic(folder: &Path, root: &Root) -> Vec<PathBuf> {
    let mut files = root.around.repository.list(folder).unwrap_or_default();
    files.retain(|path| stem(path).is_some_and(|it| it == "terraform" || it.ends_with(".auto")));
    files.sort_by_key(|path| stem(path) != Some("terraform"));
    files
}

pub(super) fn read<'a>(
    path: &Path,
    root: &'a Root<'a>,
    module: &Rc<Module>,
) -> Result<Value, ReadError> {
    let file = root.around.repository.read(path)?;
    let values = if file.name.ends_with(".json") {
        document::parse(&file)?
    } else {
        let body = syntax::parse(&file)?;
        let scope = Scope { root, module: module.clone(), file, bindings: Bindings::default() };
        Value::map(body.attributes().map(|it| (it.key.as_str(), scope.value(&it.value))))
    };
    // A secret is marked here too, since a later file may override it.
    let marked =
        |(name, value): (&String, &Value)| match module.config.blocks.get(&format!("var.{name}")) {
            Some(declared) => (name.clone(), root.marked(declared, value.clone())),
            None => (name.clone(), value.clone()),
        };
    Ok(Value::map(values.entries().map(marked)))
}

/// The values in `files`, the later ones winning.
pub(super) fn given<'a>(files: &[PathBuf], root: &'a Root<'a>, module: &Rc<Module>) -> Map {
    let mut given = Map::new();
    for path in files {
        match read(path, root, module) {
            Ok(values) => {
                given.extend(values.entries().map(|(name, value)| (name.clone(), value.clone())))
            }
            // Any variable may be set there, so no default can be trusted.
            Err(error) => {
                let name = root.around.repository.name_of(path);
                let unknown = Value::unknown(format!("{name} was not read"));
                given
                    .extend(module.config.named("var").map(|(it, _)| (it.into(), unknown.clone())));
                root.stack.borrow_mut().broken.push(error.into_broken(&name));
            }
        }
    }
    given
}

/// The environments that have files of values for the stack in `folder`, apart from those that are `loaded` anyway.
pub(super) fn saved<'a>(
    folder: &Path,
    loaded: &[PathBuf],
    root: &'a Root<'a>,
    module: &Rc<Module>,
) -> Vec<Saved> {
    let repository = root.around.repository;
    let is_a_stack = |it: &Path| {
        let is_its = |it: &PathBuf| is_source(it) || it.ends_with(super::terragrunt::FILE);
        repository.list(it).unwrap_or_default().iter().any(is_its)
    };
    let is_declared = |name: &str| module.config.blocks.contains_key(&format!("var.{name}"));
    let mut by_name = IndexMap::<String, Vec<(PathBuf, Value)>>::new();
    for path in
        root.around.value_files.iter().filter(|it| stem(it).is_some() && !loaded.contains(it))
    {
        // A folder above may hold only what its stacks share, like their variables.
        let owner = repository.upwards(path).skip(1).find(|it| is_a_stack(it)).filter(|it| {
            *it == folder
                || !folder.starts_with(it)
                || path.parent() == Some(it) && stem(path) == Some("terraform")
        });
        let name = in_path(path, folder);
        if owner.is_some_and(|it| it != folder) || SAMPLES.iter().any(|it| name.contains(it)) {
            continue;
        }
        // One that cannot be read is an environment still, whose reading reports it.
        let values = read(path, root, module).unwrap_or_else(|_| Value::unknown(""));
        let (own, all) =
            (values.entries().filter(|(it, _)| is_declared(it)).count(), values.entries().count());
        let is_near = path.ancestors().take(4).any(|it| {
            folder.parent() == Some(it) || folder.parent().and_then(Path::parent) == Some(it)
        });
        let is_its = match owner {
            Some(_) => own > 0 || values.is_unknown() || all == 0 && is_usual(&name),
            None => {
                own > 0
                    && (2 * own > all && (is_near || is_usual(&name))
                        || is_near && COMMON.contains(&&*name))
            }
        };
        if is_its {
            by_name.entry(name).or_default().push((path.clone(), values));
        }
    }
    let of_production: Vec<_> = by_name
        .iter()
        .filter(|(name, _)| is_production(name))
        .flat_map(|(_, it)| it.clone())
        .collect();
    let is_set_there = |name: &String| of_production.iter().any(|(_, it)| it.entry(name).is_some());
    // A file that sets only what production's does not is a part of it, like `queues.tfvars`.
    let is_common = |name: &String, files: &mut Vec<(PathBuf, Value)>| {
        let is_apart =
            files.iter().all(|(_, it)| !it.entries().any(|(name, _)| is_set_there(name)));
        COMMON.contains(&&**name) || !is_usual(name) && !of_production.is_empty() && is_apart
    };
    let common: Vec<_> = by_name.extract_if(.., is_common).flat_map(|(_, files)| files).collect();
    // `prod.tfvars` and `prod-queues.tfvars` are one environment, and `prod/eu` and `prod/us` two.
    let mut environments: Vec<(String, Vec<(PathBuf, Value)>)> = Vec::new();
    for (name, files) in by_name {
        let start = |name: &str| {
            word_spans(name)
                .find(|it| is_usual(&name[it.clone()]))
                .map_or(name, |it| &name[..it.end])
                .to_string()
        };
        let overlaps = |own: &[(PathBuf, Value)]| {
            own.iter().any(|(_, it)| {
                files.iter().any(|(_, new)| new.entries().any(|(key, _)| it.entry(key).is_some()))
            })
        };
        match environments
            .iter_mut()
            .find(|(other, own)| start(other) == start(&name) && !overlaps(own))
        {
            Some((other, own)) => (*other, *own) = (start(&name), [own.clone(), files].concat()),
            None => environments.push((name, files)),
        }
    }
    let has_default = |(name, _): (&String, &Value)| {
        let has = |it: &config::Declared| {
            it.item.body.has_attribute("default") || root.given.contains_key(name)
        };
        module.config.blocks.get(&format!("var.{name}")).is_none_or(has)
    };
    let is_optional =
        environments.iter().flat_map(|(_, it)| it).all(|(_, it)| it.entries().all(has_default));
    let is_asked_for = |(_, files): &(String, Vec<(PathBuf, Value)>)| {
        files.iter().any(|(path, _)| root.around.var_files.contains(path))
    };
    if environments.iter().any(is_asked_for) {
        environments.retain(is_asked_for);
    } else if of_production.is_empty()
        && is_optional
        && !(environments.is_empty() && common.is_empty())
    {
        // Production may be the module as it stands.
        environments.push((DEFAULT.into(), Vec::new()));
    }
    let saved = |(name, files): (String, Vec<(PathBuf, Value)>)| {
        let (files, values): (Vec<_>, Vec<Value>) = common.iter().cloned().chain(files).unzip();
        let values =
            Value::map(values.iter().flat_map(Value::entries).map(|(name, it)| (name, it.clone())));
        Saved { choice: Choice { files, ..Choice::named(&name) }, values }
    };
    environments.into_iter().map(saved).collect()
}
