//! A scenario as users of the library see it.

use std::path::Path;

use dlq_drill_core::scenario::{self as model, ScenarioError};

use crate::rules::{self, Advice};

/// A scenario that has been read and checked.
#[derive(Clone, Debug)]
pub struct Scenario(pub(crate) model::Scenario);

impl Scenario {
    /// Reads the scenario in a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        model::Scenario::from_file(path).map(Self)
    }

    /// Reads a scenario from text.
    pub fn from_yaml(text: &str) -> Result<Self, ScenarioError> {
        model::Scenario::from_yaml(text).map(Self)
    }

    /// The same scenario with values changed, each written like `faults.0.outage.for=2h`.
    pub fn set<'a>(
        &self,
        settings: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, ScenarioError> {
        self.0.set(settings).map(Self)
    }

    /// Its `name`, or else its file's stem.
    pub fn name(&self) -> &str {
        self.0.name()
    }

    /// What is risky about its settings. Advice never stops a drill.
    pub fn advice(&self) -> Vec<Advice> {
        rules::advice(&self.0)
    }

    /// The JSON Schema of scenario files, for editors.
    pub fn schema() -> String {
        model::Scenario::schema()
    }
}
