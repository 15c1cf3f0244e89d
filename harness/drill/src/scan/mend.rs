//! The least change with which each failing path passes, and the patch that makes them all.
//!
//! A template can make only a few kinds of change, so every set of them is tried, the cheapest first.
//! The patch is then made in memory, and the files are read and drilled again. A change stays in it
//! only if its path passes there, and nothing else in its stack has got worse.

use std::collections::{HashMap, HashSet};

use dlq_drill_core::time::SECOND;
use dlq_drill_import::patch::{Change, Patch};
use dlq_drill_import::path::{Mend, Path};
use dlq_drill_import::scenario::Trial;
use dlq_drill_import::{Hider, Request};

use super::{Judged, Scanner, judge};
use crate::{RunError, Verdict};

/// Each round takes out what spoiled the one before.
const MOST_ROUNDS: usize = 4;

/// Changes with which a path's drills were seen to pass.
#[derive(Clone)]
pub(crate) struct Mending {
    pub words: String,
    /// The edits of the files, or why it is not in the patch.
    pub changes: Result<Vec<Change>, String>,
    /// False if there are none, or if only `--write` makes them because their diff would show a secret.
    pub is_in_diff: bool,
}

fn changes(judged: &Judged) -> Option<&[Change]> {
    judged.mending.as_ref()?.changes.as_deref().ok()
}

fn patch_of(paths: &[Judged], chosen: &[bool]) -> Patch {
    let paths = paths.iter().zip(chosen).filter(|(_, is_chosen)| **is_chosen);
    Patch::new(paths.filter_map(|(judged, _)| changes(judged)).flatten())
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

/// What a path's drills turn on, whatever lines it is written on.
fn essence(path: &Path) -> String {
    let text = path.scenario(Trial::Calm);
    let settings: String =
        text.lines().map(|line| line.split("  # ").next().unwrap_or(line).trim_end()).collect();
    format!("{settings} {} {} {}", path.doubts.len(), path.stand_ins.len(), path.unknowns().len())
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
    fn mending(&self, judged: &Judged) -> Result<Option<Mending>, RunError> {
        let path = &judged.path;
        let mends = if judged.verdict == Verdict::Fail {
            path.mends(self.survive / SECOND)
        } else {
            Vec::new()
        };
        let chosen = |bits: usize| {
            mends
                .iter()
                .enumerate()
                .filter(|(index, _)| bits >> index & 1 == 1)
                .map(|(_, mend)| mend.clone())
                .collect()
        };
        let mut sets: Vec<Vec<Mend>> = (1..1 << mends.len()).map(chosen).collect();
        let changes = |set: &[Mend]| {
            Ok(set.iter().map(|mend| path.changes(mend)).collect::<Result<Vec<_>, _>>()?.concat())
        };
        sets.sort_by_cached_key(|set| set.iter().map(Mend::cost).sum::<u32>());
        for set in sets {
            let changes = match judge::verdict(&path.mended(&set), self.survive)? {
                (Verdict::Pass, _) => {
                    changes(&set).map_err(|why: dlq_drill_import::patch::ByHand| why.to_string())
                }
                (_, true) => Err("the path would still be inconclusive".into()),
                _ => continue,
            };
            return Ok(Some(Mending {
                words: set
                    .iter()
                    .map(|mend| path.in_words(mend))
                    .collect::<Vec<_>>()
                    .join(", and "),
                changes,
                is_in_diff: false,
            }));
        }
        Ok(None)
    }

    /// Gives each failing path its mending. Returns all the changes, and a diff of those that can be shown
    /// without one of `secrets`. `broken` files could not be read before.
    pub(super) fn patch(
        &self,
        paths: &mut [Judged],
        broken: usize,
        secrets: &Hider,
    ) -> Result<(Patch, String), RunError> {
        let mendings = self.each(paths, |judged| self.mending(judged), || {})?;
        paths.iter_mut().zip(mendings).for_each(|(judged, mending)| judged.mending = mending);
        let wanted = paths.iter().map(|judged| changes(judged).is_some()).collect();
        let written = self.proven(paths, wanted, broken)?;
        let patch = patch_of(paths, &written);
        let mut shown = written.clone();
        if patch.diff(secrets).is_none() {
            for (judged, is_shown) in paths.iter().zip(&mut shown) {
                *is_shown &=
                    Patch::new(changes(judged).unwrap_or_default()).diff(secrets).is_some();
            }
            shown = self.proven(paths, shown, broken)?;
        }
        let diff = patch_of(paths, &shown).diff(secrets);
        for (index, judged) in paths.iter_mut().enumerate() {
            let Some(mending) = judged.mending.as_mut().filter(|it| it.changes.is_ok()) else {
                continue;
            };
            mending.is_in_diff = shown[index] && diff.is_some();
            if !written[index] {
                mending.changes = Err("the files did not scan clean with it written in".into());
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
        let verdict = |(judged, identity): &(&Judged, _)| match after.get(identity) {
            None => Ok(None),
            Some(path) if essence(path) == essence(&judged.path) => Ok(Some(judged.verdict)),
            Some(path) => Ok(Some(judge::verdict(path, self.survive)?.0)),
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
