//! The changes that might make a path pass, and that a template can make with no help from the code.

use dlq_drill_core::time::spell_seconds;

use super::{Path, Shape};
use crate::graph::{Edge, End, Field, Kind, Node, Relation, Settings, State};
use crate::hole::Key;
use crate::value::Value;

const DAY: u64 = 86_400;
/// The longest that SQS keeps a message.
const QUEUE_RETENTION: u64 = 14 * DAY;

#[derive(Clone, Debug, PartialEq)]
pub enum Mend {
    /// A queue or a Kinesis stream keeps events for this many seconds.
    Retention(Key, u64),
    /// The stream's reader gives up on a record at this age, while it still exists.
    MaxAge(u64),
    /// The source queue gets a dead-letter queue, after this many receives.
    RedrivePolicy(u64),
    /// The function gets a dead-letter queue.
    FunctionQueue,
    /// The subscription, the target or the pipe gets a dead-letter queue.
    DeliveryQueue,
    /// What the stream's reader gives up on goes, whole, to a bucket.
    FailureBucket,
}

impl Mend {
    /// Lower for a changed number than for a new resource, and highest for one that replaces another.
    pub fn cost(&self) -> u32 {
        match self {
            Self::Retention(..) => 1,
            Self::MaxAge(_) => 2,
            Self::RedrivePolicy(_) | Self::FunctionQueue | Self::DeliveryQueue => 4,
            Self::FailureBucket => 5,
        }
    }
}

impl Path {
    /// What is worth a try, to keep events through an outage of `survive` seconds.
    pub fn mends(&self, survive: u64) -> Vec<Mend> {
        let source = self.source();
        let longer = |node: &Node| {
            let longest = match node.kind {
                Kind::Stream => [7, 14, 30, 90, 365]
                    .map(|days| days * DAY)
                    .into_iter()
                    .find(|days| *days >= 2 * survive)
                    .unwrap_or(365 * DAY),
                _ => QUEUE_RETENTION,
            };
            (node.settings.number(Field::RetentionS)? < longest)
                .then(|| Mend::Retention(node.resource.key.clone(), longest))
        };
        let mut mends: Vec<_> =
            self.dead_letter_queues().into_iter().chain([source]).filter_map(longer).collect();
        let has_nowhere = self.failure_ends().is_empty();
        match (self.shape, self.edge()) {
            (Shape::Queue | Shape::UnreadQueue, _) if has_nowhere => {
                // Enough receives to ride out an hour, so that a brief outage still heals by itself.
                let needed = 3600 / source.settings.number(Field::VisibilityS).unwrap_or(30).max(1);
                mends.push(Mend::RedrivePolicy(
                    [5, 10, 20, 50, 120, 500]
                        .into_iter()
                        .find(|count| *count >= needed)
                        .unwrap_or(1000),
                ));
            }
            (Shape::Invocation, _) if has_nowhere => mends.push(Mend::FunctionQueue),
            (Shape::Delivery, Some(edge))
                if has_nowhere && edge.relation != Relation::Notification =>
            {
                mends.push(Mend::DeliveryQueue)
            }
            (Shape::Stream, Some(edge)) => {
                mends.extend(
                    edge.settings
                        .number(Field::MaxAgeS)
                        .is_none_or(|age| age > DAY / 4)
                        .then_some(Mend::MaxAge(DAY / 4)),
                );
                mends.extend(
                    (has_nowhere && self.graph.kind(&edge.to) == Some(Kind::Pipe))
                        .then_some(Mend::DeliveryQueue),
                );
                let has_bucket = self
                    .failure_ends()
                    .iter()
                    .any(|end| self.graph.kind(end) == Some(Kind::Bucket));
                mends.extend(
                    (!has_bucket && self.graph.kind(&edge.to) == Some(Kind::Function))
                        .then_some(Mend::FailureBucket),
                );
            }
            _ => {}
        }
        mends
    }

