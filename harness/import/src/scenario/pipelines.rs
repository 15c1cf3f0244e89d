//! One scenario for each set of places and functions that events pass between.

use std::collections::BTreeSet;
use std::path::Path as FilePath;

use dlq_drill_core::scenario::tree::{Tree, map, text, word};
use dlq_drill_core::text::printable;

use petgraph::prelude::{Dfs, UnGraphMap};
use petgraph::visit::Walker;

use super::code::Handlers;
use super::location::Sources;
use super::names::Names;
use super::survey::Rounds;
use super::{Draft, Survey, fixtures, unsettle};
use crate::files::{Repository, relative};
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

/// What it takes for scenarios to run the real handlers.
#[derive(Clone, Copy)]
pub struct WithCode<'a> {
    /// Where the scenarios will lie.
    pub folder: &'a FilePath,
    /// Where a handler is looked for, if its template does not say.
    pub repository: &'a FilePath,
    /// Plays the text of a scenario with no faults.
    pub survey: &'a dyn Fn(&str) -> Option<Survey>,
}

/// The pipelines that `paths` are part of.
pub fn pipelines(graph: &Graph, paths: &[Path], with_code: Option<WithCode>) -> Vec<Pipeline> {
    let listed = with_code
        .map(|it| (Repository::around(it.repository, &[]), crate::discover::files(it.repository)));
    let code = listed.as_ref().map(|(repository, files)| Sources { repository, files, graph });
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
        let own_flows: Vec<_> = flows
            .iter()
            .copied()
            .filter(|edge| edge.from.key().is_some_and(|key| members.contains(key)))
            .collect();
        let own_paths: Vec<_> =
            paths.iter().filter(|path| members.contains(&member(path))).collect();
        let is_fed = |key: &Key| own_flows.iter().any(|edge| edge.to.key() == Some(key));
        let mut sources: Vec<_> =
            graph.nodes.keys().filter(|key| members.contains(key) && !is_fed(key)).collect();
        // A loop has no start.
        sources.extend(sources.is_empty().then(|| own_flows.first()?.from.key()).flatten());
        let name = files.take(
            &sources
                .first()
                .map(|source| graph.nodes[*source].distinct_title())
                .unwrap_or_default(),
        );
        let sketch = Sketch { graph: &graph, flows: own_flows, sources, name, paths: own_paths };
        all.push(match with_code.zip(code.as_ref()) {
            Some((with_code, sources)) => sketch.with_handlers(with_code, sources),
            None => sketch.written(None),
        });
        done.extend(members);
    }
    all
}

/// One pipeline, which is written anew as more is learnt of its code.
struct Sketch<'a> {
    graph: &'a Graph,
    flows: Vec<&'a Edge>,
    sources: Vec<&'a Key>,
    name: String,
    paths: Vec<&'a Path>,
}

impl Sketch<'_> {
    fn draft<'a>(&'a self, handlers: Option<Handlers<'a>>) -> Draft<'a> {
        let mut draft = Draft::new(self.graph, self.flows.clone(), handlers);
        self.sources.iter().rev().for_each(|source| draft.write_from(source));
        draft
    }

    fn written(&self, handlers: Option<Handlers>) -> Pipeline {
        self.draft(handlers).finish(self.name.clone(), &self.paths)
    }

    /// With the events that take its handlers to the most places, and the calls that they make. If they pass on none, with guesses.
    fn with_handlers(&self, with_code: WithCode, sources: &Sources) -> Pipeline {
        let guess = Handlers { folder: with_code.folder, sources, survey: None, fixture: None };
        let Draft { workdirs, entrances, dependencies, .. } = self.draft(Some(guess));
        let surveyed = |fixture| {
            let handlers = Handlers { fixture, ..guess };
            let survey = (with_code.survey)(&self.written(Some(handlers)).text)?;
            let unused = dependencies
                .iter()
                .filter(|it| !survey.is_written(it) && !survey.read.contains(*it));
            Some((
                unused.count(),
                self.written(Some(Handlers { survey: Some(&survey), ..handlers })),
            ))
        };
        if workdirs.is_empty() {
            return self.written(Some(guess));
        }
        // Nothing would say which of several entrances a file is for.
        let files = if entrances.len() == 1 { sources.files } else { &[] };
        let fixtures = fixtures::candidates(files, with_code.repository, &workdirs);
        let mut tried = Vec::new();
        for (unused, pipeline) in
            [None].into_iter().chain(fixtures.iter().map(Some)).filter_map(surveyed)
        {
            if unused == 0 {
                return pipeline;
            }
            tried.push((unused, pipeline));
        }
        let best = tried.into_iter().min_by_key(|(unused, _)| *unused);
        best.map_or_else(|| self.written(Some(guess)), |(_, it)| it)
    }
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
    /// The faults for real handlers, from their calls as they were seen, or else as they are guessed.
    fn rounds(&self) -> Option<Rounds> {
        let seen = self.with_code.filter(|_| !self.writes.is_empty())?.survey;
        let guessed = Survey { batched: self.buses.iter().cloned().collect(), ..Survey::default() };
        let calls = Survey { writes: self.writes.clone(), ..seen.cloned().unwrap_or(guessed) };
        let is_a_sink =
            |place: &&String| calls.is_written(place) || seen.is_none_or(|it| it.is_written(place));
        Some(calls.rounds(&self.dependencies, self.dependencies.iter().filter(is_a_sink).collect()))
    }

    fn finish(mut self, name: String, paths: &[&Path]) -> Pipeline {
        let rounds = self.rounds();
        let mut events = Vec::new();
        for (entrance, key) in &self.entrances {
            let plain = || vec![vec![("count", word(10)), ("for", word("1m"))]];
            let entries = rounds.as_ref().map_or_else(plain, |it| it.events.clone());
            let fixture = self.with_code.and_then(|it| Some((it.fixture?, it.folder)));
            let samples = || {
                fixture.into_iter().flat_map(|(it, folder)| {
                    [
                        ("samples", text(&relative(&it.file, folder).to_string_lossy())),
                        ("id_at", text(&it.id_at)),
                    ]
                })
            };
            let entry = |keys: Vec<_>| {
                map(keys.into_iter().chain([("to", word(entrance))]).chain(samples())).on_own_line()
            };
            events.extend(entries.into_iter().map(entry));
            let node = &self.graph.nodes[key];
            if self.with_code.is_some()
                && fixture.is_none()
                && *node.settings.state(Field::Schedule) == State::Absent
            {
                self.to_do.push(format!("give samples of the events that {} gets: add `samples: {entrance}.jsonl` and `id_at` to each of its entries of `events`", node.title()));
            }
        }
        let mut tree = self.scenario(&name, events.into_iter().collect());
        let mut reasons = self.unsettled;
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
        let faults =
            rounds.map_or_else(|| self.dependencies.iter().map(outage).collect(), |it| it.faults);
        tree.put("faults", faults.into_iter().collect(), "");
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
