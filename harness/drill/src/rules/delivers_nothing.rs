use dlq_drill_import::graph::Standing;

use super::{Check, Evidence, Level, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Error,
    Check::Path(check),
    "A setting drops events on a hop that is allowed.",
    "These deploy without complaint: a filter that no record can match, a bucket's filter that is not URL-encoded, a \
     rule's FIFO target with no content-based deduplication, a pipe that waits for a Standard state machine, and an \
     API's integration that cuts a body short or answers a refused send with a success.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let void = evidence.path.hops.blocked.iter().filter(|it| it.standing == Standing::Void && !evidence.is_inconclusive);
    void.map(|it| RuleFinding::of_hop(it, it.headline.clone())).collect()
}
