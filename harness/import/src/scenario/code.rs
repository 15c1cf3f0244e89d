//! A function's real handler, and the places that it writes to.

use super::Draft;
use super::sheet::{Lines, quoted};
use crate::files::relative;
use crate::graph::{Field, Kind, Node, State};
use crate::value::Value;

pub(super) fn table(node: &Node) -> Lines {
    let definitions = node.resource.get("AttributeDefinitions");
    let typed = |name: Value| {
        let kind = definitions
            .items()
            .iter()
            .find(|it| it.get("AttributeName") == name)
            .map(|it| it.get("AttributeType"));
        let name = quoted(&name.public_text()?);
        Some(match kind.and_then(|kind| kind.text()).as_deref() {
            Some("N") => format!("{{ {name}: number }}"),
            Some("B") => format!("{{ {name}: binary }}"),
            _ => name,
        })
    };
    let key = |schema: Value| {
        let mut parts = schema.items().to_vec();
        parts.sort_by_key(|part| part.get("KeyType").is("RANGE"));
        let names: Vec<_> =
            parts.iter().filter_map(|part| typed(part.get("AttributeName"))).collect();
        (!names.is_empty()).then(|| format!("[{}]", names.join(", ")))
    };
    let mut lines = Lines::default();
    let simple =
        || Some(format!("[{}]", quoted(&node.resource.get("PrimaryKey.Name").public_text()?)));
    key(node.resource.get("KeySchema"))
        .or_else(simple)
        .into_iter()
        .for_each(|key| lines.line(format!("key: {key}"), ""));
    let mut indexes = Lines::default();
    for index in node.resource.get("GlobalSecondaryIndexes").items() {
        let named = index.get("IndexName").public_text().zip(key(index.get("KeySchema")));
        named
            .into_iter()
            .for_each(|(name, key)| indexes.line(format!("{}: {key}", quoted(&name)), ""));
    }
    if !indexes.is_empty() {
        lines.nest("indexes", "", indexes);
    }
    lines
}

impl<'a> Draft<'a> {
    /// The code of the relay `name`: the handler of `function` if that is wanted and can run, or else a stand-in.
    pub fn code(&mut self, function: &'a Node, name: &str, relay: &mut Lines) {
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
        relay.line(format!("handler: {{ {language}: {} }}", quoted(&handler)), "");
        relay.line(
            format!(
                "workdir: {}",
                quoted(&format!("./{}", relative(code, folder).to_string_lossy()))
            ),
            "",
        );

        let known = self.dependencies.len();
        let env = self.environment(function, name);
        if !env.is_empty() {
            relay.nest("env", "", env);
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
        relay.line(format!("to: [{}]", targets.join(", ")), "a guess, from its environment");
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
            return (
                section,
                self.refuge(
                    &crate::graph::End::Node(key.clone()),
                    node.settings.is_on(Field::Fifo),
                    false,
                ),
            );
        } else if let Some(name) = self.names.get(key) {
            return (section, name.clone());
        }
        let name = self.new_name(node);
        let mut lines = Lines::default();
        match node.kind {
            Kind::Queue => {
                lines = self.queue(node, false);
                lines.line("sink: true", "");
            }
            Kind::Topic => lines.settings(&node.settings, false, &[("fifo", Field::Fifo)]),
            Kind::Stream => lines.line("kind: kinesis", ""),
            Kind::Table => lines = table(node),
            _ => {}
        }
        self.sheet.section(section).nest(&name, &node.resource.at, lines);
        self.dependencies.push(name.clone());
        (section, name)
    }
}
