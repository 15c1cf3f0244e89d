use dlq_drill_core::scenario::Trigger;
use dlq_drill_core::time::SECOND;
use dlq_drill_core::units::Span;

use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Pipeline(check),
    "A queue hides a message for less time than its consumer may need.",
    "A message that becomes visible while it is still being worked on is handled twice, and spends a receive. For a \
     function, AWS advises six time-outs and the batching window, which leaves room for throttled tries. A worker \
     needs the time of its slowest publish.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let findings = subject.relays().filter_map(|(path, relay)| {
        let (lambda, retry) = (&relay.lambda, &relay.retry);
        let (needed, what) = match subject.spec.trigger(relay) {
            _ if relay.is_bare_pipe() => return None,
            Trigger::Queue => (
                6 * lambda.timeout.0 + lambda.window.0,
                "six time-outs and a window, which AWS advises",
            ),
            Trigger::Worker if relay.run.is_none() => (
                retry.total_backoff() + u64::from(retry.attempts) * retry.timeout.0,
                "the slowest publish",
            ),
            _ => return None,
        };
        let (name, needed) = (relay.source(), Span(needed.next_multiple_of(SECOND)));
        let visibility = subject.spec.queues[name].visibility_timeout;
        let own_path = format!("queues/{name}/visibility_timeout");
        let timeout_path = format!("{path}/lambda/timeout");
        (visibility < needed && subject.knows(&[&own_path, &timeout_path])).then(|| {
            let reason = format!(
                "{} hides a message for {visibility}, which is less than {what} ({needed}): it can come back while {} still has it",
                subject.title(&own_path, name),
                subject.title(&path, &relay.name),
            );
            let fix = format!("set `visibility_timeout: {needed}` on `{name}`");
            subject.finding(&own_path, reason, fix).also_at(subject.place(&timeout_path))
        })
    });
    findings.collect()
}
