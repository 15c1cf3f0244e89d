//! Queues, streams, topics, buses and buckets, each written with all that its events go on to.

use super::Draft;
use super::sheet::Lines;
use crate::graph::{Edge, End, Field, Kind, Node, Relation, State};
use crate::hole::Key;
use crate::value::Value;

const FILTER: &str = "its filter is left out, so every event goes this way";

impl<'a> Draft<'a> {
    pub fn flows_from(&self, key: &Key) -> Vec<&'a Edge> {
        self.flows.iter().copied().filter(|edge| edge.from.key() == Some(key)).collect()
    }

    /// Writes the node at `key` as a place where events are made.
    pub fn write_from(&mut self, key: &Key) {
        let name = self.place(&self.graph.nodes[key]);
        self.entrances.insert(0, (name, key.clone()));
    }

    pub fn new_name(&mut self, node: &Node) -> String {
        // DynamoDB takes no name of under three letters.
        let is_short = node.kind == Kind::Table && super::sheet::plain(node.title()).len() < 3;
        let name =
            self.sheet.name(&format!("{}{}", node.title(), if is_short { " table" } else { "" }));
        self.names.insert(node.resource.key.clone(), name.clone());
        name
    }

    /// The name of `node`, which is written now unless it has been.
    pub fn place(&mut self, node: &'a Node) -> String {
        let key = &node.resource.key;
        if let Some(name) = self.names.get(key) {
            return name.clone();
        }
        let name = self.new_name(node);
        let flows = self.flows_from(key);
        let mut lines = Lines::default();
        let section = match node.kind {
            Kind::Queue => {
                lines = self.queue(node, true);
                flows.iter().for_each(|edge| self.poller(&name, edge));
                if flows.is_empty() {
                    self.worker(&name);
                }
                "queues"
            }
            Kind::Stream | Kind::Table if !flows.is_empty() => {
                return self.streams(node, &name, &flows);
            }
            Kind::Function => return self.function(node, name),
            // Only a pipe that does not wait for its function is a source, and adds nothing to what that gets.
            Kind::Pipe
                if let Some(target) = flows.first().and_then(|edge| self.graph.node(&edge.to)) =>
            {
                return self.place(target);
            }
            Kind::Topic if !flows.is_empty() => {
                lines.settings(&node.settings, false, &[("fifo", Field::Fifo)]);
                let entries = self.entries(&flows);
                lines.nest("subscriptions", "", entries);
                "topics"
            }
            Kind::Bucket if !flows.is_empty() => {
                let entries = self.entries(&flows);
                lines.nest("notify", "", entries);
                "buckets"
            }
            Kind::Bus | Kind::Rule | Kind::Schedule if !flows.is_empty() => {
                let rules: Vec<_> = if node.kind == Kind::Bus {
                    flows.iter().filter_map(|edge| self.graph.node(&edge.to)).collect()
                } else {
                    vec![node]
                };
                let mut list = Lines::default();
                for rule in rules {
                    let mut entry = Lines::default();
                    let what = if rule.settings.state(Field::Schedule) == &State::Absent {
                        "its pattern is left out"
                    } else {
                        "its events are its ticks"
                    };
                    entry.line(
                        format!("name: {}", super::sheet::plain(rule.title())),
                        format!("{}; {what}", rule.resource.at),
                    );
                    let targets = self.entries(&self.flows_from(&rule.resource.key));
                    entry.nest("targets", "", targets);
                    list.item(entry);
                }
                lines.nest("rules", "", list);
                "event_buses"
            }
            _ => {
                self.dependencies.push(name.clone());
                if is_firehose(node) { "firehoses" } else { "endpoints" }
            }
        };
        self.sheet.section(section).nest(&name, &node.resource.at, lines);
        name
    }

    pub fn queue(&mut self, node: &'a Node, is_read: bool) -> Lines {
        let mut lines = Lines::default();
        lines.settings(
            &node.settings,
            false,
            &[("fifo", Field::Fifo), ("retention", Field::RetentionS)],
        );
        if node.settings.is_on(Field::Fifo) {
            lines.settings(
                &node.settings,
                false,
                &[("content_deduplication", Field::ContentDedup)],
            );
        }
        if !is_read {
            return lines;
        }
        lines.settings(
            &node.settings,
            false,
            &[("visibility_timeout", Field::VisibilityS), ("delay", Field::DelayS)],
        );
        if let Some(policy) = self.graph.edges_from(&node.resource.key, Relation::Redrive).next() {
            let mut inner = Lines::default();
            inner.line(
                format!(
                    "queue: {}",
                    self.refuge(&policy.to, node.settings.is_on(Field::Fifo), false)
                ),
                "",
            );
            inner.settings(&policy.settings, false, &[("max_receives", Field::MaxReceives)]);
            lines.nest("dead_letter", policy.place(), inner);
        }
        lines
    }

    /// The name of the place that takes failures at `end`. One that cannot be followed gets a stand-in.
    pub fn refuge(&mut self, end: &End, is_fifo: bool, may_be_bucket: bool) -> String {
        let graph = self.graph;
        let Some((node, rest)) = graph.node(end).zip(graph.resting_place(end)) else {
            let name = self.sheet.name("unseen-failures");
            let mut lines = Lines::default();
            let is_bucket = may_be_bucket && end.key().is_none();
            if !is_bucket {
                lines.line(format!("fifo: {is_fifo}"), "");
                lines.line("retention: 14d", "");
            }
            self.sheet.section(if is_bucket { "buckets" } else { "queues" }).nest(
                &name,
                "a stand-in: see `unsettled`",
                lines,
            );
            return name;
        };
        if let Some(name) = self.names.get(&node.resource.key) {
            return name.clone();
        }
        let name = self.new_name(node);
        let mut lines = Lines::default();
        let section = match node.kind {
            Kind::Queue => {
                lines = self.queue(node, false);
                "queues"
            }
            Kind::Topic => {
                lines.line(
                    format!(
                        "subscriptions: {{ to: {} }}",
                        self.refuge(&End::Node(rest.resource.key.clone()), false, false)
                    ),
                    "",
                );
                "topics"
            }
            _ => "buckets",
        };
        self.sheet.section(section).nest(&name, &node.resource.at, lines);
        name
    }

    /// A stream for each reader, since each has a position of its own. Gives the first's entrance.
    fn streams(&mut self, node: &'a Node, name: &str, readers: &[&'a Edge]) -> String {
        for (index, edge) in readers.iter().enumerate() {
            let entrance = if index == 0 { name.into() } else { self.sheet.name(name) };
            let mut stream = entrance.clone();
            let mut lines = Lines::default();
            if node.kind == Kind::Stream {
                lines.line("kind: kinesis", "");
                lines.settings(&node.settings, true, &[("retention", Field::RetentionS)]);
            } else if self.with_code.is_some() {
                stream = self.sheet.name(&format!("{entrance}-stream"));
                lines.line(format!("table: {entrance}"), "");
                if let State::Text(view) = node.settings.state(Field::StreamView) {
                    lines.line(format!("view: {}", super::sheet::quoted(&view.to_lowercase())), "");
                }
                self.sheet.section("tables").nest(
                    &entrance,
                    &node.resource.at,
                    super::code::table(node),
                );
            } else {
                lines.line("retention: 1d", "as for every table");
            }
            self.sheet.section("streams").nest(&stream, &node.resource.at, lines);
            self.poller(&stream, edge);
            self.entrances.extend((index > 0).then(|| (entrance, node.resource.key.clone())));
        }
        name.into()
    }

    /// Subscriptions, targets or notifications.
    fn entries(&mut self, edges: &[&'a Edge]) -> Lines {
        let mut list = Lines::default();
        for edge in edges {
            let to = self.graph.node(&edge.to);
            let mut entry = Lines::default();
            let name = match to {
                Some(node) => self.place(node),
                None => self.dependency(&edge.plain_sink().unwrap_or_default()),
            };
            let filter = if edge.settings.is_on(Field::Filtered) {
                format!("; {FILTER}")
            } else {
                String::new()
            };
            entry.line(format!("to: {name}"), format!("{}{filter}", edge.place()));
            if to.is_none_or(|node| node.kind != Kind::Function) {
                entry.settings(&edge.settings, false, &[("raw", Field::Raw)]);
            }
            entry.settings(
                &edge.settings,
                false,
                &[("max_retries", Field::MaxRetries), ("max_age", Field::MaxAgeS)],
            );
            if let Some(end) = edge.settings.link(Field::DeadLetter) {
                let is_fifo = edge.relation == Relation::Subscription
                    && to.is_some_and(|node| node.settings.is_on(Field::Fifo));
                entry.line(format!("dead_letter: {}", self.refuge(end, is_fifo, false)), "");
            }
            if edge.relation == Relation::Subscription
                && to.is_none_or(|node| node.kind == Kind::Other && !is_firehose(node))
            {
                delivery(&edge.part.get("DeliveryPolicy.healthyRetryPolicy"), &mut entry);
            }
            list.item(entry);
        }
        list
    }

    /// A new endpoint, whose outage is drilled.
    pub fn dependency(&mut self, wanted: &str) -> String {
        let name = self.sheet.name(wanted);
        self.sheet.section("endpoints").nest(&name, "", Lines::default());
        self.dependencies.push(name.clone());
        name
    }
}

fn is_firehose(node: &Node) -> bool {
    node.resource.kind == "KinesisFirehose::DeliveryStream"
}

/// The retries of an HTTP subscriber, each after the shortest of its policy's delays.
fn delivery(policy: &Value, entry: &mut Lines) {
    if let Some(retries) = policy.get("numRetries").number() {
        let delay = policy.get("minDelayTarget").number().unwrap_or(20.0);
        let comment = policy.origin.as_ref().map(ToString::to_string).unwrap_or_default();
        entry.line(
            format!("delivery: {{ retries: {retries}, min_delay: {delay}s, max_delay: {delay}s }}"),
            comment,
        );
    }
}
