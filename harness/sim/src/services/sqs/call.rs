//! One call to SQS as a list of entries, and the record of each entry that comes to nothing.
//!
//! What does take effect is recorded from SQS's own report of its changes. A failure changes nothing,
//! so it has to be recorded from the request: the events in a body, or the message behind a handle.

use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, Fact, Refusal, Who};
use dlq_drill_core::pipeline::{Call, Target};
use dlq_drill_sqs::{Action, Batch, BatchResult, Error, ErrorKind, Request, Response};

use super::backend::Backend;

use crate::services::service::ServiceContext;

/// What one entry of a call is about.
pub(super) enum Topic {
    Body(Arc<str>),
    Handle(String),
}

/// One entry of a call. That of a call that is no batch has no id.
pub(super) struct Item {
    pub id: Option<String>,
    pub topic: Topic,
}

/// A request that has been read.
pub(crate) struct QueueCall {
    pub(super) request: Request,
    pub(super) by: Who,
    pub(super) to: Target,
    /// None for a call that is about a queue, and not about its messages.
    pub(super) kind: Option<Call>,
    pub(super) items: Vec<Item>,
    /// The answers to the entries that faults have kept from SQS.
    pub(super) held_back: BatchResult,
}

/// How a failure reaches the caller.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Told {
    /// As an error of the whole call.
    AsError,
    /// Inside a successful reply, if at all.
    InsideReply,
}

impl QueueCall {
    pub(super) fn new(request: Request, by: Who, to: Target) -> Self {
        let (kind, items) = items_of(&request.action).unzip();
        Self {
            request,
            by,
            to,
            kind,
            items: items.unwrap_or_default(),
            held_back: BatchResult::default(),
        }
    }

    pub(super) fn bodies(&self) -> impl Iterator<Item = &str> {
        self.items.iter().filter_map(|item| {
            if let Topic::Body(body) = &item.topic { Some(&**body) } else { None }
        })
    }

    /// A queue that is a sink rejects poison as any sink does. Gives the error of a call that is no batch.
    pub(super) fn reject_poison(
        &mut self,
        backend: &Backend,
        cx: &mut ServiceContext,
    ) -> Option<Error> {
        for item in self.items.iter().take(if cx.is_sink(self.to) { usize::MAX } else { 0 }) {
            let Topic::Body(body) = &item.topic else { continue };
            let events = cx.events_in(body);
            let Some(rejection) = cx.poison_among(self.to, &events) else { continue };
            let error = Error::new(ErrorKind::InvalidMessageContents, rejection.words());
            let told = if item.id.is_some() { Told::InsideReply } else { Told::AsError };
            self.record_failure(item, Some(rejection.why), told, None, backend, cx);
            match &item.id {
                Some(id) => self.held_back.push(id, Err(error)),
                None => return Some(error),
            }
        }
        None
    }

    /// Takes the entries that were held back out of the request. Gives the reply if none is left.
    pub(super) fn drop_held_back(&mut self) -> Option<Response> {
        fn keeps_any<T>(batch: &mut Batch<T>, held: &BatchResult) -> bool {
            let successful = || held.successful.iter().map(|entry| &entry.id);
            let ids = || successful().chain(held.failed.iter().map(|entry| &entry.id));
            batch.entries.retain(|entry| ids().all(|id| *id != entry.id));
            !batch.entries.is_empty()
        }
        let held = &self.held_back;
        if held.successful.is_empty() && held.failed.is_empty() {
            return None;
        }
        let has_more = match &mut self.request.action {
            Action::SendMessageBatch(batch) => keeps_any(batch, held),
            Action::DeleteMessageBatch(batch) => keeps_any(batch, held),
            Action::ChangeMessageVisibilityBatch(batch) => keeps_any(batch, held),
            _ => return Some(Response::empty()),
        };
        (!has_more).then(|| Response::Batch(BatchResult::default()))
    }

    /// The record that `item` had no effect. With no reason, it is a delete that will be undone.
    pub(super) fn record_failure(
        &self,
        item: &Item,
        why: Option<Refusal>,
        told: Told,
        error: Option<&str>,
        backend: &Backend,
        cx: &mut ServiceContext,
    ) {
        let Self { by, to, .. } = *self;
        match (&item.topic, why) {
            (Topic::Body(body), Some(why)) => {
                let events = cx.events_in(body);
                let inside_reply = told == Told::InsideReply;
                cx.record(Fact::Refused {
                    events,
                    by,
                    to,
                    why,
                    inside_reply,
                    error: error.map(Into::into),
                });
            }
            (Topic::Handle(handle), _) if self.kind == Some(Call::Delete) => {
                let copy = to.place().zip(backend.serial_of(handle));
                let copy = copy.map(|(place, serial)| CopyId { place, serial });
                // A handle is long, and new on each receive.
                let shorten = |error: &str| {
                    if handle.len() > 16 {
                        error.replace(handle, "…").into()
                    } else {
                        error.into()
                    }
                };
                cx.record(Fact::NotDeleted { copy, by, why, error: error.map(shorten) });
            }
            _ => {}
        }
    }

