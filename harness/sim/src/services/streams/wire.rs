//! Kinesis and DynamoDB Streams: the calls that write records, find shards and read them.

use dlq_drill_core::time::{EPOCH, HOUR};
use serde_json::{Value, json};

use crate::kernel::Kernel;
use crate::services::aws::Stop;
use crate::services::aws::errors::{json_error, json_refusal, json_reply};
use crate::services::aws::records::{Layout, put};
use crate::services::prelude::*;
use crate::services::streams::{Record, ShardId, StreamRequest, Streams};

const LAYOUT: Layout = Layout {
    count: "FailedRecordCount",
    list: "Records",
    receipt: |receipt| json!({"SequenceNumber": receipt.id, "ShardId": shard_id(receipt.shard)}),
};

/// DynamoDB's clients refuse an id of fewer than 28 characters.
const LONG_SHARD_ID: usize = 20;

fn shard_id(index: usize) -> String {
    format!("shardId-{index:012}")
}

/// An iterator says where it is, and never expires: a program's own clock does not see skipped time.
fn iterator(shard: ShardId, position: usize) -> String {
    format!("{}:{}:{position}", shard.stream.0, shard.index)
}

fn read_iterator(kernel: &Kernel, body: &Value) -> Option<(ShardId, usize)> {
    let numbers: Vec<usize> = body["ShardIterator"]
        .as_str()?
        .split(':')
        .map(|part| part.parse().ok())
        .collect::<Option<_>>()?;
    let [place, index, position] = numbers[..] else { return None };
    let stream = PlaceId(place.try_into().ok()?);
    kernel.spec().streams.get(kernel.pipeline().places.get(place)?.name.as_str())?;
    (index < kernel.ask(|streams: &Streams| streams.shard_count(stream)))
        .then_some((ShardId { stream, index }, position))
}

/// The stream that a request reads, if there is nothing in any of its shards that its worker has
/// not been given, or has yet to move past.
pub(crate) fn is_idle_read(kernel: &Kernel, body: &[u8]) -> Option<PlaceId> {
    let (shard, _) = read_iterator(kernel, &serde_json::from_slice(body).ok()?)?;
    (!kernel.is_ready(Streams::records_anywhere(shard.stream))).then_some(shard.stream)
}

pub(super) const API: Api = Api {
    name: "kinesis",
    target: Some("Kinesis_"),
    answer: |request| Box::pin(answer(request)),
    errors: &[
        (Refusal::Denied, 400, "AccessDeniedException"),
        (Refusal::Throttled, 400, "ProvisionedThroughputExceededException"),
    ],
    invalid: "ValidationException",
};

pub(crate) async fn answer(request: &AwsRequest<'_>) -> Served {
    let kernel = request.kernel;
    let body = request.json()?;
    let target = || stream(request, &body).map(Target::Stream);
    let result = match request.operation().as_str() {
        "PutRecord" => return put(request, target()?, &body, &LAYOUT).await,
        "PutRecords" => return put(request, target()?, &body["Records"], &LAYOUT).await,
        "GetRecords" => return get_records(request, &body).await,
        "GetShardIterator" => match start(kernel, stream(request, &body)?, &body) {
            Some((shard, position)) => json!({"ShardIterator": iterator(shard, position)}),
            None => {
                return Ok(json_error(
                    400,
                    "InvalidArgumentException",
                    "There is no such shard or position.",
                ));
            }
        },
        "DescribeStream" => {
            json!({"StreamDescription": description(request, stream(request, &body)?)})
        }
        "DescribeStreamSummary" => {
            json!({"StreamDescriptionSummary": description(request, stream(request, &body)?)})
        }
        "ListShards" => json!({"Shards": description(request, stream(request, &body)?)["Shards"]}),
        "ListStreams" if request.service == "dynamodb" => {
            let spec = kernel.spec();
            let streams = spec.kinds().filter(|(_, kind)| *kind == &TABLE_STREAM);
            let all =
                streams.map(|(name, _)| description(request, kernel.pipeline().place_id(name)));
            json!({"Streams": all.filter(|stream| body["TableName"].is_null() || body["TableName"] == stream["TableName"]).collect::<Value>()})
        }
        _ => return Err(request.unknown_operation()),
    };
    Ok(json_reply(&result))
}

fn stream(request: &AwsRequest<'_>, body: &Value) -> Result<PlaceId, Stop> {
    let spec = request.kernel.spec();
    let named = ["StreamName", "StreamARN", "StreamArn"]
        .iter()
        .find_map(|key| body[key].as_str())
        .unwrap_or_default();
    if request.service == "kinesis" {
        return request.place(named, &KINESIS);
    }
    let name = spec.streams.keys().find(|name| spec.arn(name) == named);
    name.map(|name| request.kernel.pipeline().place_id(name))
        .ok_or_else(|| request.unserved(named, "add `streams: { changes: { table: TABLE } }`, and give the code `{{streams.changes.arn}}`".into()))
}

