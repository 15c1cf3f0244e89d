//! One run: a world is opened, the platform plays in it on a thread of its own, and the caller's
//! thread watches the wall clock.

mod finished;
mod serve;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use dlq_drill_core::facts::Fact;
use dlq_drill_core::ledger::Books;
use dlq_drill_core::pipeline::{ActorId, Pipeline};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::secret::Secrets;
use dlq_drill_core::time::Millis;
use dlq_drill_core::workload::Workload;

pub use finished::Finished;
pub use serve::serve;

use crate::code::OwnCode;
use crate::code::process::{Bundles, Host, Servers};
use crate::control::{Abort, Control, Holder, Reason, interrupt};
use crate::kernel::{Journal, Kernel, Retrying, Setup, Tap};
use crate::platform::{Platform, sleepers};
use crate::remote::{Emulators, Remote};
use crate::services::Hosting;
use crate::services::sqs::Queues;

/// Two drills at once would each find the other's rows in a server of the user's, or empty it.
static OWN_SERVERS: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

const TIME_TO_LIST: Duration = Duration::from_secs(30);
const WATCH_INTERVAL: Duration = Duration::from_millis(100);

/// Where SQS and the bus are.
#[derive(Clone, Debug)]
pub enum Site {
    Embedded,
    /// The addresses of an SQS emulator and of a WireMock server.
    Containers([String; 2]),
    Endpoint(String),
}

/// How far a run has got.
#[derive(Clone, Debug)]
pub struct Progress {
    pub time: Millis,
    pub produced: usize,
    pub delivered: u32,
    /// Who keeps time from skipping, and why.
    pub holder: Option<String>,
}

/// When the play ended, and whether that was at `max_time` with copies in play.
#[derive(Default)]
struct End {
    at: Millis,
    is_cut_short: bool,
    /// How much of that time was skipped.
    skipped: Duration,
    facts: Vec<(Millis, Fact)>,
}

impl End {
    fn now(kernel: &Kernel, is_cut_short: bool) -> Self {
        let skipped = kernel.control().skipping().skipped();
        Self { at: kernel.now(), is_cut_short, skipped, facts: Vec::new() }
    }
}

/// What the drill's thread shares with the one that watches it.
struct Shared {
    pipeline: Arc<Pipeline>,
    workload: Arc<Workload>,
    control: Arc<Control>,
    journal: Arc<Journal>,
}

/// A scenario that is ready to be played.
pub struct Run {
    pub spec: Arc<Spec>,
    pub site: Site,
    pub code: OwnCode,
    /// Where the user's processes start.
    pub workdir: PathBuf,
    pub bundles: Arc<Bundles>,
    /// What must be hidden in anything that they print or send.
    pub secrets: Secrets,
    pub may_skip: bool,
    pub retrying: Retrying,
    /// Whether to list the kinds of call that are made.
    /// If so, how many of the faults are the scenario's own and not the search's.
    pub lists_calls: Option<usize>,
}

