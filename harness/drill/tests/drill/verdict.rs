//! Bounds, `should_fail`, and the drills that prove nothing.

use std::time::Duration;

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::Verdict::*;
use dlq_drill::{Drill, Scenario};

use crate::support::{
    FAILING, INCONCLUSIVE, PASSING, assert_findings, assert_measures, drill, prepare, repository,
};

#[test]
fn the_three_day_outage_accounts_for_every_event() {
    let outcome = Drill::new(
        Scenario::from_file(repository().join("scenarios/basics/long-outage.yaml")).unwrap(),
    )
    .run()
    .unwrap();
    outcome.assert_passed();
    assert_measures(
        &outcome,
        &[(Produced, 12_000.0), (Delivered, 11_880.0), (Parked, 120.0), (Duplicates, 0.0)],
    );
}

#[test]
fn both_ends_of_a_bound_are_included_and_a_share_is_not_rounded() {
    let with = |events, expect| {
        drill(&format!("events: {{ count: {events} }}\nrelay: {{}}\nfaults: [lost_ack: {{ target: bus, times: 1 }}]\nexpect: {{ {expect} }}")).verdict
    };
    // One duplicate is 1% of 100, and more than 1% of 99.
    assert_eq!([with(100, ""), with(99, ""), with(99, "duplicates: any")], [Pass, Fail, Pass]);
    assert_eq!(
        [with(100, "delivered: { min: 100, max: 100 }"), with(100, "delivered: { min: 101 }")],
        [Pass, Fail]
    );
}

#[test]
fn should_fail_needs_exactly_its_bounds_to_break() {
    let with = |scenario, rest| drill(&format!("{scenario}{rest}")).verdict;
    assert_eq!(with(FAILING, ""), Fail);
    assert_eq!(with(FAILING, "should_fail: [aged_out]"), Pass);
    assert_eq!(with(FAILING, "should_fail: [aged_out, lost]"), Fail);
    assert_eq!(with(FAILING, "should_fail: [aged_out]\nexpect: { dead_lettered: 0 }"), Fail);
    assert_eq!(with(PASSING, "should_fail: [lost]"), Fail);
}

#[test]
fn a_drill_that_proves_nothing_is_inconclusive_and_says_why() {
    let queue = "events: { count: 1, at: 1m }\nqueues: { q: {}, other: {} }\nrelay: { from: q, worker: {} }\n";
    let cases = [
        ("events: { count: 0 }\nrelay: {}".into(), "no events"),
        (INCONCLUSIVE.into(), "the outage of bus, touched no event"),
        (format!("{PASSING}expect: {{ recovery: 1m }}"), "`recovery` is bounded but has no value"),
        (
            format!("{PASSING}expect: {{ headroom: {{ min: 1d }} }}"),
            "`headroom` is bounded but has no value",
        ),
        (format!("{PASSING}faults: [poison: {{ share: 1% }}]"), "the poison, touched no event"),
        (
            format!("{PASSING}faults: [throttle: {{ target: bus, limit: 3/s }}]"),
            "the throttle of bus, touched no event",
        ),
        // The worker's polls are refused, but with no message waiting.
        (format!("{queue}faults: [outage: {{ target: q, for: 30s }}]"), "touched no event"),
        (format!("{queue}faults: [delay: {{ target: q, add: 1s, for: 10s }}]"), "touched no event"),
        (format!("{queue}faults: [outage: {{ target: other }}]"), "touched no event"),
        (format!("{queue}faults: [pause: {{ target: relay, for: 30s }}]"), "touched no event"),
        (format!("{queue}faults: [crash: {{ target: relay, for: 30s }}]"), "touched no event"),
    ];
    for (yaml, reason) in cases {
        let outcome: dlq_drill::Outcome = drill(&yaml);
        assert!(
            outcome.verdict == Inconclusive && outcome.summary.contains(reason),
            "{yaml}\n{outcome}"
        );
    }
}

#[test]
fn a_broken_bound_outranks_an_idle_fault_and_a_lesson_with_one_is_not_proved() {
    let yaml = FAILING.replace("faults: [", "faults: [lost_ack: { target: bus, at: 9d }, ");
    assert_eq!(drill(&yaml).verdict, Fail);
    assert_eq!(drill(&format!("{yaml}should_fail: aged_out")).verdict, Inconclusive);
}

#[test]
fn a_healthy_event_never_delivered_breaks_any_bound_on_recovery() {
    let outcome = drill(&format!("{FAILING}expect: {{ aged_out: any, recovery: 400d }}"));
    assert_findings(&outcome, &[(Recovery, NeverRecovered, 60)]);
    assert_eq!((outcome.verdict, outcome.measure(Recovery)), (Fail, None));
}

#[test]
fn what_is_left_at_max_time_is_stuck() {
    let outcome = drill(&format!("{FAILING}max_time: 30m"));
    assert_findings(&outcome, &[(Stuck, StillFailing, 60)]);
    assert_eq!(outcome.duration_s, 1800.0);
}

#[test]
fn the_lead_of_an_alarm_runs_from_its_minute_to_the_first_loss() {
    // The first message is sent after a 10 ms refusal at 60s. The alarm sees it at 120s.
    let outcome = drill(&FAILING.replace("from: orders,", "from: orders, retry: { attempts: 1 },"));
    assert_measures(&outcome, &[(AlarmLead, 3540.01), (Headroom, 0.0), (PeakDepth, 60.0)]);
}

#[test]
fn every_broken_bound_has_a_finding_with_a_story() {
    let broken = "delivered: { min: 100% }, poison: { min: 1 }, dead_lettered: 0, healthy_dead_lettered: 0, peak_depth: 0, \
        headroom: { min: 1m }, alarm_lead: { min: 1d }, peak_bus_rate: 0, peak_concurrency: 0, invocations: 0, \
        sqs_requests: 0, max_copies: 0, latency_p99: { min: 1h }, produced: { max: 1 }";
    let outcome = drill(&format!("{FAILING}expect: {{ {broken} }}"));
    assert_eq!(outcome.checks.iter().filter(|check| check.held == Some(false)).count(), 15);
    for check in outcome.checks.iter().filter(|check| check.held == Some(false)) {
        let mut findings =
            outcome.findings.iter().filter(|finding| finding.measure == check.measure);
        assert!(
            findings.any(|finding| finding.count > 0
                && finding.story.len() > 1
                && !finding.fix.is_empty()),
            "{}\n{outcome}",
            check.measure
        );
    }
}

#[test]
fn the_suggested_line_fixes_the_drill() {
    let scenario = Scenario::from_yaml(FAILING).unwrap();
    let yaml = Drill::new(scenario.clone()).run().unwrap().findings[0].yaml.clone().unwrap();
    Drill::new(scenario.set([yaml.replacen(": ", "=", 1).as_str()]).unwrap())
        .run()
        .unwrap()
        .assert_passed();
}

#[test]
fn a_drill_that_would_spin_for_hours_ends_at_the_limit_and_names_the_busy_part() {
    let spinning = prepare(
        "events: { count: 1, to: dlq }\nqueues: { dlq: { retention: 14d } }\nredrive: { from: dlq, to: dlq, cron: { every: 1m } }",
    );
    let outcome = spinning.timeout(Duration::from_millis(300)).run().unwrap();
    assert!(
        outcome.verdict == Inconclusive && outcome.summary.contains("`redrive` the busiest"),
        "{outcome}"
    );
}
