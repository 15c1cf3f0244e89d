//! Reading a scenario: text, then a tree, then typed values, then checks of their meaning.
//!
//! Each stage has its own kind of mistake. `yaml` parses the text, and applies any `--set` to the
//! tree. Serde turns the tree into a [`spec::Spec`], and stops at the first unknown key or bad
//! unit. `validate` then reports together all that is well formed and still wrong.
//!
//! A [`Scenario`] exists only once all three have passed, so the rest of the drill can look a name
//! up without expecting failure. It keeps its text and its tree, to point at a line in advice and
//! to be read again with other settings.

pub mod command;
mod compile;
mod derived;
mod estimate;
mod host;
mod lack;
mod outline;
mod place;
pub mod plausible;
pub mod samples;
mod schedule;
mod sinks;
mod sources;
pub mod spec;
pub mod template;
mod template_fix;
pub mod tree;

mod upgrade;
mod validate;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use annotate_snippets::{Level, Renderer};
use dlq_drill_text::file::{decode, read_past, with_newlines};
use serde::Deserialize;

pub use crate::yaml::problem::ScenarioError;
pub use compile::{Declared, Forwarding};
pub use derived::Trigger;
pub use host::{Host, NotAHost};
pub use lack::Lack;
pub use outline::Outline;
pub use spec::kinds;

pub use spec::World;
pub use template_fix::TemplateFix;

use crate::yaml;
use crate::yaml::problem::{Mark, Position, Problem, Source};
use spec::Spec;
use tree::{Location, Tree};
use validate::Purpose;

/// Far more than any scenario needs, and little enough to read a wrong file by mistake.
const MAX_FILE_BYTES: usize = 1 << 20;

/// A scenario that has been read and checked.
#[derive(Clone, Debug)]
pub struct Scenario {
    pub spec: Arc<Spec>,
    name: String,
    path: Option<PathBuf>,
    /// The file, and then each setting made on top of it.
    sources: Vec<Source>,
    /// With the settings applied.
    pub tree: Tree,
}

