//! What the platform tells the kernel about instances: their birth, and what it gives them.

use std::sync::Arc;

use dlq_drill_core::facts::{EventId, Fact, Removal, Who};
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::time::Millis;

use super::Kernel;
use super::instance::Instance;
use super::state::State;

impl Kernel {
    /// Tells the kernel of a new instance.
    pub fn register(&self, instance: &Arc<Instance>) {
        self.state.lock().crashes.register(instance);
    }

    /// Follows what `instance` has in flight from now until its death. Until
    /// [`Kernel::note_started`], it may be silent for `start_up` more than its patience.
    pub fn track(self: &Arc<Self>, instance: &Arc<Instance>, start_up: Millis) {
        let changed = self.state.lock().in_flight.track(instance, start_up);
        let kernel = self.clone();
        let instance = instance.clone();
        self.spawn(async move {
            loop {
                let deadline = kernel.give_up_if_silent(instance.who);
                tokio::select! {
                    biased;
                    () = instance.death() => break,
                    () = changed.notified() => {}
                    () = kernel.clock.sleep_until(deadline) => {}
                }
            }
            kernel.state.lock().in_flight.forget(instance.who);
        });
    }

    /// Gives the time at which `who` was, or will be, taken to be done.
    fn give_up_if_silent(&self, who: Who) -> Option<Millis> {
        let State { in_flight, now, .. } = &mut *self.step();
        let deadline = in_flight.done_by(who)?;
        if deadline <= *now {
            in_flight.give_up_on(who, *now);
        }
        Some(deadline)
    }

    /// When `who` is taken to be done with what it has in flight; none if it has nothing.
    pub fn done_by(&self, who: Who) -> Option<Millis> {
        self.state.lock().in_flight.done_by(who)
    }

    /// `who` has made its first call.
    pub fn note_started(&self, who: Who) {
        let State { in_flight, now, .. } = &mut *self.step();
        in_flight.note_started(who, *now);
    }

    /// `holder` has just been given `events`, other than by a call of its own.
    pub fn hand_over(&self, holder: &Instance, events: &[EventId]) {
        self.step().hand_over(holder, events);
    }

    /// `publisher` has just passed an event on, other than by a call.
    pub fn note_publish(&self, publisher: &Instance) {
        self.step().note_publish(publisher);
    }

    /// At the start of its window, the crash at index `fault` kills whatever has events.
    pub fn crash_now(&self, fault: usize) {
        let mut state = self.step();
        let State { crashes, in_flight, now, .. } = &mut *state;
        let has_events = |instance: &Instance| {
            instance.is_holding() || in_flight.done_by(instance.who).is_some()
        };
        let hits = crashes.on_time(fault, *now, has_events);
        state.record_hits(hits);
    }

    /// The producer has made `event`, and has its only copy.
    pub fn produce(&self, event: EventId) {
        let workload = self.workload();
        let fault = workload.poison(event).map(|poison| poison.fault);
        let poison = fault.map(|fault| fault as u16);
        let mut state = self.step();
        state.record(Fact::Produced { event, key: workload.key(event), poison });
        state.record_hits(fault);
        state.record(Fact::placed(event, PlaceId::PRODUCER));
    }

    /// The user's producer is about to be given `event`.
    pub fn entrust(&self, producer: &Instance, event: EventId) {
        let mut state = self.step();
        state.in_flight.note_unsent(event);
        state.hand_over(producer, &[event]);
    }

    /// The user's producer has ended, and what it had not sent has gone with it.
    /// Says whether there was any such event.
    pub fn write_off(&self, how: Removal) -> bool {
        let mut state = self.step();
        let unsent = state.in_flight.take_unsent();
        for event in &unsent {
            state.leave_producer(*event, how);
        }
        !unsent.is_empty()
    }

    /// The producer no longer has `event`.
    pub fn leave_producer(&self, event: EventId, how: Removal) {
        self.step().leave_producer(event, how);
    }
}
