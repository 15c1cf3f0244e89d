//! A path: one source and one consumer of it, with wherever its failures go.
//!
//! Each is a small graph of its own, so that it can be changed and drilled without the rest.

mod doubts;
mod hops;
mod stakes;

pub use hops::Hops;
pub use stakes::ObjectLife;

use crate::files::Origin;
use crate::graph::{EXTERNAL, Edge, End, Field, Graph, InvokeConfig, Kind, Node, Relation, State};
use crate::remark::Remark;
use crate::stack::{Resource, Skipped, Written};
use crate::unknown::Key;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A function or a pipe polls a queue.
    Queue,
    /// Nothing in the files reads the queue, so a worker is assumed.
    UnreadQueue,
    /// A function or a pipe reads a stream, or a table's.
    Stream,
    /// A topic, a rule, a schedule or a bucket invokes a function asynchronously.
    Invocation,
    /// One of those starts a state machine or a task.
    Execution,
    /// One of those delivers to something that is not modelled, or that nothing in the files reads.
    Delivery,
}

#[derive(Clone, Debug)]
pub struct Path {
    pub shape: Shape,
    /// Its first edge is the one from the source to the consumer, unless that is assumed.
    pub graph: Graph,
    source: Key,
    /// Why it may not be as it is drilled, so that it has no verdict.
    pub doubts: Vec<String>,
    /// Why a stand-in, as kind as can be, takes its failures. It can then fail, but not pass.
    pub stand_ins: Vec<String>,
    pub hops: Hops,
    /// When the objects that its events name are deleted, if they are.
    pub object_life: Option<ObjectLife>,
    /// Whether it is a path only to show an obstacle: other paths follow its events on from there.
    pub is_only_a_hop: bool,
    /// Whether all its events are alarms' notifications.
    is_of_alarms: bool,
    /// Whether its consumer is a pipe that hands events straight to a service of AWS's own.
    is_plain_pipe: bool,
    /// What tells it from others that would have the same identity.
    distinction: String,
}

/// Why an edge is no path.
pub(crate) enum NoPath {
    CarriesNothing,
    /// No event can be lost there that a scan could judge.
    Harmless(String),
    Unjudged(String),
}

impl Path {
    pub fn source(&self) -> &Node {
        &self.graph.nodes[&self.source]
    }

    pub fn edge(&self) -> Option<&Edge> {
        self.graph.edges.first().filter(|_| self.shape != Shape::UnreadQueue)
    }

    pub fn consumer(&self) -> Option<&Node> {
        self.graph.node(&self.edge()?.to)
    }

    /// What people call the consumer.
    pub fn consumer_title(&self) -> String {
        match (self.consumer(), self.edge()) {
            (Some(node), _) => node.title().into(),
            (None, Some(edge)) => edge.plain_sink().unwrap_or_default(),
            (None, None) => "an assumed worker".into(),
        }
    }

    pub fn title(&self) -> String {
        format!("{} -> {}", self.source().title(), self.consumer_title())
    }

    /// What it is known by from one scan to the next, whatever lines move and stacks are added.
    pub fn identity(&self) -> String {
        let source = if self.source.id == EXTERNAL {
            format!(" from {}", self.source().title())
        } else {
            String::new()
        };
        // A module may be used by several roots, and by several units of Terragrunt.
        let is_of_unit =
            matches!(self.declarer().written, Written::Block(_) | Written::Generated(_))
                && self.declarer().at.text().starts_with("resource")
                && self.stack() != "."
                && !self.declared_at().file.name.starts_with(self.stack());
        let root = if self.declarer().call.is_some() || is_of_unit {
            format!(" in {}", self.stack())
        } else {
            String::new()
        };
        format!("{}{source}{root}{}", self.identity_in_format_1(), self.distinction)
    }

    /// The same in a baseline of 0.1.0, where several paths could share one.
    pub fn identity_in_format_1(&self) -> String {
        let consumer = self
            .consumer()
            .map_or_else(|| self.consumer_title(), |node| node.resource.key.id.clone());
        format!("{}: {} -> {consumer}", self.declared_at().file.name, self.source.id)
    }

