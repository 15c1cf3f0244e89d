//! What a rule is given to look at.

use dlq_drill_core::facts::{Cause, Measure};
use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::spec::{Relay, Spec};
use dlq_drill_core::scenario::tree::Location;
use dlq_drill_core::time::Millis;
use dlq_drill_import::graph::Graph;
use dlq_drill_import::is_fetched;
use dlq_drill_import::path::{ObjectLife, Path};

use super::finding::{Place, RuleFinding};

/// A pipeline. It has been validated, so a rule may index its places by name.
pub(super) struct Subject<'a> {
    scenario: &'a Scenario,
    pub spec: &'a Spec,
    /// The path that it was made from, unless it is a scenario file.
    pub template: Option<&'a Evidence<'a>>,
}

/// A path of a template, with what its drills showed.
pub(crate) struct Evidence<'a> {
    pub path: &'a Path,
    /// All that the files declare.
    pub graph: &'a Graph,
    /// None if AWS would not take its settings.
    pub scenario: Option<&'a Scenario>,
    /// The outage that it must keep its events through.
    pub survive: Millis,
    pub losses: Losses,
    /// The life of the objects that its events name, if that is known to be shorter.
    pub short_life: Option<&'a ObjectLife>,
    /// What an outage of that length did, if it lost events.
    pub loss: Option<Loss>,
    /// The fate of the healthy events behind a poisonous one, if they are gone.
    pub neighbours: Option<Measure>,
    pub is_inconclusive: bool,
    /// Why it is, or else what is unknown and made no difference.
    pub doubts: &'a [String],
    /// What its real code loses.
    pub code: Option<&'a CodeLoss>,
}

/// The ways in which a path's settings lose events.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Losses {
    pub outage: bool,
    pub poison: bool,
    /// While its consumer does not run.
    pub stop: bool,
    /// As they arrive in its dead-letter queue.
    pub arrival: bool,
}

/// How a consumer's own code loses an event.
#[derive(Clone, Default)]
pub(crate) struct CodeLoss {
    pub headline: String,
    pub cause: String,
    pub fix: String,
    /// The call whose failure was mishandled and the user's lines that led to it, if a stack shows them.
    pub stack: Vec<Location>,
    /// The lines around that call, with their numbers.
    pub excerpt: Vec<(usize, String)>,
    /// Where to make the change, if that is not in the code.
    pub setting: Option<Place>,
}

pub(crate) struct Loss {
    pub cause: Option<Cause>,
    pub was_dead_lettered: bool,
    /// The longest outage that loses nothing, in words.
    pub keeps: Option<String>,
}

impl<'a> Subject<'a> {
    pub fn new(scenario: &'a Scenario, template: Option<&'a Evidence<'a>>) -> Self {
        Self { scenario, spec: &scenario.spec, template }
    }

    /// Each relay, with the path of its keys.
    pub fn relays(&self) -> impl Iterator<Item = (String, &'a Relay)> + use<'a> {
        self.spec.relay.iter().enumerate().map(|(index, relay)| (format!("relay/{index}"), relay))
    }

    /// Whether the key at `path` was written.
    pub fn has(&self, path: &str) -> bool {
        self.scenario.tree.root.has(path)
    }

    /// Whether the values at `paths` are real ones, and not stand-ins for what a template leaves open.
    pub fn knows(&self, paths: &[&str]) -> bool {
        paths.iter().all(|path| self.scenario.tree.is_known(path))
    }

    /// What a sentence calls the place or the relay `name`, whose keys are at or around `path`.
    pub fn title(&self, path: &str, name: &str) -> String {
        self.scenario.title(path, name)
    }

    /// The key at `path`, or the nearest above it that was written.
    pub fn place(&self, path: &str) -> Place {
        let resource = self.scenario.tree.identity(path).map_or(path, |it| &it.id);
        // What is set in a fetched module is shown at the module's call.
        let at = self.scenario.location(path);
        let node =
            self.template.and_then(|it| it.path.graph.nodes.values().find(|it| it.id == resource));
        match node.and_then(|it| it.resource.call.as_ref()).filter(|_| is_fetched(at.file.as_ref()))
        {
            Some(call) => Place::at(resource, &call.at),
            None => Place { resource: resource.into(), at },
        }
    }

    /// The `fix` is in a scenario's terms, so a template's finding goes without it.
    pub fn finding(&self, path: &str, reason: String, fix: impl Into<String>) -> RuleFinding {
        let fix = self.template.is_none().then(|| fix.into());
        RuleFinding { fix, ..RuleFinding::new(self.place(path), reason) }
    }
}

impl Evidence<'_> {
    /// Where its connection is declared, as a place of its consumer's.
    pub(super) fn connection(&self) -> Place {
        Place::of(self.path.consumer().unwrap_or(self.path.source()), &self.path.place())
    }
}
