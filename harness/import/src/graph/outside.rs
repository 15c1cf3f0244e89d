//! What stands for a source that is outside the files.

use std::sync::Arc;

use super::{EXTERNAL, Edge, End, Field, Graph, Kind, Node, Relation, State, nodes};
use crate::stack::Resource;
use crate::unknown::{Key, Unknown};
use crate::value::Value;

/// The kind of what `edge` polls, with settings that keep events for long, so that only the code could lose one.
fn polled(edge: &Edge) -> (&'static str, Value) {
    let reason =
        if let End::External(reason) = &edge.from { reason.to_string() } else { String::new() };
    let named =
        (reason + &edge.part.get("EventSourceArn").spelt().unwrap_or_default()).to_lowercase();
    let number = |key, value: f64| (key, Value::from(value));
    if *edge.settings.state(Field::StartingPosition) == State::Absent {
        let name = edge.part.get("EventSourceArn").spelt().filter(|it| it.ends_with(".fifo"));
        let fifo = ("FifoQueue", name.is_some().into());
        (
            "SQS::Queue",
            Value::map([
                number("MessageRetentionPeriod", 1_209_600.0),
                number("VisibilityTimeout", 43_200.0),
                fifo,
            ]),
        )
    } else if ["dynamo", "table"].iter().any(|it| named.contains(it)) {
        let view = Value::map([("StreamViewType", "NEW_AND_OLD_IMAGES".into())]);
        ("DynamoDB::Table", Value::map([("StreamSpecification", view)]))
    } else {
        ("Kinesis::Stream", Value::map([number("RetentionPeriodHours", 168.0)]))
    }
}

impl Node {
    /// What stands for the source of `edge`, which is outside the files.
    pub(crate) fn outside(edge: &Edge) -> Self {
        let (kind, properties) = match edge.relation {
            Relation::Subscription => ("SNS::Topic", Value::default()),
            Relation::Notification => ("S3::Bucket", Value::default()),
            Relation::Poll => polled(edge),
            _ => ("Events::Rule", Value::default()),
        };
        let key = Key { stack: edge.resource.key.stack.clone(), id: EXTERNAL.into() };
        let named = ["TopicArn", "Bucket", "BucketName", "Rule", "EventSourceArn"]
            .map(|it| edge.resource.get(it))
            .into_iter()
            .find(Value::is_given);
        let name = named
            .and_then(|it| it.public_text())
            .and_then(|it| Some(it.rsplit([':', '/']).next()?.to_string()));
        let reason = if let End::External(reason) = &edge.from { Some(reason) } else { None };
        let caller =
            reason.filter(|_| edge.relation == Relation::Invocation).map(|it| it.why.clone());
        let var = reason.and_then(|it| it.var.clone()).filter(|it| !it.starts_with("AWS::"));
        let title = caller
            .or(name)
            .or(var)
            .unwrap_or_else(|| format!("the source of {}", edge.resource.key.id));
        nodes::node(&Arc::new(Resource {
            key,
            doubt: None,
            construct: Some(title),
            ..edge.resource.beside("", kind, properties)
        }))
    }
}

impl Graph {
    /// Gives the edge with this `index`, whose source is outside the files, a node to start from.
    pub(crate) fn add_outside_source(&mut self, index: usize) -> &mut Node {
        let edge = &mut self.edges[index];
        let mut node = Node::outside(edge);
        let key =
            Key { id: format!("{EXTERNAL} {}", edge.resource.key.id), ..edge.resource.key.clone() };
        Arc::make_mut(&mut node.resource).key = key.clone();
        edge.from = End::Node(key.clone());
        self.nodes.entry(key).insert_entry(node).into_mut()
    }

    /// Makes up the queue or the stream of each function that polls one outside the files. Its path then has a
    /// consumer to drill, and no verdict on its settings.
    pub(crate) fn assume_sources(&mut self) {
        for index in 0..self.edges.len() {
            let edge = &self.edges[index];
            let is_a_broker =
                ["Topics", "Queues", "SelfManagedEventSource", "DocumentDBEventSourceConfig"]
                    .iter()
                    .any(|it| edge.part.get(it).is_given());
            if let End::External(reason) = edge.from.clone()
                && (edge.relation, self.kind(&edge.to), is_a_broker)
                    == (Relation::Poll, Some(Kind::Function), false)
            {
                let why = format!("it is outside these files, so one is assumed: {}", reason.why);
                self.add_outside_source(index).doubts.push(Unknown { why, ..reason });
            }
        }
    }
}
