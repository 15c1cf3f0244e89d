//! Settings that the files do not settle. A path is drilled at both ends of each one's range, and has
//! a verdict only if they all agree.

use super::{Path, Shape};
use crate::graph::{Field, Kind, Settings, State};

/// The kindest value that AWS allows, the harshest, and whether the figures turn on it. None for a
/// setting that decides no fate while a stand-in plays the consumer.
pub(crate) fn range(field: Field, is_of_stream: bool) -> Option<([State; 2], bool)> {
    use State::{Absent, Flag, Number};
    const DAY: u64 = 86_400;
    Some(match field {
        Field::RetentionS if is_of_stream => ([Number(365 * DAY), Number(DAY)], true),
        Field::RetentionS => ([Number(14 * DAY), Number(60)], true),
        Field::VisibilityS => ([Number(DAY / 2), Number(1)], true),
        Field::MaxReceives => ([Number(1000), Number(1)], true),
        Field::MaxRetries => ([if is_of_stream { Absent } else { Number(185) }, Number(0)], true),
        Field::MaxAgeS => ([if is_of_stream { Absent } else { Number(DAY) }, Number(60)], true),
        Field::AsyncMaxRetries => ([Number(2), Number(0)], true),
        Field::AsyncMaxAgeS => ([Number(DAY / 4), Number(60)], true),
        Field::DelayS => ([Number(0), Number(900)], false),
        Field::Batch => ([Number(1), Number(10)], false),
        Field::ReportItemFailures | Field::Bisect => ([Flag(true), Flag(false)], false),
        _ => return None,
    })
}

/// A setting of a path's node or edge, counted through the nodes and then the edges.
struct Open {
    owner: usize,
    field: Field,
    ends: [State; 2],
    /// What to say of it, unless it is only a default that AWS does not publish.
    words: Option<String>,
    decides_figures: bool,
}

impl Path {
    fn open_settings(&self) -> Vec<Open> {
        let nodes = self
            .graph
            .nodes
            .values()
            .map(|node| (&node.settings, node.title(), node.kind == Kind::Stream));
        let edges = self
            .graph
            .edges
            .iter()
            .map(|edge| (&edge.settings, &*edge.resource.key.id, self.shape == Shape::Stream));
        let matters = |owner: usize, field| match field {
            Field::AsyncMaxRetries | Field::AsyncMaxAgeS => self.shape == Shape::Invocation,
            // Lambda takes an event at once, whether or not the function then fails.
            Field::MaxRetries | Field::MaxAgeS => self.shape != Shape::Invocation,
            Field::VisibilityS | Field::DelayS => {
                self.graph.nodes.get_index_of(&self.source) == Some(owner)
            }
            _ => true,
        };
        let mut open = Vec::new();
        for (owner, (settings, title, is_of_stream)) in nodes.chain(edges).enumerate() {
            for (field, setting) in settings.0.iter().filter(|(field, _)| matters(owner, **field)) {
                let words = match &setting.state {
                    State::Unknown(gap) => Some(format!(
                        "the {} of {title} is unknown: {gap}",
                        field.to_string().trim_end_matches("_s").replace('_', " ")
                    )),
                    State::Uncertain => None,
                    _ => continue,
                };
                open.extend(range(*field, is_of_stream).map(|(ends, decides)| Open {
                    owner,
                    field: *field,
                    ends,
                    decides_figures: decides && words.is_some(),
                    words,
                }));
            }
        }
        open
    }

    /// Each unknown setting that was tried at both ends.
    pub fn unknowns(&self) -> Vec<String> {
        self.open_settings().into_iter().filter_map(|open| open.words).collect()
    }

    /// Whether its figures turn on an unknown setting. It can then fail, but not pass.
    pub fn has_open_figures(&self) -> bool {
        self.open_settings().iter().any(|open| open.decides_figures)
    }

    /// The path with each unknown setting at each end: first all at their kindest, and last at their harshest.
    pub fn variants(&self) -> impl DoubleEndedIterator<Item = Path> {
        let open = self.open_settings();
        (0..1_usize << open.len()).map(move |harsh| {
            let mut variant = self.clone();
            let nodes = variant.graph.nodes.values_mut().map(|node| &mut node.settings);
            let mut owners: Vec<&mut Settings> = nodes
                .chain(variant.graph.edges.iter_mut().map(|edge| &mut edge.settings))
                .collect();
            for (index, Open { owner, field, ends, .. }) in open.iter().enumerate() {
                owners[*owner].set(*field, ends[harsh >> index & 1].clone());
            }
            variant
        })
    }
}
