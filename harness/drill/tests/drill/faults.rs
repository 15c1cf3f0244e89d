//! Each fault, and each key that narrows one.

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::Outcome;

use crate::support::{assert_findings, assert_measures, drill};

/// A stream relay that dead-letters, with a drain each minute.
fn stream(events: &str, retry: &str, rest: &str) -> Outcome {
    drill(&format!(
        "events: {{ {events} }}
streams: {{ orders: {{}} }}
queues: {{ dlq: {{}}, lot: {{}} }}
relay: {{ from: orders, lambda: {{ timeout: 60s }}, retry: {{ jitter: false, {retry} }}, dead_letter_to: dlq, rejects_to: lot }}
redrive: {{ from: dlq, cron: {{ every: 1m }}, rejects_to: lot }}
{rest}"
    ))
}

/// An event a second for ten seconds, through a queue.
fn queue(faults: &str) -> Outcome {
    drill(&format!(
        "events: {{ rate: 1/s, for: 10s }}\nqueues: {{ orders: {{}} }}\nrelay: {{ from: orders }}\nfaults: [{faults}]"
    ))
}

#[test]
fn a_window_includes_its_start_and_not_its_end() {
    let outcome = stream(
        "rate: 1/s, for: 10s",
        "attempts: 1",
        "faults: [outage: { target: bus, at: 2s, for: 3s }]",
    );
    // Events 2, 3 and 4 wait for the tick at 60s, and are published a receive later.
    assert_measures(
        &outcome,
        &[(DeadLettered, 3.0), (PeakDepth, 3.0), (Recovery, 55.001), (LatencyMax, 58.001)],
    );
}

#[test]
fn each_form_of_outage_meets_the_ladder_in_its_own_way() {
    // The second try comes 200 ms after a reply, or after the two-second time-out. A 403 gets none.
    for (form, latency) in
        [("unavailable", 0.21), ("reset", 0.21), ("hang", 2.2), ("denied", 60.001)]
    {
        let outcome = stream(
            "count: 1",
            "",
            &format!("faults: [outage: {{ target: bus, as: {form}, times: 1 }}]"),
        );
        assert_measures(&outcome, &[(LatencyMax, latency), (Duplicates, 0.0)]);
    }
}

#[test]
fn the_ladder_grows_by_its_factor_up_to_its_cap() {
    let ladder = "attempts: 5, backoff: 100ms, factor: 3, max_backoff: 1s, timeout: 50ms";
    let outcome =
        stream("count: 1", ladder, "faults: [outage: { target: bus, as: hang, times: 4 }]");
    // Four time-outs, and waits of 100, 300, 900 and 1000 ms.
    assert_measures(&outcome, &[(LatencyMax, 2.5), (DeadLettered, 0.0)]);
}

#[test]
fn a_share_is_drawn_for_each_call_and_removing_another_fault_does_not_redraw_it() {
    let run = |other| {
        stream(
            "count: 1000",
            "attempts: 1",
            &format!("faults: [{other} outage: {{ target: bus, share: 30%, by: relay }}]"),
        )
    };
    let hit = run("").measure(DeadLettered).unwrap();
    // 300 are expected, with a standard deviation of 14.5.
    assert!((242.0..358.0).contains(&hit), "{hit}");
    assert_measures(
        &run("delay: { target: bus, add: 1ms, share: 50% },"),
        &[(DeadLettered, hit), (Delivered, 1000.0)],
    );
}

#[test]
fn a_throttle_and_the_bus_s_capacity_let_so_many_through_each_second() {
    for limit in
        ["faults: [throttle: { target: bus, limit: 20/s, for: 1s }]", "bus: { capacity: 20/s }"]
    {
        assert_measures(
            &stream("count: 35", "attempts: 1", limit),
            &[(DeadLettered, 15.0), (PeakBusRate, 35.0)],
        );
    }
}

#[test]
fn retry_after_is_sent_and_honoured_in_every_dialect() {
    for dialect in ["plain", "nakadi", "eventbridge"] {
        let rest = format!(
            "bus: {{ dialect: {dialect} }}\nfaults: [throttle: {{ target: bus, limit: 1/s, retry_after: 5s }}]"
        );
        // The second event of the key is sent at 10 ms, and told at 20 ms to wait.
        assert_measures(&stream("count: 2, keys: 1", "", &rest), &[(LatencyMax, 5.02)]);
    }
}

