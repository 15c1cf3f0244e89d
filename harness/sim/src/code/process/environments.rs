//! The processes behind one Lambda function.
//!
//! As on AWS, each runs one invocation at a time and is kept warm for the next, so whatever the code
//! keeps in memory lives on. One that is killed or times out is not used again, nor is one that
//! has grown old.

use std::sync::Arc;

use dlq_drill_core::time::{EPOCH, HOUR, Millis, SECOND, spell};
use dlq_drill_sqs::{ACCOUNT, REGION};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};

use super::launcher::{Launcher, Process};
use super::monitor::STARTUP;
use super::runtime_api::{Ask, RuntimeApi};
use crate::code::BoxError;
use crate::control::Reason;
use crate::kernel::Instance;

/// Lambda would start a thousand, and one machine cannot. Invocations past these wait their turn.
const MOST_ENVIRONMENTS: usize = 64;
const MOST_COLD_STARTS: usize = 8;
/// AWS gives no figures. It is seen to drop an idle environment within the hour, and any within a few.
pub const LONGEST_IDLE: Millis = HOUR;
pub const LONGEST_LIFE: Millis = 6 * HOUR;

struct Environment {
    started_at: Millis,
    last_used_at: Millis,
    process: Process,
    asks: mpsc::UnboundedReceiver<Ask>,
    _room: OwnedSemaphorePermit,
}

/// One function's processes.
pub(crate) struct Environments {
    launcher: Arc<Launcher>,
    idle: Mutex<Vec<Environment>>,
    freed: Notify,
    room: Arc<Semaphore>,
    cold_starts: Semaphore,
}

/// An environment whose runtime is waiting for an invocation. Dropping it kills the process.
pub(crate) struct Ready<'a> {
    pool: &'a Environments,
    environment: Environment,
    ask: Ask,
}

impl Environments {
    pub fn new(launcher: Arc<Launcher>) -> Self {
        Self {
            launcher,
            idle: Mutex::default(),
            freed: Notify::new(),
            room: Arc::new(Semaphore::new(MOST_ENVIRONMENTS)),
            cold_starts: Semaphore::new(MOST_COLD_STARTS),
        }
    }

    /// A warm environment, or else a new one whose start-up calls as `init`. None if that dies.
    pub async fn acquire(&self, init: impl FnOnce() -> Arc<Instance>) -> Option<Ready<'_>> {
        if self.launcher.monitor.cannot_load() {
            return None;
        }
        let (room, _cold_start) = loop {
            let permits = async {
                (self.room.clone().acquire_owned().await, self.cold_starts.acquire().await)
            };
            let warm = tokio::select! {
                biased;
                warm = self.take_idle() => warm,
                (room, cold_start) = permits => break (room.ok()?, cold_start),
            };
            if let Some(ready) = self.await_ask(warm).await {
                return Some(ready);
            }
        };
        let init = init();
        let (api, asks) = RuntimeApi::new();
        let process = self.launcher.launch_with(&init, Some(api)).await;
        let now = self.launcher.monitor.kernel.now();
        let environment =
            Environment { started_at: now, last_used_at: now, process, asks, _room: room };
        let ready = self.await_ask(environment).await;
        init.kill();
        ready
    }

    async fn take_idle(&self) -> Environment {
        loop {
            let now = self.launcher.monitor.kernel.now();
            self.idle.lock().retain(|it| {
                now < it.last_used_at + LONGEST_IDLE && now < it.started_at + LONGEST_LIFE
            });
            if let Some(environment) = self.idle.lock().pop() {
                return environment;
            }
            self.freed.notified().await;
        }
    }

    async fn await_ask(&self, mut environment: Environment) -> Option<Ready<'_>> {
        let monitor = &self.launcher.monitor;
        // A launcher script can look idle for a moment, and time then jumps to the next timer. Small steps keep that jump short.
        let startup = async {
            for _ in 0..STARTUP / SECOND {
                monitor.kernel.clock().sleep(SECOND).await;
            }
        };
        let ask = tokio::select! {
            biased;
            _ = environment.process.exit() => return None,
            Some(ask) = environment.asks.recv() => ask,
            () = startup => {
                // A call that hangs at start-up costs the invocation, as it does on Lambda.
                if environment.process.session.has_called.is_cancelled() && !monitor.kernel.spec().faults.is_empty() {
                    return None;
                }
                let what = format!(
                    "did not ask the Runtime API for an invocation in {}; run it with a Lambda runtime, like [python3, -m, awslambdaric, app.handler]",
                    spell(STARTUP)
                );
                monitor.give_up(&what);
                std::future::pending().await
            }
        };
        Some(Ready { pool: self, environment, ask })
    }
}

/// The trace header of an invocation, which is not sampled.
fn trace_id(request_id: &str, time: Millis) -> String {
    let hash = xxhash_rust::xxh3::xxh3_128(request_id.as_bytes());
    format!("Root=1-{:08x}-{:024x};Parent={:016x};Sampled=0", time / 1000, hash >> 32, hash as u64)
}

impl Ready<'_> {
    /// Runs the function on `event` as `instance`, and gives its response.
    pub async fn invoke(
        self,
        instance: &Arc<Instance>,
        id: String,
        event: String,
        timeout: Millis,
    ) -> Result<Vec<u8>, BoxError> {
        let Self { pool, mut environment, ask } = self;
        let session = environment.process.session.clone();
        let skew = session.skew();
        let deadline = (EPOCH + session.monitor.kernel.now() + timeout)
            .saturating_add_signed(skew.map_or(0, |skew| skew.by));
        let event = skew.and_then(|skew| skew.restamp(&event)).unwrap_or(event);
        let arn = format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:{}", session.monitor.name());
        let invocation = http::Response::builder()
            .header("content-type", "application/json")
            .header("lambda-runtime-aws-request-id", &id)
            .header("lambda-runtime-deadline-ms", deadline)
            .header("lambda-runtime-trace-id", trace_id(&id, deadline))
            .header("lambda-runtime-invoked-function-arn", arn)
            .body(event.into())?;

        *session.caller.lock() = instance.clone();
        let returned = session.api.as_ref().expect("an environment has the API").expect(id);
        // Until the process has read the invocation, it still looks as if it were waiting.
        let _running = session.monitor.keep_real_time(Reason::Running);
        ask.send(invocation).map_err(|_| "the runtime hung up")?;
        let returned = tokio::select! {
            biased;
            Ok(returned) = returned => returned,
            _ = environment.process.exit() => return Err("the runtime exited".into()),
        };
        environment.last_used_at = session.monitor.kernel.now();
        pool.idle.lock().push(environment);
        pool.freed.notify_one();
        Ok(returned?)
    }
}
