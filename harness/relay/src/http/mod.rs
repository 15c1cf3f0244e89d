//! Publishing over HTTP. A dialect says how a bus wants its requests and words its replies.
//!
//! Buses differ most in how they fail: a 200 or a 207 can hide entries that were not taken. So the
//! dialect reads each reply first, and the status decides only where it has nothing to say.
//! Retrying is not done here: a publisher makes one request, and answers for each event.

mod eventbridge;
mod nakadi;
mod sigv4;
mod transport;

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{CONTENT_TYPE, DATE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Method, Uri};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use tokio::time::Instant;

pub use eventbridge::EventBridge;
pub use nakadi::Nakadi;
pub use sigv4::SigV4;
pub use transport::{Transport, TransportError};

use crate::event::fingerprint;
use crate::publisher::describe;
use crate::{Answer, BatchLimit, Event, Failure, FailureKind, Publisher};

/// One event as a dialect sends it.
struct EncodedEvent {
    /// What the bus's reply will call it, if anything.
    name: String,
    json: String,
}

/// What differs from one bus to another.
trait Dialect: std::fmt::Debug + Send + Sync {
    /// The most that one request may carry.
    fn limit(&self) -> BatchLimit;

    /// An error is an event that cannot be put in the bus's form.
    fn encode(&self, event: &Event, now: SystemTime) -> Result<EncodedEvent, Failure>;

    /// The body of a request for `entries`. It adds any headers that the bus needs, and may use up their JSON.
    fn body(&self, entries: &mut [EncodedEvent], headers: &mut HeaderMap) -> String;

    /// The answers that the reply's body gives, or none to go by its status.
    fn judge(&self, entries: &[EncodedEvent], reply: &http::Response<Bytes>)
    -> Option<Vec<Answer>>;
}

/// One event a request, as it is.
#[derive(Debug)]
struct Plain;

impl Dialect for Plain {
    fn limit(&self) -> BatchLimit {
        BatchLimit::new(1, usize::MAX)
    }

    fn encode(&self, event: &Event, _: SystemTime) -> Result<EncodedEvent, Failure> {
        Ok(EncodedEvent { name: String::new(), json: event.body.to_string() })
    }

    fn body(&self, entries: &mut [EncodedEvent], _: &mut HeaderMap) -> String {
        std::mem::take(&mut entries[0].json)
    }

    fn judge(&self, _: &[EncodedEvent], _: &http::Response<Bytes>) -> Option<Vec<Answer>> {
        None
    }
}

/// Posts events to a bus.
///
/// Every request has an `Idempotency-Key` header: the event's id, percent-encoded, or for a batch
/// a hash of the ids. A `Retry-After` in a reply holds back all of the caller's requests.
#[derive(Debug)]
pub struct HttpPublisher<T> {
    transport: T,
    url: Uri,
    headers: HeaderMap,
    dialect: Box<dyn Dialect>,
    clock: Clock,
}

/// The time of day at one instant. From there on time is tokio's, so a paused clock moves it too.
#[derive(Debug)]
struct Clock {
    time_of_day: SystemTime,
    at: Instant,
}

impl Clock {
    fn starting_at(time_of_day: SystemTime) -> Self {
        Self { time_of_day, at: Instant::now() }
    }

    fn now(&self) -> SystemTime {
        self.time_of_day + self.at.elapsed()
    }
}

impl<T: Transport> HttpPublisher<T> {
    /// Posts each event's body to `url`, and takes a 2xx other than 207 as acceptance.
    pub fn plain(transport: T, url: Uri) -> Self {
        Self::new(transport, url, Plain)
    }

    /// Posts batches to Nakadi. `url` ends in `/event-types/NAME/events`.
    pub fn nakadi(transport: T, url: Uri, nakadi: Nakadi) -> Self {
        Self::new(transport, url, nakadi)
    }

    /// Calls EventBridge's `PutEvents` at `url`. For AWS, wrap the transport in [`SigV4`].
    pub fn eventbridge(transport: T, url: Uri, eventbridge: EventBridge) -> Self {
        Self::new(transport, url, eventbridge)
    }

    fn new(transport: T, url: Uri, dialect: impl Dialect + 'static) -> Self {
        let headers =
            HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        let clock = Clock::starting_at(SystemTime::now());
        Self { transport, url, headers, dialect: Box::new(dialect), clock }
    }

