//! Plausible answers for the services that the drill has no model of.

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use dlq_drill_core::scenario::Lack;
use dlq_drill_core::scenario::plausible::{self, MADE_UP};
use dlq_drill_core::text::quote;
use dlq_drill_core::time::{EPOCH, SECOND};
use dlq_drill_sqs::{ACCOUNT, REGION};
use http::Response;
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::errors::{json_reply, query_reply, reply};
use super::{AwsRequest, header};

/// The parameters or the secrets of one service.
struct Store<'a> {
    request: &'a AwsRequest<'a>,
    given: &'a IndexMap<String, String>,
}

impl Store<'_> {
    /// What the scenario gives for `name`, or else `made_up`.
    fn value(&self, name: &str, made_up: String) -> String {
        self.given.get(name).cloned().unwrap_or_else(|| {
            let AwsRequest { kernel, service, .. } = self.request;
            let what = if *service == "ssm" { "parameter" } else { "secret" };
            kernel.control().note_lack(Lack::Value { service: service.to_string(), name: name.into() });
            kernel.control().note_guess(&format!(
                "the drill made up the {what} {}; to give your own, put it among the `values` of an endpoint with `service: {service}`",
                quote(name)
            ));
            made_up
        })
    }

    fn parameter(&self, name: &str) -> Value {
        let arn =
            format!("arn:aws:ssm:{REGION}:{ACCOUNT}:parameter/{}", name.trim_start_matches('/'));
        let value = self.value(name, plausible::text(name));
        json!({"Name": name, "Type": "String", "Value": value, "Version": 1, "ARN": arn, "DataType": "text"})
    }

    /// Code takes a secret as JSON or as a key, and a made-up one serves as either.
    fn secret(&self, name: &str) -> Value {
        let keys = [
            "username",
            "password",
            "key",
            "api_key",
            "apiKey",
            "token",
            "client_id",
            "client_secret",
        ];
        let fields: Value = keys.into_iter().map(|key| (key, MADE_UP)).collect();
        let arn = format!("arn:aws:secretsmanager:{REGION}:{ACCOUNT}:secret:{name}");
        json!({"Name": name, "ARN": arn, "SecretString": self.value(name, fields.to_string()), "VersionStages": ["AWSCURRENT"]})
    }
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

/// For starting an execution, or sending an e-mail. None for any other call.
pub(super) fn of_delivery(request: &AwsRequest<'_>) -> Option<Response<Bytes>> {
    let operation = request.operation();
    Some(match request.service {
        "states" if operation.starts_with("Start") => {
            let arn = format!("arn:aws:states:{REGION}:{ACCOUNT}:execution:{MADE_UP}:{MADE_UP}");
            let now = (EPOCH + request.kernel.now()) / SECOND;
            json_reply(
                &json!({"executionArn": arn, "startDate": now, "status": "SUCCEEDED", "output": "{}"}),
            )
        }
        "ses" if operation.starts_with("Send") => {
            query_reply(&operation, &json!({"MessageId": MADE_UP}))
        }
        "ses" => json_reply(&json!({"MessageId": MADE_UP})),
        _ => return None,
    })
}

/// For a call that carries no event: parameters, secrets, credentials, keys and metrics. None for any other.
pub(super) fn of_side_call(
    request: &AwsRequest<'_>,
    given: &IndexMap<String, String>,
) -> Option<Response<Bytes>> {
    let body: Value = serde_json::from_slice(request.body).unwrap_or_default();
    let store = Store { request, given };
    let operation = request.operation();
    let role = format!("arn:aws:sts::{ACCOUNT}:assumed-role/{MADE_UP}/{MADE_UP}");
    Some(match (request.service, operation.rsplit('/').next()?) {
        ("ssm", "GetParameter") => {
            json_reply(&json!({"Parameter": store.parameter(body["Name"].as_str()?)}))
        }
        ("ssm", "GetParameters") => {
            let names = body["Names"].as_array()?.iter().filter_map(Value::as_str);
            let all: Value = names.map(|it| store.parameter(it)).collect();
            json_reply(&json!({"Parameters": all, "InvalidParameters": []}))
        }
        ("ssm", "GetParametersByPath") => {
            let path = body["Path"].as_str()?;
            let all: Value = given
                .keys()
                .filter(|it| it.starts_with(path))
                .map(|it| store.parameter(it))
                .collect();
            json_reply(&json!({"Parameters": all}))
        }
        ("secretsmanager", "GetSecretValue") => {
            json_reply(&store.secret(body["SecretId"].as_str()?))
        }
        ("kms", "Decrypt") => {
            json_reply(&json!({"KeyId": MADE_UP, "Plaintext": BASE64_STANDARD.encode(MADE_UP)}))
        }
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
