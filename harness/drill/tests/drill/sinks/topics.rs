//! SNS: envelopes, filters, retries and FIFO.

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use serde_json::{Value, json};

use super::{assert_sink, parsed, raw, records_given, with_code};
use crate::support::*;

fn subscribed(subscription: &str, rest: &str) -> String {
    format!(
        "events: {{ count: 4, to: t, attributes: {{ tier: gold }} }}\ntopics: {{ t: {{ subscriptions: {subscription} }} }}\n{rest}"
    )
}

const READ: &str = "queues: { q: {} }\nrelay: { from: q }";

#[test]
fn a_queue_gets_the_envelope_unless_the_subscription_is_raw() {
    let wrapped = &records_given(&subscribed("{ to: q }", READ))[0];
    let envelope = parsed(wrapped);
    assert_eq!(envelope["TopicArn"], "arn:aws:sns:us-east-1:000000000000:t");
    assert_eq!(envelope["MessageAttributes"], json!({"tier": {"Type": "String", "Value": "gold"}}));
    let bare = &records_given(&subscribed("{ to: q, raw: true }", READ))[0];
    assert_eq!(envelope["Message"], *bare.body);
    assert_eq!((wrapped.attributes.len(), bare.attributes.len()), (0, 1));
    drill(&subscribed("{ to: q }", READ)).assert_passed();
}

#[test]
fn an_eleventh_attribute_is_too_many_only_for_a_raw_subscription() {
    let with = |count, raw| {
        let attributes: Vec<_> = (0..count).map(|number| format!("a{number}: x")).collect();
        let yaml = subscribed(&format!("{{ to: q, raw: {raw} }}"), READ);
        drill(&yaml.replace("tier: gold", &attributes.join(", ")))
    };
    with(11, false).assert_passed();
    with(10, true).assert_passed();
    assert_findings(&with(11, true), &[(Lost, InvalidRequest, 4)]);
    assert_diagnosis(&with(11, true), InvalidRequest, "attributes [11]", "turn `raw` off for `q`");
}

#[test]
fn a_function_is_invoked_asynchronously_so_its_errors_pass_the_dead_letter_queue_by() {
    let yaml = subscribed("{ to: relay, dead_letter: dlq }", "queues: { dlq: {} }\nrelay: {}\n");
    let event: Value = parsed(&records_given(&yaml)[0]);
    assert_eq!(
        (&event["Records"][0]["EventSource"], &event["Records"][0]["Sns"]["Subject"]),
        (&json!("aws:sns"), &Value::Null)
    );
    let outcome = drill(&format!("{yaml}faults: [outage: {{ target: bus, for: 1h }}]"));
    assert_findings(&outcome, &[(Lost, RetriesExhausted, 4)]);
    assert_measures(&outcome, &[(DeadLettered, 0.0), (Invocations, 12.0)]);
}

#[test]
fn an_http_subscriber_is_tried_for_about_a_minute() {
    let down_for = |length| {
        drill(&subscribed(
            "{ to: hook }",
            &format!(
                "endpoints: {{ hook: {{}} }}\nfaults: [outage: {{ target: hook, for: {length} }}]"
            ),
        ))
    };
    // Three waits of 18 to 22 seconds.
    down_for("53s").assert_passed();
    let outcome = down_for("67s");
    assert_diagnosis(
        &outcome,
        RetriesExhausted,
        "t sent it to hook: 503 unavailable (4 times",
        "`dead_letter` queue",
    );
    assert_sink(&outcome, "hook", [4, 0, 0, 0, 0, 4, 0]);
}

#[test]
fn a_queue_is_tried_for_days_but_not_at_all_if_it_denies() {
    let down = |form, subscription| {
        drill(&subscribed(
            subscription,
            &format!(
                "queues: {{ q: {{ sink: true }}, dlq: {{}} }}\nfaults: [outage: {{ target: q, as: {form}, for: 1d }}]"
            ),
        ))
    };
    down("unavailable", "{ to: q }").assert_passed();
    assert_sink(&down("denied", "{ to: q }"), "q", [4, 0, 0, 0, 0, 4, 0]);
    assert_sink(&down("denied", "{ to: q, dead_letter: dlq }"), "q", [4, 0, 4, 0, 0, 0, 0]);
}

#[test]
fn a_dead_letter_that_will_not_outlive_the_outage_has_aged_out() {
    let rest =
        "endpoints: { hook: {} }\nqueues: { dlq: {} }\nfaults: [outage: { target: hook, for: 5d }]";
    assert_sink(
        &drill(&subscribed("{ to: hook, dead_letter: dlq }", rest)),
        "hook",
        [4, 0, 0, 0, 4, 0, 0],
    );
}

