//! A resource's own settings.

use dlq_drill_core::scenario::spec::places::{function, queue};
use dlq_drill_core::time::SECOND;
use std::sync::Arc;

use super::Field::*;
use super::{Kind, Node, Setting, Settings, State};
use crate::stack::Resource;
use crate::unknown::Key;
use crate::value::Value;

pub(super) const DEFAULT_BUS: &str = "default";

pub(super) fn default_bus_key(beside: &Key) -> Key {
    Key { stack: beside.stack.clone(), id: DEFAULT_BUS.into() }
}

pub(super) fn default_bus(beside: &Resource) -> Node {
    let key = default_bus_key(&beside.key);
    let bus = beside.beside("", "Events::EventBus", Value::map([("Name", DEFAULT_BUS.into())]));
    node(&Arc::new(Resource { key, doubt: None, ..bus }))
}

/// Whether a `State` lets it run.
pub(super) fn enabled(state: &Value) -> Setting {
    Setting::read(state, State::Flag(true), "a state", || {
        state.text().map(|state| State::Flag(!["DISABLED", "STOPPED"].contains(&&*state)))
    })
}

/// Of the lifecycle `rules` that are on, whatever their filters.
pub(super) fn expiry_days(rules: &Value) -> Option<u64> {
    let is_on = |rule: &&Value| {
        !rule.get("Status").is("Disabled") && rule.get("Enabled").flag() != Some(false)
    };
    let days = rules
        .each()
        .iter()
        .filter(is_on)
        .map(|rule| rule.get("ExpirationInDays").or(rule.get("Expiration.Days")));
    days.filter(|days| !days.is_null() && days.number() != Some(0.0))
        .map(|days| days.number().unwrap_or(0.0) as u64)
        .min()
}

pub(super) fn node(resource: &Arc<Resource>) -> Node {
    let get = |path| resource.get(path);
    let (kind, settings) = match &*resource.kind {
        "SQS::Queue" => (
            Kind::Queue,
            vec![
                (Fifo, Setting::flag(&get("FifoQueue"), false)),
                (ContentDedup, Setting::flag(&get("ContentBasedDeduplication"), false)),
                (
                    RetentionS,
                    Setting::count(
                        &get("MessageRetentionPeriod"),
                        Some(queue::DEFAULT_RETENTION / SECOND),
                    ),
                ),
                (
                    VisibilityS,
                    Setting::count(
                        &get("VisibilityTimeout"),
                        Some(queue::DEFAULT_VISIBILITY_TIMEOUT / SECOND),
                    ),
                ),
                (DelayS, Setting::count(&get("DelaySeconds"), Some(0))),
            ],
        ),
        "SNS::Topic" => (Kind::Topic, vec![(Fifo, Setting::flag(&get("FifoTopic"), false))]),
        "Kinesis::Stream" => {
            let mut retention = Setting::count(&get("RetentionPeriodHours"), Some(24));
            if let State::Number(hours) = &mut retention.state {
                *hours *= 3600;
            }
            (
                Kind::Stream,
                vec![
                    (RetentionS, retention),
                    (Shards, Setting::positive(&get("ShardCount"), None)),
                ],
            )
        }
        "DynamoDB::Table" | "DynamoDB::GlobalTable" => (
            Kind::Table,
            vec![(StreamView, Setting::text(&get("StreamSpecification.StreamViewType")))],
        ),
        "Lambda::Function" => {
            let runtime =
                if get("PackageType").is("Image") { "image".into() } else { get("Runtime") };
            (
                Kind::Function,
                vec![
                    (Runtime, Setting::text(&runtime)),
                    (TimeoutS, Setting::count(&get("Timeout"), Some(3))),
                    (
                        ReservedConcurrency,
                        Setting::count(&get("ReservedConcurrentExecutions"), None),
                    ),
                    (AsyncMaxRetries, State::Number(2).into()),
                    (AsyncMaxAgeS, State::Number(function::MAX_ASYNC_AGE / SECOND).into()),
                ],
            )
        }
        "Events::Rule" | "Scheduler::Schedule" => {
            let kind = if resource.kind == "Events::Rule" { Kind::Rule } else { Kind::Schedule };
            (
                kind,
                vec![
                    (Schedule, Setting::text(&get("ScheduleExpression"))),
                    (Enabled, enabled(&get("State"))),
                ],
            )
        }
        "Events::EventBus" => (Kind::Bus, Vec::new()),
        "S3::Bucket" => (Kind::Bucket, Vec::new()),
        "Pipes::Pipe" => (Kind::Pipe, Vec::new()),
        "StepFunctions::StateMachine" => (Kind::StateMachine, Vec::new()),
        _ => (Kind::Other, Vec::new()),
    };
    Node {
        id: resource.key.id.clone(),
        kind,
        settings: Settings::of(settings),
        alarms: Vec::new(),
        has_policy: get("Policy").is_given(),
        expiry_days: expiry_days(&get("LifecycleConfiguration.Rules").or(get("LifecycleRule"))),
        doubts: resource.doubt.iter().cloned().collect(),
        invoke_config: None,
        resource: resource.clone(),
    }
}
