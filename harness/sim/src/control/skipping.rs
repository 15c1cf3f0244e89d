//! Skipping idle time while real processes run.
//!
//! The clock runs at wall speed while anything holds it. When nothing does, tokio's clock is paused,
//! and so jumps from timer to timer until it is held again.
//!
//! A program on the virtual clock holds it by being awake. Whatever could wake one says so first, and
//! the pacer lets go once it has seen them all asleep. A program on the real clock cannot be seen
//! into, so it holds the clock with a [`RealTime`] guard unless it is waiting for the drill.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use dlq_drill_clock::Clock as VirtualClock;
use dlq_drill_core::pipeline::ActorId;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use tokio::time::Instant;

use crate::clock::Clock;

/// Why a guard is taken, the most telling first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub(crate) enum Reason {
    #[strum(to_string = "it has a message or an event in hand")]
    Holding,
    #[strum(to_string = "it is running, and not waiting in a long poll")]
    Running,
    #[strum(to_string = "it is waiting for the reply to a call")]
    Calling,
    /// This reason and the next apply on the virtual clock too.
    #[strum(to_string = "it is waiting for something outside the drill")]
    Outside,
    #[strum(to_string = "it is starting or ending")]
    Changing,
}

/// Who keeps time from skipping.
#[derive(Clone, Debug)]
pub struct Holder {
    pub actor: ActorId,
    pub why: String,
}

#[derive(Default)]
struct State {
    /// None until the run has begun.
    clock: Option<Clock>,
    /// Whether the clock is ours to pause.
    is_on: bool,
    /// How many guards there are, by who has them and why.
    guards: BTreeMap<(Reason, ActorId), usize>,
    /// The actors whose programs have no virtual clock, each with the reason.
    real_clocks: BTreeMap<ActorId, String>,
    virtual_clocks: Vec<Weak<VirtualClock>>,
    wakes: u64,
    /// Whether a program on the virtual clock may be awake.
    may_be_awake: bool,
    /// The last such program that was seen to be.
    awake: Option<Holder>,
    paused_at: Option<Instant>,
    skipped: Duration,
}

impl State {
    fn first_guard(&self) -> Option<(Reason, ActorId)> {
        self.guards.keys().copied().find(|(reason, actor)| {
            *reason >= Reason::Outside || self.real_clocks.contains_key(actor)
        })
    }

    /// Has `clock` show the time, and run or stand as the drill's own clock does.
    fn set(&self, clock: &VirtualClock) {
        let now = self.clock.map_or(Duration::ZERO, Clock::elapsed);
        // The two are never read at quite the same moment, and neither may go back.
        match self.paused_at {
            Some(_) => clock.stop_at(now.max(clock.now())),
            None => clock.run_from(now.max(clock.now())),
        }
    }
}

#[derive(Default)]
pub(crate) struct Skipping {
    state: Mutex<State>,
    changed: Notify,
    woken: Notify,
}

/// Until it is dropped, keeps the clock at wall speed if its [`Reason`] applies to its actor's clock.
pub(crate) struct RealTime {
    skipping: Arc<Skipping>,
    key: (Reason, ActorId),
}

impl Skipping {
    /// If it `may_skip`, the runtime's clock must have been made running, and a pacer must be started.
    pub fn begin(&self, clock: Clock, may_skip: bool) {
        self.wake_after(|state| (state.clock, state.is_on) = (Some(clock), may_skip));
    }

    pub fn end(&self) {
        self.change(|state| state.is_on = false);
    }

    /// Keeps time from skipping, on behalf of `actor`.
    pub fn keep_real_time(self: &Arc<Self>, actor: ActorId, reason: Reason) -> RealTime {
        self.wake_after(|state| *state.guards.entry((reason, actor)).or_default() += 1);
        RealTime { skipping: self.clone(), key: (reason, actor) }
    }

    /// Puts `actor` on the real clock, where each of its guards keeps time from skipping.
    pub fn fall_back(&self, actor: ActorId, why: String) {
        self.wake_after(|state| {
            state.real_clocks.entry(actor).or_insert(why);
        });
    }

    pub fn real_clocks(&self) -> BTreeMap<ActorId, String> {
        self.state.lock().real_clocks.clone()
    }

    pub fn has_real_clock(&self, actor: ActorId) -> bool {
        self.state.lock().real_clocks.contains_key(&actor)
    }

    /// Keeps `clock` in step for as long as it lives.
    pub fn add(&self, clock: &Arc<VirtualClock>) {
        let mut state = self.state.lock();
        state.virtual_clocks.retain(|clock| clock.strong_count() > 0);
        state.virtual_clocks.push(Arc::downgrade(clock));
        state.set(clock);
    }

    /// A program may be about to wake, or has just been heard from.
    pub fn note_wake(&self) {
        self.wake_after(|_| {});
    }

    fn wake_after(&self, change: impl FnOnce(&mut State)) {
        self.change(|state| {
            change(state);
            if state.is_on {
                state.wakes += 1;
                state.may_be_awake = true;
                self.woken.notify_waiters();
            }
        });
    }

    pub fn wakes(&self) -> u64 {
        self.state.lock().wakes
    }

    pub fn next_wake(&self) -> Notified<'_> {
        self.woken.notified()
    }

    pub fn note_awake(&self, holder: Holder) {
        self.state.lock().awake = Some(holder);
    }

    /// Every program on the virtual clock is asleep. Says whether time now skips.
    pub fn let_go(&self) -> bool {
        self.change(|state| (state.may_be_awake, state.awake) = (false, None));
        self.state.lock().paused_at.is_some()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        match (state.is_on && !state.may_be_awake && state.first_guard().is_none(), state.paused_at)
        {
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
        state.virtual_clocks.iter().filter_map(Weak::upgrade).for_each(|clock| state.set(&clock));
        self.changed.notify_waiters();
    }

    /// Who keeps time from skipping now, and why.
    pub fn holder(&self) -> Option<Holder> {
        let state = self.state.lock();
        let guard =
            state.first_guard().map(|(reason, actor)| match state.real_clocks.get(&actor) {
                Some(why) => Holder {
                    actor,
                    why: format!("{reason}, and has no virtual clock, since {why}"),
                },
                None => Holder { actor, why: reason.to_string() },
            });
        guard.or_else(|| state.awake.clone()).filter(|_| state.is_on)
    }

    /// The scenario time that took no wall time, up to when the clock was last held.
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
        self.skipping.wake_after(|state| {
            state.guards.entry(self.key).and_modify(|count| *count -= 1);
            state.guards.retain(|_, count| *count > 0);
        });
    }
}