#[test]
fn a_filter_releases_its_own_branch_and_what_none_takes_is_filtered() {
    let outcome = drill(
        "
events: [{ count: 3, to: t, attributes: { tier: gold } }, { count: 2, to: t, attributes: { tier: tin } }, { count: 1, to: t }]
topics:
  t:
    subscriptions:
      - { to: a, filter: { tier: [gold] } }
      - { to: b, filter: { tier: [{ exists: true }] } }
endpoints: { a: {}, b: {} }",
    );
    assert_sink(&outcome, "a", [3, 3, 0, 0, 0, 0, 0]);
    assert_sink(&outcome, "b", [5, 5, 0, 0, 0, 0, 0]);
    assert_findings(&outcome, &[(Filtered, NoRouteMatched, 1)]);
}

#[test]
fn to_a_topic_an_empty_value_does_not_exist_and_no_attributes_match_nothing() {
    let outcome = drill(
        r#"
events:
  - { count: 1, to: t, body: '{"id": "{{id}}", "note": "x"}' }
  - { count: 2, to: t, body: '{"id": "{{id}}", "note": ""}', attributes: { other: x } }
  - { count: 4, to: t, body: '{"id": "{{id}}", "note": null}' }
topics:
  t:
    subscriptions:
      - { to: noted, filter: { note: [{ exists: true }] }, filter_on: body }
      - { to: untiered, filter: { tier: [{ exists: false }] } }
endpoints: { noted: {}, untiered: {} }"#,
    );
    assert_sink(&outcome, "noted", [1, 1, 0, 0, 0, 0, 0]);
    assert_sink(&outcome, "untiered", [2, 2, 0, 0, 0, 0, 0]);
    assert_findings(&outcome, &[(Filtered, NoRouteMatched, 4)]);
}

const RELAYED: &str = "
events: { count: 3, attributes: { tier: gold } }
queues: { q: {} }
topics: { t: { subscriptions: [{ to: all }, { to: gold, filter: { tier: [gold] } }] } }
endpoints: { all: {}, gold: {} }
relay: { from: q, to: t }
";

#[test]
fn code_that_drops_the_attribute_that_a_filter_needs_has_lost_the_event() {
    drill(RELAYED).assert_passed();
    let outcome = with_code(RELAYED, |context, record| async move {
        context.send_to("t", "", &record.body).await
    });
    assert_sink(&outcome, "gold", [3, 0, 0, 0, 0, 3, 0]);
    assert_diagnosis(
        &outcome,
        FilterSpoiled,
        "the filter of t for gold rejected it",
        "In `relay`, pass on the attributes",
    );
}

#[test]
fn a_failed_entry_of_a_batch_hides_in_a_200() {
    let yaml = format!("{RELAYED}faults: [partial_failure: {{ target: t, times: 1 }}]");
    drill(&yaml).assert_passed();
    let outcome = with_code(
        &yaml.replace(", filter: { tier: [gold] }", ""),
        |context, record| async move {
            let message: String = record.body.bytes().map(|byte| format!("%{byte:02X}")).collect();
            let entry = "PublishBatchRequestEntries.member.1";
            let form = format!(
                "Action=PublishBatch&Version=2010-03-31&TopicArn={}&{entry}.Id=a&{entry}.Message={message}",
                context.arn("t")
            );
            raw(&context, http::Request::post("http://aws.invalid/").body(form)?).await.map(drop)
        },
    );
    assert_findings(&outcome, &[(Lost, BatchEntryIgnored, 1), (Lost, BatchEntryIgnored, 1)]);
    assert_measures(&outcome, &[(Lost, 1.0), (Delivered, 2.0)]);
}

#[test]
fn a_fifo_topic_keeps_order_through_an_outage_and_drops_a_resend() {
    let yaml = "
events: { count: 30, for: 30s, keys: 2, to: t }
topics: { t: { fifo: true, subscriptions: { to: q, raw: true } } }
queues: { q: { fifo: true } }
relay: { from: q }
faults: [outage: { target: q, calls: send, for: 1m }, lost_ack: { target: t, times: 2 }]
expect: { out_of_order: 0, duplicates: 0 }";
    drill(yaml).assert_passed();
    let outcome = drill(&yaml.replace("fifo: true, ", "").replace("{ fifo: true }", "{}"));
    assert_measures(&outcome, &[(Duplicates, 2.0)]);
    assert!(outcome.measure(OutOfOrder) > Some(0.0), "{outcome}");
}

#[test]
fn a_message_over_the_topic_s_limit_never_gets_in() {
    let outcome = drill(
        "events: { count: 1, size: 300KiB, to: t }\ntopics: { t: { subscriptions: { to: hook } } }\nendpoints: { hook: {} }",
    );
    assert_diagnosis(&outcome, TooLarge, "Message too long", "size limit");
}
