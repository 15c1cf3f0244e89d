use dlq_drill_core::scenario::Trigger;
use dlq_drill_core::scenario::spec::{Redrive, Relay, Spec};
use dlq_drill_core::units::Name;

use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "An event that is rejected for good has nowhere to go.",
    "Such an event is retried until it expires, and on a stream or a FIFO queue it holds up those behind it. Send it \
     to a queue that nothing reads, and alarm on that queue.",
);

const ADD_ONE: &str = "add `rejects_to` with a queue that nothing reads";

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let spec = subject.spec;
    let mut findings = Vec::new();
    for (path, relay) in subject.relays().filter(|(_, relay)| !relay_has_one(spec, relay)) {
        let reason = format!(
            "`{}` has nowhere to put an event that is rejected for good: it is retried until it is dropped",
            relay.name
        );
        let fix = match spec.trigger(relay) {
            _ if relay.pipe.is_none() => ADD_ONE,
            Trigger::Stream => "give the pipe `max_retries` and `on_failure`",
            _ => "give its queue a `dead_letter` policy",
        };
        findings.push(subject.finding(&path, reason, fix));
    }
    for (index, it) in spec.redrive.iter().enumerate().filter(|(_, it)| !redrive_has_one(spec, it)) {
        let reason = format!(
            "`{}` has no discard path: poison in `{}` is retried until it expires",
            it.name, it.from
        );
        findings.push(subject.finding(&format!("redrive/{index}"), reason, ADD_ONE));
    }
    findings
}

/// What the user's own code does with poison, only a drill can tell.
fn relay_has_one(spec: &Spec, relay: &Relay) -> bool {
    let lambda = &relay.lambda;
    let in_platform = match spec.trigger(relay) {
        Trigger::Queue | Trigger::Worker => {
            spec.queues.get(relay.source()).is_some_and(|queue| queue.dead_letter.is_some())
        }
        Trigger::Stream => {
            lambda.on_failure.is_some()
                && (lambda.retries().is_some() || lambda.max_age.0.is_some())
        }
        Trigger::Async => lambda.on_failure.is_some() || lambda.dead_letter_queue.is_some(),
    };
    in_platform
        || relay.run.is_some()
        || relay.rejects_to.is_some()
        || relay.dead_letter_to.is_some()
}

fn redrive_has_one(spec: &Spec, redrive: &Redrive) -> bool {
    let is_sorted_later = |to: &Name| {
        spec.relay.iter().any(|relay| relay.from.as_ref() == Some(to) && relay.rejects_to.is_some())
    };
    redrive.run.is_some()
        || redrive.rejects_to.is_some()
        || spec.queues[&redrive.from].dead_letter.is_some()
        || redrive.targets().any(is_sorted_later)
}
