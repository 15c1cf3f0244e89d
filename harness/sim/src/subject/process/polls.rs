//! A process's calls to SQS, and what becomes of a long poll when time skips.
//!
//! The first few empty polls end on the scenario's clock, which shows what the process does next:
//! it may end, or turn to another queue. After those, a worker's empty poll is held across any
//! jump. A job that still polls is going by its own clock, so no more time is skipped for it.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use dlq_drill_core::facts::Fact;
use dlq_drill_core::faults::{Fault, Window};
use dlq_drill_core::pipeline::Call;
use dlq_drill_core::time::Millis;
use dlq_drill_sqs::{Request, Response};
use futures_util::future::select_all;

use super::Role;
use super::session::Session;
use crate::control::Reason;
use crate::kernel::{Broken, Instance, SqsResult};

const TRIAL_POLLS: u32 = 3;

#[derive(Default)]
pub(super) struct Polls {
    queues: BTreeSet<String>,
    /// Empty long polls since it last turned to a new queue.
    empty: u32,
}

impl Session {
    pub async fn sqs(&self, caller: &Instance, request: Request) -> Result<SqsResult, Broken> {
        let (kernel, role) = (&self.launcher.kernel, self.launcher.role);
        let (wait, began) = (kernel.backend.wait_of(&request), Instant::now());
        let is_on_trial = {
            let mut polls = self.polls.lock();
            let is_poll = matches!(request.action, dlq_drill_sqs::Action::ReceiveMessage(_));
            if is_poll && polls.queues.insert(request.queue_name().into()) {
                polls.empty = 0;
            }
            polls.empty < TRIAL_POLLS
        };
        if wait == 0 || !(role == Role::Worker || (role == Role::Job && is_on_trial)) {
            let _calling = self.hold(Reason::Calling);
            return kernel.sqs(caller, request).await;
        }
        let waiting = self.wait();
        let pending = kernel.sqs_arrives(caller, request).await;
        if matches!(pending.peek(), Some(Ok(Response::Received { messages })) if messages.is_empty())
        {
            self.polls.lock().empty += 1;
            if !is_on_trial {
                let since = kernel.now();
                self.linger(began + Duration::from_millis(wait)).await;
                kernel.record(Fact::SqsRequests {
                    by: caller.who.actor,
                    count: (kernel.now() - since) / wait,
                });
            }
        }
        let _calling = self.hold(Reason::Calling);
        drop(waiting);
        pending.arrive().await
    }

    /// Keeps an empty reply back until the process's own clock says that its wait is over, or until
    /// its next poll could find something else. That poll then meets the faults of its own time.
    async fn linger(&self, until: Instant) {
        let kernel = &self.launcher.kernel;
        let queues = self.polls.lock().queues.clone();
        let messages = queues.iter().map(|queue| Box::pin(kernel.wait_for_message(queue, None)));
        tokio::select! {
            biased;
            () = kernel.journal.skipping.wall_reaches(until) => {}
            () = self.stopping.cancelled() => {}
            () = kernel.clock.sleep_until(next_fault_on_polls(&kernel.spec.faults, kernel.now())) => {}
            _ = select_all(messages) => {}
        }
    }
}

/// The start of the first fault that can hit a poll and is not over by `now`.
fn next_fault_on_polls(faults: &[Fault], now: Millis) -> Option<Millis> {
    let hits_polls = |fault: &&Fault| {
        fault.scope().is_some_and(|it| {
            &**it.target != "bus" && it.calls.is_none_or(|calls| calls.contains(&Call::Receive))
        })
    };
    let is_to_come = |window: &Window| window.end.is_none_or(|end| end > now);
    faults
        .iter()
        .filter(hits_polls)
        .map(|fault| fault.window())
        .filter(is_to_come)
        .map(|it| it.start)
        .min()
}
