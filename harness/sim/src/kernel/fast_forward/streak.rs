//! The tries of one message or batch since the last disturbance, and how far they may be assumed to go on.

use dlq_drill_core::time::Millis;

/// So many real tries come before any is assumed.
pub(super) const REAL_TRIES: u32 = 20;
/// So many real tries come before each boundary.
const LAST_TRIES: u32 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Streak {
    /// How many gaps from one real try to the next have been measured, and their lengths.
    gaps: u32,
    total: Millis,
    shortest: Millis,
    longest: Millis,
    /// None at first, and after a fast-forward, which leaves no gap to measure.
    last_try: Option<Millis>,
}

impl Streak {
    pub fn note_try(&mut self, now: Millis) {
        let Some(gap) = self.last_try.replace(now).map(|last| now - last) else { return };
        self.shortest = if self.gaps == 0 { gap } else { self.shortest.min(gap) };
        self.longest = self.longest.max(gap);
        self.total += gap;
        self.gaps += 1;
    }

    pub fn last_try(&self) -> Option<Millis> {
        self.last_try
    }

    pub fn note_fast_forward(&mut self) {
        self.last_try = None;
    }

    /// Whether its tries so far, and the wait for the next, have been no longer than `gap` apart.
    pub fn keeps_up(&self, gap: Millis, now: Millis) -> bool {
        self.longest <= gap && self.last_try.is_some_and(|last| now - last <= gap)
    }

    /// The mean time between tries, once there have been enough, and one since the last fast-forward.
    pub fn period(&self) -> Option<Millis> {
        let is_steady = self.gaps + 1 >= REAL_TRIES && self.last_try.is_some();
        is_steady.then(|| (self.total / u64::from(self.gaps)).max(1))
    }

    /// The longest fast-forward from `from` that leaves real tries before `boundary`, and before the
    /// `tries_left` run out. It is none if there is doubt which of those would come first.
    pub fn room(&self, from: Millis, boundary: Millis, tries_left: Option<u32>) -> Millis {
        let Some(period) = self.period() else { return 0 };
        let time_left = boundary.saturating_sub(from);
        let by_time = time_left.saturating_sub(u64::from(LAST_TRIES) * self.longest);
        let Some(tries_left) = tries_left.map(u64::from) else { return by_time };
        let last_try =
            tries_left.saturating_sub(1) * self.shortest..=(tries_left + 1) * self.longest;
        if self.shortest != self.longest && last_try.contains(&time_left) {
            return 0;
        }
        by_time.min(tries_left.saturating_sub(LAST_TRIES.into()) * period)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn streak(times: impl IntoIterator<Item = Millis>) -> Streak {
        let mut streak = Streak::default();
        times.into_iter().for_each(|time| streak.note_try(time));
        streak
    }

    #[test]
    fn twenty_real_tries_come_first_and_one_follows_each_fast_forward() {
        assert_eq!(streak((0..19).map(|it| it * 30)).period(), None);
        let mut steady = streak((0..20).map(|it| it * 30));
        assert_eq!(steady.period(), Some(30));
        steady.note_fast_forward();
        assert_eq!(steady.period(), None);
        steady.note_try(9000);
        assert_eq!(steady.period(), Some(30));
    }

    #[test]
    fn two_real_tries_are_left_before_a_boundary_and_before_the_last() {
        let steady = streak((0..20).map(|it| it * 30));
        assert_eq!(steady.room(600, 3600, None), 3000 - 2 * 30);
        assert_eq!(steady.room(600, 3600, Some(10)), 8 * 30);
        assert_eq!(steady.room(600, 650, None), 0);
    }

    #[test]
    fn uneven_tries_are_not_assumed_if_the_last_could_fall_on_either_side_of_the_boundary() {
        // The gaps are 32 and 28 by turns, so 100 more tries take from 2,800 to 3,200.
        let uneven = streak((0..21).map(|it| it * 30 + it % 2 * 2));
        assert_eq!(uneven.room(0, 3000, Some(100)), 0);
        assert_eq!(uneven.room(0, 4000, Some(100)), 98 * 30);
        assert_eq!(uneven.room(0, 2000, Some(100)), 2000 - 2 * 32);
    }
}
