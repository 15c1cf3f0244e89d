//! What `terraform show -json` prints of a plan or a state, and a state file itself.
//!
//! A first plan has no ARNs yet. Its `configuration` says what each unknown value refers to, which
//! gives the edges, but not the rest of an unknown policy.

use std::sync::Arc;

use super::resources;
use crate::budget::MAX_NESTING;
use crate::document;
use crate::files::File;
use crate::secret::SecretLog;
use crate::stack::{Format, Resource, Stack, Written};
use crate::unknown::Key;
use crate::value::{Data, Secrecy, Value};

const LATER: &str =
    "a plan does not hold it until its resources exist; scan the Terraform source instead";

const NO_COUNT: &str =
    "a first plan does not hold maxReceiveCount; scan the Terraform source instead";

/// None if `file` is neither a plan nor a state.
pub(crate) fn read(file: &Arc<File>, secrets: &SecretLog) -> Option<Stack> {
    let mut stack = Stack::new(file.name.clone(), Format::TerraformPlan);
    let root = match document::parse(file) {
        Ok(root) => root,
        Err(broken) => return Some(Stack::unread(&file.name, stack.format, broken)),
    };
    root.entry("terraform_version")?;
    let plan = Plan {
        config: root.get("configuration.root_module"),
        changes: root.get("resource_changes"),
        stack: file.name.clone(),
    };
    for (name, variable) in plan.config.get("variables").entries() {
        if variable.get("sensitive").flag() == Some(true) {
            let value = root.get("variables").entry(name).map(|variable| variable.get("value"));
            secrets.mark(&value.unwrap_or_default(), Secrecy::Declared);
        }
    }
    let mut found = Vec::new();
    if root.entry("planned_values").is_some() {
        // What the plan destroys has no `after`.
        for change in plan.changes.items().iter().filter(|it| !it.get("change.after").is_null()) {
            let sensitive = change.get("change.after_sensitive");
            found.push((change.clone(), change.get("address"), plan.values(change), sensitive));
        }
    } else {
        shown_state(&root.get("values.root_module"), &mut found);
        found.extend(root.get("resources").items().iter().flat_map(stored_state));
    }
    for (entry, address, values, sensitive) in found {
        let values = marked(&values, &sensitive, secrets);
        if entry.get("mode").is("data") {
            continue;
        }
        let (kind, properties) =
            resources::translate(&entry.get("type").text().unwrap_or_default(), &values);
        stack.resources.push(Resource {
            key: stack.key(address.text().unwrap_or_default()),
            kind,
            properties,
            at: entry.place().unwrap_or_else(|| file.at(0..0)),
            doubt: None,
            construct: None,
            code: None,
            written: Written::Generated("make the change in the Terraform source"),
            call: None,
            remarks: Vec::new(),
        });
    }
    Some(stack)
}

/// An entry of the file, its address, its attributes, and a tree with `true` for those that are sensitive.
type Found = (Value, Value, Value, Value);

/// `value`, with a secret wherever the tree `sensitive` has `true`.
fn marked(value: &Value, sensitive: &Value, secrets: &SecretLog) -> Value {
    let part = |item: &Value, key: &str| {
        sensitive.child(key).map_or_else(|| item.clone(), |it| marked(item, it, secrets))
    };
    value.with_data(match &value.data {
        _ if sensitive.flag() == Some(true) => return secrets.mark(value, Secrecy::Declared),
        Data::List(items) => Data::List(
            items.iter().enumerate().map(|(index, it)| part(it, &index.to_string())).collect(),
        ),
        Data::Map(map) => {
            Data::Map(Arc::new(map.iter().map(|(key, it)| (key.clone(), part(it, key))).collect()))
        }
        _ => return value.clone(),
    })
}

/// A state file's paths of sensitive attributes, as the tree that a plan has.
fn sensitive_tree(paths: &Value) -> Value {
    let branch = |path: &Value| {
        path.items().iter().rev().fold(Value::from(true), |inner, step| {
            let key = step.get("value.value").or(step.get("value"));
            Value::map([(key.text().unwrap_or_default(), inner)])
        })
    };
    paths.items().iter().fold(Value::default(), |tree, path| tree.merged(&branch(path)))
}

/// The resources of a module, and of those in it, in a state as `terraform show -json` prints it.
fn shown_state(module: &Value, found: &mut Vec<Found>) {
    found.extend(module.get("resources").items().iter().map(|entry| {
        (entry.clone(), entry.get("address"), entry.get("values"), entry.get("sensitive_values"))
    }));
    module.get("child_modules").items().iter().for_each(|child| shown_state(child, found));
}

/// The instances of one resource in a `.tfstate` file.
fn stored_state(entry: &Value) -> Vec<Found> {
    let steps = ["module", "type", "name"].iter().filter_map(|key| entry.get(key).text());
    let address = steps.collect::<Vec<_>>().join(".");
    let found = |instance: &Value| {
        let key = instance.get("index_key");
        let suffix = if key.is_null() { String::new() } else { format!("[{}]", key.to_json()) };
        let sensitive = sensitive_tree(&instance.get("sensitive_attributes"));
        (entry.clone(), format!("{address}{suffix}").into(), instance.get("attributes"), sensitive)
    };
    entry.get("instances").items().iter().map(found).collect()
}

struct Plan {
    config: Value,
    changes: Value,
    stack: String,
}

/// The steps of an address, each with its index, like `module`, `jobs["a.b"]`.
fn steps(address: &str) -> Vec<&str> {
    let mut is_quoted = false;
    address
        .split(|letter| {
            is_quoted ^= letter == '"';
            letter == '.' && !is_quoted
        })
        .filter(|step| !step.is_empty())
        .collect()
}

