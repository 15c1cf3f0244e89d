//! All that is known of a run once it is over.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use dlq_drill_core::facts::{Fact, Measure};
use dlq_drill_core::footprint::Review;
use dlq_drill_core::ledger::{Account, Books};
use dlq_drill_core::pipeline::{ActorId, Pipeline};
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::secret::Secrets;
use dlq_drill_core::time::Millis;
use dlq_drill_core::workload::Workload;

use crate::control::{Abort, Anomaly, Holder, Output};
use crate::kernel::Retrying;

pub struct Finished {
    pub pipeline: Arc<Pipeline>,
    pub workload: Arc<Workload>,
    pub account: Account,
    pub digest: u64,
    pub wall: Duration,
    /// Whether `max_time` came while copies were in play, so that more could have happened.
    pub is_cut_short: bool,
    /// Why the account is incomplete or in doubt.
    pub abort: Option<Abort>,
    /// Who kept time from skipping when the run was cut short.
    pub holder: Option<Holder>,
    /// The time that was skipped while the user's processes were idle, if there were any.
    pub skipped: Option<Duration>,
    /// The actors whose programs had no virtual clock, each with the reason.
    pub real_clocks: BTreeMap<ActorId, String>,
    pub anomalies: BTreeMap<ActorId, Anomaly>,
    pub retrying: Retrying,
    pub output: Output,
    /// What the programs did that a reader of the verdict should know.
    pub notes: Vec<String>,
    /// The note about the last parameter or secret that was made up for them.
    pub last_guess: Option<String>,
    /// What they named that the scenario does not declare.
    pub lacks: Vec<dlq_drill_core::scenario::Lack>,
    /// Empty unless a handler was probed.
    pub traced: Vec<crate::TracedCall>,
    /// What must be hidden in any text that is made from the facts.
    pub secrets: Arc<Secrets>,
    /// Empty unless they were asked for.
    pub calls: Vec<crate::FirstCall>,
    /// All that happened while it played. Empty unless it has code of the user's.
    pub facts: Vec<(Millis, Fact)>,
    /// What comparing it with a run that has no faults has shown. The caller fills this in.
    pub review: Review,
}

impl Finished {
    /// Makes the account anew from `facts`, which the caller has revised.
    pub fn count_again(&mut self, spec: &Spec) {
        let mut pipeline = spec.pipeline();
        pipeline.own_code = self.pipeline.own_code.clone();
        let mut books = Books::new(spec, &Arc::new(pipeline), &self.workload);
        self.facts.iter().for_each(|(at, fact)| books.fold(*at, fact.clone()));
        if !self.is_cut_short {
            books.parked_expiries().into_iter().for_each(|(at, fact)| books.fold(at, fact));
        }
        self.account = books.close(self.account.stopped_at);
    }

    /// Whether retries of the user's code were assumed with no witness.
    pub fn lacks_witnesses(&self) -> bool {
        self.retrying == Retrying::Quick
            && !self.pipeline.own_code.is_empty()
            && self.account.measures[&Measure::AssumedRetries] > 0.0
    }
}
