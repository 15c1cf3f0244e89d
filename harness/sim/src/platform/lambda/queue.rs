//! An SQS event source mapping: it polls, invokes, and deletes what succeeded.
//!
//! It sleeps until a message is waiting, and counts the empty polls that the real one would make.

use std::sync::Arc;

use dlq_drill_core::facts::{CopyId, Events, Fact};
use dlq_drill_core::pipeline::Node;
use dlq_drill_core::time::{Millis, SECOND};
use dlq_drill_sqs::{Action, Message, Request, Response};
use dlq_relay::Attribute;
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, oneshot};
use tokio::time::error::Elapsed;

use super::scaling::Scaling;
use super::{Batch, Function, LARGEST_BATCH, heard, payload};
use crate::code::Record;
use crate::services::sqs::Queues;

/// A quiet mapping keeps two long polls of 20 seconds going.
const IDLE_POLL_INTERVAL: Millis = 10 * SECOND;
const LONGEST_BACKOFF: Millis = 20 * SECOND;
const LONG_POLL: Millis = 20 * SECOND;

struct Mapping {
    function: Arc<Function>,
    queue: String,
    scaling: Mutex<Scaling>,
    running: Mutex<u64>,
    slot_freed: Notify,
    /// The function's reserved concurrency, of which the pollers know nothing.
    reserved: Option<Semaphore>,
}

/// Turns time with nothing to receive into a count of requests.
pub(in crate::platform) struct IdlePolls {
    function: Arc<Function>,
    /// When the present wait began, and idle time that has not yet made a whole poll.
    state: Mutex<(Option<Millis>, Millis)>,
}

impl IdlePolls {
    fn begin(&self) {
        self.state.lock().0 = Some(self.function.kernel.now());
    }

    pub fn end(&self) {
        let kernel = &self.function.kernel;
        let (since, idle) = &mut *self.state.lock();
        *idle += since.take().map_or(0, |since| kernel.now() - since);
        if *idle >= IDLE_POLL_INTERVAL {
            kernel.record(Fact::SqsRequests {
                by: self.function.service.who.actor,
                count: *idle / IDLE_POLL_INTERVAL,
            });
            *idle %= IDLE_POLL_INTERVAL;
        }
    }
}

pub(in crate::platform) fn start(function: Arc<Function>) -> Arc<IdlePolls> {
    let idle = Arc::new(IdlePolls { function: function.clone(), state: Mutex::default() });
    let mapping = Arc::new(Mapping {
        queue: function.kernel.pipeline().place(function.source).sqs_name(),
        scaling: Mutex::new(Scaling::new(function.settings().concurrency)),
        running: Mutex::new(0),
        slot_freed: Notify::new(),
        reserved: function
            .settings()
            .reserved_concurrency
            .map(|reserved| Semaphore::new(reserved as usize)),
        function: function.clone(),
    });
    function.kernel.spawn(mapping.dispatch_for_ever(idle.clone()));
    idle
}

impl Mapping {
    async fn dispatch_for_ever(self: Arc<Self>, idle: Arc<IdlePolls>) {
        let kernel = &self.function.kernel;
        loop {
            idle.begin();
            kernel.wait_for(Queues::message_in(&self.queue), None).await;
            idle.end();
            if self.function.pauses.wait_out().await {
                continue;
            }
            let now = kernel.now();
            if *self.running.lock() >= self.scaling.lock().limit(now) {
                self.scaling.lock().note_backlog(now);
                tokio::select! {
                    biased;
                    () = self.slot_freed.notified() => {}
                    () = kernel.clock().sleep_until((now / SECOND + 1) * SECOND) => {}
                }
                continue;
            }
            *self.running.lock() += 1;
            // Whether another poller is needed shows only once this one has taken its messages.
            let (taken, has_taken) = oneshot::channel::<()>();
            kernel.spawn(self.clone().serve(taken));
            let _ = has_taken.await;
        }
    }

