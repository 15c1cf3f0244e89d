//! SQS over HTTP: the JSON protocol of current SDKs, and the Query protocol of older ones.
//!
//! A server makes a [`Codec`] for each HTTP request, decodes the request with it and encodes the
//! reply with it. A client uses [`encode_request`] and [`decode_response`], which speak JSON.

mod envelope;
mod json;
mod query;
mod trace;
mod xml;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, HOST};
use http::request::Parts;
use serde_json::Value;

use crate::{Error, ErrorKind, Request, Response};
pub use json::{decode_response, encode_request};
use trace::Traced;

/// The model keeps no log, so there is nothing for a request id to find.
const REQUEST_ID: &str = "00000000-0000-4000-8000-000000000000";

/// The protocol and the address that one HTTP request used, which its reply must use too.
#[derive(Clone, Debug)]
pub struct Codec {
    is_json: bool,
    /// Whether a Query request asked for its reply in JSON.
    accepts_json: bool,
    /// The scheme and host for the queue URLs in a reply.
    origin: String,
    /// Known once the request is decoded. A Query reply is named after it.
    action: &'static str,
    traced: Traced,
}

impl Codec {
    /// The codec for the request with this head.
    pub fn new(head: &Parts) -> Self {
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        let host = header(HOST).or(head.uri.authority().map(|authority| authority.as_str()));
        Self {
            is_json: head.headers.contains_key(json::TARGET)
                || header(CONTENT_TYPE).is_some_and(|content_type| content_type.contains("json")),
            accepts_json: header(ACCEPT).is_some_and(|types| types.starts_with("application/json")),
            origin: format!("http://{}", host.unwrap_or("localhost")),
            action: "",
            traced: Traced::default(),
        }
    }

    /// The request, or the error that SQS gives for one that it cannot read.
    pub fn decode(&mut self, head: &Parts, body: &[u8]) -> Result<Request, Error> {
        let mut request =
            if self.is_json { json::decode(head, body) } else { query::decode(head, body) }?;
        self.action = request.action.name();
        self.traced = Traced::stamp(head, &mut request.action);
        Ok(request)
    }

    /// The HTTP reply.
    pub fn encode(&self, result: Result<Response, Error>) -> http::Response<Bytes> {
        let result = result.map(|mut response| {
            self.traced.hide(&mut response);
            self.with_origin(response)
        });
        let is_unknown =
            result.as_ref().is_err_and(|error| error.kind == ErrorKind::UnknownOperation);
        let (content_type, body) = if self.is_json {
            (json::CONTENT_TYPE, json::encode(self.action, &result))
        } else if self.accepts_json && !is_unknown {
            ("application/json", envelope::encode_json(self.action, &result))
        } else {
            ("text/xml", xml::encode(self.action, &result))
        };
        let mut reply = http::Response::builder()
            .header(CONTENT_TYPE, content_type)
            .header("x-amzn-requestid", REQUEST_ID);
        if let Err(Error { kind, .. }) = &result {
            // SDKs match on this header's code, not on the body's type.
            let code = format!("{};{}", kind.code(), kind.party());
            reply = reply.status(kind.status()).header("x-amzn-query-error", code);
        }
        reply.body(body.into()).expect("the status and the headers are constants")
    }

    /// Makes queue URLs point at the address that was dialled, since some SDKs follow them.
    fn with_origin(&self, mut response: Response) -> Response {
        let Response::Other(fields) = &mut response else { return response };
        for (_, value) in fields.iter_mut().filter(|(key, _)| key.contains("ueueUrl")) {
            let urls = match value {
                Value::Array(urls) => urls.as_mut_slice(),
                url => std::slice::from_mut(url),
            };
            for url in urls {
                *url = format!("{}{}", self.origin, url.as_str().unwrap_or_default()).into();
            }
        }
        response
    }
}