impl Scenario {
    /// Reads the scenario in a file.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ScenarioError> {
        Self::load(path.as_ref(), &[])
    }

    /// Reads a scenario from text.
    pub fn from_yaml(text: &str) -> Result<Self, ScenarioError> {
        Self::read(None, vec![source("scenario", text.as_bytes())?], Purpose::Drill)
    }

    /// Reads a scenario from text, as if that were the file at `path`.
    pub fn from_yaml_at(text: &str, path: PathBuf) -> Result<Self, ScenarioError> {
        Self::read(Some(path), vec![source("scenario", text.as_bytes())?], Purpose::Drill)
    }

    /// Types and checks a pipeline that was built from a template.
    pub fn from_tree(tree: Tree) -> Result<Self, ScenarioError> {
        let sources = vec![Source { name: "scenario".into(), text: String::new() }];
        Self::typed(None, sources, tree, 1, Purpose::Drill)
    }

    /// The same scenario with values changed, each written like `faults.0.outage.for=2h`.
    pub fn set<'a>(
        &self,
        settings: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, ScenarioError> {
        self.with_sources(settings.into_iter().map(setting))
    }

    fn with_sources(&self, more: impl Iterator<Item = Source>) -> Result<Self, ScenarioError> {
        let sources = self.sources.iter().cloned().chain(more).collect();
        let tree = self.tree.clone();
        Self::typed(self.path.clone(), sources, tree, self.sources.len(), Purpose::Drill)
    }

    /// It with each unknown setting at each end: first all at their kindest, and last at their harshest.
    pub fn variants(&self) -> Result<Vec<Self>, ScenarioError> {
        let unknowns: Vec<_> = self.tree.unknowns().collect();
        let variant = |harsh: usize| {
            self.with_sources(unknowns.iter().enumerate().map(|(index, (path, unknown))| {
                setting(&format!("{}={}", path.replace('/', "."), unknown.ends[harsh >> index & 1]))
            }))
        };
        (0..1 << unknowns.len()).map(variant).collect()
    }

    /// Its `name`, or else its file's stem.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The line that `path` is written on, or else that of the nearest key above it.
    pub fn location(&self, path: &str) -> Location {
        self.tree.written_at(path).cloned().unwrap_or_else(|| {
            let mark = self.tree.root.locate(path);
            Location { file: self.sources[mark.source].name.clone(), line: mark.start.line }
        })
    }

    /// Advice about `path` for a terminal, with its line quoted.
    pub fn quote_advice(&self, path: &str, reason: &str, fix: &str) -> String {
        let (level, renderer) = (Level::WARNING.with_name("advice"), Renderer::styled());
        Problem::new(self.tree.root.locate(path), reason, fix).render(
            &self.sources,
            level,
            &renderer,
        )
    }

    /// What a sentence calls the place or the relay `name`, which is declared at `path`: the title of a
    /// template's resource, or else that name.
    pub fn title(&self, path: &str, name: &str) -> String {
        self.tree.identity(path).map_or_else(|| format!("`{name}`"), |it| it.title.clone())
    }

    /// The JSON Schema of scenario files, for editors.
    pub fn schema() -> String {
        let generator = schemars::generate::SchemaSettings::draft07().into_generator();
        format!("{:#}\n", generator.into_root_schema_for::<Spec>().as_value())
    }

    /// Reads a file with `settings` made before anything is checked.
    pub fn load(path: &Path, settings: &[String]) -> Result<Self, ScenarioError> {
        let sources = [file(path)?].into_iter().chain(settings.iter().map(|text| setting(text)));
        Self::read(Some(path.into()), sources.collect(), Purpose::Drill)
    }

    /// Reads a file that need have only queues and faults; with no file, nothing at all.
    pub fn load_to_serve(path: Option<&Path>) -> Result<Self, ScenarioError> {
        let source = path.map_or_else(|| source("scenario", b"{}"), file)?;
        Self::read(path.map(Into::into), vec![source], Purpose::Serve)
    }

    /// [`Scenario::set`] for `--vary`. A seed or a world that was put in since the reading stays.
    pub fn vary(&self, setting: String) -> Result<Self, ScenarioError> {
        let varied = Source { name: "--vary".into(), text: setting };
        let mut scenario = self.with_sources([varied].into_iter())?;
        let spec = Arc::make_mut(&mut scenario.spec);
        spec.seed = self.spec.seed;
        spec.world = self.spec.world;
        Ok(scenario)
    }

    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The folder in which its processes start.
    pub fn workdir(&self) -> PathBuf {
        let folder = self.path().and_then(Path::parent).unwrap_or(Path::new(""));
        let folder = Path::new(".").join(folder).join(self.spec.workdir.as_deref().unwrap_or(""));
        folder.canonicalize().unwrap_or(folder)
    }

    /// The file as it was read, without the settings made on top of it.
    pub fn text(&self) -> &str {
        &self.sources[0].text
    }

    /// The file's text with `settings` written into it. None if that cannot be done faithfully.
    pub fn text_with(&self, settings: &[String]) -> Option<String> {
        settings
            .iter()
            .try_fold(self.text().to_string(), |text, setting| yaml::edited(&text, setting))
    }

    /// Whether its settings are those of `other`, however they are written.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let pipeline = |spec: &Spec| {
            format!(
                "{:?}",
                (
                    &spec.producer,
                    &spec.queues,
                    &spec.streams,
                    &spec.relay,
                    &spec.redrive,
                    &spec.alarms,
                    &spec.topics,
                    &spec.event_buses,
                    &spec.buckets
                )
            )
        };
        pipeline(&self.spec) == pipeline(&other.spec)
    }

    /// Each `PATH=VALUE` made on top of the file, in order.
    pub fn settings(&self) -> impl Iterator<Item = &str> {
        self.sources[1..].iter().map(|source| source.text.as_str())
    }

    /// Whether `world` was written, and not left to its default.
    pub fn names_a_world(&self) -> bool {
        self.tree.root.has("world")
    }

    /// Parses the first of `sources`, and makes the others on top of it.
    fn read(
        path: Option<PathBuf>,
        sources: Vec<Source>,
        purpose: Purpose,
    ) -> Result<Self, ScenarioError> {
        let problem = match yaml::parse(&sources[0].text, 0) {
            Ok(root) if !matches!(root.value, yaml::Value::Empty) => {
                return Self::typed(path, sources, root.into(), 1, purpose);
            }
            Ok(_) => {
                let help = "`dlq-drill init` writes a scenario to start from";
                Problem::unplaced("the file holds no scenario", help)
            }
            Err(problem) => problem,
        };
        Err(ScenarioError { sources, problems: vec![problem] })
    }

    /// The one way to a scenario, whatever it is made from. `tree` has so many of the `sources` `applied`.
    fn typed(
        path: Option<PathBuf>,
        sources: Vec<Source>,
        mut tree: Tree,
        applied: usize,
        purpose: Purpose,
    ) -> Result<Self, ScenarioError> {
        let mut settings = sources.iter().enumerate().skip(applied);
        let made = settings.try_for_each(|(number, setting)| tree.apply(&setting.text, number));
        upgrade::upgrade(&mut tree.root);
        let mut spec = match made.and_then(|()| Spec::deserialize(&tree.root)) {
            Ok(spec) => spec,
            Err(problem) => return Err(ScenarioError { sources, problems: vec![problem] }),
        };
        spec.settle_bus();
        spec.relay.iter_mut().for_each(spec::Relay::settle_handler);
        spec.redrive.iter_mut().for_each(spec::Redrive::settle_handler);
        spec.relay.iter_mut().for_each(spec::Relay::settle_pipe);
        let folder = path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let mut problems = samples::load(&mut spec, &tree.root, folder);
        if problems.is_empty() {
            problems = validate::problems(&spec, &tree.root, purpose);
        }
        if !problems.is_empty() {
            return Err(ScenarioError { sources, problems });
        }
        let stem =
            path.as_deref().and_then(Path::file_stem).map(|stem| stem.to_string_lossy().into());
        let name = spec.name.clone().or(stem).unwrap_or_else(|| "scenario".into());
        Ok(Self { spec: Arc::new(spec), name, path, sources, tree })
    }
}

