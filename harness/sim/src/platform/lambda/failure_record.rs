//! What Lambda sends when it gives up, in the three shapes that AWS uses.

use dlq_drill_core::facts::{Ending, Removal};
use dlq_drill_core::time::seconds;
use dlq_drill_sqs::{ACCOUNT, AttributeValue, REGION};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Function;
use crate::code::BoxError;
use crate::code::process::FunctionError;
use crate::services::message::Message;

/// How a copy goes when Lambda has given up for the reason `why` and tried to save it.
pub(super) fn removal(why: Removal, is_saved: bool) -> Removal {
    match (is_saved, why) {
        (true, _) => Removal::Passed,
        (false, Removal::TooOld) => Removal::TooOld,
        (false, _) => Removal::Unsaved,
    }
}

/// How an invocation failed.
pub(super) struct Failure {
    pub how: Ending,
    /// What the function itself said, if it got to say anything.
    pub own_error: Option<Value>,
    /// The same in a line, if the code is the user's.
    pub said: Option<std::sync::Arc<str>>,
}

/// A function's error as Lambda passes it on: what its runtime posted, or else its text.
pub(super) fn error_payload(error: &BoxError) -> Value {
    let posted = error.downcast_ref::<FunctionError>();
    let payload = posted.and_then(|posted| serde_json::from_slice(&posted.0).ok());
    payload.unwrap_or_else(|| json!({"errorMessage": error.to_string(), "errorType": "Error"}))
}

impl Failure {
    /// For a batch of which the function reported some items.
    pub const REPORTED: Self = Self { how: Ending::Reported, own_error: None, said: None };

    fn payload(&self, function: &Function, request_id: &str) -> Value {
        let (kind, message) = match (self.how, &self.own_error) {
            (Ending::Failed, Some(error)) => return error.clone(),
            (Ending::TimedOut, _) => {
                let timeout = seconds(function.settings().timeout.0);
                ("Sandbox.Timedout", format!("Task timed out after {timeout:.2} seconds"))
            }
            _ => ("Runtime.ExitError", "Runtime exited without providing a reason".into()),
        };
        json!({"errorType": kind, "errorMessage": format!("RequestId: {request_id} Error: {message}")})
    }
}

/// The first kilobyte of the error's message, as an attribute of a message can carry it.
fn error_message(function: &Function, request_id: &str, failure: Option<&Failure>) -> String {
    let Some(failure) = failure else { return "The event is older than its maximum age.".into() };
    let payload = failure.payload(function, request_id);
    let message = payload["errorMessage"].as_str().filter(|message| !message.is_empty());
    let message = message
        .map_or_else(|| payload.to_string(), |text| dlq_drill_core::text::printable(text).into());
    message[..message.floor_char_boundary(1024)].into()
}

/// For a function's dead-letter queue: the event as it was, with three attributes.
pub(super) fn dead_letter(
    function: &Function,
    body: &str,
    request_id: &str,
    failure: Option<&Failure>,
) -> Message {
    let mut message = Message::of(body.to_string());
    message.attributes.extend([
        ("RequestID".into(), AttributeValue::text("String", request_id)),
        // An error in the function is a successful invocation, to Lambda.
        (
            "ErrorCode".into(),
            AttributeValue::text("Number", if failure.is_some() { "200" } else { "429" }),
        ),
        (
            "ErrorMessage".into(),
            AttributeValue::text("String", error_message(function, request_id, failure)),
        ),
    ]);
    message
}

fn arn(function: &Function) -> String {
    format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:{}", function.relay().name)
}

fn record(
    function: &Function,
    request_id: &str,
    condition: &str,
    invocations: u32,
    failure: Option<&Failure>,
) -> Value {
    let mut record = json!({
        "version": "1.0",
        "timestamp": humantime::format_rfc3339_millis(function.kernel.clock().time_of_day()).to_string(),
        "requestContext": {
            "requestId": request_id, "functionArn": arn(function),
            "condition": condition, "approximateInvokeCount": invocations,
        },
    });
    if failure.is_some() {
        record["responseContext"] =
            json!({"statusCode": 200, "executedVersion": "$LATEST", "functionError": "Unhandled"});
    }
    record
}

/// For the failure destination of an asynchronous invocation: the event, wrapped.
pub(super) fn envelope(
    function: &Function,
    body: &str,
    request_id: &str,
    invocations: u32,
    failure: Option<&Failure>,
    why: Removal,
) -> String {
    let condition = if why == Removal::TooOld { "EventAgeExceeded" } else { "RetriesExhausted" };
    let mut record = record(function, request_id, condition, invocations, failure);
    record["requestContext"]["functionArn"] = format!("{}:$LATEST", arn(function)).into();
    if let Some(failure) = failure {
        record["responsePayload"] = failure.payload(function, request_id);
    }
    // The payload goes in as it was written. A body that is no JSON can only have come as a string.
    let is_json = serde_json::from_str::<&RawValue>(body).is_ok();
    let payload = if is_json { body.into() } else { Value::from(body).to_string() };
    format!(r#"{{"requestPayload":{payload},{}"#, &record.to_string()[1..])
}

/// For the failure destination of a stream: where the records are, and none of their data,
/// unless there is a `payload` because the destination is a bucket.
pub(super) fn pointer(
    function: &Function,
    (key, info): (&str, Value),
    payload: Option<String>,
    invocations: u32,
    failure: Option<&Failure>,
) -> String {
    let condition = if failure.is_some() { "RetryAttemptsExhausted" } else { "RecordAgeExceeded" };
    let mut record = record(function, &function.request_id(), condition, invocations, failure);
    if function.relay().pipe.is_some() {
        let pipe = format!("arn:aws:pipes:{REGION}:{ACCOUNT}:pipe/{}", function.relay().name);
        record = json!({"context": {"partnerResourceArn": pipe, "condition": condition}, "version": "1.0", "timestamp": record["timestamp"]});
    }
    if let Some(payload) = payload {
        record["payload"] = payload.into();
    }
    record[key] = info;
    record.to_string()
}
