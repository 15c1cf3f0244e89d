//! Crashes. The kernel sees the exact moments that they aim at, so it is the kernel that kills.

use std::sync::{Arc, Weak};

use dlq_drill_core::facts::{EventId, Events, Fact};
use dlq_drill_core::faults::{CrashPoint, PoisonKind, Signal, Window};
use dlq_drill_core::pipeline::{ActorId, Pipeline, PlaceId};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;

use super::Kernel;
use crate::kernel::Instance;

#[derive(Debug)]
struct Rule {
    fault: usize,
    actor: ActorId,
    window: Window,
    when: CrashPoint,
    signal: Signal,
    times_left: u64,
}

impl Rule {
    /// Signals `victim` if the rule is for it, and gives the fault's index.
    fn strike(&mut self, now: Millis, victim: &Instance) -> Option<usize> {
        let is_spent =
            victim.is_dead() || (self.signal == Signal::Term && victim.stopping.is_cancelled());
        if self.times_left == 0
            || is_spent
            || victim.who.actor != self.actor
            || !self.window.contains(now)
        {
            return None;
        }
        self.times_left -= 1;
        match self.signal {
            Signal::Kill => victim.kill(),
            Signal::Term => victim.stopping.cancel(),
        }
        Some(self.fault)
    }
}

#[derive(Debug)]
pub(super) struct Crashes {
    rules: Vec<Rule>,
    /// The instances that a crash timed by the clock may yet want.
    living: Vec<Weak<Instance>>,
}

impl Crashes {
    pub fn new(spec: &Spec, pipeline: &Pipeline) -> Self {
        let rules = spec.faults.iter().enumerate().filter_map(|(fault, it)| {
            let crash = it.try_as_crash_ref()?;
            let (actor, window) = (pipeline.actor_id(&crash.target), it.window());
            Some(Rule {
                fault,
                actor,
                window,
                when: crash.when,
                signal: crash.signal,
                times_left: crash.times,
            })
        });
        Self { rules: rules.collect(), living: Vec::new() }
    }
}

impl Kernel {
    /// Tells the kernel of a new instance.
    pub fn admit(&self, instance: &Arc<Instance>) {
        let Crashes { rules, living } = &mut *self.crashes.lock();
        if rules.iter().any(|it| {
            it.when == CrashPoint::Now && it.times_left > 0 && it.actor == instance.who.actor
        }) {
            living.retain(|it| it.strong_count() > 0);
            living.push(Arc::downgrade(instance));
        }
    }

    /// At the start of its window, the crash at index `fault` kills whatever holds events.
    pub fn crash_now(&self, fault: usize) {
        let Crashes { rules, living } = &mut *self.crashes.lock();
        let Some(rule) =
            rules.iter_mut().find(|rule| rule.fault == fault && rule.when == CrashPoint::Now)
        else {
            return;
        };
        for victim in living
            .iter()
            .filter_map(Weak::upgrade)
            .filter(|it| it.is_holding() || self.deadline_of(it.who).is_some())
        {
            rule.strike(self.now(), &victim)
                .inspect(|fault| self.record(Fact::FaultHit { fault: *fault }));
        }
    }

    /// `holder` has just been given `events`.
    pub fn handed(&self, holder: &Instance, events: impl IntoIterator<Item = EventId>) {
        if holder.who.is_platform() {
            return;
        }
        let events: Events = events.into_iter().collect();
        holder.hold(Some(self.journal.activity.holding_events()));
        self.put_in_hand(holder.who, &events);
        self.crash_at(holder, |when| when != CrashPoint::AfterPublish);
        let is_lethal = |event| self.workload.is_poison(event, PoisonKind::Crash);
        if holder.who.actor != ActorId::PRODUCER && events.into_iter().any(is_lethal) {
            holder.kill();
        }
    }

    /// Whether `queue` is where `actor` passes healthy events on to.
    pub(super) fn is_target(&self, actor: ActorId, queue: PlaceId) -> bool {
        let relays = self.spec.relay.iter().map(|it| (&it.name, &it.to));
        let mut targets = relays.chain(self.spec.redrive.iter().map(|it| (&it.name, &it.to)));
        let queue = self.pipeline.places.get(queue.index()).map(|place| &*place.name);
        actor == ActorId::PRODUCER
            || targets
                .any(|(name, to)| **name == *self.pipeline.actor(actor) && Some(&**to) == queue)
    }

    /// Its target has just taken an event from `publisher`.
    pub fn published(&self, publisher: &Instance) {
        if !publisher.who.is_platform() {
            self.crash_at(publisher, |when| when == CrashPoint::AfterPublish);
        }
    }

    fn crash_at(&self, victim: &Instance, is_now: fn(CrashPoint) -> bool) {
        for rule in self.crashes.lock().rules.iter_mut().filter(|rule| is_now(rule.when)) {
            rule.strike(self.now(), victim)
                .inspect(|fault| self.record(Fact::FaultHit { fault: *fault }));
        }
    }
}
