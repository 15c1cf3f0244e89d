//! Which instance a `crash` kills, and when.
//!
//! The moments that a crash aims at, just after a receive or just after a publish, lie inside a call.
//! Only the kernel sees them, so it is the kernel that kills and not the platform.

use std::sync::{Arc, Weak};

use dlq_drill_core::faults::{CrashPoint, Fault, Signal, Window};
use dlq_drill_core::pipeline::{ActorId, Pipeline};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use smallvec::SmallVec;

use super::instance::Instance;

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
    /// The instances that a crash timed by the clock may yet want.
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

    /// A crash that found nothing to kill on time takes this chance too.
    pub fn after_receive(&mut self, victim: &Instance, now: Millis) -> Hits {
        let rules = self.rules.iter_mut().filter(|rule| rule.when != CrashPoint::AfterPublish);
        rules.filter_map(|rule| rule.hit(now, victim)).collect()
    }

    pub fn after_publish(&mut self, victim: &Instance, now: Millis) -> Hits {
        let rules = self.rules.iter_mut().filter(|rule| rule.when == CrashPoint::AfterPublish);
        rules.filter_map(|rule| rule.hit(now, victim)).collect()
    }
}
