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

#[cfg(test)]
mod tests {
    use dlq_drill_core::facts::{CopyId, Who};
    use dlq_drill_core::scenario::Scenario;
    use dlq_drill_core::time::{HOUR, MINUTE};

    use super::*;

    const RELAY: Who = Who { actor: ActorId(1), instance: 1 };
    const OUTAGE: &str = "faults: [outage: { target: bus, for: 1h }]";

    /// The relay reads `q`, and `counted` is read by another and has a dead-letter queue.
    struct Run(SteadyFailure, Scenario);

    impl Run {
        /// It has failed in this way since the start.
        fn failing(why: Refusal, rest: &str, has_own_code: bool) -> Self {
            let yaml = "events: { count: 1 }
queues: { q: {}, counted: { dead_letter: { queue: dlq, max_receives: 9 } }, dlq: {} }
relay: [{ name: a, from: q }, { name: b, from: counted }]";
            let scenario = Scenario::from_yaml(&format!("{yaml}\n{rest}")).unwrap();
            let mut pipeline = scenario.spec.pipeline();
            pipeline.own_code = Vec::from_iter(has_own_code.then_some(RELAY.actor));
            let mut run = Self(SteadyFailure::new(&scenario.spec, &pipeline), scenario);
            assert!(run.is_disturbed_by(&refused(why), 0));
            run
        }

        fn is_disturbed_by(&mut self, fact: &Fact, now: Millis) -> bool {
            self.0.fold(&self.1.spec, fact, now)
        }
    }

    fn refused(why: Refusal) -> Fact {
        let (events, to) = (Default::default(), Target::Place(PlaceId(1)));
        Fact::Called { events, by: RELAY, to, contact: Contact::Refused(why), error: None }
    }

    #[test]
    fn only_a_lasting_failure_that_was_seen_since_the_last_fault_s_edge_is_steady() {
        use Refusal::*;
        for (first, second, now, is_disturbed) in [
            (Unavailable, Unavailable, HOUR - 1, false),
            (Unavailable, Unavailable, HOUR, true),
            (Unavailable, Denied, MINUTE, true),
            (Throttled, Throttled, MINUTE, true),
            (ConditionFailed, ConditionFailed, MINUTE, true),
        ] {
            let mut run = Run::failing(first, OUTAGE, false);
            assert_eq!(
                run.is_disturbed_by(&refused(second), now),
                is_disturbed,
                "{second:?} {now}"
            );
        }
    }

    #[test]
    fn only_the_producer_s_events_and_expiries_of_an_endless_queue_in_an_outage_disturb_nothing() {
        let pipeline = Run::failing(Refusal::Unavailable, OUTAGE, false).1.spec.pipeline();
        let stored = |place, sender: Option<ActorId>| {
            let mut fact = Fact::placed(0, pipeline.place_id(place));
            if let Fact::Stored { by, .. } = &mut fact {
                *by = sender.map(|actor| Who { actor, ..RELAY });
            }
            fact
        };
        let removed = |place, how| Fact::Removed {
            copy: CopyId::of(0, pipeline.place_id(place)),
            how,
            by: None,
        };
        for (fact, is_turnover) in [
            (stored("q", Some(ActorId::PRODUCER)), true),
            (stored("q", Some(RELAY.actor)), false),
            (stored("counted", Some(ActorId::PRODUCER)), false),
            (stored("dlq", None), false),
            (removed("q", Removal::Expired), true),
            (removed("q", Removal::Deleted), false),
            (removed("q", Removal::Passed), false),
            (removed("counted", Removal::Expired), false),
        ] {
            let is_disturbed =
                |why| Run::failing(why, OUTAGE, false).is_disturbed_by(&fact, MINUTE);
            assert_eq!(
                [Refusal::Unavailable, Refusal::Rejected].map(is_disturbed),
                [!is_turnover, true],
                "{fact:?}"
            );
        }
    }

    #[test]
    fn a_fast_forward_is_no_longer_than_the_failure_has_lasted_unless_built_in_code_waits_out_an_outage()
     {
        use Refusal::*;
        // The failure is steady from the second minute to the third.
        let minutes = |why, rest: &str, has_own_code| {
            let mut run = Run::failing(why, rest, has_own_code);
            assert!(run.is_disturbed_by(&Fact::Signalled { who: RELAY }, 2 * MINUTE));
            run.0.longest_fast_forward(3 * MINUTE) / MINUTE
        };
        assert_eq!([false, true].map(|it| minutes(Unavailable, OUTAGE, it)), [31, 1]);
        assert_eq!(minutes(Rejected, OUTAGE, false), 1);
        for bound in ["latency_max: 1h", "out_of_order: 0"] {
            let rest = format!("{OUTAGE}\nexpect: {{ {bound} }}");
            assert_eq!(
                [Unavailable, Rejected].map(|it| minutes(it, &rest, true)),
                [1, 0],
                "{bound}"
            );
        }
        for (window, expected) in [("for: 1h", 0), ("at: 1h", 1), ("for: 1m", 1)] {
            let rest = format!("faults: [outage: {{ target: bus, share: 50%, {window} }}]");
            assert_eq!(minutes(Unavailable, &rest, true), expected, "{window}");
        }
    }
}
