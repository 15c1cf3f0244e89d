use super::{Check, Evidence, Level, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Path(check),
    "A dead-letter queue may not be written to, and the verdict does not turn on it.",
    "A subscription's or a rule's dead-letter queue takes only what could not be handed to the target, which no drill of \
     the consumer brings about. It would still be empty on the day that it is needed. Add the statement that the note names.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let hops = &evidence.path.hops;
    let idle = hops.idle.iter().chain(hops.cut.iter().filter(|_| !evidence.losses.outage));
    idle.map(|it| RuleFinding::of_hop(it, format!("a dead-letter queue is of no use, since {}; {}", it.why, it.fix))).collect()
}
