//! Lambda's three triggers and its failure targets, and workers.

use std::sync::{Arc, Mutex};

use dlq_drill::Cause;
use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::{Invocation, Outcome, Record};
use dlq_relay::Attribute;
use serde_json::Value;

use crate::support::{assert_findings, assert_measures, drill, prepare};

fn invoked(lambda: &str, rest: &str) -> Outcome {
    drill(&format!(
        "events: {{ count: 4 }}\nqueues: {{ dlq: {{}} }}\nrelay: {{ retry: {{ attempts: 1 }}, lambda: {{ {lambda} }} }}\n{rest}"
    ))
}

fn streamed(lambda: &str, rest: &str) -> Outcome {
    drill(&format!(
        "events: {{ count: 8, keys: 1 }}\nstreams: {{ orders: {{}} }}\nqueues: {{ dlq: {{ retention: 14d }} }}
relay: {{ from: orders, retry: {{ attempts: 1 }}, lambda: {{ {lambda} }} }}\n{rest}"
    ))
}

const DOWN: &str = "faults: [outage: { target: bus }]";

#[test]
fn an_asynchronous_invocation_is_retried_after_one_minute_and_two_more() {
    let outcome = invoked("", "faults: [outage: { target: bus, for: 3m }]");
    assert_measures(
        &outcome,
        &[
            (Invocations, 12.0),
            (InvocationErrors, 8.0),
            (LatencyMax, 180.02),
            (PeakConcurrency, 4.0),
        ],
    );
    assert_findings(&invoked("", DOWN), &[(Lost, RetriesExhausted, 4)]);
    assert_measures(&invoked("max_retries: 0", DOWN), &[(Invocations, 4.0), (Lost, 4.0)]);
}

#[test]
fn an_asynchronous_event_is_given_up_at_its_maximum_age_even_while_it_waits() {
    let outcome = invoked("max_age: 2m", DOWN);
    assert_findings(&outcome, &[(AgedOut, MaxAgeExceeded, 4)]);
    assert_eq!((outcome.duration_s, outcome.measure(Invocations)), (120.0, Some(8.0)));
    let paused = invoked("", "faults: [pause: { target: relay, for: 7h }]");
    assert_eq!((paused.duration_s, paused.measure(AgedOut)), (6.0 * 3600.0, Some(4.0)));
}

#[test]
fn concurrency_limits_every_trigger() {
    assert_measures(&invoked("concurrency: 1", ""), &[(PeakConcurrency, 1.0), (LatencyMax, 0.03)]);
    for source in ["queues: { orders: {} }", "streams: { orders: { shards: 8 } }"] {
        let outcome = drill(&format!(
            "events: {{ count: 80 }}\n{source}\nrelay: {{ from: orders, lambda: {{ concurrency: 3 }} }}"
        ));
        assert_measures(&outcome, &[(PeakConcurrency, 3.0), (Delivered, 80.0)]);
    }
}

#[test]
fn a_failed_write_to_a_failure_target_loses_the_event() {
    let faults = "faults: [outage: { target: bus }, outage: { target: dlq, as: denied }]";
    for target in ["dead_letter_queue: dlq", "on_failure: dlq"] {
        assert_findings(&invoked(target, faults), &[(Lost, DeadLetterWriteFailed, 4)]);
        assert_findings(&invoked(target, DOWN), &[(HealthyParked, NoRedrive, 4)]);
    }
    assert_findings(
        &streamed("max_retries: 0, on_failure: dlq", faults),
        &[(Lost, DeadLetterWriteFailed, 8)],
    );
}

/// What a function that reads `dlq` is handed, after the first relay has failed.
fn dead_letters(first: &str) -> Vec<Record> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let keep = seen.clone();
    let yaml = format!(
        "events: {{ count: 1 }}\nstreams: {{ orders: {{ kind: kinesis }} }}\nqueues: {{ dlq: {{}} }}
relay: [{{ {first} }}, {{ name: reader, from: dlq }}]\n{DOWN}"
    );
    let reader = move |invocation: Invocation| {
        keep.lock().unwrap().extend(invocation.records);
        async { Ok(Vec::new()) }
    };
    prepare(&yaml).handler("reader", reader).run().unwrap();
    seen.lock().unwrap().clone()
}

