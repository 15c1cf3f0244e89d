//! A function's real handler, and the places that it writes to.

use std::path::{Path, PathBuf};

use dlq_drill_core::scenario::tree::{Tree, map, text, word};

use super::fixtures::Fixture;
use super::location::{Location, Sources};
use super::{Draft, Survey, settings};
use crate::files::relative;
use crate::graph::{End, Field, Kind, Node};
use crate::value::Value;

/// What a draft needs to run the real handlers.
#[derive(Clone, Copy)]
pub(super) struct Handlers<'a> {
    /// The folder that the scenario will lie in.
    pub folder: &'a Path,
    pub sources: &'a Sources<'a>,
    /// None until they have been seen to work.
    pub survey: Option<&'a Survey>,
    /// None for made-up events.
    pub fixture: Option<&'a Fixture>,
}

pub(super) fn table(node: &Node) -> Tree {
    let definitions = node.resource.get("AttributeDefinitions");
    let typed = |name: Value| {
        let definition = definitions.items().iter().find(|it| it.get("AttributeName") == name);
        let name = name.public_text()?;
        Some(match definition.and_then(|it| it.get("AttributeType").text()).as_deref() {
            Some("N") => map([(&*name, word("number"))]),
            Some("B") => map([(&*name, word("binary"))]),
            _ => text(&name),
        })
    };
    let key = |schema: Value| {
        let mut parts = schema.items().to_vec();
        parts.sort_by_key(|part| part.get("KeyType").is("RANGE"));
        let names: Vec<_> =
            parts.iter().filter_map(|part| typed(part.get("AttributeName"))).collect();
        (!names.is_empty()).then(|| Tree::from_iter(names))
    };
    let simple =
        || Some(Tree::from_iter([text(&node.resource.get("PrimaryKey.Name").public_text()?)]));
    let (mut keys, mut indexes) = (Tree::default(), Tree::default());
    if let Some(key) = key(node.resource.get("KeySchema")).or_else(simple) {
        keys.put("key", key, "");
    }
    for index in node.resource.get("GlobalSecondaryIndexes").items() {
        let named = index.get("IndexName").public_text().zip(key(index.get("KeySchema")));
        named.into_iter().for_each(|(name, key)| indexes.put(&name, key, ""));
    }
    if !indexes.is_empty() {
        keys.put("indexes", indexes, "");
    }
    keys
}

impl<'a> Draft<'a> {
    /// The code of the relay `name`: the handler of `function` if that is wanted and can run, or else a stand-in.
    pub fn code(&mut self, function: &'a Node, name: &str, relay: &mut Tree) {
        let Some(Handlers { folder: from, sources, survey, .. }) = self.with_code else {
            return self.stand_in(name, relay);
        };
        let Location { language, handler, folder, guessed_by } = match sources.locate(function) {
            Ok(location) => location,
            Err(why) => {
                self.unsettled.push(format!("a stand-in plays {}: {why}", function.title()));
                return self.stand_in(name, relay);
            }
        };
        let way = |to: &Path, from| format!("./{}", relative(to, from).to_string_lossy());
        relay.put("handler", map([(language, text(&handler))]), "");
        relay.put("workdir", text(&way(&folder, from)), "");
        self.unsettled.extend(guessed_by.map(|by| {
            format!(
                "the `workdir` of {name} was found by {by}, and may be other code than is deployed"
            )
        }));

        self.workdirs.push(folder.clone());
        let known = self.dependencies.len();
        let mut env = self.environment(function, name);
        let (variable, layers) = sources.layers(&function.resource, language);
        if !layers.is_empty() {
            let ways: Vec<_> = layers.iter().map(|it: &PathBuf| way(it, &folder)).collect();
            env.put(variable, text(&ways.join(":")), "its layers");
        }
        if !env.is_empty() {
            relay.put("env", env, "");
        }
        let named = self.dependencies[known..].to_vec();
        let written = survey.iter().flat_map(|it| &it.writes).filter(|(by, _)| by == name);
        let (mut targets, mut how): (Vec<_>, _) =
            (written.map(|(_, it)| it.clone()).collect(), "where it writes when nothing fails");
        match survey.filter(|_| !targets.is_empty()) {
            Some(survey) => {
                let unused =
                    named.iter().filter(|it| !targets.contains(it) && !survey.read.contains(*it));
                let variables = unused
                    .filter_map(|it| self.variables.get(it))
                    .filter(|it| sources.mention(&folder, it));
                self.unsettled.extend(variables.map(|it| format!("the code of {name} names {it}, and none of these events took it there; give `samples` that do, and add that place to its `to`")));
            }
            None => {
                (targets, how) =
                    (self.guessed_targets(name, named), "a guess, from its environment")
            }
        }
        self.writes.extend(targets.iter().map(|it| (name.to_string(), it.clone())));
        relay.put("to", targets.iter().map(word).collect(), how);
    }

    fn guessed_targets(&mut self, name: &str, mut named: Vec<String>) -> Vec<String> {
        if named.is_empty() {
            named.push(self.dependency(&format!("{name}-dependency")));
            self.to_do.push(format!("say where {name} writes: its environment names no place of its own, so `to` is a placeholder; for the default event bus, write `to: bus` and `bus: {{ dialect: eventbridge }}`"));
        } else if named.len() > 1 {
            self.to_do.push(format!(
                "check the `to` of {name}: keep only the places that it writes every event to"
            ));
        }
        named
    }

    /// The section and the name of a place that code refers to. Unless it is in the pipeline, it is a sink.
    pub(super) fn written_to(&mut self, node: &'a Node) -> (&'static str, String) {
        let key = &node.resource.key;
        let section = match node.kind {
            Kind::Queue => "queues",
            Kind::Topic => "topics",
            Kind::Stream => "streams",
            Kind::Table => "tables",
            Kind::Bucket => "buckets",
            _ => "event_buses",
        };
        if !self.flows_from(key).is_empty() {
            return (section, self.place(node));
        } else if node.kind == Kind::Queue && self.graph.takes_failures(key) {
            let is_fifo = node.settings.is_on(Field::Fifo);
            return (section, self.dead_letter_target(&End::Node(key.clone()), is_fifo, false));
        } else if let Some(name) = self.names.get(key) {
            return (section, name.clone());
        }
        let name = self.new_name(node);
        let mut keys = Tree::default();
        match node.kind {
            Kind::Queue => {
                keys = self.queue(node, false);
                // One that the code writes to only when something fails is where it parks events.
                if self.with_code.and_then(|it| it.survey).is_none_or(|it| it.is_written(&name)) {
                    keys.put("sink", word(true), "");
                }
            }
            Kind::Topic => settings::put(&mut keys, node, &[("fifo", Field::Fifo)]),
            Kind::Stream => keys.put("kind", word("kinesis"), ""),
            Kind::Table => keys = table(node),
            Kind::Bucket => {}
            _ => self.buses.push(name.clone()),
        }
        self.declare(section, &name, keys, node);
        self.dependencies.push(name.clone());
        (section, name)
    }
}
