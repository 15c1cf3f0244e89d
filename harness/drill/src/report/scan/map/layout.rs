//! Places the boxes and arrows of any directed graph in columns, from left to right (Sugiyama's method).
//!
//! Boxes go in the even columns. An arrow has a slot of its own in each column that it crosses, and
//! its label lies in the first of those, so that no label covers another and no arrow runs through a box.

/// Between one column and the next, before any room for steep arrows.
const GAP_ACROSS: f64 = 20.0;
const GAP_DOWN: f64 = 8.0;
/// How often the columns are sorted, and then aligned, from each side. More changes little.
const SWEEPS: usize = 4;

/// A rectangle. `x` is its left side, and `y` its middle.
#[derive(Clone, Copy, Default)]
pub(super) struct Slot {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Slot {
    pub fn sized(width: f64, height: f64) -> Self {
        Self { width, height, ..Self::default() }
    }
}

pub(super) struct Arrow {
    /// The indexes of two different boxes.
    pub ends: [usize; 2],
    pub label: Slot,
}

pub(super) struct Layout {
    pub width: f64,
    pub height: f64,
    pub boxes: Vec<Slot>,
    /// For each arrow, its label and its line. The line's points are pairs: from the first of a pair to
    /// the second it changes height, and from there to the next pair it is level.
    pub arrows: Vec<(Slot, Vec<(f64, f64)>)>,
}

/// Of the arrows in a cycle, the one that comes last in `arrows` points back to the left.
pub(super) fn lay_out(boxes: &[Slot], arrows: &[Arrow]) -> Layout {
    let ends = without_cycles(boxes.len(), arrows);
    let ranks = ranks(boxes.len(), &ends);
    let mut grid = Grid::default();
    for (slot, rank) in boxes.iter().zip(&ranks) {
        grid.add(*slot, 2 * rank);
    }
    let chains: Vec<_> = (arrows.iter().zip(&ends))
        .map(|(arrow, &[left, right])| {
            let mut chain = vec![left, grid.add(arrow.label, 2 * ranks[left] + 1)];
            let crossed = 2 * ranks[left] + 2..2 * ranks[right];
            chain.extend(crossed.map(|column| grid.add(Slot::default(), column)));
            chain.push(right);
            chain.windows(2).for_each(|pair| grid.join(pair[0], pair[1]));
            chain
        })
        .collect();
    grid.sort();
    let (height, width) = (grid.align(), grid.spread());

    let line = |(chain, arrow): (&Vec<usize>, &Arrow)| {
        let steps = chain.windows(2).flat_map(|pair| {
            let [from, to] = [grid.slots[pair[0]], grid.slots[pair[1]]];
            [(from.x + from.width, from.y), (to.x, to.y)]
        });
        let mut points: Vec<_> = steps.collect();
        if chain[0] != arrow.ends[0] {
            points.reverse();
        }
        (grid.slots[chain[1]], points)
    };
    let arrows = chains.iter().zip(arrows).map(line).collect();
    Layout { width, height, boxes: grid.slots[..boxes.len()].to_vec(), arrows }
}

/// The ends of each arrow, swapped if it would close a cycle.
fn without_cycles(count: usize, arrows: &[Arrow]) -> Vec<[usize; 2]> {
    let mut onward = vec![Vec::new(); count];
    let turned = arrows.iter().map(|&Arrow { ends: [from, to], .. }| {
        let (mut is_reached, mut pending) = (vec![false; count], vec![to]);
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut is_reached[next], true) {
                pending.extend(&onward[next]);
            }
        }
        let [left, right] = if is_reached[from] { [to, from] } else { [from, to] };
        onward[left].push(right);
        [left, right]
    });
    turned.collect()
}

/// How many boxes from the left each box is.
fn ranks(count: usize, ends: &[[usize; 2]]) -> Vec<usize> {
    let mut ranks = vec![0; count];
    // This ends because there is no cycle.
    while let Some([left, right]) = ends.iter().find(|[left, right]| ranks[*right] <= ranks[*left])
    {
        ranks[*right] = ranks[*left] + 1;
    }
    // A box then moves up to the nearest one that it leads to, so that a short branch has no long arrow.
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by_key(|it| std::cmp::Reverse(ranks[*it]));
    for own in order {
        let nearest = ends.iter().filter(|it| it[0] == own).map(|it| ranks[it[1]]).min();
        ranks[own] = nearest.map_or(ranks[own], |it| it - 1);
    }
    ranks
}

const LEFT: usize = 0;
const RIGHT: usize = 1;

#[derive(Default)]
struct Grid {
    slots: Vec<Slot>,
    /// For each slot, those that it is joined to on its `LEFT` and on its `RIGHT`.
    neighbours: Vec<[Vec<usize>; 2]>,
    /// The slots of each column, from the top.
    columns: Vec<Vec<usize>>,
}

impl Grid {
    fn add(&mut self, slot: Slot, column: usize) -> usize {
        self.columns.resize(self.columns.len().max(column + 1), Vec::new());
        self.columns[column].push(self.slots.len());
        self.slots.push(slot);
        self.neighbours.push(Default::default());
        self.slots.len() - 1
    }

    fn join(&mut self, left: usize, right: usize) {
        self.neighbours[left][RIGHT].push(right);
        self.neighbours[right][LEFT].push(left);
    }

