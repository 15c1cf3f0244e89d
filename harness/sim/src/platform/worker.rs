//! Long-lived pods that poll for themselves, restarted whenever they end.

use dlq_drill_core::facts::{Ending, Fact};
use dlq_drill_core::pipeline::Target;
use dlq_drill_core::scenario::spec::Relay;
use dlq_drill_core::time::{MINUTE, Millis, SECOND};

use super::pause::Pauses;
use super::stage::Stage;
use crate::code::Program;
use crate::services::sqs::Queues;
use crate::services::streams::Streams;

/// Kubernetes' default.
pub(super) const GRACE: Millis = 30 * SECOND;
pub(super) const RESTART_DELAY: Millis = SECOND;
/// After this many exits running, each with an error or with no event taken, each restart waits twice as long as the last.
const QUICK_RESTARTS: u32 = 5;
/// Kubernetes' longest wait for a pod that keeps failing. One that lasts twice that starts afresh.
const LONGEST_DELAY: Millis = 5 * MINUTE;

pub(super) fn start(stage: &Stage, relay: &Relay, program: Program) {
    for _ in 0..relay.worker.as_ref().map_or(0, |worker| worker.replicas) {
        stage.kernel.spawn(keep_running(stage.clone(), relay.clone(), program.clone()));
    }
}

async fn keep_running(stage: Stage, relay: Relay, program: Program) {
    let kernel = &stage.kernel;
    let actor = kernel.pipeline().actor_id(&relay.name);
    let queue = kernel.pipeline().sqs_name(relay.source());
    let pauses = Pauses::of(kernel, &relay.name);
    let mut vain_exits = 0_u32;
    loop {
        // A paused worker is one scaled to zero.
        while let Some(pause) = pauses.current() {
            let has_work = match kernel.pipeline().target(relay.source()) {
                Target::Stream(stream) => {
                    kernel.wait_for(Streams::records_anywhere(stream), pause.end).await
                }
                _ => kernel.wait_for(Queues::message_in(&queue), pause.end).await,
            };
            if has_work {
                pauses.wait_out().await;
            }
        }
        let pod = stage.new_instance(actor);
        let started_at = kernel.now();
        let scale_down = async {
            kernel.clock().sleep_until(pauses.next_start()).await;
            pod.stopping.cancel();
            std::future::pending().await
        };
        let how = tokio::select! {
            biased;
            how = scale_down => how,
            how = stage.run_pod(&pod, GRACE, &program) => how,
        };
        let has_exited = how != Ending::Killed && !pod.stopping.is_cancelled();
        if has_exited {
            kernel.record(Fact::Exited { who: pod.who });
        }
        let has_worked = pod.has_had_events() && !how.is_error()
            || kernel.now() - started_at >= 2 * LONGEST_DELAY;
        vain_exits = if has_exited && !has_worked { vain_exits + 1 } else { 0 };
        // The user's code may have written down what it was killed with, and send it when it is back.
        let _restarting = (how == Ending::Killed && kernel.pipeline().own_code.contains(&actor))
            .then(|| kernel.busy());
        let doublings = vain_exits.saturating_sub(QUICK_RESTARTS).min(16);
        kernel.clock().sleep((RESTART_DELAY << doublings).min(LONGEST_DELAY)).await;
    }
}
