//! Faults on the calls to a stream: the producer's writes, Lambda's reads and the redrive's.

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::Reason;
use dlq_drill::{Outcome, Scenario};

use crate::support::{assert_diagnosis, assert_doubted, assert_findings, assert_measures, drill};

/// One event a second for ten seconds, through a stream that keeps them for a day.
fn with(more: &str) -> Outcome {
    drill(&format!(
        "events: {{ count: 10, for: 10s, keys: 2 }}\nstreams: {{ orders: {{}} }}\nrelay: {{ from: orders }}\n{more}"
    ))
}

#[test]
fn an_outage_of_writes_loses_what_is_made_in_it_unless_the_producer_has_a_spool() {
    // The events of 3s, 4s and 5s. Their three tries are over within a second, and before 6s.
    let fault = "faults: [outage: { target: orders, at: 3s, for: 3s }]";
    let outcome = with(fault);
    assert_findings(&outcome, &[(Lost, ProducerDropped, 3)]);
    assert_diagnosis(&outcome, ProducerDropped, "producer sent it to orders: 503", "spool");

    let fix = outcome.findings[0].yaml.as_ref().unwrap();
    let fixed = with(&format!("{fault}\n{fix}\nexpect: {{ out_of_order: 0 }}"));
    fixed.assert_passed();
    assert_measures(&fixed, &[(Delivered, 10.0)]);
}

#[test]
fn a_lost_reply_to_a_write_leaves_the_event_in_the_stream_twice() {
    let outcome = with("faults: [lost_ack: { target: orders, calls: send, times: 1 }]");
    assert_measures(&outcome, &[(Delivered, 10.0), (Duplicates, 1.0), (Stuck, 0.0)]);
    assert_findings(&outcome, &[(Duplicates, SentTwice, 1)]);
}

#[test]
fn records_wait_out_an_outage_of_reads_that_is_shorter_than_their_retention() {
    for form in ["unavailable", "denied", "reset", "hang"] {
        let outage = |length| {
            with(&format!(
                "faults: [outage: {{ target: orders, calls: receive, as: {form}, for: {length} }}]"
            ))
        };
        let short = outage("23h");
        short.assert_passed();
        // Lambda waits 30s for a reply at most, and as long again between tries.
        assert!(short.measure(Recovery).is_some_and(|seconds| seconds <= 61.0), "{short}");

        let long = outage("25h");
        assert_findings(&long, &[(AgedOut, StreamExpired, 10)]);
        assert_diagnosis(&long, StreamExpired, "relay called GetRecords on orders", "");
    }
}

#[test]
fn a_pointer_is_of_no_use_while_its_stream_cannot_be_read() {
    let outage = |length: &str| {
        drill(&format!(
            "events: {{ count: 1 }}\nstreams: {{ orders: {{}} }}\nqueues: {{ dlq: {{}} }}
relay: {{ from: orders, lambda: {{ max_retries: 0, on_failure: dlq }} }}
redrive: {{ from: dlq, cron: {{ every: 1h }} }}
faults: [outage: {{ target: bus, for: 1m }}, outage: {{ target: orders, by: redrive, for: {length} }}]"
        ))
    };
    outage("12h").assert_passed();
    assert_diagnosis(&outage("2d"), PointerExpired, "redrive called GetRecords on orders", "");
}

#[test]
fn a_fault_on_every_queue_is_none_on_a_stream() {
    assert_doubted(&with("faults: [outage: { target: sqs, for: 1h }]"), Reason::IdleFault);
}

#[test]
fn what_cannot_hit_a_stream_is_refused() {
    for (fault, message) in [
        ("partial_failure: { target: orders }", "one record at a time"),
        ("outage: { target: orders, calls: delete }", "the only calls to a stream"),
        ("redelivery: { target: orders }", "a standard queue"),
    ] {
        let text = format!(
            "events: {{ count: 1 }}\nstreams: {{ orders: {{}} }}\nrelay: {{ from: orders }}\nfaults: [{fault}]"
        );
        let error = Scenario::from_yaml(&text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}