    /// One round of a poller: a batch, an invocation and the deletes.
    async fn serve(self: Arc<Self>, taken: oneshot::Sender<()>) {
        let function = &self.function;
        let _busy = function.kernel.busy();
        let mut messages = self.gather(taken).await;
        if !messages.is_empty()
            && function.settings().window.0 > 0
            && function.pauses.current().is_some()
        {
            // The batch that was filling is let go, and comes back after its visibility timeout.
            function.pauses.record_hit();
            messages.clear();
        }
        let visible_at = function.kernel.now() + self.visibility();
        if !function.settings().filter.is_empty() {
            messages = self.filter(messages).await;
        }
        // These come back after their visibility timeout, each with one receive spent.
        messages.retain(|message| {
            !function.stops_loop(|| function.kernel.in_context(|cx| cx.events_in(&message.body)))
        });
        let slot = self.reserve(&messages, visible_at).await;
        messages.retain(|_| slot.is_ok());
        while !messages.is_empty() {
            let totals = messages.iter().scan(0, |bytes, message| {
                *bytes += payload::message_size(message);
                Some(*bytes)
            });
            let fitting = totals.take_while(|bytes| *bytes <= LARGEST_BATCH).count().max(1);
            // What follows a failure is left too, so that a FIFO queue keeps its order.
            if !self.deliver(messages.drain(..fitting).collect()).await {
                break;
            }
        }
        *self.running.lock() -= 1;
        self.slot_freed.notify_one();
    }

    /// The queue's own visibility timeout.
    fn visibility(&self) -> Millis {
        self.function.kernel.spec().queues[self.function.relay().source()].visibility_timeout.0
    }

    fn copy(&self, message: &Message) -> CopyId {
        let serial =
            self.function.kernel.ask(|queues: &Queues| queues.serial_of(&message.receipt_handle));
        CopyId { place: self.function.source, serial: serial.unwrap_or(0) }
    }

    /// Gives the messages that a filter accepts, and deletes the rest.
    async fn filter(&self, messages: Vec<Message>) -> Vec<Message> {
        let Function { kernel, source, service, .. } = &*self.function;
        let route =
            kernel.pipeline().routes.between(Node::Place(*source), Node::Actor(service.who.actor));
        let (accepted, rejected): (Vec<_>, Vec<_>) = messages.into_iter().partition(|message| {
            let accepts = |body: &str| {
                let mut record = payload::queue_record(&self.queue, message);
                record["body"] = serde_json::from_str(body).unwrap_or_else(|_| body.into());
                self.function.settings().filter.iter().any(|filter| filter.matches(&record))
            };
            let is_accepted = accepts(&message.body);
            kernel.in_context(|cx| {
                let events = cx.events_in(&message.body);
                cx.sift(route, &events, is_accepted, |event| {
                    accepts(&kernel.workload().body(event))
                });
            });
            is_accepted
        });
        self.delete(rejected).await;
        accepted
    }

