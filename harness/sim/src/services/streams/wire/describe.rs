//! What Kinesis and DynamoDB Streams say of a stream and its shards, a page at a time.

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_core::scenario::spec::StreamKind;
use dlq_drill_core::time::{EPOCH, HOUR, SECOND};
use serde_json::{Value, json};

use crate::kernel::Kernel;
use crate::services::prelude::*;
use crate::services::streams::Streams;
use crate::services::streams::layout::Layout;

/// The most shards in a page of `DescribeStream`, and of `ListShards`.
const DESCRIBED: usize = 100;
const LISTED: usize = 1000;

pub(super) fn hash_range(layout: &Layout, shard: usize) -> Value {
    let hashes = layout.hashes(shard);
    json!({"StartingHashKey": hashes.start().to_string(), "EndingHashKey": hashes.end().to_string()})
}

/// Up to `most` of the shards that follow `after` and that `filter` lets through, and whether there are more.
fn page(
    kernel: &Kernel,
    place: PlaceId,
    after: Option<&str>,
    filter: &Value,
    most: usize,
) -> (Vec<Value>, bool) {
    let now = kernel.now();
    kernel.ask(|streams: &Streams| {
        let stream = streams.stream(place);
        let layout = &stream.layout;
        let time = || ((filter["Timestamp"].as_f64().unwrap_or(0.0) * 1000.0) as Millis).saturating_sub(EPOCH).min(now);
        let named = filter["ShardId"].as_str().and_then(|id| layout.shard_called(id));
        let horizon = now.saturating_sub(stream.retention);
        let is_wanted = |shard: &usize| match filter["Type"].as_str().unwrap_or_default() {
            "AT_LATEST" => !layout.is_closed(*shard, now),
            "AT_TRIM_HORIZON" => layout.open_at(horizon).contains(shard),
            "AT_TIMESTAMP" => layout.open_at(time()).contains(shard),
            "FROM_TIMESTAMP" => !layout.is_closed(*shard, time()),
            "AFTER_SHARD_ID" => Some(*shard) > named,
            "CHILD_SHARDS" => layout.parents(*shard).any(|parent| Some(parent) == named),
            _ => true,
        };
        let described = |shard: usize| {
            let mut parents = layout.parents(shard).map(|parent| layout.shard_id(parent));
            let end = stream.shards[shard].first_from(Millis::MAX);
            without_nulls(json!({
                "ShardId": layout.shard_id(shard), "ParentShardId": parents.next(), "AdjacentParentShardId": parents.next(),
                "HashKeyRange": hash_range(layout, shard),
                "SequenceNumberRange": without_nulls(json!({
                    "StartingSequenceNumber": layout.sequence_number(shard, 0),
                    "EndingSequenceNumber": layout.is_closed(shard, now).then(|| layout.sequence_number(shard, end)),
                })),
            }))
        };
        // A closed shard goes when its last record does.
        let kept = layout.open_at(horizon).start..layout.count_at(now);
        let later = kept.filter(|shard| after.is_none_or(|after| *layout.shard_id(*shard) > *after));
        let mut shards = later.filter(is_wanted).map(described);
        (shards.by_ref().take(most).collect(), shards.next().is_some())
    })
}

fn without_nulls(mut object: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

fn limit(asked: &Value, most: usize) -> usize {
    asked.as_u64().map_or(most, |asked| most.min(asked as usize))
}

/// All but its shards.
fn settings(kernel: &Kernel, place: PlaceId) -> Value {
    let (spec, name) = (kernel.spec(), kernel.pipeline().place(place).name.as_str());
    let (settings, arn) = (&spec.streams[name], spec.arn(name));
    if settings.kind == StreamKind::Kinesis {
        return json!({
            "StreamName": name, "StreamARN": arn, "StreamStatus": "ACTIVE", "EncryptionType": "NONE",
            "RetentionPeriodHours": settings.retention.0.div_ceil(HOUR), "StreamCreationTimestamp": EPOCH / SECOND,
            "EnhancedMonitoring": [{"ShardLevelMetrics": []}], "StreamModeDetails": {"StreamMode": "PROVISIONED"},
        });
    }
    let keys =
        settings.table.iter().flat_map(|table| &spec.tables[table].key.0).zip(["HASH", "RANGE"]);
    json!({
        "StreamArn": arn, "StreamLabel": arn.rsplit('/').next(), "TableName": settings.table.as_deref().unwrap_or(name),
        "StreamStatus": "ENABLED", "StreamViewType": settings.view.to_string(), "CreationRequestDateTime": EPOCH / SECOND,
        "KeySchema": keys.map(|(key, role)| json!({"AttributeName": key.name, "KeyType": role})).collect::<Value>(),
    })
}

/// With the paging of both services, since a client ignores the fields that it does not know.
pub(super) fn stream(kernel: &Kernel, place: PlaceId, input: &Value) -> Value {
    let (after, most) =
        (input["ExclusiveStartShardId"].as_str(), limit(&input["Limit"], DESCRIBED));
    let (shards, has_more) = page(kernel, place, after, &input["ShardFilter"], most);
    let mut description = settings(kernel, place);
    description["HasMoreShards"] = has_more.into();
    description["LastEvaluatedShardId"] =
        shards.last().filter(|_| has_more).map(|last| last["ShardId"].clone()).into();
    description["Shards"] = shards.into();
    json!({"StreamDescription": without_nulls(description)})
}

pub(super) fn summary(kernel: &Kernel, place: PlaceId) -> Value {
    let (mut summary, now) = (settings(kernel, place), kernel.now());
    summary["OpenShardCount"] =
        kernel.ask(|streams: &Streams| streams.stream(place).layout.open_at(now).len()).into();
    summary["ConsumerCount"] = 0.into();
    json!({"StreamDescriptionSummary": summary})
}

/// The stream that a `NextToken` is of, and the last shard of the page before.
pub(super) fn page_token(kernel: &Kernel, input: &Value) -> Option<(PlaceId, String)> {
    let token =
        String::from_utf8(BASE64_STANDARD.decode(input["NextToken"].as_str()?).ok()?).ok()?;
    let (name, after) =
        token.rsplit_once('/').filter(|(name, _)| kernel.spec().streams.contains_key(*name))?;
    Some((kernel.pipeline().place_id(name), after.into()))
}

pub(super) fn shards(
    kernel: &Kernel,
    place: PlaceId,
    after: Option<String>,
    input: &Value,
) -> Value {
    let after = after.as_deref().or(input["ExclusiveStartShardId"].as_str());
    let (shards, has_more) =
        page(kernel, place, after, &input["ShardFilter"], limit(&input["MaxResults"], LISTED));
    let last = shards.last().filter(|_| has_more).and_then(|last| last["ShardId"].as_str());
    let token = last.map(|last| {
        BASE64_STANDARD.encode(format!("{}/{last}", kernel.pipeline().place(place).name))
    });
    without_nulls(json!({"NextToken": token, "Shards": shards}))
}

pub(super) fn table_streams(kernel: &Kernel, input: &Value) -> Value {
    let streams = kernel.spec().kinds().filter(|(_, kind)| *kind == &TABLE_STREAM);
    let all = streams.map(|(name, _)| settings(kernel, kernel.pipeline().place_id(name)));
    let is_wanted =
        |stream: &Value| input["TableName"].is_null() || input["TableName"] == stream["TableName"];
    json!({"Streams": all.filter(is_wanted).collect::<Value>()})
}
