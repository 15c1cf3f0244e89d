//! Scenario time, on tokio's clock.
//!
//! In an embedded drill that clock is paused, and so jumps to the next timer whenever every task is
//! waiting. That is all there is to virtual time: three idle days are one jump.

use std::time::{Duration, SystemTime};

use dlq_drill_core::time::{Millis, calendar};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock {
    start: Instant,
}

impl Clock {
    pub fn start() -> Self {
        Self { start: Instant::now() }
    }

    pub fn now(self) -> Millis {
        self.elapsed().as_millis() as Millis
    }

    /// [`Clock::now`] as finely as a program's own clock has it.
    pub fn elapsed(self) -> Duration {
        self.start.elapsed()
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
