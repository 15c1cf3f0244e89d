//! Skipping idle time while real processes run.
//!
//! The clock runs at wall speed while anything holds it. When nothing does, tokio's clock is paused,
//! and so jumps from timer to timer until it is held again.
//!
//! A program on the virtual clock holds it by being awake. Whatever could wake one *stirs* first, and
//! the pacer lets go once it has seen them all asleep. A program on the real clock cannot be seen
//! into, so it holds the clock with a [`RealTime`] guard unless it is waiting for the drill.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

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
    /// This and the next hold on either clock.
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

/// The virtual clock of one process.
pub(crate) struct Dial {
    pub clock: dlq_drill_clock::Clock,
}

#[derive(Default)]
struct State {
    /// There once the run has begun.
    clock: Option<Clock>,
    /// Whether the clock is ours to pause.
    is_on: bool,
    /// How many guards there are, by who has them and why.
    guards: BTreeMap<(Reason, ActorId), usize>,
    /// The actors whose programs have no virtual clock, each with the reason.
    real_clocks: BTreeMap<ActorId, String>,
    dials: Vec<Weak<Dial>>,
    stirs: u64,
    /// Whether a program on the virtual clock may be awake.
    is_stirred: bool,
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

    /// Has `dial` show the time, and run or stand as the drill's own clock does.
    fn set(&self, dial: &Dial) {
        let now = self.clock.map_or(Duration::ZERO, Clock::elapsed);
        // The two are never read at quite the same moment, and neither may go back.
        match self.paused_at {
            Some(_) => dial.clock.stop_at(now.max(dial.clock.now())),
            None => dial.clock.run_from(now.max(dial.clock.now())),
        }
    }
}

#[derive(Default)]
pub(crate) struct Skipping {
    state: Mutex<State>,
    changed: Notify,
    stirred: Notify,
}

/// Until it is dropped, keeps the clock at wall speed if its [`Reason`] holds.
pub(crate) struct RealTime {
    skipping: Arc<Skipping>,
    key: (Reason, ActorId),
}

impl Skipping {
    /// If it `may_skip`, the runtime's clock must have been made running, and a pacer must be started.
    pub fn begin(&self, clock: Clock, may_skip: bool) {
        self.stir_after(|state| (state.clock, state.is_on) = (Some(clock), may_skip));
    }

    pub fn end(&self) {
        self.change(|state| state.is_on = false);
    }

    /// Keeps time from skipping, on behalf of `actor`.
    pub fn keep_real_time(self: &Arc<Self>, actor: ActorId, reason: Reason) -> RealTime {
        self.stir_after(|state| *state.guards.entry((reason, actor)).or_default() += 1);
        RealTime { skipping: self.clone(), key: (reason, actor) }
    }

    /// From now on, the guards of `actor` hold.
    pub fn fall_back(&self, actor: ActorId, why: String) {
        self.stir_after(|state| {
            state.real_clocks.entry(actor).or_insert(why);
        });
    }

    pub fn real_clocks(&self) -> BTreeMap<ActorId, String> {
        self.state.lock().real_clocks.clone()
    }

    pub fn has_real_clock(&self, actor: ActorId) -> bool {
        self.state.lock().real_clocks.contains_key(&actor)
    }

    /// Keeps `dial` in step for as long as it lives.
    pub fn add(&self, dial: &Arc<Dial>) {
        let mut state = self.state.lock();
        state.dials.retain(|dial| dial.strong_count() > 0);
        state.dials.push(Arc::downgrade(dial));
        state.set(dial);
    }

    /// A program may be about to wake, or has just been heard from.
    pub fn stir(&self) {
        self.stir_after(|_| {});
    }

    fn stir_after(&self, change: impl FnOnce(&mut State)) {
        self.change(|state| {
            change(state);
            if state.is_on {
                state.stirs += 1;
                state.is_stirred = true;
                self.stirred.notify_waiters();
            }
        });
    }

    pub fn stirs(&self) -> u64 {
        self.state.lock().stirs
    }

    pub fn next_stir(&self) -> Notified<'_> {
        self.stirred.notified()
    }

    pub fn note_awake(&self, holder: Holder) {
        self.state.lock().awake = Some(holder);
    }

    /// Every program on the virtual clock is asleep. Says whether time now skips.
    pub fn let_go(&self) -> bool {
        self.change(|state| (state.is_stirred, state.awake) = (false, None));
        self.state.lock().paused_at.is_some()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        match (state.is_on && !state.is_stirred && state.first_guard().is_none(), state.paused_at) {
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
        state.dials.iter().filter_map(Weak::upgrade).for_each(|dial| state.set(&dial));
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
        self.skipping.stir_after(|state| {
            state.guards.entry(self.key).and_modify(|count| *count -= 1);
            state.guards.retain(|_, count| *count > 0);
        });
    }
}