    /// The resource that declares the connection.
    pub(crate) fn declarer(&self) -> &Resource {
        self.edge().map_or(&self.source().resource, |edge| &edge.resource)
    }

    /// The name of the stack that declares the connection.
    pub fn stack(&self) -> &str {
        &self.declarer().key.stack
    }

    /// Where to point a reader at the connection.
    pub fn place(&self) -> Origin {
        self.declarer().shown_at(&self.declared_at())
    }

    /// Every resource that has a part in it.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        let nodes = self.graph.nodes.values().map(|it| &*it.resource);
        nodes.chain(self.graph.edges.iter().map(|it| &*it.resource))
    }

    /// What the authors of its source, its consumer and its connection say of them.
    pub fn remarks(&self) -> impl Iterator<Item = &Remark> {
        let ends =
            [Some(self.source()), self.consumer()].into_iter().flatten().map(|it| &*it.resource);
        ends.chain([self.declarer()]).flat_map(|it| &it.remarks)
    }

    /// Tells it from the same path in another environment.
    pub fn distinguish(&mut self, environment: &str) {
        self.distinction += &format!(" as {environment}");
    }

    /// Where the connection is declared, which may be in a fetched module.
    pub(crate) fn declared_at(&self) -> Origin {
        self.edge().map_or_else(|| self.source().resource.at.clone(), Edge::place)
    }

    /// Whether its consumer polls a queue or a stream.
    pub fn is_polled(&self) -> bool {
        matches!(self.shape, Shape::Queue | Shape::Stream)
    }

    /// Its function, if that polls for several events at once and cannot say which of them failed.
    pub fn batching_function(&self) -> Option<&Node> {
        let settings = &self.edge()?.settings;
        let is_batching = self.is_polled()
            && settings.is_off(Field::ReportItemFailures)
            && settings.number(Field::Batch).is_some_and(|batch| batch > 1);
        self.consumer().filter(|node| node.kind == Kind::Function && is_batching)
    }

    /// Where the platform sends what it gives up on.
    pub fn failure_ends(&self) -> Vec<&End> {
        let following = |key: Option<&Key>, relations: &[Relation]| {
            let edges = self
                .graph
                .edges
                .iter()
                .filter(|edge| relations.contains(&edge.relation) && edge.from.key() == key);
            edges.map(|edge| &edge.to).collect()
        };
        match (self.shape, self.edge()) {
            (Shape::Invocation, Some(edge)) => {
                following(edge.to.key(), &[Relation::DeadLetter, Relation::OnFailure])
            }
            (Shape::Execution, _) => Vec::new(),
            (Shape::Stream | Shape::Delivery, Some(edge)) => edge.settings.links().collect(),
            _ => following(Some(&self.source), &[Relation::Redrive]),
        }
    }

    /// Its failure bucket, with the days after which that deletes objects, if it does.
    pub fn expiring_bucket(&self) -> Option<(&Node, u64)> {
        self.failure_ends()
            .into_iter()
            .filter_map(|end| self.graph.node(end))
            .find_map(|node| Some((node, node.expiries.iter().map(|it| it.days).min()?)))
    }

    /// The queues in which its failures come to rest.
    pub fn dead_letter_queues(&self) -> Vec<&Node> {
        let rests = self.failure_ends().into_iter().filter_map(|end| self.graph.resting_place(end));
        rests.filter(|node| node.kind == Kind::Queue).collect()
    }
}

impl Graph {
    /// Whether anything in the files takes events from the node at `key`.
    pub fn is_read(&self, key: &Key) -> bool {
        self.edges.iter().any(|edge| {
            edge.from.key() == Some(key)
                && matches!(
                    edge.relation,
                    Relation::Poll | Relation::Subscription | Relation::Match
                )
        })
    }

