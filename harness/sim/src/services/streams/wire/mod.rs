//! Kinesis and DynamoDB Streams: the calls that write records, find shards and read them.

mod describe;

use base64::prelude::{BASE64_STANDARD, Engine};
use dlq_drill_core::scenario::spec::StreamKind;
use dlq_drill_core::time::{EPOCH, SECOND, spell};
use serde_json::{Value, json};

use self::describe::hash_range;
use crate::kernel::Kernel;
use crate::services::aws::errors::json_reply;
use crate::services::aws::records::{Layout, put};
use crate::services::prelude::*;
use crate::services::streams::{Record, ShardId, StreamRequest, Streams};

const LAYOUT: Layout = Layout {
    count: "FailedRecordCount",
    list: "Records",
    receipt: |receipt| json!({"SequenceNumber": receipt.sequence_number, "ShardId": receipt.id}),
};

pub(super) const API: Api = Api {
    name: "kinesis",
    target: Some("Kinesis_"),
    answer: |request| Box::pin(answer(request)),
    errors: &[
        (Refusal::Denied, 400, "AccessDeniedException"),
        (Refusal::Throttled, 400, "ProvisionedThroughputExceededException"),
        (Refusal::TooLarge, 400, "ValidationException"),
    ],
    invalid: "InvalidArgumentException",
};

/// What a shard iterator stands for: where a reader is in a shard.
#[derive(Clone, Copy)]
struct Cursor {
    shard: ShardId,
    position: usize,
    issued_at: Millis,
}

impl Cursor {
    fn text(self) -> String {
        let Self { shard, position, issued_at } = self;
        BASE64_STANDARD.encode(format!("{}:{}:{position}:{issued_at}", shard.stream.0, shard.index))
    }

    fn read(kernel: &Kernel, input: &Value) -> Option<Self> {
        // Kinesis takes one in quotes, as a shell script may send it.
        let encoded = input["ShardIterator"].as_str()?.trim_matches('"');
        let text = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let numbers: Vec<usize> =
            text.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
        let [place, index, position, issued_at] = numbers[..] else { return None };
        let stream = PlaceId(place.try_into().ok()?);
        kernel.spec().streams.get(kernel.pipeline().places.get(place)?.name.as_str())?;
        let iterator =
            Self { shard: ShardId { stream, index }, position, issued_at: issued_at as Millis };
        (index < kernel.ask(|streams: &Streams| streams.shard_count(stream))).then_some(iterator)
    }
}

/// The stream that a request reads, if there is nothing in any of its shards that its worker has
/// not been given, or has yet to move past.
pub(crate) fn is_idle_read(kernel: &Kernel, body: &[u8]) -> Option<PlaceId> {
    let Cursor { shard, .. } = Cursor::read(kernel, &serde_json::from_slice(body).ok()?)?;
    (!kernel.is_ready(Streams::records_anywhere(shard.stream))).then_some(shard.stream)
}

pub(crate) async fn answer(request: &AwsRequest<'_>) -> Served {
    let input = request.json()?;
    let named = || stream(request, &input);
    let result = match request.operation().as_str() {
        "PutRecord" => return put(request, Target::Stream(named()?), &input, &LAYOUT).await,
        "PutRecords" => {
            return put(request, Target::Stream(named()?), &input["Records"], &LAYOUT).await;
        }
        "GetRecords" => get_records(request, &input).await?,
        "GetShardIterator" => json!({"ShardIterator": start(request, named()?, &input)?.text()}),
        "DescribeStream" => describe::stream(request.kernel, named()?, &input),
        "DescribeStreamSummary" => describe::summary(request.kernel, named()?),
        "ListShards" => match describe::page_token(request.kernel, &input) {
            Some(_) if input["StreamName"].is_string() => {
                let words = "NextToken and StreamName cannot be provided together.";
                return Err(
                    request.refuse(named().ok().map(Target::Stream), Rejection::invalid(words))
                );
            }
            Some((stream, after)) => describe::shards(request.kernel, stream, Some(after), &input),
            None => describe::shards(request.kernel, named()?, None, &input),
        },
        "ListStreams" => describe::table_streams(request.kernel, &input),
        _ => return Err(request.unknown_operation()),
    };
    Ok(json_reply(&result))
}