#[test]
fn a_slow_reply_makes_a_duplicate_only_past_the_time_out() {
    let delayed = |add| {
        stream("count: 1", "", &format!("faults: [delay: {{ target: bus, add: {add}, times: 1 }}]"))
    };
    delayed("1980ms").assert_passed();
    assert_findings(&delayed("2s"), &[(Duplicates, PublishTimedOut, 1)]);
    assert_measures(&delayed("2s"), &[(DuplicateGap, 2.2), (MaxCopies, 2.0)]);
    assert_measures(
        &stream("count: 3, keys: 1", "", "bus: { latency: 500ms }"),
        &[(LatencyMax, 1.0), (LatencyP50, 0.5)],
    );
}

#[test]
fn each_layer_s_duplicate_is_put_down_to_it() {
    let cases = [
        ("lost_ack: { target: bus, times: 1 }", LostAck),
        ("lost_ack: { target: orders, by: producer, times: 1 }", SentTwice),
        ("outage: { target: sqs, calls: delete, times: 1 }", DeleteFailed),
        ("partial_failure: { target: orders, calls: [delete], times: 1 }", DeleteFailed),
        ("redelivery: { target: orders, for: 1s }", Redelivered),
        ("crash: { target: relay, when: after_publish }", Crash),
        ("crash: { target: relay, at: 3005ms }", Crash),
    ];
    for (fault, cause) in cases {
        assert_findings(&queue(fault), &[(Duplicates, cause, 1)]);
    }
}

#[test]
fn a_message_is_redelivered_once_and_no_more() {
    assert_measures(
        &queue("redelivery: {}"),
        &[(Duplicates, 10.0), (MaxCopies, 2.0), (DuplicateGap, 30.0)],
    );
}

#[test]
fn faults_hit_lambda_s_own_polls() {
    // A refused poll is repeated after 1, 2 and 4 seconds, each wait following a 1 ms reply.
    assert_measures(
        &queue("outage: { target: orders, calls: receive, for: 5s }"),
        &[(LatencyMax, 7.004), (Duplicates, 0.0)],
    );
    // A message whose receive is lost stays hidden for its visibility timeout.
    assert_measures(
        &queue("lost_ack: { target: orders, calls: receive, times: 1 }"),
        &[(LatencyMax, 30.001), (Duplicates, 0.0)],
    );
    assert_measures(
        &queue("delay: { target: orders, calls: receive, add: 2s }"),
        &[(LatencyP99, 2.001)],
    );
}

#[test]
fn the_sdk_retries_a_throttle_and_a_lost_ack_on_the_way_to_the_dead_letter_queue() {
    let with = |fault| {
        stream(
            "count: 2, for: 1s",
            "attempts: 1",
            &format!("faults: [outage: {{ target: bus, for: 1s }}, {fault}]"),
        )
    };
    assert_findings(
        &with("lost_ack: { target: dlq, calls: send, times: 1 }"),
        &[(Duplicates, SentTwice, 1)],
    );
    let throttled = with("throttle: { target: dlq, calls: send, limit: 1/s }");
    throttled.assert_passed();
    assert_measures(&throttled, &[(InvocationErrors, 0.0)]);
}

#[test]
fn entries_that_fail_inside_a_success_are_retried_alone() {
    for dialect in ["nakadi", "eventbridge"] {
        let rest = format!(
            "bus: {{ dialect: {dialect} }}\nfaults: [partial_failure: {{ target: bus, share: 50%, times: 1 }}]"
        );
        assert_measures(
            &stream("count: 10", "", &rest),
            &[(Delivered, 10.0), (Duplicates, 0.0), (PeakBusRate, 2.0), (LatencyMax, 0.21)],
        );
    }
}

#[test]
fn poison_of_each_kind_is_parked_in_each_dialect_and_its_neighbours_go_at_once() {
    for dialect in ["plain", "nakadi", "eventbridge"] {
        for kind in ["rejected", "oversized", "malformed"] {
            // Nakadi names one invalid event at a time, so two cost the others two replies of 10 ms.
            let latency = if dialect == "nakadi" { 20 } else { 10 };
            let rest = format!(
                "bus: {{ dialect: {dialect} }}\nfaults: [poison: {{ count: 2, kind: {kind} }}]\nexpect: {{ latency_max: {latency}ms }}"
            );
            let outcome = stream("count: 10", "attempts: 1", &rest);
            outcome.assert_passed();
            assert_measures(
                &outcome,
                &[(Poison, 2.0), (Parked, 2.0), (Delivered, 8.0), (HealthyDeadLettered, 0.0)],
            );
        }
    }
}

