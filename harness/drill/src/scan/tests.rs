//! What makes a scan's status, on paths that are drilled once and then changed.

use std::sync::LazyLock;
use std::time::Duration;

use dlq_drill_core::time::HOUR;
use dlq_drill_import::graph::{self, Obstacle};
use dlq_drill_import::path::{ObjectLife, Shape};
use serde_json::json;

use super::*;
use crate::Verdict::{Fail, Inconclusive, Pass};
use crate::batch::shard::Shard;
use crate::handlers::{self, CodeVerdict};

pub(super) const SURVIVE: Millis = 2 * HOUR;

fn read(files: &[(&str, &str)]) -> Imported {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    Request { path: folder.path().into(), ..Request::default() }.read().unwrap()
}

/// The function `F`, which has this `event`, and the queue `Q` with these properties.
fn candidate(event: &str, queue: &str) -> rows::Candidate {
    let template = format!(
        "Transform: AWS::Serverless-2016-10-31
Resources:
  F: {{ Type: AWS::Serverless::Function, Properties: {{ Events: {{ E: {event} }} }} }}
  Q: {{ Type: AWS::SQS::Queue, Properties: {{ {queue} }} }}"
    );
    let all = rows::candidates(&read(&[("template.yaml", &template)]).environments, SURVIVE).0;
    all.into_iter().find(|it| it.path.consumer().is_some()).unwrap()
}

const POLLS: &str = "{ Type: SQS, Properties: { Queue: !GetAtt Q.Arn } }";

/// Its queue keeps events for an hour, so it fails.
pub(super) static BRIEF: LazyLock<Judged> =
    LazyLock::new(|| Judged::new(&candidate(POLLS, "MessageRetentionPeriod: 3600")).unwrap());

/// It loses a tick after Lambda's two retries, which is minor since the next comes soon.
pub(super) static TICKS: LazyLock<Judged> = LazyLock::new(|| {
    Judged::new(&candidate("{ Type: Schedule, Properties: { Schedule: rate(1 hour) } }", ""))
        .unwrap()
});

pub(super) fn obstacle(standing: graph::Standing) -> Vec<Obstacle> {
    let (hop, headline, why, fix) = Default::default();
    let end = || (String::new(), BRIEF.path.place());
    vec![Obstacle { standing, hop, headline, why, fix, ends: [end(), end()] }]
}

pub(super) fn life(length: Millis, is_certain: bool) -> Option<ObjectLife> {
    Some(ObjectLife { bucket: Default::default(), length, is_certain, at: BRIEF.path.place() })
}

#[test]
fn the_worse_of_the_code_and_the_settings_decides() {
    // Each is a verdict, and whether its loss is minor.
    let [pass, unsure, minor, fail] =
        [(Pass, false), (Inconclusive, false), (Fail, true), (Fail, false)];
    for (path, settings, code, expected) in [
        (&BRIEF, pass, pass, pass),
        (&BRIEF, pass, unsure, unsure),
        (&BRIEF, pass, minor, minor),
        (&BRIEF, pass, fail, fail),
        (&BRIEF, unsure, pass, unsure),
        (&BRIEF, unsure, minor, unsure),
        (&BRIEF, unsure, fail, fail),
        (&BRIEF, minor, unsure, unsure),
        (&BRIEF, minor, fail, fail),
        (&BRIEF, fail, pass, fail),
        (&BRIEF, fail, unsure, fail),
        (&BRIEF, fail, minor, fail),
        (&TICKS, minor, unsure, unsure),
        (&TICKS, fail, unsure, fail),
    ] {
        let (failure, reason, handler, scenario, event, made_up) = Default::default();
        let (verdict, is_minor) = code;
        let own = CodeVerdict {
            verdict,
            is_minor,
            keeps_outage: false,
            failure,
            reason,
            handler,
            scenario,
            event,
            made_up,
        };
        let mut judged = Judged {
            verdict: settings.0,
            minor: settings.1.then_some(""),
            code: Some(own),
            ..Judged::clone(path)
        };
        code::conclude(&mut judged);
        assert_eq!((judged.verdict, judged.minor.is_some()), expected, "{settings:?} {code:?}");
    }
}

#[test]
fn code_that_outlasts_an_outage_makes_up_for_nothing_else() {
    assert!(judge::fails_only_in_an_outage(&TICKS));
    // No code can keep what expires while it does not run.
    assert!(!judge::fails_only_in_an_outage(&BRIEF));
    let changes: [fn(&mut Judged); 5] = [
        |it| it.losses.poison = true,
        |it| it.path.hops.open = obstacle(graph::Standing::Unknown("Key".into())),
        |it| it.path.object_life = life(HOUR, false),
        |it| it.path.stand_ins.push("its failures leave the files".into()),
        |it| it.scenario = None,
    ];
    for (number, change) in changes.iter().enumerate() {
        let mut judged = TICKS.clone();
        change(&mut judged);
        assert!(!judge::fails_only_in_an_outage(&judged), "change {number}");
    }
}

