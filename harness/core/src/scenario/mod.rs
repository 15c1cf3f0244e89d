//! Reading a scenario: text, then a tree, then typed values, then checks of their meaning.
//!
//! Each stage has its own kind of mistake. `yaml` parses the text, and applies any `--set` to the
//! tree. Serde turns the tree into a [`spec::Spec`], and stops at the first unknown key or bad
//! unit. `validate` then reports together all that is well formed and still wrong.
//!
//! A [`Scenario`] exists only once all three have passed, so the rest of the drill can look a name
//! up without expecting failure. It keeps its text and its tree, to point at a line in advice and
//! to be read again with other settings.

mod advice;
pub mod command;
mod compile;
mod derived;
mod estimate;
mod host;
mod outline;
mod place;

pub mod samples;
mod schedule;
mod sinks;
pub mod spec;
pub mod template;

mod validate;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Deserialize;

pub use crate::yaml::problem::ScenarioError;
pub use advice::Advice;
pub use compile::{Declared, Forwarding};
pub use derived::Trigger;
pub use host::{Host, NotAHost};
pub use outline::Outline;
pub use spec::kinds;

pub use spec::World;

use crate::yaml;
use crate::yaml::problem::{Mark, Position, Problem, Source};
use spec::Spec;
use validate::Purpose;

/// Far more than any scenario needs, and little enough to read a wrong file by mistake.
const MAX_FILE_BYTES: usize = 1 << 20;

/// A scenario that has been read and checked.
#[derive(Clone, Debug)]
pub struct Scenario {
    #[doc(hidden)]
    pub spec: Arc<Spec>,
    name: String,
    path: Option<PathBuf>,
    /// The file, and then each setting made on top of it.
    sources: Vec<Source>,
    /// With the settings applied.
    tree: yaml::Node,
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

    /// The same scenario with values changed, each written like `faults.0.outage.for=2h`.
    pub fn set<'a>(
        &self,
        settings: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, ScenarioError> {
        let sources = self.sources.iter().cloned().chain(settings.into_iter().map(setting));
        Self::read(self.path.clone(), sources.collect(), Purpose::Drill)
    }

    /// Its `name`, or else its file's stem.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What is risky about its settings. Advice never stops a drill.
    pub fn advice(&self) -> Vec<Advice> {
        advice::advise(&self.spec, &self.tree, &self.sources)
    }

    /// The JSON Schema of scenario files, for editors.
    pub fn schema() -> String {
        let generator = schemars::generate::SchemaSettings::draft07().into_generator();
        format!("{:#}\n", generator.into_root_schema_for::<Spec>().as_value())
    }

    /// Reads a file with `settings` made before anything is checked.
    #[doc(hidden)]
    pub fn load(path: &Path, settings: &[String]) -> Result<Self, ScenarioError> {
        let sources = [file(path)?].into_iter().chain(settings.iter().map(|text| setting(text)));
        Self::read(Some(path.into()), sources.collect(), Purpose::Drill)
    }

    /// Reads a file that need have only queues and faults; with no file, nothing at all.
    #[doc(hidden)]
    pub fn load_to_serve(path: Option<&Path>) -> Result<Self, ScenarioError> {
        let source = path.map_or_else(|| source("scenario", b"{}"), file)?;
        Self::read(path.map(Into::into), vec![source], Purpose::Serve)
    }

    /// [`Scenario::set`] for `--vary`. A seed or a world that was put in since the reading stays.
    #[doc(hidden)]
    pub fn vary(&self, setting: String) -> Result<Self, ScenarioError> {
        let varied = Source { name: "--vary".into(), text: setting };
        let sources = self.sources.iter().cloned().chain([varied]).collect();
        let mut scenario = Self::read(self.path.clone(), sources, Purpose::Drill)?;
        let spec = Arc::make_mut(&mut scenario.spec);
        spec.seed = self.spec.seed;
        spec.world = self.spec.world;
        Ok(scenario)
    }

