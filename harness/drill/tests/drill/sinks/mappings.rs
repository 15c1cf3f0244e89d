//! Lambda's filters, reservations, positions and destinations, and pipes.

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;

use super::{assert_sink, parsed, records_given};
use crate::support::*;

#[test]
fn reserved_concurrency_spends_receives_where_the_mapping_s_maximum_does_not() {
    let limited = |keys: &str| {
        drill(&format!(
            "
events: {{ count: 100 }}
queues: {{ jobs: {{ visibility_timeout: 1m, dead_letter: {{ queue: dlq, max_receives: 1 }} }}, dlq: {{}} }}
relay: {{ from: jobs, lambda: {{ batch: 1, timeout: 10s, {keys} }}, retry: {{ timeout: 8s }} }}
bus: {{ latency: 5s }}"
        ))
    };
    let outcome = limited("reserved_concurrency: 2");
    assert_diagnosis(&outcome, ConcurrencyThrottled, "Lambda throttled relay", "`concurrency`");
    assert_measures(&outcome, &[(PeakConcurrency, 2.0), (Lost, 0.0)]);
    // All are taken within 20 seconds, so none starts after 80, and two are done each five.
    assert!(outcome.measure(Delivered) <= Some(34.0), "{outcome}");
    limited("reserved_concurrency: 2, concurrency: 2").assert_passed();
}

#[test]
fn a_reservation_of_zero_sends_an_asynchronous_event_straight_to_its_destination() {
    let outcome = drill(
        "events: { count: 3 }\nqueues: { dlq: {} }\nrelay: { lambda: { reserved_concurrency: 0, on_failure: dlq } }",
    );
    assert_measures(&outcome, &[(Parked, 3.0), (Invocations, 0.0)]);
}

#[test]
fn a_filter_deletes_what_it_rejects_on_every_kind_of_source() {
    for (source, pattern) in [
        ("queues: { s: {} }", "{ body: { key: ['0'] } }"),
        ("streams: { s: { kind: kinesis } }", "{ data: { key: ['0'] } }"),
        ("streams: { s: {} }", "{ dynamodb: { NewImage: { key: { S: ['0'] } } } }"),
    ] {
        let outcome = drill(&format!(
            "events: {{ count: 6, keys: 3 }}\n{source}\nrelay: {{ from: s, lambda: {{ filter: {pattern} }} }}"
        ));
        assert_sink(&outcome, "bus", [2, 2, 0, 0, 0, 0, 0]);
        assert_findings(&outcome, &[(Filtered, NoRouteMatched, 4)]);
    }
}

#[test]
fn a_filter_written_for_the_bare_event_loses_it_inside_an_envelope() {
    let outcome = drill(
        "
events: { count: 2, to: t }
topics: { t: { subscriptions: { to: q } } }
queues: { q: {} }
relay: { from: q, lambda: { filter: { body: { seq: [{ exists: true }] } } } }",
    );
    assert_diagnosis(&outcome, FilterSpoiled, "it was deleted from q unseen", "raw");
}

#[test]
fn a_mapping_that_is_made_anew_skips_or_repeats() {
    let recreated = |position| {
        drill(&format!(
            "
events: {{ count: 20, for: 20m }}
streams: {{ s: {{}} }}
relay: {{ from: s, lambda: {{ starting_position: {position} }} }}
faults: [pause: {{ target: relay, at: 5m, for: 3m, recreate: true }}]"
        ))
    };
    // Those of minutes 5, 6 and 7; and those of minutes 0 to 4.
    assert_findings(&recreated("latest"), &[(Lost, PositionLost, 3)]);
    assert_findings(&recreated("trim_horizon"), &[(Duplicates, PositionLost, 5)]);
}

#[test]
fn parallelization_runs_a_shard_s_keys_side_by_side_and_each_in_order() {
    let outcome = drill(
        "
events: { count: 40, keys: 4 }
streams: { s: { kind: kinesis } }
relay: { from: s, lambda: { batch: 1, parallelization: 4 } }
expect: { out_of_order: 0 }",
    );
    assert_measures(&outcome, &[(PeakConcurrency, 4.0)]);
    outcome.assert_passed();
}

#[test]
fn a_destination_keeps_an_event_only_if_it_leads_somewhere() {
    let failing = |place: &str| {
        drill(&format!(
            "events: {{ count: 3 }}\n{place}\nfaults: [outage: {{ target: bus, by: relay }}]"
        ))
    };
    let relay = "relay: { lambda: { on_failure: next } }";
    for place in [
        "queues: { dlq: {} }\ntopics: { next: { subscriptions: { to: dlq } } }",
        "queues: { dlq: {} }\nevent_buses: { next: { rules: { targets: { to: dlq } } } }",
        "buckets: { next: {} }",
    ] {
        assert_sink(&failing(&format!("{place}\n{relay}")), "bus", [3, 0, 3, 0, 0, 0, 0]);
    }
    assert_diagnosis(
        &failing(&format!("topics: {{ next: {{}} }}\n{relay}")),
        SentElsewhere,
        "relay sent it to next",
        "`next`",
    );
    failing("relay: [{ lambda: { on_failure: next } }, { name: next }]").assert_passed();
}

#[test]
fn a_bucket_gets_a_stream_s_records_where_a_queue_gets_only_a_pointer() {
    let failing = |place| {
        drill(&format!(
            "
events: {{ count: 3 }}
streams: {{ s: {{ kind: kinesis }} }}
{place}: {{ next: {{}} }}
relay: {{ from: s, lambda: {{ max_retries: 0, on_failure: next }} }}
faults: [outage: {{ target: bus, for: 1h }}]"
        ))
    };
    assert_sink(&failing("buckets"), "bus", [3, 0, 3, 0, 0, 0, 0]);
    assert_sink(&failing("queues"), "bus", [3, 0, 0, 3, 0, 0, 0]);
}

#[test]
fn a_pipe_passes_on_the_whole_record_or_the_part_that_it_is_told_to() {
    let piped = |pipe| {
        parsed(
            &records_given(&format!(
                "
events: {{ count: 1, to: q }}
queues: {{ q: {{}}, next: {{}} }}
relay: [{{ name: pipe, from: q, to: next, pipe: {pipe} }}, {{ from: next }}]"
            ))[0],
        )
    };
    let record = piped("{}");
    assert_eq!(record["eventSource"], "aws:sqs");
    assert_eq!(record["body"], piped("{ input_path: $.body }").to_string());
}

#[test]
fn a_pipe_leaves_the_retrying_to_its_source() {
    let outcome = drill(
        "
events: { count: 3 }
queues: { q: { dead_letter: { queue: dlq, max_receives: 2 } }, dlq: {} }
endpoints: { api: {} }
relay: { from: q, to: api, pipe: {} }
faults: [outage: { target: api, for: 1h }]",
    );
    assert_diagnosis(
        &outcome,
        MaxReceives,
        "sent it to api: 503 unavailable (2 times",
        "`max_receives`",
    );
    let from_stream = "
events: { count: 3 }
streams: { s: { kind: kinesis } }
queues: { dlq: {} }
endpoints: { api: {} }
relay: { from: s, to: api, pipe: { max_retries: 1, on_failure: dlq } }
redrive: { from: dlq, to: api, cron: { every: 1h } }
faults: [outage: { target: api, for: 5h }]";
    drill(from_stream).assert_passed();
    assert_findings(&drill(&from_stream.replace("5h", "2d")), &[(AgedOut, PointerExpired, 3)]);
}
