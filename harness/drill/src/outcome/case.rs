//! The part of a scenario that a finding is about.
//!
//! The ledger says what went wrong, but not who should change what. A [`Case`] joins its evidence
//! to the scenario, and answers what every remedy asks: which relay, which queue, whose code. The
//! evidence may name no actor or place, so each answer falls back on the event's way through the
//! pipeline.

use dlq_drill_core::facts::Flaw;
use dlq_drill_core::faults::PoisonKind;
use dlq_drill_core::ledger::Clues;
use dlq_drill_core::pipeline::{Forwarder, Pipeline};
use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::scenario::spec::places::function::MAX_TIMEOUT;
use dlq_drill_core::scenario::spec::{Redrive, Relay, Spec};
use dlq_drill_core::time::SECOND;

use super::Change;
use crate::Measure;

/// Where a finding's event met its trouble.
pub(super) struct Case<'a> {
    pub scenario: &'a Scenario,
    pub spec: &'a Spec,
    pub pipeline: &'a Pipeline,
    /// The measure whose bound broke.
    pub measure: Measure,
    /// The sink that it is about, if it is about one.
    pub sink: Option<&'a str>,
    /// The subscription, target or notification that the evidence names, if it names one.
    pub forwarder: Option<&'a Forwarder>,
    /// The place that the evidence names, if it names one.
    pub place: Option<&'a str>,
    /// The actor that the evidence names, if it names one.
    pub actor: Option<&'a str>,
    /// What was wrong with a payload, if that is the cause.
    pub flaw: Option<&'a Flaw>,
    /// A message attribute that was not passed on.
    pub dropped_attribute: Option<&'a str>,
    pub clues: Clues,
}

impl Case<'_> {
    /// Who the finding is about: the actor that it names, or else whoever last had the event.
    pub fn actor(&self) -> &str {
        let last_reader = self.clues.last_reader.map(|actor| self.pipeline.actor(actor));
        let only = self.spec.relay.first().filter(|_| self.spec.actor_names().count() == 1);
        self.actor.or(last_reader).or(only.map(|relay| &*relay.name)).unwrap_or("the code")
    }

    /// The name of the place, or words that can stand for it in a sentence.
    pub fn place(&self) -> &str {
        self.place.unwrap_or("the queue")
    }

    /// The names of the places that the event lay in, in order.
    pub fn way(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.clues.way.iter().map(|place| &*self.pipeline.place(*place).name)
    }

    /// The relay that the finding is about, or else the last that had the event, or else the first.
    pub fn relay(&self) -> Option<&Relay> {
        let relays = || self.spec.relay.iter();
        let reading = |place: &str| relays().find(|relay| **relay.source() == *place);
        let named = relays().find(|relay| self.actor == Some(&relay.name));
        named
            .or_else(|| self.place.into_iter().chain(self.way().rev()).find_map(reading))
            .or(relays().next())
    }

    /// Which of the pipeline's forwarders the finding is about.
    pub fn forwarder_index(&self) -> Option<usize> {
        let actor = self.forwarder?.actor;
        self.pipeline.forwarders.iter().position(|forwarder| forwarder.actor == actor)
    }

    /// The redrive that the finding is about.
    pub fn redrive(&self) -> Option<&Redrive> {
        self.spec
            .redrive
            .iter()
            .find(|redrive| self.actor == Some(&redrive.name) || self.place == Some(&redrive.from))
    }

    /// Whether the user's code plays `name`, so that the settings of the built-in code do nothing.
    pub fn is_own_code(&self, name: &str) -> bool {
        self.pipeline.own_code.iter().any(|actor| self.pipeline.actor(*actor) == name)
    }

    /// Whether the event kills the code before that can do anything about it.
    pub fn is_lethal(&self) -> bool {
        self.clues.poison == Some(PoisonKind::Crash)
    }

    /// The service's own words, as a sentence to follow another.
    pub fn answer(&self) -> String {
        let sentence =
            |error: &String| format!(" The answer was: {}.", error.trim_end_matches('.'));
        self.clues.error.as_ref().map(sentence).unwrap_or_default()
    }

    /// In milliseconds. With no relay it is Lambda's default.
    pub fn lambda_timeout(&self) -> u64 {
        self.relay().map_or(3 * SECOND, |relay| relay.lambda.timeout.0)
    }

    pub fn longest_timeout(&self) -> u64 {
        self.relay().map_or(MAX_TIMEOUT, |relay| relay.lambda.longest_timeout())
    }

    /// The relay or the redrive whose setting `change` is.
    pub fn owner_of(&self, change: &Change) -> &str {
        let mut steps = change.path.split('.');
        let (list, index) = (steps.next(), steps.next().and_then(|it| it.parse::<usize>().ok()));
        match (list, index) {
            (Some("relay"), Some(index)) => &self.spec.relay[index].name,
            (Some("redrive"), Some(index)) => &self.spec.redrive[index].name,
            _ => "producer",
        }
    }

    /// How long the built-in code waits for a reply, in milliseconds.
    pub fn retry_timeout(&self) -> u64 {
        let own = self
            .redrive()
            .and_then(|redrive| redrive.retry)
            .or(self.relay().map(|relay| relay.retry));
        own.unwrap_or_default().timeout.0
    }
}