    #[doc(hidden)]
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The folder in which its processes start.
    #[doc(hidden)]
    pub fn workdir(&self) -> PathBuf {
        let folder = self.path().and_then(Path::parent).unwrap_or(Path::new(""));
        let folder = Path::new(".").join(folder).join(self.spec.workdir.as_deref().unwrap_or(""));
        folder.canonicalize().unwrap_or(folder)
    }

    /// The file as it was read, without the settings made on top of it.
    #[doc(hidden)]
    pub fn text(&self) -> &str {
        &self.sources[0].text
    }

    /// The file's text with `settings` written into it. None if that cannot be done faithfully.
    #[doc(hidden)]
    pub fn text_with(&self, settings: &[String]) -> Option<String> {
        settings
            .iter()
            .try_fold(self.text().to_string(), |text, setting| yaml::edited(&text, setting))
    }

    /// Whether its settings are those of `other`, however they are written.
    #[doc(hidden)]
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
    #[doc(hidden)]
    pub fn settings(&self) -> impl Iterator<Item = &str> {
        self.sources[1..].iter().map(|source| source.text.as_str())
    }

    /// Whether `world` was written, and not left to its default.
    #[doc(hidden)]
    pub fn names_a_world(&self) -> bool {
        self.tree.has("world")
    }

    /// The one way to a scenario, whatever it is read from.
    fn read(
        path: Option<PathBuf>,
        sources: Vec<Source>,
        purpose: Purpose,
    ) -> Result<Self, ScenarioError> {
        let typed = || {
            let mut tree = yaml::parse(&sources[0].text, 0)?;
            if matches!(tree.value, yaml::Value::Empty) {
                let help = "`dlq-drill init` writes a scenario to start from";
                return Err(Problem::unplaced("the file holds no scenario", help));
            }
            for (number, setting) in sources.iter().enumerate().skip(1) {
                yaml::apply(&mut tree, &setting.text, number)?;
            }
            Ok((Spec::deserialize(&tree)?, tree))
        };
        let (mut spec, tree) = match typed() {
            Ok(read) => read,
            Err(problem) => return Err(ScenarioError { sources, problems: vec![problem] }),
        };
        spec.settle_bus();
        spec.relay.iter_mut().for_each(spec::Relay::settle_handler);
        spec.relay.iter_mut().for_each(spec::Relay::settle_pipe);
        let folder = path.as_deref().and_then(Path::parent).unwrap_or(Path::new(""));
        let mut problems = samples::load(&mut spec, &tree, folder);
        if problems.is_empty() {
            problems = validate::problems(&spec, &tree, purpose);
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

/// Reads one byte past the limit at most, since the path may name something endless.
fn file(path: &Path) -> Result<Source, ScenarioError> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| {
        refusal(
            &name,
            "",
            Problem::unplaced(
                format!("cannot read the file: {error}"),
                "check its path and permissions",
            ),
        )
    })?;
    source(&name, &bytes)
}

/// Decodes a file as editors save it: with a byte order mark, as UTF-16, or with any line ending.
fn source(name: &str, bytes: &[u8]) -> Result<Source, ScenarioError> {
    if bytes.len() > MAX_FILE_BYTES {
        let help = "to make large events, set `events.size` instead of writing them out";
        return Err(refusal(name, "", Problem::unplaced("the file is larger than 1 MiB", help)));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // The parser would take a NUL for the end of the file, and drop the rest without a word.
    let is_bad =
        |letter: char| letter == '\0' || (malformed && letter == char::REPLACEMENT_CHARACTER);
    let bad = text.lines().zip(1..).find_map(|(line, number)| {
        Some(Position { line: number, column: line.chars().position(is_bad)? })
    });
    if let Some(start) = bad {
        let mark = Mark { source: 0, start, end: start };
        return Err(refusal(
            name,
            &text,
            Problem::new(mark, "this is not UTF-8 text", "save the file as UTF-8"),
        ));
    }
    Ok(Source { name: name.into(), text })
}
