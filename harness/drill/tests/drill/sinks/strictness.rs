//! What AWS refuses, stops or closes, and that code on a kinder model would get away with.

use dlq_drill::{Cause, Invocation, Measure, Scenario};
use tokio::time::{Duration, sleep};

use super::with_code;
use crate::support::publish;
use crate::support::{assert_diagnosis, assert_findings, assert_measures, drill, prepare};

#[test]
fn lambda_stops_an_event_after_16_trips_unless_loops_are_allowed() {
    let run = |minutes: u32, lambda: &str| {
        let yaml = format!(
            "events: {{ count: 1 }}\nqueues: {{ q: {{ retention: 1h }} }}\nrelay: {{ from: q, lambda: {{ {lambda} }} }}
faults: [outage: {{ target: bus, for: {minutes}m 30s }}]"
        );
        with_code(&yaml, |context, record| async move {
            if publish(&context, &record.body).await.is_err() {
                let send = context.sqs().send_message().queue_url(context.queue_url("q"));
                send.message_body(&*record.body).delay_seconds(60).send().await?;
            }
            Ok(())
        })
    };
    // The 16th trip starts after 15 minutes.
    run(14, "").assert_passed();
    assert_findings(&run(15, ""), &[(Measure::AgedOut, Cause::RecursiveLoop, 1)]);
    run(15, "recursive_loop: allow").assert_passed();
}

#[test]
fn lambda_finishes_a_parent_shard_before_its_children() {
    let mapped = "
events: { count: 40, for: 4m, keys: 3 }
streams: { in: { kind: kinesis, shards: 2 } }
relay: { from: in }
faults: [outage: { target: bus, at: 30s, for: 2m }, reshard: { target: in, at: 1m }, reshard: { target: in, at: 2m, shards: 2 }]
expect: { out_of_order: 0 }";
    drill(mapped).assert_passed();
}

#[test]
fn a_rule_sends_no_deduplication_id() {
    let yaml = |settings| {
        format!(
            "events: {{ count: 3, to: shop }}\nevent_buses: {{ shop: {{ rules: [{{ name: all, targets: [{{ to: q }}] }}] }} }}\nqueues: {{ q: {{ fifo: true, sink: true{settings} }} }}"
        )
    };
    assert_findings(&drill(&yaml("")), &[(Measure::Lost, Cause::InvalidRequest, 3)]);
    drill(&yaml(", content_deduplication: true")).assert_passed();
}

#[test]
fn a_buckets_filter_is_held_against_the_encoded_key() {
    let filtered = |prefix| {
        drill(&format!(
            "events: {{ count: 2, to: b, object_key: 'day=1/{{{{id}}}}' }}\nbuckets: {{ b: {{ notify: {{ to: q, prefix: '{prefix}' }} }} }}\nqueues: {{ q: {{}} }}\nrelay: {{ from: q }}"
        ))
    };
    assert_measures(&filtered("day=1/"), &[(Measure::Filtered, 2.0)]);
    assert_measures(&filtered("day%3D1/"), &[(Measure::Delivered, 2.0)]);
}

#[test]
fn an_object_s_key_has_at_most_1024_bytes() {
    let with_prefix = |length| {
        Scenario::from_yaml(&format!(
            "events: {{ count: 1, to: b, object_key: '{}{{{{id}}}}' }}\nbuckets: {{ b: {{ notify: {{ to: q }} }} }}\nqueues: {{ q: {{}} }}\nrelay: {{ from: q }}",
            "a".repeat(length)
        ))
    };
    // An id has 36.
    assert!(with_prefix(988).is_ok());
    assert!(with_prefix(989).is_err_and(|it| it.to_string().contains("1024 bytes")));
}

#[test]
fn a_delivery_policy_has_four_phases() {
    // One retry at once, two after 10s, three after 10s, 20s and 30s, and four after 30s: 200s in all.
    let lost_in = |seconds: u32| {
        let yaml = format!(
            "events: {{ count: 1, to: t }}\nendpoints: {{ hook: {{}} }}\nfaults: [outage: {{ target: hook, for: {seconds}s }}]
topics: {{ t: {{ subscriptions: [{{ to: hook, delivery: {{ retries: 10, min_delay: 10s, max_delay: 30s,
  no_delay_retries: 1, min_delay_retries: 2, max_delay_retries: 4 }} }}] }} }}"
        );
        drill(&yaml).measure(Measure::Lost)
    };
    // Each wait may vary by a tenth.
    assert_eq!((lost_in(175), lost_in(225)), (Some(0.0), Some(1.0)));
}

#[test]
fn a_filter_policy_has_five_keys_and_150_combinations_at_most() {
    let is_taken = |filter: &str| {
        Scenario::from_yaml(&format!("events: {{ count: 1, to: t }}\nqueues: {{ q: {{ sink: true }} }}\ntopics: {{ t: {{ subscriptions: [{{ to: q, filter: {{ {filter} }} }}] }} }}")).is_ok()
    };
    let (five, six) = ("[a, b, c, d, e]", "[a, b, c, d, e, f]");
    assert!(is_taken("a: [x], b: [x], c: [x], d: [x], e: [x]"));
    assert!(!is_taken("a: [x], b: [x], c: [x], d: [x], e: [x], f: [x]"));
    assert!(is_taken(&format!("a: {five}, b: {five}, c: {six}")));
    assert!(!is_taken(&format!("a: {five}, b: {six}, c: {six}")));
}

#[test]
fn a_function_that_only_times_out_is_told_of_its_time_out() {
    let yaml = "
events: { count: 1 }
queues: { q: { dead_letter: { queue: dlq, max_receives: 3 } }, dlq: { retention: 14d } }
relay: { from: q, lambda: { timeout: 3s } }";
    let slow = |Invocation { records, context, .. }| async move {
        sleep(Duration::from_secs(5)).await;
        publish(&context, &records[0].body).await.map(|()| Vec::new())
    };
    let outcome = prepare(yaml).handler("relay", slow).run().unwrap();
    assert_diagnosis(&outcome, Cause::MaxReceives, "timed out", "Raise `lambda.timeout`");
}
