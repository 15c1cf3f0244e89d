//! The connections that a resource declares.

use dlq_drill_core::scenario::spec::places::{event_bus, function};
use dlq_drill_core::time::SECOND;
use std::sync::Arc;

use super::Field::*;
use super::links::{Linked, Links};
use super::{Edge, End, Graph, Kind, Relation, Setting, Settings, State, nodes};
use crate::sinks;
use crate::stack::{Resource, Skipped};
use crate::unknown::Unknown;
use crate::value::{Data, Value};

pub(super) struct Builder {
    pub graph: Graph,
    pub links: Links,
}

/// One resource, while its edges are added.
struct Declaring<'a> {
    graph: &'a mut Graph,
    links: &'a Links,
    resource: &'a Arc<Resource>,
}

impl Builder {
    pub fn add(&mut self, resource: &Arc<Resource>) {
        let mut it = Declaring { graph: &mut self.graph, links: &self.links, resource };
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
            "SQS::QueuePolicy" | "SQS::QueueInlinePolicy" => {
                for queue in all.get("Queues").or(all.get("Queue")).or(all.get("QueueUrl")).each() {
                    it.node(queue, Kind::Queue)
                        .into_iter()
                        .for_each(|queue| queue.has_policy = true);
                }
            }
            "S3::Lifecycle" => it
                .node(&all.get("Bucket"), Kind::Bucket)
                .into_iter()
                .for_each(|bucket| bucket.expiry_days = nodes::expiry_days(&all.get("Rule"))),
            "Logs::SubscriptionFilter" => it.skip("log subscriptions are not drilled"),
            "IoT::TopicRule" => it.skip("IoT rules are not drilled"),
            kind => {
                if let Some((properties, why)) = sinks::of_kind(kind).and_then(|it| it.own_source)
                    && properties.iter().any(|property| all.get(property).is_given())
                {
                    it.skip(why)
                }
            }
        }
    }
}

