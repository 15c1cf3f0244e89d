use dlq_drill_import::graph::{Edge, Kind, Node, Relation};
use dlq_drill_import::path::Shape;

use super::{Check, Evidence, Level, Place, Rule, RuleFinding};

pub(super) const RULE: Rule = Rule::new(
    Level::Note,
    Check::Path(check),
    "No policy was seen that lets a topic, a rule or a bucket write to a queue.",
    "These services write as themselves, so the queue's own policy must let them in. Without one, each delivery is \
     denied and dropped. The verdict takes it that the policy is elsewhere: check that it is, or declare it beside \
     the queue.",
);

fn check(&Evidence { path, graph, .. }: &Evidence) -> Vec<RuleFinding> {
    let source = path.source();
    let mut writes = Vec::new();
    let mut edges = graph.edges.iter().filter(|edge| edge.to.key() == Some(&source.resource.key));
    if let Some(edge) = edges.find(|edge| needs_policy(edge)).filter(|_| source.kind == Kind::Queue) {
        writes.push((source, graph.node(&edge.from).map_or("a source outside them", Node::title)));
    }
    if path.shape == Shape::Delivery && source.kind != Kind::Schedule {
        writes.extend(path.dead_letter_queues().into_iter().map(|queue| (queue, source.title())));
    }
    let findings = writes.into_iter().filter(|(queue, _)| !queue.has_policy).map(|(queue, writer)| {
        let reason = format!(
            "no policy for {} was seen in these files, and without one {writer} cannot write to it: the verdict takes it that there is one",
            queue.title()
        );
        RuleFinding::new(Place::of(queue, &queue.resource.at), reason)
    });
    findings.collect()
}

/// Whether AWS writes along `edge` as itself, and not with a role that it is given.
fn needs_policy(edge: &Edge) -> bool {
    matches!(edge.relation, Relation::Subscription | Relation::Notification | Relation::Target)
        && edge.part.get("RoleArn").is_null()
}
