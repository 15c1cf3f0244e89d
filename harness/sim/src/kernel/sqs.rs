//! A call to SQS, from its arrival to its reply.

use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, Events, Fact, Refusal, Who};
use dlq_drill_core::pipeline::{Call, PlaceId, Target};
use dlq_drill_sqs::{Action, BatchResult, Error, ErrorKind, Request, Response, Sent};
use tokio::sync::oneshot;

use super::call_faults::Afterwards;
use super::reply::Pending;
use super::{Broken, Kernel};
use crate::kernel::Instance;
use dlq_drill_core::faults::Arrival;

pub(crate) type SqsResult = Result<Response, Error>;

/// What one entry of a call is about. A call that is no batch has one entry, with no id.
enum Subject {
    Body(Arc<str>),
    Handle(String),
}

struct Entry {
    id: Option<String>,
    subject: Subject,
}

/// The kind of a call that faults can hit, and its entries.
fn describe(action: &Action) -> Option<(Call, Vec<Entry>)> {
    fn batch<T>(batch: &dlq_drill_sqs::Batch<T>, subject: impl Fn(&T) -> Subject) -> Vec<Entry> {
        batch
            .entries
            .iter()
            .map(|it| Entry { id: Some(it.id.clone()), subject: subject(&it.item) })
            .collect()
    }
    let single = |subject| vec![Entry { id: None, subject }];
    let handle = |handle: &String| Subject::Handle(handle.clone());
    Some(match action {
        Action::ReceiveMessage(_) => (Call::Receive, Vec::new()),
        Action::SendMessage(it) => (Call::Send, single(Subject::Body(it.message_body.clone()))),
        Action::SendMessageBatch(it) => {
            (Call::Send, batch(it, |it| Subject::Body(it.message_body.clone())))
        }
        Action::DeleteMessage(it) => (Call::Delete, single(handle(&it.receipt_handle))),
        Action::DeleteMessageBatch(it) => {
            (Call::Delete, batch(it, |it| handle(&it.receipt_handle)))
        }
        Action::ChangeMessageVisibility(it) => {
            (Call::ChangeVisibility, single(handle(&it.receipt_handle)))
        }
        Action::ChangeMessageVisibilityBatch(it) => {
            (Call::ChangeVisibility, batch(it, |it| handle(&it.receipt_handle)))
        }
        _ => return None,
    })
}

/// Takes the entries that `held` has answered out of `action`, and says whether any are left.
fn remove_entries(action: &mut Action, held: &BatchResult) -> bool {
    fn retain<T>(batch: &mut dlq_drill_sqs::Batch<T>, held: &BatchResult) -> bool {
        let ids =
            || held.successful.iter().map(|it| &it.id).chain(held.failed.iter().map(|it| &it.id));
        batch.entries.retain(|entry| ids().all(|id| *id != entry.id));
        !batch.entries.is_empty()
    }
    match action {
        Action::SendMessageBatch(batch) => retain(batch, held),
        Action::DeleteMessageBatch(batch) => retain(batch, held),
        Action::ChangeMessageVisibilityBatch(batch) => retain(batch, held),
        _ => false,
    }
}

fn error_for(why: Refusal) -> Error {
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

/// One call that faults can hit.
struct QueueCall<'a> {
    kernel: &'a Kernel,
    by: Who,
    /// None for a queue that does not exist.
    place: Option<PlaceId>,
    queue: String,
    arrival: Arrival,
    entries: Vec<Entry>,
}

