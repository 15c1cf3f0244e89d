//! The pipeline as boxes and arrows: a column if it is a chain, and a tree if it branches.
//!
//! Lengths are in the units of the SVG's view box.

mod column;
mod tree;

use dlq_drill_core::text::spell_count;
use serde::Serialize;

use crate::Measure;
use crate::outcome::{Detail, Node, NodeKind, Path};

/// More boxes than this make a column too long to follow.
const LONGEST_COLUMN: usize = 12;

/// What the template draws. It reads these fields, and those of their types, by name.
#[derive(Serialize)]
pub(super) struct Diagram {
    /// Whether it is laid out from left to right, and so needs the whole width of the page.
    is_tree: bool,
    view_box: String,
    width: i64,
    box_width: i64,
    boxes: Vec<Box>,
    arrows: Vec<Arrow>,
}

#[derive(Serialize)]
struct Box {
    x: i64,
    y: i64,
    height: i64,
    kind: NodeKind,
    name: String,
    note: String,
    ends: Vec<End>,
}

/// A line in a box, for the events that met one fate there.
#[derive(Serialize)]
struct End {
    fate: Measure,
    label: String,
}

/// A path, with the number of events that took it as a label at `x` and `y`.
#[derive(Serialize)]
struct Arrow {
    path: String,
    x: i64,
    y: i64,
    anchor: &'static str,
    label: String,
    /// The same for a screen reader.
    words: String,
    unused: bool,
}

impl Diagram {
    pub fn new(detail: &Detail) -> Self {
        let boxes: Vec<Box> = detail.nodes.iter().map(Box::new).collect();
        // A stored result may have been edited, so its indexes are not trusted.
        let paths =
            detail.paths.iter().filter(|path| path.from.max(path.to) < boxes.len()).collect();
        let sinks = boxes.iter().filter(|node| node.kind == NodeKind::Sink).count();
        if sinks > 1 || boxes.len() > LONGEST_COLUMN {
            tree::lay_out(boxes, paths)
        } else {
            column::lay_out(boxes, paths)
        }
    }
}

impl Box {
    /// It is not placed yet.
    fn new(node: &Node) -> Self {
        const LONGEST_NAME: usize = 22;
        let end = |(fate, count): (&Measure, &u64)| End {
            fate: *fate,
            label: format!("{} {}", spell_count(*count as f64), fate.to_string().replace('_', " ")),
        };
        let name = node
            .name
            .chars()
            .take(LONGEST_NAME)
            .chain(node.name.chars().nth(LONGEST_NAME).map(|_| '…'))
            .collect();
        let ends: Vec<End> = node.ends.iter().map(end).collect();
        Self {
            x: 0,
            y: 0,
            height: 44 + 17 * ends.len() as i64,
            kind: node.kind,
            name,
            note: node.note.clone(),
            ends,
        }
    }
}

impl Arrow {
    /// The arrow for `route`, drawn as `path`, with its count at `x` and `y`.
    fn new(
        boxes: &[Box],
        route: &Path,
        path: String,
        (x, y): (i64, i64),
        anchor: &'static str,
    ) -> Self {
        let label = spell_count(route.events as f64);
        let words = format!("{} to {}: {label}", boxes[route.from].name, boxes[route.to].name);
        Self { path, x, y, anchor, label, words, unused: route.events == 0 }
    }
}