    /// Records that none of the call had any effect.
    pub(super) fn record_refusal(
        &self,
        why: Refusal,
        error: Option<&str>,
        backend: &Backend,
        cx: &mut ServiceContext,
    ) {
        for item in &self.items {
            self.record_failure(item, Some(why), Told::AsError, error, backend, cx);
        }
        if self.kind == Some(Call::Receive) {
            cx.record(Fact::PollFailed {
                by: self.by,
                from: self.to,
                why,
                error: error.map(Into::into),
            });
        }
    }

    /// Records what SQS itself refused, in SQS's own words.
    pub(super) fn record_rejections(
        &self,
        result: &Result<Response, Error>,
        backend: &Backend,
        cx: &mut ServiceContext,
    ) {
        match result {
            Err(error) => {
                let (why, text) = self.explain(error.kind.code(), &error.message);
                self.record_refusal(why, Some(&text), backend, cx);
            }
            Ok(Response::Batch(batch)) => {
                for failed in &batch.failed {
                    let (why, text) = self.explain(&failed.code, &failed.message);
                    if let Some(item) =
                        self.items.iter().find(|item| item.id.as_ref() == Some(&failed.id))
                    {
                        self.record_failure(
                            item,
                            Some(why),
                            Told::InsideReply,
                            Some(&text),
                            backend,
                            cx,
                        );
                    }
                }
            }
            Ok(_) => {}
        }
    }

    /// What kind of refusal an error of SQS is, and the error as a story tells it.
    fn explain(&self, code: &str, message: &str) -> (Refusal, String) {
        let is = |kind: ErrorKind| kind.code() == code;
        let why = if is(ErrorKind::QueueDoesNotExist) {
            let queue = self.request.queue_name();
            return (Refusal::NoSuchQueue, format!("there is no queue called `{queue}`"));
        } else if is(ErrorKind::BatchRequestTooLong) && self.items.len() > 1 {
            Refusal::InvalidRequest
        } else if self.kind == Some(Call::Send) && message.ends_with(" bytes.") {
            Refusal::TooLarge
        } else if is(ErrorKind::InvalidMessageContents) {
            Refusal::Rejected
        } else if self.kind == Some(Call::Delete) && message.contains("expired") {
            Refusal::ReceiptExpired
        } else {
            Refusal::InvalidRequest
        };
        (why, format!("{}: {message}", code.trim_start_matches("AWS.SimpleQueueService.")))
    }
}

/// The kind of a call that faults can hit, and its entries.
fn items_of(action: &Action) -> Option<(Call, Vec<Item>)> {
    fn each<T>(batch: &Batch<T>, topic: impl Fn(&T) -> Topic) -> Vec<Item> {
        let entries = batch.entries.iter();
        entries
            .map(|entry| Item { id: Some(entry.id.clone()), topic: topic(&entry.item) })
            .collect()
    }
    let single = |topic| vec![Item { id: None, topic }];
    let body = |message: &dlq_drill_sqs::Outgoing| Topic::Body(message.message_body.clone());
    let handle = |handle: &String| Topic::Handle(handle.clone());
    Some(match action {
        Action::ReceiveMessage(_) => (Call::Receive, Vec::new()),
        Action::SendMessage(message) => (Call::Send, single(body(message))),
        Action::SendMessageBatch(batch) => (Call::Send, each(batch, body)),
        Action::DeleteMessage(delete) => (Call::Delete, single(handle(&delete.receipt_handle))),
        Action::DeleteMessageBatch(batch) => {
            (Call::Delete, each(batch, |delete| handle(&delete.receipt_handle)))
        }
        Action::ChangeMessageVisibility(change) => {
            (Call::ChangeVisibility, single(handle(&change.receipt_handle)))
        }
        Action::ChangeMessageVisibilityBatch(batch) => {
            (Call::ChangeVisibility, each(batch, |change| handle(&change.receipt_handle)))
        }
        _ => return None,
    })
}

/// A fault's refusal, as SQS words it.
pub(super) fn error_for(why: Refusal) -> Error {
    match why {
        Refusal::Denied => Error::new(ErrorKind::AccessDenied, "Access to the queue is denied."),
        Refusal::Throttled => {
            Error::new(ErrorKind::RequestThrottled, "The request rate is too high.")
        }
        Refusal::EntryFailed => {
            Error::new(ErrorKind::InternalFailure, "The entry could not be processed.")
        }
        _ => Error::new(ErrorKind::ServiceUnavailable, "The service is unavailable."),
    }
}
