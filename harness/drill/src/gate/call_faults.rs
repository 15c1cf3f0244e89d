//! Which faults hit a call. They apply in the order of this file.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::limiter::Limiter;
use crate::clock::Millis;
use crate::fact::{Refusal, Target};
use crate::layout::{ActorId, Layout};
use crate::random;
use crate::scenario::Reach;
use crate::scenario::spec::{Call, Fault, OutageForm, Spec, Window};
use crate::scenario::units::Share;

/// A call, as faults see it when it arrives.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival {
    pub now: Millis,
    pub to: Target,
    pub call: Call,
    /// None for a caller that the scenario does not name.
    pub by: Option<ActorId>,
}

/// Indexes of the scenario's faults.
type Hits = SmallVec<[usize; 2]>;

/// The call has no effect.
#[derive(Clone, Copy, Debug)]
pub(super) struct Refused {
    pub fault: Option<usize>,
    pub why: Refusal,
    pub retry_after: Option<Millis>,
}

/// What becomes of the reply to a call that took effect.
#[derive(Debug, Default)]
pub(super) struct Afterwards {
    pub faults: Hits,
    pub is_lost: bool,
    pub delay: Millis,
}

#[derive(Debug)]
enum Effect {
    Outage(Refusal),
    Throttle {
        limiter: Limiter,
        retry_after: Option<Millis>,
    },
    PartialFailure,
    LostAck,
    Delay(Millis),
    /// With the messages that have been delivered again already.
    Redelivery(FxHashSet<u64>),
}

#[derive(Debug)]
struct Rule {
    fault: usize,
    effect: Effect,
    window: Window,
    reach: Reach,
    share: Share,
    times_left: u64,
    seed: u64,
    draws: u64,
}

impl Rule {
    fn covers(&self, arrival: &Arrival) -> bool {
        self.times_left > 0
            && self.window.contains(arrival.now)
            && self.reach.covers(arrival.to, arrival.call, arrival.by)
    }

    fn draw(&mut self) -> bool {
        self.draws += 1;
        self.share.is_all() || self.share.covers(random::draw(self.seed, self.draws))
    }
}

#[derive(Debug)]
pub(super) struct CallFaults(Vec<Rule>);

impl CallFaults {
    pub fn new(spec: &Spec, layout: &Layout) -> Self {
        let rule = |(index, fault): (usize, &Fault)| {
            let effect = match fault {
                Fault::Outage(outage) => Effect::Outage(match outage.form {
                    OutageForm::Unavailable => Refusal::Unavailable,
                    OutageForm::Denied => Refusal::Denied,
                    OutageForm::Reset => Refusal::Reset,
                    OutageForm::Hang => Refusal::Hang,
                }),
                Fault::Throttle(it) => Effect::Throttle {
                    limiter: Limiter::new(it.limit),
                    retry_after: it.retry_after.map(|span| span.0),
                },
                Fault::PartialFailure(_) => Effect::PartialFailure,
                Fault::LostAck(_) => Effect::LostAck,
                Fault::Delay(delay) => Effect::Delay(delay.add.0),
                Fault::Redelivery(_) => Effect::Redelivery(FxHashSet::default()),
                Fault::Poison(_) | Fault::Crash(_) | Fault::Pause(_) => return None,
            };
            let scope =
                if let Fault::Redelivery(it) = fault { it.scope() } else { fault.scope()? };
            // The stream follows from what the fault says, not from its place in the list.
            let fingerprint = fault.fingerprint();
            let twins = spec.faults[..index]
                .iter()
                .filter(|other| other.fingerprint() == fingerprint)
                .count();
            Some(Rule {
                fault: index,
                effect,
                window: fault.window(),
                reach: Reach::new(scope, layout),
                share: scope.share,
                times_left: scope.times.unwrap_or(u64::MAX),
                seed: fingerprint.number(twins as u64).seed(spec.seed),
                draws: 0,
            })
        };
        Self(spec.faults.iter().enumerate().filter_map(rule).collect())
    }

    fn covering(
        &mut self,
        arrival: &Arrival,
        is_wanted: fn(&Effect) -> bool,
    ) -> impl Iterator<Item = &mut Rule> {
        self.0.iter_mut().filter(move |rule| is_wanted(&rule.effect) && rule.covers(arrival))
    }

    /// Outages, and then throttles. The first that hits refuses the call.
    pub fn refusal(&mut self, arrival: &Arrival) -> Option<Refused> {
        let kinds: [fn(&Effect) -> bool; 2] =
            [|it| matches!(it, Effect::Outage(_)), |it| matches!(it, Effect::Throttle { .. })];
        kinds.into_iter().find_map(|kind| {
            self.covering(arrival, kind).find_map(|rule| {
                let (why, retry_after) = match (rule.draw(), &mut rule.effect) {
                    (true, Effect::Outage(why)) => (*why, None),
                    (true, Effect::Throttle { limiter, retry_after }) => (!limiter
                        .admits(arrival.now))
                    .then_some((Refusal::Throttled, *retry_after))?,
                    _ => return None,
                };
                rule.times_left -= 1;
                Some(Refused { fault: Some(rule.fault), why, retry_after })
            })
        })
    }

    /// For each of a batch's `entries`, the fault that fails it, if any.
    pub fn failed_entries(
        &mut self,
        arrival: &Arrival,
        entries: usize,
    ) -> SmallVec<[Option<usize>; 10]> {
        let mut failed = SmallVec::<[Option<usize>; 10]>::from_elem(None, entries);
        for rule in self.covering(arrival, |it| matches!(it, Effect::PartialFailure)) {
            let mut has_hit = false;
            for entry in failed.iter_mut().filter(|entry| entry.is_none()) {
                if rule.draw() {
                    (*entry, has_hit) = (Some(rule.fault), true);
                }
            }
            rule.times_left -= u64::from(has_hit);
        }
        failed
    }

    /// The fault for which the delete of message `serial` in a standard queue leaves it in place.
    pub fn redelivery(&mut self, arrival: &Arrival, serial: u64) -> Option<usize> {
        self.covering(arrival, |it| matches!(it, Effect::Redelivery(_))).find_map(|rule| {
            let is_chosen = rule.share.covers(random::draw(rule.seed, serial));
            let Effect::Redelivery(done) = &mut rule.effect else { return None };
            (is_chosen && done.insert(serial)).then_some(rule.fault)
        })
    }

    /// Lost acks and delays. All that hit apply.
    pub fn afterwards(&mut self, arrival: &Arrival) -> Afterwards {
        let mut afterwards = Afterwards::default();
        for rule in self.covering(arrival, |it| matches!(it, Effect::LostAck | Effect::Delay(_))) {
            if rule.draw() {
                rule.times_left -= 1;
                afterwards.faults.push(rule.fault);
                match rule.effect {
                    Effect::Delay(length) => afterwards.delay += length,
                    _ => afterwards.is_lost = true,
                }
            }
        }
        afterwards
    }
}
