//! What a result says in words and in the figures behind its charts.

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use serde_json::{Value, json};

use crate::support::{FAILING, PASSING, assert_findings, assert_measures, drill};

const DOWN: &str = "events: { count: 1 }\nfaults: [outage: { target: bus }]\n";

#[test]
fn the_summary_leads_with_the_worst_fate_and_names_the_bounds() {
    let lost = format!("{DOWN}relay: {{}}\n");
    let cases = [
        (PASSING.into(), "No event was lost (of 3 events, 3 delivered), and every bound held."),
        (lost.clone(), "Events were lost (of 1 event, 1 lost), and the bound on `lost` broke."),
        (
            format!("{lost}expect: {{ lost: 1 }}"),
            "Events were lost (of 1 event, 1 lost), which the scenario's bounds allow.",
        ),
        (
            format!("{lost}should_fail: lost"),
            "Events were lost (of 1 event, 1 lost), and the bound on `lost` broke, as this known-bad design is meant to show.",
        ),
        (
            format!("{PASSING}should_fail: [lost, stuck]"),
            "No event was lost (of 3 events, 3 delivered), but the bounds on `stuck` and `lost` did not break as `should_fail` says.",
        ),
        (
            format!("{lost}max_time: 9s"),
            "Events were left undelivered (of 1 event, 1 stuck), and the bound on `stuck` broke.",
        ),
        (
            FAILING.into(),
            "Events were lost (of 120 events, 60 aged out and 60 delivered), and the bound on `aged_out` broke.",
        ),
    ];
    for (yaml, summary) in cases {
        assert_eq!(drill(&yaml).summary, summary);
    }
}

#[test]
fn a_bound_with_no_value_says_why() {
    let cases = [
        ("recovery: 1m", "no outage"),
        ("peak_depth: 1", "no message"),
        ("peak_iterator_age: 1m", "nothing was read"),
    ];
    for (bound, reason) in
        cases.into_iter().chain([("alarm_lead: { min: 1m }", "no event was lost")])
    {
        let summary =
            drill(&format!("events: {{ count: 1 }}\nrelay: {{}}\nexpect: {{ {bound} }}")).summary;
        assert!(summary.contains(&format!("since {reason}")), "{summary}");
    }
}

#[test]
fn a_story_names_each_kind_of_place_and_ends_with_the_fate() {
    let to_lot = "queues: { lot: { retention: 1m } }\nrelay: { dead_letter_to: lot }";
    let cases: [(String, &[&str]); 4] = [
        (to_lot.into(), &["producer invoked relay with it", "Lambda ran relay with it", "relay returned success", "it is parked in lot"]),
        (
            "producer: { spool: true }\nqueues: { q: {} }\nrelay: { from: q }\nmax_time: 9s".into(),
            &["producer wrote it to its spool", "the drill ended with it stuck in q"],
        ),
        (
            "streams: { s: {} }\nqueues: { q: { retention: 1m } }\nrelay: { from: s, dead_letter_to: q }
redrive: { from: q, cron: { every: 1h } }".into(),
            &["relay returned success, and Lambda moved past it in s", "no copy is left: it has aged out"],
        ),
        ("relay: {}".into(), &["no copy is left: it is lost"]),
    ];
    for (pipeline, lines) in cases {
        let outcome = drill(&format!("{DOWN}{pipeline}"));
        let is_told =
            |line: &&str| outcome.findings[0].story.iter().any(|moment| moment.what == *line);
        assert!(lines.iter().all(is_told), "{outcome}");
    }
}

