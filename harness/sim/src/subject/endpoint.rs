//! An HTTP API that the drill plays: from a request to a call, and from its result to a reply.

use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_core::facts::Refusal;
use dlq_drill_core::pipeline::{Call, PlaceId, Target};
use dlq_drill_core::workload::inflate;
use http::header::{CONTENT_ENCODING, RETRY_AFTER};
use http::request::Parts;
use http::{Response, StatusCode};

use super::listener::Answer;
use crate::kernel::{Instance, Kernel};
use crate::services::bus::{canned_among, fixed_reply};
use crate::services::intake::{Intake, Put};
use crate::services::message::{Message, Rejection};
use crate::services::passage::{Passage, Passing};

/// What a compressed request may inflate to.
const LARGEST_INFLATED: usize = 32 << 20;

pub(crate) async fn answer(
    kernel: &Arc<Kernel>,
    caller: &Instance,
    place: PlaceId,
    head: &Parts,
    body: &[u8],
) -> Answer {
    let place = part_for(kernel, place, head.uri.path());
    let settings = &kernel.spec().endpoints[kernel.pipeline().place(place).name.as_str()];
    if let Some(reply) = canned_among(&settings.replies, head) {
        return Ok(reply);
    }
    let to = Target::Place(place);
    let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
    let result = if settings
        .methods
        .iter()
        .any(|method| method.eq_ignore_ascii_case(head.method.as_str()))
    {
        let inflated = head
            .headers
            .contains_key(CONTENT_ENCODING)
            .then(|| inflate(body, &mut { LARGEST_INFLATED }))
            .flatten();
        let unique_id = settings
            .dedupe
            .as_ref()
            .and_then(|dedupe| head.headers.get(&dedupe.header)?.to_str().ok());
        let message = Message {
            key: Some(path.into()),
            unique_id: unique_id.map(Into::into),
            ..Message::of(inflated.unwrap_or_else(|| body.into()))
        };
        kernel
            .call::<Intake>(caller, Put { entries: vec![(to, message)], is_batch: false })
            .await?
            .map(drop)
    } else {
        let events = kernel.workload().mentioned(&[path.as_bytes(), body].join(&b'\n'));
        let passing = Passing {
            to,
            call: Call::Receive,
            events,
            may_write: !head.method.is_safe(),
            latency: Some(settings.latency.0.max(1)),
        };
        kernel.call::<Passage>(caller, passing).await?
    };
    let own = &settings.reply;
    let is_own_error = |rejection: &Rejection| {
        own.status >= 300 && rejection.explanation.is_some() && !rejection.why.is_permanent()
    };
    Ok(match result {
        Err(rejection) if !is_own_error(&rejection) => refusal(&rejection),
        _ => fixed_reply(own.status, &own.headers, &own.body),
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

fn refusal(rejection: &Rejection) -> Response<Bytes> {
    let status = match rejection.why {
        Refusal::Denied => StatusCode::FORBIDDEN,
        Refusal::Throttled => StatusCode::TOO_MANY_REQUESTS,
        Refusal::Rejected => StatusCode::UNPROCESSABLE_ENTITY,
        Refusal::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        Refusal::Malformed | Refusal::InvalidRequest => StatusCode::BAD_REQUEST,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    };
    let body = serde_json::json!({"error": rejection.words()}).to_string();
    let mut reply = fixed_reply(status.as_u16().into(), [], &body);
    reply
        .headers_mut()
        .extend(rejection.retry_after.map(|length| (RETRY_AFTER, (length / 1000).into())));
    reply
}
