//! The pipeline as a column of boxes. A path between neighbours runs straight down; any other goes
//! round the side in a lane of its own, so that no shape of pipeline makes two labels collide.
//!
//! Nodes come in the order in which events reach them, so most paths join neighbours. Other paths
//! to the bus go round on the right, and the rest on the left.

use super::{Arrow, Box, Diagram};
use crate::outcome::{NodeKind, Path};

const BOX_WIDTH: i64 = 196;
/// Between one box and the next.
const GAP: i64 = 30;
/// The width of a lane, which has room for a count.
const LANE: i64 = 54;

pub(super) fn lay_out(mut boxes: Vec<Box>, mut paths: Vec<&Path>) -> Diagram {
    let mut bottom = -GAP;
    for node in &mut boxes {
        node.y = bottom + GAP;
        bottom = node.y + node.height;
    }
    // Short paths choose first, and so get the inner lanes.
    paths.sort_by_key(|path| path.from.abs_diff(path.to));
    // For the left and the right: the span of boxes that each lane's arrows pass, and the
    // arrows that meet each box.
    let mut lanes: [Vec<Vec<(usize, usize)>>; 2] = Default::default();
    let mut ports = vec![[0; 2]; boxes.len()];
    let arrows = paths.into_iter().map(|route| {
        let from = &boxes[route.from];
        let to = &boxes[route.to];

        if route.to == route.from + 1 {
            let x = BOX_WIDTH / 2;
            let top = from.y + from.height;
            return Arrow::new(
                &boxes,
                route,
                format!("M{x} {top}V{}", to.y - 2),
                (x + 9, top + 18),
                "start",
            );
        }
        let side = usize::from(to.kind == NodeKind::Sink);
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
        Arrow::new(&boxes, route, path, (x, start + if end > start { 32 } else { -24 }), "middle")
    });
    let arrows = arrows.collect();
    let [left, right] = lanes.map(|side| side.len() as i64 * LANE + 14);
    let width = left + BOX_WIDTH + right;
    Diagram {
        is_tree: false,
        view_box: format!("{} -2 {width} {}", -left, bottom + 4),
        width,
        box_width: BOX_WIDTH,
        boxes,
        arrows,
    }
}
