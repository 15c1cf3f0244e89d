//! One file of Terragrunt's configuration, evaluated and merged with those that it includes.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;

use super::{FILE, Unit};
use crate::stack::Link;
use crate::terraform::config::Config;
use crate::terraform::expressions::{Bindings, Scope};
use crate::terraform::module::{Module, Root, body};
use crate::terraform::syntax;
use crate::value::{Map, Value};

/// No unit reads more files, with those that they read.
const MOST_FILES: usize = 200;
/// The keys of a configuration that hold maps, which are merged entry by entry.
const MAPS: [&str; 4] = ["inputs", "generate", "dependency", "feature"];

/// The key in `inputs` of the unknown value of every input that is not there.
pub(super) const ANY_OTHER: &str = "*";

/// What the expressions of one file can refer to.
pub(in crate::terraform) struct UnitFile<'a> {
    pub(super) unit: &'a Unit<'a>,
    /// What `get_terragrunt_dir()` gives: the folder of the file that includes it, if one does.
    pub(super) folder: PathBuf,
    /// The folder of each included file by its label, or this file's own if it is the one included.
    pub(super) parents: RefCell<Vec<(String, PathBuf)>>,
    /// The values of `include`, `dependency`, `feature` and `values`.
    names: RefCell<Map>,
}

impl UnitFile<'_> {
    /// Like `dependency.queues`. What is not declared here may be in a file that includes this one.
    pub fn named(&self, kind: &str, name: &str) -> Option<Value> {
        let all = self.names.borrow().get(kind).cloned().unwrap_or_default();
        let absent = || Value::unknown(format!("it comes from {kind}.{name}, which was not read"));
        all.entry(name).cloned().or_else(|| (kind != "values" || all.is_unknown()).then(absent))
    }

    fn name(&self, kind: &str, more: Value) {
        let mut names = self.names.borrow_mut();
        let all = names.entry(kind.into()).or_default();
        *all = all.with(more.entries().map(|(name, it)| (&**name, it.clone())));
    }
}

/// The configuration of a file that may say anything, for the reason that `unknown` has.
fn unread(unknown: &Value) -> Value {
    Value::map(["source", "inputs", "locals"].map(|key| (key, unknown.clone())))
}

/// `child` over `parent`, as a deep merge has it: maps at any depth, and lists end to end.
fn deeply(parent: &Value, child: &Value) -> Value {
    match (parent.as_map(), child.as_map()) {
        (Some(_), Some(_)) => parent.with(child.entries().map(|(key, it)| {
            (&**key, parent.entry(key).map_or(it.clone(), |old| deeply(old, it)))
        })),
        _ if parent.is_list() && child.is_list() => {
            Value::list([parent.items(), child.items()].concat())
        }
        _ => child.clone().or(parent.clone()),
    }
}

/// The configuration `child` over `parent`.
fn merged(parent: &Value, child: &Value, is_deep: bool) -> Value {
    let of_key = |key| match [parent, child].map(|it| it.entry(key).cloned().unwrap_or_default()) {
        [old, new]
            if key == "inputs"
                && [&old, &new]
                    .iter()
                    .any(|it| it.is_unknown() || it.entry(ANY_OTHER).is_some()) =>
        {
            laid_over(&old, &new)
        }
        [old, new] if key == "var_files" || is_deep => deeply(&old, &new),
        [old, new] if MAPS.contains(&key) => laid_over(&old, &new),
        [old, new] => new.or(old),
    };
    child.with(
        [&MAPS[..], &["source", "skip", "state", "var_files"]]
            .concat()
            .into_iter()
            .map(|key| (key, of_key(key))),
    )
}