    pub fn mended(&self, mends: &[Mend]) -> Path {
        let mut path = self.clone();
        let source = End::Node(self.source.clone());
        let is_fifo = self.source().settings.is_on(Field::Fifo);
        for mend in mends {
            match mend {
                Mend::Retention(key, seconds) => {
                    path.graph.nodes[key].settings.set(Field::RetentionS, State::Number(*seconds))
                }
                Mend::MaxAge(seconds) => {
                    path.graph.edges[0].settings.set(Field::MaxAgeS, State::Number(*seconds))
                }
                Mend::RedrivePolicy(count) => {
                    let queue = path.add_queue("DeadLetters", is_fifo);
                    path.add_edge(source.clone(), queue, Relation::Redrive)
                        .set(Field::MaxReceives, State::Number(*count));
                }
                Mend::FunctionQueue => {
                    let queue = path.add_queue("DeadLetters", false);
                    path.add_edge(self.graph.edges[0].to.clone(), queue, Relation::DeadLetter);
                }
                Mend::DeliveryQueue => {
                    let queue = path.add_queue("DeadLetters", false);
                    let field = if self.shape == Shape::Stream {
                        Field::OnFailure
                    } else {
                        Field::DeadLetter
                    };
                    path.graph.edges[0].settings.set(field, State::Link(queue));
                }
                Mend::FailureBucket => {
                    let bucket = path.add("Failures", "S3::Bucket", Value::default());
                    path.graph.edges[0].settings.set(Field::OnFailure, State::Link(bucket));
                }
            }
        }
        path
    }

    pub(super) fn add_queue(&mut self, suffix: &str, is_fifo: bool) -> End {
        self.add(
            suffix,
            "SQS::Queue",
            Value::map([
                ("FifoQueue", is_fifo.into()),
                ("MessageRetentionPeriod", (QUEUE_RETENTION as f64).into()),
            ]),
        )
    }

    fn add(&mut self, suffix: &str, kind: &str, properties: Value) -> End {
        let owner = self.edge().map_or_else(|| &self.source().resource, |edge| &edge.resource);
        let node = Node::beside(owner, suffix, kind, properties);
        End::Node(
            self.graph.nodes.entry(node.resource.key.clone()).insert_entry(node).key().clone(),
        )
    }

    fn add_edge(&mut self, from: End, to: End, relation: Relation) -> &mut Settings {
        let resource = self.source().resource.clone();
        &mut self
            .graph
            .edges
            .push_mut(Edge {
                from,
                to,
                relation,
                settings: Settings::default(),
                qualifier: None,
                resource,
                part: Value::default(),
            })
            .settings
    }

    /// `mend` as something to do.
    pub fn in_words(&self, mend: &Mend) -> String {
        let source = self.source().title();
        let consumer = self.consumer_title();
        match mend {
            Mend::Retention(key, seconds) => format!(
                "raise the retention of {} to {}",
                self.graph.nodes[key].title(),
                spell_seconds(*seconds as f64)
            ),
            Mend::MaxAge(seconds) => format!(
                "give up on a record after {}, before it expires",
                spell_seconds(*seconds as f64)
            ),
            Mend::RedrivePolicy(count) => {
                format!("give {source} a dead-letter queue, after {count} receives")
            }
            Mend::FunctionQueue => format!("give {consumer} a dead-letter queue"),
            Mend::DeliveryQueue if self.shape == Shape::Stream => {
                format!("give {consumer} a dead-letter queue")
            }
            Mend::DeliveryQueue => format!("give the delivery to {consumer} a dead-letter queue"),
            Mend::FailureBucket => {
                match self.failure_ends().first().and_then(|end| self.graph.node(end)) {
                    Some(old) => format!(
                        "send failed batches to a bucket, which gets them whole, in place of {}, and move its alarms",
                        old.title()
                    ),
                    None => "send failed batches to a bucket, which gets them whole".into(),
                }
            }
        }
    }
}
