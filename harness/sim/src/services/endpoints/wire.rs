//! From an HTTP request to a call of an endpoint, and from its result to a reply.
//!
//! The scenario's fixed replies are for the other things that code asks of a server, such as a
//! token. They deliver nothing and meet no fault, so such a request never reaches the kernel.

use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_core::scenario::spec::Endpoint;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode};

use super::{Endpoints, Request};
use crate::kernel::{Instance, Kernel};
use crate::services::listener::Answer;
use crate::services::prelude::*;

/// Clients read a token's claims, so each is a JWT. It is of the subject `made-up`, and expires in 2100.
const TOKEN: &str = concat!(
    r#"{"token_type":"Bearer","expires_in":3600,"refresh_expires_in":3600,"#,
    r#""access_token":"eyJhbGciOiJub25lIn0.eyJzdWIiOiJtYWRlLXVwIiwiZXhwIjo0MTAyNDQ0ODAwfQ.AAAA","#,
    r#""refresh_token":"eyJhbGciOiJub25lIn0.eyJzdWIiOiJtYWRlLXVwIiwiZXhwIjo0MTAyNDQ0ODAwfQ.AAAA"}"#,
);

/// Whether it is an OAuth request for a token, as a query, a form or JSON.
pub(super) fn asks_for_token(head: &Parts, body: &[u8]) -> bool {
    const KEY: &str = "grant_type";
    let forms = [head.uri.query().unwrap_or_default().as_bytes(), body];
    let as_json =
        || serde_json::from_slice::<serde_json::Value>(body).is_ok_and(|it| it.get(KEY).is_some());
    forms.iter().any(|it| str::from_utf8(it).is_ok_and(|it| it.contains(KEY)))
        && (forms.into_iter().flat_map(form_urlencoded::parse).any(|(key, _)| key == KEY)
            || as_json())
}

pub(crate) async fn answer(
    kernel: &Arc<Kernel>,
    caller: &Instance,
    place: PlaceId,
    head: &Parts,
    body: &[u8],
) -> Answer {
    let place = part_for(kernel, place, head.uri.path());
    let settings = &kernel.spec().endpoints[kernel.pipeline().place(place).name.as_str()];
    if let Some(reply) = canned_reply(settings, head) {
        return Ok(reply);
    }
    let own = &settings.reply;
    let is_own_error = |rejection: &Rejection| {
        own.status >= 300 && rejection.explanation.is_some() && !rejection.why.is_permanent()
    };
    Ok(match kernel.call::<Endpoints>(caller, (place, Request::Http(head, body))).await? {
        Ok(Some(in_dialect)) => in_dialect,
        Err(rejection) if !is_own_error(&rejection) => {
            let body = serde_json::json!({"error": rejection.words()}).to_string();
            let reply = fixed_reply(status_of(rejection.why).as_u16().into(), [], &body);
            with_retry_after(reply, &rejection)
        }
        Ok(None) if !own.body.contains("access_token") && asks_for_token(head, body) => {
            fixed_reply(own.status, &own.headers, TOKEN)
        }
        _ => as_written(fixed_reply(own.status, &own.headers, &own.body)),
    })
}

/// The endpoint that is the narrowest part of `whole` to cover `path`, or else `whole` itself.
fn part_for(kernel: &Kernel, whole: PlaceId, path: &str) -> PlaceId {
    let pipeline = kernel.pipeline();
    let parts = kernel
        .spec()
        .endpoints
        .iter()
        .filter_map(|(name, endpoint)| Some((name, endpoint.part_of.as_ref()?)));
    parts
        .filter(|(_, part)| *part.endpoint == *pipeline.place(whole).name && part.covers(path))
        .max_by_key(|(_, part)| part.path.len())
        .map_or(whole, |(name, _)| pipeline.place_id(name))
}

pub(super) fn status_of(why: Refusal) -> StatusCode {
    match why {
        Refusal::Denied => StatusCode::FORBIDDEN,
        Refusal::Throttled => StatusCode::TOO_MANY_REQUESTS,
        Refusal::Rejected => StatusCode::UNPROCESSABLE_ENTITY,
        Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::Malformed | Refusal::InvalidRequest => StatusCode::BAD_REQUEST,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

pub(super) fn with_retry_after(
    mut reply: Response<Bytes>,
    rejection: &Rejection,
) -> Response<Bytes> {
    reply
        .headers_mut()
        .extend(rejection.retry_after.map(|length| (RETRY_AFTER, (length / 1000).into())));
    reply
}

/// The reply that the endpoint's `replies` have for a request, if they have one.
pub(crate) fn canned_reply(endpoint: &Endpoint, head: &Parts) -> Option<Response<Bytes>> {
    let canned = endpoint.replies.iter().find(|reply| {
        let target = head.headers.get("x-amz-target").map(HeaderValue::as_bytes);
        reply.path.as_deref() == Some(head.uri.path())
            || reply.target.as_ref().is_some_and(|wanted| Some(wanted.as_bytes()) == target)
    })?;
    Some(as_written(fixed_reply(canned.status, &canned.headers, &canned.body)))
}

/// Marks a reply whose body is the scenario's own text, in which a program's addresses are still to be filled.
#[derive(Clone)]
pub(crate) struct AsWritten;

fn as_written(mut reply: Response<Bytes>) -> Response<Bytes> {
    reply.extensions_mut().insert(AsWritten);
    reply
}

/// A reply as a scenario writes it, which is JSON unless its headers say otherwise.
fn fixed_reply<'a>(
    status: u32,
    headers: impl IntoIterator<Item = (&'a String, &'a String)>,
    body: &str,
) -> Response<Bytes> {
    let reply = headers
        .into_iter()
        .fold(Response::builder().status(status as u16), |reply, (name, value)| {
            reply.header(name, value)
        });
    let mut reply = reply.body(body.to_string().into()).expect("replies are validated");
    reply.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    reply
}