#[test]
fn each_failure_target_gets_its_own_shape_of_message() {
    let json = |record: &Record| serde_json::from_str::<Value>(&record.body).unwrap();
    let both = dead_letters("lambda: { dead_letter_queue: dlq, on_failure: dlq }");
    let bare = json(&both[0]);
    let envelope = json(&both[1]);
    assert_eq!(bare["seq"], 0);
    assert_eq!(
        both[0].attributes["ErrorCode"],
        Attribute::Text { data_type: "Number".into(), value: "200".into() }
    );
    assert_eq!(
        both[0].attributes["RequestID"],
        Attribute::string(envelope["requestContext"]["requestId"].as_str().unwrap())
    );
    assert_eq!(envelope["requestPayload"], bare);
    assert_eq!(envelope["requestContext"]["condition"], "RetriesExhausted");
    assert_eq!(envelope["requestContext"]["approximateInvokeCount"], 3);

    let record =
        dead_letters("from: orders, lambda: { max_retries: 1, on_failure: dlq }").remove(0);
    let pointer = json(&record);
    assert_eq!(pointer["requestContext"]["condition"], "RetryAttemptsExhausted");
    assert_eq!(pointer["requestContext"]["approximateInvokeCount"], 2);
    assert_eq!(pointer["KinesisBatchInfo"]["batchSize"], 1);
    assert!(!record.body.contains("padding"));
    let aged = json(&dead_letters("from: orders, lambda: { max_age: 1m, on_failure: dlq }")[0]);
    assert_eq!(
        (&aged["requestContext"]["condition"], aged.get("responseContext")),
        (&"RecordAgeExceeded".into(), None)
    );
}

#[test]
fn a_stream_batch_is_retried_after_a_second_doubling_to_thirty() {
    // Waits of 1, 2, 4, 8, 16, 30 and 30 seconds follow seven failures of 10 ms each.
    let outcome = streamed("", "faults: [outage: { target: bus, for: 90s }]");
    assert_measures(
        &outcome,
        &[(InvocationErrors, 7.0), (PeakIteratorAge, 91.07), (OutOfOrder, 0.0)],
    );
}

#[test]
fn a_stream_gives_up_by_retries_by_age_or_at_its_retention() {
    let outcome = streamed("max_retries: 2, dead_letter_queue: dlq", DOWN);
    assert_findings(&outcome, &[(Lost, RetriesExhausted, 8)]);
    assert_measures(&outcome, &[(Invocations, 3.0), (DeadLettered, 0.0)]);
    assert_findings(&streamed("max_age: 1m", DOWN), &[(AgedOut, MaxAgeExceeded, 8)]);
    let outcome = streamed("", DOWN);
    assert_findings(&outcome, &[(AgedOut, StreamExpired, 8)]);
    assert_eq!(outcome.duration_s, 86_400.0);
}

#[test]
fn bisecting_costs_no_attempt_and_a_report_checkpoints_what_came_before() {
    let yaml = |lambda| {
        format!(
            "events: [{{ count: 7, keys: 1 }}, {{ count: 1, keys: 1, at: 1ms }}]\nstreams: {{ orders: {{}} }}
relay: {{ from: orders, lambda: {{ window: 1s, max_retries: 1, {lambda} }} }}\nfaults: [poison: {{ count: 1, at: 1ms }}]"
        )
    };
    // 8 fail, 4 pass, 4 fail, 2 pass, 2 fail, 1 passes, and the last fails twice. The failed batches
    // had published 7, 3 and 1 healthy records.
    assert_measures(
        &drill(&yaml("bisect: true")),
        &[(Invocations, 8.0), (Duplicates, 11.0), (Lost, 1.0)],
    );
    assert_measures(
        &drill(&yaml("report_item_failures: true")),
        &[(Invocations, 2.0), (Duplicates, 0.0), (InvocationErrors, 0.0), (Lost, 1.0)],
    );
}

#[test]
fn a_pointer_is_good_only_while_the_stream_has_its_records() {
    let with = |outage| {
        let rest = format!(
            "redrive: {{ from: dlq, cron: {{ every: 1h }} }}\nfaults: [outage: {{ target: bus, for: {outage} }}]"
        );
        streamed("max_retries: 0, on_failure: dlq", &rest)
    };
    assert_measures(&with("23h"), &[(Delivered, 8.0), (PeakDepth, 1.0), (OutOfOrder, 0.0)]);
    assert_findings(&with("25h"), &[(AgedOut, PointerExpired, 8)]);
    assert_findings(
        &streamed("max_retries: 0, on_failure: dlq", DOWN),
        &[(Stuck, PointerParked, 8)],
    );
}

#[test]
fn a_batch_closes_when_it_is_full_or_its_window_ends() {
    for source in ["queues: { orders: {} }", "streams: { orders: {} }"] {
        let invocations = |lambda| {
            drill(&format!(
                "events: {{ rate: 1/s, for: 30s }}\n{source}\nrelay: {{ from: orders, lambda: {{ {lambda} }} }}"
            ))
        };
        assert_measures(&invocations(""), &[(Invocations, 30.0)]);
        assert_measures(&invocations("batch: 15, window: 20s"), &[(Invocations, 2.0)]);
        // A queue's window closes when a poll comes back, which is with the sixth event, at 5s.
        let (count, latency) = if source.starts_with("queues") { (5.0, 5.001) } else { (6.0, 4.5) };
        assert_measures(
            &invocations("batch: 15, window: 4500ms"),
            &[(Invocations, count), (LatencyMax, latency)],
        );
    }
}

