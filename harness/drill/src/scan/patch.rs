//! The least change with which each failing path passes, and the patch that makes them all.
//!
//! Each path's fix is [chosen](Choice) as a scenario's is, among those that a template can make.
//! The patch is then made in memory, and the files are read and drilled again. A change stays in it
//! only if its path passes there, and nothing else in its stack has got worse.

use std::collections::{HashMap, HashSet};

use dlq_drill_core::scenario::Scenario;
use dlq_drill_import::patch::{FileEdit, Patch};
use dlq_drill_import::path::Path;
use dlq_drill_import::{Hider, Request};

use super::{Judged, Scanner, judge};
use crate::fix::{Choice, Shortfall, Tried};
use crate::outcome::{Change, Hop, applied};
use crate::{RunError, Verdict};

/// Each round takes out what spoiled the one before.
const MOST_ROUNDS: usize = 4;

/// Changes with which a path's drills were seen to pass.
#[derive(Clone)]
pub(crate) struct PathFix {
    pub words: String,
    /// The edits of the files, or why it is not in the patch.
    pub edits: Result<Vec<FileEdit>, String>,
    /// False if there are none, or if only `--write` makes them because their diff would show a secret.
    pub is_in_diff: bool,
}

fn edits(judged: &Judged) -> Option<&[FileEdit]> {
    judged.fix.as_ref()?.edits.as_deref().ok()
}

fn patch_of(paths: &[Judged], chosen: &[bool]) -> Patch {
    let paths = paths.iter().zip(chosen).filter(|(_, is_chosen)| **is_chosen);
    Patch::new(paths.filter_map(|(judged, _)| edits(judged)).flatten())
}

/// What the patched files showed.
struct After {
    /// Each earlier path's, if it is still there.
    verdicts: Vec<Option<Verdict>>,
    /// The stacks that have a path that they did not have.
    grown: Vec<String>,
    /// How many files cannot be read.
    broken: usize,
}

/// Each path's identity, with a number where several share one.
fn identities<'a>(paths: impl Iterator<Item = &'a Path>) -> Vec<(String, usize)> {
    let mut counts = HashMap::<String, usize>::new();
    paths
        .map(|path| {
            (
                path.identity(),
                *counts.entry(path.identity()).and_modify(|count| *count += 1).or_default(),
            )
        })
        .collect()
}

