//! Long-lived pods that poll for themselves, restarted whenever they end.

use super::pause::Pauses;
use super::stage::Stage;
use crate::clock::{Millis, SECOND};
use crate::fact::{Ending, Fact};
use crate::scenario::spec::Relay;
use crate::subject::Program;

/// Kubernetes' default.
pub(super) const GRACE: Millis = 30 * SECOND;
pub(super) const RESTART_DELAY: Millis = SECOND;

pub(super) fn start(stage: &Stage, relay: &Relay, program: Program) {
    for _ in 0..relay.worker.as_ref().map_or(0, |worker| worker.replicas) {
        stage.gate.spawn(keep_running(stage.clone(), relay.clone(), program.clone()));
    }
}

async fn keep_running(stage: Stage, relay: Relay, program: Program) {
    let gate = &stage.gate;
    let (actor, queue) = (gate.layout.actor_id(&relay.name), gate.layout.sqs_name(relay.source()));
    let pauses = Pauses::of(gate, &relay.name);
    loop {
        // A paused worker is one scaled to zero.
        while let Some(pause) = pauses.current() {
            if gate.wait_for_message(&queue, pause.end).await {
                pauses.hold().await;
            }
        }
        let pod = stage.incarnate(actor);
        let scale_down = async {
            gate.clock.sleep_until(pauses.next_start()).await;
            pod.stopping.cancel();
            std::future::pending().await
        };
        let how = tokio::select! {
            biased;
            how = scale_down => how,
            how = stage.run_pod(&pod, GRACE, &program) => how,
        };
        if how != Ending::Killed && !pod.stopping.is_cancelled() {
            gate.record(Fact::Exited { who: pod.who });
        }
        // The user's code may have written down what it was killed with, and send it when it is back.
        let _restarting =
            (how == Ending::Killed && gate.layout.own_code.contains(&actor)).then(|| gate.busy());
        gate.clock.sleep(RESTART_DELAY).await;
    }
}