#[test]
fn what_is_left_lying_is_put_down_to_where_it_lies() {
    let spooled = "events: { count: 1 }\nproducer: { spool: true }\nqueues: { q: { retention: 1m } }\nrelay: { from: q }\n";
    let outcome = drill(&format!("{spooled}faults: [poison: {{ count: 1, kind: crash }}]"));
    assert_findings(&outcome, &[(AgedOut, PoisonLooped, 1)]);
    let outcome = drill(&format!("{spooled}faults: [outage: {{ target: q }}]\nmax_time: 9s"));
    assert_findings(&outcome, &[(Stuck, StillFailing, 1)]);
    // The second event keeps the run going until the first has expired in a queue that nothing reads.
    let outcome = drill(
        "events: { count: 2, for: 10m }\nqueues: { lot: { retention: 1m } }\nrelay: { dead_letter_to: lot }
faults: [outage: { target: bus, for: 1m }]",
    );
    assert_findings(&outcome, &[(AgedOut, NoRedrive, 1)]);
    assert_measures(&outcome, &[(Delivered, 1.0)]);
}

#[test]
fn a_crash_at_a_time_kills_as_many_as_hold_events_and_one_at_a_point_waits_for_it() {
    // Three invocations are waiting for a slow reply when the crash begins.
    let slow = "events: { count: 3 }\nrelay: {}\nexpect: { duplicates: any }\nfaults:\n- delay: { target: bus, add: 1s }";
    for (crash, killed) in [("times: 2", 2.0), ("times: 3", 3.0), ("when: after_receive", 0.0)] {
        let outcome =
            drill(&format!("{slow}\n- crash: {{ target: relay, at: 500ms, for: 1ms, {crash} }}"));
        assert_measures(&outcome, &[(InvocationErrors, killed)]);
    }
}

#[test]
fn the_figures_behind_the_charts_follow_the_events() {
    // The first two events fail, are moved at 5s and 6s, and are redriven at 20s.
    let outcome = drill(
        "events: { count: 3, for: 3s }
queues: { orders: { visibility_timeout: 5s, dead_letter: { queue: dlq, max_receives: 1 } }, dlq: {} }
relay: { from: orders, retry: { attempts: 1 } }
redrive: { from: dlq, cron: { every: 20s } }
faults: [outage: { target: bus, for: 1500ms }]",
    );
    let detail = serde_json::to_value(outcome).unwrap()["detail"].take();
    let all = |list: &Value| list.as_array().unwrap().clone();
    let numbers = |list: &Value| {
        all(list).iter().map(|number| number.as_f64().unwrap().floor()).collect::<Vec<_>>()
    };
    let name =
        |node: &Value| detail["nodes"][node.as_u64().unwrap() as usize]["name"].as_str().unwrap();
    let mut paths: Vec<_> = all(&detail["paths"])
        .iter()
        .map(|path| format!("{}>{} {}", name(&path["from"]), name(&path["to"]), path["events"]))
        .collect();
    paths.sort();
    let expected = [
        "dlq>redrive 2",
        "orders>dlq 2",
        "orders>relay 3",
        "producer>orders 3",
        "redrive>bus 2",
        "relay>bus 1",
    ];
    assert_eq!(paths, expected);

    // A reading ends with each second in which something happened, and with each lull.
    assert_eq!(numbers(&detail["times_s"]), [1.0, 2.0, 3.0, 5.0, 6.0, 7.0, 20.0, 21.0, 21.0]);
    assert_eq!(
        (&detail["progress"], &detail["bus_requests"]),
        (&json!([1, 1, 3, 0, 1, 1, 0, 4, 0]), &json!(5))
    );
    let series = |chart: &str, name: &str| {
        numbers(
            &all(&detail["series"])
                .iter()
                .find(|series| series["chart"] == chart && series["name"] == name)
                .unwrap()["values"],
        )
    };
    assert_eq!(series("events", "produced")[..4], [1.0, 2.0, 3.0, 3.0]);
    assert_eq!(series("events", "delivered")[6..], [1.0, 3.0, 3.0]);
    assert_eq!(series("replies", "failed")[..3], [1.0, 1.0, 0.0]);
    assert_eq!(series("depth", "dlq")[3..], [0.0, 1.0, 2.0, 2.0, 2.0, 0.0]);
    assert_eq!(series("age", "dlq")[3..], [0.0, 6.0, 7.0, 20.0, 20.0, 0.0]);
}