impl<'a> Unit<'a> {
    /// The configuration in the file at `path`, for the unit or the file in `folder`. It has `locals`
    /// and `inputs` as Terragrunt's has, and what else a scan needs under keys of our own.
    pub(super) fn config(&'a self, path: &Path, folder: &Path) -> Value {
        self.files.get(format!("{} for {}", path.display(), folder.display()), || {
            self.reads.set(self.reads.get() + 1);
            let repository = self.around.repository;
            let name = repository.name_of(path);
            let (body, file) =
                match repository.read(path).and_then(|file| Ok((syntax::parse(&file)?, file))) {
                    Ok(read) if self.reads.get() <= MOST_FILES => read,
                    failed => {
                        let cause = failed.err().map(|it| it.into_broken(&name));
                        let unknown = Value::unknown(cause.as_ref().map_or(
                            format!("the unit reads more than {MOST_FILES} files"),
                            |_| format!("{name} was not read"),
                        ));
                        self.stack.borrow_mut().broken.extend(cause.filter(|_| path.exists()));
                        return unread(&unknown);
                    }
                };
            let is_included = file.folder() != folder;
            let parents = RefCell::new(Vec::from_iter(
                is_included.then(|| (String::new(), file.folder().into())),
            ));
            let own =
                UnitFile { unit: self, folder: folder.into(), parents, names: RefCell::default() };
            let mut locals = Config { folder: file.folder().into(), ..Config::default() };
            locals.add(
                body.blocks().filter(|it| it.has_ident("locals")).cloned().collect(),
                &file,
                false,
            );
            let root = Root {
                unit: Some(&own),
                ..Root::new(file.folder(), self.around, Default::default())
            };
            let scope = Scope {
                root: &root,
                module: Module::root(Rc::new(locals)),
                file,
                bindings: Bindings::default(),
            };
            let config = own.evaluate(&body, &scope);
            let (of_file, stack) = (root.stack.take(), &mut *self.stack.borrow_mut());
            stack.worked_from.extend(of_file.worked_from);
            stack.choices.absorb(of_file.choices);
            match root.budget.excess() {
                Some(excess) => unread(&Value::unknown(format!("{name} {excess}"))),
                None => config,
            }
        })
    }
}

impl UnitFile<'_> {
    fn evaluate(&self, written: &Body, scope: &Scope) -> Value {
        let attribute = |of: &Body, name: &str| {
            of.get_attribute(name).map(|it| scope.value(&it.value)).unwrap_or_default()
        };
        let labelled = |kind| {
            written.get_blocks(kind).map(|it| (it.labels.first().map_or("", |it| it.as_str()), it))
        };
        let values = self.unit.folder.join("terragrunt.values.hcl");
        if let Ok(file) = self.unit.around.repository.read(&values) {
            let (body, scope) =
                (syntax::parse(&file).unwrap_or_default(), Scope { file, ..scope.clone() });
            self.name(
                "values",
                Value::map(body.attributes().map(|it| (it.key.as_str(), scope.value(&it.value)))),
            );
        }
        let mut included = Vec::new();
        for (label, block) in labelled("include") {
            let path = attribute(&block.body, "path");
            let config = path.text().map_or(
                unread(&path.first_unknown().map(Value::from).unwrap_or_default()),
                |path| {
                    let path = self.folder.join(path);
                    let path = self.unit.around.repository.locate(&path).unwrap_or(path);
                    self.parents
                        .borrow_mut()
                        .extend(path.parent().map(|it| (label.into(), it.into())));
                    self.unit.stack.borrow_mut().parts.push(path.clone());
                    self.unit.config(&path, &self.folder)
                },
            );
            self.name(
                "include",
                if label.is_empty() {
                    config.clone()
                } else {
                    Value::map([(label, config.clone())])
                },
            );
            let strategy = attribute(&block.body, "merge_strategy");
            if !strategy.is("no_merge") {
                ["dependency", "feature"]
                    .into_iter()
                    .for_each(|kind| self.name(kind, config.get(kind)));
                included.push((config, strategy.is("deep")));
            }
        }
        let feature =
            Value::map(labelled("feature").map(|(label, it)| {
                (label, Value::map([("value", attribute(&it.body, "default"))]))
            }));
        self.name("feature", feature.clone());
        let dependency =
            labelled("dependency").filter(|(_, it)| it.body.has_attribute("config_path"));
        let dependency = Value::map(dependency.map(|(label, it)| {
            (
                label,
                Value::map([("outputs", self.outputs(label, &attribute(&it.body, "config_path")))]),
            )
        }));
        self.name("dependency", dependency.clone());

        let block = |kind| written.get_blocks(kind).next().map(|it| &it.body);
        let generate = labelled("generate").map(|(label, it)| {
            (label, body(&it.body, scope).at(it.span().map(|it| scope.file.at(it))))
        });
        let locals = scope
            .module
            .config
            .locals
            .keys()
            .filter_map(|it| Some((it, scope.root.local(&scope.module, it)?)));
        let extra = block("terraform").into_iter().flat_map(|it| it.get_blocks("extra_arguments"));
        let own = Value::map([
            ("locals", Value::map(locals)),
            (
                "inputs",
                written
                    .get_attribute("inputs")
                    .map(|it| inputs(&it.value, scope))
                    .unwrap_or_default(),
            ),
            ("source", block("terraform").map(|it| attribute(it, "source")).unwrap_or_default()),
            ("skip", attribute(written, "skip")),
            ("state", block("remote_state").map(|it| attribute(it, "config")).unwrap_or_default()),
            ("var_files", Value::list(extra.flat_map(|it| var_files(&body(&it.body, scope))))),
            ("generate", attribute(written, "generate").merged(&Value::map(generate))),
            ("dependency", dependency),
            ("feature", feature),
        ]);
        // Of two included files, the later wins.
        included.iter().rev().fold(own, |child, (parent, is_deep)| merged(parent, &child, *is_deep))
    }

    /// Those of the unit at `path`. Its mock outputs are only for a plan, and are not what is deployed.
    fn outputs(&self, label: &str, path: &Value) -> Value {
        let around = self.unit.around;
        let folder = path.text().and_then(|it| {
            around.repository.locate(&self.folder.join(it.trim_end_matches(FILE))).ok()
        });
        let found =
            folder.and_then(|it| self.unit.stack.borrow_mut().import(Link::Unit(it), around));
        found.unwrap_or_else(|| {
            Value::unknown(format!("it comes from dependency.{label}, which was not read"))
        })
    }
}

