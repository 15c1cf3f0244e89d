//! A part of the graph as the pipeline of a scenario, whose settings know their files and lines.

mod actors;
mod code;
mod disarm;
mod environment;
mod filters;
mod hosts;
mod languages;
mod learnt;
mod location;
mod made_up;
mod names;
mod parts;
mod pipelines;
mod places;
mod project;
mod settings;
mod sketch;
mod survey;

pub use code::{Code, WithCode};
pub use learnt::Learnt;
pub use pipelines::{Calm, Pipeline};
pub use project::Project;
pub use sketch::{Sketch, sketches};
pub use survey::Survey;

use std::collections::{BTreeSet, HashMap};

use dlq_drill_core::scenario::Lack;
use dlq_drill_core::scenario::tree::{Annotation, Tree, map, text, word};
use indexmap::IndexMap;

use crate::code_entry::{CodeEntry, without};
use crate::graph::{Edge, Graph};
use crate::path::{Path, Shape};
use crate::unknown::Key;
use names::Names;

/// The kinds of place, in the order in which events mostly pass them. Sinks follow.
const PLACES_ON_THE_WAY: [&str; 6] =
    ["event_buses", "topics", "buckets", "tables", "streams", "queues"];

/// A pipeline while it is being built.
struct Draft<'a> {
    graph: &'a Graph,
    /// The edges that events travel.
    flows: Vec<&'a Edge>,
    /// By the scenario's key for each kind.
    places: IndexMap<&'static str, Tree>,
    relays: Vec<Tree>,
    taken: Names,
    /// The name of each node that has been declared.
    names: HashMap<Key, String>,
    /// The places that events are sent to, each with the node that it stands for.
    entrances: Vec<(String, Key)>,
    /// The places whose outage is drilled.
    dependencies: Vec<String>,
    /// Whether a bucket sends the test event that it does when it is set up.
    has_test_events: bool,
    /// There if it is to run the real handlers.
    with_code: Option<WithCode<'a>>,
    /// The writes that are taken for deliveries, each as its relay and its place.
    writes: BTreeSet<(String, String)>,
    /// The variable that names each dependency, but for queues.
    variables: HashMap<String, String>,
    /// What people call each dependency.
    titles: HashMap<String, String>,
    /// The real consumers, and what `dlq-drill.yaml` says of them.
    code: Vec<Code>,
    entries: Vec<&'a CodeEntry>,
    /// The title of each that cannot be run, and why.
    not_run: Vec<(String, &'static str)>,
    /// Each variable that the files leave unknown, with the value that it was given.
    made_up: Vec<(String, String)>,
    lost_settings: Vec<String>,
    /// What the code lacked, each with the place that now stands for it; and those places that the files do not declare.
    supplied: Vec<(Lack, String)>,
    assumed: Vec<String>,
    /// The event buses that code refers to. Every call to one has entries.
    buses: Vec<String>,
    /// What the user must look at before running it.
    to_do: Vec<String>,
    /// Why the code that is run may not be what is deployed.
    guesses: Vec<String>,
}

impl<'a> Draft<'a> {
    fn new(graph: &'a Graph, flows: Vec<&'a Edge>, with_code: Option<WithCode<'a>>) -> Self {
        Self {
            graph,
            flows,
            places: PLACES_ON_THE_WAY.into_iter().map(|kind| (kind, Tree::default())).collect(),
            relays: Vec::new(),
            taken: Names::default(),
            names: HashMap::new(),
            entrances: Vec::new(),
            dependencies: Vec::new(),
            has_test_events: true,
            with_code,
            writes: BTreeSet::new(),
            variables: HashMap::new(),
            titles: HashMap::new(),
            code: Vec::new(),
            entries: Vec::new(),
            not_run: Vec::new(),
            made_up: Vec::new(),
            lost_settings: Vec::new(),
            supplied: Vec::new(),
            assumed: Vec::new(),
            buses: Vec::new(),
            to_do: Vec::new(),
            guesses: Vec::new(),
        }
    }

    /// Declares the place `name`, under the scenario's key for its `kind`.
    fn declare(
        &mut self,
        kind: &'static str,
        name: &str,
        mut keys: Tree,
        at: impl Into<Annotation>,
    ) {
        match (kind, self.with_code.and_then(|it| it.learnt.stored.get(name))) {
            ("buckets", Some(object)) => keys.put("any_object", text(object), "made up"),
            ("tables", Some(item)) if let Ok(item) = dlq_drill_text::parse::strict(item, 0) => {
                keys.put("any_item", item.into(), "made up")
            }
            _ => {}
        }
        self.places.entry(kind).or_default().put(name, keys, at);
    }

    /// A scenario with its places and relays, and as yet no faults.
    fn scenario(&mut self, name: &str, events: Tree) -> Tree {
        let mut tree = Tree::default();
        tree.put("name", text(name), "");
        if self.with_code.is_none() {
            tree.put("stand_in", word(true), "so fixes keep to what a template can set");
        }
        tree.put("events", events, "");
        for (kind, places) in self.places.drain(..).filter(|(_, places)| !places.is_empty()) {
            tree.put(kind, places, "");
        }
        if !self.relays.is_empty() {
            tree.put("relay", self.relays.drain(..).collect(), "");
        }
        self.entries.iter().for_each(|entry| tree.overlay(&without(&entry.scenario, &["expect"])));
        tree
    }
}

/// Keeps the scenario `tree` from passing, if there are any `reasons`.
pub fn unsettle(tree: &mut Tree, reasons: &[String]) {
    if !reasons.is_empty() {
        let comment = "the drill cannot pass until these are settled, and removed";
        tree.put("unsettled", reasons.iter().map(|it| text(it).on_own_line()).collect(), comment);
    }
}

/// One path as a scenario with a few events and no faults.
#[derive(Clone)]
pub struct PathPipeline {
    pub tree: Tree,
    /// The place that events are sent to.
    pub entrance: String,
    /// The place whose outage is drilled.
    pub dependency: String,
    names: HashMap<Key, String>,
}

impl PathPipeline {
    /// The node that the place `name` stands for.
    pub fn key_of(&self, name: &str) -> Option<&Key> {
        self.names.iter().find(|(_, known)| *known == name).map(|(key, _)| key)
    }
}

impl Path {
    pub fn pipeline(&self) -> PathPipeline {
        let flows = self.graph.edges.iter().take(usize::from(self.shape != Shape::UnreadQueue));
        let mut draft = Draft::new(&self.graph, flows.collect(), None);
        draft.write_from(&self.source().resource.key);
        let entrance = draft.entrances.swap_remove(0).0;
        let events = map([("count", word(3)), ("keys", word(1)), ("to", word(&entrance))]);
        PathPipeline {
            tree: draft.scenario(&self.title(), events),
            entrance,
            dependency: draft.dependencies.swap_remove(0),
            names: draft.names,
        }
    }

    /// A name for its files.
    pub fn file_name(&self) -> String {
        let [source, consumer] = [self.source().distinct_title(), self.consumer_title()];
        format!("{}-to-{}", names::plain(&source), names::plain(&consumer))
    }
}
