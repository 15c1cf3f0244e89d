//! The pipeline as a column of boxes. A path between neighbours runs straight down; any other goes
//! round the side in a lane of its own, so that no shape of pipeline makes two labels collide.
//!
//! Nodes come in the order in which events reach them, so most paths join neighbours. Other paths
//! to the bus go round on the right, and the rest on the left. Lengths are in the units of the
//! SVG's view box.

use dlq_drill_core::text::spell_count;
use serde::Serialize;

use crate::Measure;
use crate::outcome::{Detail, NodeKind};

const BOX_WIDTH: i64 = 196;
/// Between one box and the next.
const GAP: i64 = 30;
/// The width of a lane, which has room for a count.
const LANE: i64 = 54;
const LONGEST_NAME: usize = 22;

/// What the template draws. It reads these fields, and those of their types, by name.
#[derive(Serialize)]
pub(super) struct Diagram {
    view_box: String,
    width: i64,
    box_width: i64,
    boxes: Vec<Box>,
    arrows: Vec<Arrow>,
}

#[derive(Serialize)]
struct Box {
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
        let mut bottom = -GAP;
        let boxes = detail.nodes.iter().map(|node| {
            let label = |fate: &Measure, count: &u64| {
                format!("{} {}", spell_count(*count as f64), fate.to_string().replace('_', " "))
            };
            let ends: Vec<End> = node
                .ends
                .iter()
                .map(|(fate, count)| End { fate: *fate, label: label(fate, count) })
                .collect();
            let y = bottom + GAP;
            let height = 44 + 17 * ends.len() as i64;
            bottom = y + height;
            let cut = node
                .name
                .chars()
                .take(LONGEST_NAME)
                .chain(node.name.chars().nth(LONGEST_NAME).map(|_| '…'));
            Box { y, height, kind: node.kind, name: cut.collect(), note: node.note.clone(), ends }
        });
        let boxes: Vec<Box> = boxes.collect();

        // A stored result may have been edited, so its indexes are not trusted.
        let mut paths: Vec<_> =
            detail.paths.iter().filter(|path| path.from.max(path.to) < boxes.len()).collect();
        // Short paths choose first, and so get the inner lanes.
        paths.sort_by_key(|path| path.from.abs_diff(path.to));
        // For the left and the right: the span of boxes that each lane's arrows pass, and the
        // arrows that meet each box.
        let mut lanes: [Vec<Vec<(usize, usize)>>; 2] = Default::default();
        let mut ports = vec![[0; 2]; boxes.len()];
        let arrows = paths.into_iter().map(|route| {
            let from = &boxes[route.from];
            let to = &boxes[route.to];
            let label = spell_count(route.events as f64);
            let unused = route.events == 0;
            let words = format!("{} to {}: {label}", from.name, to.name);
            if route.to == route.from + 1 {
                let x = BOX_WIDTH / 2;
                let top = from.y + from.height;
                return Arrow {
                    path: format!("M{x} {top}V{}", to.y - 2),
                    x: x + 9,
                    y: top + 18,
                    anchor: "start",
                    label,
                    words,
                    unused,
                };
            }
            let side = usize::from(to.kind == NodeKind::Bus);
            let span = (route.from.min(route.to), route.from.max(route.to));
            let is_free = |lane: &Vec<(usize, usize)>| {
                lane.iter().all(|other| other.1 < span.0 || span.1 < other.0)
            };
            let lane = lanes[side].iter().position(is_free).unwrap_or_else(|| {
                lanes[side].push(Vec::new());
                lanes[side].len() - 1
            });
            lanes[side][lane].push(span);
            // Inner lanes take the ports nearer to each other, so that arrows nest and do not cross.
            let mut port = |index: usize| {
                let inset = 13 + 10 * (ports[index][side] % 3);
                ports[index][side] += 1;
                if index == span.0 {
                    boxes[index].y + boxes[index].height - inset
                } else {
                    boxes[index].y + inset
                }
            };
            let start = port(route.from);
            let end = port(route.to);
            let (edge, outward) = if side == 1 { (BOX_WIDTH, 1) } else { (0, -1) };
            let x = edge + outward * (LANE * lane as i64 + LANE * 2 / 3);
            let path = format!("M{edge} {start}H{x}V{end}H{}", edge + outward * 2);
            Arrow {
                path,
                x,
                y: start + if end > start { 32 } else { -24 },
                anchor: "middle",
                label,
                words,
                unused,
            }
        });
        let arrows = arrows.collect();
        let [left, right] = lanes.map(|side| side.len() as i64 * LANE + 14);
        let width = left + BOX_WIDTH + right;
        Self {
            view_box: format!("{} -2 {width} {}", -left, bottom + 4),
            width,
            box_width: BOX_WIDTH,
            boxes,
            arrows,
        }
    }
}