    /// Adds a header to every request.
    pub fn header(mut self, name: http::HeaderName, value: HeaderValue) -> Self {
        self.headers.insert(name, value);
        self
    }

    /// Says what the time of day is now, for timestamps on a simulated clock.
    pub fn time_of_day(self, now: SystemTime) -> Self {
        Self { clock: Clock::starting_at(now), ..self }
    }

    async fn send(
        &self,
        events: &[&Event],
        entries: &mut [EncodedEvent],
        now: SystemTime,
    ) -> Vec<Answer> {
        let mut headers = HeaderMap::with_capacity(self.headers.len() + 2);
        headers.extend(self.headers.iter().map(|(name, value)| (name.clone(), value.clone())));
        headers.insert(
            const { http::HeaderName::from_static("idempotency-key") },
            idempotency_key(events),
        );
        let mut request = http::Request::new(Bytes::from(self.dialect.body(entries, &mut headers)));
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.url.clone();
        *request.headers_mut() = headers;
        let reply = match self.transport.send(request).await {
            Ok(reply) => reply,
            Err(error) => return Failure::transient(describe(&*error)).for_all(events.len()),
        };
        let mut answers =
            self.dialect.judge(entries, &reply).unwrap_or_else(|| by_status(&reply, events.len()));
        for failure in answers.iter_mut().filter_map(|answer| answer.as_mut().err()) {
            failure.retry_after = retry_after(reply.headers(), now);
        }
        answers
    }
}

impl<T: Transport> Publisher for HttpPublisher<T> {
    fn limit(&self) -> BatchLimit {
        self.dialect.limit()
    }

    async fn publish(&self, events: &[&Event]) -> Vec<Answer> {
        let now = self.clock.now();
        let mut entries = Vec::with_capacity(events.len());
        let limit = self.limit();
        let mut bytes = 0;
        for (index, event) in events.iter().enumerate() {
            bytes += event.body.len();
            // Events past the limit are aborted, so that the caller sends them next.
            if index >= limit.events || (index > 0 && bytes > limit.bytes) {
                break;
            }
            match self.dialect.encode(event, now) {
                Ok(entry) => entries.push(entry),
                Err(failure) => {
                    let mut answers = aborted().for_all(events.len());
                    answers[index] = Err(failure);
                    return answers;
                }
            }
        }
        if entries.is_empty() {
            return Vec::new();
        }
        let mut answers = self.send(&events[..entries.len()], &mut entries, now).await;
        answers.resize_with(events.len(), || Err(aborted()));
        answers
    }
}

/// The answer for an event that was not tried, and has no fault of its own.
fn aborted() -> Failure {
    Failure::new(FailureKind::Aborted, "not sent, because of another event")
}

/// One answer for all `count` events. Only a status that blames the payload is a rejection: a wrong
/// URL or a missing permission must not make healthy events look like poison.
fn by_status(reply: &http::Response<Bytes>, count: usize) -> Vec<Answer> {
    let kind = match reply.status().as_u16() {
        // A 207 that the dialect could not read may hide any number of failures.
        207 | 408 | 409 | 425 | 429 | 500.. => FailureKind::Transient,
        200..300 => return vec![Ok(()); count],
        400 | 413 | 422 => FailureKind::Rejected,
        _ => FailureKind::Denied,
    };
    let excerpt = String::from_utf8_lossy(&reply.body()[..reply.body().len().min(200)]);
    Failure::new(kind, format!("{} {excerpt}", reply.status())).for_all(count)
}

/// The same events give the same key, so that a bus can recognise a retry.
fn idempotency_key(events: &[&Event]) -> HeaderValue {
    const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
    let key: std::borrow::Cow<str> = match events {
        [event] => utf8_percent_encode(&event.id, ESCAPED).into(),
        _ => hex::encode(fingerprint(events.iter().map(|event| event.id.as_str()))).into(),
    };
    HeaderValue::from_str(&key).expect("the key is visible ASCII")
}

/// `Retry-After` is whole seconds or a date. A date is on the server's clock, so it is compared
/// with the reply's own date where there is one.
fn retry_after(headers: &HeaderMap, now: SystemTime) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    match text(RETRY_AFTER)?.trim().parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => date(RETRY_AFTER)?.duration_since(date(DATE).unwrap_or(now)).ok(),
    }
}
