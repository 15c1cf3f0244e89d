use dlq_drill_core::scenario::Trigger;

use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "A queue's mapping may run more batches at once than the function's reserved concurrency.",
    "Reserved concurrency does not slow the polling. Each batch that Lambda throttles spends a receive, so under load \
     healthy messages are dead-lettered without having been tried. Limit the mapping's own concurrency to the \
     reservation.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let polled = subject.relays().filter(|(_, it)| subject.spec.trigger(it) == Trigger::Queue);
    let findings = polled.filter_map(|(path, relay)| {
        let lambda = &relay.lambda;
        let reserved = lambda.reserved_concurrency.filter(|it| *it < lambda.concurrency)?;
        let reason = "reserved concurrency does not slow the polling: throttled batches spend receives, and healthy messages are dead-lettered";
        let path = format!("{path}/{}/reserved_concurrency", relay.platform_key());
        let fix = format!("set `concurrency: {}` too", reserved.max(1));
        Some(subject.finding(&path, reason.into(), fix))
    });
    findings.collect()
}
