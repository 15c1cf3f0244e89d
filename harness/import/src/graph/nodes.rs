//! A resource's own settings.

use dlq_drill_core::scenario::spec::places::{function, queue};
use dlq_drill_core::time::SECOND;
use std::sync::Arc;

use super::Field::*;
use super::{Expiry, Kind, Node, Setting, Settings, State};
use crate::stack::Resource;
use crate::unknown::Key;
use crate::value::Value;

/// The name of an account's default event bus, and the id of its node.
pub const DEFAULT_BUS: &str = "default";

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

/// Those of a bucket's lifecycle `rules` that are on and delete objects.
pub(super) fn expiries(rules: &Value) -> Vec<Expiry> {
    let expiry = |rule: &Value| {
        let days = rule.get("ExpirationInDays").or(rule.get("Expiration.Days"));
        let is_on = !rule.get("Status").is("Disabled") && rule.get("Enabled").flag() != Some(false);
        let prefix = rule.get("Prefix").or(rule.get("Filter.Prefix")).or("".into()).text();
        let narrowing = [
            "TagFilters",
            "Tags",
            "ObjectSizeGreaterThan",
            "ObjectSizeLessThan",
            "Filter.Tag",
            "Filter.And",
            "Filter.ObjectSizeGreaterThan",
            "Filter.ObjectSizeLessThan",
        ];
        let is_plain = narrowing.iter().all(|key| !rule.get(key).is_given())
            && !rule.get("Status").is_unknown();
        (is_on && !days.is_null() && days.number() != Some(0.0)).then(|| Expiry {
            days: days.number().unwrap_or(0.0) as u64,
            is_certain: is_plain
                && prefix.is_some()
                && days.number().is_some()
                && rule.why_left_out().is_none(),
            prefix: prefix.unwrap_or_default(),
            at: days.place().or(rule.place()),
        })
    };
    rules.each().iter().filter_map(expiry).collect()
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
        key: match kind {
            Kind::Bucket => get(
                "BucketEncryption.ServerSideEncryptionConfiguration.ServerSideEncryptionByDefault.KMSMasterKeyID").or(get("ServerSideEncryptionConfiguration.Rule.ApplyServerSideEncryptionByDefault.KmsMasterKeyId")),
            Kind::Table => {
                get("SSESpecification.KMSMasterKeyId").or(get("ServerSideEncryption.KmsKeyArn"))
            }
            _ => get("KmsMasterKeyId").or(get("StreamEncryption.KeyId")),
        },
        expiries: expiries(&get("LifecycleConfiguration.Rules").or(get("LifecycleRule"))),
        doubts: resource.doubt.iter().cloned().collect(),
        invoke_configs: Vec::new(),
        resource: resource.clone(),
    }
}