impl Run {
    pub fn watch(
        self,
        limit: Duration,
        tap: Option<Tap>,
        mut show: impl FnMut(Progress),
    ) -> Finished {
        let mut pipeline = self.spec.pipeline();
        let in_rust: Vec<ActorId> = self.code.names().map(|name| pipeline.actor_id(name)).collect();
        pipeline.own_code.extend(in_rust);
        let pipeline = Arc::new(pipeline);
        let control = Arc::new(Control::new(self.secrets.clone()));
        if let Some(written_faults) = self.lists_calls {
            control
                .call_kinds
                .get_or_init(|| crate::control::CallKinds::new(written_faults).into());
        }
        let workload = Arc::new(Workload::new(self.spec.clone()));
        let journal = Journal::new(Books::new(&self.spec, &pipeline, &workload), tap, &control);
        if !pipeline.own_code.is_empty() {
            journal.keep_facts();
        }
        let _turn = self.spec.uses_own_server().then(|| OWN_SERVERS.lock());
        // Code that spins without awaiting never notices an abort, so its thread is left behind.
        let is_alone = matches!(self.site, Site::Embedded) && !self.spec.uses_own_server();
        let patience = Duration::from_secs(if is_alone { 2 } else { 60 });
        let (has_processes, retrying) = (self.spec.has_processes(), self.retrying);
        let (tell, told) = mpsc::channel();
        let shared = Shared {
            pipeline: pipeline.clone(),
            workload: workload.clone(),
            control: control.clone(),
            journal: journal.clone(),
        };
        let spawned = std::thread::Builder::new()
            .name("drill".into())
            .stack_size(16 << 20)
            .spawn(move || self.on_own_thread(&shared, &tell));

        let began = Instant::now();
        let mut aborted_at = None;
        let mut holder = None;
        let end = loop {
            match told.recv_timeout(WATCH_INTERVAL) {
                Ok(end) => break end,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    let cause = spawned
                        .as_ref()
                        .err()
                        .map_or("it panicked; please report this".into(), ToString::to_string);
                    control.abort(Abort::Broken(format!(
                        "the drill's thread did not finish: {cause}"
                    )));
                    break End::default();
                }
            }
            if aborted_at.is_none() {
                holder = control.skipping().holder();
            }
            if interrupt::is_raised() || began.elapsed() >= limit {
                control.abort(if interrupt::is_raised() {
                    Abort::Interrupted
                } else {
                    Abort::WallClock
                });
                if aborted_at.get_or_insert_with(Instant::now).elapsed() > patience {
                    break End::default();
                }
            }
            let (time, produced, delivered) = journal.progress();
            let holder = holder.as_ref().map(|Holder { actor, why }| {
                format!("`{}` holds the clock: {why}", pipeline.actor(*actor))
            });
            show(Progress { time, produced, delivered, holder });
        };
        let (ledger, digest) = journal.close().expect("a journal is closed once");
        let account = ledger.close(end.at);
        let output = std::mem::take(&mut *control.output());
        let anomalies = control.anomalies().clone();
        Finished {
            pipeline: account.pipeline().clone(),
            workload,
            account,
            digest,
            wall: began.elapsed(),
            is_cut_short: end.is_cut_short,
            abort: control.abort_reason(),
            holder,
            skipped: has_processes.then_some(end.skipped),
            real_clocks: control.skipping().real_clocks(),
            anomalies,
            retrying,
            facts: end.facts,
            review: Default::default(),
            output,
            notes: control.notes(),
            last_guess: control.last_guess(),
            lacks: control.lacks(),
            traced: control.traces.take(),
            secrets: control.secrets().clone(),
            calls: control
                .call_kinds
                .get()
                .map(|call_kinds| call_kinds.lock().first_calls())
                .unwrap_or_default(),
        }
    }

    /// Plays the scenario, and tells the time at which it ended.
    fn on_own_thread(self, shared: &Shared, tell: &mpsc::Sender<End>) {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        match self.site {
            Site::Embedded if !self.spec.has_processes() && self.spec.uses_own_server() => {
                runtime.enable_all().start_paused(true)
            }
            Site::Embedded if !self.spec.has_processes() => {
                runtime.enable_time().start_paused(true)
            }
            _ => runtime.enable_all(),
        };
        match runtime.build() {
            Ok(runtime) => {
                let end = runtime.block_on(self.play_in_world(shared));
                // Before the runtime is dropped, which would wait for any blocking task of the user's.
                let _ = tell.send(end);
            }
            Err(error) => {
                shared.control.abort(Abort::Broken(format!("no runtime for the drill: {error}")))
            }
        }
    }

    async fn play_in_world(&self, Shared { pipeline, workload, control, journal }: &Shared) -> End {
        let servers = Servers { spec: &self.spec, pipeline, workload, folder: &self.workdir };
        let opening = async {
            let host = Host::new(self.workdir.clone(), &self.spec, pipeline, &self.bundles)?;
            unless_aborted(control, servers.prepare()).await?;
            Ok((host, self.open(pipeline).await?))
        };
        let (host, hosting) = match opening.await {
            Ok(opened) => opened,
            Err(reason) => {
                control.abort(reason);
                return End::default();
            }
        };
        let remote = hosting.remote().cloned();
        let is_virtual = remote.is_none() && (self.may_skip || !self.spec.has_processes());
        let kernel = Kernel::open(Setup {
            is_virtual,
            retrying: if is_virtual { self.retrying } else { Retrying::Every },
            spec: self.spec.clone(),
            pipeline: pipeline.clone(),
            workload: workload.clone(),
            hosting,
            control: control.clone(),
            journal: journal.clone(),
        });
        host.begin(&kernel, is_virtual && self.spec.has_processes());
        play(&kernel, &self.code, &host, remote.as_deref()).await
    }

    async fn open(&self, pipeline: &Pipeline) -> Result<Hosting, Abort> {
        let emulators = match &self.site {
            Site::Embedded => return Ok(Hosting::Embedded),
            Site::Containers([sqs, bus]) => Emulators::at(sqs, bus)?,
            Site::Endpoint(sqs) => Emulators::beside(sqs).await?,
        };
        let remote = Remote::new(emulators, &self.spec, pipeline);
        let queues: Vec<String> =
            self.spec.queues.keys().map(|name| pipeline.sqs_name(name)).collect();
        if let Err(reason) = remote.set_up(&queues).await {
            remote.tear_down().await;
            return Err(reason);
        }
        Ok(Hosting::Remote(Arc::new(remote)))
    }
}

