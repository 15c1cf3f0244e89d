//! The runs of a search, up to the first that fails: the ordered cases, and then random schedules.
//!
//! All runs are numbered in that order, and a shard takes every Nth. The cases of one depth follow from
//! the runs of the one before, so every shard makes those too, and counts only its own.

use std::ops::ControlFlow;

use dlq_drill_sim::{Finished, interrupt};

use super::cases::{Case, Goal, Lister, Seen, seen_in};
use super::coverage::Depth;
use super::plan::{EventsOrFault, Plan};
use super::{Coverage, Failure, Phase, Searcher, Trial, generate};
use crate::RunError;
use crate::batch::parallel;

/// How deep the ordered part goes unless it is told.
const USUAL_DEPTH: u32 = 2;

pub(super) struct Explored {
    pub coverage: Coverage,
    /// With the number of its run.
    pub found: Option<(u64, Failure)>,
    pub error: Option<RunError>,
}

impl Explored {
    fn is_over(&self) -> bool {
        self.found.is_some() || self.error.is_some() || interrupt::is_raised()
    }

    /// Takes in the run with this `number`, counting it if it `is_own`. Gives the calls that it made.
    fn take(
        &mut self,
        number: u64,
        is_own: bool,
        trial: Result<Trial, RunError>,
    ) -> ControlFlow<(), Vec<Seen>> {
        match trial {
            Ok(Trial { coverage, failure, calls, .. }) => {
                self.coverage.add(if is_own { coverage } else { Coverage::default() });
                self.found = failure.map(|failure| (number, failure));
                if self.found.is_some() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(calls)
                }
            }
            // A later run may have failed before the interrupt came.
            Err(RunError::Interrupted) => ControlFlow::Continue(Vec::new()),
            Err(reason) => {
                self.error = Some(reason);
                ControlFlow::Break(())
            }
        }
    }
}

impl Searcher<'_> {
    /// `baseline` is the run with no fault added.
    pub(super) fn explore(&self, baseline: Finished, show: &mut dyn FnMut(Phase)) -> Explored {
        let search = self.search;
        let coverage = Coverage::new(&self.aim.kinds, self.aim.spec, &baseline);
        let mut explored = Explored { coverage, found: None, error: None };
        let deepest = search.depth.unwrap_or(USUAL_DEPTH).min(self.aim.spec.search.max_faults);
        let mut lister = Lister {
            aim: &self.aim,
            outline: &self.outline,
            goal: Goal::AnyBound,
            cells: Default::default(),
        };
        let mut parents = vec![(Case::calm(), seen_in(&baseline))];
        drop(baseline);
        let mut listed = 0;
        for depth in 1..=deepest {
            let cases = lister.children(&parents);
            let first = listed + 1;
            listed += cases.len() as u64;
            // The next depth is listed only if all of this one is run.
            let has_next = depth < deepest && listed <= search.most_runs();
            parents = self.run_cases(cases, first, has_next, &mut explored, show);
            if explored.is_over() || !has_next {
                break;
            }
        }
        if search.depth.is_none() && !explored.is_over() {
            let numbers =
                search.shard.items(search.most_runs()).skip_while(|number| *number <= listed);
            let work = |number: u64| {
                (number, self.attempt(number, generate::faults(&self.aim, number - listed), false))
            };
            parallel::in_order(
                numbers.take_while(|_| !interrupt::is_raised()),
                search.jobs,
                work,
                |(number, trial)| {
                    explored.take(number, true, trial)?;
                    show(Phase::Searching {
                        runs: explored.coverage.runs,
                        of: search.most_runs().div_ceil(search.shard.count),
                    });
                    ControlFlow::Continue(())
                },
            );
        }
        explored
    }

    /// Runs one depth, whose cases are numbered from `first`. If it `has_next`, gives each with its calls.
    fn run_cases(
        &self,
        cases: Vec<Case>,
        first: u64,
        has_next: bool,
        explored: &mut Explored,
        show: &mut dyn FnMut(Phase),
    ) -> Vec<(Case, Vec<Seen>)> {
        let search = self.search;
        let cells: Vec<_> = cases.iter().map(|case| &case.cell).collect();
        let list = format!("{:016x}", dlq_drill_core::random::derive(0, cells));
        let mut depth = Depth { cases: cases.len() as u64, finished: 0, list };
        let numbered = (first..=search.most_runs())
            .zip(cases)
            .filter(|(number, _)| has_next || search.shard.has(*number));
        let mut parents = Vec::new();
        let work = |(number, case): (u64, Case)| {
            (number, self.attempt(number, case.faults.clone(), has_next), case)
        };
        parallel::in_order(
            numbered.take_while(|_| !interrupt::is_raised()),
            search.jobs,
            work,
            |(number, trial, case)| {
                let is_own = search.shard.has(number);
                if let Some(trial) = trial.as_ref().ok().filter(|_| is_own) {
                    depth.finished += u64::from(trial.coverage.unfinished == 0);
                    let row = explored.coverage.calls.entry(case.cell.0.clone()).or_default();
                    *row.entry(case.cell.1.into()).or_default() += u64::from(trial.has_hit);
                }
                let calls = explored.take(number, is_own, trial)?;
                show(Phase::Searching {
                    runs: explored.coverage.runs,
                    of: (if search.depth.is_some() { first - 1 + depth.cases } else { u64::MAX })
                        .min(search.most_runs())
                        .div_ceil(search.shard.count),
                });
                parents.extend(has_next.then_some((case, calls)));
                ControlFlow::Continue(())
            },
        );
        explored.coverage.depths.push(depth);
        parents
    }

    /// The run with this `number`, which adds `faults`.
    fn attempt(
        &self,
        number: u64,
        faults: Vec<EventsOrFault>,
        lists_calls: bool,
    ) -> Result<Trial, RunError> {
        let mut plan = Plan::new(self.aim.spec, &self.outline);
        plan.entries.extend(faults);
        let scenario = plan.scenario(&self.outline).map_err(|error| {
            RunError::Refused(format!(
                "the faults of run {number} do not fit this scenario\n{error}"
            ))
        })?;
        let mut trial = self.trial(&plan, scenario, lists_calls)?;
        if trial.coverage.unfinished > 0 {
            trial.coverage.first_unfinished = Some((number, plan.fault_lines()));
        }
        Ok(trial)
    }
}
