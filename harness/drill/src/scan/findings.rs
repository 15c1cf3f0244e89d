//! What a scan has to say: each rule's findings, with the fix that was proven for those that are errors.

use std::collections::HashSet;

use dlq_drill_core::time::{Millis, spell};
use dlq_drill_import::graph::{Graph, Kind};
use dlq_drill_import::path::Shape;
use dlq_drill_import::{Broken, Skipped};

use super::code::ONLY_ASIDE;
use super::{Judged, Scanner, judge};
use crate::rules::{self, Evidence, Level, Loss, RuleFinding};
use crate::{Measure, Verdict};

/// The rule whose findings are about the whole of a path, although they are only notes.
const UNKNOWN_VALUE: &str = "unknown_value";
pub(crate) const CODE_LOSES: &str = "code_loses_events";

/// The errors first.
pub(super) fn of(
    scanner: &Scanner,
    paths: &[Judged],
    broken: &[Broken],
    skipped: &[Skipped],
) -> Vec<RuleFinding> {
    let unjudged = skipped.iter().filter(|it| !it.is_harmless).flat_map(rules::of_skipped);
    let mut findings: Vec<_> =
        broken.iter().flat_map(rules::of_file).chain(unjudged).map(of_resource).collect();
    let mut noted = HashSet::new();
    for (index, judged) in paths.iter().enumerate() {
        let survive = judged.survive;
        for finding in found(&judged.whole, judged, survive) {
            let finding = RuleFinding { path: Some(index), ..finding };
            if finding.level != Level::Note || finding.rule == UNKNOWN_VALUE {
                let mut finding = of_path(finding, judged, survive);
                let is_aside = judged.code.as_ref().is_some_and(|it| it.is_minor);
                let minor = if finding.rule == CODE_LOSES {
                    is_aside.then_some(ONLY_ASIDE)
                } else {
                    judged.minor
                };
                if let Some(why) =
                    minor.filter(|_| !scanner.is_strict && finding.level == Level::Error)
                {
                    // A baseline that has it as minor does not accept it once it is more than that.
                    finding.fingerprint += " (minor)";
                    finding.message += &format!(" This is minor, since {why}.");
                    finding.level = Level::Note;
                } else if !judged.deployment.decides {
                    finding.message +=
                        " Production decides the status, and this is not production.";
                    finding.level = Level::Note;
                }
                findings.push(finding);
            } else if judged.deployment.decides {
                // Several paths may share the resource.
                let finding = Some(of_resource(finding));
                findings.extend(finding.filter(|it| noted.insert(it.fingerprint.clone())));
            }
        }
    }
    findings.sort_by_key(|finding| finding.level);
    findings
}

fn found(graph: &Graph, judged: &Judged, survive: Millis) -> Vec<RuleFinding> {
    let outage = judged.outage_drill.as_ref().map(|drilled| &drilled.outcome);
    let loss = outage.filter(|_| judged.losses.outage).map(|outcome| Loss {
        cause: outcome.findings.first().map(|finding| finding.cause),
        was_dead_lettered: outcome.measure(Measure::DeadLettered) > Some(0.0),
        // The figure of a path that takes no event says nothing of its outage.
        keeps: judged
            .keeps
            .filter(|_| judged.path.hops.blocked.is_empty())
            .map(|keeps| keeps.to_string()),
    });
    let is_inconclusive = judged.verdict == Verdict::Inconclusive;
    let harmless = [judged.pipeline.tree.why_unknown(), judged.path.stand_ins.clone()].concat();
    rules::of_path(&Evidence {
        path: &judged.path,
        graph,
        losses: judged.losses,
        short_life: judge::short_life(&judged.path, survive)
            .filter(|it| it.is_certain && !is_inconclusive),
        scenario: judged.scenario.as_ref(),
        survive,
        loss,
        neighbours: judged.poisoned.filter(|_| judged.losses.poison).map(|it| it.neighbours),
        is_inconclusive,
        code: judged.code_loss(),
        doubts: if is_inconclusive { &judged.reasons } else { &harmless },
    })
}

fn of_resource(finding: RuleFinding) -> RuleFinding {
    let RuleFinding { rule, place, headline, .. } = &finding;
    let fingerprint =
        format!("{rule}: {}: {}{}", place.at.file, place.resource, finding.fingerprint);
    RuleFinding { fingerprint, message: headline.clone(), ..finding }
}

fn of_path(mut finding: RuleFinding, judged: &Judged, survive: Millis) -> RuleFinding {
    let path = &judged.path;
    if finding.level == Level::Error && finding.fix.is_none() {
        finding.proven = judged.fix.as_ref().map(|_| path.stand_ins.is_empty());
        finding.in_patch = judged.fix.as_ref().is_some_and(|it| it.is_in_diff);
        finding.fix = Some(fix(judged, survive));
    }
    let cause = finding.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
    let fix = finding.fix.as_ref().map(|fix| format!(". Fix: {fix}")).unwrap_or_default();
    finding.message = format!("{}: {}{cause}{fix}.", path.title(), finding.headline);
    let fingerprint = format!("{}: {}{}", finding.rule, path.identity(), finding.fingerprint);
    RuleFinding { fingerprint, ..finding }
}

fn fix(judged: &Judged, survive: Millis) -> String {
    let path = &judged.path;
    let Some(fix) = &judged.fix else {
        let is_pipe = path.consumer().is_some_and(|node| node.kind == Kind::Pipe);
        return if !judged.deployment.decides {
            format!(
                "`--env {}` looks for a change that keeps them",
                judged.deployment.environments.first().map_or("", |it| it)
            )
        } else if judged.minor.is_some() {
            "`--strict` looks for a change that keeps them".into()
        } else if path.shape == Shape::Execution
            && path.consumer().is_some_and(|it| it.kind == Kind::StateMachine)
        {
            "let a Standard execution fail, so that it can be redriven, or catch the error and send the whole event to a queue that its role may write to".into()
        } else if path.shape == Shape::Execution {
            "put the events in a queue that the task reads, or start the task from a Standard state machine".into()
        } else if is_pipe && path.source().kind == Kind::Table {
            "no setting of a pipe keeps a table's records for over 1d; read them from a Kinesis stream, or with a function that has a bucket for its failures".into()
        } else {
            format!(
                "no setting was found that keeps them for {}; have the code store what it cannot pass on",
                spell(survive)
            )
        };
    };
    let unproven = "not proven: the files do not show that where its failures go keeps them";
    let standing = match &fix.edits {
        _ if !path.stand_ins.is_empty() && path.shape == Shape::Stream => {
            format!("{unproven} whole, as a bucket does and a queue or a topic does not")
        }
        _ if !path.stand_ins.is_empty() => unproven.into(),
        Ok(_) if fix.is_in_diff => "proven, and in `--patch`".into(),
        Ok(_) => "proven; a diff would show a secret, so only `--write` applies it".into(),
        Err(why) => format!("proven, but not in `--patch`: {why}"),
    };
    let remarks: String = fix.remarks.iter().map(|it| format!("; {it}")).collect();
    format!("{} ({standing}){remarks}", fix.words)
}
