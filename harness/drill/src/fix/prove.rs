//! For each finding, the first of its remedies that a rerun shows to work.

use std::time::Duration;

use dlq_drill_core::text::listed;

use super::rerun::{BRIEF_WORK, Halt, Rerun, Reruns, excess, gone, needed};
use crate::outcome::{Change, Remedy, applied, in_code, settings};
use crate::{Check, Drill, Finding, Measure, Outcome, Proof, RunError, World};

struct Prover<'a> {
    drill: &'a Drill,
    before: &'a Outcome,
    reruns: Reruns<'a>,
    /// Each with its rerun. Findings often share a remedy.
    tried: Vec<(Vec<Change>, Option<Rerun>)>,
}

impl Drill {
    /// Tries the fixes of `outcome`, which this drill gave, as far as that is cheap.
    ///
    /// A finding then has a fix that was [proven](Finding::proven), or advice in place of those that
    /// failed. The finding whose fix saves the most comes first. This takes at most as long as the
    /// run did, or a second, and what there is no time for stays untried.
    pub fn prove(&self, mut outcome: Outcome) -> Result<Outcome, RunError> {
        let spec = &self.scenario().spec;
        if spec.world != World::Embedded {
            return Ok(outcome);
        }
        let least = if spec.has_processes() { Duration::from_secs(1) } else { BRIEF_WORK };
        let time = Duration::from_secs_f64(outcome.wall_s).max(least);
        let mut prover = Prover {
            drill: self,
            before: &outcome,
            reruns: Reruns::new(self, time),
            tried: Vec::new(),
        };
        let mut findings = outcome
            .findings
            .iter()
            .map(|finding| prover.prove(finding.clone()))
            .collect::<Result<Vec<_>, _>>()?;
        let root = (0..findings.len()).min_by_key(|index| findings[*index].1).unwrap_or(0);
        if let Some(to_the_root) = findings.get_mut(..=root) {
            to_the_root.rotate_right(1);
        }
        outcome.findings = findings.into_iter().map(|(finding, _)| finding).collect();
        Ok(outcome)
    }
}

fn is_same(one: &Finding, other: &Finding) -> bool {
    (one.measure, one.cause, &one.sink) == (other.measure, other.cause, &other.sink)
}

/// What to say of a remedy with which its finding goes, in a run that has a `sign` of other harm.
fn doubted(remedy: &Remedy, sign: &str) -> Remedy {
    let set = settings(&remedy.changes).join("`, `");
    in_code(format!(
        "{} That is not proven: with `{set}` the finding goes, but {sign}.",
        remedy.fix
    ))
}