    pub(crate) fn takes_failures(&self, key: &Key) -> bool {
        let is_it = |end: &End| end.key() == Some(key);
        self.nodes[key].resource.is_marked_for_dead_letters()
            || self.edges.iter().any(|edge| {
                edge.settings.links().any(is_it)
                    || (matches!(
                        edge.relation,
                        Relation::Redrive | Relation::DeadLetter | Relation::OnFailure
                    ) && is_it(&edge.to))
                    || (edge.relation == Relation::Subscription
                        && is_it(&edge.to)
                        && self.edges.iter().any(|other| {
                            other.settings.links().any(|end| *end == edge.from)
                                || (matches!(
                                    other.relation,
                                    Relation::DeadLetter | Relation::OnFailure
                                ) && other.to == edge.from)
                        }))
            })
    }

    /// The queue or bucket in which what is sent to `end` stays: itself, or behind a topic.
    pub fn resting_place(&self, end: &End) -> Option<&Node> {
        let is_resting = |node: &&Node| {
            node.kind == Kind::Queue
                && self
                    .edges_from(&node.resource.key, Relation::Poll)
                    .all(|edge| edge.settings.is_off(Field::Enabled))
        };
        let node = self.node(end)?;
        match node.kind {
            Kind::Bucket => Some(node),
            Kind::Topic => {
                let unfiltered = self
                    .edges_from(end.key()?, Relation::Subscription)
                    .filter(|edge| edge.settings.is_off(Field::Filtered));
                unfiltered.filter_map(|edge| self.node(&edge.to)).find(is_resting)
            }
            _ => Some(node).filter(is_resting),
        }
    }

    /// Whether events travel along `edge`, and else why it is not drilled.
    pub(crate) fn carries(&self, edge: &Edge) -> Result<(), NoPath> {
        use Relation::*;
        let source = self.node(&edge.from);
        let consumer = self.node(&edge.to);
        let protocol = if let State::Text(protocol) = edge.settings.state(Field::Protocol) {
            &**protocol
        } else {
            ""
        };
        let why = match (&edge.from, &edge.to) {
            _ if !matches!(
                edge.relation,
                Poll | Subscription | Target | Notification | Invocation | Alarm
            ) && !edge.is_fire_and_forget() =>
            {
                return Err(NoPath::CarriesNothing);
            }
            _ if edge.settings.is_off(Field::Enabled)
                || source.is_some_and(|node| node.settings.is_off(Field::Enabled)) =>
            {
                return Err(NoPath::Harmless("it is turned off".into()));
            }
            _ if ["email", "email-json", "sms", "application"].contains(&protocol) => {
                return Err(NoPath::Harmless(format!(
                    "subscriptions by {protocol} are for people, and are not drilled"
                )));
            }
            _ if consumer.is_some_and(|node| {
                node.settings.number(Field::ReservedConcurrency) == Some(0)
            }) =>
            {
                return Err(NoPath::Harmless(
                    "the function's reserved concurrency is 0, so it never runs".into(),
                ));
            }
            // An alarm's topic is a source like any other, unless the alarm cannot reach it.
            _ if edge.relation == Alarm
                && edge.obstacle.is_none()
                && self.kind(&edge.to) == Some(Kind::Topic) =>
            {
                return Err(NoPath::CarriesNothing);
            }
            _ if matches!(edge.relation, Alarm | Invocation) => return Ok(()),
            // What becomes of an event that a function was handed does not depend on who handed it over.
            (End::External(_), _)
                if edge.relation != Poll
                    && (consumer.is_some_and(|node| node.kind == Kind::Function)
                        || edge.run.is_some()) =>
            {
                return Ok(());
            }
            // A queue's own path has the hops into it.
            (End::External(_), _)
                if edge.relation != Poll && self.kind(&edge.to) == Some(Kind::Queue) =>
            {
                return Err(NoPath::CarriesNothing);
            }
            (End::External(reason), _) => {
                format!("its source was not found in these files: {reason}")
            }
            (_, End::External(_)) if edge.plain_sink().is_some() || edge.run.is_some() => {
                return Ok(());
            }
            (_, End::External(reason)) if edge.relation != Poll => {
                format!("its target was not found in these files: {reason}")
            }
            // AWS does not say for how long S3 tries, so no figure could be trusted.
            (_, End::Node(key))
                if edge.relation == Notification
                    && matches!(self.kind(&edge.to), Some(Kind::Topic | Kind::Bus))
                    && !self.is_read(key)
                    && edge.obstacle.is_none() =>
            {
                return Err(NoPath::Harmless(format!("nothing in these files reads {}", key.id)));
            }
            _ if edge.relation == Poll
                && !matches!(
                    self.kind(&edge.from),
                    Some(Kind::Queue | Kind::Stream | Kind::Table)
                ) =>
            {
                "only queues, Kinesis streams and tables' streams are drilled as sources".into()
            }
            _ if edge.relation == Poll
                && consumer
                    .is_some_and(|node| !matches!(node.kind, Kind::Function | Kind::Pipe)) =>
            {
                "its function is not one that is understood".into()
            }
            (End::Node(key), _) if self.kind(&edge.from) == Some(Kind::Other) => {
                format!("its source, {}, is not of a kind that is understood", key.id)
            }
            _ => return Ok(()),
        };
        Err(NoPath::Unjudged(why))
    }

