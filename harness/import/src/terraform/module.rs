//! A module as it would be applied: its variables, locals, resources, outputs and the modules that it calls.
//!
//! Each is evaluated when it is first needed, so two modules may use each other's outputs, as
//! Terraform allows.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use hcl_edit::structure::Body;

use super::config::{Config, Declared};
use super::expressions::{Bindings, Scope, pairs};
use super::types;
use crate::budget::{Budget, MAX_NESTING, Memo};
use crate::hole::Gap;
use crate::secret::HIDDEN;
use crate::stack::{Skipped, Stack, Surroundings};
use crate::value::{Data, Map, Secrecy, Value};

/// What the modules of one root share.
pub(super) struct Root<'a> {
    pub around: Surroundings<'a>,
    pub folder: PathBuf,
    pub budget: Budget,
    pub stack: RefCell<Stack>,
    /// From `.tfvars` files.
    pub given: Map,
    /// The folders of remote modules that `terraform init` has fetched, by their dotted names.
    pub fetched: HashMap<String, PathBuf>,
    pub configs: RefCell<HashMap<PathBuf, Rc<Config>>>,
    pub values: Memo<String>,
    /// By address. None for a module that cannot be read.
    pub modules: RefCell<HashMap<String, Option<Rc<Module>>>>,
}

pub(super) struct Module {
    pub config: Rc<Config>,
    /// What comes before each address, like `module.jobs[0].`.
    pub prefix: String,
    /// Its name and those of the modules around it.
    names: Vec<String>,
    /// The module that calls it, and that call's `each` or `count`.
    caller: Option<(Rc<Module>, Bindings)>,
    pub doubt: Option<Gap>,
}

/// One of the instances that `count` or `for_each` makes of a block.
pub(super) struct Instance {
    /// Like `[0]`, or nothing.
    pub suffix: String,
    pub key: Value,
    pub bindings: Bindings,
    /// Why there may be none, or many.
    pub doubt: Option<Gap>,
}

impl Module {
    pub fn root(config: Rc<Config>) -> Rc<Self> {
        Rc::new(Self {
            doubt: config.doubt.clone(),
            config,
            prefix: String::new(),
            names: Vec::new(),
            caller: None,
        })
    }
}

impl<'a> Root<'a> {
    pub fn config(&self, folder: &Path) -> Rc<Config> {
        let read =
            || Rc::new(Config::read(folder, self.around.repository, &mut self.stack.borrow_mut()));
        self.configs.borrow_mut().entry(folder.into()).or_insert_with(read).clone()
    }

