//! How each service words a refusal, and the two forms that replies come in.

use bytes::Bytes;
use dlq_drill_core::facts::Refusal;
use http::Response;
use serde_json::{Value, json};

use super::{AwsRequest, header};
use crate::services::message::Rejection;

const REQUEST_ID: &str = "00000000-0000-4000-8000-000000000000";

/// The status and the code of an error of `service`.
pub(crate) fn code(service: &str, &Rejection { why, code, .. }: &Rejection) -> (u16, &'static str) {
    let api = super::api_called(service);
    let own = api.and_then(|api| api.errors.iter().find(|(refusal, ..)| *refusal == why));
    match why {
        _ if let Some(code) = code => code,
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

/// `rejection` as an error, in the protocol that `request` is in.
pub(crate) fn refusal(request: &AwsRequest<'_>, rejection: &Rejection) -> Response<Bytes> {
    let ((status, code), message) = (code(request.service, rejection), rejection.words());
    let is_form =
        header(request.head, "content-type").is_some_and(|it| it.contains("x-www-form-urlencoded"));
    if request.service == "s3" {
        return xml_reply(
            status,
            "Error",
            &json!({"Code": code, "Message": message, "RequestId": REQUEST_ID}),
        );
    } else if is_form || request.service == "sns" {
        let error = json!({"Type": if status < 500 { "Sender" } else { "Receiver" }, "Code": code, "Message": message});
        return xml_reply(
            status,
            "ErrorResponse",
            &json!({"Error": error, "RequestId": REQUEST_ID}),
        );
    }
    let body = json!({"__type": code, "message": message});
    let mut reply = reply(status, "application/x-amz-json-1.1", body.to_string());
    reply.headers_mut().insert("x-amzn-errortype", http::HeaderValue::from_static(code));
    reply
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
