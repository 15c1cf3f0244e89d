//! One path as hops: from what feeds its source, through its consumer, to its dead letters. The hop
//! on which it fails, or may, has a mark.

use std::collections::HashSet;
use std::sync::Arc;

use dlq_drill_import::graph::{
    self, DEFAULT_BUS, EXTERNAL, Edge, End, Graph, Kind, Node, Obstacle, Relation,
};
use dlq_drill_import::path::Shape;

use crate::Verdict;
use crate::scan::{Judged, Standing};

/// Something that is drawn as a box.
#[derive(Clone)]
pub(super) struct Stop<'a> {
    /// Stops with the same key are one box.
    pub key: String,
    pub what: What<'a>,
}

#[derive(Clone)]
pub(super) enum What<'a> {
    Resource(&'a Node),
    /// Something that the files do not declare, such as an assumed worker.
    Outside {
        kind: &'static str,
        name: String,
    },
    /// The end of failures that have nowhere to go, and how they meet it.
    Dropped(&'static str),
}

/// What the scan found on a hop, like "keeps 3m" or "denied".
#[derive(Clone, PartialEq)]
pub(super) struct Mark {
    pub standing: Standing,
    pub words: String,
}

pub(super) struct Hop<'a> {
    pub from: Stop<'a>,
    pub to: Stop<'a>,
    /// Whether only events that have failed take it.
    pub is_for_failures: bool,
    pub mark: Option<Mark>,
}

impl<'a> Stop<'a> {
    fn of(node: &'a Node) -> Self {
        let key = &node.resource.key;
        // All of a stack's sources outside the files have the same id.
        let title = if key.id == EXTERNAL { node.title() } else { "" };
        Self { key: format!("{:?}", (&key.stack, &key.id, title)), what: What::Resource(node) }
    }

    /// A stop that belongs to this one alone, so that it joins no pipelines.
    fn beside(&self, what: What<'a>) -> Self {
        let name = match &what {
            What::Resource(node) => node.title().into(),
            What::Outside { kind, name } => format!("{kind} {name}"),
            What::Dropped(how) => how.to_string(),
        };
        Self { key: format!("{} {name}", self.key), what }
    }

    /// The stop at `end`, which is next to this one.
    fn neighbour(&self, graph: &'a Graph, end: &End, kind: &'static str) -> Self {
        let outside = || self.beside(What::Outside { kind, name: "not in these files".into() });
        graph.node(end).map_or_else(outside, Self::of)
    }

    /// Its whole name.
    pub fn title(&self) -> &str {
        match &self.what {
            What::Resource(node) => node.title(),
            What::Outside { name, .. } => name,
            What::Dropped(_) => "dropped",
        }
    }
}

/// The hops of `judged`, the first of which is from its source to its consumer.
pub(super) fn hops(judged: &Judged, standing: Standing) -> Vec<Hop<'_>> {
    let path = &judged.path;
    let source = Stop::of(path.source());
    let outside = || {
        let kind = if path.shape == Shape::UnreadQueue { "consumer" } else { "target" };
        source.beside(What::Outside { kind, name: path.consumer_title() })
    };
    let consumer = path.consumer().map_or_else(outside, Stop::of);
    let mut route = Route { judged, standing, hops: Vec::new() };
    route.add(&source, &consumer, false, path.edge().and_then(|it| it.obstacle.as_ref()));
    route.add_feeders(path.source());
    let whole = &*judged.whole;
    let pipes = path.consumer().into_iter();
    for edge in pipes.flat_map(|it| whole.edges_from(&it.resource.key, Relation::PipeTarget)) {
        let target = consumer.neighbour(whole, &edge.to, "target");
        route.add(&consumer, &target, false, edge.obstacle.as_ref());
    }
    route.add_failures(&consumer);
    route.mark_verdict();
    route.hops
}

struct Route<'a> {
    judged: &'a Judged,
    standing: Standing,
    hops: Vec<Hop<'a>>,
}

impl<'a> Route<'a> {
    fn add(
        &mut self,
        from: &Stop<'a>,
        to: &Stop<'a>,
        is_for_failures: bool,
        obstacle: Option<&Obstacle>,
    ) {
        // A function may be its own destination. It is then drawn again, as an arrow needs two ends.
        let to = if to.key == from.key { from.beside(to.what.clone()) } else { to.clone() };
        let mark = obstacle.and_then(|it| self.mark_of(it));
        self.hops.push(Hop { from: from.clone(), to, is_for_failures, mark });
    }

    /// The mark for `obstacle`, if it has a part in this path's verdict.
    fn mark_of(&self, obstacle: &Obstacle) -> Option<Mark> {
        // The path's copy is the one to go by: it is only a doubt if its hop may not be deployed.
        let own = self.judged.path.hops.all().find(|it| it.hop == obstacle.hop)?;
        // An obstacle is never drawn as sound, even on a path that passes in spite of it.
        let certain = if self.standing == Standing::Ok { Standing::Minor } else { self.standing };
        let doubtful = if self.standing == Standing::Accepted { certain } else { Standing::Unsure };
        let (standing, words) = match own.standing {
            graph::Standing::Denied => (certain, "denied"),
            graph::Standing::Void => (certain, "drops events"),
            graph::Standing::Undeployable => (doubtful, "will not deploy"),
            graph::Standing::Unknown(_) => (doubtful, "unsure"),
        };
        Some(Mark { standing, words: words.into() })
    }

