//! How many invocations a queue trigger runs at once.
//!
//! AWS gives the start and the rate of growth. It says that errors reduce concurrency, but not by
//! how much, so the halving is our choice.

use dlq_drill_core::time::{MINUTE, Millis, SECOND};

const START: u64 = 5;
const GROWTH_PER_SECOND: u64 = 5;
const FLOOR: u64 = 2;
const CEILING: u64 = 1250;

#[derive(Debug)]
pub(super) struct Scaling {
    limit: u64,
    ceiling: u64,
    /// The last time that anything was noted, and what was noted in that second.
    noted_at: Millis,
    has_backlog: bool,
    has_failure: bool,
}

impl Scaling {
    pub fn new(concurrency: u32) -> Self {
        let ceiling = CEILING.min(concurrency.into());
        Self {
            limit: START.min(ceiling),
            ceiling,
            noted_at: 0,
            has_backlog: false,
            has_failure: false,
        }
    }

    pub fn limit(&mut self, now: Millis) -> u64 {
        if now >= self.noted_at + MINUTE {
            self.limit = START;
        } else if now / SECOND == self.noted_at / SECOND {
            return self.limit;
        } else if self.has_failure {
            self.limit = (self.limit / 2).max(FLOOR);
        } else if self.has_backlog {
            self.limit += GROWTH_PER_SECOND;
        }
        (self.limit, self.has_backlog, self.has_failure) =
            (self.limit.min(self.ceiling), false, false);
        self.limit
    }

    /// Messages are waiting because the limit has been reached.
    pub fn note_backlog(&mut self, now: Millis) {
        self.limit(now);
        (self.noted_at, self.has_backlog) = (now, true);
    }

    pub fn note_failure(&mut self, now: Millis) {
        self.limit(now);
        (self.noted_at, self.has_failure) = (now, true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backlog_adds_300_a_minute_failures_halve_it_and_a_quiet_minute_resets_it() {
        let mut scaling = Scaling::new(1000);
        (0..60).for_each(|second| scaling.note_backlog(second * SECOND));
        assert_eq!(scaling.limit(MINUTE), 305);
        let after_failure = |second| {
            scaling.note_failure(second * SECOND);
            scaling.limit((second + 1) * SECOND)
        };
        assert_eq!((60..68).map(after_failure).collect::<Vec<_>>(), [152, 76, 38, 19, 9, 4, 2, 2]);
        assert_eq!((scaling.limit(126 * SECOND), scaling.limit(127 * SECOND)), (2, 5));
    }
}
