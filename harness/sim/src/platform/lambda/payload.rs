//! What a function that runs as a process is given, as on AWS.

use base64::prelude::{BASE64_STANDARD, Engine};

use dlq_drill_core::scenario::spec::{Lambda, input_pointer};
use dlq_drill_core::workload::part_at;
use dlq_drill_sqs::{AttributeValue, Message, REGION, queue_arn};
use serde_json::{Value, json};

use crate::kernel::Kernel;
use crate::services::streams::{Record, ShardId, Streams};

/// About what a record's own fields add to an invocation's event.
const METADATA: usize = 600;

/// What `message` adds to an invocation's event, in which its body is a JSON string.
pub(super) fn message_size(message: &Message) -> usize {
    let escaped = memchr::memchr2_iter(b'"', b'\\', message.body.as_bytes()).count();
    let attribute =
        |(name, value): (&String, &AttributeValue)| name.len() + value.bytes().len() + 100;
    METADATA
        + message.body.len()
        + escaped
        + message.message_attributes.iter().map(attribute).sum::<usize>()
}

/// The same for a stream's record of `size` bytes, which base64 or DynamoDB's types make larger.
pub(super) fn stream_record_size(size: usize) -> usize {
    METADATA + size * 4 / 3
}

pub(super) fn from_queue(queue: &str, messages: &[Message]) -> String {
    json!({"Records": messages.iter().map(|message| queue_record(queue, message)).collect::<Value>()}).to_string()
}

pub(super) fn queue_record(queue: &str, message: &Message) -> Value {
    let attribute = |(name, sent): (&String, &AttributeValue)| {
        let mut value =
            json!({"stringListValues": [], "binaryListValues": [], "dataType": sent.data_type});
        match &sent.string_value {
            Some(text) => value["stringValue"] = text.as_str().into(),
            None => value["binaryValue"] = BASE64_STANDARD.encode(sent.bytes()).into(),
        }
        (name.clone(), value)
    };
    let mut record = json!({
        "messageId": message.message_id,
        "receiptHandle": message.receipt_handle,
        "body": message.body,
        "attributes": message.attributes,
        "messageAttributes": message.message_attributes.iter().map(attribute).collect::<Value>(),
        "md5OfBody": message.md5_of_body,
        "eventSource": "aws:sqs",
        "eventSourceARN": queue_arn(queue),
        "awsRegion": REGION,
    });
    if let Some(checksum) = &message.md5_of_attributes {
        record["md5OfMessageAttributes"] = checksum.as_str().into();
    }
    record
}

pub(super) fn from_stream(kernel: &Kernel, shard: ShardId, records: &[Record]) -> String {
    let records: Value = kernel.ask(|streams: &Streams| {
        records
            .iter()
            .map(|record| streams.for_function(shard, record, kernel.workload()))
            .collect()
    });
    json!({"Records": records}).to_string()
}

/// One record as a pipe passes it on.
pub(super) struct Piped {
    pub event_id: String,
    pub json: String,
}

/// The records of a function's `event` as a pipe lays them out: with Kinesis's fields at the top,
/// and cut down to the `input_path`, for which Kinesis's data is decoded.
pub(super) fn piped(event: &str, settings: &Lambda) -> Vec<Piped> {
    let mut event: Value = serde_json::from_str(event).expect("it has just been written");
    let pointer = settings.input_path.as_deref().and_then(input_pointer);
    let piped = |record: &mut Value| {
        if let Some(Value::Object(fields)) =
            record.as_object_mut().and_then(|record| record.remove("kinesis"))
        {
            fields.into_iter().for_each(|(name, value)| record[name] = value);
            if pointer.as_ref().is_some_and(|pointer| pointer.starts_with("/data")) {
                let data = BASE64_STANDARD
                    .decode(record["data"].as_str().unwrap_or_default())
                    .unwrap_or_default();
                record["data"] = String::from_utf8_lossy(&data).into();
            }
        }
        let json = record.to_string();
        Piped {
            event_id: record["eventID"].as_str().unwrap_or_default().into(),
            json: pointer.as_ref().map(|pointer| part_at(&json, pointer)).unwrap_or(json),
        }
    };
    event["Records"].as_array_mut().into_iter().flatten().map(piped).collect()
}

/// An asynchronous invocation is the event itself. What is not JSON can travel only as a string.
pub(super) fn from_caller(body: &str) -> String {
    if serde_json::from_str::<serde::de::IgnoredAny>(body).is_ok() {
        body.into()
    } else {
        json!(body).to_string()
    }
}
