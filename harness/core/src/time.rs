//! Scenario time: whole milliseconds since the drill began, and how to write them.
//!
//! Time is a plain number and always an argument. Nothing in this crate can tell whether it came
//! from a virtual clock or a real one, which is why four days of retention cost nothing to test.

use std::time::{Duration, SystemTime};

/// A moment of scenario time, or a length of it.
pub type Millis = u64;

pub const SECOND: Millis = 1000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

/// Monday 2026-01-05 at 00:00 UTC, when every scenario starts, in Unix milliseconds.
pub const EPOCH: u64 = 1_767_571_200_000;

/// A moment of scenario time, like `2026-01-05T00:00:00.000Z`.
pub fn timestamp(time: Millis) -> String {
    humantime::format_rfc3339_millis(calendar(time)).to_string()
}

/// The date and time of a moment of scenario time.
pub fn calendar(time: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(EPOCH + time)
}

/// A length as results give it.
pub fn seconds(time: Millis) -> f64 {
    time as f64 / 1000.0
}

/// A length as a scenario would write it, exactly: `3d 12h`, `1m 30s 5ms`.
pub fn spell(length: Millis) -> String {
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
pub fn spell_seconds(length: f64) -> String {
    spell((length * 1000.0).round() as Millis)
}
