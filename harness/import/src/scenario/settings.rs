//! A resource's settings as keys of a scenario, each with the line that it was written on.
//!
//! A setting that the files do not settle gets the kindest value that AWS allows, and is marked as
//! unknown. A path is drilled at both ends of each such range, and has a verdict only if they all agree.

use dlq_drill_core::scenario::tree::{Annotation, Identity, Location, OpenValue, Tree, word};
use dlq_drill_core::time::spell;

use crate::files::Origin;
use crate::graph::{Edge, Field, Kind, Node, Settings, State};

/// Keys of a scenario, each with the setting that it is made from.
pub(super) type Keys<'a> = &'a [(&'a str, Field)];

/// Whose settings they are.
pub(super) struct Owner<'a> {
    pub settings: &'a Settings,
    pub title: &'a str,
    pub is_of_stream: bool,
    /// False if no value of these settings could change an event's fate.
    pub matters: bool,
}

impl<'a> From<&'a Node> for Owner<'a> {
    fn from(node: &'a Node) -> Self {
        let is_of_stream = node.kind == Kind::Stream;
        Self { settings: &node.settings, title: node.title(), is_of_stream, matters: true }
    }
}

impl<'a> From<&'a Edge> for Owner<'a> {
    fn from(edge: &'a Edge) -> Self {
        let title = &edge.resource.key.id;
        Self { settings: &edge.settings, title, is_of_stream: false, matters: true }
    }
}

impl From<&Origin> for Annotation {
    fn from(origin: &Origin) -> Self {
        let location = Location { file: origin.file.name.clone(), line: origin.line() };
        let written_at = origin.is_in_a_file().then_some(location);
        Self { comment: origin.to_string(), written_at, ..Self::default() }
    }
}

impl From<&Node> for Annotation {
    fn from(node: &Node) -> Self {
        let identity = Some(Identity { id: node.id.clone(), title: node.title().into() });
        Self { identity, ..(&node.resource.at).into() }
    }
}

/// The annotation of what is written at `origin`, with a `remark` after its line.
pub(super) fn remarked(origin: &Origin, remark: Option<&str>) -> Annotation {
    let mut annotation = Annotation::from(origin);
    annotation.comment.extend(remark.into_iter().flat_map(|remark| ["; ", remark]));
    annotation
}

/// The kindest value that AWS allows, the harshest, and whether the figures turn on it. None for a
/// setting that decides no fate while a stand-in plays the consumer.
fn range(field: Field, is_of_stream: bool) -> Option<([&'static str; 2], bool)> {
    Some(match field {
        Field::RetentionS if is_of_stream => (["365d", "1d"], true),
        Field::RetentionS => (["14d", "1m"], true),
        Field::VisibilityS => (["12h", "1s"], true),
        Field::MaxReceives => (["1000", "1"], true),
        Field::MaxRetries => ([if is_of_stream { "unlimited" } else { "185" }, "0"], true),
        Field::MaxAgeS => ([if is_of_stream { "none" } else { "1d" }, "1m"], true),
        Field::AsyncMaxRetries => (["2", "0"], true),
        Field::AsyncMaxAgeS => (["6h", "1m"], true),
        Field::DelayS => (["0s", "15m"], false),
        Field::Batch => (["1", "10"], false),
        Field::ReportItemFailures | Field::Bisect => (["true", "false"], false),
        _ => return None,
    })
}

/// Puts each of `keys` that has a value into `tree`.
pub(super) fn put<'a>(tree: &mut Tree, owner: impl Into<Owner<'a>>, keys: Keys) {
    let owner = owner.into();
    for (key, field) in keys {
        if let Some((value, annotation)) = owner.setting(*field) {
            tree.put(key, value, annotation);
        }
    }
}

impl Owner<'_> {
    fn setting(&self, field: Field) -> Option<(Tree, Annotation)> {
        let setting = self.settings.0.get(&field)?;
        let origin = self.settings.origin(field);
        let value = match &setting.state {
            State::Unknown(reason) => {
                let why = format!("the {} of {} is unknown: {reason}", field.words(), self.title);
                return self.unknown(field, format!("unknown: {reason}"), Some(why));
            }
            State::Uncertain => {
                return self.unknown(field, "AWS does not publish its default".into(), None);
            }
            State::Flag(false) if origin.is_none() => return None,
            State::Flag(flag) => word(flag),
            State::Number(seconds) if field.is_length() => {
                word(spell(seconds.saturating_mul(1000)))
            }
            State::Number(number) => word(number),
            _ => return None,
        };
        let otherwise = if setting.is_default { "the default" } else { "not from the files" };
        Some((value, origin.map_or(otherwise.into(), Annotation::from)))
    }

    fn unknown(
        &self,
        field: Field,
        comment: String,
        why: Option<String>,
    ) -> Option<(Tree, Annotation)> {
        let (ends, decides_figures) = range(field, self.is_of_stream)?;
        let decides_figures = decides_figures && why.is_some();
        let unknown = OpenValue { ends: ends.map(String::from), why, decides_figures };
        let unknown = self.matters.then_some(unknown);
        Some((word(ends[0]), Annotation { comment, unknown, ..Annotation::default() }))
    }
}
