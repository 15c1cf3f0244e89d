//! Outages and pauses: when each really ended, and which events it held back.
//!
//! `recovery` counts from the end of a disruption. A second one that overlaps it puts that end off,
//! but only for an event that it truly held back. Otherwise a trifling fault that lasts all day
//! would make any recovery look instant.

use super::story::{Line, Step};
use crate::faults::{self, Fault, Reach, Window};
use crate::pipeline::{ActorId, Call, Pipeline, Target};
use crate::scenario::spec::Spec;
use crate::time::Millis;

/// An outage with fewer hits than this left could be used up by a redrive that kept trying.
const ENDLESS_HITS: u64 = 1000;

/// What a disruption makes impossible.
#[derive(Debug)]
enum Blocked {
    Calls(Reach),
    Actor(ActorId),
}

/// One fault that blocks something, and what it has been seen to do in this run.
#[derive(Debug)]
struct Disruption {
    /// Its index among the scenario's faults.
    fault: usize,
    window: Window,
    blocked: Blocked,
    /// Whether it lets a share of the calls through.
    is_partial: bool,
    times: Option<u64>,
    /// Whether it lets some calls through first.
    has_skip: bool,
    /// Whether `recovery` counts from its end. Failed entries are no outage.
    is_recovered_from: bool,
    /// How often it has touched an event, and when first and last.
    hits: u64,
    first_hit: Millis,
    last_hit: Millis,
}

/// The end of a disruption.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct End {
    pub at: Millis,
    /// The events made before this are those that have to recover.
    pub made_before: Millis,
}

impl Disruption {
    /// One that is limited by `times` or `skip` blocks nothing until a call meets it.
    fn start(&self) -> Millis {
        if self.times.is_some() || self.has_skip { self.first_hit } else { self.window.start }
    }

    /// One that is limited by `times` ends at its last hit.
    fn end(&self) -> Option<End> {
        match self.times {
            Some(_) => Some(End { at: self.last_hit, made_before: self.last_hit + 1 }),
            None => self.window.end.map(|at| End { at, made_before: at }),
        }
    }

    /// Whether `step` is one that nobody could have taken while this lasted.
    fn bars(&self, step: Step, pipeline: &Pipeline) -> bool {
        let (to, call, actor) = match step {
            Step::Accepted { by, to } => (to, Call::Send, by),
            Step::Relayed { by, to } => (Target::Place(to), Call::Send, by),
            Step::Stored { place, by, .. } => (pipeline.target_at(place), Call::Send, by),
            Step::Taken { place, by } => (pipeline.target_at(place), Call::Receive, by),
            _ => return false,
        };
        match &self.blocked {
            Blocked::Calls(reach) => reach.covers(to, call, Some(actor)),
            Blocked::Actor(paused) => *paused == actor,
        }
    }
}

/// The scenario's faults that block something, in its order.
#[derive(Debug)]
pub(super) struct Disruptions(Vec<Disruption>);

impl Disruptions {
    pub fn new(spec: &Spec, pipeline: &Pipeline) -> Self {
        let disruption = |(index, fault): (usize, &Fault)| {
            let what = fault.disruption()?;
            let scope = fault.scope();
            let blocked = match what {
                // Any other place, such as a queue, still takes what is sent singly.
                faults::Disruption::Entries(scope) if !spec.has_dialect(scope.target) => {
                    return None;
                }
                faults::Disruption::Calls(scope) | faults::Disruption::Entries(scope) => {
                    Blocked::Calls(Reach::new(scope, pipeline))
                }
                faults::Disruption::Actor(name) => Blocked::Actor(pipeline.actor_id(name)),
            };

            Some(Disruption {
                fault: index,
                window: fault.window(),
                blocked,
                is_partial: scope.is_some_and(|scope| !scope.share.is_all()),
                times: scope.and_then(|scope| scope.times),
                has_skip: scope.is_some_and(|scope| scope.skip > 0),
                is_recovered_from: !matches!(what, faults::Disruption::Entries(_)),
                hits: 0,
                first_hit: 0,
                last_hit: 0,
            })
        };
        Self(spec.faults.iter().enumerate().filter_map(disruption).collect())
    }

    pub fn note_hit(&mut self, fault: usize, now: Millis) {
        if let Some(disruption) = self.0.iter_mut().find(|disruption| disruption.fault == fault) {
            if disruption.hits == 0 {
                disruption.first_hit = now;
            }
            disruption.hits += 1;
            disruption.last_hit = now;
        }
    }

    /// The outages and pauses that touched an event.
    fn felt(&self) -> impl Iterator<Item = &Disruption> {
        self.0.iter().filter(|disruption| disruption.is_recovered_from && disruption.hits > 0)
    }

    /// Those of them that let nothing through, and so can be said to have held an event back.
    fn total(&self) -> impl Iterator<Item = &Disruption> {
        self.felt().filter(|disruption| !disruption.is_partial)
    }

    /// The moments from which `recovery` is measured.
    pub fn ends(&self) -> impl Iterator<Item = End> {
        self.felt().filter_map(Disruption::end)
    }

    /// When the way was clear, from `time` on, for an event that was delivered at `delivered_at`.
    /// A disruption held the event back if its `story` has a step that had to wait for its end.
    pub fn clear_from<I: Iterator<Item = Line>>(
        &self,
        pipeline: &Pipeline,
        mut time: Millis,
        delivered_at: Millis,
        story: impl Fn() -> I,
    ) -> Millis {
        let later_end = |time: Millis| {
            self.total().find_map(|disruption| {
                let end = disruption.end()?.at;
                let waited = |line: Line| {
                    disruption.bars(line.step, pipeline)
                        && line.last_at >= end
                        && line.first_at <= delivered_at
                };
                let overlaps = disruption.start() <= time && time < end && end <= delivered_at;
                (overlaps && story().any(waited)).then_some(end)
            })
        };
        while let Some(end) = later_end(time) {
            time = end;
        }
        time
    }

    /// Until when outages, one after another, refuse every send of `actor` to `target` from `time` on.
    /// One with no `for` has no end to outlast, and is left out.
    pub fn refused_until(&self, actor: ActorId, target: Target, mut time: Millis) -> Millis {
        let later_end = |time: Millis| {
            self.0.iter().find_map(|outage| {
                let Blocked::Calls(reach) = &outage.blocked else { return None };
                let is_in_force = !outage.is_partial
                    && outage.times.is_none_or(|times| outage.hits + ENDLESS_HITS <= times);
                let refuses =
                    outage.window.contains(time) && reach.covers(target, Call::Send, Some(actor));
                outage.window.end.filter(|_| is_in_force && refuses)
            })
        };
        while let Some(end) = later_end(time) {
            time = end;
        }
        time
    }

    /// The pauses of `actor` that kept an event waiting.
    pub fn pauses_of(&self, actor: ActorId) -> impl Iterator<Item = Window> {
        let is_its = move |pause: &&Disruption| matches!(pause.blocked, Blocked::Actor(paused) if paused == actor);
        self.felt().filter(is_its).map(|pause| pause.window)
    }
}
