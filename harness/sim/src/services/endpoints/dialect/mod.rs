//! How each dialect reads a request and words its reply.

mod eventbridge;
mod nakadi;
mod plain;

use bytes::Bytes;
use dlq_drill_core::facts::Refusal;
use dlq_drill_core::scenario::spec;
use http::StatusCode;

/// Whether the endpoint takes one entry of a request.
pub(super) type Judgement = Result<(), Refusal>;

/// A request, as a dialect reads it.
pub(super) struct Request {
    pub entries: Vec<Published>,
    /// Why the endpoint refuses all of it, whatever its events are.
    pub defect: Option<&'static str>,
}

/// One entry of a request.
pub(super) struct Published {
    pub payload: String,
    /// What the entry lacks that the dialect needs.
    pub defect: Option<&'static str>,
}

impl Request {
    /// A request whose whole body is one entry.
    pub fn of(body: impl Into<String>) -> Self {
        Self { entries: vec![Published { payload: body.into(), defect: None }], defect: None }
    }
}

pub(super) trait Dialect: Sync {
    /// None if the body does not have the dialect's form.
    fn read(&self, body: &str) -> Option<Request>;

    /// The reply to a request that was read, given each entry and its judgement.
    fn reply(&self, entries: &[(&Published, Judgement)]) -> http::Response<Bytes>;

    /// Whether a request with this method publishes.
    fn takes(&self, method: &http::Method) -> bool {
        method == http::Method::POST
    }

    /// The most bytes in an event, whatever the scenario allows.
    fn largest_event(&self) -> u64 {
        u64::MAX
    }

    /// Whether the first invalid entry ends the validation, and keeps all from being stored.
    fn is_all_or_nothing(&self) -> bool {
        false
    }

    /// The reply to a request that is refused whole.
    fn refusal(&self, why: Refusal, _explanation: Option<&str>) -> http::Response<Bytes> {
        let status = super::wire::status_of(why);
        // An outage sends this millions of times, and nothing in it needs escaping.
        let title = status.canonical_reason().unwrap_or_default();
        let code = status.as_u16();
        let problem = format!(r#"{{"type":"about:blank","title":"{title}","status":{code}}}"#);
        json_reply(status, "application/problem+json", problem)
    }
}

pub(super) fn of(dialect: spec::Dialect) -> &'static dyn Dialect {
    match dialect {
        spec::Dialect::Plain => &plain::Plain,
        spec::Dialect::Nakadi => &nakadi::Nakadi,
        spec::Dialect::Eventbridge => &eventbridge::EventBridge,
    }
}

fn json_reply(
    status: StatusCode,
    content_type: &'static str,
    body: impl ToString,
) -> http::Response<Bytes> {
    let mut reply = http::Response::new(body.to_string().into());
    *reply.status_mut() = status;
    reply
        .headers_mut()
        .insert(http::header::CONTENT_TYPE, http::HeaderValue::from_static(content_type));
    reply
}
