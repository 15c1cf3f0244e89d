//! A Kubernetes CronJob: ticks, jobs that may overlap, and pods that are restarted when they fail.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::scenario::spec::{Cron, Overlap};
use dlq_drill_core::time::{HOUR, MINUTE, Millis, SECOND};
use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::pause::Pauses;
use super::stage::Stage;
use crate::code::Program;
use crate::control::Busy;
use crate::services::sqs::Queues;

struct CronJob {
    stage: Stage,
    actor: ActorId,
    cron: Cron,
    /// The wait before the first restart, which then doubles. Lambda's is longer than Kubernetes'.
    first_backoff: Millis,
    program: Program,
}

#[derive(Default)]
struct Job {
    /// Cancelled to end the job: its pods get SIGTERM and are not restarted.
    stop: CancellationToken,
    ended: CancellationToken,
    failures: AtomicU32,
}

pub(super) fn start(stage: &Stage, index: usize, program: Program) {
    let kernel = &stage.kernel;
    let redrive = &stage.kernel.spec().redrive[index];
    let actor = kernel.pipeline().actor_id(&redrive.name);
    let queue = kernel.pipeline().sqs_name(&redrive.from);
    let first_backoff = if redrive.handler.is_some() { MINUTE } else { 10 * SECOND };
    let cron_job = Arc::new(CronJob {
        stage: stage.clone(),
        actor,
        cron: redrive.cron.clone(),
        first_backoff,
        program,
    });
    kernel.spawn(cron_job.tick_for_ever(Pauses::of(kernel, &redrive.name), queue));
}

impl CronJob {
    async fn tick_for_ever(self: Arc<Self>, pauses: Pauses, queue: String) {
        let kernel = &self.stage.kernel;
        let mut last: Option<Arc<Job>> = None;
        // Counting from now means that of several missed ticks, only one is made up.
        while let Some(tick) = self.cron.tick_after(kernel.now()) {
            kernel.clock().sleep_until(tick).await;
            if let Some(job) = last.as_ref().filter(|_| self.cron.overlap == Overlap::Forbid) {
                job.ended.cancelled().await;
            }
            if pauses.current().is_some() {
                if kernel.is_ready(Queues::message_in(&queue)) {
                    pauses.record_hit();
                }
                continue;
            }
            // With nothing left to drain, passes that overlap would keep the run going for ever.
            if kernel.journal().is_settled() {
                continue;
            }
            let job = Arc::<Job>::default();
            // The new job does not wait for the old one's pods to stop.
            if let Some(old) =
                last.replace(job.clone()).filter(|_| self.cron.overlap == Overlap::Replace)
            {
                old.stop.cancel();
            }
            kernel.spawn(self.clone().run(job));
        }
    }

    async fn run(self: Arc<Self>, job: Arc<Job>) {
        let clock = self.stage.kernel.clock();
        let deadline = self.cron.deadline.0.map(|length| clock.now() + length.0);
        let enforce_deadline = async {
            clock.sleep_until(deadline).await;
            job.stop.cancel();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            () = enforce_deadline => {}
            _ = join_all((0..self.cron.replicas).map(|_| self.run_replica(&job))) => {}
        }
        job.ended.cancel();
    }

    /// A pod is waited for, but not one that lingers with nothing left to drain, as in a call that
    /// hangs. Weeks would pass, and what is parked would expire through no fault of its own.
    async fn keep_the_run_going(&self, busy: Busy) -> Infallible {
        let kernel = &self.stage.kernel;
        loop {
            kernel.clock().sleep(HOUR).await;
            if kernel.journal().is_settled() && !kernel.control().activity().are_events_held() {
                drop(busy);
                return std::future::pending().await;
            }
        }
    }

    async fn run_replica(&self, job: &Job) {
        let kernel = &self.stage.kernel;
        while !job.stop.is_cancelled() {
            let pod = self.stage.new_instance(self.actor);
            let pass_on_stop = async {
                job.stop.cancelled().await;
                pod.stopping.cancel();
                std::future::pending().await
            };
            let how = tokio::select! {
                biased;
                how = pass_on_stop => how,
                never = self.keep_the_run_going(kernel.busy()) => match never {},
                how = self.stage.run_pod(&pod, self.cron.grace.0, &self.program) => how,
            };

            if !how.is_error() {
                return;
            }
            let earlier_failures = job.failures.fetch_add(1, Ordering::Relaxed);
            if earlier_failures >= self.cron.backoff_limit {
                job.stop.cancel();
            }
            let backoff = (self.first_backoff << earlier_failures.min(6)).min(6 * MINUTE);
            job.stop.run_until_cancelled(kernel.clock().sleep(backoff)).await;
        }
    }
}