/// A step without its index.
fn bare(step: &str) -> &str {
    step.split('[').next().unwrap_or(step)
}

impl Plan {
    /// The configuration of the call that makes the module with these names, one inside the other.
    fn call(&self, modules: &[&str]) -> Value {
        let root = Value::map([("module", self.config.clone())]);
        modules.iter().fold(root, |call, name| {
            call.get("module.module_calls").entry(bare(name)).cloned().unwrap_or_default()
        })
    }

    /// The attributes that a resource will have after its `change`.
    fn values(&self, change: &Value) -> Value {
        let address = change.get("module_address").text().unwrap_or_default();
        let modules: Vec<_> = steps(&address).into_iter().skip(1).step_by(2).collect();
        let declared = self.call(&modules).get("module.resources");
        let is_it = |entry: &&Value| {
            ["mode", "type", "name"].iter().all(|key| entry.get(key) == change.get(key))
        };
        let entry = declared.items().iter().find(is_it);
        let expressions = entry.map_or_else(|| Value::unknown(LATER), |it| it.get("expressions"));
        let [known, unknown] = ["change.after", "change.after_unknown"].map(|it| change.get(it));
        self.filled(&known, &unknown, &expressions, &Here { modules, index: change.get("index") })
    }

    /// `known`, with a value for each place where the tree `unknown` has `true`. That value is the
    /// attribute that the matching part of `expression` refers to, or else unknown.
    fn filled(&self, known: &Value, unknown: &Value, expression: &Value, here: &Here) -> Value {
        let inner = |step: &str, mark, expression: Value| {
            self.filled(&known.child(step).cloned().unwrap_or_default(), mark, &expression, here)
        };
        let later = || Value::unknown(LATER);
        match &unknown.data {
            // Nothing was written, so AWS will give its default.
            Data::Bool(true) if expression.is_null() => Value::default(),
            Data::Bool(true) => self.referred(expression, here, 0).unwrap_or_else(later),
            Data::List(marks) => Value::list(marks.iter().enumerate().map(|(index, mark)| {
                // A dynamic block is not in the configuration.
                let part = expression.items().get(index).cloned();
                let part = part.unwrap_or_else(|| expression.clone().or(later()));
                inner(&index.to_string(), mark, part)
            })),
            Data::Map(marks) => known.with(marks.iter().map(|(key, mark)| {
                let is_whole = expression.is_unknown() || expression.entry("references").is_some();
                let part = if is_whole { Some(expression) } else { expression.entry(key) };
                let value = inner(key, mark, part.cloned().unwrap_or_default());
                // An unknown redrive policy refers to its queue, and that is all that we learn of it.
                if key == "redrive_policy" && mark.flag() == Some(true) && !value.is_null() {
                    let count = ("maxReceiveCount", Value::unknown(NO_COUNT));
                    return (key.as_str(), Value::map([("deadLetterTargetArn", value), count]));
                }
                (key.as_str(), value)
            })),
            _ => known.clone(),
        }
    }

    /// The attribute that an expression refers to, if it refers to just one resource.
    fn referred(&self, expression: &Value, here: &Here, depth: usize) -> Option<Value> {
        let references = expression.get("references");
        let references: Vec<_> = references.items().iter().filter_map(Value::text).collect();
        // A plan lists `a.b.c` as `a.b.c` and `a.b` too.
        let is_longest = |one: &&String| {
            !references.iter().any(|other| {
                other.strip_prefix(*one).is_some_and(|rest| rest.starts_with(['.', '[']))
            })
        };
        let longest =
            references.iter().filter(is_longest).take(if depth < MAX_NESTING / 2 { 4 } else { 0 });
        let found: Vec<_> =
            longest.filter_map(|reference| self.follow(reference, here, depth + 1)).collect();
        // A plan does not say what a local or a data source refers to, and that may be another resource.
        let is_opaque = |it: &String| it.starts_with("local.") || it.starts_with("data.");
        let is_one = !references.iter().any(is_opaque)
            && found.windows(2).all(|pair| pair[0] == pair[1])
            && references.iter().filter(is_longest).count() <= 4;
        found.into_iter().next().filter(|_| is_one)
    }

    /// The attribute that a `reference` leads to, through any variables and outputs of modules.
    fn follow(&self, reference: &str, here: &Here, depth: usize) -> Option<Value> {
        let inside = |modules| Here { modules, index: Value::default() };
        match steps(reference)[..] {
            ["var", name, ..] => {
                let outer = here.modules.split_last()?.1.to_vec();
                let arguments = self.call(&here.modules).get("expressions");
                self.referred(arguments.entry(bare(name))?, &inside(outer), depth)
            }
            ["module", name, output, ..] => {
                let modules = [&here.modules[..], &[name]].concat();
                let outputs = self.call(&modules).get("module.outputs");
                let expression = outputs.entry(bare(output))?.get("expression");
                self.referred(&expression, &inside(modules), depth)
            }
            [kind, name, ref attribute @ ..] if kind.starts_with("aws_") => {
                let prefix: String =
                    here.modules.iter().map(|name| format!("module.{name}.")).collect();
                let address = format!("{prefix}{kind}.{name}");
                // A plan drops an index like `[count.index]`, so we take it to be this instance's own.
                let own = format!("{address}[{}]", here.index.to_json());
                let addresses = || self.changes.items().iter().filter_map(|it| it.entry("address"));
                let id = [address, own].into_iter().find(|id| addresses().any(|it| it.is(id)))?;
                let key = Key { stack: self.stack.clone(), id };
                Some(Value::attribute(&key, attribute.first().unwrap_or(&"arn")))
            }
            _ => None,
        }
    }
}

/// Where an expression stands.
struct Here<'a> {
    modules: Vec<&'a str>,
    index: Value,
}