impl Prover<'_> {
    /// `finding` with its best fix, and how many of the other findings are left with that.
    fn prove(&mut self, mut finding: Finding) -> Result<(Finding, usize), RunError> {
        let (before, scenario) = (self.before, self.drill.scenario());
        let others = before.findings.len() - 1;
        let mut in_doubt = None;
        for (index, remedy) in finding.remedies.clone().into_iter().enumerate() {
            let remedy = Remedy { changes: needed(scenario, &remedy.changes), ..remedy };
            if remedy.changes.is_empty() || applied(scenario, &remedy.changes).is_none() {
                continue;
            }
            match self.rerun_with(&remedy.changes, &finding) {
                Ok(None) => {}
                Ok(Some(Rerun { outcome: after, .. })) if !self.is_no_worse(&after) => {
                    in_doubt = in_doubt.or(self.priced(&remedy, &after).filter(|_| index == 0));
                }
                // A loss that has only become hard to see is not fixed. Nor does it help that the
                // first run had the same sign, since one sign can stand for any number of events.
                Ok(Some(Rerun { hidden_harm: Some(sign), .. })) => {
                    in_doubt.get_or_insert_with(|| doubted(&remedy, &sign));
                }
                Ok(Some(Rerun { outcome: after, .. })) => {
                    finding.recommend(&remedy);
                    finding.proven = Some(true);
                    finding.proof = Some(Proof::new(
                        scenario,
                        &finding.set,
                        before,
                        &after,
                        Some(finding.measure),
                    ));
                    let left = before
                        .findings
                        .iter()
                        .filter(|old| after.findings.iter().any(|new| is_same(old, new)));
                    return Ok((finding, left.count()));
                }
                Err(Halt::Error(RunError::Interrupted)) => return Err(RunError::Interrupted),
                Err(_) if in_doubt.is_some() => break,
                Err(Halt::OutOfTime | Halt::Error(_)) => {
                    // Its first remedy may stand untried, but the others are only guesses.
                    if finding.set.is_empty() || index == 0 {
                        return Ok((finding, others));
                    }
                    finding.recommend(&finding.last_resort());
                    finding.proven = finding.remedies[0].needs_code.then_some(false);
                    return Ok((finding, others));
                }
            }
        }
        if !finding.set.is_empty() {
            finding.recommend(&in_doubt.unwrap_or_else(|| finding.last_resort()));
        }
        Ok((finding, others))
    }

    /// What to say of a remedy that ends a loss, if all that it makes worse in `after` is repeats.
    fn priced(&self, remedy: &Remedy, after: &Outcome) -> Option<Remedy> {
        use Measure::*;
        let worse: Vec<&Check> = self
            .pairs(after)
            .filter(|(old, new)| excess(new) > excess(old))
            .map(|(_, new)| new)
            .collect();
        let is_repeat = |check: &&Check| {
            matches!(check.measure, Duplicates | MaxCopies | DuplicateGap | Repeats)
        };
        (gone(after) < gone(self.before) && worse.iter().all(is_repeat)).then(|| {
            let set = settings(&remedy.changes).join("`, `");
            let price = listed(
                worse
                    .iter()
                    .map(|it| format!("`{}` is {} ({})", it.subject(), it.value(), it.bound())),
            );
            in_code(format!("{} With `{set}` this loss goes, at a price: {price}.", remedy.fix))
        })
    }

    /// The rerun with `changes`, if they fix `finding`.
    fn rerun_with(&mut self, changes: &[Change], finding: &Finding) -> Result<Option<Rerun>, Halt> {
        let known = self.tried.iter().position(|(known, _)| known == changes);
        if known.is_none() {
            if self.reruns.time_left().as_secs_f64() < self.before.wall_s * 0.9 {
                return Err(Halt::OutOfTime);
            }
            let after = self.reruns.run(&settings(changes))?;
            self.tried.push((changes.into(), after));
        }
        let after = self.tried[known.unwrap_or(self.tried.len() - 1)].1.clone();
        let Some(after) = after.filter(|it| self.fixes(&it.outcome, finding)) else {
            return Ok(None);
        };
        Ok((!self.is_no_worse(&after.outcome) || !self.reruns.loses_more_outright(changes)?)
            .then_some(after))
    }

    /// Each bound, before and after. A known-bad design may pin what it does wrong, and that is left out.
    fn pairs<'a>(&'a self, after: &'a Outcome) -> impl Iterator<Item = (&'a Check, &'a Check)> {
        let is_pin = |old: &Check| {
            !self.before.should_fail.is_empty()
                && old.held == Some(true)
                && old.min.is_some()
                && old.max.is_some()
        };
        let counterpart = |old: &Check| {
            after.checks.iter().find(|new| (new.measure, &new.sink) == (old.measure, &old.sink))
        };
        self.before
            .checks
            .iter()
            .filter(move |old| !is_pin(old))
            .filter_map(move |old| Some((old, counterpart(old)?)))
    }

    fn is_no_worse(&self, after: &Outcome) -> bool {
        gone(after) <= gone(self.before)
            && self.pairs(after).all(|(old, new)| excess(new) <= excess(old))
    }

    /// The finding must be gone, and not only have changed its cause.
    fn fixes(&self, after: &Outcome, finding: &Finding) -> bool {
        let is_better = |(old, new): (&Check, &Check)| {
            old.measure == finding.measure && excess(new) < excess(old)
        };
        !after.findings.iter().any(|new| is_same(new, finding)) && self.pairs(after).any(is_better)
    }
}
