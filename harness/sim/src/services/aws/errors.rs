//! How each service words a refusal, and the two forms that replies come in.

use bytes::Bytes;
use dlq_drill_core::facts::Refusal;
use http::Response;
use serde_json::{Value, json};

use crate::services::message::Rejection;

const REQUEST_ID: &str = "00000000-0000-4000-8000-000000000000";

/// The status and the code of an error of `service`.
pub(crate) fn code(service: &str, why: Refusal) -> (u16, &'static str) {
    let api = super::api_called(service);
    let own = api.and_then(|api| api.errors.iter().find(|(refusal, ..)| *refusal == why));
    match why {
        _ if let Some(&(_, status, code)) = own => (status, code),
        Refusal::Denied => (403, "AccessDeniedException"),
        Refusal::Throttled => (400, "ThrottlingException"),
        Refusal::EntryFailed => (500, "InternalFailure"),
        Refusal::ConditionFailed => (412, "PreconditionFailed"),
        Refusal::Unavailable | Refusal::Hang | Refusal::Reset => (503, "ServiceUnavailable"),
        _ => (400, api.map_or("ValidationException", |api| api.invalid)),
    }
}

pub(crate) fn reply(status: u16, content_type: &str, body: impl Into<Bytes>) -> Response<Bytes> {
    let reply = Response::builder()
        .status(status)
        .header("content-type", content_type)
        .header("x-amzn-requestid", REQUEST_ID);
    reply.body(body.into()).expect("these are a status and headers")
}

pub(crate) fn json_reply(body: &Value) -> Response<Bytes> {
    reply(200, "application/x-amz-json-1.1", body.to_string())
}

pub(crate) fn json_error(status: u16, code: &'static str, message: &str) -> Response<Bytes> {
    let mut reply = reply(
        status,
        "application/x-amz-json-1.1",
        json!({"__type": code, "message": message}).to_string(),
    );
    reply.headers_mut().insert("x-amzn-errortype", http::HeaderValue::from_static(code));
    reply
}

pub(crate) fn json_refusal(service: &str, rejection: &Rejection) -> Response<Bytes> {
    let (status, code) = code(service, rejection.why);
    json_error(status, code, rejection.words())
}

/// `value` as the element `name`. A list is that element once for each item, and null is nothing.
fn element(name: &str, value: &Value) -> String {
    let content = match value {
        Value::Null => return String::new(),
        Value::Array(items) => return items.iter().map(|item| element(name, item)).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| element(name, field)).collect(),
        Value::String(text) => quick_xml::escape::escape(text.as_str()).into(),
        other => other.to_string(),
    };
    format!("<{name}>{content}</{name}>")
}

pub(crate) fn xml_reply(status: u16, root: &str, content: &Value) -> Response<Bytes> {
    reply(
        status,
        "text/xml",
        format!(r#"<?xml version="1.0" encoding="UTF-8"?>{}"#, element(root, content)),
    )
}

/// The success of `action` in the Query protocol.
pub(crate) fn query_reply(action: &str, result: &Value) -> Response<Bytes> {
    xml_reply(
        200,
        &format!("{action}Response"),
        &json!({format!("{action}Result"): result, "ResponseMetadata": {"RequestId": REQUEST_ID}}),
    )
}

pub(crate) fn query_error(status: u16, code: &str, message: &str) -> Response<Bytes> {
    let error = json!({"Type": if status < 500 { "Sender" } else { "Receiver" }, "Code": code, "Message": message});
    xml_reply(status, "ErrorResponse", &json!({"Error": error, "RequestId": REQUEST_ID}))
}

pub(crate) fn s3_error(status: u16, code: &str, message: &str) -> Response<Bytes> {
    xml_reply(status, "Error", &json!({"Code": code, "Message": message, "RequestId": REQUEST_ID}))
}
