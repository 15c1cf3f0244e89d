//! The ordered part of a search, and the keys with which its faults pick out one call.

use dlq_drill::Reason;
use std::time::Duration;

use dlq_drill::Measure::*;
use dlq_drill::{Invocation, Search};
use serde_json::json;

use crate::support::*;

/// Five events a second apart, each published once and then parked if that fails.
const ONE_TRY: &str = "events: { rate: 1/s, for: 5s }
queues: { q: { dead_letter: { queue: dlq, max_receives: 1 } }, dlq: {} }
relay: { from: q, retry: { attempts: 1 } }
";

#[test]
fn skip_lets_so_many_matching_calls_through_first() {
    let parked = |keys: &str| {
        let outcome = drill(&format!("{ONE_TRY}faults: [outage: {{ target: bus, {keys} }}]"));
        (outcome.findings[0].count, outcome.findings[0].event)
    };
    assert_eq!(parked("skip: 2"), (3, Some(2)));
    assert_eq!(parked("skip: 3, times: 1"), (1, Some(3)));
    // Only the calls in its window count, and the first of those is for event 2.
    assert_eq!(parked("skip: 1, at: 2s"), (2, Some(3)));
    let never = drill(&format!("{ONE_TRY}faults: [outage: {{ target: bus, skip: 5 }}]"));
    assert_doubted(&never, Reason::IdleFault);
}

#[test]
fn a_crash_before_a_call_undoes_it_and_one_after_it_does_not() {
    let crash = |keys: &str| {
        let yaml = ONE_TRY.replace("max_receives: 1", "max_receives: 2");
        drill(&format!("{yaml}faults: [crash: {{ target: relay, place: bus, {keys} }}]"))
    };
    crash("when: before_call, skip: 3").assert_passed();
    let after = crash("when: after_call, skip: 3");
    assert_measures(&after, &[(Delivered, 5.0), (Duplicates, 1.0)]);
    assert_eq!(after.findings[0].event, Some(3));
    assert_doubted(&crash("when: after_call, calls: delete"), Reason::IdleFault);
}

/// Its relay makes three kinds of call: a receive, a send and a delete.
const PLAIN: &str = "events: { count: 2 }\nqueues: { q: {} }\nrelay: { from: q }\n";

#[test]
fn depth_1_is_each_failure_of_each_call_and_depth_2_is_what_those_bring_out() {
    let sandbox = Sandbox::with(&[("s.yaml", &format!("{PLAIN}search: {{ kinds: lost_ack }}"))]);
    let search = |more: &[&str]| {
        let arguments = [&["search", "s.yaml", "--format", "json"], more].concat();
        sandbox.run(&arguments).expect(0, &[]).json().remove(0)
    };
    // The reply to each of the three is lost once, and for an hour.
    let first = search(&["--depth", "1"]);
    assert_eq!((&first["runs"], &first["complete_depth"]), (&json!(6), &json!(1)), "{first}");
    let second = search(&["--depth", "2"]);
    assert_eq!(second["complete_depth"], 2);
    assert!(second["coverage"]["calls"]["relay → bus: send, after a failure"].is_object());
    assert!(sandbox.read("reports/s-search/report.html").contains("relay → q: delete"));

    // What was not all run is not called complete.
    assert_eq!(search(&["--depth", "2", "--runs", "7"])["complete_depth"], 1);
    assert_eq!(search(&["--depth", "2", "--runs", "5"])["complete_depth"], 0);
    assert_eq!(search(&["--depth", "2", "--set", "search.max_faults=1"])["runs"], 6);
    for shard in ["1", "2"] {
        search(&["--depth", "2", "--shard", &format!("{shard}/2"), "--out", shard]);
    }
    let merged = sandbox.run(&["report", "1", "2", "--format", "json"]).json().pop().unwrap();
    assert_eq!(merged["coverage"], second["coverage"]);
}

#[test]
fn a_place_that_the_scenario_slows_has_as_many_cases_as_any() {
    let yaml = format!(
        "{PLAIN}search: {{ kinds: lost_ack }}\nfaults: [delay: {{ target: bus, add: 5ms }}]"
    );
    assert_eq!(Search::new(prepare(&yaml)).depth(1).run().unwrap().runs, 6);
}

