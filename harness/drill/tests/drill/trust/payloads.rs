//! Payloads are compared properly, and the fix for an envelope keeps the check.

use dlq_drill::Cause::*;
use dlq_drill::{Invocation, Outcome};

use crate::support::{assert_diagnosis, drill, prepare, publish};

const EVENTS: &str = r#"events: { count: 2, body: '{"id": "{{id}}", "items": [{"price": 10.0}], "wei": 123456789012345678901}' }"#;

/// Runs a function that publishes what `reshape` makes of each event.
fn reshaped(bus: &str, reshape: fn(&str) -> String) -> Outcome {
    let handler = move |invocation: Invocation| async move {
        publish(&invocation.context, &reshape(&invocation.records[0].body)).await?;
        Ok(Vec::new())
    };
    prepare(&format!("{EVENTS}\nrelay: {{}}\n{bus}")).handler("relay", handler).run().unwrap()
}

#[test]
fn a_number_may_be_respelt_but_not_rounded_and_fields_may_be_added_inside_arrays() {
    reshaped("", |body| body.replace("10.0", r#"1e1, "currency": "EUR""#)).assert_passed();
    let rounded =
        reshaped("", |body| body.replace("123456789012345678901", "1.2345678901234568e+20"));
    assert_diagnosis(&rounded, PayloadChanged, "not the event as produced", "`/wei`");
    let cheaper = reshaped("", |body| body.replace("10.0", "9.99"));
    assert_diagnosis(&cheaper, PayloadChanged, "not the event as produced", "`/items/0/price`");
}

#[test]
fn the_fix_for_an_envelope_passes_a_whole_event_and_still_fails_a_gutted_one() {
    let whole: fn(&str) -> String = |body| format!(r#"{{"data": {body}}}"#);
    let in_a_string: fn(&str) -> String = |body| serde_json::json!({"data": body}).to_string();
    let beside_its_id: fn(&str) -> String =
        |body| format!(r#"{{"id": {}, "data": {body}}}"#, &body[7..45]);
    let gutted: fn(&str) -> String = |body| format!(r#"{{"data": {{"id": {}}}}}"#, &body[7..45]);
    for reshape in [whole, in_a_string, beside_its_id, gutted] {
        assert_eq!(
            reshaped("", reshape).findings[0].yaml.as_deref(),
            Some("bus: { event_at: /data }")
        );
    }
    for reshape in [whole, in_a_string, beside_its_id] {
        reshaped("bus: { event_at: /data }", reshape).assert_passed();
    }
    assert_diagnosis(
        &reshaped("bus: { event_at: /data }", gutted),
        PayloadChanged,
        "its id",
        "`/items`",
    );
    reshaped("bus: { event_at: /data, unchanged: [/id] }", gutted).assert_passed();
    assert_diagnosis(
        &reshaped("bus: { event_at: /data }", str::to_string),
        IdMissing,
        "its id",
        "no envelope",
    );
}

#[test]
fn an_id_pointer_that_repeats_the_envelope_is_what_the_fix_changes() {
    let wrap: fn(&str) -> String = |body| format!(r#"{{"data": {body}}}"#);
    let outcome = reshaped("bus: { event_at: /data, id_at: /data/id }", wrap);
    assert_eq!(outcome.findings[0].yaml.as_deref(), Some("bus: { id_at: /id }"));
}

#[test]
fn the_fix_for_a_renamed_id_keeps_the_other_fields_checked() {
    let rename: fn(&str) -> String = |body| body.replacen("id", "ref", 1);
    let yaml = reshaped("", rename).findings[0].yaml.clone().unwrap();
    assert_eq!(yaml, "bus: { id_at: /ref, unchanged: [/items, /wei] }");
    reshaped(&yaml, rename).assert_passed();
}

#[test]
fn no_pointer_is_offered_into_a_list_whose_other_events_it_would_miss() {
    assert_eq!(reshaped("", |body| format!("[{body}]")).findings[0].yaml, None);
}

#[test]
fn the_built_in_code_fills_the_envelope_and_keeps_long_numbers() {
    for dialect in ["plain", "nakadi", "eventbridge"] {
        let bus = format!("bus: {{ dialect: {dialect}, event_at: /data/0/event }}");
        drill(&format!("{EVENTS}\nrelay: {{}}\n{bus}")).assert_passed();
    }
    let in_metadata =
        r#"events: { count: 1, body: '{"id": "{{id}}", "metadata": {"n": 0.10000000000000001}}' }"#;
    drill(&format!("{in_metadata}\nrelay: {{}}\nbus: {{ dialect: nakadi }}")).assert_passed();
}
