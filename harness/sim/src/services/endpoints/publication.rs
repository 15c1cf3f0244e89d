//! A request to an endpoint with a dialect: which events it carries, what is wrong with it or with
//! them, and the reply.

use bytes::Bytes;
use dlq_drill_core::faults::PoisonKind;
use dlq_drill_core::scenario::spec::Endpoint;
use dlq_drill_core::workload::{Identity, Workload};
use http::{Method, Response, StatusCode};

use super::dialect::{Dialect, Judgement, Published, Request};
use crate::services::prelude::*;

const WRONG_METHOD: &str = "405: the bus does not take this HTTP method; publish with POST";

/// One published event, as the endpoint reads it.
pub(super) struct Item {
    pub published: Published,
    pub identity: Identity,
    /// The events that it is or mentions.
    pub events: Events,
    pub judgement: Judgement,
}

/// Why the endpoint would refuse a request whole, whatever its events are.
#[derive(Clone, Copy)]
pub(super) struct Defect {
    pub why: Refusal,
    pub explanation: Option<&'static str>,
    /// In place of the dialect's own for `why`.
    pub status: Option<StatusCode>,
}

/// A request that has been read.
pub(super) struct Publication {
    dialect: &'static dyn Dialect,
    /// A health check publishes nothing, and meets the same faults.
    is_probe: bool,
    pub defect: Option<Defect>,
    pub items: Vec<Item>,
}

impl Publication {
    pub fn read(
        method: &Method,
        body: &[u8],
        dialect: &'static dyn Dialect,
        endpoint: &Endpoint,
        workload: &Workload,
    ) -> Self {
        if method.is_safe() && body.is_empty() {
            return Self { dialect, is_probe: true, defect: None, items: Vec::new() };
        }
        let request = std::str::from_utf8(body).ok().and_then(|text| dialect.read(text));
        let defect = match &request {
            _ if !dialect.takes(method) => Some(Defect {
                why: Refusal::InvalidRequest,
                explanation: Some(WRONG_METHOD),
                status: Some(StatusCode::METHOD_NOT_ALLOWED),
            }),
            None => Some(Defect { why: Refusal::Malformed, explanation: None, status: None }),
            Some(request) => request.defect.map(|explanation| {
                // An event that is too large by itself is at fault, and not the call that carries it.
                let is_alone = request.entries.len() == 1;
                let why = if is_alone { Refusal::TooLarge } else { Refusal::InvalidRequest };
                Defect { why, explanation: Some(explanation), status: None }
            }),
        };
        // The story of an event in a body that cannot be read must still show the attempt.
        let request = request.unwrap_or_else(|| Request::of(String::from_utf8_lossy(body)));
        let largest = endpoint.largest().0.min(dialect.largest_event());
        let read = |published| Item::read(published, largest, endpoint, workload);
        let mut items: Vec<Item> = request.entries.into_iter().map(read).collect();

        let first_invalid = items.iter().position(|item| item.judgement.is_err());
        if let Some(first) = first_invalid.filter(|_| dialect.is_all_or_nothing()) {
            for (_, item) in items.iter_mut().enumerate().filter(|(index, _)| *index != first) {
                item.judgement = Err(Refusal::Aborted);
            }
        }
        Self { dialect, is_probe: false, defect, items }
    }

    /// Records that none of it was taken, and words that.
    pub fn refuse(
        self,
        by: Who,
        to: Target,
        rejection: &Rejection,
        cx: &mut ServiceContext,
    ) -> Response<Bytes> {
        let why = rejection.why;
        let defect = self.defect.filter(|defect| defect.why == why);
        let explanation = defect.and_then(|defect| defect.explanation);
        let events = self.items.into_iter().flat_map(|item| item.events).collect();
        let error = explanation.map(Into::into);
        cx.record(Fact::Refused { events, by, to, why, inside_reply: false, error });
        let mut reply = self.dialect.refusal(why, explanation);
        if let Some(status) = defect.and_then(|defect| defect.status) {
            *reply.status_mut() = status;
        }
        super::wire::with_retry_after(reply, rejection)
    }

    /// Fails the entries that a fault has hit.
    pub fn obey(&mut self, rulings: &[Ruling]) {
        for (item, _) in
            self.items.iter_mut().zip(rulings).filter(|(_, ruling)| **ruling == Ruling::Fail)
        {
            item.judgement = Err(Refusal::EntryFailed);
        }
    }

    /// Records what became of each entry. Gives the reply, and the events that were delivered.
    pub fn take(self, by: Who, to: Target, cx: &mut ServiceContext) -> (Response<Bytes>, Events) {
        let judged: Vec<_> =
            self.items.iter().map(|item| (&item.published, item.judgement)).collect();
        let reply = if self.is_probe { Response::default() } else { self.dialect.reply(&judged) };
        let mut taken = Events::new();
        for Item { published, identity, events, judgement } in self.items {
            cx.record(match (judgement, identity) {
                (Err(why), _) => {
                    let error =
                        published.defect.filter(|_| why == Refusal::InvalidRequest).map(Into::into);
                    let inside_reply = reply.status().is_success();
                    Fact::Refused { events, by, to, why, inside_reply, error }
                }
                (Ok(()), Identity::Flawed(flaw)) => Fact::Mangled { events, by, to, flaw },
                (Ok(()), _) => {
                    taken.push(events[0]);
                    Fact::published(events[0], by, to)
                }
            });
        }
        (reply, taken)
    }
}

impl Item {
    fn read(published: Published, largest: u64, endpoint: &Endpoint, workload: &Workload) -> Self {
        let identity = workload.identify(&published.payload, endpoint);
        let events: Events = if let Identity::Event(event) = identity {
            smallvec::smallvec![event]
        } else {
            let contents = workload.contents(&published.payload);
            contents.whole.into_iter().chain(contents.partial).collect()
        };
        let judgement = if published.payload.len() as u64 > largest {
            Err(Refusal::TooLarge)
        } else if identity == Identity::NotJson {
            Err(Refusal::Malformed)
        } else if published.defect.is_some() {
            Err(Refusal::InvalidRequest)
        } else if events.iter().any(|event| workload.is_poison(*event, PoisonKind::Rejected)) {
            Err(Refusal::Rejected)
        } else {
            Ok(())
        };
        Self { published, identity, events, judgement }
    }
}
