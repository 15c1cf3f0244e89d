//! A smallest set of changes with which a whole scenario passes.
//!
//! The [`Choice`] is among the remedies of each failing run's findings. A set passes only if it does on
//! several seeds, and loses no more when the faults are turned into outages.

use std::time::Duration;

use super::choice::{Choice, Shortfall, Tried};
use super::rerun::{BRIEF_WORK, Halt, Reruns, excess, gone};
use crate::outcome::{Change, settings};
use crate::{Check, Drill, Outcome, Proof, RunError, Verdict};

/// How many times longer than the drill itself a try may take.
const MOST_SLOWDOWN: f64 = 20.0;
const SEEDS: u64 = 3;
/// With few events, chance plays a larger part, and more seeds cost little.
const FEW_EVENTS: u64 = 100;
const SEEDS_FOR_FEW: u64 = 12;

/// What [`Drill::fix`] found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fix {
    /// The settings with which the scenario passes, as [`Scenario::set`](crate::Scenario::set) takes
    /// them. Empty if it passes as it is, and none if no such settings were found.
    pub set: Option<Vec<String>>,
    /// What the drill showed with them, or else with the settings that came closest.
    pub proof: Option<Proof>,
    /// If there is no fix, what is left to do in the code or at the consumer, or why nothing could pass.
    pub advice: Vec<String>,
    /// How many drills were run.
    pub runs: u32,
    /// Whether Ctrl-C or the time limit ended the search, so that there may be a better answer.
    pub is_cut_short: bool,
}

/// The tries of one search.
struct Tries<'a> {
    reruns: Reruns<'a>,
    /// The outcome with no change.
    before: &'a Outcome,
    seeds: u64,
    show: &'a mut dyn FnMut(u32, &[String]),
}

/// Lost events count most. Each broken bound then counts one, and up to one more by how far out it is.
fn distance(outcome: &Outcome) -> f64 {
    // Minutes gained on a wait of days lead nowhere, so a time counts in steps of a tenth.
    let roughly = |check: &Check| match excess(check) {
        late if check.measure.is_duration() => 1.1_f64.powf(late.log(1.1).ceil()),
        count => count,
    };
    let broken = outcome.checks.iter().map(roughly).filter(|excess| *excess > 0.0);
    let bounds: f64 = broken.map(|excess| 2.0 - 1.0 / (1.0 + excess)).sum();
    if bounds == 0.0 { 0.0 } else { bounds + 10.0 * gone(outcome).ln_1p() }
}

impl Drill {
    /// Looks for a smallest set of changes to the pipeline with which the scenario passes, on at
    /// least three seeds. It ignores `should_fail`, and [`Drill::timeout`] limits the whole search.
    pub fn fix(&self) -> Result<Fix, RunError> {
        self.fix_showing(&mut |_, _| {})
    }

    /// [`Drill::fix`], which shows the count of runs and the settings of each try.
    pub(crate) fn fix_showing(
        &self,
        show: &mut dyn FnMut(u32, &[String]),
    ) -> Result<Fix, RunError> {
        let mut reruns = Reruns::new(self, self.time_limit());
        let before = match reruns.run(&[]) {
            Ok(Some(rerun)) => rerun.outcome,
            Err(Halt::Error(error)) => return Err(error),
            Ok(None) | Err(Halt::OutOfTime) => {
                let advice = vec!["The drill itself did not finish. Run it to see why.".into()];
                return Ok(Fix {
                    set: None,
                    proof: None,
                    advice,
                    runs: reruns.count,
                    is_cut_short: true,
                });
            }
        };
        let spec = &self.scenario().spec;
        let least = if spec.has_processes() { Duration::from_mins(1) } else { 2 * BRIEF_WORK };
        reruns.longest_run = Duration::from_secs_f64(before.wall_s * MOST_SLOWDOWN).max(least);
        let seeds = if spec.event_count() <= FEW_EVENTS && !spec.has_processes() {
            SEEDS_FOR_FEW
        } else {
            SEEDS
        };
        let mut tries = Tries { reruns, before: &before, seeds, show };
        let mut try_out = |changes: &[Change], to_beat| tries.try_out(changes, to_beat);
        let mut choice = Choice::new();
        let is_cut_short =
            choice.search(&mut try_out).and_then(|()| choice.cut_down(&mut try_out)).is_err();

        let Choice { changes, result, has_passed, .. } = choice;
        let (after, runs) = (result.unwrap_or_else(|| before.clone()), tries.reruns.count);
        let set = settings(&changes);
        let proof =
            (!set.is_empty()).then(|| Proof::new(self.scenario(), &set, &before, &after, None));
        let advice = if has_passed { Vec::new() } else { advice(&after) };
        Ok(Fix { set: has_passed.then_some(set), proof, advice, runs, is_cut_short })
    }
}

