//! From a path's fixes to edits of the user's own files, which leave every other byte alone.
//!
//! A value is changed where it is really set, such as in a variable's default. A new resource is
//! written beside the one that needs it, with the permissions that it takes.

mod blocks;
mod cloudformation;
mod diff;
mod maps;
mod side_effects;
mod terraform;

pub use side_effects::has_side_effects;

use std::collections::BTreeMap;
use std::sync::Arc;

use dlq_drill_core::scenario::TemplateFix;
use dlq_drill_core::time::{DAY, Millis};
use dlq_drill_text::edit::{Edit, applied};
use serde_json::Value as Json;

use crate::files::{File, Origin, is_fetched};
use crate::graph::{Field, Kind, Setting};
use crate::path::Path;
use crate::remark::{DEAD_LETTERS, KEY};
use crate::secret::Hider;
use crate::stack::{Resource, Written};
use crate::unknown::Key;
use crate::value::Value;

/// For how many days a new bucket keeps failed batches, at the least.
const FEWEST_DAYS: u64 = 30;

/// Why a fix has to be made by hand.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ByHand(String);

const BEHIND_ALIAS: &str = "a published version keeps the dead-letter queue that it had, so give the alias a failure destination instead";

fn by_hand<T>(why: &str) -> Result<T, ByHand> {
    Err(ByHand(why.into()))
}

/// One change to a file, before it is laid out as text.
#[derive(Clone, Debug)]
pub struct FileEdit(Step);

#[derive(Clone, Debug)]
enum Step {
    /// A single value gets other text.
    Replace(Origin, String),
    /// A map of YAML or JSON gets an entry, or another value for one.
    Put { map: Value, key: String, value: Json },
    /// A Terraform block gets something.
    Add(Origin, blocks::Addition),
}

impl FileEdit {
    pub fn origin(&self) -> Option<&Origin> {
        match &self.0 {
            Step::Replace(origin, _) | Step::Add(origin, _) => Some(origin),
            Step::Put { map, .. } => map.origin.as_ref(),
        }
    }
}

impl Path {
    /// Whether its function's dead-letter queue would be a failure destination, beside the call of its module.
    pub fn takes_destination_beside_call(&self) -> bool {
        self.consumer().and_then(|it| self.beside_call(&it.resource)).is_some_and(|it| it.is_ok())
    }

    /// None unless `function` is in a module that others share, or that was fetched.
    fn beside_call(&self, function: &Resource) -> Option<Result<Vec<Step>, ByHand>> {
        let call = function
            .call
            .as_ref()
            .filter(|it| it.is_one_of_several || is_fetched(&function.at.file.path))?;
        Some(terraform::beside::failure_destination(self, function, call))
    }

