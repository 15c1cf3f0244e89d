//! Unmodified boto3 handlers against every kind of place.

use serde_json::{Value, json};

use crate::python;
use crate::support::{Ran, Sandbox};
use crate::worlds::moto;

/// Runs `yaml`, in which `HANDLER` followed by a name is the `run` of that handler.
pub fn ran(yaml: &str, options: &[&str]) -> Ran {
    let yaml = yaml.replace("HANDLER ", "run: [python3, -m, awslambdaric, consumers.");
    let sandbox =
        Sandbox::with(&[("s.yaml", &yaml), ("consumers.py", include_str!("consumers.py"))]);
    let mut command = sandbox.command(&["run", "s.yaml", "--format", "json", "--timeout", "90s"]);
    command.args(options).env("PATH", python::path("current")).output().unwrap().into()
}

/// The verdict, and the cause and the count of each finding, must be these.
#[track_caller]
pub fn expect(yaml: &str, verdict: &str, findings: &[(&str, u64)]) -> Value {
    let ran = ran(yaml, &[]);
    assert!(ran.status < 2, "{}", ran.err);
    let result = ran.json().remove(0);
    let found: Value = result["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| json!([found["cause"], found["count"]]))
        .collect();
    assert_eq!(
        json!([result["verdict"], found]),
        json!([verdict, findings]),
        "{yaml}\n{:#}",
        json!([result["summary"], result["findings"]])
    );
    result
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn a_careless_handler_fails_and_a_careful_one_passes_against_each_kind_of_sink() {
    let kinds = [
        ("topic", "topics: { out: {} }", "{{topics.out.arn}}"),
        ("event_bus", "event_buses: { out: {} }", "out"),
        ("table", "tables: { out: {} }", "{{tables.out.arn}}"),
        ("firehose", "firehoses: { out: {} }", "out"),
        ("stream", "streams: { out: { kind: kinesis } }", "out"),
        ("queue", "", "{{queues.out.url}}"),
        ("bucket", "buckets: { out: {} }", "out"),
        (
            "endpoint",
            r#"endpoints: { out: { tls: true, reply: { status: 202, body: '{"queued": true}' } } }"#,
            "{{endpoints.out.url}}/v1",
        ),
    ];
    for (kind, place, out) in kinds {
        let (fault, cause) = if ["bucket", "endpoint"].contains(&kind) {
            ("outage", "error_swallowed")
        } else {
            ("partial_failure", "batch_entry_ignored")
        };
        let own_queue = if kind == "queue" { ", out: { sink: true }" } else { "" };
        // One batch of four, all of which fails the first time.
        let yaml = |handler| {
            format!(
                "
events: {{ count: 4 }}
queues: {{ q: {{}}{own_queue} }}
{place}
relay: {{ from: q, to: out, lambda: {{ window: 1s, timeout: 20s }}, HANDLER {handler}], env: {{ KIND: {kind}, OUT: '{out}' }} }}
faults: [{fault}: {{ target: out, times: 1 }}]"
            )
        };
        expect(&yaml("careless"), "fail", &[(cause, 4)]);
        assert_eq!(expect(&yaml("careful"), "pass", &[])["sinks"]["out"]["delivered"], 4);
    }
}

const API: &str = "endpoints: { api: {} }";
const TO_API: &str = "to: api, env: { OUT: '{{endpoints.api.url}}' }";

#[test]
#[ignore = "needs Powertools: run ci/python-envs"]
fn powertools_batch_and_idempotency_run_unmodified() {
    let yaml = |faults| {
        format!(
            "
events: {{ count: 4 }}
queues: {{ q: {{}} }}
tables: {{ locks: {{ ttl: expiration }} }}
{API}
relay: {{ from: q, {TO_API}, lambda: {{ window: 1s, timeout: 20s, report_item_failures: true }}, HANDLER idempotent] }}
faults: [{faults}]
expect: {{ duplicates: 0 }}"
        )
    };
    // Each message comes twice, and the table keeps each from being sent twice.
    expect(
        &yaml(
            "redelivery: {}, outage: { target: api, times: 1 }, outage: { target: locks, times: 4 }",
        ),
        "pass",
        &[],
    );
    // With no answer it cannot know, and lets the next try send again.
    expect(&yaml("lost_ack: { target: api, times: 1 }"), "fail", &[("lost_ack", 1)]);
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn functions_get_real_events_from_a_table_a_bucket_and_a_pipe() {
    let lambda = "lambda: { timeout: 20s, concurrency: 1 }";
    expect(
        &format!(
            r#"
events: {{ count: 3, body: '{{"order_id": "{{{{id}}}}", "line": 1}}' }}
tables: {{ orders: {{ key: [order_id, {{ line: number }}] }} }}
streams: {{ changes: {{ table: orders, view: keys_only }} }}
{API}
relay: {{ from: changes, {TO_API}, {lambda}, HANDLER changes] }}"#
        ),
        "pass",
        &[],
    );
    expect(
        &format!(
            "
events: {{ count: 3, to: inbox }}
producer: {{ run: [python3, consumers.py, produce], env: {{ OUT: inbox }} }}
buckets: {{ inbox: {{ notify: {{ to: news }} }} }}
topics: {{ news: {{ subscriptions: {{ to: relay }} }} }}
{API}
relay: {{ {TO_API}, {lambda}, HANDLER objects] }}
faults: [outage: {{ target: inbox, calls: receive, times: 1 }}]"
        ),
        "pass",
        &[],
    );
    expect(
        &format!(
            "
events: {{ count: 3 }}
streams: {{ s: {{ kind: kinesis }} }}
{API}
relay: {{ from: s, {TO_API}, pipe: {{ timeout: 20s }}, HANDLER piped] }}
faults: [outage: {{ target: api, times: 1 }}]"
        ),
        "pass",
        &[],
    );
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn a_worker_that_starts_at_the_latest_record_loses_what_it_was_killed_with() {
    for stream in [
        "streams: { s: { kind: kinesis } }",
        "tables: { orders: {} }\nstreams: { s: { table: orders } }",
    ] {
        let yaml = |start| {
            format!(
                "
events: {{ count: 3, at: 1h, for: 3h }}
{stream}
{API}
relay: {{ from: s, to: api, worker: {{}}, run: [python3, consumers.py, read_stream, {start}], env: {{ OUT: '{{{{endpoints.api.url}}}}', STREAM: '{{{{streams.s.arn}}}}' }} }}
faults: [crash: {{ target: relay, at: 90m, when: after_receive }}]
patience: 1s"
            )
        };
        expect(&yaml("LATEST"), "fail", &[("position_lost", 1)]);
        // From the start, it sends the first of the three again.
        expect(&yaml("TRIM_HORIZON"), "fail", &[("position_lost", 1)]);
    }
}