    /// Room under the reserved concurrency, if there is one. A throttled batch is tried until its
    /// messages are visible again, and then let go, each with one receive spent.
    async fn reserve(
        &self,
        messages: &[Message],
        visible_at: Millis,
    ) -> Result<Option<SemaphorePermit<'_>>, Elapsed> {
        let Function { kernel, service, .. } = &*self.function;
        let Some(reserved) = self.reserved.as_ref().filter(|_| !messages.is_empty()) else {
            return Ok(None);
        };
        if reserved.available_permits() == 0 {
            kernel.record(Fact::Throttled {
                copies: messages.iter().map(|message| self.copy(message)).collect(),
                by: service.who.actor,
            });
        }
        Ok(tokio::time::timeout_at(kernel.clock().instant(visible_at), reserved.acquire())
            .await?
            .ok())
    }

    async fn delete(&self, messages: impl IntoIterator<Item = Message>) {
        let handles: Vec<String> =
            messages.into_iter().map(|message| message.receipt_handle).collect();
        join_all(
            handles
                .chunks(10)
                .map(|handles| self.function.call(Request::delete(&self.queue, handles.to_vec()))),
        )
        .await;
    }

    /// Receives until the batch is full or its window closes. Drops `taken` when it will take no more.
    async fn gather(&self, taken: oneshot::Sender<()>) -> Vec<Message> {
        let kernel = &self.function.kernel;
        let settings = self.function.settings();
        let size = settings.batch.unwrap_or(10) as usize;
        let next_pause = self.function.pauses.next_start().unwrap_or(Millis::MAX);
        let closes = (kernel.now() + settings.window.0).min(next_pause);
        // On a quiet queue the window closes only when the long poll that is open comes back.
        let poll_ends = closes.max(kernel.now() + LONG_POLL).min(next_pause);
        let mut taken = Some(taken);
        let mut messages: Vec<Message> = Vec::new();
        let mut backoff = SECOND;
        let mut bytes = 0;
        loop {
            let request = self.receive((size - messages.len()).min(10));
            let pending = kernel.start_call::<Queues>(&self.function.service, request).await;
            // A refused poll keeps the dispatcher waiting, or it would start another at once.
            if settings.window.0 == 0 && !pending.is_refused() {
                taken.take();
            }
            let reply = heard(pending.arrive()).await.map(Response::into_messages);
            let has_failed = reply.is_none();
            let received = reply.unwrap_or_default();
            bytes += received.iter().map(payload::message_size).sum::<usize>();
            messages.extend(received);
            if has_failed && taken.is_some() && messages.is_empty() {
                kernel.clock().sleep(backoff).await;
                backoff = (backoff * 2).min(LONGEST_BACKOFF);
                if kernel.is_ready(Queues::message_in(&self.queue))
                    && self.function.pauses.current().is_none()
                {
                    continue;
                }
            }

            let is_done = has_failed
                || messages.is_empty()
                || messages.len() >= size
                || bytes >= LARGEST_BATCH;
            if is_done
                || kernel.now() >= closes
                || !kernel.wait_for(Queues::message_in(&self.queue), Some(poll_ends)).await
                || kernel.now() >= next_pause
            {
                return messages;
            }
        }
    }

    /// With a window, Lambda hides what it takes for the window, the time-out and 30 seconds, so that
    /// a batch that is filling never gets one message twice.
    fn receive(&self, count: usize) -> Request {
        let settings = self.function.settings();
        let mut request = Request::receive(&self.queue, count);
        if let Action::ReceiveMessage(receive) = &mut request.action
            && settings.window.0 > 0
        {
            let needed = settings.window.0 + settings.timeout.0 + 30 * SECOND;
            receive.visibility_timeout =
                (needed > self.visibility()).then(|| needed.div_ceil(SECOND) as i64);
        }
        request
    }

    /// Says whether every message succeeded.
    async fn deliver(&self, messages: Vec<Message>) -> bool {
        let function = &self.function;
        let kernel = &self.function.kernel;

        let batch = Batch {
            records: messages.iter().map(record).collect(),
            copies: messages.iter().map(|message| self.copy(message)).collect(),
            iterator_age: None,
        };
        let events: Events = kernel.in_context(|cx| {
            messages.iter().flat_map(|message| cx.events_in(&message.body)).collect()
        });
        let Ok(failed) =
            function.invoke(batch, &events, || payload::from_queue(&self.queue, &messages)).await
        else {
            if !function.settings().report_item_failures {
                self.scaling.lock().note_failure(kernel.now());
            }
            return false;
        };
        let succeeded =
            messages.into_iter().enumerate().filter(|(place, _)| !failed.contains(place));
        self.delete(succeeded.map(|(_, message)| message)).await;
        failed.is_empty()
    }
}

fn record(message: &Message) -> Record {
    let attribute = |(name, sent): (&String, &dlq_drill_sqs::AttributeValue)| {
        let data_type = sent.data_type.clone();
        let attribute = match &sent.string_value {
            Some(value) => Attribute::Text { data_type, value: value.clone() },
            None => Attribute::Binary { data_type, value: sent.bytes() },
        };
        (name.clone(), attribute)
    };
    let attributes = message.message_attributes.iter().map(attribute).collect();
    Record { id: message.message_id.clone(), body: message.body.clone(), attributes }
}
