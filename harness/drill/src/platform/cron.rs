//! A Kubernetes CronJob: ticks, jobs that may overlap, and pods that are restarted when they fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::future::join_all;
use tokio_util::sync::CancellationToken;

use super::pause::Pauses;
use super::stage::Stage;
use crate::clock::{MINUTE, SECOND};
use crate::layout::ActorId;
use crate::scenario::spec::{Cron, Overlap};
use crate::subject::Program;

struct CronJob {
    stage: Stage,
    actor: ActorId,
    cron: Cron,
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
    let (gate, redrive) = (&stage.gate, &stage.gate.spec.redrive[index]);
    let (actor, queue) = (gate.layout.actor_id(&redrive.name), gate.layout.sqs_name(&redrive.from));
    let cron_job =
        Arc::new(CronJob { stage: stage.clone(), actor, cron: redrive.cron.clone(), program });
    gate.spawn(cron_job.tick_for_ever(Pauses::of(gate, &redrive.name), queue));
}

impl CronJob {
    async fn tick_for_ever(self: Arc<Self>, pauses: Pauses, queue: String) {
        let gate = &self.stage.gate;
        let mut last: Option<Arc<Job>> = None;
        // Counting from now means that of several missed ticks, only one is made up.
        while let Some(tick) = self.cron.tick_after(gate.now()) {
            gate.clock.sleep_until(tick).await;
            if let Some(job) = last.as_ref().filter(|_| self.cron.overlap == Overlap::Forbid) {
                job.ended.cancelled().await;
            }
            if pauses.current().is_some() {
                if gate.has_message(&queue) {
                    pauses.strike();
                }
                continue;
            }
            // With nothing left to drain, passes that overlap would keep the run going for ever.
            if gate.journal.is_settled() {
                continue;
            }
            let job = Arc::<Job>::default();
            // The new job does not wait for the old one's pods to stop.
            if let Some(old) =
                last.replace(job.clone()).filter(|_| self.cron.overlap == Overlap::Replace)
            {
                old.stop.cancel();
            }
            gate.spawn(self.clone().run(job));
        }
    }

    async fn run(self: Arc<Self>, job: Arc<Job>) {
        let clock = self.stage.gate.clock;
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

    async fn run_replica(&self, job: &Job) {
        let gate = &self.stage.gate;
        while !job.stop.is_cancelled() {
            let (pod, busy) = (self.stage.incarnate(self.actor), gate.busy());
            let pass_on_stop = async {
                job.stop.cancelled().await;
                pod.stopping.cancel();
                std::future::pending().await
            };
            let how = tokio::select! {
                biased;
                how = pass_on_stop => how,
                how = self.stage.run_pod(&pod, self.cron.grace.0, &self.program) => how,
            };
            drop(busy);
            if !how.is_error() {
                return;
            }
            let earlier_failures = job.failures.fetch_add(1, Ordering::Relaxed);
            if earlier_failures >= self.cron.backoff_limit {
                job.stop.cancel();
            }
            let backoff = ((10 * SECOND) << earlier_failures.min(6)).min(6 * MINUTE);
            job.stop.run_until_cancelled(gate.clock.sleep(backoff)).await;
        }
    }
}