/// What is left to say about the run that came closest.
fn advice(closest: &Outcome) -> Vec<String> {
    let mut advice = Vec::new();
    for finding in &closest.findings {
        let is_advice = finding.remedies.first().is_some_and(|first| first.changes.is_empty())
            || finding.remedies.iter().any(|remedy| remedy.needs_code);
        let what = if is_advice {
            finding.last_resort().fix
        } else {
            format!(
                "{} No settings were found that fix it and keep the other bounds.",
                finding.cause.meaning()
            )
        };
        let line = format!("{}: {what}", closest.subject(finding));
        if !advice.contains(&line) {
            advice.push(line);
        }
    }
    if advice.is_empty() {
        advice.extend(
            closest.doubts.iter().map(|doubt| {
                format!("With seed {} the drill proves nothing: {doubt}.", closest.seed)
            }),
        );
    }
    if advice.is_empty() {
        advice.push("It passes on this seed. On another, or when its faulty calls fail outright, it does not.".into());
    }
    advice
}

impl Tries<'_> {
    fn try_out(&mut self, changes: &[Change], to_beat: f64) -> Result<Tried<Outcome>, Halt> {
        (self.show)(self.reruns.count, &settings(changes));
        let first = match changes {
            [] => Some(self.before.clone()),
            _ => self.first_outcome(changes, to_beat)?,
        };
        let Some(first) = first else { return Ok(Tried::Void) };
        let Some(outcome) = self.failure(changes, &first)? else { return Ok(Tried::Passes(first)) };
        let findings = || outcome.findings.iter();
        let shortfall = Shortfall {
            distance: distance(&outcome),
            causes: findings().map(|finding| (finding.measure, finding.cause)).collect(),
            remedies: findings().flat_map(|finding| finding.remedies.clone()).collect(),
        };
        Ok(Tried::Fails(outcome, shortfall))
    }

    /// The outcome with `changes`. If it could be reported, since it passes or comes closest yet, it has
    /// had its witnesses.
    fn first_outcome(&mut self, changes: &[Change], to_beat: f64) -> Result<Option<Outcome>, Halt> {
        let set = settings(changes);
        let rerun = match self.reruns.glance(&set, 0)? {
            Some(it) if it.outcome.verdict == Verdict::Pass || distance(&it.outcome) < to_beat => {
                self.reruns.confirm(&set, it)?
            }
            rerun => rerun,
        };
        Ok(rerun.map(|rerun| rerun.outcome))
    }

    /// An outcome that shows `changes` to be no fix, given the `first` that they had.
    fn failure(&mut self, changes: &[Change], first: &Outcome) -> Result<Option<Outcome>, Halt> {
        if first.verdict != Verdict::Pass {
            return Ok(Some(first.clone()));
        }
        for seed in 1..self.seeds {
            let Some(later) = self.reruns.glance(&settings(changes), seed)? else {
                return Ok(Some(first.clone()));
            };
            // By chance a seed may leave something untested, which says nothing against the changes.
            if later.outcome.verdict == Verdict::Fail
                || later.hidden_harm.is_some()
                || later.is_cut_short
            {
                return Ok(Some(later.outcome));
            }
        }
        Ok((!changes.is_empty() && self.reruns.loses_more_outright(changes)?)
            .then(|| first.clone()))
    }
}
