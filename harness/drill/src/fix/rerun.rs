//! Running a scenario again with changes, and holding the result against the first.

use std::time::{Duration, Instant};

use dlq_drill_core::doubt::Reason;
use dlq_drill_core::faults::Fault;
use dlq_drill_core::pipeline::Call;
use dlq_drill_core::scenario::Scenario;
use dlq_drill_core::time::{HOUR, Millis};
use dlq_drill_core::units::{Share, Span};

use crate::outcome::{Change, settings, with_settings};
use crate::{Check, Drill, Measure, Outcome, RunError};

/// How long a fault with no end fails outright. For ever, any design would lose all.
const ENDLESS: Millis = HOUR;

/// About a second of a drill's work. A build with no optimisation is given time for as much.
pub(super) const BRIEF_WORK: Duration =
    Duration::from_secs(if cfg!(debug_assertions) { 10 } else { 1 });

/// Those of `changes` that are not so already.
pub(super) fn needed(scenario: &Scenario, changes: &[Change]) -> Vec<Change> {
    let is_so = |change: &Change| {
        with_settings(scenario, &[change.setting()])
            .is_some_and(|changed| changed.is_same_as(scenario))
    };
    changes.iter().filter(|change| changes.len() == 1 || !is_so(change)).cloned().collect()
}

/// How far a measure is outside its bound.
pub(super) fn excess(check: &Check) -> f64 {
    match (check.held, check.actual) {
        (Some(false), Some(actual)) => {
            check.max.map_or(0.0, |max| actual - max).max(check.min.map_or(0.0, |min| min - actual))
        }
        (Some(false), None) => f64::INFINITY,
        _ => 0.0,
    }
}

/// The events that no longer exist.
pub(super) fn gone(outcome: &Outcome) -> f64 {
    [Measure::Lost, Measure::AgedOut].into_iter().filter_map(|fate| outcome.measure(fate)).sum()
}

/// Why no more can be tried.
pub(super) enum Halt {
    OutOfTime,
    Error(RunError),
}

/// What one rerun gave.
#[derive(Clone)]
pub(super) struct Rerun {
    pub outcome: Outcome,
    /// Why it may have done harm that its outcome does not count.
    pub hidden_harm: Option<String>,
    pub is_cut_short: bool,
    lacks_witnesses: bool,
}

/// Reruns of one drill, within a limit on wall time.
pub(super) struct Reruns<'a> {
    drill: &'a Drill,
    began: Instant,
    time: Duration,
    pub count: u32,
    /// The most that one run may take. A change can set off a storm of retries, and is then no fix.
    pub longest_run: Duration,
    /// How many events the drill itself loses if its faulty calls fail outright.
    gone_outright: Option<f64>,
}

impl<'a> Reruns<'a> {
    pub fn new(drill: &'a Drill, time: Duration) -> Self {
        Self {
            drill,
            began: Instant::now(),
            time,
            count: 0,
            longest_run: time,
            gone_outright: None,
        }
    }

    pub fn time_left(&self) -> Duration {
        self.time.saturating_sub(self.began.elapsed())
    }

    /// The drill with `settings`. None if they are invalid.
    pub fn run(&mut self, settings: &[String]) -> Result<Option<Rerun>, Halt> {
        self.run_as(self.drill.clone(), settings, 0, self.time)
    }

    /// The same with no witnesses, and with the seed that many further on. It is for choosing among
    /// changes: what is reported must be [confirmed](Reruns::confirm).
    pub fn glance(&mut self, settings: &[String], later_seed: u64) -> Result<Option<Rerun>, Halt> {
        self.run_as(self.drill.clone().hurried(), settings, later_seed, self.longest_run)
    }

    /// What the drill itself gives with the `settings` that were `glanced` at.
    pub fn confirm(&mut self, settings: &[String], glanced: Rerun) -> Result<Option<Rerun>, Halt> {
        if glanced.lacks_witnesses { self.run(settings) } else { Ok(Some(glanced)) }
    }

