//! The `.tfvars` files of a root module: those that are always loaded, and those of each environment.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

use super::expressions::{Bindings, Scope};
use super::module::{Module, Root};
use super::syntax;
use crate::choice::names::{has_words, in_path, is_a_region, is_production, is_usual, word_spans};
use crate::choice::{Choice, DEFAULT, Saved};
use crate::document;
use crate::files::{File, ReadError};
use crate::stack::Format;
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
    of_file(root.around.repository.read(path)?, root, module)
}

pub(super) fn of_file<'a>(
    file: Arc<File>,
    root: &'a Root<'a>,
    module: &Rc<Module>,
) -> Result<Value, ReadError> {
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

/// The chosen environment's file for `-backend-config`, like `env/prod.backend.hcl`, if there is just one in or below `folder`.
pub(super) fn of_backend<'a>(
    folder: &Path,
    root: &'a Root<'a>,
    module: &Rc<Module>,
) -> Option<Value> {
    let environment = root.around.choice?.name.as_deref()?;
    let list = |folder: &Path| root.around.repository.list(folder).unwrap_or_default();
    let mut files: Vec<_> =
        list(folder).into_iter().flat_map(|it| list(&it).into_iter().chain([it])).collect();
    files.retain(|path| {
        let way = path.strip_prefix(folder).unwrap_or(path).to_string_lossy();
        path.is_file()
            && !super::is_source(path)
            && way.contains("backend")
            && has_words(&way, environment)
    });
    let [only] = &files[..] else { return None };
    read(only, root, module).ok()
}

/// The files that have one name, with their values.
#[derive(Clone, Default)]
struct Layer(Vec<(PathBuf, Value)>);

impl Layer {
    fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().flat_map(|(_, it)| it.entries()).map(|(name, _)| name)
    }

    fn sets(&self, name: &str) -> bool {
        self.names().any(|it| it == name)
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.names().any(|it| other.sets(it))
    }

    fn under(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0].concat())
    }
}

/// The environments that have files of values for the stack in `folder`, apart from those that are `loaded` anyway.
pub(super) fn saved<'a>(
    folder: &Path,
    loaded: &[PathBuf],
    root: &'a Root<'a>,
    module: &Rc<Module>,
) -> Vec<Saved> {
    let declared = |name: &str| module.config.blocks.get(&format!("var.{name}"));
    let mut by_name = IndexMap::<String, Layer>::new();
    // Terragrunt names the files that a unit takes from elsewhere.
    let is_a_unit = root.stack.borrow().format == Format::Terragrunt;
    for path in root
        .around
        .value_files_of(folder)
        .iter()
        .filter(|it| !loaded.contains(it) && (!is_a_unit || it.starts_with(folder)))
    {
        let name = in_path(path, folder);
        // One that cannot be read is an environment still, whose reading reports it.
        let values = read(path, root, module).unwrap_or_else(|_| Value::unknown(""));
        let is_its = values.entries().any(|(it, _)| declared(it).is_some())
            || path.starts_with(folder)
                && (values.is_unknown() || !values.is_given() && is_usual(&name));
        if is_its
            && (is_production(&name) && !name.contains("example")
                || !SAMPLES.iter().any(|it| has_words(&name, it)))
        {
            by_name.entry(name).or_default().0.push((path.clone(), values));
        }
    }
    let is_required = |name: &str| {
        declared(name).is_some_and(|it| !it.item.body.has_attribute("default"))
            && !root.given.contains_key(name)
    };
    let is_optional = by_name.values().flat_map(Layer::names).all(|it| !is_required(it));
    let has_production = by_name.keys().any(|it| is_production(it));
    // With no file of its own, production may be the module as it stands.
    if !has_production && is_optional && !by_name.is_empty() {
        by_name.entry(DEFAULT.into()).or_default();
    }
    let mut environments = layered(by_name, is_required);
    let is_asked_for = |(_, layer): &(String, Layer)| {
        root.around.var_files.iter().all(|it| layer.0.iter().any(|(path, _)| path == it))
    };
    if environments.iter().any(is_asked_for) {
        environments.retain(is_asked_for);
    }
    let saved = |(name, Layer(files)): (String, Layer)| {
        let (files, values): (Vec<_>, Vec<Value>) = files.into_iter().unzip();
        let values =
            Value::map(values.iter().flat_map(Value::entries).map(|(name, it)| (name, it.clone())));
        Saved { choice: Choice { files, ..Choice::named(&name) }, values }
    };
    environments.into_iter().map(saved).collect()
}

/// The environments that `layers` make. A file is laid with another only where its name says so, or
/// where one of the two lacks a variable that `is_required` and the other has.
fn layered(
    mut layers: IndexMap<String, Layer>,
    is_required: impl Fn(&str) -> bool,
) -> Vec<(String, Layer)> {
    let production = layers
        .iter()
        .filter(|(name, _)| is_production(name))
        .fold(Layer::default(), |all, (_, it)| all.under(it));
    let completes =
        |one: &Layer, other: &Layer| one.names().any(|it| is_required(it) && !other.sets(it));
    let is_a_part = |name: &String, layer: &mut Layer| {
        let is_needed = !production.0.is_empty()
            && (completes(layer, &production) || completes(&production, layer));
        COMMON.contains(&&**name) || !is_usual(name) && !layer.overlaps(&production) && is_needed
    };
    let parts: Vec<_> = layers.extract_if(.., is_a_part).collect();
    // Parts that set the same variables, like those of two regions, are each deployed with every environment.
    let is_one_of_several = |(name, layer): &&(String, Layer)| {
        !COMMON.contains(&&**name)
            && parts.iter().any(|(other, it)| {
                other != name && !COMMON.contains(&&**other) && it.overlaps(layer)
            })
    };
    let (alternatives, common): (Vec<_>, Vec<_>) = parts.iter().partition(is_one_of_several);
    let common = common.into_iter().fold(Layer::default(), |all, (_, it)| all.under(it));

    // `prod` and `prod-queues` are one environment, and `prod-eu` and `prod-us` two.
    let mut environments: Vec<(String, Layer)> = Vec::new();
    layers.sort_by_cached_key(|name, _| name.len());
    let whole = layers.clone();
    for (name, layer) in layers {
        let end = word_spans(&name)
            .find(|it| is_usual(&name[it.clone()]))
            .map_or(name.len(), |it| it.end);
        let (start, rest) = name.split_at(end);
        let is_a_piece = !rest.is_empty()
            && !is_a_region(rest)
            && !is_usual(rest)
            && (rest.starts_with('/') || whole.contains_key(start));
        let is_first = environments.iter().all(|(other, _)| other != start);
        let base = whole
            .get(start)
            .filter(|it| is_a_region(rest) && completes(it, &layer))
            .cloned()
            .unwrap_or_default();
        match environments
            .iter_mut()
            .find(|(other, it)| other == start && is_a_piece && !it.overlaps(&layer))
        {
            Some((_, own)) => *own = own.under(&layer),
            None if is_a_piece && is_first => environments.push((start.into(), layer)),
            None => environments.push((name.clone(), base.under(&layer))),
        }
    }
    let with_parts = |(name, layer): (String, Layer)| {
        let own = common.under(&layer);
        let each: Vec<_> = alternatives
            .iter()
            .map(|(part, it)| (format!("{name}-{part}"), own.under(it)))
            .collect();
        if each.is_empty() { vec![(name, own)] } else { each }
    };
    environments.into_iter().flat_map(with_parts).collect()
}
