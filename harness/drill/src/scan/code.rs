//! `scan --code`: which paths have a consumer to drill, and what its verdict makes of theirs.

use std::num::NonZeroUsize;

use dlq_drill_import::graph::Kind;
use dlq_drill_import::path::Shape;
use dlq_drill_import::scenario::{Project, Sketch};

use super::{Judged, Scanner, judge};
use crate::batch::shard::Shard;
use crate::handlers::{self, Consumer};
use crate::rules::Losses;
use crate::{RunError, Verdict};

/// How to drill the code.
#[derive(Clone, Copy)]
pub(crate) struct CodeOptions {
    pub each: handlers::Options,
    /// The consumers that are this machine's to drill.
    pub shard: Shard,
}

/// Why little comes of a loss that is only of a write beside the delivery.
pub(super) const ONLY_ASIDE: &str =
    "the event is delivered, and only a lock, a counter or a notice is lost";

fn has_code(judged: &Judged, project: &Project) -> bool {
    let path = &judged.path;
    let function = path.consumer().filter(|it| it.kind == Kind::Function);
    judged.deployment.decides
        && (path.shape == Shape::UnreadQueue
            && (judged.verdict == Verdict::Pass || project.names(path.source()))
            || function.is_some_and(|it| !path.is_of_ticks() || project.names(it)))
}

impl Scanner<'_> {
    /// Gives each of `paths` that has code a verdict on that. One whose code keeps what its settings lose now passes.
    pub(super) fn drill_code(
        &self,
        paths: &mut [Judged],
        project: &Project,
        options: CodeOptions,
        mut show: impl FnMut(usize, usize),
    ) -> Result<(), RunError> {
        let with_code = (1..).zip(paths.iter_mut().filter(|it| has_code(it, project)));
        let mut own: Vec<_> =
            with_code.filter(|(number, _)| options.shard.has(*number)).map(|(_, it)| it).collect();
        // Most of a consumer's drills can run at once, so the cores that are left over go to those.
        let jobs = NonZeroUsize::new(self.jobs.get().div_ceil(own.len().max(1)))
            .unwrap_or(NonZeroUsize::MIN);
        let drill = |judged: &&mut Judged| {
            let stand_in_keeps = judged
                .scenario
                .as_ref()
                .and_then(|it| judge::keeps(&judged.pipeline, it, judged.survive));
            let sketch = Sketch::of_path(&judged.whole, &judged.path);
            let consumer = Consumer {
                sketch,
                project,
                survive: judged.survive,
                stand_in_keeps: stand_in_keeps.unwrap_or(0),
            };
            consumer.drill(&handlers::Options { jobs, ..options.each })
        };
        let mut done = 0;
        show(done, own.len());
        let verdicts = self.each(&own, drill, || {
            done += 1;
            show(done, own.len());
        })?;
        for (judged, mut code) in own.iter_mut().zip(verdicts) {
            if code.verdict == Verdict::Inconclusive && judged.path.is_of_ticks() {
                code.reason += ". If it drains a dead-letter queue, give it as the `redrive` of the function whose events are parked there";
            }
            if code.keeps_outage && judge::fails_only_in_an_outage(judged) {
                (judged.verdict, judged.by_settings, judged.losses, judged.minor) =
                    (Verdict::Pass, Verdict::Pass, Losses::default(), None);
            }
            judged.code = Some(code);
        }
        Ok(())
    }
}

/// Lets the verdict on its code, if that is worse, decide that of `judged`.
pub(super) fn conclude(judged: &mut Judged) {
    let Some(code) = &judged.code else { return };
    match (code.verdict, judged.verdict) {
        (Verdict::Fail, _) if !code.is_minor => {
            (judged.verdict, judged.minor) = (Verdict::Fail, None)
        }
        (Verdict::Fail, Verdict::Pass) => {
            (judged.verdict, judged.minor) = (Verdict::Fail, Some(ONLY_ASIDE))
        }
        // A loss in the code would not be minor, whatever that of the settings is.
        (Verdict::Inconclusive, own) if own == Verdict::Pass || judged.minor.is_some() => {
            judged.minor = None;
            (judged.verdict, judged.reasons) =
                (Verdict::Inconclusive, vec![format!("its code was not drilled: {}", code.reason)])
        }
        _ => {}
    }
}
