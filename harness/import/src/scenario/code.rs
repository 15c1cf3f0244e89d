//! A function's real handler, and the places that it writes to.

use dlq_drill_core::scenario::tree::{Tree, map, text, word};

use super::{Draft, settings};
use crate::files::relative;
use crate::graph::{End, Field, Kind, Node, State};
use crate::value::Value;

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
        let Some(folder) = self.with_code else { return self.stand_in(name, relay) };
        let runtime = if let State::Text(runtime) = function.settings.state(Field::Runtime) {
            &**runtime
        } else {
            ""
        };
        let language =
            ["python", "node"].into_iter().find(|language| runtime.starts_with(language));
        let handler = function.resource.get("Handler").public_text();
        let (Some(language), Some(handler), Some(code)) =
            (language, handler, function.resource.code.as_ref().filter(|code| code.is_dir()))
        else {
            let why = if language.is_none() {
                "only Python and Node handlers are run"
            } else if function.resource.get("Handler").is_secret() {
                "its handler comes from a secret, so give its relay a `handler` and a `workdir`"
            } else {
                "no folder with its code was found, so give its relay a `handler` and a `workdir`"
            };
            self.stand_ins.push(format!("a stand-in plays {}: {why}", function.title()));
            return self.stand_in(name, relay);
        };
        relay.put("handler", map([(language, text(&handler))]), "");
        relay.put("workdir", text(&format!("./{}", relative(code, folder).to_string_lossy())), "");

        let known = self.dependencies.len();
        let env = self.environment(function, name);
        if !env.is_empty() {
            relay.put("env", env, "");
        }
        let mut targets = self.dependencies[known..].to_vec();
        if targets.is_empty() {
            targets.push(self.dependency(&format!("{name}-dependency")));
            self.to_do.push(format!("say where {name} writes: its environment names no place of its own, so `to` is a placeholder; for the default event bus, write `to: bus` and `bus: {{ dialect: eventbridge }}`"));
        } else if targets.len() > 1 {
            self.to_do.push(format!(
                "check the `to` of {name}: keep only the places that it writes every event to"
            ));
        }
        relay.put("to", targets.iter().map(word).collect(), "a guess, from its environment");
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
                keys.put("sink", word(true), "");
            }
            Kind::Topic => settings::put(&mut keys, node, &[("fifo", Field::Fifo)]),
            Kind::Stream => keys.put("kind", word("kinesis"), ""),
            Kind::Table => keys = table(node),
            _ => {}
        }
        self.declare(section, &name, keys, node);
        self.dependencies.push(name.clone());
        (section, name)
    }
}
