//! `scan`: every path of a repository's templates, drilled with a stand-in for its consumer.
//!
//! - [`trial`] runs one path's scenarios, and finds its figures by bisection;
//! - [`judge`] gives a path its verdict, whatever of it is unknown;
//! - [`patch`] finds the least change with which a path passes, and proves the patch by a second scan;
//! - [`findings`] says all that in words, and [`baseline`] says which of them have been accepted.

mod baseline;
mod findings;
mod judge;
mod patch;
mod trial;

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use dlq_drill_core::time::Millis;
use dlq_drill_import::graph::Graph;
use dlq_drill_import::patch::Patch;
use dlq_drill_import::{Imported, Request, Skipped};

pub(crate) use baseline::{Baseline, BaselineError};
pub(crate) use judge::Judged;
pub(crate) use patch::PathFix;
pub(crate) use trial::{Figure, Poisoned};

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
}

/// All that a scan found.
pub(crate) struct Scan {
    pub survive: Millis,
    pub graph: Graph,
    pub paths: Vec<Judged>,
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
        let Imported { mut graph, broken, secrets, .. } = imported;
        let (paths, mut skipped) = graph.paths();
        skipped.append(&mut graph.skipped);
        skipped.sort();
        skipped.dedup();
        let mut done = 0;
        let mut paths = self.each(
            &paths,
            |path| Judged::new(path, self.survive),
            || {
                done += 1;
                show(done, paths.len());
            },
        )?;
        name_apart(&mut paths);
        let (patch, diff) = self.patch(&graph, &mut paths, broken.len(), &secrets)?;
        let mut findings = findings::of(self, &graph, &paths, &broken, &skipped);
        baseline.accept(&mut findings, &paths);
        Ok(Scan { survive: self.survive, graph, paths, findings, skipped, patch, diff })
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

/// Gives each path a folder of its own, also where letter case is ignored.
fn name_apart(paths: &mut [Judged]) {
    let mut taken = HashSet::new();
    for path in paths {
        let numbered = (2..).map(|number| format!("{}-{number}", path.name));
        let mut names = [path.name.clone()].into_iter().chain(numbered);
        path.name =
            names.find(|name| taken.insert(name.to_lowercase())).expect("numbers do not run out");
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

    /// Whether the path does not pass, and the baseline accepts all the reasons.
    pub fn is_accepted(&self, path: usize) -> bool {
        self.findings_of(path).any(|finding| finding.accepted)
            && self.findings_of(path).all(|finding| finding.level == Level::Note)
    }

    /// Like "3 paths: 1 ok, 2 failed".
    pub fn tally(&self) -> String {
        let count = |verdict| {
            (0..self.paths.len())
                .filter(|path| {
                    self.paths[*path].verdict == verdict
                        && self.paths[*path].minor.is_none()
                        && !self.is_accepted(*path)
                })
                .count()
        };
        let accepted = (0..self.paths.len()).filter(|path| self.is_accepted(*path)).count();
        let parts = [
            (count(Verdict::Pass), "ok"),
            (count(Verdict::Fail), "failed"),
            (count(Verdict::Inconclusive), "inconclusive"),
            (
                (0..self.paths.len())
                    .filter(|path| self.paths[*path].minor.is_some() && !self.is_accepted(*path))
                    .count(),
                "minor",
            ),
            (accepted, "accepted"),
        ];
        let parts: Vec<_> = parts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("{count} {word}"))
            .collect();
        let paths = dlq_drill_core::text::counted(self.paths.len() as u64, "path");
        let harmless = self.skipped.iter().filter(|it| it.is_harmless).count();
        let skipped = [(self.skipped.len() - harmless, "not judged"), (harmless, "skipped")];
        let skipped: String = skipped
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("; {count} {word}"))
            .collect();
        format!("{paths}{}{}{skipped}", if parts.is_empty() { "" } else { ": " }, parts.join(", "))
    }
}