    /// Each column with the side that it is to follow: from left to right and back, `SWEEPS` times.
    fn sweeps(&self) -> Vec<(usize, usize)> {
        let columns = 0..self.columns.len();
        let back = columns.clone().rev().map(|it| (it, RIGHT));
        columns.map(|it| (it, LEFT)).chain(back).collect::<Vec<_>>().repeat(SWEEPS)
    }

    /// The mean height of the neighbours of `slot` on one side, if it has any there.
    fn pull(&self, slot: usize, side: usize) -> Option<f64> {
        let others = Some(&self.neighbours[slot][side]).filter(|it| !it.is_empty())?;
        Some(others.iter().map(|it| self.slots[*it].y).sum::<f64>() / others.len() as f64)
    }

    /// Orders each column so that few arrows cross. Meanwhile, `y` is a slot's place in its column.
    fn sort(&mut self) {
        for (column, side) in self.sweeps() {
            let pull = |slot: &usize| Some((self.pull(*slot, side)?, *slot));
            let mut pulled: Vec<_> = self.columns[column].iter().filter_map(pull).collect();
            pulled.sort_by(|one, other| one.0.total_cmp(&other.0));
            let mut pulled = pulled.into_iter().map(|(_, slot)| slot);
            // A slot with no neighbour on that side keeps its place.
            for (place, slot) in self.columns[column].iter_mut().enumerate() {
                if !self.neighbours[*slot][side].is_empty() {
                    *slot = pulled.next().expect("there is one for each slot with a neighbour");
                }
                self.slots[*slot].y = place as f64;
            }
        }
    }

    /// Brings each slot as level with its neighbours as its column allows. Gives the height of the whole.
    fn align(&mut self) -> f64 {
        let last = (0..self.columns.len()).map(|it| (it, LEFT));
        for (column, side) in self.sweeps().into_iter().chain(last) {
            // Slots that would overlap form a block, which lies at the mean of what they ask for. Each
            // block is the sum of the tops that its slots ask of the column, and how many they are.
            let (mut blocks, mut offsets, mut bottom) = (Vec::<(f64, usize)>::new(), vec![], 0.0);
            for &slot in &self.columns[column] {
                let Slot { y, height, .. } = self.slots[slot];
                let offset = bottom + height / 2.0;
                offsets.push(offset);
                bottom += height + GAP_DOWN;
                let mut own = (self.pull(slot, side).unwrap_or(y) - offset, 1);
                while let Some(above) = blocks.pop_if(|it| mean(*it) > mean(own)) {
                    own = (own.0 + above.0, own.1 + above.1);
                }
                blocks.push(own);
            }
            let tops = blocks.into_iter().flat_map(|it| std::iter::repeat_n(mean(it), it.1));
            for ((slot, top), offset) in self.columns[column].iter().zip(tops).zip(offsets) {
                self.slots[*slot].y = top + offset;
            }
        }
        let top = self.slots.iter().map(|it| it.y - it.height / 2.0).fold(f64::MAX, f64::min);
        self.slots.iter_mut().for_each(|it| it.y = (it.y - top).round());
        self.slots.iter().map(|it| it.y + it.height / 2.0).fold(0.0, f64::max)
    }

    /// Sets the columns side by side, further apart where arrows are steep. Gives the width of the whole.
    fn spread(&mut self) -> f64 {
        let mut right = -GAP_ACROSS;
        for column in &self.columns {
            let climbs = column.iter().flat_map(|own| {
                let others = self.neighbours[*own][LEFT].iter();
                others.map(|it| (self.slots[*it].y - self.slots[*own].y).abs())
            });
            let room = (climbs.fold(0.0, f64::max) / 4.0).min(4.0 * GAP_ACROSS).round();
            let x = right + GAP_ACROSS + room;
            let width = column.iter().map(|it| self.slots[*it].width).fold(0.0, f64::max);
            for slot in column {
                (self.slots[*slot].x, self.slots[*slot].width) = (x, width);
            }
            right = x + width;
        }
        right
    }
}

fn mean((sum, count): (f64, usize)) -> f64 {
    sum / count as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_any_graph_nothing_overlaps_and_each_arrow_joins_its_boxes() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let boxes = vec![Slot::sized(100.0, 40.0); random.usize(2..12)];
            let ends = (0..20).map(|_| [(); 2].map(|()| random.usize(..boxes.len())));
            let arrows: Vec<_> = (ends.filter(|[from, to]| from != to))
                .map(|ends| Arrow { ends, label: Slot::sized(50.0, 20.0) })
                .collect();
            let layout = lay_out(&boxes, &arrows);

            let labels = layout.arrows.iter().map(|(label, _)| label);
            let slots: Vec<_> = layout.boxes.iter().chain(labels).collect();
            for (index, one) in slots.iter().enumerate() {
                assert!(one.x >= 0.0 && one.x + one.width <= layout.width);
                assert!(one.y >= one.height / 2.0 && one.y + one.height / 2.0 <= layout.height);
                for other in &slots[..index] {
                    let is_beside = one.x > other.x + other.width || other.x > one.x + one.width;
                    let is_clear = (one.y - other.y).abs() > (one.height + other.height) / 2.0;
                    assert!(is_beside || is_clear);
                }
            }
            for (arrow, (_, line)) in arrows.iter().zip(&layout.arrows) {
                for (end, (x, y)) in arrow.ends.into_iter().zip([line[0], line[line.len() - 1]]) {
                    let slot = layout.boxes[end];
                    assert!(y == slot.y && [slot.x, slot.x + slot.width].contains(&x));
                }
            }
        }
    }
}