    fn run_as(
        &mut self,
        drill: Drill,
        settings: &[String],
        later_seed: u64,
        longest: Duration,
    ) -> Result<Option<Rerun>, Halt> {
        let Some(scenario) = with_settings(self.drill.scenario(), settings) else {
            return Ok(None);
        };
        let time_left =
            Some(self.time_left()).filter(|left| !left.is_zero()).ok_or(Halt::OutOfTime)?;
        let seed = scenario.spec.seed.wrapping_add(later_seed);
        let spec = scenario.spec.clone();
        self.count += 1;
        match drill.with(scenario).seed(seed).timeout(time_left.min(longest)).watch(None, |_| {}) {
            // Its control is what had no time.
            Ok((_, run))
                if self.time_left().is_zero()
                    && run.review.doubts.iter().any(|it| it.reason == Reason::NoControl) =>
            {
                Err(Halt::OutOfTime)
            }
            Ok((outcome, run)) if run.abort.is_none() => Ok(Some(Rerun {
                outcome,
                hidden_harm: crate::outcome::hidden_harm(&spec, &run),
                is_cut_short: run.is_cut_short,
                lacks_witnesses: run.lacks_witnesses(),
            })),
            Ok(_) if self.time_left().is_zero() => Err(Halt::OutOfTime),
            Err(error) if self.count == 1 || matches!(error, RunError::Interrupted) => {
                Err(Halt::Error(error))
            }
            // The user's code could not cope with the change.
            _ => Ok(None),
        }
    }

    /// Whether `changes` lose more than the drill does when the calls that its faults hit fail outright.
    /// A fix that only suits how mild a fault happens to be is no fix.
    pub fn loses_more_outright(&mut self, changes: &[Change]) -> Result<bool, Halt> {
        let faults = self.drill.scenario().spec.faults.iter().enumerate();
        let outright: Vec<_> = faults
            .filter_map(|(index, fault)| Some(format!("faults.{index}={}", as_outage(fault)?)))
            .collect();
        if outright.is_empty() {
            return Ok(false);
        }
        let after = self
            .glance(&[settings(changes), outright.clone()].concat(), 0)?
            .map_or(0.0, |rerun| gone(&rerun.outcome));
        if after > 0.0 && self.gone_outright.is_none() {
            self.gone_outright = self.glance(&outright, 0)?.map(|rerun| gone(&rerun.outcome));
        }
        Ok(self.gone_outright.is_some_and(|before| after > before))
    }
}

/// An outage of the calls that `fault` hits, unless it hits none or is that already.
fn as_outage(fault: &Fault) -> Option<String> {
    let scope = fault.scope().filter(|_| !matches!(fault, Fault::Redelivery(_)))?;
    if matches!(fault, Fault::Outage(_)) && scope.share == Share::percent(100) {
        return None;
    }
    let window = fault.window();
    let name = |call: &Call| match call {
        Call::Send => "send",
        Call::Receive => "receive",
        Call::Delete => "delete",
        Call::ChangeVisibility => "change_visibility",
    };
    let keys = [
        Some(format!("target: {}, at: {}", scope.target, Span(window.start))),
        Some(format!("for: {}", Span(window.end.map_or(ENDLESS, |end| end - window.start)))),
        scope.times.map(|times| format!("times: {times}")),
        (scope.skip > 0).then(|| format!("skip: {}", scope.skip)),
        scope.calls.map(|calls| {
            format!("calls: [{}]", calls.iter().map(name).collect::<Vec<_>>().join(", "))
        }),
        scope.by.map(|by| {
            format!("by: [{}]", by.iter().map(|name| &**name).collect::<Vec<_>>().join(", "))
        }),
    ];
    Some(format!(
        "{{ outage: {{ {} }} }}",
        keys.into_iter().flatten().collect::<Vec<_>>().join(", ")
    ))
}