#[test]
fn a_queue_trigger_scales_up_with_a_backlog_and_errors_cut_it_unless_items_are_reported() {
    let with = |reports, faults| {
        drill(&format!(
            "max_time: 3500ms\nevents: {{ count: 2000 }}\nqueues: {{ orders: {{}} }}\nbus: {{ latency: 700ms }}
relay: {{ from: orders, retry: {{ attempts: 1 }}, lambda: {{ report_item_failures: {reports} }} }}\n{faults}"
        ))
    };
    // Five, and five more at each of 1s, 2s and 3s.
    assert_measures(&with(false, ""), &[(PeakConcurrency, 20.0)]);
    assert_measures(&with(true, DOWN), &[(PeakConcurrency, 20.0)]);
    assert_measures(&with(false, DOWN), &[(PeakConcurrency, 5.0)]);
}

#[test]
fn requests_to_sqs_include_the_polls_of_an_idle_trigger() {
    let outcome =
        drill("events: { count: 1, at: 1h }\nqueues: { orders: {} }\nrelay: { from: orders }");
    // Two long polls of 20 seconds for an hour; then a send, a receive and a delete.
    assert_measures(&outcome, &[(SqsRequests, 363.0)]);
}

#[test]
fn a_fifo_queue_keeps_each_key_in_order_through_failures_and_a_standard_one_does_not() {
    for runs_on in ["lambda: { report_item_failures: true }", "worker: { replicas: 3 }"] {
        let with = |fifo| {
            drill(&format!(
                "events: {{ rate: 1/s, for: 10s, keys: 2 }}\nqueues: {{ orders: {{ fifo: {fifo} }} }}
relay: {{ from: orders, {runs_on} }}\nfaults: [outage: {{ target: bus, for: 2s }}]"
            ))
        };
        assert_measures(&with(true), &[(OutOfOrder, 0.0), (Delivered, 10.0), (Duplicates, 0.0)]);
        // Events 0 and 1 come back at 30s and 31s, behind those made at 2s and 3s.
        assert_measures(&with(false), &[(OutOfOrder, 2.0), (ReorderGap, 28.0)]);
    }
}

#[test]
fn a_worker_finishes_its_publish_on_sigterm_and_not_on_sigkill() {
    let with = |signal| {
        drill(&format!(
            "events: {{ count: 1 }}\nqueues: {{ orders: {{}} }}\nrelay: {{ from: orders, worker: {{}} }}
faults: [crash: {{ target: relay, when: after_publish, signal: {signal} }}]"
        ))
    };
    with("term").assert_passed();
    assert_findings(&with("kill"), &[(Duplicates, Crash, 1)]);
    assert_measures(&with("kill"), &[(Exits, 0.0), (Invocations, 0.0)]);
}

#[test]
fn relays_form_a_chain() {
    let outcome = drill(
        "events: { count: 20, keys: 2 }\nstreams: { orders: {} }\nqueues: { middle: { fifo: true, delay: 5s } }
relay: [{ from: orders, to: middle }, { name: last, from: middle }]
faults: [lost_ack: { target: middle, calls: send, times: 1 }]\nexpect: { out_of_order: 0, duplicates: 0, latency_p50: { min: 5s } }",
    );
    outcome.assert_passed();
    assert_measures(&outcome, &[(Delivered, 20.0), (DeadLettered, 0.0)]);
}

#[test]
fn a_batch_from_a_queue_closes_at_six_megabytes() {
    let outcome = drill(
        "events: { count: 10, size: 1000KiB }
queues: { q: {} }
relay: { from: q, lambda: { window: 1s } }
bus: { max_size: 1MiB }",
    );
    assert_measures(&outcome, &[(Delivered, 10.0), (Invocations, 2.0)]);
}

#[test]
fn an_event_that_both_failure_targets_got_is_a_duplicate_because_it_was_sent_twice() {
    let outcome = drill(
        "events: { count: 1 }
queues: { a: {}, b: {} }
relay: { lambda: { max_retries: 0, dead_letter_queue: a, on_failure: b } }
redrive: [{ from: a, cron: { every: 2m } }, { name: other, from: b, cron: { every: 3m } }]
faults: [outage: { target: bus, for: 1m }]",
    );
    assert_findings(&outcome, &[(Duplicates, Cause::SentTwice, 1)]);
}
