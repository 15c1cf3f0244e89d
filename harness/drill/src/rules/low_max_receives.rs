use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "A queue dead-letters a message after fewer than 5 receives.",
    "Each failed try spends a receive, and so does a batch that Lambda throttles. With so few, a brief outage moves \
     healthy messages to the dead-letter queue, where they wait for a person. AWS advises at least 5.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let findings = subject.spec.queues.iter().filter_map(|(name, queue)| {
        let count = queue.dead_letter.as_ref().map(|it| it.max_receives).filter(|it| *it < 5)?;
        let reason = format!(
            "with `max_receives: {count}`, a short outage or a throttled receive dead-letters healthy messages"
        );
        let path = format!("queues/{name}/dead_letter/max_receives");
        Some(subject.finding(&path, reason, "set `max_receives: 5` or more"))
    });
    findings.collect()
}