#[test]
fn a_healthy_event_over_the_bus_s_limit_is_parked_and_fails_the_drill() {
    stream("count: 1, size: 1KiB", "", "bus: { max_size: 1KiB }").assert_passed();
    assert_findings(
        &stream("count: 1, size: 1025B", "", "bus: { max_size: 1KiB }"),
        &[(HealthyParked, Rejected, 1)],
    );
}

#[test]
fn poison_that_crashes_its_reader_takes_its_batch_with_it() {
    let with = |batch| {
        drill(&format!(
            "events: {{ count: 5 }}
queues: {{ orders: {{ dead_letter: {{ queue: dlq, max_receives: 3 }} }}, dlq: {{}} }}
relay: {{ from: orders, lambda: {{ batch: {batch}, window: 1s }}, rejects_to: dlq }}
faults: [poison: {{ count: 1, kind: crash }}]"
        ))
    };
    assert_findings(&with(10), &[(HealthyParked, MaxReceives, 4)]);
    assert_measures(&with(1), &[(Parked, 1.0), (Delivered, 4.0), (InvocationErrors, 3.0)]);
}

#[test]
fn a_crash_after_a_receive_only_delays_and_kills_as_often_as_it_is_told() {
    let outcome = queue("crash: { target: relay, when: after_receive, times: 3, signal: term }");
    outcome.assert_passed();
    let outcome = queue("crash: { target: relay, when: after_receive, times: 3 }");
    assert_measures(&outcome, &[(InvocationErrors, 3.0), (Duplicates, 0.0), (LatencyMax, 30.001)]);
}

#[test]
fn a_producer_that_is_killed_loses_what_it_holds_unless_it_spools() {
    let with = |spool, when| {
        drill(&format!(
            "events: {{ rate: 1/s, for: 5s }}\nproducer: {{ spool: {spool} }}\nqueues: {{ orders: {{}} }}
relay: {{ from: orders }}\nfaults: [crash: {{ target: producer, at: 2s, when: {when} }}]"
        ))
    };
    assert_findings(&with(false, "after_receive"), &[(Lost, ProducerCrashed, 1)]);
    with(false, "after_publish").assert_passed();
    with(true, "after_receive").assert_passed();
    assert_findings(&with(true, "after_publish"), &[(Duplicates, SentTwice, 1)]);
}

#[test]
fn a_pause_holds_every_kind_of_relay() {
    for (relay, recovery) in [
        ("from: orders", 0.001),
        ("from: orders, worker: {}", 0.001),
        ("from: stream", 0.0),
        ("", 0.0),
    ] {
        let places =
            if relay.is_empty() { "" } else { "queues: { orders: {} }\nstreams: { stream: {} }" };
        let outcome = drill(&format!(
            "events: {{ rate: 1/s, for: 5s }}\n{places}
relay: {{ {relay} }}\nfaults: [pause: {{ target: relay, at: 1500ms, for: 1h }}]"
        ));
        outcome.assert_passed();
        // The first to wait is made at 2s.
        assert_measures(
            &outcome,
            &[(Recovery, recovery), (LatencyMax, (3_599_500.0 + recovery * 1000.0) / 1000.0)],
        );
    }
}

#[test]
fn a_pause_stops_a_batch_that_is_still_filling() {
    let outcome = drill(
        "events: { count: 5 }
queues: { q: { retention: 30m } }
relay: { from: q, lambda: { window: 20s } }
faults: [pause: { target: relay, at: 5s, for: 1h }]",
    );
    assert_measures(&outcome, &[(AgedOut, 5.0), (Invocations, 0.0)]);
}

#[test]
fn a_crash_after_publish_is_not_spent_on_a_write_to_a_dead_letter_queue() {
    let outcome = drill(
        "events: { count: 10, for: 10s }
queues: { q: {}, lot: {} }
relay: { from: q, rejects_to: lot }
faults: [poison: { count: 1, for: 1s }, crash: { target: relay, when: after_publish }]",
    );
    assert_measures(&outcome, &[(Parked, 1.0), (Duplicates, 1.0)]);
}

#[test]
fn each_of_two_crashes_strikes_at_its_own_time() {
    // Each invocation holds the event for 10s. They start at 0s and 30s, and a third delivers it.
    let outcome = drill("events: { count: 1 }\nqueues: { q: {} }\nexpect: { duplicates: any }
relay: { from: q, lambda: { timeout: 20s }, retry: { timeout: 15s } }
faults: [delay: { target: bus, add: 10s }, crash: { target: relay, at: 2s }, crash: { target: relay, at: 35s }]");
    outcome.assert_passed();
    assert_measures(&outcome, &[(Invocations, 3.0), (Duplicates, 2.0)]);
}
