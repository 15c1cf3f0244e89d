//! What topics, buckets, rules and schedules deliver to.

use dlq_drill_core::scenario::spec::places::event_bus;
use dlq_drill_core::time::SECOND;

use super::Declaring;
use crate::graph::Field::*;
use crate::graph::{End, Kind, Relation, Setting, State, nodes};
use crate::value::{Data, Value};

impl Declaring<'_> {
    pub(super) fn subscription(&mut self, topic: End, entry: &Value) {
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

    pub(super) fn notifications(&mut self, bucket: &End, config: &Value) {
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

    pub(super) fn rule(&mut self) {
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

    pub(super) fn target(&mut self, rule: End, entry: &Value) {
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
        // A schedule's universal target names an API call, and has the place in its input.
        let arn = entry.get("Arn");
        let place = match arn.spelt().unwrap_or_default().split_once(":aws-sdk:") {
            Some((_, "sqs:sendMessage" | "sqs:sendMessageBatch")) => entry.get("Input.QueueUrl"),
            Some((_, "sns:publish" | "sns:publishBatch")) => entry.get("Input.TopicArn"),
            _ => Value::default(),
        };
        let declared = Some(self.named(&place, Kind::Queue)).filter(|it| it.0.key().is_some());
        let to = declared.unwrap_or_else(|| self.named(&arn, Kind::Function));
        self.edge(rule, to, Relation::Target, entry, settings);
    }
}
