use dlq_drill_import::graph::Standing;

use super::{Check, Evidence, Level, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Error,
    Check::Path(check),
    "A policy, a role or a key refuses a hop that AWS deploys all the same.",
    "SNS and EventBridge do not try a denied delivery again, and Lambda drops a dead letter that it may not write. The \
     stack deploys, and nothing shows the loss but a metric. The finding points at the policy and at the hop, and names \
     the statement to add. If the grant is made outside these files, export the resource, and the scan asks instead.",
);

fn check(evidence: &Evidence) -> Vec<RuleFinding> {
    let hops = &evidence.path.hops;
    let blocked = hops.blocked.iter().filter(|it| it.standing == Standing::Denied && !evidence.is_inconclusive);
    let blocked = blocked.map(|it| RuleFinding::of_hop(it, it.headline.clone()));
    let cut = hops.cut.iter().filter(|_| evidence.losses.outage);
    blocked.chain(cut.map(|it| RuleFinding::of_hop(it, format!("its dead letters are lost: {}", it.headline)))).collect()
}