    /// Every path, and each connection that is none.
    pub fn paths(&self) -> (Vec<Path>, Vec<Skipped>) {
        let mut paths = Vec::new();
        let mut skipped = Vec::new();
        for edge in &self.edges {
            let skip = |why: String| Skipped::of(&edge.resource, &edge.place(), why);
            if let Err(why) = self.carries(edge) {
                skipped.extend(match why {
                    NoPath::CarriesNothing => None,
                    NoPath::Harmless(why) => Some(skip(why).harmless()),
                    NoPath::Unjudged(why) => Some(skip(why)),
                });
                continue;
            }
            let shape = match (edge.relation, self.kind(&edge.from), self.kind(&edge.to)) {
                (Relation::Poll, Some(Kind::Queue), _) => Shape::Queue,
                (Relation::Poll, ..) => Shape::Stream,
                (_, _, Some(Kind::Function)) => Shape::Invocation,
                _ if edge.run.is_some() => Shape::Execution,
                (_, _, Some(Kind::Queue)) => continue,
                _ if edge.obstacle.is_some() => Shape::Delivery,
                _ if edge.to.key().is_some_and(|key| self.is_read(key)) => continue,
                _ => {
                    if let Some(node) = self
                        .node(&edge.to)
                        .filter(|node| matches!(node.kind, Kind::Topic | Kind::Bus | Kind::Stream))
                    {
                        let why = format!(
                            "nothing in these files reads {}, so events are followed only that far",
                            node.title()
                        );
                        skipped.push(skip(why).harmless());
                    }
                    Shape::Delivery
                }
            };
            paths.push(self.path(shape, edge.from.key(), Some(edge)));
        }
        let unread = self.nodes.iter().filter(|(key, node)| {
            node.kind == Kind::Queue && !self.is_read(key) && !self.takes_failures(key)
        });
        paths.extend(unread.map(|(key, _)| self.path(Shape::UnreadQueue, Some(key), None)));
        paths.sort_by_cached_key(|path| {
            (
                path.stack().to_string(),
                path.place().file.name.clone(),
                path.place().line(),
                path.title(),
            )
        });
        let mut seen = std::collections::HashSet::new();
        for path in &mut paths {
            let by = format!(" by {}", path.declarer().key.id);
            let mut marks = [String::new(), by.clone()]
                .into_iter()
                .chain((2..).map(|number| format!("{by} {number}")));
            let identity = path.identity();
            path.distinction =
                marks.find(|mark| seen.insert(format!("{identity}{mark}"))).unwrap_or_default();
        }
        skipped.extend(self.obstacles_on_no_path(&paths));
        (paths, skipped)
    }

