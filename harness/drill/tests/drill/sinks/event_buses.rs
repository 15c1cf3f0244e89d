//! EventBridge: rules, retries, API destinations and the bus that is not there.

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use serde_json::json;

use super::{assert_sink, aws, parsed, records_given, with_code};
use crate::support::*;

fn targeted(target: &str, rest: &str) -> String {
    format!(
        "events: {{ count: 3, to: shop, source: orders, detail_type: placed }}\nevent_buses: {{ shop: {{ rules: {{ name: all, targets: {target} }} }} }}\n{rest}"
    )
}

#[test]
fn a_target_gets_the_envelope_or_the_part_that_it_asks_for() {
    let event = parsed(&records_given(&targeted("{ to: relay }", "relay: {}"))[0]);
    assert_eq!(
        json!([event["source"], event["detail-type"], event["time"]]),
        json!(["orders", "placed", "2026-01-05T00:00:00Z"])
    );
    let part =
        parsed(&records_given(&targeted("{ to: relay, input_path: $.detail }", "relay: {}"))[0]);
    assert_eq!(part, event["detail"]);
    drill(&targeted("{ to: relay }", "relay: {}")).assert_passed();
}

#[test]
fn a_target_is_tried_for_a_day_or_as_often_as_it_says() {
    let down = |target, length| {
        drill(&targeted(
            target,
            &format!(
                "endpoints: {{ api: {{}} }}\nfaults: [outage: {{ target: api, for: {length} }}]"
            ),
        ))
    };
    down("{ to: api }", "23h 45m").assert_passed();
    let outcome = down("{ to: api }", "25h");
    assert_findings(&outcome, &[(AgedOut, MaxAgeExceeded, 3)]);
    assert!(outcome.findings[0].yaml.as_ref().unwrap().contains("dead_letter"), "{outcome}");
    assert_diagnosis(
        &down("{ to: api, max_retries: 2 }", "1m"),
        RetriesExhausted,
        "(3 times",
        "`dead_letter` queue",
    );
}

#[test]
fn a_dead_letter_is_the_whole_event_with_why_it_failed() {
    let yaml = targeted(
        "{ to: api, max_retries: 1, input_path: $.detail, dead_letter: dlq }",
        "
endpoints: { api: {} }\nqueues: { dlq: {} }\nrelay: { from: dlq, to: api }\nfaults: [outage: { target: api, by: shop }]",
    );
    let letter = &records_given(&yaml)[0];
    assert_eq!(parsed(letter)["source"], "orders");
    let attribute = |name: &str| letter.attributes[name].clone();
    assert_eq!(attribute("RETRY_ATTEMPTS"), dlq_relay::Attribute::string("1"));
    assert_eq!(
        attribute("RULE_ARN"),
        dlq_relay::Attribute::string("arn:aws:events:us-east-1:000000000000:rule/shop/all")
    );
    drill(&yaml).assert_passed();
}

#[test]
fn an_api_destination_that_takes_over_five_seconds_gets_each_event_again() {
    let outcome =
        drill(&targeted("{ to: api, max_retries: 2 }", "endpoints: { api: { latency: 6s } }"));
    assert_findings(&outcome, &[(Duplicates, PublishTimedOut, 6)]);
}

#[test]
fn each_rule_that_matches_gets_a_copy_even_on_a_second_bus() {
    let outcome = drill(
        "
events: [{ count: 2, to: shop, source: orders }, { count: 3, to: shop, source: refunds }]
event_buses:
  shop:
    rules:
      - { pattern: { source: [orders] }, targets: { to: a } }
      - { pattern: { detail: { seq: [{ numeric: ['>=', 1] }] } }, targets: { to: audit } }
  audit: { rules: { pattern: { source: [{ anything-but: orders }] }, targets: { to: b } } }
endpoints: { a: {}, b: {} }",
    );
    assert_sink(&outcome, "a", [2, 2, 0, 0, 0, 0, 0]);
    assert_sink(&outcome, "b", [3, 3, 0, 0, 0, 0, 0]);
    outcome.assert_passed();
}

#[test]
fn a_misspelt_bus_or_source_is_acknowledged_and_lost() {
    let put = |bus: &'static str, source: &'static str| {
        let yaml = "
events: { count: 2, source: orders }
queues: { q: {} }
event_buses: { shop: { rules: { pattern: { source: [orders] }, targets: { to: api } } } }
endpoints: { api: {} }
relay: { from: q, to: shop }";
        with_code(yaml, move |context, record| async move {
            let entry = json!({"EventBusName": bus, "Source": source, "DetailType": "placed", "Detail": *record.body});
            let reply = aws(&context, "AWSEvents.PutEvents", json!({"Entries": [entry]})).await?;
            if reply["FailedEntryCount"] == 0 { Ok(()) } else { Err("it failed".into()) }
        })
    };
    put("shop", "orders").assert_passed();
    assert_diagnosis(
        &put("shpo", "orders"),
        NoSuchBus,
        "there is no event bus called `shpo`",
        "`EventBusName`",
    );
    assert_findings(&put("shop", "order"), &[(Lost, FilterSpoiled, 2)]);
}
