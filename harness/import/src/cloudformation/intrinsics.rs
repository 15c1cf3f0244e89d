//! CloudFormation's intrinsic functions. What depends on an unknown value is unknown for the same reason.

use std::sync::LazyLock;

use dlq_drill_text::parse::MAX_PARTS;
use regex::Regex;

use super::template::{Template, is_nested_stack};
use crate::files::Origin;
use crate::stack::Link;
use crate::unknown::Unknown;
use crate::value::{Data, Value};

impl Template<'_> {
    /// `node` with each function in it replaced by its value. `AWS::NoValue` is dropped from lists.
    pub fn evaluate(&self, node: &Value) -> Value {
        self.deployment.budget.step(|| match &node.data {
            Data::Text(text) if text.contains("{{resolve:") => {
                self.stored(text).unwrap_or_else(|| node.with_data(unresolved(text).data))
            }
            Data::List(items) => Value::list(
                items.iter().map(|item| self.entry_of_list(item)).filter(|item| !item.is_null()),
            )
            .written_as(node),
            Data::Map(map) if map.contains_key("Fn::Transform") => {
                Value::unknown("a macro writes it").written_as(node)
            }
            Data::Map(map) => match map.first() {
                Some((name, argument))
                    if map.len() == 1 && (name == "Ref" || name.starts_with("Fn::")) =>
                {
                    let value = self.call(name.trim_start_matches("Fn::"), argument);
                    let value = value
                        .unwrap_or_else(|| Value::unknown(format!("{name} has no value here")));
                    self.deployment.budget.spend(value.weight());
                    value.or_at(node.origin.as_ref().map(Origin::start))
                }
                _ => Value::map(
                    map.iter()
                        .map(|(key, value)| (self.with_bound_names(key), self.evaluate(value))),
                )
                .written_as(node),
            },
            _ => node.clone(),
        })
    }

    /// A map that an unknown condition either gives or leaves out is kept, and marked as in doubt.
    fn entry_of_list(&self, node: &Value) -> Value {
        let value = self.evaluate(node);
        let choice = node.entry("Fn::If").filter(|_| value.is_unknown());
        let Some([_, yes, no]) = choice.map(Value::items) else { return value };
        match [yes, no].map(|branch| self.evaluate(branch)) {
            [entry, nothing] | [nothing, entry]
                if nothing.is_null() && entry.as_map().is_some() =>
            {
                entry.only_if(value)
            }
            _ => value,
        }
    }

    /// A condition: true, false or unknown.
    pub(super) fn truth(&self, node: &Value) -> Value {
        let value = match node.entry("Condition").and_then(Value::text) {
            Some(name) => self.deployment.budget.step(|| self.condition(&name)),
            None => self.evaluate(node),
        };
        match value.flag() {
            Some(flag) => flag.into(),
            None => value.first_unknown().map_or_else(
                || Value::unknown("a condition is neither true nor false"),
                Value::from,
            ),
        }
    }

    /// None if it is not a function that is evaluated, or its arguments do not fit it.
    fn call(&self, name: &str, argument: &Value) -> Option<Value> {
        match (name, argument.items()) {
            ("If", [condition, yes, no]) => condition.text().map(|name| {
                let condition = self.condition(&self.with_bound_names(&name));
                match condition.flag() {
                    Some(flag) => self.evaluate(if flag { yes } else { no }),
                    // An unknown condition does not matter if both branches are the same.
                    None => Some(self.evaluate(yes))
                        .filter(|yes| *yes == self.evaluate(no))
                        .unwrap_or(condition),
                }
            }),
            ("And" | "Or", conditions) => {
                let decisive = name == "Or";
                let truths: Vec<_> =
                    conditions.iter().map(|condition| self.truth(condition)).collect();
                let decided = truths.iter().find(|truth| truth.flag() == Some(decisive));
                let unknown = truths.iter().find(|truth| truth.is_unknown());
                Some(decided.or(unknown).cloned().unwrap_or((!decisive).into()))
            }
            ("Not", [condition]) => {
                let truth = self.truth(condition);
                Some(truth.flag().map_or(truth, |flag| (!flag).into()))
            }
            ("Sub", [] | [_] | [_, _])
                if let [text, names @ ..] = argument.each()
                    && text.text().is_some_and(|it| it.starts_with("{{resolve:ssm:")) =>
            {
                let whole = self.substitute(
                    text,
                    &self.evaluate(&names.first().cloned().unwrap_or_default()),
                )?;
                self.stored(&whole.spelt()?).or_else(|| Some(unresolved(&text.text()?)))
            }
            ("Sub", [text, names]) => self.substitute(&self.evaluate(text), &self.evaluate(names)),
            _ => {
                let argument = self.evaluate(argument);
                let mut value = self.apply(name, &argument)?;
                let choices = |operands: &[&Value], value| {
                    self.deployment.stack.borrow_mut().choices.watch(operands, value)
                };
                if let ("Equals", [one, other]) = (name, argument.items()) {
                    value = choices(&[one, other], value);
                } else if let ("FindInMap", [map, first, second, ..]) = (name, argument.items()) {
                    value = choices(&[map, &self.root.get("Mappings")], value);
                    let map = map
                        .text()
                        .and_then(|it| self.section("Mappings", &it).cloned())
                        .unwrap_or_default();
                    let row = first
                        .text()
                        .map_or(map.entries().next().map(|(_, it)| it), |it| map.entry(&it));
                    value = choices(
                        &[second, row.unwrap_or(&Value::default())],
                        choices(&[first, &map], value),
                    );
                }
                // These make new text of their arguments, which is a secret if one of those is. The
                // others only choose among values, which are marked already.
                let is_made = ["Join", "Split", "ToJsonString"].contains(&name);
                Some(if is_made { self.secrets().derive(value, &[argument]) } else { value })
            }
        }
    }

    /// A function that needs all its arguments. None if they do not fit it.
    fn apply(&self, name: &str, argument: &Value) -> Option<Value> {
        let first_reason = || argument.first_unknown().map(Value::from);
        let value = match (name, argument.items()) {
            ("Ref", []) => argument.text().map(|name| self.reference(&name)),
            ("GetAtt", _) => {
                let parts = argument.each().iter().map(Value::text).collect::<Option<Vec<_>>>();
                parts.map(|parts| self.reference(&parts.join(".")))
            }
            ("Sub", [] | [_]) => self.substitute(argument.each().first()?, &Value::default()),
            ("Join", [glue, list]) if !list.is_unknown() => {
                let glue = glue.spelt().unwrap_or_default();
                Some(self.deployment.budget.join_with(&glue, list.items()))
            }
            ("Split", [glue, text]) if argument.first_unknown().is_none() => {
                let glue = glue.text().filter(|glue| !glue.is_empty())?;
                Some(Value::list(text.text()?.split(&glue).take(MAX_PARTS).map(Value::from)))
            }
            ("Select", [index, list]) => {
                index.number().and_then(|index| list.items().get(index as usize).cloned())
            }
            ("Equals", [one, other]) => equals(one, other),
            ("FindInMap", [map, first, second, rest @ ..]) => {
                let keys = map.text().zip(first.text()).zip(second.text());
                keys.and_then(|((map, first), second)| {
                    let row = self.section("Mappings", &map).and_then(|map| map.entry(&first));
                    let found = row.and_then(|row| Some(self.evaluate(row.entry(&second)?)));
                    found.or_else(|| rest.first()?.entry("DefaultValue").cloned())
                })
            }
            ("ImportValue", []) => argument.spelt().map(|name| self.exported(&name)),
            ("Length", items) if !argument.is_unknown() => Some((items.len() as f64).into()),
            ("ToJsonString", _) => Some(argument.to_json().to_string().into()),
            _ => None,
        };
        value.or_else(first_reason)
    }

    /// `Fn::ImportValue`.
    fn exported(&self, name: &str) -> Value {
        let (link, shown) = (Link::Export(name.into()), crate::unknown::shown(name));
        self.import(link.clone()).unwrap_or_else(|| {
            let var = Value::from(name).first_unknown().and_then(|reason| reason.var);
            match self.deployment.around.exports.contains_key(&link) {
                true => Value::unknown(format!("several stacks export {shown}")),
                false => {
                    Unknown { why: format!("no stack in these files exports {shown}"), var }.into()
                }
            }
        })
    }

    /// What another stack writes to the parameter, if `text` is just a reference to one.
    fn stored(&self, text: &str) -> Option<Value> {
        let name = text.strip_prefix("{{resolve:ssm:")?.strip_suffix("}}")?;
        self.import(Link::Parameter(name.split(':').next()?.into()))
    }

    /// A parameter, a resource, or with a dot an attribute of one.
    fn reference(&self, name: &str) -> Value {
        let bound = self.bound.borrow().iter().rfind(|(bound, _)| bound == name).cloned();
        if let Some(value) = bound.map(|(_, value)| value).or_else(|| self.parameter(name)) {
            return value;
        }
        let (resource, attribute) = name.split_once('.').unwrap_or((name, "Ref"));
        match (self.section("Resources", resource), attribute.strip_prefix("Outputs.")) {
            (Some(entry), Some(output)) if is_nested_stack(entry) => {
                let outputs = self.outputs_of(resource, entry);
                outputs
                    .entry(output)
                    .cloned()
                    .or(outputs.why_unknown().map(Value::from))
                    .unwrap_or_else(|| Value::unknown(format!("{resource} has no output {output}")))
            }
            // SAM's names for the places that it makes for a function's results.
            (Some(entry), _) if let Some(made) = attribute.strip_prefix("Destination") => {
                let config = entry.get("Properties.EventInvokeConfig.DestinationConfig");
                let service = if made == "Queue" { "SQS" } else { "SNS" };
                let is_it = |name: &&str| {
                    config.get(name).get("Type").is(service)
                        && config.get(name).get("Destination").is_null()
                };
                match ["OnFailure", "OnSuccess"].into_iter().find(is_it) {
                    Some(name) => Value::attribute(
                        &self.key(&format!("{resource}EventInvokeConfig{name}{made}")),
                        "Ref",
                    ),
                    None => Value::attribute(&self.key(resource), attribute),
                }
            }
            _ => Value::attribute(&self.key(resource), attribute),
        }
    }

    /// `Fn::Sub`, with the map of `names` that may be its second argument.
    fn substitute(&self, text: &Value, names: &Value) -> Option<Value> {
        if text.is_unknown() {
            return Some(text.clone());
        }
        let mut inputs = vec![text.clone()];
        let text = text.spelt()?;
        let look_up =
            |name: &str| names.entry(name).cloned().unwrap_or_else(|| self.reference(name.trim()));
        // `!Sub ${Name}` is the parameter itself, so that a patch can change its default.
        if let Some(name) = text
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'))
            .filter(|name| !name.contains(['}', '!']))
        {
            return Some(look_up(name));
        }
        let mut pieces = text.split("${");
        let start = pieces.next().map(String::from);
        let rest = pieces.map(|piece| match (piece.strip_prefix('!'), piece.split_once('}')) {
            (None, Some((name, after))) => {
                let value = look_up(name);
                let text = value.spelt().unwrap_or_default() + after;
                self.deployment
                    .stack
                    .borrow_mut()
                    .worked_from
                    .extend(value.number().and(value.origin.clone()));
                inputs.push(value);
                text
            }
            (literal, _) => format!("${{{}", literal.unwrap_or(piece)),
        });
        let joined = self.deployment.budget.join(start.into_iter().chain(rest));
        Some(self.secrets().derive(joined, &inputs))
    }
}

/// Text with `{{resolve:…}}` in it is unknown. In a URL only those parts are, so that the user's code
/// can be given a URL of the same form.
fn unresolved(text: &str) -> Value {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\{\{resolve:(?:\$\{[^}]*\}|[^}])*\}\}").expect("the pattern is valid")
    });
    let unknown =
        Value::unknown("it is a dynamic reference, which is read when the stack is deployed");
    let holed = REFERENCE.replace_all(text, unknown.spelt().unwrap_or_default());
    if holed.contains("://") && !holed.contains("{{resolve:") { (*holed).into() } else { unknown }
}

/// `Fn::Equals`, which compares single values as text. None if the answer is unknown.
fn equals(one: &Value, other: &Value) -> Option<Value> {
    if (one.is("") && other.is_never_empty()) || (other.is("") && one.is_never_empty()) {
        return Some(false.into());
    }
    let is_same = one.text().zip(other.text()).map_or(one == other, |(one, other)| one == other);
    one.first_unknown().or(other.first_unknown()).is_none().then(|| is_same.into())
}