    fn path(&self, shape: Shape, source: Option<&Key>, edge: Option<&Edge>) -> Path {
        let mut graph = Graph {
            edges: edge.into_iter().cloned().collect(),
            sealed_roles: self.sealed_roles.clone(),
            resources: self.resources.clone(),
            ..Graph::default()
        };
        graph.add_unseen_readers();
        let source = match (source, graph.edges.first_mut()) {
            (Some(source), _) => source.clone(),
            (None, edge) => {
                let edge = edge.expect("a path has a source or an edge");
                let outside = Node::outside(edge);
                edge.from = End::Node(outside.resource.key.clone());
                graph.nodes.entry(outside.resource.key.clone()).insert_entry(outside).key().clone()
            }
        };
        let configs =
            edge.and_then(|edge| self.node(&edge.to)).map_or(&[][..], |it| &it.invoke_configs);
        let config =
            configs.iter().find(|it| edge.is_some_and(|edge| edge.qualifier == it.qualifier));
        let following =
            |key: &Key, relation| self.edges_from(key, relation).cloned().collect::<Vec<_>>();
        graph.edges.extend(match (shape, edge.and_then(|edge| edge.to.key())) {
            (Shape::Queue | Shape::UnreadQueue, _) => following(&source, Relation::Redrive),
            (Shape::Invocation, Some(function)) => {
                let mut destinations = following(function, Relation::OnFailure);
                destinations.retain(|it| {
                    config.is_some_and(|config| config.resource.key == it.resource.key)
                });
                [following(function, Relation::DeadLetter), destinations].concat()
            }
            _ => Vec::new(),
        });
        let (doubts, stand_ins, hops, distinction) = Default::default();
        let (object_life, is_of_alarms) =
            (self.object_life(&source, edge), self.is_of_alarms(&source, edge));
        let is_only_a_hop = shape == Shape::Delivery
            && edge.is_some_and(|edge| {
                matches!(edge.relation, Relation::Alarm | Relation::Notification)
                    && edge.obstacle.is_some()
                    || edge.to.key().is_some_and(|key| self.is_read(key))
            });
        let is_plain_pipe = edge.is_some_and(|it| self.is_plain_pipe(&it.to));
        let mut path = Path {
            is_plain_pipe,
            shape,
            graph,
            source,
            doubts,
            stand_ins,
            hops,
            object_life,
            is_only_a_hop,
            is_of_alarms,
            distinction,
        };
        path.judge_hops(self);
        path.stand_ins.extend(edge.and_then(|edge| edge.run.as_ref()?.doubt.clone()));
        path.settle_failure_ends(self);
        let ends = path
            .graph
            .edges
            .iter()
            .flat_map(|edge| edge.settings.links().chain([&edge.from, &edge.to]));
        let keys: Vec<_> =
            [&path.source].into_iter().chain(ends.filter_map(End::key)).cloned().collect();
        path.graph.nodes.extend(
            keys.into_iter().filter_map(|key| Some((key.clone(), self.nodes.get(&key)?.clone()))),
        );
        if let Some(function) = edge
            .and_then(|edge| path.graph.nodes.get_mut(edge.to.key()?))
            .filter(|_| shape == Shape::Invocation)
        {
            let given = config.map(|it| it.resource.properties.clone()).unwrap_or_default();
            function.settings.0.extend(InvokeConfig::settings(&given));
        }
        path.doubts = path.find_doubts();
        let readers: Vec<_> = self
            .edges_from(&path.source, Relation::Poll)
            .filter(|edge| !edge.settings.is_off(Field::Enabled))
            .collect();
        if shape == Shape::Queue
            && readers.len() > 1
            && readers.iter().any(|edge| edge.settings.is_on(Field::Filtered))
        {
            path.doubts.push("the queue has several readers, and one with a filter deletes whatever it receives for the others".into());
        }
        path
    }
}
