//! Plausible answers to the calls that carry no event: parameters, secrets, credentials and metrics.

use bytes::Bytes;
use dlq_drill_core::text::quote;
use dlq_drill_sqs::{ACCOUNT, REGION};
use http::Response;
use serde_json::{Value, json};

use super::errors::{json_reply, query_reply, reply};
use super::{AwsRequest, header};

const MADE_UP: &str = "made-up";

/// An address is one that the scenario does not declare, so using it ends the drill and loses no event.
fn value_for(name: &str) -> String {
    let name = name.to_lowercase();
    let is_an_address = ["url", "uri", "endpoint"].iter().any(|it| name.contains(it));
    if is_an_address { format!("https://{MADE_UP}.test") } else { MADE_UP.into() }
}

fn parameter(name: &Value) -> Value {
    let name = name.as_str().unwrap_or_default();
    let arn = format!("arn:aws:ssm:{REGION}:{ACCOUNT}:parameter/{}", name.trim_start_matches('/'));
    json!({"Name": name, "Type": "String", "Value": value_for(name), "Version": 1, "ARN": arn, "DataType": "text"})
}

/// Code takes a secret as JSON or as a key, and this serves as either.
fn secret(name: &Value) -> Value {
    let keys =
        ["username", "password", "key", "api_key", "apiKey", "token", "client_id", "client_secret"];
    let fields: Value = keys.into_iter().map(|key| (key, MADE_UP)).collect();
    let arn = format!(
        "arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:{}",
        name.as_str().unwrap_or_default()
    );
    json!({"Name": name, "ARN": arn, "SecretString": fields.to_string(), "VersionStages": ["AWSCURRENT"]})
}

/// CloudWatch takes three protocols.
fn accept_metrics(request: &AwsRequest<'_>) -> Response<Bytes> {
    if let Some(protocol) = request.head.headers.get("smithy-protocol") {
        // An empty map, in CBOR.
        let mut reply = reply(200, "application/cbor", &b"\xa0"[..]);
        reply.headers_mut().insert("smithy-protocol", protocol.clone());
        reply
    } else if header(request.head, "x-amz-target").is_some() {
        json_reply(&json!({}))
    } else {
        query_reply("PutMetricData", &Value::Null)
    }
}

/// None for any other call.
pub(super) fn answer(request: &AwsRequest<'_>) -> Option<Response<Bytes>> {
    let body: Value = serde_json::from_slice(request.body).unwrap_or_default();
    let guess = |name: &Value, reply: Value| {
        let (what, name) = (
            if request.service == "ssm" { "parameter" } else { "secret" },
            name.as_str().unwrap_or_default(),
        );
        let target = header(request.head, "x-amz-target").unwrap_or_default();
        request.kernel.control().note_guess(&format!(
            "the drill made up the {what} {}, and failed no call for it; to give your own, add it to `bus.replies` with `target: {target}`",
            quote(name)
        ));
        json_reply(&reply)
    };
    let operation = request.operation();
    let role = format!("arn:aws:sts::{ACCOUNT}:assumed-role/{MADE_UP}/{MADE_UP}");
    Some(match (request.service, operation.rsplit('/').next()?) {
        ("ssm", "GetParameter") => {
            guess(&body["Name"], json!({"Parameter": parameter(&body["Name"])}))
        }
        ("ssm", "GetParameters") => {
            let all: Value = body["Names"].as_array()?.iter().map(parameter).collect();
            guess(&body["Names"][0], json!({"Parameters": all, "InvalidParameters": []}))
        }
        ("secretsmanager", "GetSecretValue") => guess(&body["SecretId"], secret(&body["SecretId"])),
        ("sts", "GetCallerIdentity") => {
            query_reply(&operation, &json!({"Account": ACCOUNT, "Arn": role, "UserId": MADE_UP}))
        }
        ("sts", "AssumeRole") => {
            let credentials = json!({"AccessKeyId": "test", "SecretAccessKey": "test", "SessionToken": "test", "Expiration": "2099-01-01T00:00:00Z"});
            query_reply(
                &operation,
                &json!({"Credentials": credentials, "AssumedRoleUser": {"Arn": role, "AssumedRoleId": MADE_UP}}),
            )
        }
        ("monitoring", "PutMetricData") => accept_metrics(request),
        _ => return None,
    })
}
