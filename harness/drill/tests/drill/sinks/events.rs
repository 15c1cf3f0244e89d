//! Ids of other shapes, and the user's own samples.

use dlq_drill::Measure::*;
use dlq_drill::{Drill, Scenario};
use serde_json::{Value, json};

use super::{parsed, records_given};
use crate::support::*;

#[test]
fn an_id_of_any_form_is_followed_through_a_dead_letter_queue_inside_longer_text_too() {
    for (form, id, length) in [
        ("uuid", "\"evt_{{id}}\"", 42),
        ("hex", "\"{{id}}\"", 34),
        ("ulid", "\"o/{{id}}\"", 30),
        ("integer", "{{id}}", 16),
    ] {
        let yaml = format!(
            "
events: {{ count: 20, id: {form}, body: '{{\"id\":{id}}}' }}
queues: {{ q: {{}}, dlq: {{}} }}
relay: {{ from: q, dead_letter_to: dlq }}
redrive: {{ from: dlq, cron: {{ every: 5m }} }}
faults: [outage: {{ target: bus, for: 1m }}]"
        );
        assert_measures(
            &drill(&yaml),
            &[(Delivered, 20.0), (DeadLettered, 20.0), (Unexpected, 0.0)],
        );
        assert_eq!(parsed(&records_given(&yaml)[0])["id"].to_string().len(), length, "{form}");
    }
}

const SAMPLED: &str = "events: { count: 4, samples: FILE, id_at: /order/no, key_at: /user }\nqueues: { q: {} }\nendpoints: { api: { unchanged: [/total] } }\nrelay: { from: q, to: api }";

/// The bodies that are made of a file with these `bytes`.
fn made_of(bytes: impl AsRef<[u8]>) -> Vec<String> {
    let sandbox = Sandbox::with(&[]);
    sandbox.write("samples", bytes);
    let yaml = SAMPLED.replace("FILE", sandbox.path("samples").to_str().unwrap());
    drill(&yaml).assert_passed();
    let mut bodies: Vec<String> =
        records_given(&yaml).iter().map(|record| record.body.to_string()).collect();
    bodies.sort();
    bodies
}

const FIRST: &str = r#"{"order":{"no":"A-17"},"user":"ann","total":1.10,"note":"{{key}} é"}"#;
const SECOND: &str = r#"{"order":{"no":42},"user":"bo","total":2}"#;

#[test]
fn samples_are_used_in_turn_with_only_their_ids_changed() {
    let bodies = made_of(format!("{FIRST}\n{SECOND}\n"));
    let without_id = |body: &String| {
        body.split(|letter: char| !letter.is_ascii_digit())
            .find(|run| run.len() == 16)
            .map(|id| body.replace(id, "#"))
    };
    let expected = [
        FIRST.replace("17", "#"),
        FIRST.replace("17", "#"),
        SECOND.replace("42", "#"),
        SECOND.replace("42", "#"),
    ];
    assert_eq!(bodies.iter().filter_map(without_id).collect::<Vec<_>>(), expected);
    assert!(bodies.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn a_samples_file_reads_the_same_however_it_was_saved() {
    let clean = made_of(format!("{FIRST}\n{SECOND}\n"));
    let pretty = format!("{FIRST}\n{SECOND}").replace(",\"", ",\r\n  \"").replace("\":", "\": ");
    let in_records = |key: &str, record: fn(&str) -> Value| {
        format!("{:#}", json!({key: [record(FIRST), record(SECOND)]}))
    };
    let files = [
        format!("\u{feff}{FIRST}\r\n\r\n{SECOND}"),
        format!("[\n{FIRST},\n{SECOND}\n]"),
        pretty,
        in_records("Records", |body| json!({"messageId": "1", "body": body})),
        in_records("Records", |body| json!({"Sns": {"Message": body}})),
        in_records(
            "Records",
            |body| json!({"kinesis": {"data": aws_smithy_types::base64::encode(body)}}),
        ),
        in_records("Messages", |body| json!({"MessageId": "1", "Body": body})),
    ];
    for file in files {
        assert_eq!(made_of(&file), clean, "{file}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{FIRST}\r\n{SECOND}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(made_of(utf16), clean);
}

#[test]
fn a_bad_sample_is_an_error_that_names_its_line() {
    for (file, words) in [
        (
            format!("{FIRST}\n\n{{\"user\":\"cy\"}}"),
            "line 3 of `s.jsonl` has an event with no text or number at `/order/no`",
        ),
        (
            format!("[\n{FIRST},\n{}]", SECOND.replace("user", "who")),
            "line 3 of `s.jsonl` has an event with no text or number at `/user`",
        ),
        (format!("{FIRST}\n{{\"order\":"), "line 2 of `s.jsonl` is not JSON"),
        ("\n".into(), "`s.jsonl` holds no event"),
        ("[".repeat(20_000) + FIRST + &"]".repeat(20_000), "is nested more than 128 deep"),
(json!({"Records": [{"body": FIRST, "messageAttributes": {"a": {"dataType": "Text", "stringValue": "b"}}}]}).to_string(),
"SQS would refuse the attributes of sample 1"),
    ] {
        let sandbox = Sandbox::with(&[
            ("d/s.jsonl", &file),
            ("d/s.yaml", &SAMPLED.replace("FILE", "s.jsonl")),
        ]);
        sandbox.run(&["check", "d/s.yaml"]).expect(2, &[words]);
    }
}

#[test]
fn key_at_orders_events_and_a_search_finds_the_samples_from_any_folder() {
    let yaml =
        SAMPLED.replace("FILE", "s.jsonl").replace("q: {}", "q: { fifo: true, retention: 1m }")
            + "\nexpect: { out_of_order: 0 }\nsearch: { kinds: [outage] }";
    let sandbox =
        Sandbox::with(&[("d/s.jsonl", &format!("{FIRST}\n{SECOND}")), ("d/s.yaml", &yaml)]);
    // With no two events of one key, the bound on order would be in doubt.
    Drill::new(Scenario::from_file(sandbox.path("d/s.yaml")).unwrap())
        .run()
        .unwrap()
        .assert_passed();
    sandbox.run(&["search", "d/s.yaml", "--runs", "50"]).expect(1, &["d/s.jsonl"]);
}
