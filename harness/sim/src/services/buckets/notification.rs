//! What a bucket tells its subscribers, which names the object and holds none of it.

use dlq_drill_core::facts::{Pointed, Who};
use dlq_drill_core::pipeline::{Forwarder, Pipeline, PlaceId};
use dlq_drill_core::scenario::spec::places::bucket::encoded_key;
use dlq_drill_core::scenario::spec::{Notification, Spec};
use dlq_drill_core::time::Millis;
use dlq_drill_sqs::{ACCOUNT, REGION};
use serde_json::json;

use super::Object;
use crate::services::message::{Carried, Labels, Message};
use crate::services::service::ServiceContext;
use dlq_drill_core::time::timestamp;

fn subscribers<'a>(
    spec: &'a Spec,
    pipeline: &'a Pipeline,
    bucket: PlaceId,
) -> impl Iterator<Item = (&'a Forwarder, &'a Notification)> {
    let forwarders = pipeline.forwarders.iter().filter(move |forwarder| forwarder.owner == bucket);
    forwarders.zip(&spec.buckets[pipeline.place(bucket).name.as_str()].notify)
}

/// Sends each queue and topic the test event with which S3 tries a new notification. It has no
/// `Records`, and code that does not expect it fails the batch that it comes in. One that
/// `is_forced` goes even to those with `test_event: false`.
pub(super) fn announce(is_forced: bool, cx: &mut ServiceContext) {
    let (spec, pipeline) = (cx.common.spec.clone(), cx.common.pipeline.clone());
    for name in spec.buckets.keys() {
        for (forwarder, Notification { to, test_event, .. }) in
            subscribers(&spec, &pipeline, pipeline.place_id(name))
        {
            if (*test_event || is_forced) && spec.gets_test_event(to) {
                let event = json!({"Service": "Amazon S3", "Event": "s3:TestEvent", "Time": timestamp(cx.now), "Bucket": **name, "RequestId": "0", "HostId": "0"});
                cx.post(
                    Who::platform(forwarder.actor),
                    forwarder.place,
                    Carried::default(),
                    Message::of(event.to_string()),
                );
            }
        }
    }
}

/// `number` is what the object's key goes by, and `how` the call that made it.
pub(super) fn notify(
    by: Who,
    bucket: PlaceId,
    key: &str,
    object: &Object,
    number: u64,
    how: &str,
    cx: &mut ServiceContext,
) {
    let (spec, pipeline) = (cx.common.spec.clone(), cx.common.pipeline.clone());
    let name = pipeline.place(bucket).name.as_str();
    for (forwarder, Notification { to, prefix, suffix, .. }) in
        subscribers(&spec, &pipeline, bucket)
    {
        // An event bus gets the key as it is, and its rules do the filtering.
        let seen = if spec.event_buses.contains_key(to) { key.into() } else { encoded_key(key) };
        let is_accepted = seen.starts_with(prefix) && seen.ends_with(suffix);
        if !(prefix.is_empty() && suffix.is_empty()) {
            // An event is made with no key, so none can have been spoiled.
            cx.sift(forwarder.route, &object.events, is_accepted, |_| false);
        }
        if !is_accepted {
            continue;
        }
        let etag = object.etag.trim_matches('"');
        let sequencer = format!("{:018X}", cx.common.next_serial());
        let message = if spec.event_buses.contains_key(to) {
            let detail = json!({
                "version": "0", "bucket": {"name": name},
                "object": {"key": key, "size": object.body.len(), "etag": etag, "sequencer": sequencer},
                "request-id": sequencer, "requester": ACCOUNT, "source-ip-address": "127.0.0.1",
                "reason": if how == "CompleteMultipartUpload" { how.into() } else { format!("{how}Object") },
            });
            let labels = Labels {
                source: Some("aws.s3".into()),
                detail_type: Some("Object Created".into()),
                resources: vec![spec.arn(name)],
                ..Labels::default()
            };
            Message { labels, ..Message::of(detail.to_string()) }
        } else {
            let record = json!({
                "eventVersion": "2.1", "eventSource": "aws:s3", "awsRegion": REGION, "eventTime": timestamp(cx.now),
                "eventName": format!("ObjectCreated:{how}"),
                "userIdentity": {"principalId": ACCOUNT}, "requestParameters": {"sourceIPAddress": "127.0.0.1"},
                "responseElements": {"x-amz-request-id": sequencer, "x-amz-id-2": sequencer},
                "s3": {
                    "s3SchemaVersion": "1.0", "configurationId": "dlq-drill",
                    "bucket": {"name": name, "ownerIdentity": {"principalId": ACCOUNT}, "arn": spec.arn(name)},
                    "object": {"key": seen, "size": object.body.len(), "eTag": etag, "sequencer": sequencer},
                },
            });
            let labels =
                Labels { subject: Some("Amazon S3 Notification".into()), ..Labels::default() };
            Message { labels, ..Message::of(json!({"Records": [record]}).to_string()) }
        };
        let pointer =
            Some(Pointed { place: bucket, expires_at: Millis::MAX, object: Some(number) });
        cx.post(by, forwarder.place, Carried { events: object.events.clone(), pointer }, message);
    }
}

/// What all the spellings of `key` have in common, whether it has been decoded once, twice or never.
pub(super) fn without_encoding(key: &str) -> String {
    let decoded =
        |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    decoded(&decoded(key)).replace('+', " ")
}
