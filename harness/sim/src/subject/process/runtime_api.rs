//! The Lambda Runtime API, and the environments that a function's invocations run in.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use dlq_drill_core::time::{Millis, spell};
use dlq_drill_sqs::{ACCOUNT, REGION};
use http::StatusCode;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::session::Session;
use super::supervisor::STARTUP;
use super::{BoxError, Launcher, Process};
use crate::control::Line;
use crate::kernel::{Broken, Instance};
use crate::subject::listener::{Answer, bare};

pub(super) const PREFIX: &str = "/2018-06-01/runtime/";
/// Lambda would start a thousand, and one machine cannot. Invocations past these wait their turn.
const MOST_ENVIRONMENTS: usize = 64;
const MOST_COLD_STARTS: usize = 8;

/// A runtime's request for its next invocation.
type Ask = oneshot::Sender<http::Response<Bytes>>;
/// A function's response, or its error.
type Returned = Result<Vec<u8>, FunctionError>;

/// What a runtime posted as the error of an invocation.
#[derive(Debug, thiserror::Error)]
#[error("the function failed")]
pub(crate) struct FunctionError(pub Vec<u8>);

pub(super) struct RuntimeApi {
    asks: mpsc::UnboundedSender<Ask>,
    /// The request id of the invocation under way, and who waits for it.
    current: Mutex<Option<(String, oneshot::Sender<Returned>)>>,
}

pub(super) fn variables(name: &str, address: &str, folder: &Path) -> [(&'static str, OsString); 7] {
    [
        ("AWS_LAMBDA_RUNTIME_API", address.into()),
        ("AWS_LAMBDA_FUNCTION_NAME", name.into()),
        ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "128".into()),
        ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST".into()),
        ("AWS_LAMBDA_LOG_GROUP_NAME", format!("/aws/lambda/{name}").into()),
        ("AWS_LAMBDA_LOG_STREAM_NAME", "dlq-drill".into()),
        ("LAMBDA_TASK_ROOT", folder.into()),
    ]
}

impl RuntimeApi {
    pub async fn answer(&self, session: &Session, path: &str, body: Option<Vec<u8>>) -> Answer {
        let (launcher, steps) = (&session.launcher, path.split('/').collect::<Vec<_>>());
        if steps.last() == Some(&"error") {
            let text = String::from_utf8_lossy(body.as_deref().unwrap_or_default());
            let text =
                format!("reported an error: {}", text.chars().take(1000).collect::<String>());
            let line = Line { at: launcher.kernel.now(), process: session.number, text };
            launcher.kernel.journal.output.lock().push(launcher.actor, line);
        }
        match steps[..] {
            ["invocation", "next"] => {
                session.note_call();
                let (_waiting, (ask, invocation)) = (session.wait(), oneshot::channel());
                self.asks.send(ask).map_err(|_| Broken)?;
                invocation.await.map_err(|_| Broken)
            }
            ["invocation", id, kind @ ("response" | "error")] => {
                let Some((_, tell)) = self.current.lock().take_if(|(current, _)| current == id)
                else {
                    return Ok(bare(StatusCode::BAD_REQUEST));
                };
                let _ = tell.send(match body {
                    Some(response) if kind == "response" => Ok(response),
                    error => Err(FunctionError(error.unwrap_or_default())),
                });
                Ok(bare(StatusCode::ACCEPTED))
            }
            ["init", "error"] => Ok(bare(StatusCode::ACCEPTED)),
            _ => Ok(bare(StatusCode::NOT_FOUND)),
        }
    }
}

struct Environment {
    process: Process,
    asks: mpsc::UnboundedReceiver<Ask>,
    _room: OwnedSemaphorePermit,
}

/// One function's processes. Each runs one invocation at a time, and is reused unless it is killed.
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
        let (room, cold_starts) =
            (Arc::new(Semaphore::new(MOST_ENVIRONMENTS)), Semaphore::new(MOST_COLD_STARTS));
        Self { launcher, idle: Mutex::default(), freed: Notify::new(), room, cold_starts }
    }

    /// A warm environment, or else a new one whose start-up calls as `init`. None if that dies.
    pub async fn acquire(&self, init: impl FnOnce() -> Arc<Instance>) -> Option<Ready<'_>> {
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
        let (init, (tell, asks)) = (init(), mpsc::unbounded_channel());
        let api = RuntimeApi { asks: tell, current: Mutex::default() };
        let process = self.launcher.launch_with(&init, Some(api)).await;
        let ready = self.await_ask(Environment { process, asks, _room: room }).await;
        init.kill();
        ready
    }

    async fn take_idle(&self) -> Environment {
        loop {
            if let Some(environment) = self.idle.lock().pop() {
                return environment;
            }
            self.freed.notified().await;
        }
    }

    async fn await_ask(&self, mut environment: Environment) -> Option<Ready<'_>> {
        let kernel = &self.launcher.kernel;
        let ask = tokio::select! {
            biased;
            _ = environment.process.exit() => return None,
            Some(ask) = environment.asks.recv() => ask,
            () = kernel.clock.sleep(STARTUP) => {
                let what = format!(
                    "did not ask the Runtime API for an invocation in {}; run it with a Lambda runtime, like [python3, -m, awslambdaric, app.handler]",
                    spell(STARTUP)
                );
                kernel.abort(self.launcher.complaint(&what)).await
            }
        };
        Some(Ready { pool: self, environment, ask })
    }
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
        // It has not seen the time that was skipped, so its deadline is by its own clock.
        let deadline = SystemTime::UNIX_EPOCH.elapsed()? + Duration::from_millis(timeout);
        let arn = format!("arn:aws:lambda:{REGION}:{ACCOUNT}:function:{}", pool.launcher.name());
        let invocation = http::Response::builder()
            .header("content-type", "application/json")
            .header("lambda-runtime-aws-request-id", &id)
            .header("lambda-runtime-deadline-ms", deadline.as_millis().to_string())
            .header("lambda-runtime-invoked-function-arn", arn)
            .body(event.into())?;
        let (tell, returned) = oneshot::channel();
        *session.caller.lock() = instance.clone();
        *session.api.as_ref().expect("an environment has the API").current.lock() =
            Some((id, tell));
        // Until the process has read the invocation, it still looks as if it were waiting.
        let _running = session.hold(crate::control::Reason::Running);
        ask.send(invocation).map_err(|_| "the runtime hung up")?;
        let returned = tokio::select! {
            biased;
            Ok(returned) = returned => returned,
            _ = environment.process.exit() => return Err("the runtime exited".into()),
        };
        pool.idle.lock().push(environment);
        pool.freed.notify_one();
        Ok(returned?)
    }
}