impl Declaring<'_> {
    fn skip(&mut self, why: &str) {
        self.graph.skipped.push(Skipped::new(&self.resource.key.id, &self.resource.at, why));
    }

    fn named(&self, value: &Value, kind: Kind) -> Linked {
        self.links.resolve(value, &self.resource.key.stack, &[kind])
    }

    fn end(&self, value: &Value) -> End {
        self.named(value, Kind::Function).0
    }

    fn node(&mut self, value: &Value, kind: Kind) -> Option<&mut super::Node> {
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
            let is_named = |node: &super::Node| {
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
        settings: Vec<(super::Field, Setting)>,
    ) {
        let edge = Edge {
            from,
            to: to.0,
            relation,
            settings: Settings::of(settings),
            qualifier: to.1,
            resource: self.resource.clone(),
            part: part.clone(),
        };
        self.graph.edges.push(edge);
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

    fn subscription(&mut self, topic: End, entry: &Value) {
        let settings = vec![
            (
                Protocol,
                Setting::text(&entry.get("Protocol").with_leaves(&|name| match name.text() {
                    Some(text) => name.with_data(Data::Text(text.to_lowercase().into())),
                    None => name.clone(),
                })),
            ),
            (Raw, Setting::flag(&entry.get("RawMessageDelivery"), false)),
            (Filtered, Setting::presence(&entry.get("FilterPolicy"))),
            (DeadLetter, self.link(&entry.get("RedrivePolicy.deadLetterTargetArn"))),
        ];
        self.edge(
            topic,
            self.named(&entry.get("Endpoint"), Kind::Other),
            Relation::Subscription,
            entry,
            settings,
        );
    }

    fn notifications(&mut self, bucket: &End, config: &Value) {
        if let Some(reason) = config.first_unknown().filter(|_| config.is_unknown()) {
            return self.skip(&format!("its notifications are unknown: {reason}"));
        }
        let lists = [
            "LambdaConfigurations",
            "LambdaFunctionConfigurations",
            "QueueConfigurations",
            "TopicConfigurations",
        ]
        .map(|key| config.get(key));
        for entry in lists.iter().flat_map(Value::each) {
            let first = |keys: &[&str]| {
                keys.iter().map(|key| entry.get(key)).find(Value::is_given).unwrap_or_default()
            };
            let to =
                first(&["Function", "LambdaFunctionArn", "Queue", "QueueArn", "Topic", "TopicArn"]);
            let settings = vec![(
                Filtered,
                Setting::presence(&first(&["Filter", "FilterPrefix", "FilterSuffix"])),
            )];
            self.edge(
                bucket.clone(),
                self.named(&to, Kind::Function),
                Relation::Notification,
                entry,
                settings,
            );
        }
        let bridge = config.get("EventBridgeConfiguration");
        if !bridge.is_null() && bridge.get("EventBridgeEnabled").flag() != Some(false) {
            let bus = End::Node(nodes::default_bus_key(&self.resource.key));
            self.edge(
                bucket.clone(),
                (bus, None),
                Relation::Notification,
                &bridge,
                vec![(Filtered, State::Flag(false).into())],
            );
        }
    }

    fn function(&mut self) {
        use Kind::*;
        let Resource { key, properties, .. } = &**self.resource;
        let own = End::Node(key.clone());
        self.plain_edge(&own, &properties.get("DeadLetterConfig.TargetArn"), Relation::DeadLetter);
        let variables = properties.get("Environment.Variables");
        let mentioned = |(name, value): (&String, &Value)| {
            let keys = self.links.mentioned(
                value,
                &key.stack,
                &[Queue, Topic, Stream, Bus, Table, Bucket],
            );
            keys.into_iter().map(|key| (name.clone(), key)).collect::<Vec<_>>()
        };
        let environment: Vec<_> = variables.entries().flat_map(mentioned).collect();
        let mut places: Vec<_> = environment
            .iter()
            .map(|(_, key)| key.clone())
            .filter(|key| !matches!(self.graph.nodes[key].kind, Table | Bucket))
            .collect();
        places.sort();
        places.dedup();
        for place in places {
            self.edge(own.clone(), (End::Node(place), None), Relation::Env, properties, Vec::new());
        }
        self.graph.environments.insert(key.clone(), environment);
    }

    fn invoke_config(&mut self) {
        let all = &self.resource.properties;
        let (function, by_name) = self.owner(&all.get("FunctionName"), Kind::Function);
        let written = all.get("Qualifier");
        let alias = self.named(&written, Kind::Other).1.or(written.spelt());
        let qualifier = alias.filter(|alias| !["", "$LATEST"].contains(&&**alias)).or(by_name);
        if let Some(node) = function.key().and_then(|key| self.graph.nodes.get_mut(key)) {
            node.settings
                .0
                .insert(AsyncMaxRetries, Setting::count(&all.get("MaximumRetryAttempts"), Some(2)));
            node.settings.0.insert(
                AsyncMaxAgeS,
                Setting::positive(
                    &all.get("MaximumEventAgeInSeconds"),
                    Some(function::MAX_ASYNC_AGE / SECOND),
                ),
            );
            node.doubts.extend(self.resource.doubt.clone());
            if node.invoke_config.replace((self.resource.clone(), qualifier)).is_some() {
                node.doubts
                    .push(Unknown::new("it has several settings for asynchronous invocation"));
            }
        }
        self.plain_edge(
            &function,
            &all.get("DestinationConfig.OnFailure.Destination"),
            Relation::OnFailure,
        );
        self.plain_edge(
            &function,
            &all.get("DestinationConfig.OnSuccess.Destination"),
            Relation::OnSuccess,
        );
    }

    /// Whether `source` is a stream. Of one outside the files, its settings tell.
    fn is_stream(&self, source: &End, settings: &Value) -> bool {
        self.graph.kind(source).map_or_else(
            || settings.get("StartingPosition").is_given(),
            |kind| matches!(kind, Kind::Stream | Kind::Table),
        )
    }

    fn mapping(&mut self) {
        let all = &self.resource.properties;
        let source = self.end(&all.get("EventSourceArn"));
        let is_stream = self.is_stream(&source, all);
        let responses = all.get("FunctionResponseTypes");
        let reports = || {
            responses.first_unknown().is_none().then(|| {
                State::Flag(responses.each().iter().any(|kind| kind.is("ReportBatchItemFailures")))
            })
        };
        let mut settings = vec![
            (
                Batch,
                Setting::positive(&all.get("BatchSize"), Some(if is_stream { 100 } else { 10 })),
            ),
            (WindowS, Setting::count(&all.get("MaximumBatchingWindowInSeconds"), Some(0))),
            (ReportItemFailures, Setting::read(&responses, State::Flag(false), "a list", reports)),
            (Enabled, Setting::flag(&all.get("Enabled"), true)),
            (Filtered, Setting::presence(&all.get("FilterCriteria"))),
        ];
        if is_stream {
            let bisect = Setting::flag(&all.get("BisectBatchOnFunctionError"), false);
            settings.extend(self.stream_settings(
                all,
                bisect,
                &all.get("DestinationConfig.OnFailure.Destination"),
            ));
        } else {
            settings.push((
                MaxConcurrency,
                Setting::positive(&all.get("ScalingConfig.MaximumConcurrency"), None),
            ));
        }
        self.edge(
            source,
            self.named(&all.get("FunctionName"), Kind::Function),
            Relation::Poll,
            all,
            settings,
        );
    }

    fn stream_settings(
        &self,
        given: &Value,
        bisect: Setting,
        on_failure: &Value,
    ) -> [(super::Field, Setting); 6] {
        [
            (StartingPosition, Setting::text(&given.get("StartingPosition"))),
            (MaxRetries, Setting::count(&given.get("MaximumRetryAttempts"), None)),
            (MaxAgeS, Setting::positive(&given.get("MaximumRecordAgeInSeconds"), None)),
            (Bisect, bisect),
            (Parallelization, Setting::positive(&given.get("ParallelizationFactor"), Some(1))),
            (OnFailure, self.link(on_failure)),
        ]
    }

    fn pipe(&mut self) {
        let all = &self.resource.properties;
        let own = End::Node(self.resource.key.clone());
        let source = self.end(&all.get("Source"));
        let parameters = all.get("SourceParameters");
        let kinds = ["DynamoDBStreamParameters", "KinesisStreamParameters", "SqsQueueParameters"];
        let given =
            kinds.iter().map(|key| parameters.get(key)).find(Value::is_given).unwrap_or_default();
        let is_stream = self.is_stream(&source, &given);
        let mut batch = Setting::positive(&given.get("BatchSize"), Some(10));
        if batch.is_default && is_stream {
            batch.state = State::Uncertain;
        }
        let mut settings = vec![
            (Batch, batch),
            (WindowS, Setting::count(&given.get("MaximumBatchingWindowInSeconds"), Some(0))),
            (Enabled, nodes::enabled(&all.get("DesiredState"))),
            (Filtered, Setting::presence(&parameters.get("FilterCriteria"))),
        ];
        if is_stream {
            let bisect = Setting::presence(&given.get("OnPartialBatchItemFailure"));
            settings.extend(self.stream_settings(
                &given,
                bisect,
                &given.get("DeadLetterConfig.Arn"),
            ));
        }
        self.edge(source, (own.clone(), None), Relation::Poll, all, settings);
        let settings =
            vec![(Transformed, Setting::presence(&all.get("TargetParameters.InputTemplate")))];
        self.edge(
            own,
            self.named(&all.get("Target"), Kind::Function),
            Relation::PipeTarget,
            all,
            settings,
        );
    }

    fn rule(&mut self) {
        let all = &self.resource.properties;
        let own = End::Node(self.resource.key.clone());
        if all.get("EventPattern").is_given() {
            let bus = Some(all.get("EventBusName"))
                .filter(Value::is_given)
                .unwrap_or_else(|| nodes::DEFAULT_BUS.into());
            self.edge(
                self.named(&bus, Kind::Bus).0,
                (own.clone(), None),
                Relation::Match,
                all,
                Vec::new(),
            );
        }
        all.get("Targets").each().iter().for_each(|target| self.target(own.clone(), target));
    }

    fn target(&mut self, rule: End, entry: &Value) {
        let retries = Setting::count(&entry.get("RetryPolicy.MaximumRetryAttempts"), Some(185));
        let input =
            ["Input", "InputPath", "InputTransformer"].iter().any(|key| entry.get(key).is_given());
        let settings = vec![
            (MaxRetries, retries),
            (
                MaxAgeS,
                Setting::positive(
                    &entry.get("RetryPolicy.MaximumEventAgeInSeconds"),
                    Some(event_bus::MAX_AGE / SECOND),
                ),
            ),
            (DeadLetter, self.link(&entry.get("DeadLetterConfig.Arn"))),
            (Transformed, State::Flag(input).into()),
        ];
        self.edge(
            rule,
            self.named(&entry.get("Arn"), Kind::Function),
            Relation::Target,
            entry,
            settings,
        );
    }

    fn alarm(&mut self) {
        let all = &self.resource.properties;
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
