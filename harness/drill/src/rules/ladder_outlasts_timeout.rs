use dlq_drill_core::units::Span;

use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "The retry ladder waits for longer than the function may run.",
    "The function is killed in the middle of its retries. Its last attempts never happen, and nor does what the code \
     would do after them, such as dead-lettering the event. Raise the time-out, or make fewer attempts.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let findings = subject.relays().filter_map(|(path, relay)| {
        let (ladder, timeout) = (Span(relay.retry.total_backoff()), relay.lambda.timeout);
        (relay.worker.is_none() && relay.run.is_none() && ladder >= timeout).then(|| {
            let reason = format!(
                "the retry ladder waits {ladder} in all, and the function has {timeout}: the last attempts never happen"
            );
            let fix = "raise `lambda.timeout`, or lower `retry.attempts`";
            subject.finding(&format!("{path}/retry"), reason, fix)
        })
    });
    findings.collect()
}
