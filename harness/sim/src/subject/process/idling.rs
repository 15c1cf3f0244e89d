//! The polls of a process on the virtual clock, and how a worker's empty ones are passed over.
//!
//! Three idle days are 13,000 long polls. So once a worker has been idle for a while, the reply to an
//! empty poll is kept back while it dozes, each time for as long again as it has been idle. Its short
//! timers then run late by half of that at most, and it is awake for each message and each fault.

use std::collections::BTreeSet;
use std::sync::Arc;

use dlq_drill_core::facts::Fact;
use dlq_drill_core::pipeline::PlaceId;
use dlq_drill_core::time::{MINUTE, Millis};
use dlq_drill_sqs::{Action, Request, Response};
use futures_util::FutureExt;
use futures_util::future::select_all;
use parking_lot::Mutex;

use super::follower::Follower;
use super::monitor::{Monitor, Role};
use crate::control::Trouble;
use crate::kernel::{Broken, Instance};
use crate::services::sqs::{Queues, SqsResult};
use crate::services::streams::Streams;

/// So many empty polls are answered on time, which shows what the process does after one.
const TRIAL_POLLS: u32 = 3;
const SHORTEST_DOZE: Millis = MINUTE;
/// A doze ends in time for a sleep of this length or more, such as that before a token is renewed.
const LONG_WAIT: Millis = 10 * MINUTE;
/// An empty poll that does not wait takes this long, or a loop of them would keep the clock running.
const SHORTEST_POLL: Millis = 200;

pub(super) struct Idling {
    monitor: Arc<Monitor>,
    follower: Arc<Follower>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    queues: BTreeSet<String>,
    streams: BTreeSet<PlaceId>,
    /// Calls under way that are not polls.
    working: usize,
    /// When it last did anything but poll in vain, and how many such polls it has made since.
    idle_since: Millis,
    empty: u32,
    /// When it last got the reply to one.
    last_reply: Millis,
    /// Whether it has made no call since it dozed.
    is_waking: bool,
}

/// The process is not idle until this is dropped.
pub(super) struct Work<'a>(&'a Idling);

impl Idling {
    pub fn new(monitor: &Arc<Monitor>, follower: &Arc<Follower>) -> Self {
        Self { monitor: monitor.clone(), follower: follower.clone(), seen: Mutex::default() }
    }

    pub fn note_call(&self) {
        self.seen.lock().is_waking = false;
    }

    pub fn is_waking(&self) -> bool {
        self.seen.lock().is_waking
    }

    pub fn work(&self) -> Work<'_> {
        self.seen.lock().working += 1;
        self.follower.rouse();
        Work(self)
    }

    /// Makes any call to SQS for the process.
    pub async fn call(&self, caller: &Instance, request: Request) -> Result<SqsResult, Broken> {
        let kernel = &self.monitor.kernel;
        let is_poll = matches!(request.action, Action::ReceiveMessage(_));
        let is_question =
            matches!(request.action, Action::GetQueueAttributes(_) | Action::GetQueueUrl(_));
        let is_new = is_poll && self.seen.lock().queues.insert(request.queue_name().into());
        let _work = (is_new || !(is_poll || is_question)).then(|| self.work());
        let wait = kernel.ask(|queues: &Queues| queues.wait_of(&request));
        let reply = kernel.call::<Queues>(caller, request).await;
        if matches!(&reply, Ok(Ok(Response::Received { messages })) if messages.is_empty()) {
            // The polls that it would have made meanwhile still cost money.
            let count = self.linger(caller, wait).await;
            if count > 0 {
                kernel.record(Fact::SqsRequests { by: caller.who.actor, count });
            }
        } else if is_poll {
            drop(self.work());
        }
        reply
    }

    /// Keeps back the reply to a read of `stream` that has found nothing.
    pub async fn linger_on(&self, caller: &Instance, stream: PlaceId) {
        if self.seen.lock().streams.insert(stream) {
            drop(self.work());
        }
        self.linger(caller, 0).await;
    }

    /// Keeps back the reply to an empty poll that has waited for `wait`. Gives how many polls that saved.
    async fn linger(&self, caller: &Instance, wait: Millis) -> u64 {
        let Monitor { kernel, role, actor, .. } = &*self.monitor;
        let began = kernel.now();
        let is_passed_over =
            *role == Role::Worker && kernel.control().skipping().skips_sleep_of(*actor);
        let may_doze = kernel.may_assume()
            && kernel.done_by(caller.who).is_none()
            && kernel.control().troubles().get(actor) != Some(&Trouble::EndedOnWaking);
        let (gap, doze_length, sources) = {
            let mut seen = self.seen.lock();
            seen.empty += 1;
            let gap = (began - std::mem::replace(&mut seen.last_reply, began)).max(wait).max(1);
            if !is_passed_over || seen.empty <= TRIAL_POLLS {
                return 0;
            }
            let idle = began - seen.idle_since;
            let is_idle = seen.working == 0 && idle >= SHORTEST_DOZE.max(kernel.spec().patience.0);
            (
                gap,
                (may_doze && is_idle).then_some(idle),
                (seen.queues.clone(), seen.streams.clone()),
            )
        };
        let long_wait = self.follower.end_of_wait(LONG_WAIT).unwrap_or(Millis::MAX);
        let doze_length = doze_length.map(|length| length.min(long_wait.saturating_sub(began)));
        let length = doze_length.unwrap_or(SHORTEST_POLL.saturating_sub(gap));
        if length == 0 {
            return 0;
        }
        let messages =
            sources.0.iter().map(|queue| kernel.wait_for(Queues::message_in(queue), None).boxed());
        let records = sources
            .1
            .iter()
            .map(|stream| kernel.wait_for(Streams::records_anywhere(*stream), None).boxed());
        let arrival = select_all(messages.chain(records));
        let doze = doze_length.map(|_| self.follower.doze());
        let roused = async {
            match &doze {
                Some(doze) => doze.roused().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = roused => {}
            () = caller.stopping.cancelled() => {}
            () = kernel.clock().sleep_until(kernel.spec().next_edge(began).min(began + length)) => {}
            _ = arrival => {}
        }
        let mut seen = self.seen.lock();
        seen.last_reply = kernel.now();
        seen.is_waking = doze.is_some() && seen.last_reply - began > gap;
        kernel.control().dozers().extend(seen.is_waking.then_some(*actor));
        (seen.last_reply - began) / gap
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        let mut seen = self.0.seen.lock();
        (seen.idle_since, seen.empty) = (self.0.monitor.kernel.now(), 0);
        seen.working -= 1;
    }
}