fn stream(request: &AwsRequest<'_>, input: &Value) -> Result<PlaceId, Stop> {
    let spec = request.kernel.spec();
    let Some(named) =
        ["StreamName", "StreamARN", "StreamArn"].iter().find_map(|key| input[key].as_str())
    else {
        let rejection =
            Rejection::invalid("At least one of StreamName and StreamARN should be provided.");
        return Err(request.refuse(request.named_in(input), rejection));
    };
    if !request.is_for_table_stream() {
        return request.place(named, &KINESIS);
    }
    let name = spec.streams.keys().find(|name| spec.arn(name) == named);
    name.map(|name| request.kernel.pipeline().place_id(name))
        .ok_or_else(|| request.unserved(named, "add `streams: { changes: { table: TABLE } }`, and give the code `{{streams.changes.arn}}`".into()))
}

/// Ends a call with which the code would have read `stream`.
fn refuse_read(request: &AwsRequest<'_>, stream: PlaceId, rejection: Rejection) -> Stop {
    let (by, from, why) = (request.caller.who, Target::Stream(stream), rejection.why);
    request.kernel.record(Fact::PollFailed { by, from, why, error: rejection.told() });
    request.refuse(None, rejection)
}

/// The error of a request that is wrong, of which the two services differ only in the code.
fn invalid(request: &AwsRequest<'_>, words: &str) -> Rejection {
    let code = if request.is_for_table_stream() { "ValidationException" } else { API.invalid };
    Rejection::coded(400, code, words)
}

/// Kinesis goes on from its oldest record, and a table's stream does not.
fn check_not_trimmed(
    request: &AwsRequest<'_>,
    shard: ShardId,
    position: usize,
) -> Result<(), Stop> {
    let now = request.kernel.now();
    let oldest = request.kernel.ask(|streams: &Streams| streams.position(shard, None, now));
    let words = "The operation attempted to read past the oldest stream record in a shard.";
    if request.is_for_table_stream() && position < oldest {
        return Err(Stop::Refused(Rejection::coded(400, "TrimmedDataAccessException", words)));
    }
    Ok(())
}

/// A new iterator, as `input` asks for it.
fn start(request: &AwsRequest<'_>, stream: PlaceId, input: &Value) -> Result<Cursor, Stop> {
    let (kernel, now) = (request.kernel, request.kernel.now());
    let id = input["ShardId"].as_str().unwrap_or_default();
    let index = kernel.ask(|streams: &Streams| {
        let layout = &streams.stream(stream).layout;
        layout.shard_called(id).filter(|index| *index < layout.count_at(now))
    });
    let Some(index) = index else {
        let words =
            format!("Shard {id} in stream {} does not exist", kernel.pipeline().place(stream).name);
        return Err(refuse_read(
            request,
            stream,
            Rejection::coded(400, "ResourceNotFoundException", words),
        ));
    };
    let shard = ShardId { stream, index };
    let since = |time| kernel.ask(|streams: &Streams| streams.position(shard, time, now));
    let numbered = |is_after| {
        let number = ["StartingSequenceNumber", "SequenceNumber"]
            .iter()
            .find_map(|key| input[key].as_str())?;
        kernel.ask(|streams: &Streams| {
            streams.stream(stream).layout.position_of(index, number, is_after)
        })
    };
    let end = since(Some(Millis::MAX));
    let position = match input["ShardIteratorType"].as_str().unwrap_or_default() {
        "TRIM_HORIZON" => Some(since(None)),
        "LATEST" => Some(end),
        "AT_TIMESTAMP" => input["Timestamp"]
            .as_f64()
            .map(|time| since(Some(((time * 1000.0) as Millis).saturating_sub(EPOCH)))),
        kind => numbered(kind == "AFTER_SEQUENCE_NUMBER"),
    };
    let Some(position) = position.filter(|position| *position <= end) else {
        let words = format!(
            "The starting sequence number or timestamp is missing, or did not come from shard {id}."
        );
        return Err(refuse_read(request, stream, invalid(request, &words)));
    };
    check_not_trimmed(request, shard, position)?;
    Ok(Cursor { shard, position, issued_at: now })
}

