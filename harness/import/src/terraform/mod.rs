//! Terraform: its source, evaluated with no provider and no credentials, and its JSON plan and state.

mod config;
mod data;
mod expressions;
mod functions;
mod module;
pub(crate) mod plan;
mod references;
mod resources;
mod templates;
mod types;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use walkdir::{DirEntry, WalkDir};

pub(crate) use config::is_source;

use crate::document;
use crate::files::{FETCHED_MODULES, Origin, is_fetched};
use crate::stack::{Call, Format, Resource, Skipped, Stack, Surroundings, Written};
use crate::value::{Map, Value};
use config::Declared;
use expressions::{Bindings, Scope};
use module::{Instance, Module, Root};

/// The stack of the root module in `folder`.
pub(crate) fn read(folder: &Path, around: Surroundings) -> Stack {
    let mut root = Root::new(folder, around);
    let module = Module::root(root.config(folder));
    root.given = given(&root, &module);
    let inputs = module.config.named("var").map(|(name, _)| name).chain(["terraform.workspace"]);
    root.stack.borrow_mut().inputs.extend(inputs.map(String::from));
    apply(&root, &module);
    let outputs = root.outputs(&module, None).referred();
    let mut stack = root.stack.replace(Stack::new(String::new(), Format::Terraform));
    stack.shared.extend(outputs);
    mark_shared_blocks(&mut stack.resources);
    stack.within(&root.budget)
}

/// Marks the resources of each block that several calls of its module make.
fn mark_shared_blocks(resources: &mut [Resource]) {
    let place = |at: &Origin| (at.file.name.clone(), at.span.start);
    let mut calls = HashMap::<_, std::collections::HashSet<_>>::new();
    for (resource, call) in resources.iter().filter_map(|it| Some((it, it.call.as_ref()?))) {
        calls.entry(place(&resource.at)).or_default().insert(place(&call.at));
    }
    for Resource { at, call, .. } in resources {
        call.iter_mut().for_each(|call| call.is_one_of_several = calls[&place(at)].len() > 1);
    }
}

impl<'a> Root<'a> {
    fn new(folder: &Path, around: Surroundings<'a>) -> Self {
        Self {
            around,
            folder: folder.into(),
            budget: Default::default(),
            stack: Stack::new(around.repository.name_of(folder), Format::Terraform).into(),
            given: Map::new(),
            fetched: fetched(folder, around),
            configs: Default::default(),
            values: Default::default(),
            modules: Default::default(),
        }
    }
}

/// The folder of each remote module, from the list that `terraform init` leaves.
fn fetched(folder: &Path, around: Surroundings) -> HashMap<String, PathBuf> {
    let list = folder.join(FETCHED_MODULES).join("modules/modules.json");
    let Ok((_, list)) = document::read(around.repository, &list) else { return HashMap::new() };
    let entry = |it: &Value| Some((it.get("Key").text()?, folder.join(it.get("Dir").text()?)));
    list.get("Modules").items().iter().filter_map(entry).collect()
}

/// The `.tfvars` files that Terraform loads by itself, in its order. Without `--var-file`, the
/// stack is told of the others, since they may hold the values that are really deployed.
fn var_files(root: &Root) -> Vec<PathBuf> {
    fn stem(path: &Path) -> Option<&str> {
        path.file_name()?.to_str()?.trim_end_matches(".json").strip_suffix(".tfvars")
    }
    let repository = root.around.repository;
    let list = |folder: &Path| repository.list(folder).unwrap_or_default();
    let (mut loaded, others): (Vec<_>, Vec<_>) = list(&root.folder)
        .into_iter()
        .partition(|path| stem(path).is_some_and(|it| it == "terraform" || it.ends_with(".auto")));
    loaded.sort_by_key(|path| stem(path) != Some("terraform"));
    // A folder below with no source of its own, such as `envs`, holds values for this one.
    let has_source = |folder: &Path| list(folder).iter().any(|path| is_source(path));
    let below = WalkDir::new(&root.folder).min_depth(2).max_depth(3).sort_by_file_name();
    let below = below.into_iter().flatten().map(DirEntry::into_path).filter(|path| {
        stem(path).is_some() && !path.parent().is_some_and(has_source) && !is_fetched(path)
    });
    if root.around.var_files.is_empty() {
        for path in others.into_iter().filter(|path| stem(path).is_some()).chain(below) {
            let name = repository.name_of(&path);
            let why =
                format!("its values were not used; give `--var-file {name}` to scan with them");
            root.stack.borrow_mut().skipped.push(Skipped::file(name, why));
        }
    }
    loaded
}

