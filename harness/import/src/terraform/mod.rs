//! Terraform: its source, evaluated with no provider and no credentials, and its JSON plan and state.

mod config;
mod data;
mod expressions;
mod functions;
mod module;
pub(crate) mod plan;
mod references;
mod remote;
mod resources;
mod syntax;
mod templates;
pub(crate) mod terragrunt;
mod types;
mod values;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub(crate) use config::is_source;
pub(crate) use resources::translate;

use crate::choice::names::is_chooser;
use crate::files::{Origin, is_fetched};
use crate::remark;
use crate::stack::{Call, Format, Link, Resource, Stack, Surroundings, Written};
use crate::value::{Map, Value};
use config::Declared;
use expressions::Bindings;
use module::{Instance, Module, Root};
use remote::Fetched;

/// The stack of the root module in `folder`.
pub(crate) fn read(folder: &Path, around: Surroundings) -> Stack {
    let stack = Stack::new(around.repository.name_of(folder), Format::Terraform);
    let root = Root::new(folder, around, stack);
    let module = Module::root(root.config(folder));
    let files = values::automatic(folder, &root);
    deploy(root, &module, folder, (&files, Map::new())).0
}

/// The stack that `module` makes as the root, with the values in `files` and the `forced` ones over those, and its outputs. Its other
/// environments are looked for in `folder`.
fn deploy(
    mut root: Root,
    module: &Rc<Module>,
    folder: &Path,
    (files, forced): (&[PathBuf], Map),
) -> (Stack, Value) {
    let around = root.around;
    let given =
        values::given(&[files, around.chosen_files(), around.var_files].concat(), &root, module);
    root.given.extend(given.into_iter().chain(forced));
    if around.choice.is_none() {
        let saved = values::saved(folder, files, &root, module);
        root.stack.borrow_mut().choices.saved = saved;
    }
    let inputs = module.config.named("var").map(|(name, _)| name).chain(["terraform.workspace"]);
    root.stack.borrow_mut().inputs.extend(inputs.map(String::from));
    apply(&root, module);
    let outputs = root.outputs(module, None);
    let (states, bucket) = state_names(&root, module, folder);
    let mut stack = root.stack.take();
    stack.skipped.extend(root.unfetched_modules());
    stack.shared.extend(outputs.referred());
    stack.exports.extend(
        states.into_iter().map(|name| (Link::State(name), stored_state(&bucket, &outputs))),
    );
    mark_shared_blocks(&mut stack.resources);
    (stack.within(&root.budget), outputs)
}

/// What other roots are given of a state.
fn stored_state(bucket: &Value, outputs: &Value) -> Value {
    Value::map([("bucket", bucket.clone()), ("outputs", outputs.clone())])
}

/// The name of the state that is kept at `path` from `folder`.
fn state_path(folder: &Path, path: &str) -> String {
    let (inside, file) = path.rsplit_once('/').unwrap_or((".", path));
    folder.join(inside).canonicalize().unwrap_or_default().join(file).to_string_lossy().into()
}

/// What other roots may call the state of `module`, whose stack is in `folder`; and the bucket that has it.
fn state_names<'a>(root: &'a Root<'a>, module: &Rc<Module>, folder: &Path) -> (Vec<String>, Value) {
    let backend = module
        .config
        .backend
        .as_ref()
        .map(|it| module::body(&it.item.body, &root.scope(module, it, &Bindings::default())));
    let backend = backend.unwrap_or_default();
    let key =
        backend.get("key").or(backend.get("workspaces.name")).or(backend.get("prefix")).text();
    let path = backend.get("path").text().unwrap_or("terraform.tfstate".into());
    let by_folder = || format!("{}/", folder.file_name().unwrap_or_default().to_string_lossy());
    let by_file = || values::of_backend(folder, root, module)?.get("key").text();
    let remote =
        module.config.backend.as_ref().map(|_| key.or_else(by_file).unwrap_or_else(by_folder));
    (remote.into_iter().chain([state_path(folder, &path)]).collect(), backend.get("bucket"))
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
    fn new(folder: &Path, around: Surroundings<'a>, stack: Stack) -> Self {
        Self {
            around,
            folder: folder.into(),
            budget: Default::default(),
            stack: stack.into(),
            given: Map::new(),
            unit: None,
            fetched: Fetched::read(folder, around.repository),
            unfetched: Default::default(),
            configs: Default::default(),
            values: Default::default(),
            modules: Default::default(),
        }
    }
}

/// Adds the resources of `module` to the stack, with those of the modules that it calls.
fn apply<'a>(root: &'a Root<'a>, module: &Rc<Module>) {
    for (address, block) in &module.config.blocks {
        let (kind, name) = address.split_once('.').unwrap_or_default();
        // A diff could show a secret that no resource uses, and an unused stage may still say that this is production.
        if kind == "var" && (block.is_sensitive() || is_chooser(name)) {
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
                    Some(child) => {
                        let first = root.stack.borrow().resources.len();
                        apply(root, &child);
                        let (address, at) =
                            (format!("{address}{}", instance.suffix), block.origin());
                        let call = Call {
                            at,
                            is_one_of_several: false,
                            address,
                            outputs: root.outputs(&child, None),
                        };
                        // The nearest call in the user's own files comes first.
                        for resource in &mut root.stack.borrow_mut().resources[first..] {
                            resource.call = resource
                                .call
                                .take()
                                .or((!is_fetched(&block.file.path)).then(|| call.clone()));
                        }
                    }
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
                code: (kind == "Lambda::Function" || kind == "aws_lambda_layer_version")
                    .then(|| code(root, module, block, instance))
                    .flatten(),
                kind,
                properties,
                at: block.origin(),
                doubt: doubt.or(module::overridden(block)),
                construct: None,
                written,
                call: None,
                remarks: [remark::around(&block.origin()), module.remarks.clone()].concat(),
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