    /// `survive` is the outage that its events are to be kept through.
    pub fn edits(&self, fix: &TemplateFix, survive: Millis) -> Result<Vec<FileEdit>, ByHand> {
        let edge = self.edge();
        let (resource, setting): (&Resource, Option<(&Setting, u64)>) =
            match (fix, edge, self.consumer()) {
                (TemplateFix::Retention(name, seconds), ..) => {
                    let pipeline = self.pipeline();
                    let node = &self.graph.nodes[pipeline.key_of(name).expect("it was declared")];
                    (
                        &node.resource,
                        Some((
                            &node.settings.0[&Field::RetentionS],
                            if node.kind == Kind::Stream { seconds / 3600 } else { *seconds },
                        )),
                    )
                }
                (TemplateFix::MaxAge(seconds), Some(edge), _) => {
                    (&edge.resource, Some((&edge.settings.0[&Field::MaxAgeS], *seconds)))
                }
                (TemplateFix::FunctionQueue, _, Some(function)) => (&function.resource, None),
                (TemplateFix::DeliveryQueue | TemplateFix::FailureBucket, Some(edge), _) => {
                    (&edge.resource, None)
                }
                _ => (&self.source().resource, None),
            };
        let is_shared_block = resource.call.as_ref().is_some_and(|it| it.is_one_of_several)
            || is_fetched(&resource.at.file.path);
        // A value is changed where it is set, unless more than this resource takes it from there.
        let at_its_source = setting.and_then(|(setting, number)| {
            let origin = setting.origin.as_ref()?;
            let is_of_module = is_shared_block && origin.file.folder() == resource.at.file.folder();
            replace(origin, number).filter(|_| !setting.is_shared && !is_of_module)
        });
        let days = (2 * survive).div_ceil(DAY).max(FEWEST_DAYS);
        let beside =
            (*fix == TemplateFix::FunctionQueue).then(|| self.beside_call(resource)).flatten();
        let mut steps = match (&resource.written, at_its_source) {
            _ if let Some(steps) =
                beside.filter(|it| it.is_ok() || is_fetched(&resource.at.file.path)) =>
            {
                steps?
            }
            (Written::Generated(instead), _)
                if !is_fetched(&resource.at.file.path) || setting.is_none() =>
            {
                return by_hand(instead);
            }
            _ if setting
                .and_then(|(it, _)| it.origin.as_ref())
                .is_some_and(|it| !it.is_in_a_file()) =>
            {
                return by_hand("the value comes from `--var` or `vars`");
            }
            (_, Some(step)) => vec![step],
            // A number in its place would cut the variable off.
            _ if setting.is_some_and(|(it, _)| {
                !it.is_shared && it.origin.as_ref().is_some_and(|it| it.text().contains("var."))
            }) =>
            {
                return by_hand("the value is worked out from a variable");
            }
            (Written::Block(_) | Written::Generated(_), None) => {
                terraform::steps(self, fix, resource, days)?
            }
            (_, None) => cloudformation::steps(self, fix, resource, days)?,
        };
        // The queue that a bucket replaces stays, with the pointers that it may hold.
        let replaced =
            self.dead_letter_queues().into_iter().filter(|_| *fix == TemplateFix::FailureBucket);
        steps.extend(replaced.filter_map(|queue| mark(&queue.resource)));
        let changes: Vec<_> = steps.into_iter().map(FileEdit).collect();
        for change in &changes {
            let Some(Origin { file, .. }) = change.origin() else {
                return by_hand("it is put together from several places");
            };
            if file.prefix.is_none()
                || file.name.contains(|letter: char| letter.is_control() || letter == '"')
            {
                return by_hand(
                    "no diff can be made of its file, which is not UTF-8 or has an odd name",
                );
            } else if is_fetched(&file.path) || file.path.iter().any(|part| part == "node_modules")
            {
                return by_hand(
                    "it is set in a module that was fetched; make the change through its inputs",
                );
            }
        }
        Ok(changes)
    }
}

fn mark(queue: &Resource) -> Option<Step> {
    match &queue.written {
        _ if queue.is_marked_for_dead_letters() => None,
        Written::Entry { resources, name } => maps::put(
            resources.entry(name)?,
            &format!("Metadata.{KEY}"),
            DEAD_LETTERS.into(),
            false,
        )
        .ok(),
        Written::Block(block) => Some(Step::Add(
            block.clone(),
            blocks::Addition::Inside(Vec::new(), format!("# {KEY}: {DEAD_LETTERS}")),
        )),
        _ => None,
    }
}

/// Gives the number at `origin` another value. None if that is worked out from others.
fn replace(origin: &Origin, number: u64) -> Option<Step> {
    let text = origin.text();
    if origin.file.name.contains(".tf") && !origin.file.name.ends_with(".json")
        || [".tofu", ".hcl"].iter().any(|it| origin.file.name.ends_with(it))
    {
        let is_constant =
            text == "null" || (!text.is_empty() && !text.contains(char::is_alphabetic));
        return is_constant.then(|| Step::Replace(origin.clone(), number.to_string()));
    }
    // Only the digits go, so that quotes and anchors stay. A variable's fallback is its last number.
    let bare = text.trim_end_matches(['"', '\'', '}', ' ']);
    let start =
        bare.trim_end_matches(|letter: char| letter.is_ascii_digit()).trim_end_matches('-').len();
    let is_part_of_word =
        bare[..start].ends_with(|letter: char| letter.is_alphanumeric() || letter == '_');
    let digits = origin.file.at(origin.span.start + start..origin.span.start + bare.len());
    (start < bare.len() && !is_part_of_word).then(|| Step::Replace(digits, number.to_string()))
}

