//! The HTTP APIs that the drill plays, the bus among them.
//!
//! One with a dialect takes whole events, as `publication` reads them. Any other takes each request
//! that writes as one message, in which an id is enough. They store nothing: the facts are their
//! memory. In a remote world the bus still does all the judging, and passes what it has taken on to
//! WireMock, whose journal is audited at the end.

mod dialect;
mod publication;
mod wire;

use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_core::facts::{Contact, Reply};
use dlq_drill_core::faults::PoisonKind;
use dlq_drill_core::limiter::Limiter;
use dlq_drill_core::scenario::spec::Endpoint;
use dlq_drill_core::workload::inflate;
use dlq_relay::Answer;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::CONTENT_ENCODING;
use http::request::Parts;
use rustc_hash::FxHashMap;

pub(crate) use wire::{AsWritten, answer, canned_reply};

use super::adapter::{broken, failure};
use super::prelude::*;
use super::recent::Recent;
use crate::remote::Remote;
use dialect::Judgement;
use publication::Publication;

pub(super) static ADAPTER: Adapter = Adapter { kind: &ENDPOINT, api: None, client: &Post };

/// What a compressed request may inflate to.
const LARGEST_INFLATED: usize = 32 << 20;

pub(crate) struct Endpoints {
    played: FxHashMap<PlaceId, Played>,
    shortest_call: Millis,
    /// What they have taken in a dialect, for tests to hold the ledger against.
    #[cfg(test)]
    pub payloads: Vec<Bytes>,
}

struct Played {
    settings: Endpoint,
    /// Its own limit on requests, which is no fault.
    capacity: Option<Limiter>,
    idempotency_keys: Recent<()>,
    /// Where it passes on what it has taken.
    remote: Option<Arc<Remote>>,
}

pub(crate) enum Request<'a> {
    Http(&'a Parts, &'a [u8]),
    /// What AWS or the built-in code sends to an endpoint with no dialect.
    Post(Message),
}

/// A request that has been read.
pub(crate) struct EndpointCall {
    by: Who,
    place: PlaceId,
    content: Content,
}

enum Content {
    Publication(Publication),
    /// With the events in it, and why the endpoint will not take it.
    Write(Box<Message>, Events, Option<Rejection>),
    /// A request whose method is not among `methods`, with the events that it mentions.
    Read {
        events: Events,
        may_write: bool,
    },
}

impl Endpoints {
    pub(super) fn new(spec: &Spec, pipeline: &Pipeline, hosting: &Hosting) -> Self {
        let played = spec.endpoints.iter().map(|(name, settings)| {
            let played = Played {
                settings: settings.clone(),
                capacity: settings.capacity.0.map(Limiter::new),
                idempotency_keys: Recent::default(),
                remote: hosting.remote().filter(|_| pipeline.target(name) == pipeline.bus).cloned(),
            };
            (pipeline.place_id(name), played)
        });
        Self {
            played: played.collect(),
            shortest_call: hosting.shortest_call(),
            #[cfg(test)]
            payloads: Vec::new(),
        }
    }

    fn at(&mut self, place: PlaceId) -> &mut Played {
        self.played.get_mut(&place).expect("it is an endpoint")
    }
}

impl Played {
    fn read(&self, to: Target, head: &Parts, body: &[u8], cx: &mut ServiceContext) -> Content {
        let Endpoint { dialect, methods, dedupe, .. } = &self.settings;
        let is_compressed = head.headers.contains_key(CONTENT_ENCODING);
        let inflated = is_compressed.then(|| inflate(body, &mut { LARGEST_INFLATED })).flatten();
        let plain = inflated.as_deref().unwrap_or(body);
        if let Some(dialect) = dialect.map(dialect::of) {
            let read = Publication::read(&head.method, plain, dialect, &self.settings, cx.workload);
            return Content::Publication(read);
        }
        let path = head.uri.path_and_query().map_or("/", |path| path.as_str());
        let mentioned = || cx.workload.mentioned(&[path.as_bytes(), body].join(&b'\n'));
        if wire::asks_for_token(head, body) && mentioned().is_empty() {
            return Content::Read { events: Events::new(), may_write: false };
        } else if !methods.iter().any(|method| method.eq_ignore_ascii_case(head.method.as_str())) {
            return Content::Read { events: mentioned(), may_write: !head.method.is_safe() };
        }
        let unique_id =
            dedupe.as_ref().and_then(|dedupe| head.headers.get(&dedupe.header)?.to_str().ok());
        let message = Message {
            key: Some(path.into()),
            unique_id: unique_id.map(Into::into),
            ..Message::of(plain.to_vec())
        };
        self.read_write(to, message, cx)
    }

