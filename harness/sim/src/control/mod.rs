//! What keeps a run going, and what cuts it short.
//!
//! A run has no fixed length. It goes on while anything is [`Busy`], and stops at once on an
//! [`Abort`]. With real processes its clock also stays at wall speed while anything needs
//! [`RealTime`]. All of that is shared with the thread that watches the wall clock.

mod abort;
mod activity;
mod call_kinds;
mod frames;
pub mod interrupt;
mod output;
mod skipping;
mod traces;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use dlq_drill_core::pipeline::ActorId;
use dlq_drill_core::scenario::Lack;
use dlq_drill_core::secret::Secrets;
use dlq_drill_core::time::Millis;
use parking_lot::{Mutex, MutexGuard};
use tokio_util::sync::CancellationToken;

pub use abort::Abort;
pub(crate) use activity::{Activity, Busy};
pub(crate) use call_kinds::CallKinds;
pub use call_kinds::FirstCall;
pub(crate) use frames::is_own_frame;
pub use output::{Line, Output};
pub use skipping::Holder;
pub(crate) use skipping::{RealTime, Reason, Skipping};
pub use traces::TracedCall;
pub(crate) use traces::Traces;

const MOST_NOTES: usize = 20;

/// What a program did that its facts do not show, and that a verdict must allow for.
#[derive(Clone, Debug, PartialEq)]
pub enum Anomaly {
    /// Its `handler` has never loaded, for this reason.
    DidNotLoad(String),
    /// It saved an event at the first real try after a fast-forward of this length, and might have
    /// done so that much sooner.
    ActedLate(Millis),
    /// It changed its back-off at the first real try after a fast-forward, so its receives were
    /// miscounted.
    ChangedPace,
}

/// The controls of one run.
#[derive(Default)]
pub(crate) struct Control {
    activity: Arc<Activity>,
    skipping: Arc<Skipping>,
    output: Mutex<Output>,
    anomalies: Mutex<BTreeMap<ActorId, Anomaly>>,
    notes: Mutex<BTreeSet<String>>,
    guess: Mutex<Option<String>>,
    lacks: Mutex<Vec<Lack>>,
    pub traces: Traces,
    secrets: Arc<Secrets>,
    abort: Mutex<Option<Abort>>,
    aborted: CancellationToken,
    /// Only in a search.
    pub call_kinds: std::sync::OnceLock<Mutex<CallKinds>>,
}

impl Control {
    pub fn new(secrets: Secrets) -> Self {
        Self { secrets: Arc::new(secrets), ..Self::default() }
    }

    /// What must be hidden in any text that comes from the user's programs.
    pub fn secrets(&self) -> &Arc<Secrets> {
        &self.secrets
    }

    /// Keeps something that a reader of the verdict should know.
    pub fn note(&self, note: &str) {
        let mut notes = self.notes.lock();
        if notes.len() < MOST_NOTES {
            notes.insert(self.shown(note));
        }
    }

    /// Notes that the code was given a made-up value, for which it must not be blamed.
    pub fn note_guess(&self, note: &str) {
        self.note(note);
        *self.guess.lock() = Some(self.shown(note));
    }

    /// Notes that the code has named something which the scenario does not declare.
    pub fn note_lack(&self, lack: Lack) {
        let mut lacks = self.lacks.lock();
        if lacks.len() < MOST_NOTES && !lacks.contains(&lack) {
            lacks.push(lack);
        }
    }

    pub fn lacks(&self) -> Vec<Lack> {
        self.lacks.lock().clone()
    }

    fn shown(&self, note: &str) -> String {
        dlq_drill_core::text::printable(&self.secrets.hide(note)).to_string()
    }

    pub fn last_guess(&self) -> Option<String> {
        self.guess.lock().clone()
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().iter().cloned().collect()
    }

    pub fn activity(&self) -> &Arc<Activity> {
        &self.activity
    }

    pub fn skipping(&self) -> &Arc<Skipping> {
        &self.skipping
    }

    /// What the user's processes have printed.
    pub fn output(&self) -> MutexGuard<'_, Output> {
        self.output.lock()
    }

    pub fn anomalies(&self) -> MutexGuard<'_, BTreeMap<ActorId, Anomaly>> {
        self.anomalies.lock()
    }

    /// Ends the run. The first reason given is the one that stands.
    pub fn abort(&self, mut reason: Abort) {
        if let Abort::Broken(text) | Abort::Audit(text) = &mut reason {
            *text = self.secrets.hide(text).into();
        }
        self.abort.lock().get_or_insert(reason);
        self.aborted.cancel();
    }

    /// Ends the run, and overrides a time-out as the reason, since after one the figures would be
    /// trusted.
    pub fn abort_instead(&self, reason: Abort) {
        self.abort.lock().take_if(|earlier| *earlier == Abort::WallClock);
        self.abort(reason);
    }

    pub async fn aborted(&self) {
        self.aborted.cancelled().await;
    }

    pub fn abort_reason(&self) -> Option<Abort> {
        self.abort.lock().clone()
    }
}
