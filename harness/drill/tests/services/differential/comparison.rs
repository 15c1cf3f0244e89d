//! What is left of a reply to compare.

use dlq_drill_sqs::{Error, Response};
use serde_json::{Value, json};

/// Differs: faults that LocalStack words in its own way. The code, then how the embedded SQS's
/// message starts, then how LocalStack's does.
const WORDINGS: [(&str, [&str; 2]); 5] = [
    ("AWS.SimpleQueueService.EmptyBatchRequest", ["There should be at least one", ""]),
    ("AWS.SimpleQueueService.BatchEntryIdsNotDistinct", ["Id a repeated.", ""]),
    ("InvalidMessageContents", ["Invalid binary character '#x0'", "Invalid characters found."]),
    ("InvalidParameterValue", ["The type of message (user) attribute 'x'", "Type for parameter"]),
    (
        "InvalidParameterValue",
        ["The name of message (user) attribute 'AWS.x'", "You can't use message"],
    ),
];

/// Which of the two services, as an index into a pair of wordings.
#[derive(Clone, Copy)]
pub enum Service {
    Embedded,
    LocalStack,
}

/// An error is its code and its message, less the receipt handle that the call gave.
pub fn outcome(service: Service, arguments: &Value, result: Result<Response, Error>) -> Value {
    let Error { kind, mut message, .. } = match result {
        Ok(response) => return json!(response),
        Err(error) => error,
    };
    if let Some(handle) = arguments["ReceiptHandle"].as_str() {
        message = message.replace(handle, "*");
    }
    let known = WORDINGS.iter().position(|(code, starts)| {
        *code == kind.code() && message.starts_with(starts[service as usize])
    });
    json!({"error": kind.code(), "message": known.map_or(json!(message), |index| json!(index))})
}

/// Keeps that a value is there, for the values that no two services would share.
pub fn blank_out(value: &mut Value) {
    const OWN: [&str; 5] = ["MessageId", "ReceiptHandle", "SequenceNumber", "QueueUrl", "SenderId"];
    match value {
        Value::Array(items) => {
            for item in items {
                blank_out(item);
            }
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                if OWN.contains(&key.as_str()) || key.ends_with("Timestamp") {
                    *value = "*".into()
                } else {
                    blank_out(value)
                }
            }
        }
        _ => {}
    }
}
