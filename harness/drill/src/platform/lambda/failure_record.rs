//! What Lambda sends when it gives up, in the three shapes that AWS uses.

use dlq_drill_sqs::{ACCOUNT, AttributeValue, Outgoing, REGION};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Function;
use crate::fact::{Ending, Removal};

/// How a copy goes when Lambda has given up for the reason `why` and tried to save it.
pub(super) fn removal(why: Removal, is_saved: bool) -> Removal {
    match (is_saved, why) {
        (true, _) => Removal::Passed,
        (false, Removal::TooOld) => Removal::TooOld,
        (false, _) => Removal::Unsaved,
    }
}

fn error_message(ending: Option<Ending>) -> &'static str {
    match ending {
        None => "The event is older than its maximum age.",
        Some(Ending::TimedOut) => "Task timed out.",
        Some(Ending::Killed | Ending::Panicked) => "Runtime exited without providing a reason.",
        Some(_) => "The function returned an error.",
    }
}

/// For a function's dead-letter queue: the event as it was, with three attributes.
pub(super) fn dead_letter(body: &str, request_id: &str, ending: Option<Ending>) -> Outgoing {
    let mut message = Outgoing::new(body);
    message.message_attributes.extend([
        ("RequestID".into(), AttributeValue::text("String", request_id)),
        // An error in the function is a successful invocation, to Lambda.
        (
            "ErrorCode".into(),
            AttributeValue::text("Number", if ending.is_some() { "200" } else { "429" }),
        ),
        ("ErrorMessage".into(), AttributeValue::text("String", error_message(ending))),
    ]);
    message
}

fn record(
    function: &Function,
    request_id: &str,
    condition: &str,
    invocations: u32,
    ending: Option<Ending>,
) -> Value {
    let arn = format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:{}", function.relay().name);
    let mut record = json!({
        "version": "1.0",
        "timestamp": humantime::format_rfc3339_millis(function.gate.clock.time_of_day()).to_string(),
        "requestContext": {
            "requestId": request_id, "functionArn": arn,
            "condition": condition, "approximateInvokeCount": invocations,
        },
    });
    if ending.is_some() {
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
    ending: Option<Ending>,
    why: Removal,
) -> String {
    let condition = if why == Removal::TooOld { "EventAgeExceeded" } else { "RetriesExhausted" };
    let mut record = record(function, request_id, condition, invocations, ending);
    if ending.is_some() {
        record["responsePayload"] = json!({"errorMessage": error_message(ending)});
    }
    // The payload goes in as it was written. A body that is no JSON can only have come as a string.
    let is_json = serde_json::from_str::<&RawValue>(body).is_ok();
    let payload = if is_json { body.into() } else { Value::from(body).to_string() };
    format!(r#"{{"requestPayload":{payload},{}"#, &record.to_string()[1..])
}

/// For the failure destination of a stream: where the records are, and none of their data.
pub(super) fn pointer(
    function: &Function,
    (key, info): (&str, Value),
    invocations: u32,
    ending: Option<Ending>,
) -> String {
    let condition = if ending.is_some() { "RetryAttemptsExhausted" } else { "RecordAgeExceeded" };
    let mut record = record(function, &function.request_id(), condition, invocations, ending);
    record[key] = info;
    record.to_string()
}
