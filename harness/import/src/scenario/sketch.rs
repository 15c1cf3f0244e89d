//! The parts of the graph that become scenarios: all that events pass between, or one path with what feeds it.

use std::collections::BTreeSet;
use std::sync::Arc;

use petgraph::prelude::{Dfs, UnGraphMap};
use petgraph::visit::Walker;

use super::names::Names;
use super::{Draft, WithCode};
use crate::graph::{Edge, End, Field, Graph, Kind, Relation, State};
use crate::path::{Path, Shape};
use crate::unknown::Key;

/// The most places that are put before a path's source. Topics that feed each other have no first.
const MOST_FEEDERS: usize = 3;

/// One pipeline, which is written anew as more is learnt of its code.
pub struct Sketch {
    pub(super) graph: Arc<Graph>,
    /// The numbers of the edges that events travel.
    pub(super) flows: Vec<usize>,
    pub(super) sources: Vec<Key>,
    pub name: String,
    /// Why its settings are not to be relied on.
    pub(super) unsettled: Vec<String>,
}

/// The pipelines that `paths` are part of.
pub fn sketches(graph: &Graph, paths: &[Path]) -> Vec<Sketch> {
    // A source or a reader outside the files gets a node, as it has in its path.
    let mut graph = graph.clone();
    graph.add_unseen_readers();
    for index in 0..graph.edges.len() {
        if graph.edges[index].from.key().is_none() && graph.carries(&graph.edges[index]).is_ok() {
            graph.add_outside_source(index);
        }
    }
    let graph = Arc::new(graph);
    let flows = flows(&graph);
    let links = flows.iter().filter_map(|edge| edge.from.key().zip(edge.to.key()));
    let links = UnGraphMap::<_, ()>::from_edges(links);
    let mut files = Names::default();
    let mut done = BTreeSet::new();
    let mut all = Vec::new();
    let member = |path: &Path| path.consumer().unwrap_or(path.source()).resource.key.clone();
    for start in paths.iter().map(member) {
        if done.contains(&start) {
            continue;
        }
        let members: BTreeSet<Key> = Dfs::new(&links, &start).iter(&links).cloned().collect();
        let is_own = |edge: &&&Edge| edge.from.key().is_some_and(|key| members.contains(key));
        let own_flows: Vec<_> = flows.iter().filter(is_own).copied().collect();
        let is_fed = |key: &Key| own_flows.iter().any(|edge| edge.to.key() == Some(key));
        let mut sources: Vec<_> = graph
            .nodes
            .keys()
            .filter(|key| members.contains(key) && !is_fed(key))
            .cloned()
            .collect();
        // A loop has no start.
        sources
            .extend(sources.is_empty().then(|| own_flows.first()?.from.key().cloned()).flatten());
        let name = files.take(
            &sources.first().map(|source| graph.nodes[source].distinct_title()).unwrap_or_default(),
        );
        let number = |edge: &&Edge| graph.edges.iter().position(|it| std::ptr::eq(it, *edge));
        let unsettled = paths
            .iter()
            .filter(|path| members.contains(&member(path)))
            .flat_map(unsettled)
            .collect();
        all.push(Sketch {
            graph: graph.clone(),
            flows: own_flows.iter().filter_map(number).collect(),
            sources,
            name,
            unsettled,
        });
        done.extend(members);
    }
    all
}

fn unsettled(path: &Path) -> Vec<String> {
    let assumed = (path.shape == Shape::UnreadQueue).then(|| {
        format!("{} triggers nothing in the files, so its worker is assumed", path.source().title())
    });
    let left_out = path.hops.blocked.iter().chain(&path.hops.cut);
    [&path.doubts, &path.stand_ins, &path.pipeline().tree.why_unknown()]
        .into_iter()
        .flatten()
        .cloned()
        .chain(assumed)
        .chain(path.hops.open.iter().map(|it| it.why.clone()))
        .chain(left_out.map(|it| format!("{}, which this drill leaves out", it.headline)))
        .collect()
}