    pub fn scope<T>(
        &'a self,
        module: &Rc<Module>,
        declared: &Declared<T>,
        bindings: &Bindings,
    ) -> Scope<'a> {
        Scope {
            root: self,
            module: module.clone(),
            file: declared.file.clone(),
            bindings: bindings.clone(),
        }
    }

    /// The value of the attribute `name` of a block, if it has one.
    pub fn attribute(
        &'a self,
        module: &Rc<Module>,
        block: &Declared,
        name: &str,
        bindings: &Bindings,
    ) -> Option<Value> {
        Some(self.scope(module, block, bindings).value(&block.item.body.get_attribute(name)?.value))
    }

    /// The `value` of a variable or an output, as a secret if it is declared as one.
    pub fn marked(&self, block: &Declared, value: Value) -> Value {
        if block.is_sensitive() && self.budget.spend(value.weight()) {
            self.around.secrets.mark(&value, Secrecy::Declared)
        } else {
            value
        }
    }

    pub fn local(&'a self, module: &Rc<Module>, name: &str) -> Option<Value> {
        let declared = module.config.locals.get(name)?;
        Some(self.values.get(format!("{}local.{name}", module.prefix), || {
            self.scope(module, declared, &Bindings::default()).value(&declared.item.value)
        }))
    }

    pub fn variable(&'a self, module: &Rc<Module>, name: &str) -> Option<Value> {
        let declared = module.config.blocks.get(&format!("var.{name}"))?;
        Some(self.values.get(format!("{}var.{name}", module.prefix), || {
            let scope = self.scope(module, declared, &Bindings::default());
            let kind = declared.item.body.get_attribute("type").map(|kind| &kind.value);
            let own = |key| self.attribute(module, declared, key, &Bindings::default());
            let given = match &module.caller {
                Some((caller, bindings)) => {
                    let call = module
                        .names
                        .last()
                        .and_then(|name| caller.config.blocks.get(&format!("module.{name}")));
                    call.and_then(|call| self.attribute(caller, call, name, bindings))
                }
                None => match self.around.vars.get(name) {
                    Some(text) if kind.is_some_and(types::is_complex) => Some(scope.apart(text)),
                    Some(text) => Some(Value::of_var(text)),
                    None => self.given.get(name).cloned(),
                },
            };
            let takes_null = own("nullable").and_then(|nullable| nullable.flag()) != Some(false);
            let default = || own("default").filter(|_| !declared.is_overridden);
            let value = given
                .filter(|value| takes_null || !value.is_null())
                .or_else(default)
                .unwrap_or_else(|| {
                    let why = format!(
                        "the variable {name} has {}",
                        if declared.is_overridden {
                            "an override, which is not read"
                        } else {
                            "no default"
                        }
                    );
                    Value::from(Gap { why, var: module.caller.is_none().then(|| name.into()) })
                        .at(Some(declared.origin()))
                });
            let value = kind
                .map_or_else(|| value.clone(), |kind| types::convert(value.clone(), kind, &scope));
            // A diff could show a default that is overridden.
            if declared.is_sensitive() {
                self.marked(declared, own("default").unwrap_or_default());
            }
            let value = self.marked(declared, value);
            let scope = scope.with("var", Value::map([(name, value.clone())]));
            let mut conditions = declared
                .item
                .body
                .get_blocks("validation")
                .filter_map(|rule| rule.body.get_attribute("condition"));
            let is_refused = value.number().is_some()
                && conditions.any(|condition| scope.value(&condition.value).flag() == Some(false));
            if is_refused {
                Value::unknown(format!("the validation of the variable {name} refuses its value"))
            } else {
                value
            }
        }))
    }

    pub fn instances(&'a self, module: &Rc<Module>, address: &str) -> Vec<Instance> {
        let block = &module.config.blocks[address];
        let meta = |name: &str| {
            let value =
                || self.attribute(module, block, name, &Bindings::default()).unwrap_or_default();
            block
                .item
                .body
                .has_attribute(name)
                .then(|| self.values.get(format!("{}{address}.{name}", module.prefix), value))
        };
        let instance = |suffix: String, name: &str, keys: Vec<(&str, Value)>, doubt| Instance {
            suffix,
            key: keys[0].1.clone(),
            bindings: Bindings::default().with(name, Value::map(keys)),
            doubt,
        };
        let has_room = |_: &Instance| self.budget.spend(10);
        if let Some(count) = meta("count") {
            let doubt = count
                .number()
                .is_none()
                .then(|| count.gap().unwrap_or(Gap::new("its count is no number")));
            let count = count
                .number()
                .map_or(1, |count| count as usize)
                .min(crate::budget::MAX_INSTANCES + 1);
            (0..count)
                .map(|index| {
                    instance(
                        format!("[{index}]"),
                        "count",
                        vec![("index", (index as f64).into())],
                        doubt.clone(),
                    )
                })
                .take_while(has_room)
                .collect()
        } else if let Some(collection) = meta("for_each") {
            let keyed = |(key, value): (Value, Value)| {
                Some((if collection.as_map().is_some() { &key } else { &value }.text()?, value))
            };
            match pairs(&collection)
                .and_then(|pairs| pairs.into_iter().map(keyed).collect::<Option<Vec<_>>>())
            {
                Some(pairs) => pairs
                    .into_iter()
                    .enumerate()
                    .map(|(index, (key, value))| {
                        let (mut suffix, mut key) = (format!("[{key:?}]"), Value::from(key));
                        if collection.is_secret() && self.around.secrets.is_in(&suffix) {
                            suffix = format!("[{HIDDEN}{index}]");
                            key = key.as_secret(collection.secrecy());
                        }
                        instance(suffix, "each", vec![("key", key), ("value", value)], None)
                    })
                    .take_while(has_room)
                    .collect(),
                None => {
                    let gap = collection.gap().unwrap_or(Gap::new("its for_each is no map or set"));
                    vec![instance(
                        "[*]".into(),
                        "each",
                        vec![("key", gap.clone().into()), ("value", gap.clone().into())],
                        Some(gap),
                    )]
                }
            }
        } else {
            vec![Instance {
                suffix: String::new(),
                key: Value::default(),
                bindings: Bindings::default(),
                doubt: None,
            }]
        }
    }

    /// What a reference to a block gives: one value, or a list or a map of those of its instances.
    pub fn collect(
        &'a self,
        module: &Rc<Module>,
        address: &str,
        is_indexed: bool,
        value_of: impl Fn(&Instance) -> Value,
    ) -> Value {
        let instances = self.instances(module, address);
        match &instances[..] {
            // If it is there at all, it is the one that an index names.
            [only @ Instance { doubt: Some(_), suffix, .. }] if is_indexed && suffix == "[0]" => {
                Value::list([value_of(only)])
            }
            [Instance { doubt: Some(gap), .. }] => gap.clone().into(),
            [only] if only.suffix.is_empty() => value_of(only),
            _ if module.config.blocks[address].item.body.has_attribute("count") => {
                Value::list(instances.iter().map(value_of))
            }
            _ => Value::map(
                instances
                    .iter()
                    .map(|instance| (instance.key.text().unwrap_or_default(), value_of(instance))),
            ),
        }
    }

    pub fn resource(&'a self, module: &Rc<Module>, address: &str, instance: &Instance) -> Value {
        let id = format!("{}{address}{}", module.prefix, instance.suffix);
        self.values.get(id.clone(), || {
            let block = &module.config.blocks[address];
            let key = self.stack.borrow().key(id);
            let body = body(&block.item.body, &self.scope(module, block, &instance.bindings));
            let computed = ["arn", "id"].map(|name| {
                (name, body.entry(name).cloned().unwrap_or_else(|| Value::attribute(&key, name)))
            });
            let mut value = body.with(computed).at(Some(block.origin()));
            value.source = Some(Arc::new(key));
            value
        })
    }

    /// The module that the call `name` makes for `instance`, unless it cannot be read.
    pub fn child(
        &'a self,
        module: &Rc<Module>,
        name: &str,
        instance: &Instance,
    ) -> Option<Rc<Module>> {
        let address = format!("{}module.{name}{}", module.prefix, instance.suffix);
        if let Some(child) = self.modules.borrow().get(&address) {
            return child.clone();
        }
        self.modules.borrow_mut().insert(address.clone(), None);
        let call = &module.config.blocks[&format!("module.{name}")];
        let source = self
            .attribute(module, call, "source", &instance.bindings)
            .and_then(|source| source.text())
            .unwrap_or_default();
        let names = [&module.names[..], &[name.into()]].concat();
        let is_local = source.starts_with("./")
            || source.starts_with("../")
            || source == "."
            || source == "..";
        let folder = if is_local {
            Some(module.config.folder.join(&source))
        } else {
            self.fetched.get(&names.join(".")).cloned()
        };
        let folder = match folder.map(|folder| self.around.repository.locate(&folder)) {
            _ if names.len() > MAX_NESTING => {
                Err(format!("modules are nested more than {MAX_NESTING} deep"))
            }
            Some(folder) => folder.map_err(|error| error.to_string()),
            None => Err(format!(
                "the module {source} is remote; run `terraform init`, and it is read too"
            )),
        };
        let folder = folder
            .map_err(|why| {
                self.stack.borrow_mut().skipped.push(Skipped::new(&address, &call.origin(), why))
            })
            .ok()?;
        self.stack.borrow_mut().parts.push(folder.clone());
        let config = self.config(&folder);
        let doubt = instance
            .doubt
            .clone()
            .or(module.doubt.clone())
            .or(config.doubt.clone())
            .or(overridden(call));
        let caller = Some((module.clone(), instance.bindings.clone()));
        let child = self.budget.add_instance().then(|| {
            Rc::new(Module { config, prefix: format!("{address}."), names, caller, doubt })
        });
        self.modules.borrow_mut().insert(address, child.clone());
        child
    }

    /// The outputs of a module: only the one that is `wanted`, if it has that.
    pub fn outputs(&'a self, module: &Rc<Module>, wanted: Option<&str>) -> Value {
        let all = || {
            module
                .config
                .blocks
                .iter()
                .filter_map(|(address, block)| Some((address.strip_prefix("output.")?, block)))
        };
        let wanted = wanted.filter(|wanted| all().any(|(name, _)| name == *wanted));
        Value::map(all().filter(|(name, _)| wanted.is_none_or(|wanted| wanted == *name)).map(
            |(name, block)| {
                let value = || {
                    let value = self.attribute(module, block, "value", &Bindings::default());
                    self.marked(block, value.unwrap_or_default())
                };
                (name, self.values.get(format!("{}output.{name}", module.prefix), value))
            },
        ))
    }
}

