//! Events as the relay gets them, and the producer.

use std::sync::{Arc, Mutex};

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::{Invocation, Record};
use dlq_relay::Attribute;

use crate::support::{assert_findings, assert_measures, drill, prepare};

/// Each record, with the milliseconds from the first to its own invocation.
fn records(events: &str) -> Vec<(u128, Record)> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let first = std::sync::OnceLock::new();
    let keep = seen.clone();
    let handler = move |invocation: Invocation| {
        let at = first.get_or_init(tokio::time::Instant::now).elapsed().as_millis();
        keep.lock().unwrap().extend(invocation.records.into_iter().map(|record| (at, record)));
        async { Ok(Vec::new()) }
    };
    prepare(&format!("events: {events}\nqueues: {{ q: {{}} }}\nrelay: {{ from: q }}"))
        .handler("relay", handler)
        .run()
        .unwrap();
    seen.lock().unwrap().clone()
}

#[test]
fn any_two_of_count_rate_and_for_make_the_same_events() {
    for two in [
        "count: 3, rate: 3/m",
        "count: 3, for: 1m",
        "rate: 3/m, for: 1m",
        "count: 3, rate: 3/m, for: 1m",
    ] {
        let times: Vec<_> =
            records(&format!("{{ {two} }}")).into_iter().map(|(at, _)| at).collect();
        assert_eq!(times, [0, 20_000, 40_000], "{two}");
    }
}

#[test]
fn a_template_is_filled_in_and_attributes_come_with_it() {
    let events = r#"{ count: 3, keys: 2, body: '{"k": {{key}}, "n": {{ seq }}, "id": "{{id}}"}', attributes: { tenant: "a b" } }"#;
    let (_, last) = records(events).remove(2);
    assert!(
        last.body.starts_with(r#"{"k": 0, "n": 2, "id": ""#) && last.body.len() == 62,
        "{}",
        last.body
    );
    assert_eq!(last.attributes["tenant"], Attribute::string("a b"));
    assert_eq!(records("{ count: 1 }")[0].1.body.len(), 256);
    assert_eq!(records("{ count: 1, size: 300B, encode: base64 }")[0].1.body.len(), 400);
}

#[test]
fn encoded_events_with_a_nested_id_survive_an_envelope_and_a_redrive_in_each_dialect() {
    for bus in [
        "id_at: /order/id",
        "dialect: nakadi",
        "dialect: eventbridge, id_at: /order/id, unchanged: [/order]",
    ] {
        let outcome = drill(&format!(
            r#"events: {{ count: 3, encode: base64, body: '{{"order": {{"id": "{{{{id}}}}"}}}}' }}
queues: {{ dlq: {{}} }}
relay: {{ lambda: {{ max_retries: 0, on_failure: dlq }} }}
redrive: {{ from: dlq, cron: {{ every: 1m }} }}
bus: {{ {bus} }}
faults: [outage: {{ target: bus, for: 10s }}]"#
        ));
        assert_measures(&outcome, &[(Delivered, 3.0), (DeadLettered, 3.0), (Unexpected, 0.0)]);
    }
}

#[test]
fn the_producer_retries_by_its_own_ladder_and_then_drops_the_event() {
    let with = |attempts| {
        drill(&format!(
            "events: {{ count: 1 }}\nproducer: {{ retry: {{ attempts: {attempts}, jitter: false }} }}\nqueues: {{ q: {{}} }}
relay: {{ from: q }}\nfaults: [outage: {{ target: q, by: producer, times: 2 }}]"
        ))
    };
    assert_measures(&with(3), &[(LatencyMax, 0.603)]);
    assert_findings(&with(2), &[(Lost, ProducerDropped, 1)]);
}

#[test]
fn the_spool_keeps_each_key_in_order() {
    let outcome = drill(
        "events: { rate: 10/s, for: 20s, keys: 3 }\nproducer: { spool: true }\nqueues: { q: { fifo: true } }\nrelay: { from: q }
faults: [outage: { target: q, calls: send, share: 70%, for: 15s }]\nexpect: { out_of_order: 0, duplicates: 0 }",
    );
    outcome.assert_passed();
}

#[test]
fn an_event_too_large_for_its_source_is_lost_or_stays_in_the_spool() {
    let with = |rest| {
        drill(&format!("events: {{ count: 1, size: 2KiB }}\nrelay: {{ from: orders }}\n{rest}"))
    };
    assert_findings(&with("queues: { orders: { max_size: 1KiB } }"), &[(Lost, TooLarge, 1)]);
    assert_findings(&with("streams: { orders: { max_size: 1KiB } }"), &[(Lost, TooLarge, 1)]);
    assert_findings(
        &with("queues: { orders: { max_size: 1KiB } }\nproducer: { spool: true }"),
        &[(Stuck, TooLarge, 1)],
    );
}
