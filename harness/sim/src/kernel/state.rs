//! All that changes in a run, which lies under the kernel's one lock.
//!
//! Nothing here waits. A task locks the state, takes one step at one moment of scenario time, and
//! lets go. So a step is atomic: no call can see half of another.

use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, EventId, Fact, Removal};
use dlq_drill_core::faults::{Arrival, CrashPoint, PoisonKind};
use dlq_drill_core::pipeline::{ActorId, Pipeline, PlaceId};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use dlq_drill_core::workload::Workload;
use tokio::sync::Notify;

use super::aftermath::Aftermath;
use super::call_faults::{Afterwards, CallFaults};
use super::crashes::{Crashes, Hits};
use super::fast_forward::{FastForwarder, Retrying};
use super::in_flight::InFlight;
use super::instance::Instance;
use super::journal::Journal;
use super::trips::Trips;
use crate::control::{Control, FirstCall};
use crate::services::sqs::Queues;
use crate::services::{Common, Description, Effect, Hosted, Hosting, ServiceContext, Services};

/// What a run is made from. None of it is replaced while it lasts.
#[derive(Clone)]
pub(crate) struct Setup {
    pub spec: Arc<Spec>,
    /// As the scenario has it. Queues that the code makes get the places after these.
    pub pipeline: Arc<Pipeline>,
    pub workload: Arc<Workload>,
    pub hosting: Hosting,
    /// Whether the clock jumps when all is idle.
    pub is_virtual: bool,
    pub retrying: Retrying,
    pub control: Arc<Control>,
    pub journal: Arc<Journal>,
}

pub(super) struct State {
    pub setup: Setup,
    /// The time of the step that is being taken.
    pub now: Millis,
    services: Services,
    common: Common,
    pub faults: CallFaults,
    pub crashes: Crashes,
    pub in_flight: InFlight,
    pub fast_forwarder: FastForwarder,
    pub aftermath: Aftermath,
    pub trips: Option<Trips>,
    pub failed_calls: u64,
    /// Empty between steps. It is kept for its allocation.
    effects: Vec<Effect>,
    /// The services' next deadline, such as an expiry, as last told to the task that waits for it.
    next_deadline: Option<Millis>,
    deadline_moved: Arc<Notify>,
    /// Whether the run is over. Later calls have no effect.
    pub is_closed: bool,
}

impl State {
    /// `deadline_moved` is notified when [`State::advance`] is due sooner than it last said.
    pub fn new(setup: &Setup, deadline_moved: Arc<Notify>) -> Self {
        let Setup { spec, pipeline, workload, hosting, control, .. } = setup;
        let (services, common) = Services::new(spec, pipeline, workload, hosting);
        Self {
            now: 0,
            services,
            common,
            faults: CallFaults::new(spec, pipeline),
            crashes: Crashes::new(spec, pipeline),
            in_flight: InFlight::new(control, spec.patience.0),
            fast_forwarder: FastForwarder::new(setup),
            aftermath: Aftermath::default(),
            trips: Trips::new(spec, pipeline),
            failed_calls: 0,
            effects: Vec::new(),
            next_deadline: None,
            deadline_moved,
            is_closed: false,
            setup: setup.clone(),
        }
    }

    /// Lets `work` use one service, and then does what that asked for.
    pub fn with<S: Hosted, T>(&mut self, work: impl FnOnce(&mut S, &mut ServiceContext) -> T) -> T {
        self.in_context(|services, cx| services.lend(cx, work))
    }

    /// One service, for a question that has no effects.
    pub fn service<S: Hosted>(&mut self) -> &mut S {
        S::among(&mut self.services).0
    }

    pub fn queues_and_fast_forwarder(&mut self) -> (&mut Queues, &mut FastForwarder) {
        (Queues::among(&mut self.services).0, &mut self.fast_forwarder)
    }

    fn in_context<T>(&mut self, work: impl FnOnce(&mut Services, &mut ServiceContext) -> T) -> T {
        let workload = &self.setup.workload;
        let mut cx = ServiceContext {
            now: self.now,
            workload,
            effects: &mut self.effects,
            common: &mut self.common,
            streams: None,
        };
        let value = work(&mut self.services, &mut cx);
        if !self.effects.is_empty() {
            self.carry_out_effects();
        }
        value
    }

    fn carry_out_effects(&mut self) {
        let mut effects = std::mem::take(&mut self.effects);
        for effect in effects.drain(..) {
            match effect {
                Effect::Record(fact) => self.record(fact),
                Effect::Wake(waiting) => waiting.notify_waiters(),
                Effect::AdvanceAt(time) if self.next_deadline.is_none_or(|next| time < next) => {
                    self.next_deadline = Some(time);
                    self.deadline_moved.notify_one();
                }
                Effect::AdvanceAt(_) => {}
                Effect::Abort(reason) => self.setup.control.abort(reason),
            }
        }
        self.effects = effects;
    }

