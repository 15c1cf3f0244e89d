//! One scenario for each set of places and functions that events pass between.

use std::collections::BTreeSet;
use std::path::Path as FilePath;

use dlq_drill_core::scenario::tree::{Tree, map, word};
use dlq_drill_core::text::printable;
use petgraph::prelude::{Dfs, UnGraphMap};
use petgraph::visit::Walker;

use super::names::Names;
use super::{Draft, unsettle};
use crate::graph::{Edge, End, Field, Graph, Kind, Node, Relation, State};
use crate::path::{Path, Shape};
use crate::unknown::Key;

pub struct Pipeline {
    /// Of its file, with no ending.
    pub name: String,
    pub text: String,
    /// What the user must look at before running it.
    pub to_do: Vec<String>,
}

/// The pipelines that `paths` are part of. `with_code` is the folder that they will lie in, if they
/// are to run the real handlers.
pub fn pipelines(graph: &Graph, paths: &[Path], with_code: Option<&FilePath>) -> Vec<Pipeline> {
    // A source or a reader outside the files gets a node, as it has in its path.
    let mut graph = graph.clone();
    graph.add_unseen_readers();
    for index in 0..graph.edges.len() {
        let edge = &graph.edges[index];
        if edge.from.key().is_none() && graph.carries(edge).is_ok() {
            let mut node = Node::outside(edge);
            let key = Key {
                id: format!("external {}", edge.resource.key.id),
                ..edge.resource.key.clone()
            };
            std::sync::Arc::make_mut(&mut node.resource).key = key.clone();
            graph.nodes.insert(key.clone(), node);
            graph.edges[index].from = End::Node(key);
        }
    }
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
        let own_flows = flows
            .iter()
            .copied()
            .filter(|edge| edge.from.key().is_some_and(|key| members.contains(key)))
            .collect();
        let own_paths: Vec<_> =
            paths.iter().filter(|path| members.contains(&member(path))).collect();
        let mut draft = Draft::new(&graph, own_flows, with_code);
        let is_fed = |key: &Key| draft.flows.iter().any(|edge| edge.to.key() == Some(key));
        let mut sources: Vec<_> =
            graph.nodes.keys().filter(|key| members.contains(key) && !is_fed(key)).collect();
        // A loop has no start.
        sources.extend(sources.is_empty().then(|| draft.flows.first()?.from.key()).flatten());
        sources.iter().rev().for_each(|source| draft.write_from(source));
        let name = files.take(
            &sources
                .first()
                .map(|source| graph.nodes[*source].distinct_title())
                .unwrap_or_default(),
        );
        all.push(draft.finish(name, &own_paths));
        done.extend(members);
    }
    all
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

impl Draft<'_> {
    fn finish(mut self, name: String, paths: &[&Path]) -> Pipeline {
        let mut events = Vec::new();
        for (entrance, key) in &self.entrances {
            let keys = [("count", word(10)), ("for", word("1m")), ("to", word(entrance))];
            events.push(map(keys).on_own_line());
            let node = &self.graph.nodes[key];
            if self.with_code.is_some() && *node.settings.state(Field::Schedule) == State::Absent {
                self.to_do.push(format!("give samples of the events that {} gets: add `samples: {entrance}.jsonl` and `id_at` to its entry of `events`", node.title()));
            }
        }
        let mut tree = self.scenario(&name, events.into_iter().collect());
        let mut reasons = self.stand_ins;
        for path in paths {
            let assumed = (path.shape == Shape::UnreadQueue).then(|| {
                format!(
                    "nothing in the files reads {}, so its worker is assumed",
                    path.source().title()
                )
            });
            reasons.extend(
                [&path.doubts, &path.stand_ins, &path.pipeline().tree.why_unknown()]
                    .into_iter()
                    .flatten()
                    .cloned()
                    .chain(assumed)
                    .chain(path.hops.open.iter().map(|it| it.why.clone()))
                    .chain(
                        path.hops
                            .blocked
                            .iter()
                            .chain(&path.hops.cut)
                            .map(|it| format!("{}, which this drill leaves out", it.headline)),
                    ),
            );
        }
        let mut seen = BTreeSet::new();
        reasons.retain(|reason| seen.insert(reason.clone()));
        let outage = |name| {
            let mut fault = Tree::default();
            fault.put("outage", map([("target", word(name)), ("for", word("3d"))]), "");
            fault
        };
        tree.put("faults", self.dependencies.iter().map(outage).collect(), "");
        let bounds = ["healthy_parked", "duplicates"].map(|measure| (measure, word("any")));
        tree.put("expect", map(bounds), "kept is enough");
        unsettle(&mut tree, &reasons);
        let to_do = self.to_do.iter().map(|what| format!("# To do: {}.\n", printable(what)));
        let text = to_do.chain([tree.printed()]).collect();
        Pipeline {
            name,
            text,
            to_do: reasons
                .into_iter()
                .map(|reason| format!("settle this: {reason}"))
                .chain(self.to_do)
                .collect(),
        }
    }
}
