//! SQS as a service: the model or an emulator does the work, and this says what it means for events.

mod backend;
mod call;
mod changes;
mod client;
mod places;

use std::sync::Arc;

use dlq_drill_core::time::EPOCH;
use dlq_drill_core::workload::Workload;
use dlq_drill_sqs::{Action, Change, ChangeKind, Error, Request, Response, Sent, Standing};
use futures_util::FutureExt;
use rustc_hash::FxHashMap;
use tokio::sync::Notify;

use super::prelude::*;
use super::service::{Finish, Given, Readiness};
use crate::provision;
use backend::{Backend, Model};
use call::{Item, QueueCall, Told, Topic, error_for};
use places::Places;

pub(super) static ADAPTER: Adapter =
    Adapter { kind: &QUEUE, api: None, client: &client::SendMessage };

/// SQS's reply, which may be its own error.
pub(crate) type SqsResult = Result<Response, Error>;

/// All the queues of a run. Their names here are those that SQS knows them by.
pub(crate) struct Queues {
    backend: Backend,
    places: Places,
    /// `serve` keeps no ledger, and so has no limit on the queues that its clients make.
    follows_new_queues: bool,
    latency: Millis,
    /// For each queue, those who wait for a message in it.
    waiting: FxHashMap<Arc<str>, Arc<Notify>>,
}

impl Queues {
    pub(super) fn new(
        spec: &Spec,
        pipeline: &Pipeline,
        workload: &Arc<Workload>,
        hosting: &Hosting,
    ) -> Self {
        let model = |epoch| {
            let sqs = provision::model(spec, pipeline, epoch).knowing(workload.clone());
            Backend::Model(Box::new(Model { sqs, epoch }))
        };
        Self {
            backend: match hosting {
                Hosting::Embedded => model(EPOCH),
                Hosting::Served { epoch } => model(*epoch),
                Hosting::Remote(remote) => Backend::Remote(remote.clone()),
            },
            places: Places::new(pipeline),
            follows_new_queues: !matches!(hosting, Hosting::Served { .. }),
            latency: hosting.shortest_call(),
            waiting: FxHashMap::default(),
        }
    }

    /// For waiting until `queue` has a message.
    pub fn message_in(queue: &str) -> impl Fn(&mut Self) -> Readiness {
        move |queues| {
            if !queues.waiting.contains_key(queue) {
                queues.waiting.insert(queue.into(), Arc::default());
            }
            Readiness {
                at: queues.backend.next_receivable(queue),
                changed: queues.waiting[queue].clone(),
            }
        }
    }

    /// Which message a receipt handle is for.
    pub fn serial_of(&self, handle: &str) -> Option<u64> {
        self.backend.serial_of(handle)
    }

    /// How long `request` would wait for a message.
    pub fn wait_of(&self, request: &Request) -> Millis {
        self.backend.wait_of(request)
    }

    /// Each message in `queue`. An emulator's cannot be looked at.
    pub fn standings(&self, queue: &str) -> Vec<Standing> {
        let Backend::Model(model) = &self.backend else { return Vec::new() };
        let mut standings = model.sqs.standings(queue);
        for standing in &mut standings {
            standing.visible_at = standing.visible_at.saturating_sub(model.epoch);
            standing.expires_at -= model.epoch;
        }
        standings
    }

    /// Hides a message, and counts `receives` that nobody made. Says whether it is still there.
    pub fn put_off(
        &mut self,
        queue: &str,
        message: &Standing,
        until: Millis,
        receives: u32,
    ) -> bool {
        let Backend::Model(model) = &mut self.backend else { return false };
        model.sqs.put_off(queue, message, model.epoch + until, receives)
    }

    /// Records changes that no call has made: expiries, and the moves that an audit finds.
    pub fn record_unasked(&mut self, changes: Vec<Change>, cx: &mut ServiceContext) {
        self.record_changes(changes, None, cx);
    }