pub(super) fn overridden(block: &Declared) -> Option<Gap> {
    block.is_overridden.then(|| Gap::new("an override file changes it, and is not read"))
}

/// A block's attributes, and a list for each kind of block in it.
fn body(written: &Body, scope: &Scope) -> Value {
    const META: [&str; 7] =
        ["count", "for_each", "depends_on", "provider", "lifecycle", "provisioner", "connection"];
    let attributes =
        written.attributes().filter(|attribute| !META.contains(&attribute.key.as_str()));
    let mut map: Map = attributes
        .map(|attribute| (attribute.key.as_str().into(), scope.value(&attribute.value)))
        .collect();
    for block in written.blocks().filter(|block| !META.contains(&block.ident.as_str())) {
        let origin = hcl_edit::Span::span(block).map(|span| scope.file.at(span));
        let (name, more) = match (block.ident.as_str(), &block.labels[..]) {
            ("dynamic", [name]) => (name.as_str(), dynamic(name.as_str(), &block.body, scope)),
            (name, _) => (name, Value::list([body(&block.body, scope)])),
        };
        let earlier = map.entry(name.into()).or_default();
        scope.budget().spend(earlier.items().len());
        *earlier = match (&earlier.data, &more.data) {
            (Data::Unknown(_), _) => continue,
            (_, Data::Unknown(_)) => more,
            _ => Value::list(
                earlier
                    .items()
                    .iter()
                    .cloned()
                    .chain(more.items().iter().map(|item| item.clone().at(origin.clone()))),
            ),
        }
        .at(origin);
    }
    Value::map(map)
}

fn dynamic(name: &str, block: &Body, scope: &Scope) -> Value {
    let collection = block
        .get_attribute("for_each")
        .map(|attribute| scope.value(&attribute.value))
        .unwrap_or_default();
    let iterator = block
        .get_attribute("iterator")
        .and_then(|attribute| attribute.value.as_variable())
        .map_or(name, |name| name.as_str());
    let Some((pairs, content)) = pairs(&collection).zip(block.get_blocks("content").next()) else {
        return collection.gap().map_or_else(
            || Value::unknown(format!("the dynamic block {name} has nothing to repeat over")),
            Value::from,
        );
    };
    let pairs = pairs.into_iter().take_while(|_| scope.budget().spend(10));
    Value::list(pairs.map(|(key, value)| {
        body(&content.body, &scope.with(iterator, Value::map([("key", key), ("value", value)])))
    }))
}
