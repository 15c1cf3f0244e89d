//! The part of a scenario that a finding is about, and lines of YAML that change it.

use crate::Measure;
use crate::clock::SECOND;
use crate::fact::Flaw;
use crate::scenario::spec::{Redrive, Relay, Spec};

/// Where a finding's event met its trouble.
pub(super) struct Case<'a> {
    pub spec: &'a Spec,
    pub measure: Measure,
    pub place: Option<&'a str>,
    pub actor: Option<&'a str>,
    pub flaw: Option<&'a Flaw>,
}

impl Case<'_> {
    /// The relay that the finding is about, or else the first.
    pub fn relay(&self) -> Option<&Relay> {
        let is_it = |it: &&Relay| self.actor == Some(&it.name) || self.place == Some(it.source());
        self.spec.relay.iter().find(is_it).or(self.spec.relay.first())
    }

    /// The redrive that the finding is about.
    pub fn redrive(&self) -> Option<&Redrive> {
        self.spec
            .redrive
            .iter()
            .find(|it| self.actor == Some(&it.name) || self.place == Some(&it.from))
    }

    pub fn on_relay(&self, setting: &str) -> String {
        let name = self.relay().filter(|_| self.spec.relay.len() > 1);
        format!(
            "relay: {{ {}{setting} }}",
            name.map_or(String::new(), |it| format!("name: {}, ", it.name))
        )
    }

    pub fn on_redrive(&self, redrive: &Redrive, setting: &str) -> String {
        let name = if self.spec.redrive.len() > 1 {
            format!("name: {}, ", redrive.name)
        } else {
            String::new()
        };
        format!("redrive: {{ {name}{setting} }}")
    }

    pub fn on_actor(&self, setting: &str) -> String {
        self.redrive()
            .map_or_else(|| self.on_relay(setting), |redrive| self.on_redrive(redrive, setting))
    }

    pub fn lambda_timeout(&self) -> u64 {
        self.relay().map_or(3 * SECOND, |relay| relay.lambda.timeout.0)
    }

    pub fn retry_timeout(&self) -> u64 {
        let own = self.redrive().and_then(|it| it.retry).or(self.relay().map(|it| it.retry));
        own.unwrap_or_default().timeout.0
    }

    pub fn dead_letter_to(&self) -> String {
        let queue =
            self.spec.redrive.first().map(|it| &it.from).or(self.spec.dead_letter_queues().next());
        self.on_relay(&format!("dead_letter_to: {}", queue.map_or("dlq", |name| name)))
    }

    pub fn longer_ladder(&self) -> String {
        self.on_relay(&format!(
            "retry: {{ attempts: {} }}",
            self.relay().map_or(3, |it| it.retry.attempts) + 3
        ))
    }

    pub fn watchable(&self) -> &str {
        let here = self.place.filter(|place| self.spec.queues.contains_key(*place));
        here.or(self.spec.queues.keys().next().map(|name| &**name)).unwrap_or("dlq")
    }
}