/// The value of `inputs`. What is merged over something unknown, such as a file of secrets, is known still.
fn inputs(written: &Expression, scope: &Scope) -> Value {
    let (whole, call) = (scope.value(written), written.as_func_call());
    let Some(call) = call.filter(|it| {
        whole.is_unknown() && it.name.name.as_str() == "merge" && !it.args.expand_final()
    }) else {
        return whole;
    };
    call.args
        .iter()
        .fold(Value::default(), |under, argument| laid_over(&under, &scope.value(argument)))
}

/// The entries of `over` in place of those of `under`.
fn laid_over(under: &Value, over: &Value) -> Value {
    let open = |it: &Value| {
        if it.is_unknown() { Value::map([(ANY_OTHER, it.clone())]) } else { it.clone() }
    };
    let (under, over) = (open(under), open(over));
    if over.entry(ANY_OTHER).is_some() {
        over
    } else {
        Value::map(under.entries().chain(over.entries()).map(|(name, it)| (name, it.clone())))
    }
}

/// What an `extra_arguments` block gives Terraform, in order: files by `path`, and values by `name`.
fn var_files(block: &Value) -> Vec<Value> {
    let file = |path: Value, is_optional: bool| {
        Value::map([("path", path), ("is_optional", is_optional.into())])
    };
    let value = |name: &str, value: Value| Value::map([("name", name.into()), ("value", value)]);
    let named = |key: &str| {
        block
            .get(key)
            .each()
            .iter()
            .map(|it| file(it.clone(), key.starts_with("optional")))
            .collect::<Vec<_>>()
    };
    let words: Vec<_> = block.get("arguments").each().iter().filter_map(Value::spelt).collect();
    let words = words.join("\0").replace("-var\0", "-var=").replace("-var-file\0", "-var-file=");
    let passed = words.split('\0').filter_map(|word| match word.split_once('=')? {
        ("-var-file", path) => Some(file(path.into(), false)),
        ("-var", pair) => pair.split_once('=').map(|(name, text)| value(name, text.into())),
        _ => None,
    });
    let variables = block.get("env_vars");
    let variables = variables
        .entries()
        .filter_map(|(name, it)| Some(value(name.strip_prefix("TF_VAR_")?, it.clone())));
    [
        variables.collect(),
        passed.collect(),
        named("required_var_files"),
        named("optional_var_files"),
    ]
    .concat()
}
