//! A function's real handler, with the references in its environment resolved to the drill's places.

use super::Draft;
use super::sheet::{Lines, quoted};
use crate::files::relative;
use crate::graph::{Field, Kind, Node, State};
use crate::hole::{self, Hole};
use crate::value::Value;

pub(super) fn table(node: &Node) -> Lines {
    let definitions = node.resource.get("AttributeDefinitions");
    let typed = |name: Value| {
        let kind = definitions
            .items()
            .iter()
            .find(|it| it.get("AttributeName") == name)
            .map(|it| it.get("AttributeType"));
        let name = quoted(&name.text()?);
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
    let simple = || Some(format!("[{}]", quoted(&node.resource.get("PrimaryKey.Name").text()?)));
    key(node.resource.get("KeySchema"))
        .or_else(simple)
        .into_iter()
        .for_each(|key| lines.line(format!("key: {key}"), ""));
    let mut indexes = Lines::default();
    for index in node.resource.get("GlobalSecondaryIndexes").items() {
        let named = index.get("IndexName").text().zip(key(index.get("KeySchema")));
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
        let handler = function.resource.get("Handler").text();
        let (Some(language), Some(handler), Some(code)) =
            (language, handler, function.resource.code.as_ref().filter(|code| code.is_dir()))
        else {
            let why = if language.is_none() {
                "only Python and Node handlers are run"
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
        let mut env = Lines::default();
        let variables = function.resource.get("Environment.Variables");
        if let Some(gap) = variables.gap().filter(|_| variables.is_unknown()) {
            self.to_do.push(format!("give {name} its `env`, which is unknown: {gap}"));
        }
        // The drill sets AWS's own variables, so that nothing reaches an account.
        for (variable, value) in variables
            .entries()
            .filter(|(variable, value)| !variable.starts_with("AWS_") && !value.is_null())
        {
            let text = self.variable(function, variable, value).unwrap_or_else(|why| {
                self.to_do.push(format!("set {variable} for {name}: {why}"));
                "unknown".into()
            });
            env.line(
                format!("{}: {}", quoted(variable), quoted(&text)),
                value.origin.as_ref().map(ToString::to_string).unwrap_or_default(),
            );
        }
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

    /// The value of one variable in the drill, or why it has none.
    fn variable(
        &mut self,
        function: &Node,
        variable: &str,
        value: &Value,
    ) -> Result<String, String> {
        let graph = self.graph;
        let text = value.spelt().ok_or("it is not text")?;
        let places = graph.environments.get(&function.resource.key).into_iter().flatten();
        let places: Vec<_> =
            places.filter(|(name, _)| name == variable).map(|(_, key)| &graph.nodes[key]).collect();
        // The drill's own server answers in place of a real one.
        if let Some(rest) = ["https://", "http://"]
            .iter()
            .find_map(|scheme| text.strip_prefix(scheme))
            .filter(|_| places.is_empty())
        {
            let path = rest.find('/').map_or("", |start| &rest[start..]);
            return Ok(format!(
                "{{{{endpoints.{}.url}}}}{}",
                self.dependency(&variable.to_lowercase()),
                hole::shown(path).replace("{{", "").replace('…', "unknown")
            ));
        }
        let attribute = hole::holes(&text)
            .find_map(|hole| {
                if let Hole::Attribute(_, name) = hole { Some(name.to_lowercase()) } else { None }
            })
            .unwrap_or_default();
        match places[..] {
            [] if text.contains("{{") => Err("it has `{{`, which a scenario would fill in".into()),
            [] => value.gap().map_or(Ok(text), |gap| Err(gap.to_string())),
            [node] => {
                let is_reference = ["ref", "id"].contains(&&*attribute);
                let part = match node.kind {
                    _ if text.starts_with("arn:") || attribute.ends_with("arn") => "arn",
                    Kind::Queue
                        if text.starts_with("https://")
                            || attribute.ends_with("url")
                            || is_reference =>
                    {
                        "url"
                    }
                    Kind::Topic if is_reference => "arn",
                    _ => "name",
                };
                let (section, name) = self.written_to(node);
                let placeholder = format!("{{{{{section}.{name}.{part}}}}}");
                // What stands around a reference stays, unless it only spells out an ARN or a URL.
                match hole::pieces(&text).collect::<Vec<_>>()[..] {
                    _ if text.starts_with("arn:")
                        || text.starts_with("https://")
                        || !hole::has_holes(&text)
                        || attribute.is_empty() =>
                    {
                        Ok(placeholder)
                    }
                    [(before, Some(_))] if !before.contains("{{") => {
                        Ok(format!("{before}{placeholder}"))
                    }
                    [(before, Some(_)), (after, None)] if !text.contains("{{") => {
                        Ok(format!("{before}{placeholder}{after}"))
                    }
                    _ => Err(format!("it has more in it than {placeholder}")),
                }
            }
            _ => Err("it names several places".into()),
        }
    }

    /// The section and the name of a place that code refers to. Unless it is in the pipeline, it is a sink.
    fn written_to(&mut self, node: &'a Node) -> (&'static str, String) {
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
