//! What a rule has found, and the places in the user's files that it points at.

use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::tree::Location;
use dlq_drill_import::Origin;
use dlq_drill_import::graph::{Field, Node, Obstacle};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Level {
    /// A drill showed it.
    Error,
    /// The scan cannot tell.
    Warning,
    Note,
}

#[derive(Clone, Debug)]
pub(crate) struct Place {
    /// The id of a template's resource, or in a scenario the path of a key.
    pub resource: String,
    pub at: Location,
}

impl Place {
    /// The line of `node` that is at `origin`. For one in a module that others share, it is that of the module's call.
    pub fn of(node: &Node, origin: &Origin) -> Self {
        let call = node.resource.call.as_ref().filter(|call| {
            call.is_one_of_several && origin.file.name == node.resource.at.file.name
        });
        Self::at(&node.id, &node.resource.shown_at(call.map_or(origin, |call| &call.at)))
    }

    /// The line that sets the retention of `node`, or else its first.
    pub fn of_retention(node: &Node) -> Self {
        let origin = node.settings.origin(Field::RetentionS).filter(|it| it.is_in_a_file());
        Self::of(node, origin.unwrap_or(&node.resource.at))
    }

    pub fn at(resource: &str, origin: &Origin) -> Self {
        Self {
            resource: resource.into(),
            at: Location { file: origin.file.name.clone(), line: origin.line() },
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct RuleFinding {
    pub rule: &'static str,
    pub level: Level,
    /// Where to make the change.
    pub place: Place,
    /// The other lines that have a part in it.
    pub related: Vec<Place>,
    /// What happens, in a few words.
    pub headline: String,
    pub cause: Option<String>,
    /// The cause in a few words, if the headline does not give it.
    pub brief: Option<&'static str>,
    pub fix: Option<String>,
    /// Whether the drills were seen to pass with the fix; none if there is no fix to try.
    pub proven: Option<bool>,
    /// Whether `--patch` has the fix.
    pub in_patch: bool,
    /// In a scan, the index of the path that it is about.
    pub path: Option<usize>,
    /// In a scan, all of it: the path, what happens, why, and what to do.
    pub message: String,
    /// What a baseline knows it by. A rule gives only what tells it from its other findings there.
    pub fingerprint: String,
    /// Why it does not count, if a team has said so.
    pub accepted: Option<String>,
}

impl RuleFinding {
    /// Its rule and its level are filled in from the list of rules.
    pub(super) fn new(place: Place, headline: impl Into<String>) -> Self {
        Self {
            rule: "",
            level: Level::Note,
            place,
            related: Vec::new(),
            headline: headline.into(),
            cause: None,
            brief: None,
            fix: None,
            proven: None,
            in_patch: false,
            path: None,
            message: String::new(),
            fingerprint: String::new(),
            accepted: None,
        }
    }

    /// One that points at both ends of a hop.
    pub(super) fn of_hop(obstacle: &Obstacle, headline: String) -> Self {
        let [place, other] = obstacle.ends.each_ref().map(|(resource, at)| Place::at(resource, at));
        let finding = Self::new(place, headline).because(&obstacle.why).also_at(other);
        Self {
            fix: Some(obstacle.fix.clone()),
            fingerprint: format!(": {}", obstacle.hop),
            ..finding
        }
    }

    pub(super) fn because(self, cause: impl Into<String>) -> Self {
        Self { cause: Some(cause.into()), ..self }
    }

    pub(super) fn also_at(mut self, place: Place) -> Self {
        self.related.push(place);
        self
    }
}

/// One risky setting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// A snake_case word for the kind of risk.
    pub rule: String,
    /// The line of the scenario that it is about, from 1.
    pub line: usize,
    /// What could go wrong.
    pub reason: String,
    /// What to change.
    pub fix: String,
    /// The same for a terminal, with the line quoted.
    #[serde(skip)]
    pub(crate) styled: String,
}

impl Advice {
    /// A finding about `scenario`, in the form in which results store it.
    pub(super) fn new(finding: RuleFinding, scenario: &Scenario) -> Self {
        let RuleFinding { rule, place, headline: reason, fix, .. } = finding;
        let fix = fix.unwrap_or_default();
        let styled = scenario.quote_advice(&place.resource, &format!("{reason} [{rule}]"), &fix);
        Self { rule: rule.into(), line: place.at.line, reason, fix, styled }
    }
}
