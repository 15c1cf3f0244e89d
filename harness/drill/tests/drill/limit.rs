//! `limit`, against values that are worked out by hand.
//!
//! Each pipeline is small enough that its limit follows from its settings by arithmetic. The
//! bisection must then bracket that value.

use serde_json::{Value, json};

use crate::support::{FAILING, Sandbox};

/// One event reaches the dead-letter queue within a second, and is tried again on each hour.
const HOURLY: &str = "events: { count: 1 }
streams: { orders: {} }
queues: { dlq: { retention: 3d 23h 30m } }
relay: { from: orders, dead_letter_to: dlq }
redrive: { from: dlq, cron: { every: 1h } }
faults: [outage: { target: bus, for: 49h 30m }]";

/// Runs `limit` on `yaml`, expects the exit `status`, and gives the JSON result.
fn limit(yaml: &str, vary: &str, more: &[&str], status: i32) -> Value {
    let arguments = [&["limit", "s.yaml", "--format", "json", "--vary", vary], more].concat();
    Sandbox::with(&[("s.yaml", yaml)]).run(&arguments).expect(status, &[]).json().remove(0)
}

/// The turn at `expected` must lie between the two values, and they within 1% of each other.
#[track_caller]
fn assert_turns_at(result: &Value, expected: f64, passes_below: bool) {
    let [passes, fails] = ["passes_at", "fails_at"].map(|key| result[key].as_f64().unwrap());
    let (low, high) = if passes_below { (passes, fails) } else { (fails, passes) };
    assert!(low <= expected && expected <= high && high <= low * 1.01, "{result}");
}

#[test]
fn an_outage_may_last_until_the_last_tick_before_the_retention_ends() {
    let result = limit(HOURLY, "faults.0.outage.for=1h..14d", &["--jobs", "1"], 0);
    assert_turns_at(&result, 95.0 * 3600.0, true);
    assert_eq!(limit(HOURLY, "faults.0.outage.for=14d..1h", &["--jobs", "7"], 0), result);
}

#[test]
fn the_retention_must_reach_the_first_tick_after_the_outage() {
    assert_turns_at(&limit(HOURLY, "queues.dlq.retention=1m..14d", &[], 0), 50.0 * 3600.0, false);
}

#[test]
fn a_redrive_must_be_fast_enough_for_the_last_event() {
    // The pass starts at 1h, so the last of 601 events is in time if 600 gaps fit into 95 seconds.
    let yaml = "events: { count: 601, to: dlq }\nqueues: { dlq: {} }
redrive: { from: dlq, cron: { every: 1h } }\nexpect: { latency_max: 1h 95s }";
    assert_turns_at(&limit(yaml, "redrive.rate=30/m..100/s", &[], 0), 600.0 / 95.0, false);
}

#[test]
fn counts_shares_sizes_and_whole_seconds_end_at_neighbours() {
    let ends = |result: Value| json!([result["passes_at"], result["fails_at"]]);
    let yaml = "events: { count: 1 }\nqueues: { q: {} }\nrelay: { from: q }\nexpect: { invocation_errors: 0 }
faults: [outage: { target: bus, times: 2 }]";
    assert_eq!(ends(limit(yaml, "relay.retry.attempts=1..20", &[], 0)), json!([3, 2]));
    let slow = yaml
        .replace("outage: { target: bus, times: 2 }", "delay: { target: bus, add: 4500ms }")
        .replace("invocation_errors", "duplicates")
        .replace("from: q", "from: q, worker: { replicas: 2 }, retry: { timeout: 9s }");
    assert_eq!(ends(limit(&slow, "queues.q.visibility_timeout=1s..1m", &[], 0)), json!([5, 4]));

    // 10.5% of a hundred rounds to eleven.
    let poison = "events: { count: 100 }\nqueues: { lot: {} }\nrelay: { rejects_to: lot }
faults: [poison: { share: 1% }]\nexpect: { parked: { max: 10 } }";
    assert_turns_at(&limit(poison, "faults.0.poison.share=1%..100%", &[], 0), 10.5, true);
    assert_turns_at(&limit(poison, "events.size=100B..500KiB", &[], 0), 256.0 * 1024.0, true);
}

#[test]
fn the_answer_is_a_sentence_with_the_finding_just_past_it() {
    let sandbox = Sandbox::with(&[("s.yaml", HOURLY)]);
    let texts = ["passes with faults.0.outage.for up to 3d 23h, and fails at", "retention_expired"];
    sandbox.run(&["limit", "s.yaml", "--vary", "faults.0.outage.for=1h..14d"]).expect(0, &texts);
    assert!(sandbox.read("reports/s-limit/report.html").contains("retention_expired"));
}

#[test]
fn ends_that_agree_are_said_to() {
    let result = limit(HOURLY, "faults.0.outage.for=1h..2h", &[], 0);
    assert_eq!((&result["passes_at"], &result["fails_at"]), (&json!(7200), &Value::Null));
    let result = limit(FAILING, "faults.0.outage.for=2h..3h", &[], 1);
    assert_eq!((&result["passes_at"], &result["fails_at"]), (&Value::Null, &json!(7200)));
    assert!(
        result["summary"]
            .as_str()
            .unwrap()
            .contains("fails with faults.0.outage.for at both 2h and 3h")
    );
    let untouched = limit(HOURLY, "faults.0.outage.at=1h..2h", &[], 1);
    assert!(untouched["summary"].as_str().unwrap().contains("touched no event"));
}

#[test]
fn a_run_that_is_cut_short_is_no_value_that_passes() {
    let yaml = "events: { count: 1 }\nstreams: { s: { kind: kinesis, retention: 365d } }\nbus: { latency: 1ms }
relay: { from: s, lambda: { timeout: 15m }, retry: { attempts: 1000, backoff: 0s } }
faults: [outage: { target: bus }]";
    // With its retries assumed, it could finish within the second.
    let arguments = [
        "limit",
        "s.yaml",
        "--every-retry",
        "--timeout",
        "1s",
        "--vary",
        "faults.0.outage.for=1s..29d",
    ];
    Sandbox::with(&[("s.yaml", yaml)])
        .run(&arguments)
        .expect(3, &["no verdict with faults.0.outage.for at 29d"]);
}

#[test]
fn a_bad_path_or_range_is_refused_with_the_fix() {
    let sandbox = Sandbox::with(&[("s.yaml", HOURLY)]);
    for (vary, message) in [
        ("queues.dlq.retension=1h..2h", "did you mean `retention`"),
        ("queues.dql.retention=1h..2h", "not one of the `queues`"),
        ("faults.3.outage.for=1h..2h", "numbered from 0"),
        ("faults.0.outage.for=1/s..5/s", "is not a length of time"),
        ("faults.0.outage.for=1h..5%", "give both ends one unit"),
        ("faults.0.outage.for=1h..60m", "the same"),
        ("faults.0.outage.for=1h..soon", "`soon` is not a value"),
        ("seed=1..9", "a seed has no limit"),
        ("redrive.rate=1/7d..1/s", "from 1/d up"),
        ("queues.dlq.retention=1h..15d", "to 14d"),
        ("faults.0.outage.for", "like faults.0.outage.for=1h..14d"),
    ] {
        sandbox.run(&["limit", "s.yaml", "--vary", vary]).expect(2, &[message]);
    }
}
