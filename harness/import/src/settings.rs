//! `dlq-drill.yaml`, in which a team says once what would otherwise be flags.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use chrono::NaiveDate;
use dlq_drill_core::scenario::ScenarioError;
use dlq_drill_core::time::{DAY, Millis, SECOND};
use dlq_drill_core::units::{Span, UnitError};
use dlq_drill_text::problem::{Mark, Position, Problem, Source};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::code_entry::CodeEntry;
use crate::files::Repository;

pub const FILE: &str = "dlq-drill.yaml";

/// What a team says of its repository for `dlq-drill scan`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The outage that every path must keep its events through. 3d by default.
    #[schemars(with = "Option<Span>")]
    pub survive: Option<Outage>,
    /// The one environment to scan, like `prod`.
    pub env: Option<String>,
    /// Values for parameters and variables, as `--var` gives them.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub vars: BTreeMap<String, String>,
    /// The files and folders, from this file's own, in which no stack is looked for.
    pub exclude: Vec<String>,
    /// The keys, roles and policies outside the files that are known to be right.
    pub trust: Vec<String>,
    /// The findings that are known, and do not change the status.
    pub accept: Vec<Acceptance>,
    /// For `scan --code`, by the name of a function or of a worker's queue: what could not be found out, as keys of a scenario.
    #[serde(rename = "code")]
    #[schemars(with = "BTreeMap<String, Option<serde_json::Map<String, serde_json::Value>>>")]
    _code_as_written: BTreeMap<String, serde::de::IgnoredAny>,
    #[serde(skip)]
    pub code: Vec<(String, CodeEntry)>,
    /// The folder that the file is in.
    #[serde(skip)]
    pub folder: PathBuf,
    /// The file, as reports name it.
    #[serde(skip)]
    pub name: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    /// A path as a scan prints it, like `Nightly -> Report`; or a resource or a file that was not judged.
    pub path: String,
    /// Why it does not matter.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// The last day on which it is accepted, like 2027-06-01.
    #[schemars(with = "Option<String>")]
    pub until: Option<Day>,
    #[serde(skip)]
    pub line: usize,
}

// Each error below is what is wrong and then, on a new line, what to write.

/// The length of an outage that a scan can drill.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Outage(pub Millis);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Day(pub NaiveDate);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Reason(pub String);

impl FromStr for Outage {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let Span(length) = text.trim().parse().map_err(|error: UnitError| error.to_string())?;
        let is_drilled = (SECOND..=365 * DAY).contains(&length);
        is_drilled
            .then_some(Self(length))
            .ok_or("no such outage is drilled\ngive a length from 1s to 365d".into())
    }
}

impl FromStr for Day {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let day = text.trim().parse().ok().filter(|_| text.trim().len() == 10);
        day.map(Self).ok_or(format!("`{text}` is not a day\nwrite it like 2027-06-01"))
    }
}

impl TryFrom<String> for Outage {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl TryFrom<String> for Day {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl TryFrom<String> for Reason {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        let is_given = !text.trim().is_empty();
        is_given.then_some(Self(text)).ok_or("the reason is empty\nsay why this does not matter")
    }
}

impl Settings {
    /// The JSON Schema of the file, for editors.
    pub fn schema() -> String {
        let generator = schemars::generate::SchemaSettings::draft07().into_generator();
        format!("{:#}\n", generator.into_root_schema_for::<Self>().as_value())
    }

    /// Those of the nearest such file at or above `path` in its repository, or else none.
    pub(crate) fn read(path: &Path, repository: &Repository) -> Result<Self, ScenarioError> {
        let candidates = repository
            .upwards(path)
            .flat_map(|it| [FILE, "dlq-drill.yml"].map(|name| it.join(name)));
        let Some(found) = candidates.into_iter().find(|it| it.exists()) else {
            return Ok(Self::default());
        };
        let name = repository.name_of(&found);
        let refusal = |text: &str, problem| {
            ScenarioError::of(Source { name: name.clone(), text: text.into() }, problem)
        };
        let file = repository.read(&found).map_err(|error| {
            let broken = error.into_broken(&name);
            let mark = Mark::point(0, Position { line: broken.line, ..Position::FIRST });
            refusal("", Problem::new(mark, broken.cause, "mend the file, or take it away"))
        })?;
        let text = dlq_drill_text::file::with_newlines(&file.text);
        let root =
            dlq_drill_text::parse::strict(&text, 0).map_err(|problem| refusal(&text, problem))?;
        let mut settings = Self::deserialize(&root).map_err(|problem| refusal(&text, problem))?;
        for (index, acceptance) in settings.accept.iter_mut().enumerate() {
            acceptance.line = root.items("accept").get(index).map_or(1, |it| it.mark.start.line);
        }
        for (name, entry) in root.items("code").iter().flat_map(|it| it.pairs()) {
            let entry = CodeEntry::read(entry).map_err(|problem| refusal(&text, problem))?;
            settings.code.push((name.text.clone(), entry));
        }
        Ok(Self { folder: found.parent().unwrap_or(path).into(), name, ..settings })
    }

    /// Each entry of `exclude`, with the path that it means.
    pub(crate) fn excluded(&self) -> impl Iterator<Item = (&String, PathBuf)> {
        let folder = |name: &str| name.trim_start_matches('/').trim_end_matches('*').to_string();
        self.exclude.iter().map(move |name| (name, self.folder.join(folder(name))))
    }
}
