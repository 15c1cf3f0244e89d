//! `scan`: every path of a repository's templates, drilled with a stand-in for its consumer.
//!
//! - [`rows`] gathers the paths of every environment, and [`titles`] names them;
//! - [`trial`] runs one path's scenarios, and finds its figures by bisection;
//! - [`judge`] gives a path its verdict, whatever of it is unknown;
//! - [`code`] drills the real consumers too, if that is asked for;
//! - [`patch`] finds the least change with which a path passes, and proves the patch by a second scan;
//! - [`findings`] says all that in words, and [`acceptance`] and [`baseline`] say which of them have been accepted.

mod acceptance;
mod baseline;
mod code;
mod findings;
mod judge;
mod patch;
mod rows;
#[cfg(test)]
mod tests;
pub(crate) mod titles;
mod trial;

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use dlq_drill_core::text::{counted, listed};
use dlq_drill_core::time::Millis;
use dlq_drill_import::patch::Patch;
use dlq_drill_import::{Imported, Request, Skipped};
use indexmap::IndexSet;

pub(crate) use baseline::{Baseline, BaselineError};
pub(crate) use code::CodeOptions;
pub(crate) use findings::CODE_LOSES;
pub(crate) use judge::Judged;
pub(crate) use patch::PathFix;
pub(crate) use trial::Poisoned;

use crate::batch::parallel;
use crate::rules::{Level, RuleFinding};
use crate::{RunError, Verdict};

/// How to scan.
pub(crate) struct Scanner<'a> {
    pub request: &'a Request,
    /// The outage that every path must keep its events through.
    pub survive: Millis,
    /// Whether a minor loss counts as any other does.
    pub is_strict: bool,
    pub jobs: NonZeroUsize,
    /// None unless the real consumers are to be drilled.
    pub code: Option<CodeOptions>,
}

/// All that a scan found.
pub(crate) struct Scan {
    pub survive: Millis,
    /// Whether the real consumers were drilled.
    pub has_code: bool,
    /// Those that decide the status come first.
    pub paths: Vec<Judged>,
    /// The acceptances and the remarks that do nothing, each with its place.
    pub warnings: Vec<String>,
    pub findings: Vec<RuleFinding>,
    pub skipped: Vec<Skipped>,
    /// Changes to the user's files, with which the paths that they are for were seen to pass.
    pub patch: Patch,
    /// Those of them that can be shown without a secret.
    pub diff: String,
}

impl Scanner<'_> {
    /// `show` is told how many paths have been drilled, of how many.
    pub fn scan(
        &self,
        imported: Imported,
        baseline: &Baseline,
        mut show: impl FnMut(usize, usize),
    ) -> Result<Scan, RunError> {
        let project = self.code.map(|options| (imported.project(), options));
        let Imported { environments, broken, secrets, settings, remarks, .. } = imported;
        let (candidates, skipped) = rows::candidates(&environments, self.survive);
        let mut done = 0;
        let mut paths = self.each(&candidates, Judged::new, || {
            done += 1;
            show(done, candidates.len());
        })?;
        if let Some((project, options)) = project {
            self.drill_code(&mut paths, &project, options, show)?;
        }
        let (patch, diff) = self.patch(&environments, &mut paths, broken.len(), &secrets)?;
        paths.iter_mut().for_each(code::conclude);
        let mut paths = rows::merged(paths);
        titles::shorten(&mut paths);
        let mut findings = findings::of(self, &paths, &broken, &skipped);
        let mut accepting =
            acceptance::Accepting { findings: &mut findings, paths: &paths, skipped: &skipped };
        let warnings = accepting.accept(&settings, &remarks);
        baseline.accept(&mut findings, &paths);
        Ok(Scan {
            survive: self.survive,
            has_code: self.code.is_some(),
            paths,
            warnings,
            findings,
            skipped,
            patch,
            diff,
        })
    }

    /// Does `work` on every core, until it fails.
    fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        work: impl Fn(&I) -> Result<T, RunError> + Sync,
        mut tick: impl FnMut(),
    ) -> Result<Vec<T>, RunError> {
        let mut results = Vec::new();
        let error = parallel::in_order(items.iter(), self.jobs, work, |result| match result {
            Ok(result) => {
                results.push(result);
                tick();
                ControlFlow::Continue(())
            }
            Err(error) => ControlFlow::Break(error),
        });
        error.map_or(Ok(results), Err)
    }
}

/// How a path stands, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Standing {
    #[strum(to_string = "FAIL")]
    Fail,
    #[strum(to_string = "UNSURE")]
    Unsure,
    Minor,
    Accepted,
    Ok,
}

impl Standing {
    /// Like "3 lose events", or "31 ok".
    pub fn counted(self, count: usize) -> String {
        match (count, self) {
            (1, Self::Fail) => "1 loses events".into(),
            (_, Self::Fail) => format!("{count} lose events"),
            _ => format!("{count} {}", self.to_string().to_lowercase()),
        }
    }
}