#[test]
#[ignore = "needs boto3 and moto: run ci/python-envs"]
fn a_call_that_is_not_served_ends_the_drill_until_an_emulator_serves_it() {
    let yaml = format!(
        "events: {{ count: 2 }}\nqueues: {{ q: {{}} }}\n{API}\nrelay: {{ from: q, {TO_API}, lambda: {{ window: 1s, timeout: 20s }}, HANDLER with_secret] }}\n"
    );
    ran(&yaml, &[]).expect(3, &["`relay` called sts `GetSessionToken`", "services: { sts: "]);
    let (_server, url) = moto();
    let served = format!(
        "{yaml}services: {{ sts: '{url}' }}\nfaults: [outage: {{ target: sts, times: 1 }}]"
    );
    assert_eq!(expect(&served, "pass", &[])["measures"]["invocation_errors"], 1);
    let to_topic = "events: { count: 1 }\nqueues: { q: {} }\nrelay: { from: q, lambda: { timeout: 20s }, HANDLER careless], env: { KIND: topic, OUT: 'arn:aws:sns:eu-west-1:111122223333:news' } }";
    ran(to_topic, &[]).expect(
        3,
        &["called sns `PublishBatch` on `news`", "`topics: { news: {} }`, and `to: news`"],
    );
}

#[test]
#[ignore = "needs boto3 and moto: run ci/python-envs"]
fn beside_an_emulator_of_sqs_the_other_places_are_embedded_and_the_result_says_so() {
    let (_server, url) = moto();
    let yaml = "
events: { count: 3, to: news }
producer: { run: [python3, consumers.py, produce], env: { OUT: '{{topics.news.arn}}' } }
topics: { news: { subscriptions: [{ to: q }, { to: theirs }] } }
queues: { q: {}, theirs: { sink: true } }
tables: { orders: {} }
relay: { from: q, to: orders }";
    let result = ran(yaml, &["--endpoint", &url])
        .expect(0, &["`news` and `orders` stayed embedded"])
        .json()
        .remove(0);
    assert_eq!(
        json!([result["sinks"]["orders"]["delivered"], result["sinks"]["theirs"]["delivered"]]),
        json!([3, 3])
    );
}

#[test]
#[ignore = "needs boto3: run ci/python-envs"]
fn a_finding_shows_only_what_was_printed_about_its_own_event() {
    let result = expect(
        r#"events: { count: 3, body: '{"id": "{{id}}", "seq": {{seq}}}' }
queues: { q: {} }
relay: { from: q, lambda: { batch: 1, timeout: 20s }, HANDLER noisy] }"#,
        "fail",
        &[("never_published", 3)],
    );
    let lines: Vec<&str> = result["findings"][0]["output"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|line| line["what"].as_str())
        .collect();
    assert!(
        matches!(lines[..], [first, "its number is 0"] if first.starts_with("handling")),
        "{lines:?}"
    );
}