/// Plays the scenario to its end.
async fn play(kernel: &Arc<Kernel>, code: &OwnCode, host: &Host, remote: Option<&Remote>) -> End {
    let platform = Platform::start(kernel, code, host);
    let rest = tokio::select! {
        biased;
        () = kernel.control().aborted() => None,
        rest = come_to_rest(kernel, &platform, host) => rest,
    };
    let is_in_play =
        !kernel.journal().is_settled() || kernel.control().activity().are_events_held();
    let mut end = rest.unwrap_or_else(|| End::now(kernel, is_in_play));
    platform.finish();
    kernel.close();
    kernel.control().skipping().end();
    host.close().await;
    let servers = Servers {
        spec: kernel.spec(),
        pipeline: kernel.pipeline(),
        workload: kernel.workload(),
        folder: host.folder(),
    };
    list_rows(kernel, &servers).await;
    host.conclude();
    if let Some(remote) = remote {
        clear_up(kernel, remote).await;
    }
    end.facts = kernel.journal().take_facts();
    if !end.is_cut_short && kernel.control().abort_reason().is_none() {
        kernel.journal().expire_parked();
    }
    end
}

/// Asks the user's servers what they hold. A run that is out of time must still ask, or all that it has
/// stored there would count as lost.
async fn list_rows(kernel: &Kernel, servers: &Servers<'_>) {
    let control = kernel.control();
    let listed = if control.abort_reason() == Some(Abort::WallClock) {
        let late = || {
            Abort::Broken(
                "the drill reached the wall-clock limit, and so did `list`; raise `--timeout`"
                    .into(),
            )
        };
        tokio::time::timeout(TIME_TO_LIST, servers.list()).await.unwrap_or_else(|_| Err(late()))
    } else {
        match unless_aborted(control, servers.list()).await {
            Err(Abort::WallClock) => return Box::pin(list_rows(kernel, servers)).await,
            listed => listed,
        }
    };
    match listed {
        Ok(facts) => kernel.journal().record_at_the_end(facts),
        Err(reason) => control.abort_instead(reason),
    }
}

/// Does `work`, unless the run is ended first.
async fn unless_aborted<T>(
    control: &Control,
    work: impl Future<Output = Result<T, Abort>>,
) -> Result<T, Abort> {
    tokio::select! {
        biased;
        () = control.aborted() => Err(control.abort_reason().unwrap_or(Abort::Interrupted)),
        result = work => result,
    }
}

/// Audits the emulators, and removes what the run has made in them.
async fn clear_up(kernel: &Kernel, remote: &Remote) {
    if kernel.control().abort_reason().is_none() {
        let mut changes = Vec::new();
        let audit = remote.audit(&mut changes).await;
        kernel.with(|queues: &mut Queues, cx| queues.record_unasked(changes, cx));
        audit.unwrap_or_else(|reason| kernel.control().abort(reason));
    }
    remote.tear_down().await;
}

/// Waits until nothing is outstanding. None if `max_time` comes first.
async fn come_to_rest(kernel: &Kernel, platform: &Platform, host: &Host) -> Option<End> {
    let end_of_time = || kernel.clock().sleep_until(kernel.spec().end_of_time());
    let idle = || async {
        tokio::select! {
            biased;
            () = kernel.control().activity().idle() => Some(End::now(kernel, false)),
            () = end_of_time() => None,
        }
    };
    let workers = kernel.spec().relay.iter().filter(|relay| relay.worker.is_some());
    let workers = workers.map(|relay| kernel.pipeline().actor_id(&relay.name));
    let workers: Vec<_> = workers.filter(|it| kernel.pipeline().own_code.contains(it)).collect();
    let Some(worker) = workers.first() else { return idle().await };
    loop {
        idle().await?;
        // The user's worker lives on, and may have a repeat of its own still to send.
        let running = kernel.control().skipping().keep_real_time(*worker, Reason::Running);
        kernel.clock().sleep(kernel.spec().patience.0).await;
        drop(running);
        let end = idle().await?;
        if !workers.iter().all(|worker| kernel.skips_sleep_of(*worker)) {
            return Some(end);
        }
        platform.finish();
        let resumed = kernel.hold_back_facts();
        tokio::select! {
            biased;
            () = resumed.cancelled() => {}
            () = sleepers::outlast(kernel, || host.waits()) => return Some(end),
            () = end_of_time() => return Some(end),
        }
    }
}

#[cfg(test)]
mod tests;
