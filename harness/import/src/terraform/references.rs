//! References like `var.stage` or `aws_sqs_queue.jobs[0].arn`: what they start at, and each step from there.

use hcl_edit::Decorated;
use hcl_edit::expr::{Traversal, TraversalOperator};

use super::expressions::{Evaluated, Invalid, Scope, unknown_or_invalid};
use crate::hole::Gap;
use crate::value::{Data, Value};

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
    fn named(
        &self,
        kind: &str,
        name: &str,
        rest: &[Decorated<TraversalOperator>],
    ) -> Option<Value> {
        let Self { root, module, .. } = self;
        let address = format!("{kind}.{name}");
        let is_indexed = rest.first().is_some_and(|step| {
            matches!(**step, TraversalOperator::Index(_) | TraversalOperator::LegacyIndex(_))
        });
        let is_declared = module.config.blocks.contains_key(&address);
        let value = match kind {
            "var" => root.variable(module, name),
            "local" => root.local(module, name),
            "path" if name == "module" => Some(
                std::path::Path::new(".")
                    .join(crate::files::relative(&module.config.folder, &root.folder))
                    .to_string_lossy()
                    .trim_end_matches('/')
                    .into(),
            ),
            "path" => Some(".".into()),
            "terraform" => Some(root.around.vars.get(&address).map_or_else(
                || Gap::of_var(&address, "the workspace is not known").into(),
                |name| name.as_str().into(),
            )),
            "data" | "ephemeral" => Some(Value::unknown(format!(
                "it comes from {address}.{}",
                rest.first().and_then(attribute_name).unwrap_or_default()
            ))),
            "module" if is_declared => {
                Some(root.collect(module, &address, is_indexed, |instance| {
                    let wanted =
                        rest.get(usize::from(!instance.suffix.is_empty())).and_then(attribute_name);
                    root.child(module, name, instance).map_or_else(
                        || Value::unknown(format!("it comes from {address}, which was not read")),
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
        value.or_else(|| module.config.doubt.clone().map(Value::from))
    }

    fn follow(&self, mut value: Value, steps: &[Decorated<TraversalOperator>]) -> Evaluated {
        for (number, step) in steps.iter().enumerate() {
            let rest = &steps[number + 1..];
            value = match &**step {
                _ if value.is_unknown() => return Ok(value),
                TraversalOperator::GetAttr(name) => index(&value, &name.as_str().into())?,
                TraversalOperator::Index(key) => index(&value, &self.evaluate(key)?)?,
                TraversalOperator::LegacyIndex(key) => index(&value, &(**key as f64).into())?,
                TraversalOperator::FullSplat(_) => return self.splat(&value, rest),
                TraversalOperator::AttrSplat(_) => {
                    let inside = rest
                        .iter()
                        .take_while(|step| {
                            matches!(
                                ***step,
                                TraversalOperator::GetAttr(_) | TraversalOperator::LegacyIndex(_)
                            )
                        })
                        .count();
                    return self.follow(self.splat(&value, &rest[..inside])?, &rest[inside..]);
                }
            };
        }
        Ok(value)
    }

    fn splat(&self, value: &Value, steps: &[Decorated<TraversalOperator>]) -> Evaluated {
        let items = value
            .each()
            .iter()
            .map(|item| self.budget().try_step(|| self.follow(item.clone(), steps)));
        Ok(Value::list(items.collect::<Result<Vec<_>, _>>()?))
    }
}

fn attribute_name(step: &Decorated<TraversalOperator>) -> Option<&str> {
    if let TraversalOperator::GetAttr(name) = &**step { Some(name.as_str()) } else { None }
}

pub(super) fn index(collection: &Value, key: &Value) -> Evaluated {
    let Some(name) = key.text() else {
        return unknown_or_invalid([key], "an index is not text or a number");
    };
    let found = match (&collection.data, &collection.source) {
        (Data::Map(map), Some(resource)) => {
            Some(match map.get(&name).filter(|value| !value.is_null()) {
                // A name is how some resources are referred to.
                Some(value)
                    if [
                        ("name", "aws_"),
                        ("function_name", "aws_lambda_function."),
                        ("bucket", "aws_s3_bucket."),
                    ]
                    .iter()
                    .any(|(own, kind)| *own == name && resource.id.contains(kind)) =>
                {
                    let mut value = value.clone();
                    value.source = Some(resource.clone());
                    value
                }
                Some(value) => value.clone(),
                None => Value::attribute(resource, &name),
            })
        }
        (Data::Map(map), None) => map.get(&name).cloned(),
        (Data::List(items), _) => {
            name.parse().ok().and_then(|index: usize| items.get(index)).cloned()
        }
        (Data::Text(_) | Data::Unknown(_), _) => collection.gap().map(Value::from),
        _ => None,
    };
    found.ok_or_else(|| Invalid(format!("there is no element {name}")))
}