/// The values in the files that Terraform loads by itself, and then in those of `--var-file`.
fn given<'a>(root: &'a Root<'a>, module: &Rc<Module>) -> Map {
    let repository = root.around.repository;
    let mut given = Map::new();
    for path in var_files(root).iter().chain(root.around.var_files) {
        let values = repository.read(path).and_then(|file| {
            if file.name.ends_with(".json") {
                return Ok(document::parse(&file)?);
            }
            let body = config::parse(&file)?;
            let scope = Scope { root, module: module.clone(), file, bindings: Bindings::default() };
            Ok(Value::map(body.attributes().map(|it| (it.key.as_str(), scope.value(&it.value)))))
        });
        match values {
            // A secret is marked here too, since a later file may override it.
            Ok(values) => given.extend(values.entries().filter_map(|(name, value)| {
                let declared = module.config.blocks.get(&format!("var.{name}"))?;
                Some((name.clone(), root.marked(declared, value.clone())))
            })),
            // Any variable may be set there, so no default can be trusted.
            Err(error) => {
                let name = repository.name_of(path);
                let unknown = Value::unknown(format!("{name} was not read"));
                given
                    .extend(module.config.named("var").map(|(it, _)| (it.into(), unknown.clone())));
                root.stack.borrow_mut().broken.push(error.into_broken(&name));
            }
        }
    }
    given
}

/// Adds the resources of `module` to the stack, with those of the modules that it calls.
fn apply<'a>(root: &'a Root<'a>, module: &Rc<Module>) {
    for (address, block) in &module.config.blocks {
        let (kind, name) = address.split_once('.').unwrap_or_default();
        // A diff could show a secret that no resource uses.
        if kind == "var" && block.is_sensitive() {
            root.variable(module, name);
        }
        if kind != "module" && !kind.starts_with("aws_") {
            continue;
        }
        for instance in
            root.instances(module, address).iter().take_while(|_| root.budget.add_instance())
        {
            if kind == "module" {
                match root.child(module, name, instance) {
                    Some(child) => apply(root, &child),
                    None => {
                        let inputs = module::body(
                            &block.item.body,
                            &root.scope(module, block, &instance.bindings),
                        );
                        root.stack.borrow_mut().shared.extend(inputs.referred());
                    }
                }
                continue;
            }
            let values = root.resource(module, address, instance);
            let (kind, properties) = resources::translate(kind, &values);
            let written = if is_fetched(&block.file.path) {
                Written::Generated("it is in a remote module; make the change through its inputs")
            } else {
                Written::Block(block.origin())
            };
            let key =
                root.stack.borrow().key(format!("{}{address}{}", module.prefix, instance.suffix));
            let doubt = instance.doubt.clone().or(module.doubt.clone());
            let resource = Resource {
                key,
                code: (kind == "Lambda::Function")
                    .then(|| code(root, module, block, instance))
                    .flatten(),
                kind,
                properties,
                at: block.origin(),
                doubt: doubt.or(module::overridden(block)),
                construct: None,
                written,
                call: module.call.clone().map(|at| Call { at, is_one_of_several: false }),
            };
            root.stack.borrow_mut().resources.push(resource);
        }
    }
}

/// The folder that the `archive_file` of a function packs.
fn code<'a>(
    root: &'a Root<'a>,
    module: &Rc<Module>,
    function: &Declared,
    instance: &Instance,
) -> Option<PathBuf> {
    let origin = function.origin();
    let mut archives =
        module.config.blocks.iter().filter(|(address, _)| {
            address.trim_start_matches("data.").starts_with("archive_file.")
        });
    let (_, archive) = archives.find(|(address, _)| {
        [".", "["].iter().any(|next| origin.text().contains(&format!("{address}{next}")))
    })?;
    let path = |name| {
        Some(root.folder.join(root.attribute(module, archive, name, &instance.bindings)?.text()?))
    };
    let folder = path("source_dir").or_else(|| Some(path("source_file")?.parent()?.into()))?;
    root.around.repository.locate(&folder).ok()
}
