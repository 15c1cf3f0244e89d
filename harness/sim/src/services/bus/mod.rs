//! The event bus as a service. An event that it takes whole is delivered.
//!
//! It stores nothing: the facts are its memory. In a remote world it still does all the judging, and
//! passes what it has taken on to WireMock, whose journal is audited at the end.

mod call;
mod canned;
mod dialect;

use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_core::facts::{Events, Fact, Refusal, Reply, Who};
use dlq_drill_core::faults::Refused;
use dlq_drill_core::limiter::Limiter;
use dlq_drill_core::pipeline::{Call, Target};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use dlq_drill_core::workload::Identity;
use futures_util::FutureExt;
use http::header::RETRY_AFTER;
use http::request::Parts;

pub(crate) use canned::{canned_among, canned_reply, fixed_reply};

use super::hosting::Hosting;
use super::service::{Applied, Description, Outcome, Ruling, Scene, Service, Timed};
use crate::remote::Remote;
use call::{BusCall, Item};
use dialect::{Dialect, Judgement};

pub(crate) struct Bus {
    dialect: &'static dyn Dialect,
    /// The most bytes in an event.
    largest: u64,
    latency: Millis,
    /// The bus's own limit on requests, which is no fault.
    capacity: Option<Limiter>,
    remote: Option<Arc<Remote>>,
    /// What it has taken, for tests to hold the ledger against.
    #[cfg(test)]
    pub payloads: Vec<Bytes>,
}

impl Bus {
    pub(super) fn new(spec: &Spec, hosting: &Hosting) -> Self {
        let dialect = dialect::of(spec.bus.dialect);
        Self {
            dialect,
            largest: spec.bus.max_size.0.min(dialect.largest_event()),
            latency: spec.bus.latency.0.max(hosting.shortest_call()),
            capacity: spec.bus.capacity.0.map(Limiter::new),
            remote: hosting.remote().cloned(),
            #[cfg(test)]
            payloads: Vec::new(),
        }
    }
}

impl Timed for Bus {}

impl Service for Bus {
    type Request<'a> = (&'a Parts, &'a [u8]);
    type Call = BusCall;
    type Reply = http::Response<Bytes>;

    fn read(
        &mut self,
        (head, body): Self::Request<'_>,
        by: Who,
        scene: &mut Scene,
    ) -> (BusCall, Description) {
        let call = BusCall::read(head, body, by, self.dialect, self.largest, scene.workload);
        let description = Description {
            route: Some((Target::Bus, Call::Send)),
            may_fail_alone: call.items.iter().map(|item| item.judgement.is_ok()).collect(),
            latency: Some(self.latency),
            ..Description::default()
        };
        (call, description)
    }

    fn touches_event(&mut self, call: &BusCall, entry: Option<usize>, _: &mut Scene) -> bool {
        let items = entry.map_or(&call.items[..], |index| &call.items[index..=index]);
        items.iter().any(|item| !item.events.is_empty())
    }

    fn objection(&mut self, call: &BusCall, now: Millis) -> Option<Refused> {
        if self.capacity.as_mut().is_some_and(|limiter| !limiter.admits(now)) {
            return Some(Refusal::Throttled.into());
        }
        call.defect.map(|defect| defect.why.into())
    }

    fn refuse(
        &mut self,
        call: BusCall,
        Refused { why, retry_after }: Refused,
        scene: &mut Scene,
    ) -> Self::Reply {
        let defect = call.defect.filter(|defect| defect.why == why);
        let explanation = defect.and_then(|defect| defect.explanation);
        scene.record(Fact::BusRequest { by: call.by.actor, reply: reply_kind([Err(why)]) });
        scene.record(Fact::Refused {
            events: call.items.into_iter().flat_map(|item| item.events).collect(),
            by: call.by,
            to: Target::Bus,
            why,
            inside_reply: false,
            error: explanation.map(Into::into),
        });
        let mut reply = self.dialect.refusal(why, explanation);
        if let Some(status) = defect.and_then(|defect| defect.status) {
            *reply.status_mut() = status;
        }
        reply.headers_mut().extend(retry_after.map(|length| (RETRY_AFTER, (length / 1000).into())));
        reply
    }

    fn apply(&mut self, call: BusCall, rulings: &[Ruling], scene: &mut Scene) -> Applied<Self> {
        let BusCall { by, is_probe, mut items, .. } = call;
        for (item, _) in
            items.iter_mut().zip(rulings).filter(|(_, ruling)| **ruling == Ruling::Fail)
        {
            item.judgement = Err(Refusal::EntryFailed);
        }
        let judged: Vec<_> = items.iter().map(|item| (&item.published, item.judgement)).collect();
        let reply = if is_probe { http::Response::default() } else { self.dialect.reply(&judged) };
        let kind = reply_kind(items.iter().map(|item| item.judgement));
        scene.record(Fact::BusRequest { by: by.actor, reply: kind });

        let to = Target::Bus;
        let keeps_payloads = cfg!(test) || self.remote.is_some();
        let mut taken = Events::new();
        let mut payloads = Vec::new();
        for Item { published, identity, events, judgement } in items {
            scene.record(match (judgement, identity) {
                (Err(why), _) => {
                    let error = published.defect.filter(|_| why == Refusal::InvalidRequest);
                    let inside_reply = reply.status().is_success();
                    Fact::Refused {
                        events,
                        by,
                        to,
                        why,
                        inside_reply,
                        error: error.map(Into::into),
                    }
                }
                (Ok(()), Identity::Flawed(flaw)) => Fact::Mangled { events, by, to, flaw },
                (Ok(()), _) => {
                    taken.push(events[0]);
                    Fact::Accepted { event: events[0], by }
                }
            });
            if keeps_payloads && judgement.is_ok() {
                payloads.push(Bytes::from(published.payload));
            }
        }
        #[cfg(test)]
        self.payloads.extend(payloads.iter().cloned());
        let onward = self.remote.clone().map(|remote| remote.deliver(payloads).boxed());
        Applied::Done(Outcome { taken, onward, ..Outcome::of(reply) })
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
