//! The connections that a resource declares.

mod apis;
mod deliveries;
mod functions;
mod pollers;
mod unmodelled;

pub(super) use unmodelled::service_of;

use std::sync::Arc;

use super::Field::{self, *};
use super::links::{Linked, Links};
use super::{Edge, End, Graph, Kind, Node, Relation, Setting, Settings, State, nodes};
use crate::stack::{Resource, Skipped};
use crate::unknown::Unknown;
use crate::value::Value;

pub(super) struct Builder<'a> {
    pub all: &'a [Arc<Resource>],
    pub graph: Graph,
    pub links: Links,
}

/// One resource, while its edges are added.
struct Declaring<'a> {
    graph: &'a mut Graph,
    links: &'a Links,
    resource: &'a Arc<Resource>,
    all: &'a [Arc<Resource>],
}

impl Builder<'_> {
    pub fn add(&mut self, resource: &Arc<Resource>) {
        let mut it =
            Declaring { graph: &mut self.graph, links: &self.links, resource, all: self.all };
        let all = &resource.properties;
        let own = End::Node(resource.key.clone());
        match &*resource.kind {
            "SQS::Queue" => it.redrive(own, &all.get("RedrivePolicy")),
            "SQS::RedrivePolicy" => {
                let (queue, _) = it.owner(&all.get("QueueUrl"), Kind::Queue);
                it.redrive(queue, &all.get("RedrivePolicy"));
            }
            "SNS::Topic" => all
                .get("Subscription")
                .each()
                .iter()
                .for_each(|entry| it.subscription(own.clone(), entry)),
            "SNS::Subscription" => it.subscription(it.end(&all.get("TopicArn")), all),
            "S3::Bucket" => it.notifications(&own, &all.get("NotificationConfiguration")),
            "S3::Notification" => {
                it.notifications(&it.named(&all.get("Bucket"), Kind::Bucket).0, all)
            }
            "Custom::S3BucketNotifications" => it.notifications(
                &it.named(&all.get("BucketName"), Kind::Bucket).0,
                &all.get("NotificationConfiguration"),
            ),
            // The Serverless Framework's own, for a bucket or a bus that exists already. They add the permission too.
            "Custom::S3" | "Custom::EventBridge" if all.get("FunctionName").is_given() => {
                let function = it.named(&all.get("FunctionName"), Kind::Function);
                match function.0.key() {
                    Some(_) => it.invocation(function),
                    None => it.skip("its function was not found in these files"),
                }
            }
            "Lambda::Function" => it.function(),
            "Lambda::EventSourceMapping" => it.mapping(),
            "Lambda::EventInvokeConfig" => it.invoke_config(),
            "Events::Rule" => it.rule(),
            "Events::Target" => it.target(it.named(&all.get("Rule"), Kind::Rule).0, all),
            "Scheduler::Schedule" => {
                all.get("Target").each().iter().for_each(|target| it.target(own.clone(), target))
            }
            "Pipes::Pipe" => it.pipe(),
            "CloudWatch::Alarm" => it.alarm(),
            "S3::Lifecycle" => it
                .node(&all.get("Bucket"), Kind::Bucket)
                .into_iter()
                .for_each(|bucket| bucket.expiries = nodes::expiries(&all.get("Rule"))),
            "S3::Encryption" => {
                it.node(&all.get("Bucket"), Kind::Bucket).into_iter().for_each(|bucket| {
                    bucket.key = all.get("Rule.ApplyServerSideEncryptionByDefault.KmsMasterKeyId")
                })
            }
            kind if kind.starts_with("ApiGateway")
                || ["Serverless::Api", "Serverless::HttpApi"].contains(&kind) =>
            {
                it.api()
            }
            _ => it.unmodelled(),
        }
    }

    /// Adds what can be told only once every resource has been [added](Self::add).
    pub fn finish(&mut self, resource: &Arc<Resource>) {
        Declaring { graph: &mut self.graph, links: &self.links, resource, all: self.all }
            .implied_invocation();
    }
}