#[test]
fn what_is_spared_is_never_hit() {
    let swallows = |Invocation { records, context, .. }| async move {
        for record in records {
            let _ = publish(&context, &record.body).await;
        }
        Ok(Vec::new())
    };
    let search = |spare: &str| {
        let yaml = format!("{PLAIN}search: {{ kinds: [outage, throttle], spare: {spare} }}");
        Search::new(prepare(&yaml).handler("relay", swallows)).runs(80).run().unwrap()
    };
    assert!(search("q").counterexample.is_some());
    // The built-in producer has no spool, and would lose events too if its sends failed.
    search("bus").assert_passed();
}

#[test]
fn duplicates_stop_a_search_only_if_the_scenario_bounds_them() {
    let search = |expect: &str| {
        let yaml = format!("{PLAIN}search: {{ kinds: lost_ack }}\n{expect}");
        Search::new(prepare(&yaml)).depth(1).run().unwrap()
    };
    let unasked = search("");
    assert!(unasked.has_passed() && unasked.to_string().contains("had duplicates"), "{unasked}");
    let asked = search("expect: { duplicates: 0 }").counterexample.unwrap();
    assert_eq!(asked.outcome.findings[0].measure, Duplicates);
}

#[test]
fn a_crash_counts_only_its_own_target_s_calls_to_its_place_within_its_window() {
    let repeated = |keys: &str| {
        let yaml = ONE_TRY.replace("max_receives: 1", "max_receives: 2");
        let outcome =
            drill(&format!("{yaml}faults: [crash: {{ target: relay, when: after_call, {keys} }}]"));
        (outcome.findings[0].count, outcome.findings[0].event)
    };
    // The producer's sends and Lambda's own calls are not the relay's.
    assert_eq!(repeated("skip: 2"), (1, Some(2)));
    assert_eq!(repeated("skip: 1, at: 2s"), (1, Some(3)));
    let elsewhere = "faults: [crash: { target: relay, when: after_call, place: dlq }]";
    assert_doubted(&drill(&format!("{ONE_TRY}{elsewhere}")), Reason::IdleFault);
}

#[test]
fn a_search_of_nothing_is_refused() {
    let refusal = |search: Search| search.run().unwrap_err().to_string();
    assert!(refusal(Search::new(prepare(PLAIN)).depth(0)).contains("no runs"));
    assert!(refusal(Search::new(prepare(PLAIN)).runs(0)).contains("no runs"));
}

#[test]
fn a_scenario_that_gives_no_verdict_by_itself_is_not_searched() {
    let refusal = |drill| Search::new(drill).depth(1).run().unwrap_err().to_string();
    assert!(refusal(prepare(&PLAIN.replace("count: 2", "count: 0"))).contains("no verdict"));
    // This keeps its thread busy, so only the wall clock ends the run.
    let spins = |_| async {
        loop {
            tokio::task::yield_now().await;
        }
    };
    let cut_short = prepare(PLAIN).handler("relay", spins).timeout(Duration::from_millis(1));
    assert!(refusal(cut_short).contains("no verdict"));
}

#[test]
fn the_table_counts_the_cases_that_hit_and_a_retry_is_a_call_of_its_own() {
    let search = |kind: &str| {
        let sandbox = Sandbox::with(&[(
            "s.yaml",
            &format!("{PLAIN}search: {{ kinds: {kind}, longest: 1m }}"),
        )]);
        sandbox.run(&["search", "s.yaml", "--depth", "2", "--format", "json"]).json().remove(0)
    };
    let calls = &search("lost_ack")["coverage"]["calls"];
    assert_eq!(calls["relay → bus: send"], json!({"reply lost once": 1, "replies lost": 1}));
    assert!(search("crash")["coverage"]["calls"]["relay → bus: send, after a failure"].is_object());
    assert!(
        search("partial_failure")["coverage"]["calls"]["relay → q: delete, after a failure"]
            .is_object()
    );
}