    /// Lets the services do what is due, and says when they next have something to do.
    pub fn advance(&mut self) -> Option<Millis> {
        self.in_context(Services::advance);
        self.next_deadline = self.services.next_deadline();
        // Otherwise the task that waits for it would spin, and a paused clock would never move.
        assert!(
            self.next_deadline.is_none_or(|next| next > self.now),
            "all that was due has been done"
        );
        self.next_deadline
    }

    /// [`State::advance`] ahead of the task that does it, which may not have had its turn yet.
    pub fn catch_up(&mut self) {
        if self.next_deadline.is_some_and(|next| next <= self.now) {
            self.in_context(Services::advance);
        }
    }

    pub fn record(&mut self, fact: Fact) {
        if self.is_closed && !self.will_be_audited(&fact) {
            return;
        }
        if self.setup.retrying != Retrying::Every {
            self.follow(&fact);
        }
        self.failed_calls += u64::from(fact.failed_call().is_some());
        if let Some(trips) = &mut self.trips {
            trips.fold(&fact, &self.setup.pipeline);
        }
        let sent = self.in_flight.fold(&fact, self.now);
        self.write_down(fact);
        for event in sent {
            self.leave_producer(event, Removal::Passed);
        }
    }

    /// What a call in flight at the end does to an emulator's queue still counts: the audit will see it.
    fn will_be_audited(&self, fact: &Fact) -> bool {
        match fact {
            Fact::Stored { copy, .. } | Fact::Moved { copy, .. } | Fact::Removed { copy, .. } => {
                let place = self.setup.pipeline.places.get(copy.place.index());
                self.setup.hosting.remote().is_some()
                    && place.is_none_or(|place| place.queue().is_some())
            }
            Fact::QueueSet { .. } => true,
            _ => false,
        }
    }

    /// Records that each of `faults`, by its index, has touched an event.
    pub fn record_hits(&mut self, faults: impl IntoIterator<Item = usize>) {
        for fault in faults {
            self.record(Fact::FaultHit { fault });
        }
    }

    /// The producer no longer has `event`.
    pub fn leave_producer(&mut self, event: EventId, how: Removal) {
        let copy = CopyId::of(event, PlaceId::PRODUCER);
        self.record(Fact::Removed { copy, how, by: Some(ActorId::PRODUCER) });
    }

    /// `holder` has just been given `events`, which is a moment at which it may be killed.
    pub fn hand_over(&mut self, holder: &Instance, events: &[EventId]) {
        if holder.who.is_platform() {
            return;
        }
        holder.take_events(self.setup.control.activity().holding_events());
        self.in_flight.note_given(holder.who, events, self.now);
        if self.in_flight.follows(holder.who) && !events.is_empty() {
            self.aftermath.note_dealing(self.now);
        }
        let hits = self.crashes.after_receive(holder, self.now);
        self.record_hits(hits);
        let is_lethal = |event: &EventId| self.setup.workload.is_poison(*event, PoisonKind::Crash);
        if holder.who.actor != ActorId::PRODUCER && events.iter().any(is_lethal) {
            holder.kill();
        }
    }

    pub fn crash_at_call(&mut self, aimed: &Hits, when: CrashPoint, caller: &Instance) {
        if !aimed.is_empty() {
            let hits = self.crashes.at_call(aimed, when, caller, self.now);
            self.record_hits(hits);
        }
    }

    /// Counts a call against each fault's `skip`. In a search, gives it back if it is the first of
    /// its kind.
    pub fn count_call(
        &mut self,
        arrival: &Arrival,
        call: &Description,
        caller: &Instance,
        is_hit: bool,
    ) -> Option<FirstCall> {
        self.faults.note_passed(arrival, call);
        let call_kinds = self.setup.control.call_kinds.get()?;
        // A fault's `by` names the topic, so all of its subscriptions count as one caller.
        let pipeline = &self.setup.pipeline;
        let by = pipeline.actors_called(pipeline.actor(arrival.by?)).next()?;
        let first_call = call_kinds.lock().count(by, arrival, is_hit)?;
        Some(FirstCall {
            has_entries: call.may_fail_alone.contains(&true),
            is_by_platform: caller.who.is_platform(),
            ..first_call
        })
    }

    /// Whether a search counts the call as failed. A delay that the scenario itself has is normal for
    /// that place, and would otherwise hide every call to it from the search.
    pub fn spoils_reply(&self, afterwards: &Afterwards) -> bool {
        let is_added = |fault: &usize| {
            self.setup.control.call_kinds.get().is_some_and(|it| *fault >= it.lock().written_faults)
        };
        afterwards.harm.is_lost || afterwards.faults.iter().any(is_added)
    }

    pub fn confirm(&self, first_call: FirstCall) {
        self.setup
            .control
            .call_kinds
            .get()
            .into_iter()
            .for_each(|call_kinds| call_kinds.lock().confirm(first_call));
    }

    /// Its target has just taken an event from `publisher`, which is a moment at which it may be
    /// killed.
    pub fn note_publish(&mut self, publisher: &Instance) {
        if !publisher.who.is_platform() {
            let hits = self.crashes.after_publish(publisher, self.now);
            self.record_hits(hits);
        }
    }
}
