//! Scenario time: whole milliseconds since the drill began, on tokio's clock, paused or not.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// A moment of scenario time, or a length of it.
pub(crate) type Millis = u64;

pub(crate) const SECOND: Millis = 1000;
pub(crate) const MINUTE: Millis = 60 * SECOND;
pub(crate) const HOUR: Millis = 60 * MINUTE;
pub(crate) const DAY: Millis = 24 * HOUR;

/// Monday 2026-01-05 at 00:00 UTC, when every scenario starts, in Unix milliseconds.
pub(crate) const EPOCH: u64 = 1_767_571_200_000;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    start: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { start: Instant::now() }
    }

    pub fn now(self) -> Millis {
        self.start.elapsed().as_millis() as Millis
    }

    pub fn instant(self, time: Millis) -> Instant {
        self.start + Duration::from_millis(time)
    }

    pub fn time_of_day(self) -> SystemTime {
        calendar(self.now())
    }

    pub async fn sleep(self, length: Millis) {
        if length > 0 {
            tokio::time::sleep(Duration::from_millis(length)).await;
        }
    }

    /// Sleeps until `time`, or for ever if there is none.
    pub async fn sleep_until(self, time: impl Into<Option<Millis>>) {
        match time.into() {
            Some(time) if time <= self.now() => {}
            Some(time) => tokio::time::sleep_until(self.instant(time)).await,
            None => std::future::pending().await,
        }
    }
}

/// The date and time of a moment of scenario time.
pub(crate) fn calendar(time: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(EPOCH + time)
}

pub(crate) fn seconds(time: Millis) -> f64 {
    time as f64 / 1000.0
}

/// A length as a scenario would write it, exactly: `3d 12h`, `1m 30s 5ms`.
pub(crate) fn spell(length: Millis) -> String {
    let units = [(DAY, "d"), (HOUR, "h"), (MINUTE, "m"), (SECOND, "s"), (1, "ms")];
    let mut left = length;
    let parts = units.into_iter().filter_map(|(unit, suffix)| {
        let count = left / unit;
        left %= unit;
        (count > 0).then(|| format!("{count}{suffix}"))
    });
    if length == 0 { "0s".into() } else { parts.collect::<Vec<_>>().join(" ") }
}

/// [`spell`] for the seconds that results hold.
pub(crate) fn spell_seconds(length: f64) -> String {
    spell((length * 1000.0).round() as Millis)
}
