//! The scenario's fixed replies, for the other things that code asks of a server, such as a token.
//!
//! They publish nothing and meet no fault, so such a request never reaches the kernel.

use bytes::Bytes;
use dlq_drill_core::scenario::spec::{CannedReply, Spec};
use http::HeaderValue;
use http::header::CONTENT_TYPE;
use http::request::Parts;

/// The reply that `bus.replies` has for a request, if it has one.
pub(crate) fn canned_reply(spec: &Spec, head: &Parts) -> Option<http::Response<Bytes>> {
    canned_among(&spec.bus.replies, head)
}

pub(crate) fn canned_among(replies: &[CannedReply], head: &Parts) -> Option<http::Response<Bytes>> {
    let canned = replies.iter().find(|reply| {
        let target = head.headers.get("x-amz-target").map(HeaderValue::as_bytes);
        reply.path.as_deref() == Some(head.uri.path())
            || reply.target.as_ref().is_some_and(|wanted| Some(wanted.as_bytes()) == target)
    })?;
    Some(fixed_reply(canned.status, &canned.headers, &canned.body))
}

/// A reply as a scenario writes it, which is JSON unless its headers say otherwise.
pub(crate) fn fixed_reply<'a>(
    status: u32,
    headers: impl IntoIterator<Item = (&'a String, &'a String)>,
    body: &str,
) -> http::Response<Bytes> {
    let reply = headers
        .into_iter()
        .fold(http::Response::builder().status(status as u16), |reply, (name, value)| {
            reply.header(name, value)
        });
    let mut reply = reply.body(body.to_string().into()).expect("replies are validated");
    reply.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    reply
}