    /// Adds the buckets, topics, buses, rules and APIs that lead to `source`.
    fn add_feeders(&mut self, source: &'a Node) {
        let whole = &*self.judged.whole;
        let mut seen = HashSet::from([&source.resource.key]);
        let mut pending = vec![source];
        while let Some(node) = pending.pop() {
            let to = Stop::of(node);
            for edge in whole.edges.iter().filter(|it| it.to.key() == Some(&node.resource.key)) {
                let Some(kind) = feeder_kind(edge, whole) else { continue };
                let from = to.neighbour(whole, &edge.from, kind);
                self.add(&from, &to, false, edge.obstacle.as_ref());
                // What leads to a function or a pipe is another path.
                let feeder = whole.node(&edge.from);
                let feeder = feeder.filter(|it| !matches!(it.kind, Kind::Function | Kind::Pipe));
                pending.extend(feeder.filter(|it| seen.insert(&it.resource.key)));
            }
        }
    }

    /// Adds where the events go that `consumer` fails on.
    fn add_failures(&mut self, consumer: &Stop<'a>) {
        let (path, whole) = (&self.judged.path, &*self.judged.whole);
        let ends = declared_failure_ends(self.judged);
        let dropped = match path.shape {
            _ if !ends.is_empty() || path.is_only_a_hop => None,
            Shape::Queue | Shape::UnreadQueue => Some("when retention ends"),
            Shape::Stream => Some("no failure destination"),
            // A failed execution of a Standard state machine can be redriven.
            Shape::Execution if self.judged.by_settings != Verdict::Fail => None,
            _ => Some("when retries end"),
        };
        if let Some(how) = dropped {
            self.add(consumer, &consumer.beside(What::Dropped(how)), true, None);
        }
        for (end, obstacle) in ends {
            let place = consumer.neighbour(whole, end, "dead letters");
            self.add(consumer, &place, true, obstacle);
            // A topic keeps nothing, so the queue behind it is drawn too.
            if let (Some(topic), Some(queue)) = (end.key(), whole.resting_place(end)) {
                let subscriptions = whole.edges_from(topic, Relation::Subscription);
                for edge in subscriptions.filter(|it| it.to.key() == Some(&queue.resource.key)) {
                    self.add(&place, &Stop::of(queue), true, edge.obstacle.as_ref());
                }
            }
        }
    }

    /// Marks the hop to the consumer, unless an obstacle that is already marked explains the verdict.
    fn mark_verdict(&mut self) {
        let (judged, standing) = (self.judged, self.standing);
        let is_marked = self.hops.iter().any(|it| it.mark.is_some());
        let is_blocked = !judged.path.hops.blocked.is_empty();
        let keeps = judged.shown_keeps().map(|it| format!("keeps {it}"));
        let words = match judged.verdict {
            Verdict::Pass => keeps.unwrap_or("ok".into()),
            Verdict::Fail if is_blocked && is_marked => return,
            Verdict::Fail if judged.losses.poison && !judged.losses.outage => "poison".into(),
            Verdict::Fail => keeps.unwrap_or("loses events".into()),
            Verdict::Inconclusive
                if self.hops[0].mark.is_some()
                    || is_marked && judged.by_settings != Verdict::Inconclusive =>
            {
                return;
            }
            Verdict::Inconclusive => "unsure".into(),
        };
        self.hops[0].mark = Some(Mark { standing, words });
    }
}

/// What kind of thing `edge` starts at, if it is drawn as feeding a source.
fn feeder_kind(edge: &Edge, whole: &Graph) -> Option<&'static str> {
    match edge.relation {
        Relation::Subscription => Some("topic"),
        Relation::Notification => Some("bucket"),
        Relation::Target => Some("rule"),
        Relation::Request | Relation::Alarm | Relation::PipeTarget | Relation::OnSuccess => {
            Some("source")
        }
        // The default bus would join rules that have nothing else in common.
        Relation::Match => {
            whole.node(&edge.from).filter(|it| it.resource.key.id != DEFAULT_BUS).map(|_| "bus")
        }
        _ => None,
    }
}

/// Where the files send the failures of `judged`, each with the obstacle on the way there.
///
/// `Path::failure_ends` gives what is drilled instead: it leaves out a queue that may not be written
/// to, and has a stand-in for one that is read. The map has to show both.
fn declared_failure_ends(judged: &Judged) -> Vec<(&End, Option<&Obstacle>)> {
    let (path, whole) = (&judged.path, &*judged.whole);
    let edges: Vec<_> = match (path.shape, path.edge(), path.consumer()) {
        (Shape::Queue | Shape::UnreadQueue, ..) => {
            whole.edges_from(&path.source().resource.key, Relation::Redrive).collect()
        }
        (Shape::Invocation, Some(edge), Some(function)) => {
            let config = function.invoke_configs.iter().find(|it| it.qualifier == edge.qualifier);
            let destinations = whole
                .edges_from(&function.resource.key, Relation::OnFailure)
                .filter(|it| config.is_some_and(|config| config.resource.key == it.resource.key));
            let queues = whole.edges_from(&function.resource.key, Relation::DeadLetter);
            queues.chain(destinations).collect()
        }
        (Shape::Stream | Shape::Delivery, Some(edge), _) => {
            let is_same = |declared: &End, own: &End| declared == own || declared.key().is_none();
            let declared = whole.edges.iter().find(|it| {
                Arc::ptr_eq(&it.resource, &edge.resource)
                    && it.relation == edge.relation
                    && it.part == edge.part
                    && is_same(&it.from, &edge.from)
                    && is_same(&it.to, &edge.to)
            });
            let edge = declared.unwrap_or(edge);
            let ends = edge.settings.links();
            return ends.map(|end| (end, edge.dead_letter_obstacle.as_ref())).collect();
        }
        _ => Vec::new(),
    };
    edges.into_iter().map(|it| (&it.to, it.obstacle.as_ref())).collect()
}
