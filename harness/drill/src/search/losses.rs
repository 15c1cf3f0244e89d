//! The ordered cases by which the user's code could lose an event, each run and handed to a judge.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use dlq_drill_core::time::Millis;
use dlq_drill_sim::{Finished, interrupt};

use super::aim::Aim;
use super::cases::{Case, FOR_LONG, Goal, Lister, seen_in};
use super::plan::Plan;
use crate::batch::parallel;
use crate::{Drill, RunError};

pub(crate) struct LossSearch<'a> {
    /// Its scenario passes as it is.
    pub drill: &'a Drill,
    /// The long outage of each place.
    pub outage: Millis,
    /// Whether removals and test events get to the code.
    pub has_awkward_events: bool,
    pub depth: u32,
    pub jobs: NonZeroUsize,
}

/// One case that has been run.
pub(crate) struct Tried {
    /// How the last fault fails its call, or what is special about the events.
    pub label: &'static str,
    pub drill: Drill,
    pub run: Finished,
}

impl Tried {
    /// Runs `drill`, and lists its calls.
    pub fn new(
        label: &'static str,
        mut drill: Drill,
        written_faults: usize,
    ) -> Result<Self, RunError> {
        drill.lists_calls = Some(written_faults);
        Ok(Self { label, run: drill.play(None, |_| {})?, drill })
    }

    /// Whether its fault fails every try of a call for a while, so that no retry gets past it.
    pub fn is_lasting(&self) -> bool {
        ["down", "denied"].contains(&self.label)
    }

    pub fn is_long(&self) -> bool {
        self.label == FOR_LONG
    }
}

impl LossSearch<'_> {
    /// Runs the cases that follow from the `calm` run, in order, until `judge` breaks.
    pub fn run<B>(
        &self,
        calm: &Finished,
        mut judge: impl FnMut(Result<Tried, RunError>) -> ControlFlow<B>,
    ) -> Option<B> {
        let scenario = self.drill.scenario();
        let (aim, outline) = (
            Aim::new(&scenario.spec, true),
            scenario.outline(scenario.name(), scenario.path().map(Into::into)),
        );
        let goal =
            Goal::Losses { outage: self.outage, has_awkward_events: self.has_awkward_events };
        let mut lister = Lister { aim: &aim, outline: &outline, goal, cells: Default::default() };
        let mut parents = vec![(Case::calm(), seen_in(calm))];
        for _ in 0..self.depth {
            let cases = lister.children(&std::mem::take(&mut parents));
            let work = |case: Case| {
                let mut plan = Plan::new(&scenario.spec, &outline);
                plan.entries.extend(case.faults.clone());
                let varied = plan
                    .scenario(&outline)
                    .map_err(|error| RunError::Refused(error.first_message()));
                (
                    varied.and_then(|it| {
                        Tried::new(case.cell.1, self.drill.with(it), plan.written.len())
                    }),
                    case,
                )
            };
            let cases = cases.into_iter().take_while(|_| !interrupt::is_raised());
            let found = parallel::in_order(cases, self.jobs, work, |(tried, case)| {
                parents.extend(
                    tried
                        .iter()
                        .filter(|it| !it.is_long())
                        .map(|it| (case.clone(), seen_in(&it.run))),
                );
                judge(tried)
            });
            if found.is_some() {
                return found;
            }
        }
        None
    }
}
