//! The user's own programs, in any language, as real processes on loopback sockets.

mod environment;
mod group;
mod polls;
mod runtime_api;
mod session;
mod supervisor;

use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use dlq_drill_core::faults::Fault;
use dlq_drill_core::pipeline::ActorId;
use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::process::ChildStdin;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

pub use environment::locate;
pub(crate) use runtime_api::{Environments, FunctionError};

use super::{BoxError, Context, Program};
use crate::control::{Abort, Reason};
use crate::kernel::{Instance, Kernel};
use environment::Addresses;
use group::Group;
use runtime_api::RuntimeApi;
use session::Session;

/// This many deaths in a row, with no fault to explain them and nothing delivered, end the drill.
const CRASH_LOOP: u32 = 5;

/// All the processes of one run.
#[derive(Clone, Default)]
pub(crate) struct Host {
    folder: PathBuf,
    supervisors: TaskTracker,
    closing: CancellationToken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Function,
    Worker,
    Job,
    Producer,
}

/// Starts the processes of one actor, and notices when they cannot work.
pub(crate) struct Launcher {
    host: Host,
    kernel: Arc<Kernel>,
    actor: ActorId,
    role: Role,
    launches: AtomicU32,
    /// Cancelled once any of its processes has called.
    heard: CancellationToken,
    /// Unexplained deaths in a row, and how many events were delivered when they began.
    deaths: Mutex<(u32, u32)>,
}

/// A running process. Dropping it kills it.
pub(crate) struct Process {
    session: Arc<Session>,
    pub input: Option<ChildStdin>,
    exit: oneshot::Receiver<Result<(), String>>,
    _kill: DropGuard,
}

impl Host {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, ..Self::default() }
    }

    /// The launcher of the actor called `name`, if the scenario gives it a `run`.
    pub fn launcher(&self, kernel: &Arc<Kernel>, name: &str, role: Role) -> Option<Arc<Launcher>> {
        kernel.spec.commands().any(|(it, _)| it == name).then(|| {
            let (launches, heard, deaths) = Default::default();
            let actor = kernel.pipeline.actor_id(name);
            Arc::new(Launcher {
                host: self.clone(),
                kernel: kernel.clone(),
                actor,
                role,
                launches,
                heard,
                deaths,
            })
        })
    }

    /// Returns when every process, and all that each has started, has been killed.
    pub async fn close(&self) {
        self.closing.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }
}

impl Launcher {
    /// A pod that is one process.
    pub fn program(self: Arc<Self>) -> Program {
        Arc::new(move |context: Context| {
            let this = self.clone();
            async move { this.launch(&context.instance).await.exit().await }.boxed()
        })
    }

    /// Starts a process that calls as `instance`, and gets its SIGTERM.
    pub async fn launch(self: &Arc<Self>, instance: &Arc<Instance>) -> Process {
        self.kernel.attend(instance, supervisor::STARTUP);
        self.launch_with(instance, None).await
    }

    async fn launch_with(
        self: &Arc<Self>,
        caller: &Arc<Instance>,
        api: Option<RuntimeApi>,
    ) -> Process {
        if self.host.closing.is_cancelled() {
            return std::future::pending().await;
        }
        let _starting = self.kernel.journal.skipping.hold(self.actor, Reason::Running);
        match self.start(caller, api).await {
            Ok(process) => process,
            Err(error) => {
                self.kernel.abort(self.complaint(&format!("could not be started: {error}"))).await
            }
        }
    }

