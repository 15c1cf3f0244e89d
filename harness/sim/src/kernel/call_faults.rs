//! Which faults hit a call.
//!
//! A fault's own file says what it does. This sees to the rest, in the same way for all of them: its
//! window, its scope, the share of calls that it is drawn for, and how many times it may hit.

use dlq_drill_core::faults::{
    Arrival, Effect, Fault, FaultKind, Reach, Refused, ReplyHarm, Window,
};
use dlq_drill_core::pipeline::{Call, Pipeline};
use dlq_drill_core::random;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::units::Share;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::services::{Description, Ruling};

/// What becomes of the reply to a call that takes effect.
#[derive(Debug, Default)]
pub(super) struct Afterwards {
    /// The indexes of the faults that do it.
    pub faults: SmallVec<[usize; 2]>,
    pub harm: ReplyHarm,
}

/// Which calls one fault may hit.
struct Aim {
    window: Window,
    reach: Reach,
    share: Share,
    times_left: u64,
    /// Until this is 0, the calls in its window and its reach are let through.
    skips_left: u64,
    seed: u64,
    draws: u64,
}

impl Aim {
    fn covers(&self, arrival: &Arrival) -> bool {
        self.times_left > 0
            && self.skips_left == 0
            && self.window.contains(arrival.now)
            && self.reach.covers(arrival.to, arrival.call, arrival.by)
    }

    fn draw(&mut self) -> bool {
        self.draws += 1;
        self.share.is_all() || self.share.covers(random::draw(self.seed, self.draws))
    }

    /// Lets the fault `decide` about a call that it covers and that falls in its `share`, and
    /// counts a hit.
    fn offer<T>(
        &mut self,
        arrival: &Arrival,
        decide: impl FnOnce(&Arrival) -> Option<T>,
    ) -> Option<T> {
        let decision = (self.covers(arrival) && self.draw()).then(|| decide(arrival))??;
        self.times_left -= 1;
        Some(decision)
    }
}

struct Rule {
    /// Its index in the scenario.
    fault: usize,
    aim: Aim,
    effect: Effect,
    is_throttle: bool,
    /// The messages whose delete it has undone.
    undone: FxHashSet<u64>,
}

impl Rule {
    fn may_undo(&self, arrival: &Arrival) -> bool {
        matches!(self.effect, Effect::UndoDeletes)
            && arrival.call == Call::Delete
            && self.aim.covers(arrival)
    }
}

/// The faults of one run that hit calls.
pub(super) struct CallFaults(Vec<Rule>);

impl CallFaults {
    pub fn new(spec: &Spec, pipeline: &Pipeline) -> Self {
        let rule = |(index, fault): (usize, &Fault)| {
            let effect = fault.effect()?;
            let scope = fault.calls().expect("a fault with an effect has calls to hit");
            // Its random numbers are seeded by its keys, and not by its place in the list.
            let fingerprint = fault.fingerprint();
            let earlier = spec.faults[..index].iter();
            let twins = earlier.filter(|other| other.fingerprint() == fingerprint).count();
            let aim = Aim {
                window: fault.window(),
                reach: Reach::new(scope, pipeline),
                share: scope.share,
                times_left: scope.times.unwrap_or(u64::MAX),
                skips_left: scope.skip,
                seed: fingerprint.number(twins as u64).seed(spec.seed),
                draws: 0,
            };
            Some(Rule {
                fault: index,
                aim,
                effect,
                is_throttle: matches!(fault, Fault::Throttle(_)),
                undone: FxHashSet::default(),
            })
        };
        let mut rules: Vec<Rule> = spec.faults.iter().enumerate().filter_map(rule).collect();
        // A call that an outage refuses must not use up a throttle's allowance.
        rules.sort_by_key(|rule| match rule.effect {
            Effect::Refuse(_) => FaultKind::from(&spec.faults[rule.fault]) as usize,
            _ => 0,
        });
        Self(rules)
    }

