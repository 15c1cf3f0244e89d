//! The value of one setting at which the verdict turns, by bisection.
//!
//! It answers questions like "how long an outage can this pipeline survive?". Both ends of a range
//! are run, and if their verdicts differ the gap is halved until it is within 1%. That assumes one
//! turn in the range; if there are several, it finds one of them.
//!
//! Spare cores run the values that may be needed next. Only those that a plain bisection would have
//! reached are used, so the answer is the same for any number of jobs.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::str::FromStr;

use crate::batch::parallel;
use crate::bisect::Range;
use crate::quantity::{Quantity, Unit};
use crate::{Drill, Outcome, RunError, ScenarioError, Verdict, outcome};
use dlq_drill_core::doubt::Doubt;

/// `PATH=LOW..HIGH`.
#[derive(Clone, Debug)]
pub(crate) struct Vary {
    /// The setting, as `--set` would name it.
    pub path: String,
    pub low: Quantity,
    pub high: Quantity,
}

/// Why the text of `--vary` is no range to bisect.
#[derive(Debug, thiserror::Error)]
pub(crate) enum VaryError {
    #[error("write it like faults.0.outage.for=1h..14d")]
    Malformed,
    #[error("`{0}` is not a value like 10, 30s, 1%, 64KiB or a rate from 1/d up")]
    NotAValue(String),
    #[error("a seed has no limit; try seeds with `run --seed`")]
    Seed,
    #[error("{low} is {} and {high} is {}; give both ends one unit", low.unit, high.unit)]
    MixedUnits { low: Quantity, high: Quantity },
    #[error("the two ends are the same; give a range")]
    SameEnds,
}

impl FromStr for Vary {
    type Err = VaryError;

    fn from_str(text: &str) -> Result<Self, VaryError> {
        let parts =
            text.split_once('=').and_then(|(path, range)| Some((path, range.split_once("..")?)));
        let (path, (first, second)) = parts.ok_or(VaryError::Malformed)?;
        let read =
            |text: &str| Quantity::parse(text).ok_or_else(|| VaryError::NotAValue(text.into()));
        let mut ends = [read(first)?, read(second)?];
        if path.trim() == "seed" {
            return Err(VaryError::Seed);
        }
        ends.sort_by_key(|end| end.value);
        let [mut low, high] = ends;
        if low == Unit::Count.of(0) {
            low.unit = high.unit;
        }
        if low.unit != high.unit {
            return Err(VaryError::MixedUnits { low, high });
        } else if low == high {
            return Err(VaryError::SameEnds);
        }
        Ok(Self { path: path.trim().into(), low, high })
    }
}

/// One value that was really run.
#[derive(Clone)]
pub(crate) struct Probe {
    pub value: Quantity,
    pub drill: Drill,
    pub outcome: Outcome,
    /// Whether it did not fail, and may have only because something was not tested or was cut short.
    /// A fault too small to touch an event does lose nothing.
    pub is_unproven: bool,
}

impl Probe {
    fn fails(&self) -> bool {
        self.outcome.verdict == Verdict::Fail
    }
}

/// The nearest values on either side of the turn. If both ends agree, there is only one.
pub(crate) struct Turn {
    pub passes: Option<Probe>,
    pub fails: Option<Probe>,
    /// One of the last two values that did not fail, and proved nothing either.
    pub doubtful: Option<Probe>,
    /// What ended the bisection early.
    pub error: Option<RunError>,
}

impl Vary {
    /// `base` with the setting at `value`, checked like any scenario.
    fn drill(&self, base: &Drill, value: Quantity) -> Result<Drill, ScenarioError> {
        Ok(base.with(base.scenario().vary(format!("{}={value}", self.path))?))
    }

    /// The drills of the two ends, which show whether the path and the unit fit the scenario.
    pub fn ends(&self, base: &Drill) -> Result<[(Quantity, Drill); 2], ScenarioError> {
        Ok([(self.low, self.drill(base, self.low)?), (self.high, self.drill(base, self.high)?)])
    }