    /// Records `changes`, and wakes those who wait on their queues. Gives the events that were stored.
    fn record_changes(
        &self,
        changes: Vec<Change>,
        call: Option<&QueueCall>,
        cx: &mut ServiceContext,
    ) -> Events {
        let call = call.map(|call| (call.by, &call.request.action));
        let mut stored = Events::new();
        let mut last_woken = None;
        for change in changes {
            if last_woken.as_ref() != Some(&change.queue) {
                self.wake(&change.queue, cx);
                last_woken = Some(change.queue.clone());
            }
            if let ChangeKind::Moved { to, .. } = &change.kind {
                self.wake(to, cx);
            }
            if let ChangeKind::Stored { body, .. } = &change.kind
                && self
                    .places
                    .of(&change.queue)
                    .is_some_and(|place| cx.is_sink(Target::Queue(place)))
            {
                stored.extend(cx.events_in(body));
            }
            let Some(fact) = changes::fact_of(change, call, &self.places, cx) else {
                continue;
            };
            if let Fact::Stored { events, .. } = &fact {
                stored.extend_from_slice(events);
            }
            cx.record(fact);
        }
        stored
    }

    /// Has those who wait for a message in `queue` look again.
    pub fn wake(&self, queue: &str, cx: &mut ServiceContext) {
        if let Some(waiting) = self.waiting.get(queue) {
            cx.wake(waiting);
        }
    }

    /// Follows the queue that `request`, which has succeeded, made or changed.
    fn follow_settings(&mut self, request: &Request, cx: &mut ServiceContext) {
        let queue = match &request.action {
            Action::CreateQueue(new) => &new.queue_name,
            Action::SetQueueAttributes(_) => request.queue_name(),
            _ => return,
        };
        if let Some(retention) =
            self.backend.retention_of(queue).filter(|_| self.follows_new_queues)
        {
            self.places.note_retention(queue, retention, cx);
        }
    }

    /// Answers the entries that faults keep from SQS.
    fn hold_back(&self, call: &mut QueueCall, rulings: &[Ruling], cx: &mut ServiceContext) {
        for (index, ruling) in rulings.iter().enumerate() {
            if call
                .held_back
                .failed
                .iter()
                .any(|failed| call.items[index].id.as_ref() == Some(&failed.id))
            {
                continue;
            }
            let why = match ruling {
                Ruling::Apply => continue,
                other => other.refusal(),
            };
            let item = &call.items[index];
            call.record_failure(item, why, Told::InsideReply, None, &self.backend, cx);
            let answer = why.map_or(Ok(Sent::default()), |why| Err(error_for(why)));
            call.held_back.push(item.id.as_deref().unwrap_or_default(), answer);
        }
    }

    /// The rest of a call, once SQS has given its `result`.
    fn finish(
        &mut self,
        mut call: QueueCall,
        mut result: SqsResult,
        changes: Vec<Change>,
        cx: &mut ServiceContext,
    ) -> Applied<Self> {
        // First, so that what a shorter retention expires is judged by that retention.
        if result.is_ok() {
            self.follow_settings(&call.request, cx);
        }
        let received =
            changes.iter().filter(|change| matches!(change.kind, ChangeKind::Received { .. }));
        let serials = received.map(|change| change.serial).collect();
        let taken = self.record_changes(changes, Some(&call), cx);
        cx.advance_at(self.backend.next_deadline());
        call.record_rejections(&result, &self.backend, cx);

        let mut given = None;
        match &mut result {
            Ok(Response::Batch(batch)) => {
                batch.successful.append(&mut call.held_back.successful);
                batch.failed.append(&mut call.held_back.failed);
            }
            Ok(Response::Received { messages }) if messages.is_empty() => {
                return Applied::NothingYet(call, result);
            }
            Ok(Response::Received { messages }) => {
                let events = messages.iter().flat_map(|message| cx.events_in(&message.body));
                given = Some(Given { events: events.collect(), serials });
            }
            _ => {}
        }
        Applied::Done(Outcome { taken, given, ..Outcome::of(result) })
    }

    /// The bodies that lie in `queue`, for tests to hold the ledger against.
    #[cfg(test)]
    pub fn bodies(&self, queue: &str) -> Vec<String> {
        let Backend::Model(model) = &self.backend else {
            panic!("only the model can be looked into")
        };
        model.sqs.contents(queue).map(|sent| sent.message_body.to_string()).collect()
    }
}

