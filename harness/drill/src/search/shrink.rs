//! From a plan that fails to the simplest one that fails in the same way.
//!
//! proptest's own shrinking halves each number by itself. It cannot round them, move several
//! faults together or thin the events, and those are what make a scenario readable.
//!
//! The method is greedy. It goes through the ways to simplify the plan, keeps any that still fails,
//! and starts again until a whole round changes nothing. A simpler plan must fail for the same
//! reason, and must pass without the added faults, or shrinking would drift to some other failure.

use std::collections::HashSet;
use std::ops::ControlFlow;

use dlq_drill_core::time::Millis;
use dlq_drill_sim::interrupt;

use super::plan::{Plan, Value};
use super::{Failure, Phase, Searcher};
use crate::batch::parallel;
use crate::{Outcome, RunError};

impl Searcher<'_> {
    /// Replaces `best` with each simpler failure as it is found, so that an error loses none.
    pub(super) fn shrink(
        &self,
        best: &mut Failure,
        show: &mut dyn FnMut(Phase),
    ) -> Result<(), RunError> {
        let original = best.outcome.clone();
        let longest = self.aim.spec.search.longest.0;
        let mut tried = HashSet::new();
        let mut position = 0;
        let mut has_shrunk = false;
        loop {
            let spec = &best.scenario.spec;
            show(Phase::Shrinking { faults: spec.faults.len(), events: spec.event_count() });
            let Some(plans) = simplifications(&best.plan, longest).into_iter().nth(position) else {
                if !std::mem::take(&mut has_shrunk) {
                    return Ok(());
                }
                position = 0;
                continue;
            };
            let fresh: Vec<Plan> =
                plans.into_iter().filter(|plan| !tried.contains(&key(plan))).collect();
            let work = |plan: Plan| (key(&plan), self.fails_like(&original, plan));
            let simpler =
                parallel::in_order(fresh.into_iter(), self.search.jobs, work, |(key, result)| {
                    tried.insert(key);
                    result.transpose().map_or(ControlFlow::Continue(()), ControlFlow::Break)
                });
            match simpler {
                Some(failure) => (*best, has_shrunk) = (failure?, true),
                None => position += 1,
            }
        }
    }

    /// The failure of `plan`, if it is `original`'s and still the doing of the added faults.
    fn fails_like(&self, original: &Outcome, plan: Plan) -> Result<Option<Failure>, RunError> {
        if interrupt::is_raised() {
            return Err(RunError::Interrupted);
        }
        let [Ok(scenario), Ok(bare)] =
            [&plan, &plan.without_added_faults()].map(|plan| plan.scenario(&self.outline))
        else {
            return Ok(None);
        };
        let failure = match self.trial(&plan, scenario, false) {
            // A length that was rounded up may be too long for a world in real time.
            Err(RunError::Refused(_)) => None,
            trial => trial?.failure,
        };
        let Some(failure) = failure else { return Ok(None) };
        let reason = |finding: &crate::Finding| (finding.measure, finding.cause);
        let findings = &failure.outcome.findings;
        let is_same =
            findings.iter().any(|new| Some(reason(new)) == original.findings.first().map(reason))
                && findings
                    .iter()
                    .all(|new| original.findings.iter().any(|old| old.measure == new.measure));
        // A full batch is only events, with no fault to take away.
        let needs_no_fault = original.detail.faults.len() == self.outline.faults.len();
        let is_kept = is_same
            && (needs_no_fault
                || self
                    .trial(&failure.plan.without_added_faults(), bare, false)?
                    .failure
                    .is_none());
        Ok(is_kept.then_some(failure))
    }
}

/// Identifies a plan, so that a later round does not run it again.
fn key(plan: &Plan) -> u64 {
    dlq_drill_core::random::derive(0, format!("{plan:?}"))
}

/// Each way to simplify `plan`, as its alternatives with the simplest first.
fn simplifications(plan: &Plan, longest: Millis) -> Vec<Vec<Plan>> {
    let edit = |change: &dyn Fn(&mut Plan)| {
        let mut plan = plan.clone();
        change(&mut plan);
        plan
    };
    let mut ways = Vec::new();
    ways.extend(
        (0..plan.entries.len()).rev().map(|at| vec![edit(&|plan| drop(plan.entries.remove(at)))]),
    );
    ways.extend(
        (0..plan.written.len()).map(|at| vec![edit(&|plan| drop(plan.written.remove(at)))]),
    );
    ways.push(earlier(plan));
    for (entry, fields) in plan.entries.iter().map(|entry| &entry.fields).enumerate() {
        for (index, field) in fields.iter().enumerate() {
            let without = field
                .is_optional
                .then(|| edit(&|plan| drop(plan.entries[entry].fields.remove(index))));
            let is_length = plan.entries[entry].is_fault() && ["for", "add"].contains(&&*field.key);
            let values = match field.value {
                Value::Quantity(quantity) => quantity.simpler(),
                Value::Fixed(_) => Vec::new(),
            };
            // A rounder count of events must not be a greater one.
            let most = match field.value {
                Value::Quantity(count)
                    if !plan.entries[entry].is_fault() && field.key == "count" =>
                {
                    count.value
                }
                _ if is_length => longest,
                _ => u64::MAX,
            };
            let values = values.into_iter().filter(|value| value.value <= most);
            let with = |value| {
                edit(&|plan| plan.entries[entry].fields[index].value = Value::Quantity(value))
            };
            ways.push(without.into_iter().chain(values.map(with)).collect());
        }
    }
    ways
}

/// All the added faults moved earlier together, so that those which need each other still meet.
fn earlier(plan: &Plan) -> Vec<Plan> {
    let faults = plan.entries.iter().filter(|entry| entry.is_fault());
    let mut starts: Vec<Millis> = faults
        .flat_map(|entry| &entry.fields)
        .filter_map(|field| match field.value {
            Value::Quantity(start) if field.key == "at" => Some(start.value),
            _ => None,
        })
        .collect();
    starts.sort_unstable_by_key(|start| std::cmp::Reverse(*start));
    let shifted = |by: Millis| {
        let mut plan = plan.clone();
        for entry in plan.entries.iter_mut().filter(|entry| entry.is_fault()) {
            entry.fields.retain_mut(|field| match &mut field.value {
                Value::Quantity(start) if field.key == "at" => {
                    start.value = start.value.saturating_sub(by);
                    start.value > 0
                }
                _ => true,
            });
        }
        plan
    };
    starts.into_iter().map(shifted).collect()
}