    /// The next value to try between two, unless they are within 1% or the scenario takes none
    /// between them.
    fn between(&self, base: &Drill, range: Range) -> Option<(Quantity, Drill)> {
        range.middles().find_map(|value| Some((value, self.drill(base, value).ok()?)))
    }

    /// Narrows the range from its `ends`, telling `show` each range that is left.
    pub fn bisect(
        &self,
        base: &Drill,
        ends: [(Quantity, Drill); 2],
        jobs: NonZeroUsize,
        mut show: impl FnMut(Quantity, Quantity),
    ) -> Result<Turn, RunError> {
        show(self.low, self.high);
        let mut probes = self.probe(ends.into(), jobs);
        let mut end = |end: Quantity| probes.remove(&end.value).expect("both ends have been run");
        let mut low = end(self.low)?;
        let mut high = end(self.high)?;
        let has_turn = low.fails() != high.fails();
        let next = |range| Some(self.between(base, range).filter(|_| has_turn)?.0);
        let narrowed = Range { low: self.low, high: self.high }.narrow(next, |range, middle| {
            show(range.low, range.high);
            if !probes.contains_key(&middle.value) {
                probes = self.probe(self.ahead(base, range, jobs), jobs);
            }
            let probe = probes.remove(&middle.value).expect("the middle is the first to be run")?;
            let is_as_low = probe.fails() == low.fails();
            *if is_as_low { &mut low } else { &mut high } = probe;
            Ok(is_as_low)
        });
        let doubtful = [&high, &low]
            .into_iter()
            .find(|probe| probe.outcome.verdict == Verdict::Inconclusive)
            .cloned();
        let (passes, fails) = match (low.fails(), high.fails()) {
            (false, false) if high.outcome.verdict == Verdict::Pass => (Some(high), None),
            (false, false) => (Some(low), None),
            (true, true) => (None, Some(low)),
            (false, true) => (Some(low), Some(high)),
            (true, false) => (Some(high), Some(low)),
        };
        Ok(Turn { passes, fails, doubtful, error: narrowed.err() })
    }

    /// The next value, and for spare cores those that may follow it.
    fn ahead(&self, base: &Drill, range: Range, jobs: NonZeroUsize) -> Vec<(Quantity, Drill)> {
        let mut ranges = VecDeque::from([range]);
        let mut drills = Vec::new();
        while let Some(range) = ranges.pop_front().filter(|_| drills.len() < jobs.get()) {
            if let Some((middle, drill)) = self.between(base, range) {
                ranges.extend([Range { high: middle, ..range }, Range { low: middle, ..range }]);
                drills.push((middle, drill));
            }
        }
        drills
    }

    /// Runs `drills` at once, and gives each result by its value.
    fn probe(
        &self,
        drills: Vec<(Quantity, Drill)>,
        jobs: NonZeroUsize,
    ) -> BTreeMap<u64, Result<Probe, RunError>> {
        let run = |value, drill: Drill| match drill.watch(None, |_| {})? {
            _ if dlq_drill_sim::interrupt::is_raised() => Err(RunError::Interrupted),
            // Only a fail counts as failing, but a run that was cut short must not count as passing.
            (outcome, run) if run.abort.is_some() => Err(RunError::Broken(format!(
                "there is no verdict with {} at {value}. {}",
                self.path, outcome.summary
            ))),
            (outcome, run) => {
                let spec = &drill.scenario().spec;
                let is_meant = |doubt: &Doubt| {
                    doubt
                        .idle_fault
                        .is_some_and(|fault| self.path.starts_with(&format!("faults.{fault}.")))
                };
                let is_unproven = outcome.verdict == Verdict::Inconclusive
                    && (!outcome::doubts(spec, &run).iter().all(is_meant)
                        || outcome::hidden_harm(spec, &run).is_some());
                Ok(Probe { value, drill, outcome, is_unproven })
            }
        };
        let mut probes = BTreeMap::new();
        let work = |(value, drill): (Quantity, Drill)| (value.value, run(value, drill));
        parallel::in_order(drills.into_iter(), jobs, work, |(value, probe)| {
            probes.insert(value, probe);
            ControlFlow::<()>::Continue(())
        });
        probes
    }
}
