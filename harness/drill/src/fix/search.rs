//! A smallest set of changes with which a whole scenario passes.
//!
//! Each failing run proposes the remedies of its findings as next steps. Those of the scenario
//! itself are all tried first, the cheapest first; after that, the steps from the run that came
//! closest. The first set that passes is then cut down to the changes that it cannot do without.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Proof;
use super::rerun::{BRIEF_WORK, Halt, Reruns, excess, gone, settings};
use crate::outcome::Change;
use crate::{Cause, Check, Drill, Measure, Outcome, RunError, Verdict};

const MOST_TRIES: u32 = 60;
const MOST_STEPS: usize = 6;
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

/// Changes that are yet to be tried.
struct Attempt {
    changes: Vec<Change>,
    steps: usize,
    /// How badly the run that proposed them failed.
    distance: f64,
    /// What that run found.
    causes: Vec<(Measure, Cause)>,
}

struct Search<'a> {
    reruns: Reruns<'a>,
    seeds: u64,
    untried: Vec<Attempt>,
    seen: BTreeSet<Vec<String>>,
    /// The changes that have come closest, or that pass, with their outcome.
    best: (Vec<Change>, Outcome),
    has_passed: bool,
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

fn causes(outcome: &Outcome) -> Vec<(Measure, Cause)> {
    outcome.findings.iter().map(|finding| (finding.measure, finding.cause)).collect()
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
        let untried = vec![Attempt {
            changes: Vec::new(),
            steps: 0,
            distance: f64::INFINITY,
            causes: Vec::new(),
        }];
        let mut search = Search {
            reruns,
            seeds,
            untried,
            seen: BTreeSet::new(),
            best: (Vec::new(), before.clone()),
            has_passed: false,
            show,
        };
        let is_cut_short = search.find(&before).and_then(|()| search.cut_down()).is_err();

        let Search { best: (changes, after), has_passed, reruns, .. } = search;
        let set = settings(&changes);
        let proof =
            (!set.is_empty()).then(|| Proof::new(self.scenario(), &set, &before, &after, None));
        let advice = if has_passed { Vec::new() } else { advice(&after) };
        Ok(Fix { set: has_passed.then_some(set), proof, advice, runs: reruns.count, is_cut_short })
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
                "{} No settings were found that mend it and keep the other bounds.",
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

impl Search<'_> {
    fn find(&mut self, before: &Outcome) -> Result<(), Halt> {
        for _ in 0..MOST_TRIES {
            let Some(Attempt { changes, steps, distance: from, causes: old }) = self.next() else {
                break;
            };
            (self.show)(self.reruns.count, &settings(&changes));
            let first = if steps == 0 { Some(before.clone()) } else { self.try_out(&changes)? };
            let Some(first) = first else { continue };
            let Some(outcome) = self.failure(&changes, &first)? else {
                (self.best, self.has_passed) = ((changes, first), true);
                break;
            };
            // A step is built on if it has come closer, or has mended something and so brought out more.
            let has_mended = old.iter().any(|cause| !causes(&outcome).contains(cause));
            if steps < MOST_STEPS && (distance(&outcome) < from || has_mended) {
                self.propose(&changes, steps, &outcome);
            }
            if steps == 0 || distance(&outcome) < distance(&self.best.1) {
                self.best = (changes, outcome);
            }
        }
        Ok(())
    }

    /// The outcome with `changes`. One that could be reported, since it passes or comes closest yet, has
    /// had its witnesses.
    fn try_out(&mut self, changes: &[Change]) -> Result<Option<Outcome>, Halt> {
        let set = settings(changes);
        let rerun = match self.reruns.glance(&set, 0)? {
            Some(it)
                if it.outcome.verdict == Verdict::Pass
                    || distance(&it.outcome) < distance(&self.best.1) =>
            {
                self.reruns.confirm(&set, it)?
            }
            rerun => rerun,
        };
        Ok(rerun.map(|rerun| rerun.outcome))
    }

    /// A changed number is cheaper than a new resource.
    fn next(&mut self) -> Option<Attempt> {
        let rank = |attempt: &Attempt| {
            let new = attempt.changes.iter().filter(|change| change.is_new).count();
            (attempt.steps > 1, attempt.distance, new, attempt.changes.len())
        };
        let first = (0..self.untried.len()).min_by(|one, other| {
            rank(&self.untried[*one])
                .partial_cmp(&rank(&self.untried[*other]))
                .expect("distances are numbers")
        })?;
        Some(self.untried.remove(first))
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
                || later.suspicion.is_some()
                || later.is_cut_short
            {
                return Ok(Some(later.outcome));
            }
        }
        Ok((!changes.is_empty() && self.reruns.loses_more_outright(changes)?)
            .then(|| first.clone()))
    }

    /// Adds a step for each remedy of `outcome`, which is that of `changes`.
    fn propose(&mut self, changes: &[Change], steps: usize, outcome: &Outcome) {
        let remedies = outcome.findings.iter().flat_map(|finding| &finding.remedies);
        for remedy in remedies.filter(|remedy| !remedy.changes.is_empty()) {
            let mut next = changes.to_vec();
            for change in &remedy.changes {
                match next.iter_mut().find(|earlier| earlier.path == change.path) {
                    Some(earlier) => *earlier = change.clone(),
                    None => next.push(change.clone()),
                }
            }
            let mut key = settings(&next);
            key.sort();
            if self.seen.insert(key) {
                self.untried.push(Attempt {
                    changes: next,
                    steps: steps + 1,
                    distance: distance(outcome),
                    causes: causes(outcome),
                });
            }
        }
    }

    /// Leaves out each change that the best can do without, until none can be.
    fn cut_down(&mut self) -> Result<(), Halt> {
        let mut index = 0;
        while self.has_passed && self.best.0.len() > index.max(1) {
            let mut fewer = self.best.0.clone();
            fewer.remove(index);
            (self.show)(self.reruns.count, &settings(&fewer));
            match self.try_out(&fewer)? {
                Some(outcome) if self.failure(&fewer, &outcome)?.is_none() => {
                    (self.best, index) = ((fewer, outcome), 0)
                }
                _ => index += 1,
            }
        }
        Ok(())
    }
}