impl Scanner<'_> {
    fn fix(&self, judged: &Judged) -> Result<Option<PathFix>, RunError> {
        let Judged { path, pipeline, verdict, .. } = judged;
        let Some(scenario) = judged.scenario.as_ref().filter(|_| *verdict == Verdict::Fail) else {
            return Ok(None);
        };
        let Some(hop) = Hop::new(scenario, 0) else { return Ok(None) };
        let mut choice = Choice::new();
        choice.search(|changes, _| {
            if changes.is_empty() {
                let remedies = hop.remedies(self.survive);
                return Ok(Tried::Fails(*verdict, Shortfall { remedies, ..Shortfall::default() }));
            }
            let Some(changed) = applied(scenario, changes) else { return Ok(Tried::Void) };
            let (verdict, is_kept) = judge::verdict(path, pipeline, &changed, self.survive)?;
            Ok::<_, RunError>(if is_kept { Tried::Passes(verdict) } else { Tried::Void })
        })?;
        let fixes = Change::in_template(&choice.changes);
        Ok(choice.has_passed.then(|| {
            let edits = fixes.iter().map(|fix| path.edits(fix).map_err(|why| why.to_string()));
            let edits = match choice.result {
                Some(Verdict::Pass) => edits.collect::<Result<Vec<_>, _>>().map(|it| it.concat()),
                _ => Err("the path would still be inconclusive".into()),
            };
            PathFix { words: hop.in_words(&fixes), edits, is_in_diff: false }
        }))
    }

    /// The verdict on `path`, which is what has become of `earlier`.
    fn verdict_again(&self, earlier: &Judged, path: &Path) -> Result<Verdict, RunError> {
        let pipeline = path.pipeline();
        let Ok(scenario) = Scenario::from_tree(pipeline.tree.clone()) else {
            return Ok(Verdict::Inconclusive);
        };
        let doubts = |path: &Path, it: &Scenario| {
            (path.doubts.len(), path.stand_ins.len(), it.tree.unknowns().count())
        };
        let is_unchanged = earlier.scenario.as_ref().is_some_and(|old| {
            old.is_same_as(&scenario) && doubts(&earlier.path, old) == doubts(path, &scenario)
        });
        if is_unchanged {
            return Ok(earlier.verdict);
        }
        Ok(judge::verdict(path, &pipeline, &scenario, self.survive)?.0)
    }

    /// Gives each failing path its fix. Returns all the changes, and a diff of those that can be shown
    /// without one of `secrets`. `broken` files could not be read before.
    pub(super) fn patch(
        &self,
        paths: &mut [Judged],
        broken: usize,
        secrets: &Hider,
    ) -> Result<(Patch, String), RunError> {
        let fixes = self.each(paths, |judged| self.fix(judged), || {})?;
        paths.iter_mut().zip(fixes).for_each(|(judged, fix)| judged.fix = fix);
        let wanted = paths.iter().map(|judged| edits(judged).is_some()).collect();
        let written = self.proven(paths, wanted, broken)?;
        let patch = patch_of(paths, &written);
        let mut shown = written.clone();
        if patch.diff(secrets).is_none() {
            for (judged, is_shown) in paths.iter().zip(&mut shown) {
                *is_shown &= Patch::new(edits(judged).unwrap_or_default()).diff(secrets).is_some();
            }
            shown = self.proven(paths, shown, broken)?;
        }
        let diff = patch_of(paths, &shown).diff(secrets);
        for (index, judged) in paths.iter_mut().enumerate() {
            let Some(fix) = judged.fix.as_mut().filter(|it| it.edits.is_ok()) else {
                continue;
            };
            fix.is_in_diff = shown[index] && diff.is_some();
            if !written[index] {
                fix.edits = Err("the files did not scan clean with it written in".into());
            }
        }
        Ok((patch, diff.unwrap_or_default()))
    }

    /// Those of the `chosen` paths whose changes can be made together, as a second scan shows.
    fn proven(
        &self,
        paths: &[Judged],
        mut chosen: Vec<bool>,
        broken: usize,
    ) -> Result<Vec<bool>, RunError> {
        for _ in 0..MOST_ROUNDS {
            if !chosen.contains(&true) {
                break;
            }
            let After { verdicts, grown, broken: broken_after } =
                self.scan_again(&patch_of(paths, &chosen), paths)?;
            let passes = |index: usize| verdicts[index] == Some(Verdict::Pass);
            let mut kept: Vec<_> = (0..paths.len()).map(|it| chosen[it] && passes(it)).collect();
            if kept == chosen {
                let is_worse = |(judged, after): &(&Judged, &Option<Verdict>)| {
                    ![Some(Verdict::Pass), Some(judged.verdict)].contains(after)
                };
                let spoiled: HashSet<_> = paths
                    .iter()
                    .zip(&verdicts)
                    .filter(is_worse)
                    .map(|(judged, _)| judged.path.stack())
                    .chain(grown.iter().map(String::as_str))
                    .collect();
                if spoiled.is_empty() && broken_after <= broken {
                    return Ok(chosen);
                }
                for (judged, is_kept) in paths.iter().zip(&mut kept) {
                    *is_kept &= !spoiled.contains(judged.path.stack());
                }
            }
            if kept == chosen {
                break;
            }
            chosen = kept;
        }
        Ok(vec![false; paths.len()])
    }

    fn scan_again(&self, patch: &Patch, before: &[Judged]) -> Result<After, RunError> {
        let request = Request { patched: patch.files(), ..self.request.clone() };
        let imported = request.read().map_err(|error| RunError::Broken(error.to_string()))?;
        let (paths, _) = imported.graph.paths();
        let after: HashMap<_, _> = identities(paths.iter()).into_iter().zip(&paths).collect();
        let pairs: Vec<_> =
            before.iter().zip(identities(before.iter().map(|judged| &judged.path))).collect();
        let verdict = |(judged, identity): &(&Judged, _)| {
            after.get(identity).map(|path| self.verdict_again(judged, path)).transpose()
        };
        let known: HashSet<_> = pairs.iter().map(|(_, identity)| identity).collect();
        let grown = after
            .iter()
            .filter(|(identity, _)| !known.contains(identity))
            .map(|(_, path)| path.stack().into())
            .collect();
        Ok(After {
            verdicts: self.each(&pairs, verdict, || {})?,
            grown,
            broken: imported.broken.len(),
        })
    }
}