    /// Counts a call against each `skip`, once the faults have had their say on it.
    pub fn note_passed(&mut self, arrival: &Arrival, call: &Description) {
        for Rule { aim, .. } in self.0.iter_mut().filter(|rule| rule.aim.skips_left > 0) {
            let is_matching = aim.window.contains(arrival.now)
                && call.targets().any(|to| aim.reach.covers(to, arrival.call, arrival.by));
            aim.skips_left -= u64::from(is_matching);
        }
    }

    /// The first fault that refuses the call, and how.
    pub fn refusal(&mut self, arrival: &Arrival, call: &Description) -> Option<(usize, Refused)> {
        self.0.iter_mut().filter(|rule| !(rule.is_throttle && call.throttles_entries)).find_map(
            |rule| {
                let Effect::Refuse(decide) = &mut rule.effect else { return None };
                Some((
                    rule.fault,
                    call.targets()
                        .find_map(|to| rule.aim.offer(&Arrival { to, ..*arrival }, &mut *decide))?,
                ))
            },
        )
    }

    /// For each entry of a call, the fault that fails it and how, if any does. It is empty if none could.
    pub fn failed_entries(
        &mut self,
        arrival: &Arrival,
        call: &Description,
    ) -> Vec<Option<(usize, Ruling)>> {
        let mut failed = Vec::new();
        let may_fail =
            |rule: &&mut Rule| rule.is_throttle || matches!(rule.effect, Effect::FailEntries);
        for Rule { fault, aim, effect, is_throttle, .. } in self.0.iter_mut().filter(may_fail) {
            failed.resize(call.may_fail_alone.len(), None);
            let mut has_hit = false;
            for (index, entry) in failed
                .iter_mut()
                .enumerate()
                .filter(|(index, entry)| call.may_fail_alone[*index] && entry.is_none())
            {
                let arrival = Arrival {
                    to: call.entry_targets.get(index).copied().unwrap_or(arrival.to),
                    ..*arrival
                };
                match effect {
                    Effect::FailEntries if aim.covers(&arrival) && aim.draw() => {
                        *entry = Some((*fault, Ruling::Fail));
                        has_hit = true;
                    }
                    Effect::Refuse(decide) if *is_throttle && call.throttles_entries => {
                        *entry =
                            aim.offer(&arrival, &mut *decide).map(|_| (*fault, Ruling::Throttle));
                    }
                    _ => {}
                }
            }
            aim.times_left -= u64::from(has_hit);
        }
        failed
    }

    /// Whether [`CallFaults::undoing`] could have anything to say about this call.
    pub fn may_undo(&self, arrival: &Arrival) -> bool {
        self.0.iter().any(|rule| rule.may_undo(arrival))
    }

    /// The fault for which the delete of the message with this `serial` leaves it in place.
    pub fn undoing(&mut self, arrival: &Arrival, serial: u64) -> Option<usize> {
        let mut rules = self.0.iter_mut().filter(|rule| rule.may_undo(arrival));
        rules.find_map(|Rule { fault, aim, undone, .. }| {
            let is_chosen = aim.share.covers(random::draw(aim.seed, serial));
            (is_chosen && undone.insert(serial)).then_some(*fault)
        })
    }

    /// The harm that all faults together do to the reply.
    pub fn afterwards(&mut self, arrival: &Arrival, call: &Description) -> Afterwards {
        let mut afterwards = Afterwards::default();
        for rule in self.0.iter_mut().filter(|_| !call.spares_reply) {
            let Effect::HarmReply(decide) = &mut rule.effect else { continue };
            if let Some(harm) = call
                .targets()
                .find_map(|to| rule.aim.offer(&Arrival { to, ..*arrival }, &mut *decide))
            {
                afterwards.faults.push(rule.fault);
                afterwards.harm.is_lost |= harm.is_lost;
                afterwards.harm.delay += harm.delay;
            }
        }
        afterwards
    }
}
