//! Queues, streams, topics, buses and buckets, each written with all that its events go on to.

use dlq_drill_core::scenario::tree::{Annotation, Identity, Tree, map, text, word};

use super::names::plain;
use super::settings::{self, Owner, remarked};
use super::{Draft, code};
use crate::graph::{Edge, End, Field, Kind, Node, Relation, State};
use crate::sinks;
use crate::unknown::Key;
use crate::value::Value;

const FILTER: &str = "its filter is left out, so every event goes this way";

impl<'a> Draft<'a> {
    pub fn flows_from(&self, key: &Key) -> Vec<&'a Edge> {
        self.flows.iter().copied().filter(|edge| edge.from.key() == Some(key)).collect()
    }

    /// Writes the node at `key` as a place where events are made.
    pub fn write_from(&mut self, key: &Key) {
        let name = self.place(&self.graph.nodes[key]);
        self.entrances.insert(0, (name, key.clone()));
    }

    /// Has the events made in a bucket, which tells their first entrance of each.
    pub fn feed_by_bucket(&mut self) {
        let name = self.taken.take("made-up-bucket");
        let entrance = std::mem::replace(&mut self.entrances[0].0, name.clone());
        let keys = map([("notify", map([("to", word(entrance)), ("test_event", word(false))]))]);
        self.declare("buckets", &name, keys, "assumed: the code reads its notifications");
    }

    pub fn new_name(&mut self, node: &Node) -> String {
        // DynamoDB takes no name of under three letters.
        let is_short = node.kind == Kind::Table && plain(node.title()).len() < 3;
        let name =
            self.taken.take(&format!("{}{}", node.title(), if is_short { " table" } else { "" }));
        self.names.insert(node.resource.key.clone(), name.clone());
        name
    }

    /// The name of `node`, which is declared now unless it has been.
    pub fn place(&mut self, node: &'a Node) -> String {
        let key = &node.resource.key;
        if let Some(name) = self.names.get(key) {
            return name.clone();
        }
        let name = self.new_name(node);
        let flows = self.flows_from(key);
        let mut keys = Tree::default();
        let kind = match node.kind {
            Kind::Queue => {
                keys = self.queue(node, true);
                flows.iter().for_each(|edge| self.poller(&name, edge));
                if flows.is_empty() {
                    self.worker(node, &name);
                }
                "queues"
            }
            Kind::Stream | Kind::Table if !flows.is_empty() => {
                return self.streams(node, &name, &flows);
            }
            Kind::Function => return self.function(node, name),
            // A pipe that does not wait, or a service that is not modelled, adds nothing to what its targets get.
            Kind::Pipe | Kind::Other | Kind::Rule
                if flows.first().is_some_and(|it| it.relation != Relation::Target) =>
            {
                let names: Vec<_> = flows.iter().map(|edge| self.target(edge)).collect();
                let more = names.iter().skip(1).map(|name| (name.clone(), key.clone()));
                self.entrances.extend(more);
                return names[0].clone();
            }
            Kind::Topic if !flows.is_empty() => {
                settings::put(&mut keys, node, &[("fifo", Field::Fifo)]);
                keys.put("subscriptions", self.forwarders(&flows), "");
                "topics"
            }
            Kind::Bucket if !flows.is_empty() => {
                keys.put("notify", self.forwarders(&flows), "");
                "buckets"
            }
            Kind::Bus if !flows.is_empty() => {
                let graph = self.graph;
                let rules = flows.iter().filter_map(|edge| graph.node(&edge.to));
                keys.put("rules", rules.map(|rule| self.rule(rule)).collect(), "");
                "event_buses"
            }
            Kind::Rule | Kind::Schedule if !flows.is_empty() => {
                keys.put("rules", Tree::from_iter([self.rule(node)]), "");
                "event_buses"
            }
            _ => {
                self.dependencies.push(name.clone());
                sinks::of_kind(&node.resource.kind).map_or("endpoints", |sink| sink.key)
            }
        };
        self.declare(kind, &name, keys, node);
        name
    }

    fn rule(&mut self, rule: &Node) -> Tree {
        let remark = match rule.settings.state(Field::Schedule) {
            State::Absent => "its pattern is left out",
            _ => "its events are its ticks",
        };
        let mut keys = Tree::default();
        keys.put("name", word(plain(rule.title())), remarked(&rule.resource.at, Some(remark)));
        keys.put("targets", self.forwarders(&self.flows_from(&rule.resource.key)), "");
        keys
    }

    pub fn queue(&mut self, node: &'a Node, is_read: bool) -> Tree {
        let is_fifo = node.settings.is_on(Field::Fifo);
        let mut fields = vec![("fifo", Field::Fifo), ("retention", Field::RetentionS)];
        fields.extend(is_fifo.then_some(("content_deduplication", Field::ContentDedup)));
        if is_read {
            fields.extend([("visibility_timeout", Field::VisibilityS), ("delay", Field::DelayS)]);
        }
        let mut keys = Tree::default();
        settings::put(&mut keys, node, &fields);
        let policy = self.graph.edges_from(&node.resource.key, Relation::Redrive).next();
        if let Some(policy) = policy.filter(|_| is_read) {
            let mut inner = Tree::default();
            inner.put("queue", word(self.dead_letter_target(&policy.to, is_fifo, false)), "");
            settings::put(&mut inner, policy, &[("max_receives", Field::MaxReceives)]);
            keys.put("dead_letter", inner, &policy.place());
        }
        keys
    }

    /// The name of the place that takes failures at `end`. One that cannot be followed gets a stand-in.
    pub fn dead_letter_target(&mut self, end: &End, is_fifo: bool, may_be_bucket: bool) -> String {
        let graph = self.graph;
        let mut keys = Tree::default();
        let Some((node, rest)) = graph.node(end).zip(graph.resting_place(end)) else {
            let name = self.taken.take("unseen-failures");
            let is_bucket = may_be_bucket && end.key().is_none();
            if !is_bucket {
                keys.put("fifo", word(is_fifo), "");
                keys.put("retention", word("14d"), "");
            }
            let kind = if is_bucket { "buckets" } else { "queues" };
            self.declare(kind, &name, keys, "a stand-in: see `unsettled`");
            return name;
        };
        if let Some(name) = self.names.get(&node.resource.key) {
            return name.clone();
        }
        let name = self.new_name(node);
        let kind = match node.kind {
            Kind::Queue => {
                keys = self.queue(node, false);
                "queues"
            }
            Kind::Topic => {
                let queue = End::Node(rest.resource.key.clone());
                let queue = self.dead_letter_target(&queue, false, false);
                keys.put("subscriptions", map([("to", word(queue))]), "");
                "topics"
            }
            _ => "buckets",
        };
        self.declare(kind, &name, keys, node);
        name
    }

    /// A stream for each reader, since each has a position of its own. Gives the first's entrance.
    fn streams(&mut self, node: &'a Node, name: &str, readers: &[&'a Edge]) -> String {
        for (index, edge) in readers.iter().enumerate() {
            let entrance = if index == 0 { name.into() } else { self.taken.take(name) };
            let mut stream = entrance.clone();
            let mut keys = Tree::default();
            if node.kind == Kind::Stream {
                keys.put("kind", word("kinesis"), "");
                settings::put(&mut keys, node, &[("retention", Field::RetentionS)]);
            } else if self.with_code.is_some() {
                stream = self.taken.take(&format!("{entrance}-stream"));
                keys.put("table", word(&entrance), "");
                if let State::Text(view) = node.settings.state(Field::StreamView) {
                    keys.put("view", text(&view.to_lowercase()), "");
                }
                self.declare("tables", &entrance, code::table(node), node);
            } else {
                keys.put("retention", word("1d"), "as for every table");
            }
            self.declare("streams", &stream, keys, node);
            self.poller(&stream, edge);
            self.entrances.extend((index > 0).then(|| (entrance, node.resource.key.clone())));
        }
        name.into()
    }

    /// A list of subscriptions, targets or notifications.
    fn forwarders(&mut self, edges: &[&'a Edge]) -> Tree {
        edges.iter().map(|edge| self.forwarder(edge)).collect()
    }

    /// The name of what `edge` leads to.
    fn target(&mut self, edge: &'a Edge) -> String {
        match (self.graph.node(&edge.to), &edge.run) {
            (node, Some(run)) => self.execution(
                &node.map_or_else(|| edge.plain_sink().unwrap_or_default(), |it| it.title().into()),
                run,
            ),
            (Some(node), None) => self.place(node),
            (None, None) => self.outside_sink(edge.plain_sink().unwrap_or_default()),
        }
    }

    fn forwarder(&mut self, edge: &'a Edge) -> Tree {
        let to = self.graph.node(&edge.to);
        let name = self.target(edge);
        let mut keys = Tree::default();
        let filter = edge.settings.is_on(Field::Filtered).then_some(FILTER);
        keys.put("to", word(name), remarked(&edge.place(), filter));
        if edge.relation == Relation::Notification
            && !self.has_test_events
            && to.is_some_and(|it| [Kind::Queue, Kind::Topic].contains(&it.kind))
        {
            keys.put("test_event", word(false), "");
        }
        let is_function = to.is_some_and(|node| node.kind == Kind::Function) || edge.run.is_some();
        if !is_function {
            settings::put(&mut keys, edge, &[("raw", Field::Raw)]);
        }
        // Lambda takes an event at once, whether or not the function then fails.
        let retries = [("max_retries", Field::MaxRetries), ("max_age", Field::MaxAgeS)];
        settings::put(&mut keys, Owner { matters: !is_function, ..edge.into() }, &retries);
        let is_subscription = edge.relation == Relation::Subscription;
        if let Some(end) = edge.settings.link(Field::DeadLetter) {
            let is_fifo = is_subscription && to.is_some_and(|it| it.settings.is_on(Field::Fifo));
            keys.put("dead_letter", word(self.dead_letter_target(end, is_fifo, false)), "");
        }
        let is_endpoint =
            |node: &Node| node.kind == Kind::Other && sinks::of_kind(&node.resource.kind).is_none();
        if is_subscription && to.is_none_or(is_endpoint) {
            let of_topic = self
                .graph
                .node(&edge.from)
                .map(|it| it.resource.get("DeliveryPolicy.http"))
                .unwrap_or_default();
            let is_fixed = of_topic.get("disableSubscriptionOverrides").flag() == Some(true);
            let own = if is_fixed {
                Value::default()
            } else {
                edge.part.get("DeliveryPolicy.healthyRetryPolicy")
            };
            delivery(&own.or(of_topic.get("defaultHealthyRetryPolicy")), &mut keys);
        }
        keys
    }

    /// An endpoint for a target that is outside the files, and that only takes events.
    fn outside_sink(&mut self, title: String) -> String {
        let name = self.dependency(&title);
        let identity = Some(Identity { id: "external".into(), title });
        self.declare(
            "endpoints",
            &name,
            Tree::default(),
            Annotation { identity, ..Annotation::default() },
        );
        name
    }

    /// A new endpoint, whose outage is drilled.
    pub fn dependency(&mut self, wanted: &str) -> String {
        self.dependency_with(wanted, Tree::default())
    }

    pub fn dependency_with(&mut self, wanted: &str, mut keys: Tree) -> String {
        let name = self.taken.take(wanted);
        if let Some(body) = self.with_code.and_then(|it| it.learnt.replies.get(&name)) {
            keys.put("reply", map([("body", text(body))]), "made up");
        }
        self.declare("endpoints", &name, keys, "");
        self.dependencies.push(name.clone());
        name
    }
}

/// The retries of an HTTP subscriber.
fn delivery(policy: &Value, subscription: &mut Tree) {
    let numbers = [
        ("retries", "numRetries", ""),
        ("min_delay", "minDelayTarget", "s"),
        ("max_delay", "maxDelayTarget", "s"),
        ("no_delay_retries", "numNoDelayRetries", ""),
        ("min_delay_retries", "numMinDelayRetries", ""),
        ("max_delay_retries", "numMaxDelayRetries", ""),
    ];
    let mut keys = Tree::default();
    for (key, name, unit) in numbers {
        policy
            .get(name)
            .number()
            .into_iter()
            .for_each(|number| keys.put(key, word(format!("{number}{unit}")), ""));
    }
    policy
        .get("backoffFunction")
        .public_text()
        .into_iter()
        .for_each(|it| keys.put("backoff", text(&it.to_lowercase()), ""));
    if !keys.is_empty() {
        subscription.put(
            "delivery",
            keys,
            policy.origin.as_ref().map(Annotation::from).unwrap_or_default(),
        );
    }
}