impl Declaring<'_> {
    fn skip(&mut self, why: &str) {
        self.graph.skipped.push(Skipped::of(self.resource, &self.resource.at, why));
    }

    fn named(&self, value: &Value, kind: Kind) -> Linked {
        self.links.resolve(value, &self.resource.key.stack, &[kind])
    }

    fn end(&self, value: &Value) -> End {
        self.named(value, Kind::Function).0
    }

    fn node(&mut self, value: &Value, kind: Kind) -> Option<&mut Node> {
        let (end, _) = self.named(value, kind);
        self.graph.nodes.get_mut(end.key()?)
    }

    fn link(&self, value: &Value) -> Setting {
        Setting::read(value, State::Absent, "", || Some(State::Link(self.end(value))))
    }

    /// The resource of `kind` that this one adds settings to. If that is unknown, it may be any
    /// of its stack; and a name may be one of another stack.
    fn owner(&mut self, value: &Value, kind: Kind) -> Linked {
        let linked = self.named(value, kind);
        let stack = &self.resource.key.stack;
        if let End::External(reason) = &linked.0 {
            let text = value.spelt().unwrap_or_default();
            let is_named = |node: &Node| {
                node.resource
                    .get("FunctionName")
                    .or(node.resource.get("QueueName"))
                    .spelt()
                    .is_some_and(|name| text.split([':', '/']).any(|part| part == name))
            };
            let doubt = Unknown {
                why: format!("{} may be for it: {}", self.resource.key.id, reason.why),
                var: reason.var.clone(),
            };
            let nodes = self.graph.nodes.iter_mut().filter(|(key, node)| {
                node.kind == kind
                    && if value.is_unknown() { key.stack == *stack } else { is_named(node) }
            });
            nodes.for_each(|(_, node)| node.doubts.push(doubt.clone()));
        }
        linked
    }

    fn edge(
        &mut self,
        from: End,
        to: Linked,
        relation: Relation,
        part: &Value,
        settings: Vec<(Field, Setting)>,
    ) {
        let edge = Edge {
            from,
            to: to.0,
            relation,
            settings: Settings::of(settings),
            qualifier: to.1,
            resource: self.resource.clone(),
            part: part.clone(),
            run: None,
            obstacle: None,
            dead_letter_obstacle: None,
        };
        self.graph.edges.push(edge);
    }

    /// This resource has a function invoked asynchronously, by a service that is not modelled.
    fn invocation(&mut self, function: Linked) {
        let own = End::Node(self.resource.key.clone());
        self.edge(own, function, Relation::Invocation, &self.resource.properties, Vec::new());
    }

    /// An edge to what `value` names, if it names anything.
    fn plain_edge(&mut self, from: &End, value: &Value, relation: Relation) {
        if value.is_given() {
            self.edge(
                from.clone(),
                self.named(value, Kind::Function),
                relation,
                &self.resource.properties,
                Vec::new(),
            );
        }
    }

    fn redrive(&mut self, queue: End, policy: &Value) {
        let to = policy.get("deadLetterTargetArn");
        if !to.is_given() {
            return;
        }
        // A state has the policy both in the queue and in a resource of its own.
        self.graph.edges.retain(|edge| {
            edge.relation != Relation::Redrive || edge.from.key().is_none() || edge.from != queue
        });
        let settings =
            vec![(MaxReceives, Setting::count(&policy.get("maxReceiveCount"), Some(10)))];
        self.edge(queue, (self.end(&to), None), Relation::Redrive, policy, settings);
    }

    fn alarm(&mut self) {
        let all = &self.resource.properties;
        for action in [all.get("AlarmActions"), all.get("OKActions")].iter().flat_map(Value::each) {
            let to = self.named(action, Kind::Function);
            let is_known = |edge: &Edge| edge.relation == Relation::Alarm && edge.to == to.0;
            // All the alarms of one topic or function are one connection.
            if matches!(self.graph.kind(&to.0), Some(Kind::Topic | Kind::Function))
                && !self.graph.edges.iter().any(is_known)
            {
                self.edge(
                    End::Node(self.resource.key.clone()),
                    to,
                    Relation::Alarm,
                    all,
                    Vec::new(),
                );
            }
        }
        let queries = all.get("Metrics").or(all.get("MetricQuery"));
        let metrics = queries
            .each()
            .iter()
            .map(|query| query.get("MetricStat.Metric").or(query.get("Metric")));
        for metric in metrics.chain([all.clone()]) {
            let dimensions = metric.get("Dimensions");
            let listed =
                dimensions.items().iter().find(|dimension| dimension.get("Name").is("QueueName"));
            let queue = listed.map_or_else(
                || dimensions.entry("QueueName").cloned().unwrap_or_default(),
                |dimension| dimension.get("Value"),
            );
            let node = self.node(&queue, Kind::Queue);
            if let Some((node, name)) = node.zip(metric.get("MetricName").text()) {
                node.alarms.push(name);
                node.alarms.sort();
                node.alarms.dedup();
            }
        }
    }
}
