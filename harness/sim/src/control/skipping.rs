//! Skipping idle time while real processes run.
//!
//! The clock runs at wall speed for as long as anything has a [`RealTime`] guard. When the last one
//! goes, tokio's clock is paused, and so jumps from timer to timer until the next is taken.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dlq_drill_core::pipeline::ActorId;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// Why time cannot skip, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Reason {
    #[strum(to_string = "it has a message or an event in hand")]
    Holding,
    #[strum(to_string = "it is running, and not waiting in a long poll")]
    Running,
    #[strum(to_string = "it is waiting for the reply to a call")]
    Calling,
}

#[derive(Debug, Default)]
struct State {
    /// Whether the clock is ours to pause.
    is_on: bool,
    /// How many guards there are, by who has them and why.
    guards: BTreeMap<(Reason, ActorId), usize>,
    paused_at: Option<Instant>,
    skipped: Duration,
}

#[derive(Debug, Default)]
pub(crate) struct Skipping {
    state: Mutex<State>,
    changed: Notify,
}

/// Keeps the clock at wall speed until it is dropped.
#[derive(Debug)]
pub(crate) struct RealTime {
    skipping: Arc<Skipping>,
    key: (Reason, ActorId),
}

impl Skipping {
    /// Starts or stops skipping. The runtime's clock must have been made running.
    pub fn turn(&self, is_on: bool) {
        self.change(|state| state.is_on = is_on);
    }

    /// Keeps time from skipping, on behalf of `actor`.
    pub fn keep_real_time(self: &Arc<Self>, actor: ActorId, reason: Reason) -> RealTime {
        self.change(|state| *state.guards.entry((reason, actor)).or_default() += 1);
        RealTime { skipping: self.clone(), key: (reason, actor) }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        match (state.is_on && state.guards.is_empty(), state.paused_at) {
            (true, None) => {
                tokio::time::pause();
                state.paused_at = Some(Instant::now());
            }
            (false, Some(paused_at)) => {
                state.skipped += paused_at.elapsed();
                state.paused_at = None;
                tokio::time::resume();
            }
            _ => return,
        }
        self.changed.notify_waiters();
    }

    /// Who keeps time from skipping now, and why.
    pub fn holder(&self) -> Option<(Reason, ActorId)> {
        let state = self.state.lock();
        state.guards.keys().next().copied().filter(|_| state.is_on)
    }

    /// The scenario time that no process's clock has seen, up to the last guard.
    pub fn skipped(&self) -> Duration {
        self.state.lock().skipped
    }

    /// Sleeps until `time` on the wall clock, without giving a jump a timer to stop at.
    pub async fn wall_reaches(&self, time: std::time::Instant) {
        while let Some(left) = time.checked_duration_since(std::time::Instant::now()) {
            let changed = self.changed.notified();
            if self.state.lock().paused_at.is_some() {
                changed.await;
            } else {
                let _ = tokio::time::timeout(left, changed).await;
            }
        }
    }
}

impl Drop for RealTime {
    fn drop(&mut self) {
        self.skipping.change(|state| {
            state.guards.entry(self.key).and_modify(|count| *count -= 1);
            state.guards.retain(|_, count| *count > 0);
        });
    }
}
