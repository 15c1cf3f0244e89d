//! The time axis that all charts share. Long quiet stretches are folded, so that ten busy minutes,
//! three idle days and a two-minute drain can all be read at once.
//!
//! The axis is a row of [`Segment`]s, each linear in itself. A fold gets a fixed share of the room
//! however long it lasts, and the other stretches share the rest. Positions run from 0 to
//! [`WIDTH`], and the page stretches them to the screen.

use dlq_drill_core::time::spell_seconds;
use serde::Serialize;

/// The axis runs from 0 to this.
pub(super) const WIDTH: f64 = 100.0;
/// With more breaks than this, an axis is harder to read than one with none.
const MOST_FOLDS: usize = 4;
/// Nothing shorter is worth a break in the axis.
const SHORTEST_FOLD_S: f64 = 20.0;
/// The room that a label needs on a wide screen, and on a phone.
const LABEL_ROOM: [f64; 2] = [9.0, 27.0];

/// A stretch of time that is drawn to one scale.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(super) struct Segment {
    pub from_s: f64,
    pub to_s: f64,
    pub left: f64,
    pub right: f64,
    pub folded: bool,
}

/// A label on the axis.
#[derive(Debug, Serialize)]
pub(super) struct Tick {
    x: f64,
    label: String,
    /// Whether a phone has room for it.
    major: bool,
}

/// A stretch of time that has yet to be given its room.
#[derive(Clone, Copy)]
struct Stretch {
    from_s: f64,
    to_s: f64,
    folded: bool,
}

impl Stretch {
    fn length(&self) -> f64 {
        self.to_s - self.from_s
    }
}

/// Its segments are in order, and cover the run with no gap.
#[derive(Debug)]
pub(super) struct Axis {
    pub segments: Vec<Segment>,
}

impl Axis {
    /// The axis for readings, each given as its end and whether any event moved in it.
    pub fn new(readings: impl Iterator<Item = (f64, bool)>) -> Self {
        let mut lulls = Vec::<Stretch>::new();
        let mut end = 0.0;
        let mut was_busy = true;
        for (time, is_busy) in readings {
            match lulls.last_mut() {
                _ if is_busy => {}
                Some(lull) if !was_busy => lull.to_s = time,
                _ => lulls.push(Stretch { from_s: end, to_s: time, folded: true }),
            }
            end = time;
            was_busy = is_busy;
        }
        let end = end.max(0.001);

        // Fold as many of the longest lulls as each still outweigh half of all that is left.
        lulls.sort_by(|a, b| b.length().total_cmp(&a.length()));
        let is_worth_folding = |count: &usize| {
            let rest = end - lulls[..*count].iter().map(Stretch::length).sum::<f64>();
            lulls[count - 1].length() > (rest / 2.0).max(SHORTEST_FOLD_S)
        };
        lulls.truncate((1..=lulls.len().min(MOST_FOLDS)).rfind(is_worth_folding).unwrap_or(0));
        lulls.sort_by(|a, b| a.from_s.total_cmp(&b.from_s));

        // Busy stretches and folds take turns, so every odd one is a fold.
        let edges: Vec<f64> = [0.0]
            .into_iter()
            .chain(lulls.iter().flat_map(|lull| [lull.from_s, lull.to_s]))
            .chain([end])
            .collect();
        let parts = edges.windows(2).enumerate().filter(|(_, pair)| pair[1] > pair[0]);
        let parts: Vec<Stretch> = parts
            .map(|(index, pair)| Stretch { from_s: pair[0], to_s: pair[1], folded: index % 2 == 1 })
            .collect();
        // The square root gives a short drain more room than its length alone would earn.
        let longest =
            parts.iter().filter(|part| !part.folded).map(Stretch::length).fold(0.001, f64::max);
        let weight = |part: &Stretch| {
            if part.folded { 0.55 } else { (part.length() / longest).sqrt().max(0.15) }
        };
        let scale = WIDTH / parts.iter().map(weight).sum::<f64>();
        let mut right = 0.0;
        let segments = parts.iter().map(|part| {
            let left = right;
            right += weight(part) * scale;
            Segment { from_s: part.from_s, to_s: part.to_s, left, right, folded: part.folded }
        });
        Self { segments: segments.collect() }
    }

    /// Where `time_s` is drawn, to three decimals.
    pub fn x(&self, time_s: f64) -> f64 {
        let Some(segment) = self.segments.iter().find(|segment| time_s <= segment.to_s) else {
            return WIDTH;
        };
        let x = segment.left
            + (segment.right - segment.left)
                * ((time_s - segment.from_s) / (segment.to_s - segment.from_s)).max(0.0);
        (x * 1000.0).round() / 1000.0
    }

    /// Labels for the edges of segments and for round times, as far as there is room.
    pub fn ticks(&self) -> Vec<Tick> {
        const STEPS_S: [f64; 17] = [
            0.001,
            0.01,
            0.1,
            1.0,
            5.0,
            10.0,
            30.0,
            60.0,
            120.0,
            300.0,
            600.0,
            1800.0,
            3600.0,
            21_600.0,
            86_400.0,
            432_000.0,
            4_320_000.0,
        ];
        let edges = self.segments.iter().rev().map(|segment| segment.to_s);
        let round = self.segments.iter().flat_map(|segment| {
            let least =
                (segment.to_s - segment.from_s) / (segment.right - segment.left) * LABEL_ROOM[0];
            let step = STEPS_S.into_iter().find(|step| *step >= least).unwrap_or(f64::INFINITY);
            (1..12)
                .map(move |n| ((segment.from_s / step).floor() + f64::from(n)) * step)
                .filter(|time| *time < segment.to_s)
        });
        // The first to ask for a place gets it, so edges win over round times.
        let mut ticks: Vec<Tick> = Vec::new();
        for time in [0.0].into_iter().chain(edges).chain(round) {
            let x = self.x(time);
            // A label at either end lies wholly to one side of its tick.
            let room =
                |other: &Tick| (other.x - x).abs() / if other.x % WIDTH == 0.0 { 1.3 } else { 1.0 };
            if ticks.iter().all(|other| room(other) >= LABEL_ROOM[0]) {
                let major = ticks.iter().all(|other| !other.major || room(other) >= LABEL_ROOM[1]);
                ticks.push(Tick { x, label: spell_roughly(time), major });
            }
        }
        ticks
    }
}

/// A length to its two largest units: `3d 15m`.
pub(super) fn spell_roughly(length_s: f64) -> String {
    let exact = spell_seconds(if length_s >= 10.0 { length_s.round() } else { length_s });
    exact.split(' ').take(2).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_busy_minutes_three_quiet_days_and_a_short_drain_each_get_room() {
        let axis = Axis::new([(600.0, true), (259_800.0, false), (259_920.0, true)].into_iter());
        assert_eq!(
            axis.segments.iter().map(|segment| segment.folded).collect::<Vec<_>>(),
            [false, true, false]
        );
        assert!(
            axis.segments.iter().all(|segment| segment.right - segment.left > 20.0),
            "{axis:?}"
        );
        assert_eq!((axis.x(0.0), axis.x(259_920.0)), (0.0, WIDTH));
    }

    #[test]
    fn an_even_run_has_one_scale() {
        let axis = Axis::new((1..=100).map(|step| (f64::from(step) * 30.0, step % 2 == 0)));
        assert_eq!((axis.segments.len(), axis.x(750.0)), (1, 25.0));
    }
}