impl Service for Queues {
    type Request<'a> = Request;
    type Call = QueueCall;
    type Reply = SqsResult;

    fn read(
        &mut self,
        request: Request,
        by: Who,
        cx: &mut ServiceContext,
    ) -> (QueueCall, Description) {
        cx.record(Fact::SqsRequests { by: by.actor, count: 1 });
        let to = self.places.of(request.queue_name()).map_or(Target::OtherQueue, Target::Queue);
        let call = QueueCall::new(request, by, to);
        if cx.is_on_a_route(to) {
            // From here on, an event that the sender has reshaped is followed by its id.
            for body in call.bodies() {
                cx.carried_to(to, body.as_bytes());
            }
        }
        let is_poll = call.kind == Some(Call::Receive);
        if is_poll {
            self.places.note_poll(call.request.queue_name(), cx);
        }
        let description = Description {
            route: call.kind.map(|kind| (to, kind)),
            may_fail_alone: call.items.iter().map(|item| item.id.is_some()).collect(),
            is_poll,
            longest_wait: self.backend.wait_of(&call.request),
            latency: Some(self.latency),
            ..Description::default()
        };
        (call, description)
    }

    fn touches_event(
        &mut self,
        call: &QueueCall,
        entry: Option<usize>,
        cx: &mut ServiceContext,
    ) -> bool {
        if call.kind == Some(Call::Receive) {
            let receivable_at = self.backend.next_receivable(call.request.queue_name());
            return receivable_at.is_some_and(|at| at <= cx.now);
        }
        let items = entry.map_or(&call.items[..], |index| &call.items[index..=index]);
        items.iter().any(|Item { topic, .. }| match topic {
            Topic::Body(body) => !cx.events_in(body).is_empty(),
            Topic::Handle(handle) => self.backend.serial_of(handle).is_some(),
        })
    }

    fn refuse(&mut self, call: QueueCall, refused: Refused, cx: &mut ServiceContext) -> SqsResult {
        call.record_refusal(refused.why, None, &self.backend, cx);
        Err(error_for(refused.why))
    }

    /// A FIFO queue never delivers a message after its delete.
    fn redeliverable(&self, call: &QueueCall, entry: usize) -> Option<u64> {
        let Topic::Handle(handle) = &call.items[entry].topic else { return None };
        let is_standard = !call.request.queue_name().ends_with(".fifo");
        is_standard.then(|| self.backend.serial_of(handle))?
    }

    fn apply(
        &mut self,
        mut call: QueueCall,
        rulings: &[Ruling],
        cx: &mut ServiceContext,
    ) -> Applied<Self> {
        if let Some(error) = call.reject_poison(&self.backend, cx) {
            return Applied::Done(Outcome::of(Err(error)));
        }
        self.hold_back(&mut call, rulings, cx);
        let mut changes = Vec::new();
        if let Some(response) = call.drop_held_back() {
            return self.finish(call, Ok(response), changes, cx);
        }
        match &mut self.backend {
            Backend::Model(model) => {
                let result = model.call(cx.now, &call.request, &mut changes);
                self.finish(call, result, changes, cx)
            }
            Backend::Remote(remote) => {
                let remote = remote.clone();
                let away = async move {
                    let answer = remote.call(&call.request, &mut changes).await;
                    let finish: Finish<Self> = Box::new(move |queues, cx| match answer {
                        Ok(result) => Ok(queues.finish(call, result, changes, cx)),
                        Err(reason) => {
                            queues.record_changes(changes, Some(&call), cx);
                            Err(reason)
                        }
                    });
                    finish
                };
                Applied::Away(away.boxed())
            }
        }
    }

    fn readiness(&mut self, call: &QueueCall) -> Readiness {
        Self::message_in(call.request.queue_name())(self)
    }
}

impl Timed for Queues {
    fn next_deadline(&self) -> Option<Millis> {
        self.backend.next_deadline()
    }

    fn advance(&mut self, cx: &mut ServiceContext) {
        let changes = self.backend.advance(cx.now);
        self.record_unasked(changes, cx);
    }
}
