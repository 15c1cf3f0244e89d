//! What a function that runs as a process is given, and what its response means, as on AWS.

use base64::prelude::{BASE64_STANDARD, Engine};

use dlq_drill_core::scenario::spec::StreamKind;
use dlq_drill_core::time::EPOCH;
use dlq_drill_core::workload::typed;
use dlq_drill_sqs::{ACCOUNT, AttributeValue, Message, REGION, queue_arn};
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
    let attribute = |(name, sent): (&String, &AttributeValue)| {
        let mut value =
            json!({"stringListValues": [], "binaryListValues": [], "dataType": sent.data_type});
        match &sent.string_value {
            Some(text) => value["stringValue"] = text.as_str().into(),
            None => value["binaryValue"] = BASE64_STANDARD.encode(sent.bytes()).into(),
        }
        (name.clone(), value)
    };
    let record = |message: &Message| {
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
    };
    json!({"Records": messages.iter().map(record).collect::<Value>()}).to_string()
}

pub(super) fn from_stream(
    kernel: &Kernel,
    ShardId { stream, index: shard }: ShardId,
    records: &[Record],
) -> String {
    let workload = kernel.workload();
    let arn = kernel.ask(|streams: &Streams| streams.arn(stream).to_string());
    let kind = kernel.spec().streams[kernel.pipeline().place(stream).name.as_str()].kind;
    let record = |record: &Record| {
        let body = workload.body(record.event);
        let key = workload.key(record.event).to_string();
        let sequence = record.sequence_number();
        let arrived = EPOCH + record.arrived_at;
        match kind {
            StreamKind::Kinesis => json!({
                "kinesis": {
                    "kinesisSchemaVersion": "1.0",
                    "partitionKey": key,
                    "sequenceNumber": sequence,
                    "data": BASE64_STANDARD.encode(body),
                    "approximateArrivalTimestamp": arrived as f64 / 1000.0,
                },
                "eventSource": "aws:kinesis",
                "eventVersion": "1.0",
                "eventID": format!("shardId-{shard:012}:{sequence}"),
                "eventName": "aws:kinesis:record",
                "invokeIdentityArn": format!("arn:aws:iam::{ACCOUNT}:role/dlq-drill"),
                "awsRegion": REGION,
                "eventSourceARN": arn,
            }),
            StreamKind::Dynamodb => json!({
                "eventID": format!("{shard:08x}{:024x}", record.position),
                "eventName": "INSERT",
                "eventVersion": "1.1",
                "eventSource": "aws:dynamodb",
                "awsRegion": REGION,
                "dynamodb": {
                    "ApproximateCreationDateTime": arrived / 1000,
                    "Keys": {"key": {"S": key}},
                    "NewImage": typed::item(&body),
                    "SequenceNumber": sequence,
                    "SizeBytes": body.len(),
                    "StreamViewType": "NEW_IMAGE",
                },
                "eventSourceARN": arn,
            }),
        }
    };
    json!({"Records": records.iter().map(record).collect::<Value>()}).to_string()
}

/// An asynchronous invocation is the event itself. What is not JSON can travel only as a string.
pub(super) fn from_caller(body: String) -> String {
    if serde_json::from_str::<serde::de::IgnoredAny>(&body).is_ok() {
        body
    } else {
        json!(body).to_string()
    }
}

/// The ids that a partial batch response names; none if it is malformed, which fails the batch.
pub(super) fn failed_items(response: &[u8]) -> Option<Vec<String>> {
    if response.is_empty() {
        return Some(Vec::new());
    }
    let response: Value = serde_json::from_slice(response).ok()?;
    match &response["batchItemFailures"] {
        Value::Null => Some(Vec::new()),
        failures => failures
            .as_array()?
            .iter()
            .map(|item| Some(item["itemIdentifier"].as_str()?.into()))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::failed_items;

    #[test]
    fn a_response_without_the_key_is_a_success_and_a_malformed_one_fails_the_batch() {
        let read = |text: &str| failed_items(text.as_bytes());
        for success in [
            "",
            "null",
            "{}",
            "[]",
            r#""""#,
            r#"{"success": false}"#,
            r#"{"batchItemFailures": []}"#,
        ] {
            assert_eq!(read(success), Some(Vec::new()), "{success}");
        }
        for failures in
            [r#"[{"id": "a"}]"#, r#"[{"itemIdentifier": null}]"#, r#"["a"]"#, r#""a""#, "["]
        {
            assert_eq!(
                read(&format!(r#"{{"batchItemFailures": {failures}}}"#)),
                None,
                "{failures}"
            );
        }
        assert_eq!(
            read(r#"{"batchItemFailures": [{"itemIdentifier": "a"}]}"#),
            Some(vec!["a".into()])
        );
    }
}