fn setting(text: &str) -> Source {
    Source { name: "--set".into(), text: text.into() }
}

/// An error from before there is a tree.
fn refusal(name: &str, text: &str, problem: Problem) -> ScenarioError {
    ScenarioError {
        sources: vec![Source { name: name.into(), text: text.into() }],
        problems: vec![problem],
    }
}

fn file(path: &Path) -> Result<Source, ScenarioError> {
    let name = path.display().to_string();
    let bytes = read_past(path, MAX_FILE_BYTES).map_err(|error| {
        let message = format!("cannot read the file: {error}");
        refusal(&name, "", Problem::unplaced(message, "check its path and permissions"))
    })?;
    source(&name, &bytes)
}

fn source(name: &str, bytes: &[u8]) -> Result<Source, ScenarioError> {
    if bytes.len() > MAX_FILE_BYTES {
        let help = "to make large events, set `events.size` instead of writing them out";
        return Err(refusal(name, "", Problem::unplaced("the file is larger than 1 MiB", help)));
    }
    let decoded = decode(bytes);
    let text = with_newlines(&decoded.text);
    if let Some(offset) = decoded.first_bad {
        let mark = Mark::point(0, Position::FIRST.after(&decoded.text[..offset]));
        let problem = Problem::new(mark, "this is not UTF-8 text", "save the file as UTF-8");
        return Err(refusal(name, &text, problem));
    }
    Ok(Source { name: name.into(), text })
}
