//! Reading the stacks of one environment, each with what the others give it.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::sources::Source;
use crate::choice::Choice;
use crate::stack::{Link, Links, Resource, Stack, Surroundings};
use crate::value::Value;

/// How often stacks are read again with each other's values, since what one gives may use what it takes.
/// There is one more pass for each stack, so that a chain through all of them is followed to its end.
const MOST_PASSES: usize = 12;

/// One reading of a stack, with what it was given by the others.
struct Reading {
    given: Links,
    stack: Rc<Stack>,
}

/// Reads stacks, and none twice with the same inputs.
pub(super) struct Reader<'a> {
    around: Surroundings<'a>,
    readings: BTreeMap<Wanted, Vec<Reading>>,
}

/// A stack, and the environment to read it as.
pub(super) type Wanted = (Source, Choice);

impl<'a> Reader<'a> {
    pub fn new(around: Surroundings<'a>) -> Self {
        Self { around, readings: BTreeMap::new() }
    }

    /// Keeps a reading that was made with nothing given.
    pub fn keep(&mut self, wanted: Wanted, stack: Rc<Stack>) {
        self.readings.entry(wanted).or_default().push(Reading { given: Links::new(), stack });
    }

    pub fn together(&mut self, wanted: &[Wanted]) -> Vec<Rc<Stack>> {
        let (mut links, mut stacks) = (Links::new(), Vec::new());
        for _ in 0..MOST_PASSES + wanted.len() {
            stacks = wanted.iter().filter_map(|it| self.read(it, &links)).collect();
            let mut next = Links::new();
            for (link, value) in stacks.iter().flat_map(|it| given_by(it)) {
                let values = next.entry(link).or_default();
                values.extend((!values.contains(&value)).then_some(value));
            }
            if stacks.iter().flat_map(|it| &it.imports).all(|it| next.get(it) == links.get(it)) {
                break;
            }
            links = next;
        }
        stacks
    }

    pub fn read(&mut self, wanted: &Wanted, links: &Links) -> Option<Rc<Stack>> {
        let ((source, choice), readings) =
            (wanted, self.readings.entry(wanted.clone()).or_default());
        let is_current = |it: &&Reading| {
            it.stack.imports.iter().all(|link| it.given.get(link) == links.get(link))
        };
        if let Some(reading) = readings.iter().find(is_current) {
            return Some(reading.stack.clone());
        }
        let vars: BTreeMap<_, _> =
            choice.vars.clone().into_iter().chain(self.around.vars.clone()).collect();
        let around =
            Surroundings { vars: &vars, choice: Some(choice), exports: links, ..self.around };
        let stack = Rc::new(source.read(around)?);
        let given = stack
            .imports
            .iter()
            .filter_map(|it| Some((it.clone(), links.get(it)?.clone())))
            .collect();
        readings.push(Reading { given, stack: stack.clone() });
        Some(stack)
    }
}

/// Its exports and outputs, the parameters that it writes, and its keys by their aliases.
fn given_by(stack: &Stack) -> Vec<(Link, Value)> {
    // Anyone may change a parameter, so only one that names a resource is taken to stay as it is written.
    let parameter = |it: &Resource| {
        let value = it.get("Value").or(it.get("InsecureValue"));
        Some((Link::Parameter(it.get("Name").spelt()?), value))
            .filter(|(_, it)| !it.referred().is_empty())
    };
    let mut aliases: Vec<(String, &Resource)> = Vec::new();
    for alias in stack.resources.iter().filter(|it| it.kind == "KMS::Alias") {
        let named = alias.get("TargetKeyId").referred();
        let key =
            stack.resources.iter().find(|it| it.kind == "KMS::Key" && named.contains(&it.key));
        let Some((name, key)) = alias.get("AliasName").spelt().zip(key) else { continue };
        // A key and its replicas have one alias, and with one policy any of them can stand for all.
        if !aliases
            .iter()
            .any(|(other, it)| *other == name && it.get("KeyPolicy") == key.get("KeyPolicy"))
        {
            aliases.push((name, key));
        }
    }
    let parameters = stack
        .resources
        .iter()
        .filter(|it| ["SSM::Parameter", "aws_ssm_parameter"].contains(&&*it.kind));
    let keys = aliases.into_iter().map(|(name, key)| (Link::KeyAlias(name), key.arn()));
    stack.exports.iter().cloned().chain(parameters.filter_map(parameter)).chain(keys).collect()
}
