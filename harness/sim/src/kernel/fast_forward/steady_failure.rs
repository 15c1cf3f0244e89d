//! A stretch of time in which calls only fail, in ways already seen, and no fault starts or ends.

use dlq_drill_core::facts::{Contact, Ending, Fact, Measure, Refusal, Removal};
use dlq_drill_core::faults::Fault;
use dlq_drill_core::pipeline::{ActorId, Pipeline, PlaceId, Target};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;

#[derive(Clone, Copy, PartialEq)]
enum Failure {
    Refused(Target, Refusal),
    Ended(ActorId, Ending),
}

#[derive(Default)]
pub(super) struct SteadyFailure {
    /// When it was last disturbed.
    pub since: Millis,
    /// When a fault next starts or ends.
    pub until: Millis,
    /// Whether a fault is in force that hits some calls and not others, as with a `share`.
    has_fickle_fault: bool,
    /// The failures seen since a fault last started or ended.
    failures: Vec<Failure>,
    /// Whether the scenario bounds a count of calls, or else a time or an order.
    bounds_load: bool,
    bounds_timing: bool,
    /// Whether any of the code is the user's, which may behave differently at any try.
    has_own_code: bool,
    /// The queues that a relay reads, and that try a message for as long as they keep it.
    endless_queues: Vec<PlaceId>,
}

fn is_fickle(fault: &Fault) -> bool {
    matches!(fault, Fault::Throttle(_) | Fault::Crash(_))
        || fault.scope().is_some_and(|scope| !scope.is_steady())
}

impl SteadyFailure {
    pub fn new(spec: &Spec, pipeline: &Pipeline) -> Self {
        use Measure::*;
        let bounded = || {
            spec.bounds()
                .map(|(measure, _)| measure)
                .chain(spec.sink_bounds().map(|(_, measure, _)| measure))
        };
        let is_load = |measure| {
            matches!(
                measure,
                PeakBusRate | PeakConcurrency | Invocations | InvocationErrors | SqsRequests
            )
        };
        let is_timing = |measure: Measure| measure.is_duration() || measure == OutOfOrder;
        let sources = spec.relay.iter().filter_map(|relay| relay.from.as_ref());
        let is_endless =
            |name: &&_| spec.queues.get(*name).is_some_and(|it| it.dead_letter.is_none());
        Self {
            bounds_load: bounded().any(is_load),
            bounds_timing: bounded().any(is_timing),
            has_own_code: !pipeline.own_code.is_empty(),
            endless_queues: sources.filter(is_endless).map(|it| pipeline.place_id(it)).collect(),
            ..Self::default()
        }
    }

    /// Whether `fact` disturbs it, so that it starts again.
    pub fn fold(&mut self, spec: &Spec, fact: &Fact, now: Millis) -> bool {
        let has_run_out = now >= self.until;
        if has_run_out {
            let is_on = |fault: &&Fault| {
                fault.window().start <= now && fault.window().end.is_none_or(|end| now < end)
            };
            self.has_fickle_fault = spec.faults.iter().filter(is_on).any(is_fickle);
            self.until = spec.next_edge(now);
            self.failures.clear();
        }
        let is_disturbed = self.is_news(fact) || has_run_out;
        if is_disturbed {
            self.since = now;
        }
        is_disturbed
    }

    fn is_news(&mut self, fact: &Fact) -> bool {
        let failure = match fact {
            Fact::Refused { to, why, .. }
            | Fact::Called { to, contact: Contact::Refused(why), .. } => {
                Failure::Refused(*to, *why)
            }
            Fact::Ended { who, how, .. } => Failure::Ended(who.actor, *how),
            Fact::Received { .. }
            | Fact::Hidden { .. }
            | Fact::Invoked { .. }
            | Fact::Started { .. }
            | Fact::ReportIgnored { .. }
            | Fact::Noted { .. }
            | Fact::Request { .. }
            | Fact::SqsRequests { .. }
            | Fact::FaultHit { .. }
            | Fact::Sifted { .. }
            | Fact::Assumed { .. }
            | Fact::Called { contact: Contact::Read, .. } => return false,
            _ => return !self.is_turnover(fact),
        };
        // A throttle or a failed condition may clear by itself, so it is never steady.
        let is_passing =
            matches!(failure, Failure::Refused(_, Refusal::Throttled | Refusal::ConditionFailed));
        let is_new = !self.failures.contains(&failure);
        self.failures.extend(is_new.then_some(failure));
        is_new || is_passing
    }

    /// Whether `fact` is only an event that joins or leaves a backlog in an outage. That changes nothing for the others,
    /// as long as no count of their receives matters.
    fn is_turnover(&self, fact: &Fact) -> bool {
        let is_of_a_backlog = match fact {
            Fact::Produced { .. } => true,
            Fact::Stored { copy, by, .. } if by.is_none_or(|it| it.actor == ActorId::PRODUCER) => {
                copy.place == PlaceId::PRODUCER || self.endless_queues.contains(&copy.place)
            }
            Fact::Removed { copy, how: Removal::Passed, .. } => copy.place == PlaceId::PRODUCER,
            Fact::Removed { copy, how: Removal::Expired, .. } => {
                self.endless_queues.contains(&copy.place)
            }
            _ => false,
        };
        is_of_a_backlog && self.is_outage()
    }

    /// Whether an outage accounts for the failures, so that they last for as long as it does.
    pub fn is_outage(&self) -> bool {
        use Refusal::*;
        let mut refusals = self
            .failures
            .iter()
            .filter_map(|failure| match failure {
                Failure::Refused(_, why) => Some(why),
                Failure::Ended(..) => None,
            })
            .peekable();
        refusals.peek().is_some()
            && refusals.all(|why| matches!(why, Unavailable | Denied | Reset | Hang))
    }

    /// The longest fast-forward that may start `now`: as long as the failure has been steady, or many
    /// times that if built-in code is waiting out an outage.
    pub fn longest_fast_forward(&self, now: Millis) -> Millis {
        // Code that fails for its own reasons may recover during a fast-forward, which would be
        // seen late.
        let may_fast_forward = !self.has_fickle_fault
            && !self.bounds_load
            && (!self.bounds_timing || self.is_outage());
        let growth = if !self.has_own_code && self.is_outage() { 31 } else { 1 };
        if may_fast_forward { (now - self.since) * growth } else { 0 }
    }
}
