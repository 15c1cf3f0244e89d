//! What all the processes of one actor share: their output, and the signs that they cannot work.
//!
//! A program that never calls, or that crashes with no fault to explain it, would otherwise be
//! restarted until the time-out, or get a verdict that says nothing about its code.

use std::collections::BTreeMap;
use std::sync::Arc;

use dlq_drill_core::faults::Fault;
use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::scenario::Lack;
use dlq_drill_core::scenario::spec::Command;
use dlq_drill_core::time::{Millis, SECOND};
use dlq_drill_sandbox::Destination;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::{refusals, shell};
use crate::control::{Abort, Anomaly, Line, RealTime, Reason};
use crate::kernel::Kernel;

/// How long a program may take over its first call.
pub(super) const STARTUP: Millis = 30 * SECOND;
/// This many deaths in a row, with no fault to explain them and nothing delivered, end the drill.
const CRASH_LOOP: u32 = 5;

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
    /// By each host and port that the program failed to talk to, what to say if events go missing.
    /// None once it has sent a request there.
    hang_ups: Mutex<BTreeMap<String, Option<String>>>,
    broken_handshake: Mutex<Option<String>>,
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
            broken_handshake: Mutex::default(),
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
            control.anomalies().insert(self.actor, Anomaly::DidNotLoad(error));
        }
    }

    pub fn note_load(&self) {
        if self.failed_loads.lock().take().is_some() {
            self.kernel.control().anomalies().remove(&self.actor);
        }
    }

    /// Whether its `handler` has failed to load so often that it is not worth starting again.
    pub fn cannot_load(&self) -> bool {
        self.failed_loads.lock().is_some_and(|count| count >= CRASH_LOOP)
    }

    /// Ends the drill with `what` the process did.
    pub fn end_drill(&self, what: &str) {
        self.kernel.control().abort(Abort::Broken(format!("`{}` {what}", self.name())));
    }

    /// Ends it because the process has tried to reach `to`, which the scenario does not declare.
    pub fn refuse_connection(&self, to: &Destination) {
        self.kernel.control().note_lack(Lack::Host { name: to.name().into(), port: to.port() });
        self.end_drill(&refusals::connection(&self.kernel, to));
    }

    /// Ends it with its last lines, and with any variable that they say it lacks.
    pub fn give_up(&self, what: &str) {
        let advice = self.advice().map(|advice| format!("; {advice}"));
        let ending = self.kernel.control().output().ending(self.actor);
        self.end_drill(&format!("{what}{}. {ending}", advice.unwrap_or_default()));
    }

    /// What to change, if its output says that it lacks something which it would have outside the drill.
    fn advice(&self) -> Option<String> {
        let output = self.kernel.control().output();
        let is_about_a_port =
            |line: &Line| line.text.to_lowercase().contains("address already in use");
        let port = output.lines(self.actor).any(is_about_a_port).then(|| {
            "a port that it listens on is taken, by the drill (80, 443, a telemetry agent's or one in `hosts`) or by another replica, so give it port 0 or turn its server off".into()
        });
        port.or_else(|| shell::advice(self.command(), output.lines(self.actor)))
    }

    pub fn note_request(&self, to: &Destination) {
        self.hang_ups.lock().insert(to.to_string(), None);
    }

    /// It has connected to `to`, and left without a request. Node does that after a handshake if it
    /// does not trust the certificate.
    pub fn note_hang_up(&self, to: &Destination, is_secure: bool) {
        let distrust = || {
            format!(
                "{}, or it {}",
                refusals::distrust(to.name(), "it hung up"),
                refusals::not_http(to)
            )
        };
        let meaning = || Some(if is_secure { distrust() } else { refusals::not_http(to) });
        self.hang_ups.lock().entry(to.to_string()).or_insert_with(meaning);
    }

    /// It has left in the middle of a handshake, as Python's asyncio does if it does not trust the
    /// certificate.
    pub fn note_broken_handshake(&self, to: &Destination) {
        *self.broken_handshake.lock() = Some(refusals::distrust(to.name(), "it hung up"));
    }

    /// Once the run is over, ends it with no verdict if events are missing that the drill's own limits
    /// may have kept back.
    pub fn conclude(&self) {
        let (_, produced, delivered) = self.kernel.journal().progress();
        let hang_up = self.hang_ups.lock().values().flatten().next().cloned();
        let trouble = self.broken_handshake.lock().clone().or(hang_up);
        if let Some(trouble) = trouble.filter(|_| (delivered as usize) < produced) {
            self.give_up(&trouble);
        }
        match self.advice() {
            Some(_) if delivered == 0 => self.give_up("delivered nothing"),
            Some(advice) => {
                self.kernel.control().note(&format!("`{}` lacked something: {advice}", self.name()))
            }
            None => {}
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
            Fault::Poison(_) | Fault::Reshard(_) | Fault::Awkward(_) => fault.window().start <= now,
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
                "ended {CRASH_LOOP} times in a row ({status}), with no fault to explain it; fix the crash"
            ));
        }
    }
}
