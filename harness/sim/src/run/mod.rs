//! One run: a world is opened, the platform plays in it on a thread of its own, and the caller's
//! thread watches the wall clock.

mod serve;

use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use dlq_drill_core::ledger::{Account, Ledger};
use dlq_drill_core::pipeline::{ActorId, Pipeline};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::{EPOCH, Millis};
use dlq_drill_core::workload::Workload;

pub use serve::serve;

use crate::control::{Abort, Output, Reason, interrupt};
use crate::kernel::{Journal, Kernel, Tap};
use crate::platform::Platform;
use crate::subject::OwnCode;
use crate::subject::process::Host;
use crate::world::{Backend, Emulators, Remote};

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

pub struct Finished {
    pub pipeline: Arc<Pipeline>,
    pub account: Account,
    pub digest: u64,
    pub wall: Duration,
    /// Whether `max_time` came while copies were in play, so that more could have happened.
    pub is_cut_short: bool,
    /// Why the account is incomplete or in doubt.
    pub abort: Option<Abort>,
    /// Who kept time from skipping when the run was cut short.
    pub holder: Option<(Reason, ActorId)>,
    /// The time that the user's processes did not see, if there were any.
    pub skipped: Option<Duration>,
    pub output: Output,
}

/// When the play ended, and whether that was at `max_time` with copies in play.
#[derive(Default)]
struct End {
    at: Millis,
    is_cut_short: bool,
}

pub struct Run {
    pub spec: Arc<Spec>,
    pub site: Site,
    pub code: OwnCode,
    /// Where the user's processes start.
    pub workdir: PathBuf,
    pub may_skip: bool,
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
        let journal = Journal::new(Ledger::new(&self.spec, pipeline.clone()), tap);
        // Code that spins without awaiting never notices an abort, so its thread is left behind.
        let patience =
            Duration::from_secs(if matches!(self.site, Site::Embedded) { 2 } else { 60 });
        let (has_processes, (tell, told)) = (self.spec.has_processes(), mpsc::channel());
        let parts = (pipeline.clone(), journal.clone());
        let spawned = std::thread::Builder::new()
            .name("drill".into())
            .stack_size(16 << 20)
            .spawn(move || self.on_own_thread(parts.0, parts.1, &tell));

        let began = Instant::now();
        let (mut aborted_at, mut holder) = (None, None);
        let end = loop {
            match told.recv_timeout(WATCH_INTERVAL) {
                Ok(end) => break end,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    let cause = spawned
                        .as_ref()
                        .err()
                        .map_or("it panicked; please report this".into(), ToString::to_string);
                    journal.abort(Abort::Broken(format!(
                        "the drill's thread did not finish: {cause}"
                    )));
                    break End::default();
                }
            }
            if aborted_at.is_none() {
                holder = journal.skipping.holder();
            }
            if interrupt::is_raised() || began.elapsed() >= limit {
                journal.abort(if interrupt::is_raised() {
                    Abort::Interrupted
                } else {
                    Abort::WallClock
                });
                if aborted_at.get_or_insert_with(Instant::now).elapsed() > patience {
                    break End::default();
                }
            }
            let (time, produced, delivered) = journal.progress();
            let holder = holder.map(|(reason, actor)| {
                format!("`{}` holds the clock: {reason}", pipeline.actor(actor))
            });
            show(Progress { time, produced, delivered, holder });
        };
        let (ledger, digest) = journal.close().expect("a journal is closed once");
        let (account, output) = (ledger.close(end.at), std::mem::take(&mut *journal.output.lock()));
        let (abort, skipped) =
            (journal.abort_reason(), has_processes.then(|| journal.skipping.skipped()));
        Finished {
            pipeline: account.pipeline().clone(),
            account,
            digest,
            wall: began.elapsed(),
            is_cut_short: end.is_cut_short,
            abort,
            holder,
            skipped,
            output,
        }
    }

    /// Plays the scenario, and tells the time at which it ended.
    fn on_own_thread(
        self,
        pipeline: Arc<Pipeline>,
        journal: Arc<Journal>,
        tell: &mpsc::Sender<End>,
    ) {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        match self.site {
            Site::Embedded if !self.spec.has_processes() => {
                runtime.enable_time().start_paused(true)
            }
            _ => runtime.enable_all(),
        };
        match runtime.build() {
            Ok(runtime) => {
                let end = runtime.block_on(self.play_in_world(pipeline, &journal));
                // Before the runtime is dropped, which would wait for any blocking task of the user's.
                let _ = tell.send(end);
            }
            Err(error) => {
                journal.abort(Abort::Broken(format!("no runtime for the drill: {error}")))
            }
        }
    }

    async fn play_in_world(&self, pipeline: Arc<Pipeline>, journal: &Arc<Journal>) -> End {
        let workload = Arc::new(Workload::new(self.spec.clone()));
        let backend = match self.open(&pipeline).await {
            Ok(backend) => backend,
            Err(reason) => {
                journal.abort(reason);
                return End::default();
            }
        };
        let is_virtual = !backend.is_remote();
        let kernel = Kernel::open(
            workload,
            self.spec.clone(),
            pipeline,
            journal.clone(),
            backend,
            is_virtual,
        );
        journal.skipping.turn(is_virtual && self.may_skip && self.spec.has_processes());
        play(&kernel, &self.code, &Host::new(self.workdir.clone())).await
    }

    async fn open(&self, pipeline: &Pipeline) -> Result<Backend, Abort> {
        let emulators = match &self.site {
            Site::Embedded => return Ok(Backend::embedded(&self.spec, pipeline, EPOCH)),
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
        Ok(Backend::Remote(Box::new(remote)))
    }
}

/// Plays the scenario to its end.
async fn play(kernel: &Arc<Kernel>, code: &OwnCode, host: &Host) -> End {
    let platform = Platform::start(kernel, code, host);
    let is_idle = tokio::select! {
        biased;
        () = kernel.journal.aborted() => false,
        is_idle = come_to_rest(kernel) => is_idle,
    };
    let is_in_play = !kernel.journal.is_settled() || kernel.journal.activity.are_events_held();
    let end = End { at: kernel.now(), is_cut_short: !is_idle && is_in_play };
    platform.finish();
    kernel.close();
    kernel.journal.skipping.turn(false);
    host.close().await;
    kernel.clear_up().await;
    if !end.is_cut_short && kernel.journal.abort_reason().is_none() {
        kernel.journal.expire_parked();
    }
    end
}

/// Waits until nothing is outstanding. False if `max_time` comes first.
async fn come_to_rest(kernel: &Kernel) -> bool {
    let idle = || async {
        tokio::select! {
            biased;
            () = kernel.journal.activity.idle() => true,
            () = kernel.clock.sleep_until(kernel.spec.end_of_time()) => false,
        }
    };
    let workers = kernel.spec.relay.iter().filter(|relay| relay.worker.is_some());
    let mut workers = workers.map(|relay| kernel.pipeline.actor_id(&relay.name));
    let Some(worker) = workers.find(|actor| kernel.pipeline.own_code.contains(actor)) else {
        return idle().await;
    };
    if !idle().await {
        return false;
    }
    // The user's worker lives on, and may have a repeat of its own still to send.
    let running = kernel.journal.skipping.hold(worker, Reason::Running);
    kernel.clock.sleep(kernel.spec.patience.0).await;
    drop(running);
    idle().await
}

#[cfg(test)]
mod tests;