/// Whether a queue can be named after the resource whose evaluated name is `name`.
fn leaves_room(name: &Value) -> bool {
    let shown = name.spelt().map(|it| crate::unknown::shown(&it));
    let is_plain = |it: &String| {
        it.trim_end_matches(".fifo")
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || "-_…".contains(it))
    };
    !name.is_secret() && shown.filter(is_plain).is_some_and(|it| it.len() <= 60)
}

/// The alarms beside `resource` whose actions a new one could share.
fn alarms_beside<'a>(path: &'a Path, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> {
    let is_beside = |it: &&Resource| {
        it.kind == "CloudWatch::Alarm"
            && it.key.stack == resource.key.stack
            && it.at.file.folder() == resource.at.file.folder()
    };
    path.graph
        .resources
        .iter()
        .map(|it| &**it)
        .filter(is_beside)
        .filter(|it| it.get("AlarmActions").is_given() && !it.get("AlarmActions").is_secret())
}

/// The key of the path's source, for a new bucket to take. Its use can be granted only if the files declare it.
fn key_for_bucket(path: &Path) -> Result<Option<Key>, ByHand> {
    let key = &path.source().key;
    let is_declared =
        |own: &Key| path.graph.resources.iter().any(|it| it.key == *own && it.kind == "KMS::Key");
    match key.referred().into_iter().find(is_declared) {
        None if key.is_given() && !key.spelt().unwrap_or_default().contains("alias/aws/") => {
            by_hand("the bucket should take its source's key, which is not in these files")
        }
        found => Ok(found),
    }
}

/// Files with changes made in them.
#[derive(Default)]
pub struct Patch(Vec<(Arc<File>, Arc<File>)>);

impl Patch {
    /// A change that is asked for twice is made once. Of two that overlap, only the first is.
    pub fn new<'a>(changes: impl IntoIterator<Item = &'a FileEdit>) -> Self {
        let mut by_file = BTreeMap::<_, (Arc<File>, Vec<&Step>)>::new();
        for (change, origin) in
            changes.into_iter().filter_map(|change| Some((change, change.origin()?)))
        {
            by_file
                .entry(&origin.file.name)
                .or_insert_with(|| (origin.file.clone(), Vec::new()))
                .1
                .push(&change.0);
        }
        Self(
            by_file
                .into_values()
                .map(|(file, steps)| (file.clone(), edited(&file, &steps)))
                .collect(),
        )
    }

    /// The files as they would be.
    pub fn files(&self) -> Vec<Arc<File>> {
        self.0.iter().map(|(_, new)| new.clone()).collect()
    }

    /// Each file as it was read, and as it would be.
    pub fn versions(&self) -> &[(Arc<File>, Arc<File>)] {
        &self.0
    }

    /// For `git apply`. None if it would show one of `secrets`.
    pub fn diff(&self, secrets: &Hider) -> Option<String> {
        self.0.iter().map(|(old, new)| diff::of(old, new, secrets)).collect()
    }
}

fn edited(file: &File, steps: &[&Step]) -> Arc<File> {
    let replaced = steps.iter().filter_map(|step| match step {
        Step::Replace(origin, text) => Some(Edit { span: origin.span.clone(), text: text.clone() }),
        _ => None,
    });
    let edits = replaced.chain(maps::edits(steps)).chain(blocks::edits(steps)).collect();
    File::new(file.path.clone(), file.name.clone(), applied(&file.text, edits), file.prefix)
}
