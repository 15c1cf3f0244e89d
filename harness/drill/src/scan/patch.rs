//! The least change with which each failing path passes, and the patch that makes them all.
//!
//! Each path's fix is [chosen](Choice) as a scenario's is, among those that a template can make.
//! The patch is then made in memory, and the files are read and drilled again. A change stays in it only if
//! its path passes there, its new hops are allowed, and nothing else differs. Each stands or falls alone.

use std::collections::HashMap;

use dlq_drill_core::scenario::{Scenario, TemplateFix};
use dlq_drill_import::graph::{Field, State};
use dlq_drill_import::patch::{FileEdit, Patch, has_side_effects};
use dlq_drill_import::path::{Path, Shape};
use dlq_drill_import::{Environment, Extent, Hider, Request, Written};
use indexmap::IndexMap;

use super::{Judged, Scanner, judge};
use crate::fix::{Choice, Shortfall, Tried};
use crate::outcome::{Change, Hop, applied};
use crate::{RunError, Verdict};

/// How often the files are read again to find the changes that spoil a patch.
const MOST_SCANS: usize = 32;

/// Changes with which a path's drills were seen to pass.
#[derive(Clone)]
pub(crate) struct PathFix {
    pub words: String,
    /// What they cost, and how to replay what they keep.
    pub remarks: Vec<String>,
    /// The edits of the files, or why it is not in the patch.
    pub edits: Result<Vec<FileEdit>, String>,
    /// False if there are none, or if only `--write` makes them because their diff would show a secret.
    pub is_in_diff: bool,
}

fn edits(judged: &Judged) -> Option<&[FileEdit]> {
    judged.fix.as_ref()?.edits.as_deref().ok()
}

/// The patch of the paths with the `chosen` indexes.
fn patch_of(paths: &[Judged], chosen: &[usize]) -> Patch {
    let mut chosen = chosen.to_vec();
    chosen.sort_unstable();
    Patch::new(chosen.into_iter().filter_map(|index| edits(&paths[index])).flatten())
}

/// The files as they were, against which each patch is held.
struct Before<'a> {
    /// Those that decide the status.
    environments: &'a [Environment],
    paths: &'a [Judged],
    /// How many could not be read.
    broken: usize,
}

/// What a scan of the patched files showed.
enum After {
    Sound,
    /// The paths with these indexes were to pass, and do not.
    Unmended(Vec<usize>),
    /// Something else has changed.
    Spoiled,
}

/// How to replay what `fix` keeps, if it makes a new place for that.
fn replay(path: &Path, fix: &TemplateFix) -> Option<&'static str> {
    let is_destination = path.edge().is_some_and(|it| {
        it.qualifier.is_some() || matches!(it.resource.written, Written::Serverless { .. })
    }) || path.takes_destination_beside_call();
    Some(match fix {
        TemplateFix::RedrivePolicy(_) => "replay with `aws sqs start-message-move-task`",
        TemplateFix::FunctionQueue if is_destination => {
            "replay by invoking the function with the `requestPayload` of each dead letter"
        }
        TemplateFix::FunctionQueue => "replay by invoking the function with each dead letter",
        TemplateFix::DeliveryQueue if path.shape == Shape::Stream => {
            "replay by reading from the stream the records that each dead letter names"
        }
        TemplateFix::DeliveryQueue => "replay by sending each dead letter to the target",
        TemplateFix::FailureBucket => {
            "replay by invoking the function with the `payload` of each object"
        }
        TemplateFix::Retention(..) | TemplateFix::MaxAge(_) => return None,
    })
}

