//! From a path's fixes to edits of the user's own files, which leave every other byte alone.
//!
//! A value is changed where it is really set, such as in a variable's default. A new resource is
//! written beside the one that needs it, with the permissions that it takes.

mod blocks;
mod cloudformation;
mod diff;
mod maps;
mod terraform;

use std::collections::BTreeMap;
use std::sync::Arc;

use dlq_drill_core::scenario::TemplateFix;
use dlq_drill_text::edit::{Edit, applied};
use serde_json::Value as Json;

use crate::files::{File, Origin, is_fetched};
use crate::graph::{Field, Kind, Setting};
use crate::path::Path;
use crate::secret::Hider;
use crate::stack::{MARK, Resource, Written};
use crate::value::Value;

/// Why a fix has to be made by hand.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ByHand(String);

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
    fn origin(&self) -> Option<&Origin> {
        match &self.0 {
            Step::Replace(origin, _) | Step::Add(origin, _) => Some(origin),
            Step::Put { map, .. } => map.origin.as_ref(),
        }
    }
}

impl Path {
    pub fn edits(&self, fix: &TemplateFix) -> Result<Vec<FileEdit>, ByHand> {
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
        let written =
            setting.and_then(|(setting, number)| Some((setting.origin.as_ref()?, number)));
        let mut steps = match (&resource.written, written) {
            (Written::Generated(instead), _)
                if written.is_none() || !is_fetched(&resource.at.file.path) =>
            {
                return by_hand(instead);
            }
            (_, Some((origin, _))) if !origin.is_in_a_file() => {
                return by_hand("the value comes from `--var`");
            }
            _ if setting.is_some_and(|(setting, _)| setting.is_shared) => {
                return by_hand("its value sets other properties too");
            }
            (_, Some((origin, number))) => vec![replace(origin, number)?],
            (Written::Block(block), None) => terraform::steps(self, fix, resource, block)?,
            (_, None) => cloudformation::steps(self, fix, resource)?,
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
            &format!("Metadata.{}", MARK[0]),
            MARK[1].into(),
            false,
        )
        .ok(),
        Written::Block(block) => Some(Step::Add(
            block.clone(),
            blocks::Addition::Inside(Vec::new(), format!("# {}", MARK.join(": "))),
        )),
        _ => None,
    }
}

fn replace(origin: &Origin, number: u64) -> Result<Step, ByHand> {
    let text = origin.text();
    if origin.file.name.contains(".tf") && !origin.file.name.ends_with(".json")
        || origin.file.name.ends_with(".tofu")
    {
        let is_constant =
            text == "null" || (!text.is_empty() && !text.contains(char::is_alphabetic));
        return if is_constant {
            Ok(Step::Replace(origin.clone(), number.to_string()))
        } else {
            by_hand("the value is worked out by an expression")
        };
    }
    // Only the digits go, so that quotes and anchors stay. A variable's fallback is its last number.
    let bare = text.trim_end_matches(['"', '\'', '}', ' ']);
    let start =
        bare.trim_end_matches(|letter: char| letter.is_ascii_digit()).trim_end_matches('-').len();
    if start == bare.len()
        || bare[..start].ends_with(|letter: char| letter.is_alphanumeric() || letter == '_')
    {
        return by_hand("the value is worked out by an expression");
    }
    Ok(Step::Replace(
        origin.file.at(origin.span.start + start..origin.span.start + bare.len()),
        number.to_string(),
    ))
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
