//! The scenario's fixed replies, for the other things that code asks of a server, such as a token.
//!
//! They publish nothing and meet no fault, so such a request never reaches the kernel.

use bytes::Bytes;
use dlq_drill_core::scenario::spec::Spec;
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use http::request::Parts;

/// The reply that `bus.replies` has for a request, if it has one.
pub(crate) fn canned_reply(spec: &Spec, head: &Parts) -> Option<http::Response<Bytes>> {
    let canned = spec.bus.replies.iter().find(|reply| {
        let target = head.headers.get("x-amz-target").map(HeaderValue::as_bytes);
        reply.path.as_deref() == Some(head.uri.path())
            || reply.target.as_ref().is_some_and(|wanted| Some(wanted.as_bytes()) == target)
    })?;
    let mut reply = http::Response::builder().status(canned.status as u16);
    for (name, value) in &canned.headers {
        reply = reply.header(name, value);
    }
    let mut reply = reply.body(canned.body.clone().into()).expect("replies are validated");
    reply.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    Some(reply)
}