impl QueueCall<'_> {
    fn touches(&self, entry: &Entry) -> bool {
        match &entry.subject {
            Subject::Body(body) => !self.kernel.events_in(body).is_empty(),
            Subject::Handle(handle) => self.kernel.backend.serial_of(handle).is_some(),
        }
    }

    /// Records that `entry` had no effect. With no reason, it is a delete that will be undone.
    fn record_failure(
        &self,
        entry: &Entry,
        why: Option<Refusal>,
        inside_reply: bool,
        error: Option<&str>,
    ) {
        let (kernel, by) = (self.kernel, self.by);
        match (&entry.subject, why) {
            (Subject::Body(body), Some(why)) => kernel.record(Fact::Refused {
                events: kernel.events_in(body),
                by,
                to: self.arrival.to,
                why,
                inside_reply,
                error: error.map(Into::into),
            }),
            (Subject::Handle(handle), _) if self.arrival.call == Call::Delete => {
                let serial = kernel.backend.serial_of(handle);
                let copy = self.place.zip(serial).map(|(place, serial)| CopyId { place, serial });
                // A handle is long, and new on each receive.
                let shorten = |error: &str| {
                    if handle.len() > 16 {
                        error.replace(handle, "…").into()
                    } else {
                        error.into()
                    }
                };
                kernel.record(Fact::NotDeleted { copy, by, why, error: error.map(shorten) });
            }
            _ => {}
        }
    }

    fn record_failed_poll(&self, why: Refusal, error: Option<&str>) {
        if self.arrival.call == Call::Receive {
            let error = error.map(Into::into);
            self.kernel.record(Fact::PollFailed { by: self.by, from: self.arrival.to, why, error });
        }
    }

    /// The results of the entries that faults keep from SQS.
    fn hold_back(&self) -> BatchResult {
        let (kernel, mut held) = (self.kernel, BatchResult::default());
        let is_batch = self.entries.first().is_some_and(|entry| entry.id.is_some());
        let failed = kernel
            .faults
            .lock()
            .failed_entries(&self.arrival, if is_batch { self.entries.len() } else { 0 });
        let mut spoilt = Vec::new();
        for (index, entry) in self.entries.iter().enumerate() {
            let redelivery = || match &entry.subject {
                Subject::Handle(handle)
                    if !self.queue.ends_with(".fifo") && self.arrival.call == Call::Delete =>
                {
                    let serial = kernel.backend.serial_of(handle)?;
                    kernel.faults.lock().undoing(&self.arrival, || Some(serial))
                }
                _ => None,
            };
            let failure = failed
                .get(index)
                .copied()
                .flatten()
                .map(|fault| (fault, Some(Refusal::EntryFailed)));
            let Some((fault, why)) = failure.or_else(|| redelivery().map(|fault| (fault, None)))
            else {
                continue;
            };
            kernel.strike([fault], self.touches(entry));
            spoilt.push((entry, why));
        }
        for (entry, why) in spoilt {
            self.record_failure(entry, why, true, None);
            held.push(
                entry.id.as_deref().unwrap_or_default(),
                why.map_or(Ok(Sent::default()), |why| Err(error_for(why))),
            );
        }
        held
    }

    /// Records what SQS itself refused, in SQS's own words.
    fn record_rejections(&self, result: &SqsResult) {
        match result {
            Err(error) => {
                let (why, text) = self.explain(error.kind.code(), &error.message);
                self.record_failed_poll(why, Some(&text));
                self.entries
                    .iter()
                    .for_each(|entry| self.record_failure(entry, Some(why), false, Some(&text)));
            }
            Ok(Response::Batch(batch)) => {
                for failed in &batch.failed {
                    let (why, text) = self.explain(&failed.code, &failed.message);
                    let entry =
                        self.entries.iter().find(|entry| entry.id.as_ref() == Some(&failed.id));
                    entry.inspect(|entry| self.record_failure(entry, Some(why), true, Some(&text)));
                }
            }
            Ok(_) => {}
        }
    }

    /// What kind of refusal an error of SQS is, and the error as a story tells it.
    fn explain(&self, code: &str, message: &str) -> (Refusal, String) {
        let is = |kind: ErrorKind| kind.code() == code;
        let why = if is(ErrorKind::QueueDoesNotExist) {
            return (Refusal::NoSuchQueue, format!("there is no queue called `{}`", self.queue));
        } else if is(ErrorKind::BatchRequestTooLong) && self.entries.len() > 1 {
            Refusal::InvalidRequest
        } else if self.arrival.call == Call::Send && message.ends_with(" bytes.") {
            Refusal::TooLarge
        } else if is(ErrorKind::InvalidMessageContents) {
            Refusal::Rejected
        } else if self.arrival.call == Call::Delete && message.contains("expired") {
            Refusal::ReceiptExpired
        } else {
            Refusal::InvalidRequest
        };
        (why, format!("{}: {message}", code.trim_start_matches("AWS.SimpleQueueService.")))
    }
}

impl Kernel {
    pub async fn sqs(
        self: &Arc<Self>,
        caller: &Instance,
        request: Request,
    ) -> Result<SqsResult, Broken> {
        self.as_harness(async { self.sqs_arrives(caller, request).await.arrive().await }).await
    }

