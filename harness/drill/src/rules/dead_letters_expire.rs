use super::{Check, Evidence, Level, Place, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Error,
    Check::Path(check),
    "Every message expires as it arrives in its dead-letter queue.",
    "A standard message's age counts from when it was first sent. If its receives take longer than the dead-letter \
     queue's retention, that queue can never hold one, and its alarm never fires. Give it 14 days.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let (path, queues) = (evidence.path, evidence.path.dead_letter_queues());
    let findings = queues.into_iter().filter(|_| evidence.losses.arrival).map(|queue| {
        let cause = format!("a message has used up the retention of {} before it has used up its receives in {}", queue.title(), path.source().title());
        RuleFinding::new(Place::of_retention(queue), "its dead letters expire as they arrive").because(cause).also_at(evidence.connection())
    });
    findings.collect()
}