impl Scanner<'_> {
    fn fix(&self, judged: &Judged) -> Result<Option<PathFix>, RunError> {
        let Judged { path, pipeline, by_settings: verdict, .. } = judged;
        let survive = judged.survive;
        let counts = judged.deployment.decides
            && judged.verdict == Verdict::Fail
            && (judged.minor.is_none() || self.is_strict);
        // A dead letter that is denied needs its grant, and a state machine another definition.
        let is_of_settings =
            *verdict == Verdict::Fail && path.hops.cut.is_empty() && path.shape != Shape::Execution;
        let Some(scenario) = judged.scenario.as_ref().filter(|_| counts && is_of_settings) else {
            return Ok(None);
        };
        let Some(hop) = Hop::new(scenario, 0) else { return Ok(None) };
        let mut choice = Choice::new();
        choice.search(|changes, _| {
            if changes.is_empty() {
                let remedies = hop.remedies(survive);
                return Ok(Tried::Fails(*verdict, Shortfall { remedies, ..Shortfall::default() }));
            }
            let Some(changed) = applied(scenario, changes) else { return Ok(Tried::Void) };
            let (verdict, is_kept) = judge::verdict(path, pipeline, &changed, survive)?;
            Ok::<_, RunError>(if is_kept { Tried::Passes(verdict) } else { Tried::Void })
        })?;
        let fixes = Change::in_template(&choice.changes);
        Ok(choice.has_passed.then(|| {
            let edits =
                fixes.iter().map(|fix| path.edits(fix, survive).map_err(|why| why.to_string()));
            let edits = match choice.result {
                Some(Verdict::Pass) => edits.collect::<Result<Vec<_>, _>>().map(|it| it.concat()),
                _ => Err("the path would still be inconclusive".into()),
            };
            let remarks = self
                .costs(judged, &choice.changes, &fixes)
                .chain(fixes.iter().filter_map(|fix| Some(replay(path, fix)?.into())));
            PathFix {
                words: hop.in_words(&fixes),
                remarks: remarks.collect(),
                edits,
                is_in_diff: false,
            }
        }))
    }

    /// What is worse with `fixes`, which are `changes` to the scenario.
    fn costs(
        &self,
        judged: &Judged,
        changes: &[Change],
        fixes: &[TemplateFix],
    ) -> impl Iterator<Item = String> {
        let gives_up_sooner = fixes
            .iter()
            .any(|it| matches!(it, TemplateFix::MaxAge(_) | TemplateFix::RedrivePolicy(_)));
        let changed = judged
            .scenario
            .as_ref()
            .filter(|_| gives_up_sooner)
            .and_then(|it| applied(it, changes));
        let heals = changed
            .and_then(|it| judge::heals(&judged.pipeline, &it, judged.survive))
            .zip(judged.heals);
        let heals = heals.filter(|(new, old)| new.too_long.is_some_and(|end| end < old.withstood));
        let is_latest = judged.path.edge().is_some_and(|it| {
            *it.settings.state(Field::StartingPosition) == State::Text("LATEST".into())
        });
        let is_updated = fixes.iter().any(|it| !matches!(it, TemplateFix::Retention(..)));
        let skips = "a reader that starts at LATEST may skip records while it is updated, so deploy when the stream is quiet";
        let heals = heals
            .map(|(new, old)| format!("an outage then heals by itself for {new}, and not {old}"));
        heals.into_iter().chain((is_latest && is_updated).then(|| skips.into()))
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
            return Ok(earlier.by_settings);
        }
        Ok(judge::verdict(path, &pipeline, &scenario, earlier.survive)?.0)
    }

    /// Gives each failing path its fix. Returns all the changes, and a diff of those that can be shown
    /// without one of `secrets`. `broken` files could not be read before.
    pub(super) fn patch(
        &self,
        environments: &[Environment],
        paths: &mut [Judged],
        broken: usize,
        secrets: &Hider,
    ) -> Result<(Patch, String), RunError> {
        let fixes = self.each(paths, |judged| self.fix(judged), || {})?;
        paths.iter_mut().zip(fixes).for_each(|(judged, fix)| judged.fix = fix);
        let environments =
            &environments[..environments.iter().take_while(|it| it.decides()).count()];
        let before = Before { environments, paths, broken };
        let written =
            self.proven(&before, (0..paths.len()).filter(|it| edits(&paths[*it]).is_some()))?;
        let patch = patch_of(paths, &written);
        let mut shown = written.clone();
        if patch.diff(secrets).is_none() {
            let is_public = |index: &usize| patch_of(paths, &[*index]).diff(secrets).is_some();
            shown = self.proven(&before, shown.into_iter().filter(is_public))?;
        }
        let diff = patch_of(paths, &shown).diff(secrets);
        for (index, judged) in paths.iter_mut().enumerate() {
            let Some(fix) = judged.fix.as_mut().filter(|it| it.edits.is_ok()) else {
                continue;
            };
            fix.is_in_diff = shown.contains(&index) && diff.is_some();
            if !written.contains(&index) {
                fix.edits = Err(
                    "with it written in, the files did not pass, or more than this path changed"
                        .into(),
                );
            }
        }
        Ok((patch, diff.unwrap_or_default()))
    }

    /// Those of the `wanted` paths whose changes can be made together, as a second scan shows.
    fn proven(
        &self,
        before: &Before,
        wanted: impl Iterator<Item = usize>,
    ) -> Result<Vec<usize>, RunError> {
        // The paths that one edit serves, as in a block with `for_each`, stand or fall together.
        let mut groups = IndexMap::<_, Vec<usize>>::new();
        for index in wanted {
            let last = edits(&before.paths[index]).and_then(|it| it.last()?.origin());
            groups.entry(last.map(|it| (&it.file.name, it.span.start))).or_default().push(index);
        }
        let (mut kept, mut waiting) = (Vec::new(), vec![groups.into_values().collect::<Vec<_>>()]);
        for _ in 0..MOST_SCANS {
            waiting.retain(|groups| !groups.is_empty());
            let Some(mut groups) = waiting.pop() else { break };
            let chosen = [&kept[..], &groups.concat()].concat();
            match self.scan_again(before, &chosen)? {
                After::Sound => kept = chosen,
                After::Unmended(failed) if failed.iter().all(|it| !kept.contains(it)) => {
                    groups.iter_mut().for_each(|group| group.retain(|it| !failed.contains(it)));
                    waiting.push(groups.into_iter().filter(|group| !group.is_empty()).collect());
                }
                _ if groups.len() > 1 => {
                    waiting.extend([groups.split_off(groups.len() / 2), groups])
                }
                _ => {}
            }
        }
        Ok(kept)
    }

    fn scan_again(&self, before: &Before, chosen: &[usize]) -> Result<After, RunError> {
        let request = Request {
            patched: patch_of(before.paths, chosen).files(),
            extent: Extent::Deciding,
            ..self.request.clone()
        };
        let imported = request.read().map_err(|error| RunError::Broken(error.to_string()))?;
        let patched: Vec<_> = chosen.iter().map(|index| &before.paths[*index].path).collect();
        let paths: Vec<_> = imported.environments.iter().map(|it| it.graph.paths().0).collect();
        let is_spoiled = |((old, new), paths): ((&Environment, &Environment), &Vec<Path>)| {
            paths.len() != old.graph.paths().0.len()
                || has_side_effects(&old.graph, &new.graph, &patched)
        };
        if imported.broken.len() > before.broken
            || paths.len() != before.environments.len()
            || before.environments.iter().zip(&imported.environments).zip(&paths).any(is_spoiled)
        {
            return Ok(After::Spoiled);
        }
        let numbered = paths
            .iter()
            .enumerate()
            .flat_map(|(number, paths)| paths.iter().map(move |it| (number, it)));
        let after: HashMap<_, _> =
            numbered.map(|(number, path)| ((number, path.identity()), path)).collect();
        let verdict = |earlier: &Judged| {
            if !earlier.deployment.decides {
                return Ok(Some(earlier.by_settings));
            }
            let has_no_new_obstacle =
                |path: &&&Path| path.hops.all().count() <= earlier.path.hops.all().count();
            after
                .get(&(earlier.environment, earlier.path.identity()))
                .filter(has_no_new_obstacle)
                .map(|path| self.verdict_again(earlier, path))
                .transpose()
        };
        let verdicts = self.each(before.paths, verdict, || {})?;
        let unmended: Vec<_> =
            chosen.iter().copied().filter(|it| verdicts[*it] != Some(Verdict::Pass)).collect();
        let is_no_worse = |(earlier, after): (&Judged, &Option<Verdict>)| {
            [Some(Verdict::Pass), Some(earlier.by_settings)].contains(after)
        };
        Ok(match unmended.is_empty() {
            false => After::Unmended(unmended),
            true if before.paths.iter().zip(&verdicts).all(is_no_worse) => After::Sound,
            true => After::Spoiled,
        })
    }
}