    fn read_write(&self, to: Target, message: Message, cx: &mut ServiceContext) -> Content {
        let events = cx.carried_by(to, &message).events;
        let (largest, status) = (self.settings.largest().0, self.settings.reply.status);
        // It takes any form of body, but not an event that was made as broken JSON and left so.
        let is_broken = |event: &EventId| {
            cx.workload.is_poison(*event, PoisonKind::Malformed)
                && message.body.starts_with(b"{")
                && !message.is_json()
        };
        let defect = if message.body.len() as u64 > largest {
            Some(Rejection::larger_than(largest))
        } else if status >= 300 {
            let why = if status >= 500 { Refusal::Unavailable } else { Refusal::InvalidRequest };
            Some(Rejection::because(why, format!("its `reply` is a {status}")))
        } else if events.iter().any(is_broken) {
            Some(Rejection::because(Refusal::Malformed, "The body is not JSON."))
        } else {
            cx.poison_among(to, &events)
        };
        Content::Write(Box::new(message), events, defect)
    }

    /// Takes a write, unless it has seen its idempotency key. Gives the events that it delivers.
    fn write(
        &mut self,
        by: Who,
        to: Target,
        message: &Message,
        events: &[EventId],
        cx: &mut ServiceContext,
    ) -> Events {
        if let Some((dedupe, key)) = self.settings.dedupe.as_ref().zip(message.unique_id.as_ref())
            && self.idempotency_keys.repeat_of(key, &(), cx.now, dedupe.window.0).is_some()
        {
            cx.refuse(by, to, events, &Refusal::Deduplicated.into(), true);
            return Events::new();
        }
        let target = message.key.as_deref().unwrap_or_default();
        let (key, labels) = target.split_once('?').unwrap_or((target, ""));
        let payload = &message.body;
        cx.deliver(by, to, Arrived { events, payload, key, labels, how: Write::Adds })
    }
}

impl Timed for Endpoints {}

