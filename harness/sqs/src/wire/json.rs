//! The JSON protocol, from the server's side and from the client's.

use bytes::Bytes;
use http::request::Parts;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Action, Entry, Error, ErrorKind, Message, REGION, Request, Response, Sent};

pub(super) const TARGET: &str = "x-amz-target";
pub(super) const CONTENT_TYPE: &str = "application/x-amz-json-1.0";

pub(super) fn decode(head: &Parts, body: &[u8]) -> Result<Request, Error> {
    let target = head.headers.get(TARGET).and_then(|value| value.to_str().ok());
    let target = target.ok_or_else(|| {
        Error::new(ErrorKind::MissingAction, "The X-Amz-Target header must name an action.")
    })?;
    Request::from_json(target.strip_prefix("AmazonSQS.").unwrap_or(target), body)
}

pub(super) fn encode(action: &str, result: &Result<Response, Error>) -> Vec<u8> {
    #[derive(Serialize)]
    #[serde(rename_all = "PascalCase")]
    struct AllSent<'a> {
        successful: &'a [Entry<Sent>],
    }

    let body = match result {
        // The API calls `Failed` required, but AWS leaves it out here.
        Ok(Response::Batch(batch)) if action == "SendMessageBatch" && batch.failed.is_empty() => {
            serde_json::to_vec(&AllSent { successful: &batch.successful })
        }
        Ok(response) => serde_json::to_vec(response),
        Err(Error { kind, message }) => {
            let shape = format!("com.amazonaws.sqs#{}", kind.shape());
            serde_json::to_vec(&json!({"__type": shape, "message": message}))
        }
    };
    body.expect("every map in a reply has string keys")
}

/// `request` as HTTP for the emulator at `endpoint`.
///
/// It is not signed. Emulators read the service and region from the `Authorization` header and
/// check nothing else, and AWS would refuse it.
pub fn encode_request(endpoint: &str, request: &Request) -> http::Result<http::Request<Bytes>> {
    let authorization = format!(
        "AWS4-HMAC-SHA256 Credential=test/20260105/{REGION}/sqs/aws4_request, \
         SignedHeaders=host, Signature=0"
    );
    let body = serde_json::to_vec(request).expect("every map in a request has string keys");
    http::Request::post(endpoint)
        .header(TARGET, format!("AmazonSQS.{}", request.action.name()))
        .header(http::header::CONTENT_TYPE, CONTENT_TYPE)
        .header(http::header::AUTHORIZATION, authorization)
        .body(body.into())
}

/// SQS's answer to `action`, or none if `reply` is not something that SQS says.
pub fn decode_response(
    action: &Action,
    reply: &http::Response<Bytes>,
) -> Option<Result<Response, Error>> {
    #[derive(Deserialize)]
    struct Received {
        #[serde(rename = "Messages", default)]
        messages: Vec<Message>,
    }

    let body: &[u8] = if reply.body().is_empty() { b"{}" } else { reply.body() };
    if !reply.status().is_success() {
        let error: Value = serde_json::from_slice(body).ok()?;
        let kind = ErrorKind::named(error["__type"].as_str()?.rsplit('#').next()?)?;
        let message = error["message"].as_str().or(error["Message"].as_str());
        return Some(Err(Error::new(kind, message.unwrap_or_default())));
    }
    let response = match action {
        Action::SendMessage(_) => serde_json::from_slice(body).map(Response::Sent),
        Action::SendMessageBatch(_)
        | Action::DeleteMessageBatch(_)
        | Action::ChangeMessageVisibilityBatch(_) => {
            serde_json::from_slice(body).map(Response::Batch)
        }
        Action::ReceiveMessage(_) => serde_json::from_slice(body)
            .map(|Received { messages }| Response::Received { messages }),
        _ => serde_json::from_slice(body).map(Response::Other),
    };
    response.ok().map(Ok)
}
