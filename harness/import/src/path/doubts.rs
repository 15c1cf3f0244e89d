//! What keeps a path from a verdict, apart from unknown settings.

use super::{Path, Shape};
use crate::graph::{End, Field, Graph, InvokeConfig, Kind, Node, Obstacle, Relation, State};
use crate::unknown::{Unknown, blanks, has_blanks};
use crate::value::Value;
use dlq_drill_core::scenario::spec::places::queue::MAX_RETENTION;
use dlq_drill_core::time::seconds;

impl Path {
    /// Follows each failure destination to where events rest. One that cannot be followed becomes external.
    pub(super) fn settle_failure_ends(&mut self, whole: &Graph) {
        for end in self.failure_ends().into_iter().cloned().collect::<Vec<_>>() {
            let why = match (&end, whole.node(&end), whole.resting_place(&end)) {
                (_, Some(topic), Some(queue)) if topic.kind == Kind::Topic => {
                    let mut subscriptions =
                        whole.edges_from(&topic.resource.key, Relation::Subscription);
                    self.graph.edges.extend(
                        subscriptions
                            .find(|edge| edge.to.key() == Some(&queue.resource.key))
                            .cloned(),
                    );
                    continue;
                }
                (_, _, Some(_)) => continue,
                (End::External(reason), ..) => {
                    format!("where its failures go is unknown: {reason}")
                }
                (_, Some(node), _) if node.kind == Kind::Queue => format!(
                    "its failures go to {}, and the code that reads that decides whether they are kept",
                    node.title()
                ),
                (_, node, _) => format!(
                    "its failures go to {}, and nothing in these files is seen to keep them",
                    node.map_or("", |node| node.title())
                ),
            };
            let outside = End::External(Unknown::new(&why));
            // A stream's pointers stay pointers, whoever reads them.
            let is_for_pointers = self.shape == Shape::Stream && whole.node(&end).is_some();
            let outside = if is_for_pointers { self.add_queue_for_pointers() } else { outside };
            for (index, edge) in self.graph.edges.iter_mut().enumerate() {
                if edge.to == end && (index > 0 || self.shape == Shape::UnreadQueue) {
                    edge.to = outside.clone();
                }
                let links = edge
                    .settings
                    .0
                    .values_mut()
                    .filter(|setting| setting.state == State::Link(end.clone()));
                links.for_each(|setting| setting.state = State::Link(outside.clone()));
            }
            self.stand_ins.push(why);
        }
    }

    /// A stand-in, which keeps them for as long as SQS can.
    fn add_queue_for_pointers(&mut self) -> End {
        let owner = self.edge().map_or_else(|| &self.source().resource, |edge| &edge.resource);
        let properties = Value::map([("MessageRetentionPeriod", seconds(MAX_RETENTION).into())]);
        let node = Node::beside(owner, "Pointers", "SQS::Queue", properties);
        End::Node(
            self.graph.nodes.entry(node.resource.key.clone()).insert_entry(node).key().clone(),
        )
    }

    pub(super) fn find_doubts(&self) -> Vec<String> {
        let mut doubts = Vec::new();
        for node in self.graph.nodes.values() {
            doubts.extend(
                node.doubts
                    .iter()
                    .map(|reason| format!("{} may not be as it seems: {reason}", node.title())),
            );
            for (field, what) in [(Field::Fifo, "FIFO"), (Field::Enabled, "turned on")] {
                if let State::Unknown(reason) = node.settings.state(field) {
                    doubts.push(format!("whether {} is {what} is unknown: {reason}", node.title()));
                }
            }
        }
        for edge in &self.graph.edges {
            let is_a_node_s = self.graph.nodes.contains_key(&edge.resource.key);
            doubts.extend(edge.resource.doubt.iter().filter(|_| !is_a_node_s).map(|reason| {
                format!("{} may not be as it seems: {reason}", edge.resource.key.id)
            }));
            doubts.extend(
                edge.part
                    .why_left_out()
                    .map(|reason| format!("whether it is deployed is unknown: {reason}")),
            );
            if let State::Unknown(reason) = edge.settings.state(Field::Enabled) {
                doubts.push(format!("whether it is turned on is unknown: {reason}"));
            }
        }
        if let Some((function, edge)) =
            self.consumer().zip(self.edge()).filter(|_| self.shape == Shape::Invocation)
        {
            let (own, others): (Vec<_>, Vec<_>) =
                function.invoke_configs.iter().partition(|it| it.qualifier == edge.qualifier);
            let in_doubt = own
                .iter()
                .filter_map(|it| Some((&it.resource.key.id, it.resource.doubt.as_ref()?)));
            doubts.extend(
                in_doubt.map(|(id, reason)| format!("{id} may not be as it seems: {reason}")),
            );
            // An alias and a version, or two names that are not both known, may be the same thing.
            let may_apply = |it: &&&InvokeConfig| {
                it.qualifier.as_deref().is_some_and(|it| {
                    edge.qualifier.is_some()
                        || has_blanks(it) && blanks(it).all(|it| it.into_key().is_none())
                })
            };
            match (own.len(), others.iter().find(may_apply)) {
                (0, Some(other)) => doubts.push(format!("{} may be for another version or alias of the function than the one that is invoked", other.resource.key.id)),
                (2.., _) => doubts.push(format!("{} has several settings for asynchronous invocation", function.title())),
                _ => {}
            }
        }
        doubts.extend(self.hops.undeployable.iter().map(Obstacle::doubt));
        doubts.dedup_by(|one, other| {
            one.split_once(": ").map(|(_, why)| why) == other.split_once(": ").map(|(_, why)| why)
        });
        doubts
    }
}