/// The edges that events travel, with a pipe's targets and the rules that lead anywhere.
fn flows(graph: &Graph) -> Vec<&Edge> {
    let mut flows: Vec<_> = graph
        .edges
        .iter()
        .filter(|edge| {
            graph.carries(edge).is_ok()
                && (edge.relation != Relation::Alarm
                    || graph.kind(&edge.to) == Some(Kind::Function))
        })
        .collect();
    let leads_on = |edge: &&Edge| match (edge.relation, edge.from.key().zip(edge.to.key())) {
        (Relation::Match, Some(_)) => flows.iter().any(|flow| flow.from == edge.to),
        (Relation::PipeTarget, Some(_)) => {
            graph.kind(&edge.to) != Some(Kind::Function)
                && !edge.is_fire_and_forget()
                && flows.iter().any(|flow| flow.to == edge.from)
        }
        _ => false,
    };
    let more: Vec<_> = graph.edges.iter().filter(leads_on).collect();
    flows.extend(more);
    flows
}

/// Whether what `edge` hands over is in an envelope that a drill makes too.
fn has_known_envelope(graph: &Graph, edge: &Edge) -> bool {
    let is_of_ticks = graph
        .node(&edge.from)
        .is_some_and(|it| *it.settings.state(Field::Schedule) != State::Absent);
    matches!(
        edge.relation,
        Relation::Poll | Relation::Subscription | Relation::Target | Relation::Notification
    ) && !edge.settings.is_on(Field::Transformed)
        && !is_of_ticks
}

impl Sketch {
    /// `path` among all that is deployed with it. Its events come by way of what feeds its source, since the code
    /// expects their envelopes.
    pub fn of_path(whole: &Graph, path: &Path) -> Self {
        let mut graph = whole.clone();
        graph.nodes.extend(path.graph.nodes.clone());
        // The path knows which of a function's destinations is its own.
        let consumer = path.consumer().map(|it| &it.resource.key);
        graph.edges.retain(|it| it.relation != Relation::OnFailure || it.from.key() != consumer);
        graph.edges.splice(..0, path.graph.edges.iter().cloned());
        let mut source = path.source().resource.key.clone();
        let mut flows = Vec::from_iter(path.edge().map(|_| 0));
        if let Some(function) = consumer.filter(|_| !has_known_envelope(&graph, &graph.edges[0])) {
            (source, flows) = (function.clone(), Vec::new());
        }
        while flows.len() <= MOST_FEEDERS
            && matches!(graph.nodes[&source].kind, Kind::Queue | Kind::Topic)
        {
            let is_feeder = |it: &Edge| {
                it.to == End::Node(source.clone())
                    && has_known_envelope(&graph, it)
                    && !it.settings.is_off(Field::Enabled)
                    && matches!(
                        graph.kind(&it.from),
                        None | Some(Kind::Topic | Kind::Rule | Kind::Bucket)
                    )
            };
            let Some(feeder) = graph.edges.iter().position(is_feeder) else { break };
            source = match graph.edges[feeder].from.key() {
                Some(key) => key.clone(),
                None => graph.add_outside_source(feeder).resource.key.clone(),
            };
            flows.push(feeder);
        }
        Self {
            graph: graph.into(),
            flows,
            sources: vec![source],
            name: path.title(),
            unsettled: Vec::new(),
        }
    }

    pub(super) fn edges(&self) -> impl Iterator<Item = &Edge> {
        self.flows.iter().map(|it| &self.graph.edges[*it])
    }

    pub(super) fn draft<'a>(
        &'a self,
        with_code: Option<WithCode<'a>>,
        has_test_events: bool,
    ) -> Draft<'a> {
        let mut draft =
            Draft { has_test_events, ..Draft::new(&self.graph, self.edges().collect(), with_code) };
        self.sources.iter().rev().for_each(|source| draft.write_from(source));
        if with_code.is_some_and(|it| it.learnt.is_fed_by_bucket) {
            draft.feed_by_bucket();
        }
        draft
    }
}
