//! When the next request may go: our own rate, and the target's `Retry-After`.
//!
//! All requests to one target share a [`Pace`]. Each books the next free slot under a lock and then
//! sleeps outside it, so concurrent requests are spread out in the order in which they asked. Time
//! is tokio's, so all of this runs on a paused clock too.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

/// An event is better left in a queue than held for a `Retry-After` longer than this.
const LONGEST_HOLD: Duration = Duration::from_secs(300);

/// What may cut waiting short.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Patience<'a> {
    /// No request starts at or after this.
    pub deadline: Option<Instant>,
    /// Once it is cancelled no request starts, though those in flight are finished.
    pub stop: Option<&'a CancellationToken>,
}

impl Patience<'_> {
    /// Whether a request may start at `time`.
    fn allows(&self, time: Instant) -> bool {
        self.deadline.is_none_or(|deadline| time < deadline)
            && !self.stop.is_some_and(CancellationToken::is_cancelled)
    }

    /// Waits until `time`. False, without waiting, if that would leave no time for a request.
    pub async fn wait_until(&self, time: Instant) -> bool {
        let now = Instant::now();
        if !self.allows(time.max(now)) {
            return false;
        }
        match self.stop {
            _ if time <= now => true,
            Some(stop) => stop.run_until_cancelled(sleep_until(time)).await.is_some(),
            None => {
                sleep_until(time).await;
                true
            }
        }
    }
}

/// The schedule of requests to one target.
#[derive(Debug, Default)]
pub(crate) struct Pace {
    /// The time between two events; zero for no limit.
    pub interval: Duration,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// When the slots that have been booked end.
    next_slot: Option<Instant>,
    /// When the latest `Retry-After` ends.
    quiet_until: Option<Instant>,
}

impl Pace {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Holds back every request, not only the one that was told to wait.
    pub fn keep_quiet(&self, length: Duration) {
        // Capped so that an absurd header cannot silence a long-lived process for good.
        let until = Instant::now() + length.min(Duration::from_secs(86_400));
        let mut state = self.state();
        state.quiet_until = state.quiet_until.max(Some(until));
    }

    /// Waits for the turn of a request of `events`. False if it does not come in time.
    pub async fn turn(&self, events: usize, patience: Patience<'_>) -> bool {
        if self.interval.is_zero() && self.state().quiet_until.is_none() {
            return patience.allows(Instant::now());
        }
        loop {
            let slot = {
                let now = Instant::now();
                let mut state = self.state();
                if state.quiet_until.is_some_and(|until| until > now + LONGEST_HOLD) {
                    return false;
                }
                let slot = state.next_slot.max(state.quiet_until).map_or(now, |slot| slot.max(now));
                state.next_slot = Some(slot + self.interval * events as u32);
                slot
            };
            if !patience.wait_until(slot).await {
                return false;
            }
            // A `Retry-After` may have come while we waited.
            if self.state().quiet_until.is_none_or(|until| until <= Instant::now()) {
                return true;
            }
        }
    }
}