/// With the fields of both services, since a client ignores those that it does not know.
fn description(request: &AwsRequest<'_>, stream: PlaceId) -> Value {
    let kernel = request.kernel;
    let name = kernel.pipeline().place(stream).name.as_str();
    let settings = &kernel.spec().streams[name];
    let count = kernel.ask(|streams: &Streams| streams.shard_count(stream));
    let is_kinesis = request.service == "kinesis";
    let width = u128::MAX / count as u128;
    let shard = |index: usize| {
        json!({
            "ShardId": if is_kinesis { shard_id(index) } else { format!("shardId-{index:0LONG_SHARD_ID$}") },
            "HashKeyRange": {"StartingHashKey": (width * index as u128).to_string(), "EndingHashKey": (width * (index as u128 + 1) - 1).to_string()},
            "SequenceNumberRange": {"StartingSequenceNumber": format!("{:021}", 0)},
        })
    };
    let arn = kernel.spec().arn(name);
    json!({
        "StreamName": name, "StreamARN": arn, "StreamArn": arn, "TableName": settings.table.as_deref().unwrap_or(name),
        "StreamStatus": if is_kinesis { "ACTIVE" } else { "ENABLED" }, "StreamViewType": settings.view.to_string(),
        "RetentionPeriodHours": settings.retention.0.div_ceil(HOUR), "StreamCreationTimestamp": EPOCH / 1000, "EnhancedMonitoring": [],
        "OpenShardCount": count, "HasMoreShards": false, "Shards": (0..count).map(shard).collect::<Value>(),
    })
}

/// Where a new iterator starts.
fn start(kernel: &Kernel, stream: PlaceId, body: &Value) -> Option<(ShardId, usize)> {
    let index: usize = body["ShardId"].as_str()?.strip_prefix("shardId-")?.parse().ok()?;
    let shard = ShardId { stream, index };
    let now = kernel.now();
    let since = |time| kernel.ask(|streams: &Streams| streams.position(shard, time, now));
    let sequence = || {
        ["StartingSequenceNumber", "SequenceNumber"]
            .iter()
            .find_map(|key| body[key].as_str()?.parse::<usize>().ok())
    };
    (index < kernel.ask(|streams: &Streams| streams.shard_count(stream))).then_some(())?;
    let end = since(Some(Millis::MAX));
    let position = match body["ShardIteratorType"].as_str()? {
        "TRIM_HORIZON" => since(None),
        "LATEST" => end,
        "AT_TIMESTAMP" => {
            since(Some(((body["Timestamp"].as_f64()? * 1000.0) as Millis).saturating_sub(EPOCH)))
        }
        "AT_SEQUENCE_NUMBER" => sequence()?,
        "AFTER_SEQUENCE_NUMBER" => sequence()?.checked_add(1)?,
        _ => return None,
    };
    (position <= end).then_some((shard, position))
}

async fn get_records(request: &AwsRequest<'_>, body: &Value) -> Served {
    let AwsRequest { kernel, caller, service, .. } = request;
    let Some((shard, position)) = read_iterator(kernel, body) else {
        return Ok(json_error(400, "InvalidArgumentException", "The shard iterator is not valid."));
    };
    let count = body["Limit"].as_u64().unwrap_or(1000) as usize;
    let records = match kernel
        .call::<Streams>(caller, StreamRequest::Fetch { shard, position, count })
        .await?
    {
        Ok(records) => records,
        Err(why) => return Ok(json_refusal(service, &why.into())),
    };
    let laid_out = |streams: &Streams, record: &Record| {
        let record = streams.for_function(shard, record, kernel.workload());
        let Some(own) = record.get("kinesis") else { return record };
        json!({"SequenceNumber": own["sequenceNumber"], "Data": own["data"], "PartitionKey": own["partitionKey"], "ApproximateArrivalTimestamp": own["approximateArrivalTimestamp"]})
    };
    let last = records.last();
    Ok(json_reply(&json!({
        "Records": kernel.ask(|streams: &Streams| records.iter().map(|record| laid_out(streams, record)).collect::<Value>()),
        "NextShardIterator": iterator(shard, last.map_or(position, |last| last.position + 1)),
        "MillisBehindLatest": last.filter(|_| records.len() == count).map_or(0, |last| kernel.now() - last.arrived_at),
    })))
}
