//! The birth and death of incarnations, which is the same on Lambda and on Kubernetes.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::FutureExt;

use crate::clock::Millis;
use crate::fact::{Ending, Fact, Who};
use crate::gate::Gate;
use crate::incarnation::Incarnation;
use crate::layout::ActorId;
use crate::subject::{BoxError, Context, Program};

#[derive(Clone)]
pub(super) struct Stage {
    pub gate: Arc<Gate>,
    last_incarnation: Arc<AtomicU32>,
}

impl Stage {
    pub fn new(gate: &Arc<Gate>) -> Self {
        Self { gate: gate.clone(), last_incarnation: Arc::default() }
    }

    pub fn incarnate(&self, actor: ActorId) -> Arc<Incarnation> {
        let incarnation = Incarnation::new(Who {
            actor,
            incarnation: self.last_incarnation.fetch_add(1, Ordering::Relaxed) + 1,
        });
        self.gate.admit(&incarnation);
        incarnation
    }

    /// Runs `code` until it returns, panics, is killed, reaches `deadline`, or is still running
    /// `grace` after a SIGTERM. Whichever it is, the incarnation is dead afterwards.
    pub async fn live<T>(
        &self,
        incarnation: &Incarnation,
        deadline: Option<Millis>,
        grace: Millis,
        code: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, Ending> {
        let clock = self.gate.clock;
        let mut code = std::pin::pin!(AssertUnwindSafe(code).catch_unwind());
        let terminate = async {
            incarnation.stopping.cancelled().await;
            self.gate.record(Fact::Signalled { who: incarnation.who });
            clock.sleep(grace).await;
        };
        let result = tokio::select! {
            biased;
            () = incarnation.death() => Err(Ending::Killed),
            () = terminate => Err(Ending::Killed),
            () = clock.sleep_until(deadline) => Err(Ending::TimedOut),
            result = &mut code => match result {
                _ if incarnation.is_dead() => Err(Ending::Killed),
                Ok(Ok(value)) => Ok(value),
                Ok(Err(error)) => {
                    tracing::debug!(actor = self.gate.layout.actor(incarnation.who.actor), %error, "failed");
                    Err(Ending::Failed)
                }
                Err(_) => Err(Ending::Panicked),
            },
        };
        incarnation.kill();
        result
    }

    /// Runs `program` as the pod `incarnation`, to its end.
    pub async fn run_pod(
        &self,
        incarnation: &Arc<Incarnation>,
        grace: Millis,
        program: &Program,
    ) -> Ending {
        let who = incarnation.who;
        self.gate.record(Fact::Started { who });
        let code = async { program(Context::new(&self.gate, incarnation)).await };
        let how =
            self.live(incarnation, None, grace, code).await.err().unwrap_or(Ending::Succeeded);
        self.gate.record(Fact::Ended { who, how });
        how
    }
}
