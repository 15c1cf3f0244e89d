//! The run as a series of readings, thinned to a bounded number without losing a peak.
//!
//! A drill may last a month and its chart is a thousand pixels wide. Sampling would miss the one
//! second in which a queue peaked, so readings are joined instead, and a joined reading keeps the
//! highest value of each gauge.

use strum::EnumCount;

use crate::facts::Reply;
use crate::time::Millis;

/// Thinning starts at this many readings, and leaves about a quarter of them.
const MOST_READINGS: usize = 8192;

/// The highest value of each gauge from the end of the reading before this one to `end`.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    pub end: Millis,
    /// How many events were made, delivered or taken out of a queue in this time.
    pub progress: u64,
    /// This and `delivered` are totals since the start of the run.
    pub produced: u64,
    pub delivered: u64,
    /// Requests in one second, by [`Reply`].
    pub replies: [u64; Reply::COUNT],
    pub concurrency: u64,
    pub iterator_age: Millis,
    /// By place.
    pub depths: Vec<u64>,
    /// By place: the age of the oldest message.
    pub ages: Vec<Millis>,
}

impl Reading {
    pub fn new(places: usize) -> Self {
        Self {
            end: 0,
            progress: 0,
            produced: 0,
            delivered: 0,
            replies: [0; Reply::COUNT],
            concurrency: 0,
            iterator_age: 0,
            depths: vec![0; places],
            ages: vec![0; places],
        }
    }

    /// Makes room for queues that the code has created during the run.
    pub(super) fn widen(&mut self, places: usize) {
        self.depths.resize(places, 0);
        self.ages.resize(places, 0);
    }

    /// Extends this reading over the one that follows it.
    fn absorb(&mut self, later: &Self) {
        let keep_peaks = |ours: &mut [u64], theirs: &[u64]| {
            for (ours, theirs) in ours.iter_mut().zip(theirs) {
                *ours = *theirs.max(ours);
            }
        };
        self.end = later.end;
        self.produced = later.produced;
        self.delivered = later.delivered;
        self.progress += later.progress;
        self.concurrency = self.concurrency.max(later.concurrency);
        self.iterator_age = self.iterator_age.max(later.iterator_age);
        keep_peaks(&mut self.replies, &later.replies);
        keep_peaks(&mut self.depths, &later.depths);
        keep_peaks(&mut self.ages, &later.ages);
    }
}

/// Readings in order of time, each starting where the one before it ends.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub readings: Vec<Reading>,
}

impl Timeline {
    pub(super) fn push(&mut self, reading: Reading) {
        self.readings.push(reading);
        if self.readings.len() >= MOST_READINGS {
            self.thin(MOST_READINGS / 8);
        }
    }

    /// Joins neighbours, so that at most about twice `target` readings are left.
    ///
    /// Half of the detail is shared out by time and half by progress. A drain of two minutes after
    /// three quiet days therefore keeps its shape, and so do the three days.
    pub fn thin(&mut self, target: usize) {
        if self.readings.len() <= target {
            return;
        }
        let length = self.readings.last().map_or(1, |last| last.end.max(1)) as f64;
        let progress =
            self.readings.iter().map(|reading| reading.progress).sum::<u64>().max(1) as f64;
        let mut start = 0;
        let mut weight = f64::MAX;
        let mut thinned: Vec<Reading> = Vec::new();
        for reading in self.readings.drain(..) {
            let own =
                ((reading.end - start) as f64 / length + reading.progress as f64 / progress) / 2.0;
            start = reading.end;
            weight += own;
            // A busy second that joined a long lull would be drawn as if it had lasted that long.
            let is_alike = |last: &Reading| (last.progress > 0) == (reading.progress > 0);
            let is_crowded = thinned.len() > 2 * target;
            match thinned.last_mut() {
                Some(last) if weight * target as f64 <= 1.0 && (is_crowded || is_alike(last)) => {
                    last.absorb(&reading)
                }
                _ => {
                    thinned.push(reading);
                    weight = own;
                }
            }
        }
        self.readings = thinned;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn thinning_keeps_the_peak_the_total_and_the_end(steps in prop::collection::vec((1..5000u64, 0..3u64, 0..1000u64), 1..600)) {
            let mut timeline = Timeline::default();
            let mut end = 0;
            for (length, progress, depth) in &steps {
                end += length;
                timeline.push(Reading { end, progress: *progress, depths: vec![*depth], ..Reading::new(1) });
            }
            timeline.thin(20);
            let readings = &timeline.readings;
            prop_assert!(readings.len() <= 4 * 20 + 2);
            prop_assert_eq!(readings.last().unwrap().end, end);
            prop_assert_eq!(readings.iter().map(|reading| reading.depths[0]).max(), steps.iter().map(|&(_, _, depth)| depth).max());
            prop_assert_eq!(readings.iter().map(|reading| reading.progress).sum::<u64>(), steps.iter().map(|&(_, progress, _)| progress).sum::<u64>());
        }
    }
}