    /// The first half of [`Kernel::sqs`]: when it returns, the call has had all the effect it will have.
    pub async fn sqs_arrives<'a>(
        self: &'a Arc<Self>,
        caller: &'a Instance,
        mut request: Request,
    ) -> Pending<'a, SqsResult> {
        caller.while_alive().await;
        self.record(Fact::SqsRequests { by: caller.who.actor, count: 1 });
        let Some((call, entries)) = describe(&request.action) else {
            let (result, _) = self.poll(caller, request).await;
            return Pending::new(self, caller, result, 0, &Afterwards::default());
        };
        let place = self.place_of(request.queue_name());
        let arrival = Arrival {
            now: self.now(),
            to: place.map_or(Target::OtherQueue, Target::Queue),
            call,
            by: caller.named(),
        };
        let this = QueueCall {
            kernel: self,
            by: caller.who,
            place,
            queue: request.queue_name().into(),
            arrival,
            entries,
        };
        if call == Call::Receive {
            self.follow_poll(request.queue_name());
            // Code that asks for more is done with what it had.
            caller.hold(None);
        }

        let refusal = self.faults.lock().refusal(&arrival);
        if let Some((fault, refused)) = refusal {
            let is_waiting = call == Call::Receive && self.has_message(request.queue_name());
            self.strike(
                [fault],
                is_waiting || this.entries.iter().any(|entry| this.touches(entry)),
            );
            this.entries
                .iter()
                .for_each(|entry| this.record_failure(entry, Some(refused.why), false, None));
            this.record_failed_poll(refused.why, None);
            return Pending::refused(self, caller, refused.why, 0, || Err(error_for(refused.why)));
        }

        let mut held = this.hold_back();
        let afterwards = self.faults.lock().afterwards(&arrival);
        let is_whole = held.successful.is_empty() && held.failed.is_empty();
        let (mut result, stored) =
            match (is_whole || remove_entries(&mut request.action, &held), &request.action) {
                (true, _) => self.poll(caller, request).await,
                (false, Action::DeleteMessage(_)) => (Ok(Response::empty()), Events::new()),
                (false, _) => (Ok(Response::Batch(BatchResult::default())), Events::new()),
            };
        this.record_rejections(&result);
        let (mut has_received, mut received) = (false, Events::new());
        match &mut result {
            Ok(Response::Batch(batch)) => {
                batch.successful.append(&mut held.successful);
                batch.failed.append(&mut held.failed);
            }
            Ok(Response::Received { messages }) if !messages.is_empty() => {
                has_received = true;
                received.extend(messages.iter().flat_map(|message| self.events_in(&message.body)));
                if afterwards.harm.is_lost {
                    let serial =
                        |it: &dlq_drill_sqs::Message| self.backend.serial_of(&it.receipt_handle);
                    self.take_from_hand(
                        caller.who,
                        &messages.iter().filter_map(serial).collect::<Vec<_>>(),
                    );
                } else {
                    self.handed(caller, received.iter().copied());
                }
            }
            _ => {}
        }
        if !afterwards.faults.is_empty() {
            self.strike(
                afterwards.faults.clone(),
                has_received || this.entries.iter().any(|entry| this.touches(entry)),
            );
        }
        // A write to a dead-letter queue is no publish.
        if !stored.is_empty() && place.is_some_and(|place| self.is_target(caller.who.actor, place))
        {
            self.published(caller);
        }
        // A receive whose reply comes at once cannot be given up on.
        let moved = if afterwards.faults.is_empty() || !has_received { stored } else { received };
        Pending::new(self, caller, result, 0, &afterwards).having_taken(arrival.to, call, moved)
    }

    pub(super) fn strike(&self, faults: impl IntoIterator<Item = usize>, has_touched_event: bool) {
        faults
            .into_iter()
            .filter(|_| has_touched_event)
            .for_each(|fault| self.record(Fact::FaultHit { fault }));
    }

    /// Makes the call, and repeats a long poll until it finds a message or its wait is over.
    async fn poll(self: &Arc<Self>, caller: &Instance, request: Request) -> (SqsResult, Events) {
        let deadline = self.now() + self.backend.wait_of(&request);
        let request = Arc::new(request);
        loop {
            self.while_open().await;
            caller.while_alive().await;
            let (result, stored) = self.apply(caller.who, &request).await;
            let is_empty =
                matches!(&result, Ok(Response::Received { messages }) if messages.is_empty());
            if !is_empty
                || self.now() >= deadline
                || !self.wait_for_message(request.queue_name(), Some(deadline)).await
            {
                return (result, stored);
            }
        }
    }

    async fn apply(self: &Arc<Self>, by: Who, request: &Arc<Request>) -> (SqsResult, Events) {
        let (kernel, request, busy) = (self.clone(), request.clone(), self.busy());
        self.to_the_end(async move {
            let mut changes = Vec::new();
            let outcome = kernel.backend.call(kernel.clock, &request, &mut changes).await;

            // First, so that what a shorter retention expires is judged by that retention.
            if matches!(outcome, Ok(Ok(_))) {
                kernel.follow_settings(&request);
            }
            let stored = kernel.absorb(changes, Some((by, &request.action)));
            kernel.expect_expiry(kernel.backend.next_deadline());
            drop(busy);
            match outcome {
                Ok(result) => (result, stored),
                Err(reason) => kernel.abort(reason).await,
            }
        })
        .await
    }

    /// Runs `effect` even if the caller hangs up meanwhile, as a real server would.
    pub(super) async fn to_the_end<T: Send + 'static>(
        &self,
        effect: impl Future<Output = T> + Send + 'static,
    ) -> T {
        if !self.backend.is_remote() {
            return effect.await;
        }
        let (tell, told) = oneshot::channel();
        self.spawn(async move { drop(tell.send(effect.await)) });
        match told.await {
            Ok(result) => result,
            Err(_) => std::future::pending().await,
        }
    }
}
