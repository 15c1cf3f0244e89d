//! A request to the bus, from its arrival to its reply. The kernel decides what the bus refuses.

use std::sync::Arc;

use bytes::Bytes;
use dlq_drill_core::facts::{Events, Fact, Refusal, Reply};
use dlq_drill_core::faults::PoisonKind;
use dlq_drill_core::pipeline::{Call, Target};
use dlq_drill_core::workload::{Identity, inflate};
use http::HeaderValue;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use http::request::Parts;

use super::dialect::{Dialect, Published, Request, Ruling};
use super::reply::Pending;
use super::{Broken, Kernel, dialect};
use crate::kernel::Instance;
use dlq_drill_core::faults::{Arrival, Refused};

/// One published event, as the bus reads it.
struct Entry {
    published: Published,
    identity: Identity,
    /// The events that it is or mentions.
    events: Events,
}

const WRONG_METHOD: &str = "405: the bus does not take this HTTP method; publish with POST";

/// What a compressed request may inflate to.
const LARGEST_INFLATED: usize = 32 << 20;

impl Kernel {
    /// The scenario's fixed reply to a request, if it has one.
    pub fn canned(&self, head: &Parts) -> Option<http::Response<Bytes>> {
        let canned = self.spec.bus.replies.iter().find(|it| {
            let target = head.headers.get("x-amz-target").map(|it| it.as_bytes());
            it.path.as_deref() == Some(head.uri.path())
                || it.target.as_ref().is_some_and(|it| Some(it.as_bytes()) == target)
        })?;
        let mut reply = http::Response::builder().status(canned.status as u16);
        for (name, value) in &canned.headers {
            reply = reply.header(name, value);
        }
        let mut reply = reply.body(canned.body.clone().into()).expect("replies are validated");
        reply
            .headers_mut()
            .entry(CONTENT_TYPE)
            .or_insert(HeaderValue::from_static("application/json"));
        Some(reply)
    }

    pub async fn bus(
        self: &Arc<Self>,
        caller: &Instance,
        head: &Parts,
        body: &[u8],
    ) -> Result<http::Response<Bytes>, Broken> {
        self.as_harness(self.publish(caller, head, body)).await
    }

    async fn publish(
        self: &Arc<Self>,
        caller: &Instance,
        head: &Parts,
        body: &[u8],
    ) -> Result<http::Response<Bytes>, Broken> {
        caller.while_alive().await;
        self.while_open().await;
        let (by, latency, dialect) =
            (caller.who, self.spec.bus.latency.0, dialect::of(self.spec.bus.dialect));
        let is_compressed = head.headers.contains_key(CONTENT_ENCODING);
        let inflated = is_compressed.then(|| inflate(body, &mut { LARGEST_INFLATED })).flatten();
        let body = inflated.as_deref().unwrap_or(body);
        let text = std::str::from_utf8(body).ok();
        // A health check publishes nothing, and meets the same faults.
        let is_probe = head.method.is_safe() && body.is_empty();
        let request = match is_probe {
            true => Some(Request { entries: Vec::new(), defect: None }),
            false => text.and_then(|text| dialect.read(text)),
        };
        let defect = match &request {
            _ if !is_probe && !dialect.takes(&head.method) => {
                Some((Refusal::InvalidRequest, Some(WRONG_METHOD)))
            }
            None => Some((Refusal::Malformed, None)),
            Some(request) => request.defect.map(|defect| {
                // An event that is too large by itself is at fault, and not the call that carries it.
                let is_alone = request.entries.len() == 1;
                (if is_alone { Refusal::TooLarge } else { Refusal::InvalidRequest }, Some(defect))
            }),
        };
        let request = request.unwrap_or_else(|| Request::of(String::from_utf8_lossy(body)));
        let entries: Vec<Entry> =
            request.entries.into_iter().map(|entry| self.read(entry)).collect();
        let has_events = entries.iter().any(|entry| !entry.events.is_empty());

        let arrival =
            Arrival { now: self.now(), to: Target::Bus, call: Call::Send, by: caller.named() };
        if let Some((fault, Refused { why, retry_after })) =
            self.refusal(&arrival, defect.map(|(why, _)| why))
        {
            let explanation = defect.filter(|(own, _)| *own == why).and_then(|(_, text)| text);
            self.strike(fault, has_events);
            self.record(Fact::BusRequest { by: by.actor, reply: reply_kind([Err(why)]) });
            let events = entries.into_iter().flat_map(|entry| entry.events).collect();
            self.record(Fact::Refused {
                events,
                by,
                to: Target::Bus,
                why,
                inside_reply: false,
                error: explanation.map(Into::into),
            });
            let reply = || {
                let mut reply = dialect.refusal(why, explanation);
                if explanation == Some(WRONG_METHOD) {
                    *reply.status_mut() = http::StatusCode::METHOD_NOT_ALLOWED;
                }
                reply
                    .headers_mut()
                    .extend(retry_after.map(|length| (RETRY_AFTER, (length / 1000).into())));
                reply
            };
            return Pending::refused(self, caller, why, latency, reply).arrive().await;
        }

        let rulings = self.rule(&entries, dialect, &arrival);
        let afterwards = self.faults.lock().afterwards(&arrival);

        let ruled: Vec<_> =
            entries.iter().map(|entry| &entry.published).zip(rulings.iter().copied()).collect();
        let reply = if is_probe { http::Response::default() } else { dialect.reply(&ruled) };
        self.record(Fact::BusRequest { by: by.actor, reply: reply_kind(rulings.iter().copied()) });

        let (mut taken, mut payloads) = (Events::new(), Vec::new());
        for (Entry { published, identity, events }, ruling) in entries.into_iter().zip(rulings) {
            let to = Target::Bus;
            payloads.extend(ruling.is_ok().then(|| Bytes::from(published.payload)));
            self.record(match (ruling, identity) {
                (Err(why), _) => {
                    let error =
                        published.defect.filter(|_| why == Refusal::InvalidRequest).map(Into::into);
                    Fact::Refused {
                        events,
                        by,
                        to,
                        why,
                        inside_reply: reply.status().is_success(),
                        error,
                    }
                }
                (Ok(()), Identity::Flawed(flaw)) => Fact::Mangled { events, by, to, flaw },
                (Ok(()), _) => {
                    taken.push(events[0]);
                    Fact::Accepted { event: events[0], by }
                }
            });
        }
        self.strike(afterwards.faults.clone(), has_events);
        if !taken.is_empty() {
            self.published(caller);
        }
        let pending = Pending::new(self, caller, reply, latency, &afterwards).having_taken(
            Target::Bus,
            Call::Send,
            taken,
        );
        let (kernel, busy) = (self.clone(), self.busy());
        self.to_the_end(async move {
            if let Err(reason) = kernel.backend.deliver(payloads).await {
                kernel.abort(reason).await
            }
            drop(busy);
        })
        .await;
        pending.arrive().await
    }

