//! Starting an actor's processes, and the handle by which the platform waits for one or kills it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fs::Permissions;
use std::io;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use dlq_drill_clock::Clock;
use dlq_drill_core::pipeline::Pipeline;
use dlq_drill_core::scenario::spec::{Handler, Spec};
use dlq_drill_core::time::{Millis, calendar};
use futures_util::FutureExt;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::process::ChildStdin;
use tokio::sync::oneshot;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

use super::command::{self, Addresses, Setting};
use super::connections::Connections;
use super::monitor::{Monitor, Role, STARTUP};
use super::pacer::Pacer;
use super::process_clock::ProcessClock;
use super::runtime_api::RuntimeApi;
use super::session::Session;
use super::supervisor::{self, Failed};
use super::surroundings::Surroundings;
use super::typescript::Bundles;
use super::wake_on_io::WakeOnIo;
use crate::code::{BoxError, Context, Program};
use crate::control::{Abort, Reason};
use crate::kernel::{Instance, Kernel};

/// All the processes of one run.
#[derive(Clone, Default)]
pub(crate) struct Host {
    /// Where they start.
    folder: PathBuf,
    /// The bundle of each actor whose handler is TypeScript, as its runtime is told of it.
    bundled: HashMap<String, String>,
    supervisors: TaskTracker,
    closing: CancellationToken,
    pacer: Arc<Pacer>,
    /// None if the scenario has no program.
    surroundings: Option<Arc<Surroundings>>,
    /// The temporary folder of the programs that are not functions, so that no run finds another's files.
    scratch: Option<Arc<TempDir>>,
    monitors: Arc<Mutex<Vec<Arc<Monitor>>>>,
}

/// A program may change to another user, so the folder is open to all, as `/tmp` is. Each file has permissions of its own.
fn temporary_folder() -> io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("dlq-drill-").tempdir()?;
    std::fs::set_permissions(&folder, Permissions::from_mode(0o1777))?;
    Ok(folder)
}

/// Starts the processes of one actor.
pub(crate) struct Launcher {
    host: Host,
    pub(super) monitor: Arc<Monitor>,
    launches: AtomicU32,
    obstacle: OnceLock<Option<&'static str>>,
}

/// A running process. Dropping it kills it.
pub(crate) struct Process {
    pub(super) session: Arc<Session>,
    /// A producer's standard input.
    pub input: Option<WakeOnIo<ChildStdin>>,
    exit: oneshot::Receiver<Result<(), Failed>>,
    _kill: DropGuard,
}

