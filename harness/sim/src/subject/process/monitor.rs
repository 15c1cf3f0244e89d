//! What all the processes of one actor share: their output, and the signs that they cannot work.
//!
//! A program that never calls, or that crashes with no fault to explain it, would otherwise be
//! restarted until the time-out, or get a verdict that says nothing about its code.

use std::collections::BTreeMap;
use std::sync::Arc;

use dlq_drill_core::faults::Fault;
use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::scenario::spec::Command;
use dlq_drill_core::time::{Millis, SECOND};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{refusals, shell};
use crate::control::{Abort, RealTime, Reason, Trouble};
use crate::kernel::Kernel;

/// How long a program may take over its first call.
pub(super) const STARTUP: Millis = 30 * SECOND;
/// This many deaths in a row, with no fault to explain them and nothing delivered, end the drill.
const CRASH_LOOP: u32 = 5;
/// More than a client opens at once to fill a pool.
const MOST_HANG_UPS: u32 = 50;

/// The part that a program plays.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Function,
    Worker,
    Job,
    Producer,
}

/// Deaths in a row that nothing explains.
#[derive(Default)]
struct Deaths {
    count: u32,
    /// How many events had been delivered when they began.
    delivered: u32,
}

pub(super) struct Monitor {
    pub kernel: Arc<Kernel>,
    pub actor: ActorId,
    pub role: Role,
    /// Cancelled once any of its processes has called.
    pub heard: CancellationToken,
    deaths: Mutex<Deaths>,
    /// How often its `handler` has failed to load with no call made; none once it has loaded.
    failed_loads: Mutex<Option<u32>>,
    /// For each host, how often it has begun TLS and sent no request; none once it has sent one.
    hang_ups: Mutex<BTreeMap<String, Option<u32>>>,
}

impl Monitor {
    pub fn new(kernel: &Arc<Kernel>, name: &str, role: Role) -> Arc<Self> {
        Arc::new(Self {
            kernel: kernel.clone(),
            actor: kernel.pipeline().actor_id(name),
            role,
            heard: CancellationToken::new(),
            deaths: Mutex::default(),
            failed_loads: Mutex::new(Some(0)),
            hang_ups: Mutex::default(),
        })
    }

    pub fn name(&self) -> &str {
        self.kernel.pipeline().actor(self.actor)
    }

    pub fn command(&self) -> Command<'_> {
        let mut commands = self.kernel.spec().commands();
        commands.find(|(name, _)| *name == self.name()).expect("it has a `run`").1
    }

    /// Whether it runs on one of the drill's own Lambda runtimes.
    pub fn has_handler(&self) -> bool {
        self.command().handler.is_some()
    }

    /// Keeps time from skipping, on this actor's behalf.
    pub fn keep_real_time(&self, reason: Reason) -> RealTime {
        self.kernel.control().skipping().keep_real_time(self.actor, reason)
    }

    /// From now on, its programs go by the real clock's rules.
    pub fn fall_back(&self, why: String) {
        self.kernel.control().skipping().fall_back(self.actor, why);
    }

    /// Its `handler` has failed to load. If it `has_called`, a fault may be the reason.
    pub fn note_failed_load(&self, error: String, has_called: bool) {
        self.heard.cancel();
        if let Some(count) = &mut *self.failed_loads.lock() {
            *count = if has_called { 0 } else { *count + 1 };
            let control = self.kernel.control();
            let error = control.secrets().hide(&error).into();
            control.troubles().insert(self.actor, Trouble::DidNotLoad(error));
        }
    }

    pub fn note_load(&self) {
        if self.failed_loads.lock().take().is_some() {
            self.kernel.control().troubles().remove(&self.actor);
        }
    }

    /// Whether to start its `handler` again would only cost time.
    pub fn cannot_load(&self) -> bool {
        self.failed_loads.lock().is_some_and(|count| count >= CRASH_LOOP)
    }

    /// Ends the drill with `what` the process did.
    pub fn end_drill(&self, what: &str) {
        self.kernel.control().abort(Abort::Broken(format!("`{}` {what}", self.name())));
    }

    /// The same, with its last lines, and with any variable that they say it lacks.
    pub fn give_up(&self, what: &str) {
        let advice = self.variables_to_add().map(|advice| format!("; {advice}"));
        let ending = self.kernel.control().output().ending(self.actor);
        self.end_drill(&format!("{what}{}. {ending}", advice.unwrap_or_default()));
    }

    fn variables_to_add(&self) -> Option<String> {
        shell::advice(self.command(), self.kernel.control().output().lines(self.actor))
    }

    /// It has sent `host` a request over TLS.
    pub fn note_trust(&self, host: &str) {
        self.hang_ups.lock().insert(host.into(), None);
    }

    /// It has begun TLS with `host`, and left with no request. That is how Node shows distrust.
    pub fn note_hang_up(&self, host: &str) {
        let mut hang_ups = self.hang_ups.lock();
        if let Some(count) = hang_ups.entry(host.into()).or_insert(Some(0)) {
            *count += 1;
            if *count >= MOST_HANG_UPS {
                self.give_up(&refusals::distrust(host, "it hung up each time"));
            }
        }
    }

    /// Once the run is over, ends it with no verdict if the program never had what it needs.
    pub fn conclude(&self) {
        if let Some((host, _)) = self.hang_ups.lock().iter().find(|(_, count)| count.is_some()) {
            self.give_up(&refusals::distrust(host, "it hung up each time"));
        }
        let Some(advice) = self.variables_to_add() else { return };
        match self.kernel.journal().progress() {
            (_, _, 0) => self.give_up("lacked a variable, and nothing was delivered"),
            _ => self
                .kernel
                .control()
                .note(&format!("`{}` lacked a variable: {advice}", self.name())),
        }
    }

    /// Takes note of a process that ended unasked, and ends the drill if there is no point in more.
    pub fn note_exit(&self, status: &str, is_success: bool) {
        if !self.heard.is_cancelled() {
            return self.give_up(&format!(
                "ended ({status}) without one call to the drill; check its `run` and `env`"
            ));
        }
        let now = self.kernel.now();
        let (_, _, delivered) = self.kernel.journal().progress();
        let explains = |fault: &Fault| match fault {
            Fault::Poison(_) => fault.window().start <= now,
            _ => fault.hits_calls() && fault.window().contains(now),
        };
        let is_normal = is_success && matches!(self.role, Role::Job | Role::Producer);
        let mut deaths = self.deaths.lock();
        if is_normal
            || deaths.delivered != delivered
            || self.kernel.spec().faults.iter().any(explains)
        {
            *deaths = Deaths { count: 0, delivered };
            return;
        }
        deaths.count += 1;
        if deaths.count >= CRASH_LOOP {
            self.give_up(&format!(
                "ended {CRASH_LOOP} times in a row ({status}), with no fault to explain it; mend the crash"
            ));
        }
    }
}