    async fn start(
        self: &Arc<Self>,
        caller: &Arc<Instance>,
        api: Option<RuntimeApi>,
    ) -> io::Result<Process> {
        let (kernel, name) = (&self.kernel, self.name());
        let (_, command) =
            kernel.spec.commands().find(|(it, _)| *it == name).expect("it has a `run`");
        // Sockets of its own are what tell one process's calls from another's.
        let sockets =
            [TcpListener::bind("127.0.0.1:0").await?, TcpListener::bind("127.0.0.1:0").await?];
        let addresses = Addresses {
            aws: sockets[0].local_addr()?.to_string(),
            bus: sockets[1].local_addr()?.to_string(),
        };
        let program = locate(name, command, &self.host.folder).map_err(io::Error::other)?;
        let mut process = environment::prepare(&program, command, &kernel.pipeline, &addresses);
        if api.is_some() {
            let variables = runtime_api::variables(name, &addresses.aws, &self.host.folder);
            process.envs(variables.into_iter().filter(|(key, _)| !command.env.contains_key(*key)));
        }
        process.current_dir(&self.host.folder);
        process.stdin(if self.role == Role::Producer { Stdio::piped() } else { Stdio::null() });
        let (mut group, output) = Group::start(process)?;

        let number = self.launches.fetch_add(1, Ordering::Relaxed) + 1;
        let (session, input) = (Session::open(self, number, caller, api), group.take_input());
        let (kill, (tell, exit)) = (self.host.closing.child_token(), oneshot::channel());
        let supervision =
            supervisor::supervise(session.clone(), group, output, sockets, kill.clone(), tell);
        kernel.spawn(self.host.supervisors.track_future(supervision));
        Ok(Process { session, input, exit, _kill: kill.drop_guard() })
    }

    /// Returns once any of its processes has called.
    pub async fn heard(&self) {
        self.heard.cancelled().await;
    }

    fn name(&self) -> &str {
        self.kernel.pipeline.actor(self.actor)
    }

    /// Ends the drill with what the process did wrong, and its last lines.
    fn complaint(&self, what: &str) -> Abort {
        let ending = self.kernel.journal.output.lock().ending(self.actor);
        Abort::Broken(format!("`{}` {what}. {ending}", self.name()))
    }

    /// Takes note of a process that ended unasked, and ends the drill if there is no point in more.
    fn note_exit(&self, status: &str, is_success: bool) {
        let (kernel, mut deaths) = (&self.kernel, self.deaths.lock());
        if !self.heard.is_cancelled() {
            let what = format!(
                "ended ({status}) without one call to the drill; check its `run` and `env`"
            );
            return kernel.journal.abort(self.complaint(&what));
        }
        let (now, (_, _, delivered)) = (kernel.now(), kernel.journal.progress());
        let explains = |fault: &Fault| match fault {
            Fault::Poison(_) => fault.window().start <= now,
            _ => fault.hits_calls() && fault.window().contains(now),
        };
        let is_normal = is_success && matches!(self.role, Role::Job | Role::Producer);
        if is_normal || deaths.1 != delivered || kernel.spec.faults.iter().any(explains) {
            *deaths = (0, delivered);
            return;
        }
        deaths.0 += 1;
        if deaths.0 >= CRASH_LOOP {
            let what = format!(
                "ended {CRASH_LOOP} times in a row ({status}), with no fault to explain it; mend the crash"
            );
            kernel.journal.abort(self.complaint(&what));
        }
    }
}

impl Process {
    /// Waits for it to end by itself. An error is any status but 0.
    pub async fn exit(&mut self) -> Result<(), BoxError> {
        match (&mut self.exit).await {
            Ok(result) => Ok(result?),
            // The run is over.
            Err(_) => std::future::pending().await,
        }
    }

    /// Lets time skip while a producer waits for input, once it has had time to start.
    pub fn idle(&self) -> impl Future<Output = std::convert::Infallible> + use<> {
        let session = self.session.clone();
        async move {
            let kernel = &session.launcher.kernel;
            session
                .has_called
                .run_until_cancelled(kernel.clock.sleep(kernel.spec.patience.0))
                .await;
            let _waiting = session.wait();
            std::future::pending().await
        }
    }

    /// Returns once it has made its first call, or has had the time that a start may take.
    pub fn started(&self) -> impl Future<Output = ()> + use<> {
        let session = self.session.clone();
        async move {
            let clock = session.launcher.kernel.clock;
            session.has_called.run_until_cancelled(clock.sleep(supervisor::STARTUP)).await;
        }
    }

    /// Says that a producer has been given something to send, and so must now call.
    pub fn expect_call(&self) -> impl Fn() + use<> {
        let token = self.session.must_call.clone();
        move || token.cancel()
    }
}
