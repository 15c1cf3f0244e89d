//! For each broken bound, its causes, each with one event's story.
//!
//! The ledger has already put each loss, repeat or delay down to a [`Cause`], and kept one event as
//! an example. This module picks out the causes of the bounds that broke, and adds to each the
//! example's story, what its process printed and a remedy. A broken bound always gets a finding:
//! where the ledger knows no cause, the cause is only that the value is above or below it.

use dlq_drill_core::ledger::Evidence;
use dlq_drill_core::scenario::spec::Spec;
use dlq_drill_core::time::seconds;
use dlq_drill_sim::{Abort, Finished};

use super::case::Case;
use super::remedy::Remedy;
use super::{Check, Finding, Moment};
use crate::{Cause, Measure};

/// The findings of `run`, the gravest first.
pub(super) fn of(spec: &Spec, run: &Finished, checks: &[Check]) -> Vec<Finding> {
    let mut broken: Vec<&Check> = checks.iter().filter(|check| check.held == Some(false)).collect();
    // In a run that was cut short, much is only unfinished; after a failed audit, nothing is known.
    let cannot_be_undone =
        [Measure::Lost, Measure::AgedOut, Measure::Duplicates, Measure::Unexpected];
    broken.retain(|check| match run.abort {
        None => true,
        Some(Abort::WallClock) => cannot_be_undone.contains(&check.measure),
        Some(_) => false,
    });
    // What is gone matters most, and often explains the rest.
    let first = [Measure::Lost, Measure::AgedOut, Measure::Stuck];
    broken.sort_by_key(|check| {
        first.iter().position(|measure| *measure == check.measure).unwrap_or(first.len())
    });
    broken
        .into_iter()
        .flat_map(|check| {
            causes(run, check).into_iter().map(move |cause| finding(spec, run, check, cause))
        })
        .collect()
}

/// The commonest first.
fn causes(run: &Finished, check: &Check) -> Vec<(Cause, Evidence)> {
    let account = &run.account;
    let shortfall = check
        .min
        .zip(check.actual)
        .map(|(min, actual)| min - actual)
        .filter(|shortfall| *shortfall > 0.0);
    // The ledger's evidence is of a measure at its worst, and for these two that is its lowest.
    let is_lower_worse = matches!(check.measure, Measure::Headroom | Measure::AlarmLead);
    let mut causes: Vec<_> =
        account.tally.of(check.measure).filter(|_| shortfall.is_some() == is_lower_worse).collect();
    causes.sort_by_key(|(_, evidence)| std::cmp::Reverse(evidence.count));
    if causes.is_empty() {
        let undelivered = Measure::FATES
            .into_iter()
            .flat_map(|fate| account.tally.of(fate))
            .find_map(|(_, evidence)| evidence.event);
        let event = undelivered
            .filter(|_| check.measure == Measure::Delivered)
            .or_else(|| account.most_eventful());
        let excess = check.actual.zip(check.max).map_or(1.0, |(actual, max)| actual - max);
        let count =
            if check.measure.is_duration() { 1 } else { shortfall.unwrap_or(excess).ceil() as u64 };
        let cause = if shortfall.is_some() { Cause::BelowBound } else { Cause::AboveBound };
        causes.push((cause, Evidence { count, event, place: None, actor: None }));
    }
    causes
}

fn finding(
    spec: &Spec,
    run: &Finished,
    check: &Check,
    (cause, evidence): (Cause, Evidence),
) -> Finding {
    let clues = evidence.event.map(|event| run.account.clues(event)).unwrap_or_default();
    let case = Case {
        spec,
        pipeline: &run.pipeline,
        dropped_attribute: run.account.tally.dropped_attribute.as_deref(),
        measure: check.measure,
        place: evidence.place.map(|place| &*run.pipeline.place(place).name),
        actor: evidence.actor.map(|actor| run.pipeline.actor(actor)),
        flaw: run.account.tally.flaws.get(&cause),
        clues,
    };
    let Remedy { fix, yaml } = case.remedy(cause);
    let story = evidence.event.into_iter().flat_map(|event| run.account.story(event));
    let story = story.map(|(at, what)| Moment { at_s: seconds(at), what }).collect();
    Finding {
        measure: check.measure,
        cause,
        count: evidence.count,
        fix,
        yaml,
        event: evidence.event,
        story,
        output: output(run, check, evidence),
    }
}

/// What a process printed around the moment that matters: its exit, or its last touch of the event.
fn output(run: &Finished, check: &Check, evidence: Evidence) -> Vec<Moment> {
    let touches = match (check.measure, evidence.event) {
        (Measure::Exits, _) => run.account.first_exit().zip(evidence.actor).into_iter().collect(),
        (_, Some(event)) => run.account.last_touches(event),
        _ => Vec::new(),
    };
    let mut around = touches.into_iter().map(|(at, actor)| run.output.around(actor, at));
    let lines = around.find(|lines| !lines.is_empty()).unwrap_or_default();
    lines
        .into_iter()
        .map(|line| Moment { at_s: seconds(line.at), what: line.text.clone() })
        .collect()
}