#[test]
fn the_stored_drills_of_a_path_that_is_in_doubt_do_not_pass() {
    let mut candidate = candidate(POLLS, "");
    candidate.path.hops.open = obstacle(graph::Standing::Unknown("Key".into()));
    let judged = Judged::new(&candidate).unwrap();
    assert_eq!(
        Vec::from_iter(judged.drills().map(|(_, it)| it.outcome.verdict)),
        [Inconclusive; 2]
    );
}

#[test]
fn the_code_is_to_blame_for_a_loss_within_what_its_settings_keep() {
    let keeps = |survive| judge::keeps(&BRIEF.pipeline, BRIEF.scenario.as_ref().unwrap(), survive);
    assert_eq!(keeps(HOUR / 2), Some(HOUR / 2));
    // The last try is at most 30s before the hour is over, and the figure is within 1% of that.
    assert!((HOUR - 66_000..=HOUR).contains(&keeps(SURVIVE).unwrap()));
}

#[test]
fn code_that_is_named_or_runs_in_production_gets_a_verdict_and_excuses_nothing_if_it_is_not_found()
{
    let drilled = |judged: &Judged, settings: &str| {
        let project = read(&[("dlq-drill.yaml", settings)]).project();
        let (jobs, request) = (NonZeroUsize::MIN, &Request::default());
        let each = handlers::Options { depth: 1, timeout: Duration::from_secs(60), jobs };
        let scanner = Scanner { request, survive: SURVIVE, is_strict: false, jobs, code: None };
        let (mut paths, options) = ([judged.clone()], CodeOptions { each, shard: Shard::WHOLE });
        scanner.drill_code(&mut paths, &project, options, |_, _| {}).unwrap();
        assert_eq!(paths[0].verdict, judged.verdict);
        paths[0].code.is_some()
    };
    let mut elsewhere = BRIEF.clone();
    elsewhere.deployment.decides = false;
    let unread = |verdict| {
        let mut judged = Judged { verdict, ..BRIEF.clone() };
        judged.path.shape = Shape::UnreadQueue;
        judged
    };
    for (judged, name, expected) in [
        (BRIEF.clone(), "Other", true),
        (elsewhere, "F", false),
        (TICKS.clone(), "Other", false),
        (TICKS.clone(), "F", true),
        (unread(Pass), "Other", true),
        (unread(Fail), "Other", false),
        (unread(Fail), "Q", true),
    ] {
        assert_eq!(
            drilled(&judged, &format!("code: {{ {name}: {{}} }}")),
            expected,
            "{} {name}",
            judged.title
        );
    }
}

/// A scan of `path` alone, which has an error for each of `fingerprints`.
fn scan(path: &Judged, fingerprints: &[&str]) -> Scan {
    let scanner = Scanner {
        request: &Request::default(),
        survive: SURVIVE,
        is_strict: true,
        jobs: NonZeroUsize::MIN,
        code: None,
    };
    let paths = vec![path.clone()];
    let error = findings::of(&scanner, &paths, &[], &[]).remove(0);
    let findings = fingerprints
        .iter()
        .map(|it| RuleFinding { fingerprint: it.to_string(), ..error.clone() })
        .collect();
    let (warnings, skipped, patch, diff) = Default::default();
    Scan { survive: SURVIVE, has_code: false, paths, findings, warnings, skipped, patch, diff }
}

#[test]
fn a_baseline_accepts_one_finding_for_each_entry_and_none_of_a_path_that_keeps_less() {
    let standing = |fingerprints, kept_s: u64| {
        let paths = json!([{"identity": BRIEF.path.identity(), "keeps_s": kept_s}, {"identity": "another", "keeps_s": 1}]);
        let baseline = json!({"findings": [{"fingerprint": "a"}], "paths": paths});
        let mut scan = scan(&BRIEF, fingerprints);
        serde_json::from_value::<Baseline>(baseline)
            .unwrap()
            .accept(&mut scan.findings, &scan.paths);
        scan.standing(0)
    };
    assert_eq!(standing(&["a"], 3600), Standing::Accepted);
    assert_eq!(standing(&["a"], 4000), Standing::Fail);
    assert_eq!(standing(&["a", "a"], 3600), Standing::Fail);
    assert_eq!(standing(&["a", "b"], 3600), Standing::Fail);
}

#[test]
fn a_minor_loss_that_counts_stands_as_a_failure() {
    assert_eq!(
        [&[][..], &["a"]].map(|it| scan(&TICKS, it).standing(0)),
        [Standing::Minor, Standing::Fail]
    );
}

#[test]
fn a_path_whose_stand_in_keeps_nothing_more_has_a_figure_for_a_baseline() {
    let mut candidate = candidate(POLLS, "MessageRetentionPeriod: 600");
    candidate.path.stand_ins.push("its failures leave the files".into());
    assert!(Judged::new(&candidate).unwrap().keeps.is_some_and(|it| it.withstood <= HOUR / 6));
}