    fn read(&self, published: Published) -> Entry {
        let identity = self.workload.identify(&published.payload);
        let events = match identity {
            Identity::Event(event) => smallvec::smallvec![event],
            _ => {
                let contents = self.workload.contents(&published.payload);
                contents.whole.into_iter().chain(contents.partial).collect()
            }
        };
        Entry { published, identity, events }
    }

    /// Why the whole request is refused, if it is.
    fn refusal(
        &self,
        arrival: &Arrival,
        defect: Option<Refusal>,
    ) -> Option<(Option<usize>, Refused)> {
        let own = |why: Refusal| (None, why.into());
        let is_over_capacity =
            || self.capacity.lock().as_mut().is_some_and(|limiter| !limiter.admits(arrival.now));
        let by_fault =
            self.faults.lock().refusal(arrival).map(|(fault, refused)| (Some(fault), refused));
        by_fault
            .or_else(|| is_over_capacity().then(|| own(Refusal::Throttled)))
            .or_else(|| defect.map(own))
    }

    /// What becomes of each entry.
    fn rule(&self, entries: &[Entry], dialect: &dyn Dialect, arrival: &Arrival) -> Vec<Ruling> {
        let validate = |entry: &Entry| {
            let largest = self.spec.bus.max_size.0.min(dialect.largest_event());
            if entry.published.payload.len() as u64 > largest {
                Err(Refusal::TooLarge)
            } else if entry.identity == Identity::NotJson {
                Err(Refusal::Malformed)
            } else if entry.published.defect.is_some() {
                Err(Refusal::InvalidRequest)
            } else if entry
                .events
                .iter()
                .any(|event| self.workload.is_poison(*event, PoisonKind::Rejected))
            {
                Err(Refusal::Rejected)
            } else {
                Ok(())
            }
        };
        let mut rulings: Vec<Ruling> = entries.iter().map(validate).collect();
        if let Some(first) =
            rulings.iter().position(Result::is_err).filter(|_| dialect.is_all_or_nothing())
        {
            let mut aborted = vec![Err(Refusal::Aborted); rulings.len()];
            aborted[first] = rulings[first];
            return aborted;
        }
        let valid: Vec<usize> =
            (0..entries.len()).filter(|index| rulings[*index].is_ok()).collect();
        let failed = self.faults.lock().failed_entries(arrival, valid.len());
        for (index, fault) in valid.into_iter().zip(failed).filter(|(_, fault)| fault.is_some()) {
            rulings[index] = Err(Refusal::EntryFailed);
            self.strike(fault, !entries[index].events.is_empty());
        }
        rulings
    }
}

/// A request counts by the worst that happened to any of its entries.
fn reply_kind(rulings: impl IntoIterator<Item = Ruling>) -> Reply {
    let kind = |ruling| match ruling {
        Ok(()) => Reply::Accepted,
        Err(Refusal::Throttled) => Reply::Throttled,
        Err(why) if Refusal::is_permanent(why) || why == Refusal::InvalidRequest => Reply::Rejected,
        Err(_) => Reply::Failed,
    };
    rulings.into_iter().map(kind).max_by_key(|kind| *kind as usize).unwrap_or(Reply::Accepted)
}
