//! A scenario taken apart, so that a search can put it together with other events and faults.

use std::path::PathBuf;

use super::validate::Purpose;
use super::{Scenario, ScenarioError, World, source};
use crate::yaml;
use crate::yaml::{Node, Value};

/// What a variant has of its own, and so does not take from the file.
const REPLACED: [&str; 8] =
    ["name", "description", "seed", "world", "workdir", "search", "events", "faults"];

/// All but the events and the faults is text that means the same in any folder.
pub struct Outline {
    head: String,
    /// The pipeline and the bounds.
    pub body: String,
    /// The keys of each entry of `events`, and their values as YAML.
    pub events: Vec<Vec<(String, String)>>,
    /// Each fault as YAML.
    pub faults: Vec<String>,
    /// Where a variant will be saved.
    path: Option<PathBuf>,
}

impl Scenario {
    #[doc(hidden)]
    pub fn outline(&self, name: &str, path: Option<PathBuf>) -> Outline {
        let spec = &self.spec;
        let mut head =
            format!("# A search by \"dlq-drill\" found this.\nname: {}\n", yaml::scalar(name));
        if spec.seed != 1 {
            head += &format!("seed: {}\n", spec.seed);
        }
        if spec.world != World::Embedded {
            head += &format!("world: {}\n", spec.world);
        }
        if spec.has_processes() {
            head += &format!("workdir: {}\n", yaml::scalar(&self.workdir().to_string_lossy()));
        }
        let kept = self.tree.pairs().iter().filter(|(key, _)| !REPLACED.contains(&&*key.text));
        let body = Node { mark: self.tree.mark, value: Value::Map(kept.cloned().collect()) };
        let pairs = |entry: &Node| {
            entry.pairs().iter().map(|(key, value)| (key.text.clone(), value.flow())).collect()
        };
        let fault = |entry: &Node| {
            entry.pairs().iter().map(|(kind, it)| format!("{}: {}", kind.text, it.flow())).collect()
        };
        Outline {
            head,
            body: body.block(0),
            events: self.tree.items("events").iter().map(pairs).collect(),
            faults: self.tree.items("faults").iter().map(fault).collect(),
            path,
        }
    }
}

impl Outline {
    /// The scenario with these entries of `events` and `faults`, read from its own text so that
    /// what runs is exactly what can be saved.
    pub fn variant(&self, events: &[String], faults: &[String]) -> Result<Scenario, ScenarioError> {
        let list = |key: &str, entries: &[String]| match entries {
            [] => String::new(),
            [only] if key == "events" => format!("{key}: {only}\n"),
            _ => entries.iter().fold(format!("{key}:\n"), |text, it| text + "  - " + it + "\n"),
        };
        let Self { head, body, path, .. } = self;
        let text = format!("{head}{}{body}{}", list("events", events), list("faults", faults));
        Scenario::read(path.clone(), vec![source("scenario", text.as_bytes())?], Purpose::Drill)
    }
}
