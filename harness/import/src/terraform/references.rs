//! References like `var.stage` or `aws_sqs_queue.jobs[0].arn`: what they start at, and each step from there.

use std::path::Path;

use hcl_edit::Decorated;
use hcl_edit::expr::Traversal;
use hcl_edit::expr::TraversalOperator::{self, AttrSplat, FullSplat, GetAttr, Index, LegacyIndex};

use super::expressions::{Evaluated, Invalid, Scope, unknown_or_invalid};
use crate::files::relative;
use crate::stack::GET_MODULES;
use crate::unknown::Unknown;
use crate::value::{Data, Value};

type Step = Decorated<TraversalOperator>;

impl Scope<'_> {
    pub(super) fn traverse(&self, traversal: &Traversal) -> Evaluated {
        let steps = &traversal.operators[..];
        match traversal.expr.as_variable().filter(|name| self.bindings.get(name).is_none()) {
            None => self.follow(self.evaluate(&traversal.expr)?, steps),
            Some(kind) => {
                let name = steps.first().and_then(attribute_name).unwrap_or_default();
                let rest = steps.get(1..).unwrap_or_default();
                let value = self
                    .named(kind, name, rest)
                    .ok_or_else(|| Invalid(format!("there is no {}.{name}", kind.as_str())))?;
                self.follow(value, rest)
            }
        }
    }

    /// What `KIND.NAME` stands for, given the steps that follow it.
    fn named(&self, kind: &str, name: &str, rest: &[Step]) -> Option<Value> {
        let Self { root, module, .. } = self;
        let address = format!("{kind}.{name}");
        let is_indexed =
            rest.first().is_some_and(|step| matches!(**step, Index(_) | LegacyIndex(_)));
        let is_declared = module.config.blocks.contains_key(&address);
        let value = match kind {
            "var" => root.variable(module, name),
            "local" => root.local(module, name),
            "path" if name == "module" => {
                let folder = Path::new(".").join(relative(&module.config.folder, &root.folder));
                Some(folder.to_string_lossy().trim_end_matches('/').into())
            }
            "path" => Some(".".into()),
            "dependency" | "include" | "feature" | "values" if let Some(unit) = root.unit => {
                unit.named(kind, name)
            }
            "terraform" if name == "workspace" && root.around.is_open(&address) => {
                Some(root.stack.borrow_mut().choices.ask(&address, None))
            }
            "terraform" => Some(root.around.vars.get(&address).map_or_else(
                || Unknown::of_var(&address, "the workspace is not known").into(),
                |name| name.as_str().into(),
            )),
            "data" if let Some((first, rest)) = rest.split_first() => {
                let own = attribute_name(first).unwrap_or_default();
                let is_indexed =
                    rest.first().is_some_and(|step| matches!(**step, Index(_) | LegacyIndex(_)));
                Some(Value::map([(own, self.data(name, own, is_indexed))]))
            }
            "ephemeral" => Some(Value::unknown(format!(
                "it comes from {address}.{}",
                rest.first().and_then(attribute_name).unwrap_or_default()
            ))),
            "module" if is_declared => {
                Some(root.collect(module, &address, is_indexed, |instance| {
                    let wanted =
                        rest.get(usize::from(!instance.suffix.is_empty())).and_then(attribute_name);
                    root.child(module, name, instance).map_or_else(
                        || {
                            Value::unknown(format!(
                                "it comes from {address}, which was not read{}",
                                if root.stack.borrow().unfetched.is_empty() {
                                    String::new()
                                } else {
                                    format!("; {GET_MODULES}")
                                }
                            ))
                        },
                        |child| root.outputs(&child, wanted),
                    )
                }))
            }
            _ => is_declared.then(|| {
                let all = root.collect(module, &address, is_indexed, |instance| {
                    root.resource(module, &address, instance)
                });
                // Before Terraform 0.12, a resource with a `count` of 1 needed no index.
                match (all.items(), rest.first().and_then(attribute_name)) {
                    ([only], Some(_)) => only.clone(),
                    _ => all,
                }
            }),
        };
        // What is not declared may be in a file that could not be read.
        value.or_else(|| module.config.doubt.clone().map(Value::from))
    }

    fn follow(&self, mut value: Value, steps: &[Step]) -> Evaluated {
        for (number, step) in steps.iter().enumerate() {
            let rest = &steps[number + 1..];
            value = match &**step {
                _ if value.is_unknown() => return Ok(value),
                GetAttr(name) => index(&value, &name.as_str().into())?,
                Index(key) => {
                    let key = self.evaluate(key)?;
                    self.watch(&[&key, &value], index(&value, &key)?)
                }
                LegacyIndex(key) => index(&value, &(**key as f64).into())?,
                FullSplat(_) => return self.splat(&value, rest),
                AttrSplat(_) => {
                    // The old `.*` maps only the steps with a dot, and `[*]` all that follow it.
                    let has_dot = |step: &&Step| matches!(***step, GetAttr(_) | LegacyIndex(_));
                    let inside = rest.iter().take_while(has_dot).count();
                    return self.follow(self.splat(&value, &rest[..inside])?, &rest[inside..]);
                }
            };
        }
        Ok(value)
    }

    fn splat(&self, value: &Value, steps: &[Step]) -> Evaluated {
        let items = value
            .each()
            .iter()
            .map(|item| self.budget().try_step(|| self.follow(item.clone(), steps)));
        Ok(Value::list(items.collect::<Result<Vec<_>, _>>()?))
    }
}

fn attribute_name(step: &Step) -> Option<&str> {
    if let GetAttr(name) = &**step { Some(name.as_str()) } else { None }
}

/// `collection[key]`. An attribute that a resource's block does not set is one that AWS gives it.
pub(super) fn index(collection: &Value, key: &Value) -> Evaluated {
    let Some(name) = key.text().or(key.spelt().filter(|it| collection.entry(it).is_some())) else {
        return unknown_or_invalid([key], "an index is not text or a number");
    };
    let found = match (&collection.data, &collection.source) {
        (Data::Map(map), Some(resource)) => {
            // Some resources are referred to by name, so a name remembers whose it is.
            let is_name = match &*name {
                "name" => resource.id.contains("aws_"),
                "function_name" => resource.id.contains("aws_lambda_function."),
                "bucket" => resource.id.contains("aws_s3_bucket."),
                _ => false,
            };
            Some(match map.get(&name).filter(|value| !value.is_null()).cloned() {
                Some(mut value) if is_name => {
                    value.source = Some(resource.clone());
                    value
                }
                written => written.unwrap_or_else(|| Value::attribute(resource, &name)),
            })
        }
        // A key that is only partly known may be this one.
        (Data::Map(map), None) => map.get(&name).cloned().or_else(|| {
            map.keys().find_map(|it| Value::from(&**it).first_unknown()).map(Value::from)
        }),
        (Data::List(items), _) => {
            name.parse().ok().and_then(|index: usize| items.get(index)).cloned()
        }
        (Data::Text(_) | Data::Unknown(_), _) => collection.first_unknown().map(Value::from),
        _ => None,
    };
    found.ok_or_else(|| Invalid(format!("there is no element {name}")))
}