impl Scan {
    /// The findings about the path with this index, the gravest first.
    pub fn findings_of(&self, path: usize) -> impl Iterator<Item = &RuleFinding> {
        self.findings.iter().filter(move |finding| finding.path == Some(path))
    }

    /// Each path that the patch is for, with its change.
    pub fn fixed(&self) -> impl Iterator<Item = (&Judged, &PathFix)> {
        let fixes = self.paths.iter().filter_map(|judged| Some((judged, judged.fix.as_ref()?)));
        fixes.filter(|(_, fix)| fix.edits.is_ok())
    }

    pub fn standing(&self, path: usize) -> Standing {
        let is_accepted = self.findings_of(path).any(|finding| finding.accepted.is_some())
            && self.findings_of(path).all(|finding| finding.level == Level::Note);
        match self.paths[path].verdict {
            Verdict::Pass => Standing::Ok,
            _ if is_accepted => Standing::Accepted,
            Verdict::Fail
                if self.paths[path].minor.is_some()
                    && self.findings_of(path).all(|it| it.level == Level::Note) =>
            {
                Standing::Minor
            }
            Verdict::Fail => Standing::Fail,
            Verdict::Inconclusive => Standing::Unsure,
        }
    }

    /// The indexes of the paths, the worst first: one that never delivers, and then the sooner it loses events.
    /// A schedule's ticks, which carry nothing, follow other events. Those that do not decide the status come last.
    pub fn ranked(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.paths.len()).collect();
        order.sort_by_cached_key(|index| {
            let judged = &self.paths[*index];
            let keeps = judged.shown_keeps().map_or(judged.survive, |it| it.withstood);
            let keeps = if judged.code_loss().is_some() { 0 } else { keeps };
            (
                !judged.deployment.decides,
                self.standing(*index),
                judged.path.hops.blocked.is_empty(),
                judged.path.is_of_ticks(),
                keeps,
            )
        });
        order
    }

    /// The findings that count and are of no path: what was not judged, or could not be read.
    pub fn unjudged(&self) -> impl Iterator<Item = &RuleFinding> {
        self.findings.iter().filter(|it| it.path.is_none() && it.level != Level::Note)
    }

    /// Like "3 lose events, 31 ok", of the paths that decide the status or of those that do not.
    pub fn counts(&self, decides: bool) -> String {
        let standings: Vec<_> = (0..self.paths.len())
            .filter(|it| self.paths[*it].deployment.decides == decides)
            .map(|it| self.standing(it))
            .collect();
        let count = |standing: Standing| {
            Some(standings.iter().filter(|it| **it == standing).count())
                .filter(|it| *it > 0)
                .map(|it| standing.counted(it))
        };
        use Standing::*;
        [Fail, Unsure, Ok, Minor, Accepted]
            .into_iter()
            .filter_map(count)
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// The environments that decide the status, or the others.
    pub fn environments(&self, decides: bool) -> Vec<&str> {
        let deciding =
            self.paths.iter().filter(|it| it.deployment.decides).map(|it| &it.deployment);
        let deciding: IndexSet<_> =
            deciding.flat_map(|it| &it.environments[..it.deciding]).map(String::as_str).collect();
        let all = self.paths.iter().flat_map(|it| &it.deployment.environments).map(String::as_str);
        let mut names: Vec<&str> = Vec::new();
        for name in all.filter(|it| deciding.contains(it) == decides) {
            names.extend(
                names
                    .iter()
                    .all(|it| !dlq_drill_import::is_same_environment(it, name))
                    .then_some(name),
            );
        }
        names
    }

    /// Like "47 paths in 6 stacks, as deployed to prod: 3 lose events, 44 ok; 2 not judged".
    pub fn tally(&self) -> String {
        let deciding = || self.paths.iter().filter(|it| it.deployment.decides);
        let mut text = counted(deciding().count() as u64, "path");
        if let stacks @ 2.. =
            deciding().map(|it| &it.deployment.family).collect::<BTreeSet<_>>().len()
        {
            text += &format!(" in {stacks} stacks");
        }
        text += &match &self.environments(true)[..] {
            [] => String::new(),
            names if names.concat().len() <= 20 => {
                format!(", as deployed to {}", listed(names.iter().map(|it| it.to_string())))
            }
            names => format!(", in {}", counted(names.len() as u64, "environment")),
        };
        text.extend(
            Some(self.counts(true)).filter(|it| !it.is_empty()).map(|it| format!(": {it}")),
        );
        text.extend(
            Some(self.unjudged().count())
                .filter(|it| *it > 0)
                .map(|it| format!("; {it} not judged")),
        );
        text
    }
}
