//! A branching pipeline from left to right, with a row for each branch.
//!
//! The shortest ways from the producer make a tree, whose first child of each box stands beside it
//! and whose others stand below that. Any further path, such as a redrive's way back, runs in the
//! gaps between rows and columns, so that no line crosses a box.

use std::collections::VecDeque;

use super::{Arrow, Box, Diagram};
use crate::outcome::{NodeKind, Path};

const BOX_WIDTH: i64 = 176;
/// Between columns. It has room for two lines and a count.
const GUTTER: i64 = 74;
/// Between rows, with room for a count and for lines below it.
const CHANNEL: i64 = 34;
/// From the top of a box to where the tree's arrows meet it.
const PORT: i64 = 22;

pub(super) fn lay_out(mut boxes: Vec<Box>, paths: Vec<&Path>) -> Diagram {
    let children = spanning_tree(&boxes, &paths);
    let is_root = |node: &usize| children.iter().all(|own| !own.contains(node));
    let mut stack: Vec<_> = (0..boxes.len()).rev().filter(is_root).map(|root| (root, 0)).collect();
    let mut rows = vec![Vec::new()];
    while let Some((node, column)) = stack.pop() {
        boxes[node].x = column * (BOX_WIDTH + GUTTER);
        rows.last_mut().expect("there is always a row").push(node);
        stack.extend(children[node].iter().rev().map(|child| (*child, column + 1)));
        if children[node].is_empty() {
            rows.push(Vec::new());
        }
    }
    // For each box, where the channel under its row begins.
    let mut floors = vec![0; boxes.len()];
    let mut top = 0;
    for row in rows.iter().filter(|row| !row.is_empty()) {
        let floor = top + row.iter().map(|node| boxes[*node].height).max().unwrap_or(0);
        for node in row {
            (boxes[*node].y, floors[*node]) = (top, floor);
        }
        top = floor + CHANNEL;
    }
    let mut detours = vec![0; boxes.len()];
    let mut arrow = |route: &Path| {
        let (from, to) = (&boxes[route.from], &boxes[route.to]);
        let right = from.x + BOX_WIDTH;
        if children[route.from].contains(&route.to) {
            let path = format!("M{right} {}h10V{}H{}", from.y + PORT, to.y + PORT, to.x - 2);
            return Arrow::new(&boxes, route, path, (to.x - 6, to.y + PORT - 7), "end");
        }
        let earlier = detours[route.from];
        detours[route.from] += 1;
        let start = right - 16 - 56 * (earlier % 3);
        let channel = floors[route.from] + 20 + 4 * (earlier % 3);
        let path = format!(
            "M{start} {}V{channel}H{}V{}H{}",
            from.y + from.height,
            to.x - GUTTER + 20,
            to.y + PORT + 13,
            to.x - 2
        );
        Arrow::new(&boxes, route, path, (start - 5, from.y + from.height + 14), "end")
    };
    let arrows = paths.iter().map(|route| arrow(route)).collect();
    // A way back to the first column runs on its left.
    let left = if paths.iter().any(|route| boxes[route.to].x == 0) { GUTTER } else { 2 };
    let width = left + boxes.iter().map(|node| node.x).max().unwrap_or(0) + BOX_WIDTH + 2;
    Diagram {
        is_tree: true,
        view_box: format!("{} -2 {width} {top}", -left),
        width,
        box_width: BOX_WIDTH,
        boxes,
        arrows,
    }
}

/// Each box's children. Code and sinks come first, which keeps the healthy way in one row.
fn spanning_tree(boxes: &[Box], paths: &[&Path]) -> Vec<Vec<usize>> {
    let mut children = vec![Vec::new(); boxes.len()];
    let mut is_placed = vec![false; boxes.len()];
    for root in 0..boxes.len() {
        let mut next =
            VecDeque::from_iter((!std::mem::replace(&mut is_placed[root], true)).then_some(root));
        while let Some(node) = next.pop_front() {
            let ends = paths.iter().filter(|path| path.from == node).map(|path| path.to);
            children[node] =
                ends.filter(|end| !std::mem::replace(&mut is_placed[*end], true)).collect();
            children[node].sort_by_key(|child| (boxes[*child].kind == NodeKind::Store, *child));
            next.extend(&children[node]);
        }
    }
    children
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::outcome::Node;

    /// The corners of an SVG path of straight lines.
    fn corners(path: &str) -> Vec<(i64, i64)> {
        let spaced = path.replace('M', "").replace('h', " h").replace('H', " H").replace('V', " V");
        let words: Vec<&str> = spaced.split(' ').collect();
        let mut corners = vec![(words[0].parse().unwrap(), words[1].parse().unwrap())];
        for word in &words[2..] {
            let ((x, y), number) = (corners[corners.len() - 1], word[1..].parse().unwrap());
            corners.push(match &word[..1] {
                "h" => (x + number, y),
                "H" => (number, y),
                _ => (x, number),
            });
        }
        corners
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn in_any_graph_of_thirty_no_box_meets_another_or_a_line(
            ends in prop::collection::vec(0..4_usize, 30),
            joins in prop::collection::btree_set((0..30_usize, 0..30_usize), 0..50),
        ) {
            let node = |ends: &usize| Node { name: "n".into(), kind: NodeKind::Store, note: String::new(), ends: crate::Measure::FATES[..*ends].iter().map(|fate| (*fate, 1)).collect() };
            let paths: Vec<Path> = joins.into_iter().map(|(from, to)| Path { from, to, events: 1 }).collect();
            let diagram = lay_out(ends.iter().map(node).map(|node| Box::new(&node)).collect(), paths.iter().collect());
            let meeting = |(left, top): (i64, i64), (right, bottom): (i64, i64)| {
                diagram.boxes.iter().filter(|it| left < it.x + BOX_WIDTH && it.x < right && top < it.y + it.height && it.y < bottom).count()
            };
            for node in &diagram.boxes {
                prop_assert_eq!(meeting((node.x, node.y), (node.x + BOX_WIDTH, node.y + node.height)), 1);
            }
            for line in diagram.arrows.iter().flat_map(|arrow| corners(&arrow.path).windows(2).map(<[_]>::to_vec).collect::<Vec<_>>()) {
                prop_assert_eq!(meeting(line[0].min(line[1]), line[0].max(line[1])), 0, "{:?}", line);
            }
        }
    }
}
