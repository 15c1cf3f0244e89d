use dlq_drill_core::scenario::{Declared, Forwarding};
use dlq_drill_core::units::Span;

use super::{Check, Level, Rule, RuleFinding, Subject};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Scenario(check),
    "A subscription or a rule's target has no dead-letter queue.",
    "SNS and EventBridge drop what they cannot deliver: when their retries are over, or at once if they are denied. \
     Nothing tells the publisher. Give each subscription and each target a dead-letter queue.",
);

fn check(subject: &Subject) -> Vec<RuleFinding> {
    let spec = subject.spec;
    let findings = spec.forwarders().into_iter().filter_map(|Declared { owner, path, settings }| {
        let to = settings.to();
        let patience = match settings {
            _ if settings.dead_letter().is_some() => return None,
            Forwarding::Subscription(subscription) if spec.endpoints.contains_key(to) => {
                format!("after {}", Span(subscription.delivery.length()))
            }
            Forwarding::Subscription(_) => "after 23d".into(),
            Forwarding::Target(_, _, target) => format!("after {} at most", target.max_age),
            Forwarding::Notification(_) => return None,
        };
        let reason = format!(
            "`{owner}` drops what it cannot deliver to `{to}`: {patience}, or at once if it is denied"
        );
        Some(subject.finding(&path, reason, "add `dead_letter` with a queue"))
    });
    findings.collect()
}