async fn get_records(request: &AwsRequest<'_>, input: &Value) -> Result<Value, Stop> {
    let AwsRequest { kernel, caller, .. } = request;
    let Some(Cursor { shard, position, issued_at }) = Cursor::read(kernel, input) else {
        return Err(request.refuse(None, invalid(request, "Invalid ShardIterator.")));
    };
    let kind = kernel.ask(|streams: &Streams| streams.stream(shard.stream).kind);
    // A program with no virtual clock has not lived through the time that was skipped.
    let has_real_clock = kernel.control().skipping().has_real_clock(caller.who.actor);
    let count = input["Limit"].as_u64().map_or(kind.largest_read(), |limit| limit as usize);
    if kernel.now() > issued_at.saturating_add(kind.iterator_life()) && !has_real_clock {
        let words =
            format!("Iterator expired. It was created over {} ago.", spell(kind.iterator_life()));
        let rejection = Rejection {
            why: Refusal::IteratorExpired,
            ..Rejection::coded(400, "ExpiredIteratorException", words)
        };
        return Err(refuse_read(request, shard.stream, rejection));
    } else if count > kind.largest_read() {
        let words = format!(
            "GetRecords was called with a value of more than {} for the limit parameter.",
            kind.largest_read()
        );
        return Err(refuse_read(
            request,
            shard.stream,
            Rejection::coded(400, "LimitExceededException", words),
        ));
    }
    check_not_trimmed(request, shard, position)?;
    let fetch = StreamRequest::Fetch { shard, position, count };
    let records = kernel.call::<Streams>(caller, fetch).await?.map_err(Rejection::from)?;
    let (now, last) = (kernel.now(), records.last());
    let next =
        Cursor { shard, position: last.map_or(position, |last| last.position + 1), issued_at: now };
    Ok(kernel.with(|streams: &mut Streams, cx| {
        let layout = &streams.stream(shard.stream).layout;
        let behind = streams.shard(shard).record(next.position).map_or(0, |next| now - next.arrived_at);
        let laid_out = records.iter().map(|record| for_reader(streams, shard, record, kind, cx));
        let mut reply = json!({"Records": laid_out.collect::<Value>(), "MillisBehindLatest": behind / SECOND * SECOND});
        if records.is_empty() && layout.is_closed(shard.index, now) {
            let child = |child| {
                let parents = layout.parents(child).map(|parent| layout.shard_id(parent));
                json!({"ShardId": layout.shard_id(child), "ParentShards": parents.collect::<Value>(), "HashKeyRange": hash_range(layout, child)})
            };
            reply["ChildShards"] = layout.children(shard.index).map(child).collect();
            streams.note_end(shard, caller.who, cx);
        } else {
            reply["NextShardIterator"] = next.text().into();
        }
        reply
    }))
}

/// A record as `GetRecords` gives it.
fn for_reader(
    streams: &Streams,
    shard: ShardId,
    record: &Record,
    kind: StreamKind,
    cx: &ServiceContext,
) -> Value {
    let mut record = streams.for_function(shard, record, cx.workload);
    if kind == StreamKind::Kinesis {
        let own = &record["kinesis"];
        return json!({"SequenceNumber": own["sequenceNumber"], "Data": own["data"], "PartitionKey": own["partitionKey"], "ApproximateArrivalTimestamp": own["approximateArrivalTimestamp"]});
    } else if let Some(who) = record.get_mut("userIdentity") {
        *who = json!({"Type": who["type"], "PrincipalId": who["principalId"]});
    }
    record
}
