//! A scenario taken apart, so that a search can put it together with other events and faults.
//!
//! A variant is made as text and read like any file, and is never built as a value. That costs a
//! few percent of a run, and guarantees that a saved counterexample is exactly what failed. The
//! parts that all variants share are written once.

use std::path::{Path, PathBuf};

use super::validate::Purpose;
use super::{Scenario, ScenarioError, World, source};
use crate::yaml::Node;
use crate::yaml::write::{Mapping, Yaml, scalar, section};

/// What a variant has of its own, and so does not take from the file.
const REPLACED: [&str; 8] =
    ["name", "description", "seed", "world", "workdir", "search", "events", "faults"];

/// All but the events and the faults is text that is written once.
pub struct Outline {
    /// The name, and the settings that may have come from the command line.
    head: String,
    /// The pipeline and the bounds.
    pub body: String,
    /// The keys of each entry of `events`, as they were written.
    pub events: Vec<Mapping>,
    /// Each fault, as a map from its kind to its keys.
    pub faults: Vec<Yaml>,
    /// Where a variant will be saved.
    path: Option<PathBuf>,
}

impl Scenario {
    /// Takes the scenario apart for variants that are called `name` and will be saved at `path`.
    pub fn outline(&self, name: &str, path: Option<PathBuf>) -> Outline {
        // A path as the variant must write it, from where it will lie.
        let home = path.as_deref().and_then(Path::parent).unwrap_or("".as_ref());
        let home = Path::new(".").join(home).canonicalize().ok();
        let from_home = |path: PathBuf| {
            let relative = home.as_ref().and_then(|home| pathdiff::diff_paths(&path, home));
            relative
                .map_or(
                    path,
                    |relative| if relative == Path::new("") { ".".into() } else { relative },
                )
                .to_string_lossy()
                .into_owned()
        };
        let spec = &self.spec;
        let mut head = section("name", &scalar(name));
        if spec.seed != 1 {
            head += &section("seed", &spec.seed.into());
        }
        if spec.world != World::Embedded {
            head += &section("world", &scalar(&spec.world.to_string()));
        }
        if spec.has_processes() || spec.uses_own_server() {
            head += &section("workdir", &scalar(&from_home(self.workdir())));
        }
        let with_samples_found = |mut keys: Mapping| {
            if let Some(Yaml::String(file)) = keys.get_mut("samples") {
                let folder = self.path().and_then(Path::parent).unwrap_or("".as_ref());
                let path = folder.join(&*file);
                *file = from_home(path.canonicalize().unwrap_or(path));
            }
            keys
        };
        let kept = self.tree.root.pairs().iter().filter(|(key, _)| !REPLACED.contains(&&*key.text));
        Outline {
            head,
            body: kept.map(|(key, value)| section(&key.text, &value.to_yaml())).collect(),
            events: self
                .tree
                .root
                .items("events")
                .iter()
                .map(Node::to_mapping)
                .map(with_samples_found)
                .collect(),
            faults: self.tree.root.items("faults").iter().map(Node::to_yaml).collect(),
            path,
        }
    }

    /// Its text for a file at `path`, from whose folder it then names its programs and its samples.
    pub fn text_at(&self, path: PathBuf) -> String {
        let outline = self.outline(self.name(), Some(path));
        outline
            .text(outline.events.iter().cloned().map(Into::into).collect(), outline.faults.clone())
    }
}

impl Outline {
    /// The scenario with these entries of `events` and `faults`, read from its own text so that
    /// what runs is exactly what can be saved.
    pub fn variant(&self, events: Vec<Yaml>, faults: Vec<Yaml>) -> Result<Scenario, ScenarioError> {
        let text =
            format!("# A search by \"dlq-drill\" found this.\n{}", self.text(events, faults));
        Scenario::read(
            self.path.clone(),
            vec![source("scenario", text.as_bytes())?],
            Purpose::Drill,
        )
    }

    fn text(&self, events: Vec<Yaml>, faults: Vec<Yaml>) -> String {
        let list = |key: &str, entries: Vec<Yaml>| match &entries[..] {
            [] => String::new(),
            [only] if key == "events" => section(key, only),
            _ => section(key, &Yaml::Sequence(entries)),
        };
        let Self { head, body, .. } = self;
        format!("{head}{}{body}{}", list("events", events), list("faults", faults))
    }
}
