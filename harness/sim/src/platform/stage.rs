//! The birth and death of instances, which is the same on Lambda and on Kubernetes.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use dlq_drill_core::facts::{Ending, Fact, Who};
use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::time::Millis;
use futures_util::FutureExt;

use crate::code::{BoxError, Context, Program};
use crate::kernel::{Instance, Kernel};

#[derive(Clone)]
pub(super) struct Stage {
    pub kernel: Arc<Kernel>,
    last_instance: Arc<AtomicU32>,
}

impl Stage {
    pub fn new(kernel: &Arc<Kernel>) -> Self {
        Self { kernel: kernel.clone(), last_instance: Arc::default() }
    }

    pub fn new_instance(&self, actor: ActorId) -> Arc<Instance> {
        let instance = Instance::new(Who {
            actor,
            instance: self.last_instance.fetch_add(1, Ordering::Relaxed) + 1,
        });
        self.kernel.register(&instance);
        instance
    }

    /// Runs `code` until it returns, panics, is killed, reaches `deadline`, or is still running
    /// `grace` after a SIGTERM. Whichever it is, the instance is dead afterwards.
    pub async fn live<T>(
        &self,
        instance: &Instance,
        deadline: Option<Millis>,
        grace: Millis,
        code: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, Ending> {
        let clock = self.kernel.clock();
        let mut code = std::pin::pin!(AssertUnwindSafe(code).catch_unwind());
        let terminate = async {
            instance.stopping.cancelled().await;
            self.kernel.record(Fact::Signalled { who: instance.who });
            clock.sleep(grace).await;
        };
        let result = tokio::select! {
            biased;
            () = instance.death() => Err(Ending::Killed),
            () = terminate => Err(Ending::Killed),
            () = clock.sleep_until(deadline) => Err(Ending::TimedOut),
            result = &mut code => match result {
                _ if instance.is_dead() => Err(Ending::Killed),
                Ok(Ok(value)) => Ok(value),
                Ok(Err(error)) => {
                    tracing::debug!(actor = self.kernel.pipeline().actor(instance.who.actor), %error, "failed");
                    Err(Ending::Failed)
                }
                Err(_) => Err(Ending::Panicked),
            },
        };
        instance.kill();
        result
    }

    /// Runs `program` as the pod `instance`, to its end.
    pub async fn run_pod(
        &self,
        instance: &Arc<Instance>,
        grace: Millis,
        program: &Program,
    ) -> Ending {
        let who = instance.who;
        self.kernel.record(Fact::Started { who });
        let code = async { program(Context::new(&self.kernel, instance)).await };
        let how = self.live(instance, None, grace, code).await.err().unwrap_or(Ending::Succeeded);
        self.kernel.record(Fact::Ended { who, how, said: None });
        how
    }
}