impl Host {
    pub fn new(
        folder: PathBuf,
        spec: &Spec,
        pipeline: &Pipeline,
        bundles: &Bundles,
    ) -> Result<Self, Abort> {
        let surroundings = Surroundings::new(spec, pipeline)?.map(Arc::new);
        let mut bundled = HashMap::new();
        for (name, command) in spec.commands() {
            let Some(Handler::Node(handler)) = command.handler else { continue };
            let bundle = bundles.handler(handler, &command.folder(&folder));
            let bundle = bundle.map_err(|why| Abort::Broken(format!("`{name}` {why}")))?;
            bundled.extend(bundle.map(|it| (name.to_string(), it)));
        }
        let scratch = surroundings.as_ref().map(|_| temporary_folder().map(Arc::new)).transpose();
        let scratch = scratch.map_err(|error| {
            Abort::Broken(format!("no temporary folder can be made ({error}); set TMPDIR"))
        })?;
        Ok(Self { folder, bundled, surroundings, scratch, ..Self::default() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts the scenario's time for its processes. If it `may_skip`, that jumps while they are idle.
    pub fn begin(&self, kernel: &Arc<Kernel>, may_skip: bool) {
        kernel.control().skipping().begin(kernel.clock(), may_skip);
        if may_skip {
            kernel.spawn(self.pacer.clone().pace_for_ever(kernel.clone()));
        }
    }

    /// The launcher of the actor called `name`, if the scenario gives it a `run`.
    pub fn launcher(&self, kernel: &Arc<Kernel>, name: &str, role: Role) -> Option<Arc<Launcher>> {
        kernel.spec().commands().any(|(actor, _)| actor == name).then(|| {
            let monitor = Monitor::new(kernel, name, role);
            self.monitors.lock().push(monitor.clone());
            Arc::new(Launcher {
                host: self.clone(),
                monitor,
                launches: AtomicU32::new(0),
                obstacle: OnceLock::new(),
            })
        })
    }

    /// When each wait of each process on the virtual clock began, and is to end.
    pub fn waits(&self) -> Vec<Range<Millis>> {
        self.pacer.waits()
    }

    /// Returns when every process, and all that each has started, has been killed.
    pub async fn close(&self) {
        self.closing.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }

    /// Comes last, when it is known what has been delivered.
    pub fn conclude(&self) {
        std::mem::take(&mut *self.monitors.lock()).iter().for_each(|monitor| monitor.conclude());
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
    pub async fn launch(&self, instance: &Arc<Instance>) -> Process {
        self.monitor.kernel.track(instance, STARTUP);
        self.launch_with(instance, None).await
    }

    /// Never returns if the run is over, or if the process cannot be started, which ends the run.
    pub(super) async fn launch_with(
        &self,
        caller: &Arc<Instance>,
        api: Option<RuntimeApi>,
    ) -> Process {
        if self.host.closing.is_cancelled() {
            return std::future::pending().await;
        }
        let _starting = self.monitor.keep_real_time(Reason::Changing);
        match self.start(caller, api) {
            Ok(process) => process,
            Err(error) => {
                self.monitor.give_up(&format!("could not be started: {error}"));
                std::future::pending().await
            }
        }
    }

    fn start(&self, caller: &Arc<Instance>, api: Option<RuntimeApi>) -> io::Result<Process> {
        let Monitor { kernel, role, .. } = &*self.monitor;
        let (name, command) = (self.monitor.name(), self.monitor.command());
        let surroundings = self.host.surroundings.as_ref().expect("the scenario has a program");
        let program =
            command::locate(name, command, &self.host.folder).map_err(io::Error::other)?;
        let enclosure = surroundings.sandbox.enclosure()?;
        let own_ports = enclosure.own_ports.clone();
        let setting = Setting {
            addresses: Addresses { spec: kernel.spec(), surroundings, own_ports: &own_ports },
            folder: &command.folder(&self.host.folder),
            function: api.as_ref().map(|_| name),
        };
        let clock = self.virtual_clock(&program, &setting)?;
        let file = clock.as_ref().map(|clock| clock.file_to_run(&program));
        let mut process = setting.prepare(file.as_ref().unwrap_or(&program), command);
        process.envs(self.host.bundled.get(name).map(|it| ("_HANDLER", it)));
        // What a function leaves in its temporary folder goes with its environment.
        let scratch = api.as_ref().map(|_| temporary_folder()).transpose()?;
        if !command.env.contains_key("TMPDIR") {
            let folder = scratch.as_ref().or(self.host.scratch.as_deref());
            process.envs(folder.map(|it| ("TMPDIR", it.path())));
        }
        if let Some(clock) = &clock {
            let preloaded = command.env.get("LD_PRELOAD").map(|it| setting.fill(it).into());
            let preloaded = preloaded.or(std::env::var_os("LD_PRELOAD"));
            clock.attach(process.as_std_mut(), &program, preloaded);
        }
        process.stdin(if *role == Role::Producer { Stdio::piped() } else { Stdio::null() });
        let (mut group, output, network) = enclosure.start(process)?;

        let number = self.launches.fetch_add(1, Ordering::Relaxed) + 1;
        let process_clock = ProcessClock::new(&self.monitor, clock, group.members());
        self.host.pacer.add(&process_clock);
        let input = group.take_input().map(|input| WakeOnIo::new(input, &process_clock));
        let session = Session::open(&self.monitor, number, caller, api, process_clock);
        let kill = self.host.closing.child_token();
        let (tell, exit) = oneshot::channel();
        let connections = Connections::new(&session, surroundings, own_ports, network);
        let supervision =
            supervisor::supervise(session.clone(), group, output, connections, kill.clone(), tell);
        let supervision = supervision.map(|()| drop(scratch));
        kernel.spawn(self.host.supervisors.track_future(supervision));
        Ok(Process { session, input, exit, _kill: kill.drop_guard() })
    }

    /// A virtual clock for one process of `program`, if it can have one.
    fn virtual_clock(
        &self,
        program: &Path,
        setting: &Setting<'_>,
    ) -> io::Result<Option<Arc<dlq_drill_clock::Clock>>> {
        let Monitor { kernel, actor, .. } = &*self.monitor;
        let skipping = kernel.control().skipping();
        if let Some(why) =
            *self.obstacle.get_or_init(|| command::clock_obstacle(kernel.spec(), program))
        {
            self.monitor.fall_back(why.into());
        }
        if skipping.has_real_clock(*actor) {
            return Ok(None);
        }
        let Surroundings { sandbox, routes, .. } = setting.addresses.surroundings;
        let ports = routes.played_ports(setting.addresses.own_ports);
        let clock = Clock::new(sandbox.folder(), calendar(0), &ports)?;
        let clock = Arc::new(clock);
        skipping.add(&clock);
        Ok(Some(clock))
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    /// Returns once any of its processes has called.
    pub async fn heard(&self) {
        self.monitor.heard.cancelled().await;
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
    pub fn idle(&self) -> impl Future<Output = Infallible> + use<> {
        let session = self.session.clone();
        async move {
            let kernel = &session.monitor.kernel;
            session
                .has_called
                .run_until_cancelled(kernel.clock().sleep(kernel.spec().patience.0))
                .await;
            let _waiting = session.waits.wait();
            std::future::pending().await
        }
    }

    /// Returns once it has made its first call, or has had the time that a start may take.
    pub fn started(&self) -> impl Future<Output = ()> + use<> {
        let session = self.session.clone();
        async move {
            let clock = session.monitor.kernel.clock();
            session.has_called.run_until_cancelled(clock.sleep(STARTUP)).await;
        }
    }

    /// Says that a producer has been given something to send, and so must now call.
    pub fn expect_call(&self) -> impl Fn() + use<> {
        let token = self.session.must_call.clone();
        move || token.cancel()
    }
}
