//! The calls to SQS of a process on the real clock, and what becomes of a long poll when time skips.
//!
//! The first few empty polls end on the scenario's clock, which shows what the process does next:
//! it may end, or turn to another queue. After those, a worker's empty poll is held across any
//! jump. A job that still polls is going by its own clock, so no more time is skipped for it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use dlq_drill_core::facts::Fact;
use dlq_drill_core::faults::{Fault, Scope, Window};
use dlq_drill_core::pipeline::{Call, PlaceId};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::Millis;
use dlq_drill_sqs::{Action, Request, Response};
use futures_util::future::select_all;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::waiting::Waits;
use crate::code::process::monitor::{Monitor, Role};
use crate::control::Reason;
use crate::kernel::{Broken, Instance};
use crate::services::sqs::{Queues, SqsResult};
use crate::services::streams::Streams;

const TRIAL_POLLS: u32 = 3;
const EMPTY_READ: Duration = Duration::from_millis(200);

/// The polls of one process.
pub(crate) struct Polls {
    monitor: Arc<Monitor>,
    /// Its SIGTERM.
    stopping: CancellationToken,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    queues: BTreeSet<String>,
    /// Empty long polls since it last turned to a new queue.
    empty: u32,
}

impl Polls {
    pub(in crate::code::process) fn new(
        monitor: &Arc<Monitor>,
        stopping: CancellationToken,
    ) -> Self {
        Self { monitor: monitor.clone(), stopping, seen: Mutex::default() }
    }

    /// Makes any call to SQS for the process.
    pub async fn call(
        &self,
        caller: &Instance,
        waits: &Waits,
        request: Request,
    ) -> Result<SqsResult, Broken> {
        let Monitor { kernel, role, .. } = &*self.monitor;
        let wait = kernel.ask(|queues: &Queues| queues.wait_of(&request));
        let began = Instant::now();
        let is_observed = self.is_observed(&request);
        if wait == 0 || !(*role == Role::Worker || (*role == Role::Job && is_observed)) {
            let _calling = self.monitor.keep_real_time(Reason::Calling);
            return kernel.call::<Queues>(caller, request).await;
        }
        let waiting = waits.wait();
        let pending = kernel.start_call::<Queues>(caller, request).await;
        if matches!(pending.peek(), Some(Ok(Response::Received { messages })) if messages.is_empty())
        {
            self.seen.lock().empty += 1;
            if !is_observed {
                let since = kernel.now();
                self.linger(began + Duration::from_millis(wait)).await;
                // The polls that it would have made meanwhile still cost money.
                kernel.record(Fact::SqsRequests {
                    by: caller.who.actor,
                    count: (kernel.now() - since) / wait,
                });
            }
        }
        let _calling = self.monitor.keep_real_time(Reason::Calling);
        drop(waiting);
        pending.arrive().await
    }

    /// A stream has no long poll, so its worker would never be seen to wait. A read that can find
    /// nothing is therefore answered a little late, or as soon as it could find something.
    pub async fn linger_on(&self, stream: PlaceId, waits: &Waits) {
        let kernel = &self.monitor.kernel;
        let _waiting = waits.wait();
        tokio::select! {
            biased;
            () = kernel.control().skipping().wall_reaches(Instant::now() + EMPTY_READ) => {}
            () = self.stopping.cancelled() => {}
            _ = kernel.wait_for(Streams::records_anywhere(stream), None) => {}
        }
    }

    /// Whether the process is still being observed, to see what it does after an empty poll.
    fn is_observed(&self, request: &Request) -> bool {
        let mut seen = self.seen.lock();
        let is_poll = matches!(request.action, Action::ReceiveMessage(_));
        if is_poll && seen.queues.insert(request.queue_name().into()) {
            seen.empty = 0;
        }
        seen.empty < TRIAL_POLLS
    }

    /// Keeps an empty reply back until the process's own clock says that its wait is over, or until
    /// its next poll could find something else. That poll then meets the faults of its own time.
    async fn linger(&self, until: Instant) {
        let kernel = &self.monitor.kernel;
        let queues = self.seen.lock().queues.clone();
        let messages =
            queues.iter().map(|queue| Box::pin(kernel.wait_for(Queues::message_in(queue), None)));
        tokio::select! {
            biased;
            () = kernel.control().skipping().wall_reaches(until) => {}
            () = self.stopping.cancelled() => {}
            () = kernel.clock().sleep_until(next_fault_on_polls(kernel.spec(), kernel.now())) => {}
            _ = select_all(messages) => {}
        }
    }
}

/// The start of the first fault that can hit a poll and is not over by `now`.
fn next_fault_on_polls(spec: &Spec, now: Millis) -> Option<Millis> {
    let covers_polls = |scope: Scope| {
        let is_on_sqs = &**scope.target == "sqs" || spec.queues.contains_key(scope.target);
        is_on_sqs && scope.calls.is_none_or(|calls| calls.contains(&Call::Receive))
    };
    let hits_polls = |fault: &&Fault| fault.scope().is_some_and(covers_polls);
    let is_to_come = |window: &Window| window.end.is_none_or(|end| end > now);
    let windows = spec.faults.iter().filter(hits_polls).map(|fault| fault.window());
    windows.filter(is_to_come).map(|window| window.start).min()
}