impl Service for Endpoints {
    type Request<'a> = (PlaceId, Request<'a>);
    type Call = EndpointCall;
    /// A dialect words each reply itself, even a refusal.
    type Reply = Result<Option<http::Response<Bytes>>, Rejection>;

    fn read(
        &mut self,
        (place, request): Self::Request<'_>,
        by: Who,
        cx: &mut ServiceContext,
    ) -> (EndpointCall, Description) {
        let (played, to) = (&self.played[&place], Target::Place(place));
        let content = match request {
            Request::Http(head, body) => played.read(to, head, body, cx),
            Request::Post(message) => played.read_write(to, message, cx),
        };
        let (call, shortest, may_fail_alone) = match &content {
            Content::Publication(read) => (
                Call::Send,
                self.shortest_call,
                read.items.iter().map(|item| item.judgement.is_ok()).collect(),
            ),
            Content::Write(..) => (Call::Send, self.shortest_call, smallvec::smallvec![false]),
            Content::Read { .. } => (Call::Receive, 1, smallvec::smallvec![]),
        };
        let description = Description {
            route: Some((to, call)),
            may_fail_alone,
            latency: Some(played.settings.latency.0.max(shortest)),
            is_for_holder: played.settings.dialect.is_none(),
            ..Description::default()
        };
        (EndpointCall { by, place, content }, description)
    }

    fn touches_event(
        &mut self,
        call: &EndpointCall,
        entry: Option<usize>,
        _: &mut ServiceContext,
    ) -> bool {
        match &call.content {
            Content::Publication(Publication { items, .. }) => {
                let items = entry.map_or(&items[..], |index| &items[index..=index]);
                items.iter().any(|item| !item.events.is_empty())
            }
            Content::Write(_, events, _) | Content::Read { events, .. } => !events.is_empty(),
        }
    }

    fn objection(&mut self, call: &EndpointCall, now: Millis) -> Option<Refused> {
        let defect = match &call.content {
            Content::Publication(publication) => publication.defect.map(|defect| defect.why),
            Content::Write(_, _, defect) => defect.as_ref().map(|defect| defect.why),
            Content::Read { .. } => return None,
        };
        let is_full = self.at(call.place).capacity.as_mut().is_some_and(|it| !it.admits(now));
        is_full.then_some(Refusal::Throttled).or(defect).map(Into::into)
    }

    fn refuse(
        &mut self,
        call: EndpointCall,
        refused: Refused,
        cx: &mut ServiceContext,
    ) -> Self::Reply {
        let EndpointCall { by, place, content } = call;
        let (to, mut rejection) = (Target::Place(place), Rejection::from(refused));
        cx.record(Fact::Request { by: by.actor, to: place, reply: reply_kind([Err(refused.why)]) });
        match content {
            Content::Publication(publication) => {
                return Ok(Some(publication.refuse(by, to, &rejection, cx)));
            }
            Content::Write(_, events, defect) => {
                rejection = defect.filter(|defect| defect.why == refused.why).unwrap_or(rejection);
                cx.refuse(by, to, &events, &rejection, false);
            }
            Content::Read { events, .. } => cx.refuse_side_call(by, to, events, refused.why),
        }
        Err(rejection)
    }

    fn apply(
        &mut self,
        call: EndpointCall,
        rulings: &[Ruling],
        cx: &mut ServiceContext,
    ) -> Applied<Self> {
        let EndpointCall { by, place, content } = call;
        let to = Target::Place(place);
        let request = |reply| Fact::Request { by: by.actor, to: place, reply };
        Applied::Done(match content {
            Content::Publication(mut publication) => {
                publication.obey(rulings);
                let items = || publication.items.iter();
                cx.record(request(reply_kind(items().map(|item| item.judgement))));
                let payloads = || {
                    let taken = items().filter(|item| item.judgement.is_ok());
                    taken
                        .map(|item| Bytes::from(item.published.payload.clone()))
                        .collect::<Vec<_>>()
                };
                #[cfg(test)]
                self.payloads.extend(payloads());
                let remote = self.at(place).remote.clone();
                let onward = remote.map(|remote| remote.deliver(payloads()).boxed());
                let (reply, taken) = publication.take(by, to, cx);
                Outcome { taken, onward, ..Outcome::of(Ok(Some(reply))) }
            }
            Content::Write(message, events, _) => {
                cx.record(request(Reply::Accepted));
                let taken = self.at(place).write(by, to, &message, &events, cx);
                Outcome { taken, ..Outcome::of(Ok(None)) }
            }
            Content::Read { events, may_write } => {
                cx.record(request(Reply::Accepted));
                if !events.is_empty() {
                    cx.record(Fact::Called { events, by, to, contact: Contact::Read, error: None });
                }
                if may_write && cx.is_sink(to) {
                    cx.note_side_call(by, to, &[]);
                }
                Outcome::of(Ok(None))
            }
        })
    }
}

/// The built-in client of an endpoint with no dialect. For one with a dialect, that is `dlq-relay`'s.
struct Post;

impl Client for Post {
    fn one<'a>(&'a self, sending: Sending<'a>, message: Message) -> BoxFuture<'a, Answer> {
        let message = Message { unique_id: message.unique_id, ..Message::of(message.body) };
        async move {
            let reply = sending
                .kernel
                .call::<Endpoints>(sending.caller, (sending.to, Request::Post(message)));
            reply.await.map_err(broken)?.map(drop).map_err(failure)
        }
        .boxed()
    }
}

/// A request counts by the worst that happened to any of its entries.
fn reply_kind(judgements: impl IntoIterator<Item = Judgement>) -> Reply {
    let kind = |judgement| match judgement {
        Ok(()) => Reply::Accepted,
        Err(Refusal::Throttled) => Reply::Throttled,
        Err(why) if Refusal::is_permanent(why) || why == Refusal::InvalidRequest => Reply::Rejected,
        Err(_) => Reply::Failed,
    };
    judgements.into_iter().map(kind).max_by_key(|kind| *kind as usize).unwrap_or(Reply::Accepted)
}
