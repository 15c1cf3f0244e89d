//! Which instance a `crash` kills, and when.
//!
//! The moments that a crash aims at, just after a receive or just after a publish, lie inside a call.
//! Only the kernel sees them, so it is the kernel that kills and not the platform.

use std::sync::{Arc, Weak};

use dlq_drill_core::faults::{Arrival, CrashPoint, Fault, Signal, Window};
use dlq_drill_core::pipeline::{ActorId, Call, Pipeline, Target};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use smallvec::SmallVec;

use super::instance::Instance;
use crate::services::Description;

/// The index of the fault, once for each instance that it has signalled.
pub(super) type Hits = SmallVec<[usize; 2]>;

#[derive(Debug)]
struct Rule {
    fault: usize,
    actor: ActorId,
    window: Window,
    when: CrashPoint,
    signal: Signal,
    times_left: u64,
    /// For a crash at a call: the calls that it is aimed at, and how many it has yet to `skip`.
    place: Option<Target>,
    calls: Option<Vec<Call>>,
    skips_left: u64,
}

impl Rule {
    /// Signals `victim` if the rule is for it, and gives the fault's index.
    fn hit(&mut self, now: Millis, victim: &Instance) -> Option<usize> {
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
    /// The instances that a crash at a set time could kill.
    living: Vec<Weak<Instance>>,
}

impl Crashes {
    pub fn new(spec: &Spec, pipeline: &Pipeline) -> Self {
        let rule = |(index, fault): (usize, &Fault)| {
            let crash = fault.try_as_crash_ref()?;
            Some(Rule {
                fault: index,
                actor: pipeline.actor_id(&crash.target),
                window: fault.window(),
                when: crash.when,
                signal: crash.signal,
                times_left: crash.times,
                place: crash.place.as_ref().map(|name| pipeline.target(name)),
                calls: crash.calls.clone(),
                skips_left: crash.skip,
            })
        };
        Self {
            rules: spec.faults.iter().enumerate().filter_map(rule).collect(),
            living: Vec::new(),
        }
    }

    pub fn register(&mut self, instance: &Arc<Instance>) {
        let may_want_it = |rule: &Rule| {
            rule.when == CrashPoint::Now && rule.times_left > 0 && rule.actor == instance.who.actor
        };
        if self.rules.iter().any(may_want_it) {
            self.living.retain(|other| other.strong_count() > 0);
            self.living.push(Arc::downgrade(instance));
        }
    }

    /// At the start of its window, the crash at index `fault` kills whatever `has_events`.
    pub fn on_time(
        &mut self,
        fault: usize,
        now: Millis,
        has_events: impl Fn(&Instance) -> bool,
    ) -> Hits {
        let is_due = |rule: &&mut Rule| rule.fault == fault && rule.when == CrashPoint::Now;
        let Some(rule) = self.rules.iter_mut().find(is_due) else { return Hits::new() };
        let victims =
            self.living.iter().filter_map(Weak::upgrade).filter(|instance| has_events(instance));
        victims.filter_map(|victim| rule.hit(now, &victim)).collect()
    }

    /// A crash that found nothing to kill at its own time strikes now.
    pub fn after_receive(&mut self, victim: &Instance, now: Millis) -> Hits {
        let rules = self
            .rules
            .iter_mut()
            .filter(|rule| matches!(rule.when, CrashPoint::Now | CrashPoint::AfterReceive));
        rules.filter_map(|rule| rule.hit(now, victim)).collect()
    }

    /// Counts a call against each `skip`, and gives the faults that are ready for it.
    pub fn aimed_at(&mut self, arrival: &Arrival, call: &Description) -> Hits {
        let is_matching = |rule: &&mut Rule| {
            matches!(rule.when, CrashPoint::BeforeCall | CrashPoint::AfterCall)
                && rule.times_left > 0
                && arrival.by == Some(rule.actor)
                && rule.window.contains(arrival.now)
                && rule.place.is_none_or(|place| call.targets().any(|to| to == place))
                && rule.calls.as_ref().is_none_or(|calls| calls.contains(&arrival.call))
        };
        let is_ready = |rule: &mut Rule| {
            let left = rule.skips_left;
            rule.skips_left = left.saturating_sub(1);
            (left == 0).then_some(rule.fault)
        };
        self.rules.iter_mut().filter(is_matching).filter_map(is_ready).collect()
    }

    /// Applies those of the `aimed` crashes that are set for this `point` of the call.
    pub fn at_call(
        &mut self,
        aimed: &Hits,
        when: CrashPoint,
        victim: &Instance,
        now: Millis,
    ) -> Hits {
        let rules =
            self.rules.iter_mut().filter(|rule| rule.when == when && aimed.contains(&rule.fault));
        rules.filter_map(|rule| rule.hit(now, victim)).collect()
    }

    pub fn after_publish(&mut self, victim: &Instance, now: Millis) -> Hits {
        let rules = self.rules.iter_mut().filter(|rule| rule.when == CrashPoint::AfterPublish);
        rules.filter_map(|rule| rule.hit(now, victim)).collect()
    }
}
