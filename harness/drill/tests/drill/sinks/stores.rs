//! Tables, buckets, firehoses and endpoints: what delivers, what repeats, and what is only storage.

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::Reason;
use dlq_drill::RunError;
use serde_json::{Value, json};

use super::{assert_sink, aws, dynamodb, id_of, parsed, records_given, s3, with_code};
use crate::support::*;

/// Three events that are each handled twice.
fn twice(place: &str) -> String {
    format!(
        "events: {{ count: 3 }}\nqueues: {{ q: {{}} }}\n{place}\nrelay: {{ from: q, to: out }}\nfaults: [redelivery: {{}}]"
    )
}

fn once(place: &str) -> String {
    twice(place).replace("faults: [redelivery: {}]", "")
}

#[test]
fn the_same_item_object_or_key_again_is_a_repeat_and_anything_else_a_duplicate() {
    for place in [
        "tables: { out: {} }",
        "buckets: { out: {} }",
        "endpoints: { out: { dedupe: {} } }",
        "topics: { out: { fifo: true } }",
    ] {
        assert_measures(
            &drill(&twice(place)),
            &[(Delivered, 3.0), (Duplicates, 0.0), (Repeats, 3.0)],
        );
    }
    // A message comes back after 30 seconds.
    for place in [
        "firehoses: { out: {} }",
        "endpoints: { out: { dedupe: { window: 10s } } }",
        "topics: { out: {} }",
    ] {
        assert_findings(&drill(&twice(place)), &[(Duplicates, Redelivered, 3)]);
    }
}

#[test]
fn an_update_that_adds_is_a_duplicate_unless_a_condition_stops_it() {
    let update = |condition: Option<&'static str>| {
        with_code(&twice("tables: { out: {} }"), move |context, record| async move {
            let mut request = json!({"TableName": "out", "Key": {"id": {"S": id_of(&record)}}, "UpdateExpression": "ADD n :one", "ExpressionAttributeValues": {":one": {"N": "1"}}});
            request["ConditionExpression"] = condition.into();
            let _ = dynamodb(&context, "UpdateItem", request).await;
            Ok(())
        })
    };
    assert_measures(&update(None), &[(Duplicates, 3.0), (Repeats, 0.0)]);
    assert_measures(
        &update(Some("attribute_not_exists(id)")),
        &[(Delivered, 3.0), (Duplicates, 0.0), (Repeats, 3.0)],
    );
}

#[test]
fn a_read_a_failed_condition_and_a_deleted_item_deliver_nothing() {
    let run = |operations: &'static [&'static str], condition: &'static str| {
        with_code(
            &with_own_events(&once("tables: { out: {} }")),
            move |context, record| async move {
                let key = json!({"id": {"S": id_of(&record)}});
                for operation in operations {
                    let request = if *operation == "PutItem" {
                        json!({"TableName": "out", "Item": key, "ConditionExpression": condition})
                    } else {
                        json!({"TableName": "out", "Key": key})
                    };
                    let _ = dynamodb(&context, operation, request).await;
                }
                Ok(())
            },
        )
    };
    run(&["PutItem"], "attribute_not_exists(id)").assert_passed();
    assert_findings(&run(&["GetItem"], ""), &[(Lost, NeverPublished, 3)]);
    assert_findings(&run(&["PutItem"], "attribute_exists(id)"), &[(Lost, TakenForRepeat, 3)]);
    assert_findings(
        &run(&["PutItem", "DeleteItem"], "attribute_not_exists(id)"),
        &[(Lost, Erased, 3)],
    );
}

#[test]
fn a_marker_written_before_the_work_loses_the_event_in_an_outage() {
    let yaml = once("tables: { seen: {} }\nendpoints: { out: {} }")
        + "faults: [outage: { target: out, times: 1 }]";
    let outcome = with_code(&yaml, |context, record| async move {
        let marker = json!({"TableName": "seen", "Item": {"id": {"S": record.id}}, "ConditionExpression": "attribute_not_exists(id)"});
        if dynamodb(&context, "PutItem", marker).await.is_err() {
            return Ok(());
        }
        context.send_to("out", "", &record.body).await
    });
    assert_diagnosis(
        &outcome,
        TakenForRepeat,
        "called seen: its condition failed",
        "only after `out` has it",
    );
    assert_sink(&outcome, "out", [3, 2, 0, 0, 0, 1, 0]);
}

#[test]
fn a_throttle_fails_the_entries_of_a_batch_inside_a_200() {
    use std::sync::atomic::{AtomicBool, Ordering};
    static TOLD: AtomicBool = AtomicBool::new(false);
    let faulty = |place| {
        once(place).replace("to: out", "to: out, lambda: { report_item_failures: true }")
            + "faults: [throttle: { target: out, limit: 2/s }]"
    };
    let careless =
        |place, target: &'static str, request: fn(Vec<Value>) -> Value, count: &'static str| {
            let handler = move |invocation: dlq_drill::Invocation| async move {
                let reply = aws(
                    &invocation.context,
                    target,
                    request(invocation.records.iter().map(|record| id_of(record).into()).collect()),
                )
                .await?;
                let has_failed = |failed: &Value| failed == 1 || failed.is_object();
                TOLD.fetch_or(reply.pointer(count).is_some_and(has_failed), Ordering::Relaxed);
                Ok(Vec::new())
            };
            assert_findings(
                &prepare(&faulty(place)).handler("relay", handler).run().unwrap(),
                &[(Lost, BatchEntryIgnored, 1)],
            );
            assert!(TOLD.swap(false, Ordering::Relaxed), "no reply had {count}");
            drill(&faulty(place)).assert_passed();
        };
    let items = |ids: Vec<Value>| json!({"RequestItems": {"out": ids.iter().map(|id| json!({"PutRequest": {"Item": {"id": {"S": id}}}})).collect::<Value>()}});
    careless(
        "tables: { out: {} }",
        "DynamoDB_20120810.BatchWriteItem",
        items,
        "/UnprocessedItems/out/0",
    );
    let records = |ids: Vec<Value>| json!({"StreamName": "out", "Records": ids.iter().map(|id| json!({"Data": "", "PartitionKey": id})).collect::<Value>()});
    let records_with_data = |ids: Vec<Value>| json!({"DeliveryStreamName": "out", "Records": ids.iter().map(|id| json!({"Data": aws_smithy_types::base64::encode(id.to_string())})).collect::<Value>()});
    careless(
        "firehoses: { out: {} }",
        "Firehose_20150804.PutRecordBatch",
        records_with_data,
        "/FailedPutCount",
    );
    careless(
        "streams: { out: { kind: kinesis } }",
        "Kinesis_20131202.PutRecords",
        records,
        "/FailedRecordCount",
    );
}

#[test]
fn a_table_s_stream_has_its_real_keys_and_kinds_and_nothing_for_a_write_that_changes_nothing() {
    let yaml = "
events: { count: 1, to: q }
queues: { q: {} }
tables: { orders: { key: [id, { n: number }] } }
streams: { changes: { table: orders } }
relay: [{ name: writer, from: q, to: orders }, { from: changes }]";
    let writer = |invocation: dlq_drill::Invocation| async move {
        let key = json!({"id": {"S": id_of(&invocation.records[0])}, "n": {"N": "7"}});
        for state in ["new", "new", "paid"] {
            let mut item = key.clone();
            item["state"] = json!({"S": state});
            dynamodb(&invocation.context, "PutItem", json!({"TableName": "orders", "Item": item}))
                .await?;
        }
        dynamodb(&invocation.context, "DeleteItem", json!({"TableName": "orders", "Key": key}))
            .await?;
        Ok(Vec::new())
    };
    let seen = std::sync::Arc::new(parking_lot::Mutex::new(Vec::new()));
    let keep = seen.clone();
    let reader = move |invocation: dlq_drill::Invocation| {
        keep.lock().extend(invocation.records.iter().map(|record| {
            (record.attributes["eventName"].clone(), parsed(record)["state"].clone())
        }));
        async { Ok(Vec::new()) }
    };
    prepare(yaml).handler("writer", writer).handler("relay", reader).run().unwrap();
    let expected = [("INSERT", "new"), ("MODIFY", "paid"), ("REMOVE", "paid")];
    assert_eq!(
        *seen.lock(),
        expected.map(|(name, state)| (dlq_relay::Attribute::string(name), json!(state)))
    );
}

#[test]
fn a_filter_on_a_table_s_stream_takes_the_event_when_a_later_change_matches() {
    let yaml = "
events: { count: 2, to: q }
queues: { q: {} }
tables: { orders: {} }
streams: { changes: { table: orders } }
endpoints: { api: {} }
relay: [{ from: q, to: orders }, { name: reader, from: changes, to: api, lambda: { filter: { eventName: [MODIFY] } } }]
";
    let writes = |yaml: &str, count: u32| {
        with_code(yaml, move |context, record| async move {
            for version in 0..count {
                dynamodb(&context, "PutItem", json!({"TableName": "orders", "Item": {"id": {"S": id_of(&record)}, "v": {"N": version.to_string()}}})).await?;
            }
            Ok(())
        })
    };
    writes(yaml, 2).assert_passed();
    assert_measures(&writes(yaml, 1), &[(Filtered, 2.0)]);
    // Its second change is dropped as it should be, and the first has aged out all the same.
    let outcome = writes(
        &(yaml.replace("MODIFY", "INSERT") + "faults: [outage: { target: api, for: 2d }]"),
        2,
    );
    assert_findings(&outcome, &[(AgedOut, StreamExpired, 2)]);
}

#[test]
fn an_expired_item_stays_for_two_days_and_then_leaves_a_record() {
    let yaml = r#"
events: [{ count: 1, to: orders, body: '{"id":"{{id}}","until":1767574800}' }, { count: 1, at: WHEN, to: orders }]
tables: { orders: { ttl: until } }
streams: { changes: { table: orders } }
relay: { from: changes }"#;
    // It expires one hour in.
    let records = |when| records_given(&yaml.replace("WHEN", when)).len();
    assert_eq!((records("2d 59m"), records("2d 61m")), (2, 3));
    drill(&yaml.replace("WHEN", "3d").replace("from: changes", "from: changes, lambda: {}"))
        .assert_passed();
}

#[test]
fn events_that_replace_each_other_in_a_bucket_are_not_passed_unasked() {
    let run = |rest: &str| {
        with_code(&(once("buckets: { out: {} }") + rest), |context, record| async move {
            context.send_to("out", "latest", &record.body).await
        })
    };
    assert_doubted(&run(""), Reason::Overwritten);
    assert_findings(&run("expect: { overwritten: 0 }"), &[(Overwritten, KeyReused, 2)]);
    run("expect: { overwritten: any }").assert_passed();
}

const NOTIFIED: &str = "
events: { count: 3, to: inbox, object_key: '{{id}}.json' }
buckets: { inbox: { notify: { to: q } } }
queues: { q: { dead_letter: { queue: dlq, max_receives: 2 } }, dlq: {} }
relay: { from: q }
";

#[test]
fn a_notification_follows_the_test_event_and_is_a_copy_while_its_object_is_there() {
    let given = records_given(NOTIFIED);
    assert_eq!(given.iter().filter(|record| parsed(record)["Event"] == "s3:TestEvent").count(), 1);
    drill(NOTIFIED).assert_passed();
    let faulty = format!(
        "{}faults: [outage: {{ target: bus, for: 1h }}]",
        NOTIFIED
            .replace("to: q", "to: q, test_event: false")
            .replace("from: q", "from: q, lambda: { batch: 1 }")
    );
    assert_sink(&drill(&faulty), "bus", [3, 0, 3, 0, 0, 0, 0]);
    let outcome = with_code(&faulty, |context, record| async move {
        let path = format!(
            "inbox/{}",
            parsed(&record)["Records"][0]["s3"]["object"]["key"].as_str().unwrap()
        );
        let body = s3(&context, "GET", &path, "").await?;
        s3(&context, "DELETE", &path, "").await?;
        publish(&context, &body).await
    });
    assert_findings(&outcome, &[(Lost, PayloadGone, 3)]);
}

#[test]
fn a_bucket_can_notify_a_topic_a_function_or_an_event_bus_and_only_for_some_keys() {
    for rest in [
        "topics: { next: { subscriptions: { to: relay } } }\nrelay: {}",
        "relay: { name: next }",
        "event_buses: { next: { rules: { pattern: { source: [aws.s3] }, targets: { to: relay } } } }\nrelay: {}",
    ] {
        drill(&format!("events: {{ count: 3, to: inbox }}\nbuckets: {{ inbox: {{ notify: {{ to: next, suffix: .json }} }} }}\n{rest}")).assert_passed();
    }
    assert_measures(&drill(&NOTIFIED.replace("to: q", "to: q, suffix: .csv")), &[(Filtered, 3.0)]);
}

#[test]
fn a_sink_checks_fields_only_if_it_is_asked_to_and_says_so() {
    let run = |settings: &str| {
        with_code(&once(&format!("tables: {{ out: {settings} }}")), |context, record| async move {
            context
                .send_to(
                    "out",
                    &id_of(&record),
                    &json!({"order": {"id": id_of(&record), "seq": parsed(&record)["seq"]}})
                        .to_string(),
                )
                .await
        })
    };
    assert!(run("{}").notes[0].starts_with("a delivery at `out` is what your code writes"));
    let checked = run("{ event_at: /order, unchanged: [/id, /seq] }");
    checked.assert_passed();
    assert!(checked.notes.is_empty());
    assert_diagnosis(
        &run("{ event_at: /order }"),
        PayloadChanged,
        "but not the event as produced",
        "`/key` was missing",
    );
}

#[test]
fn an_endpoint_finds_an_id_in_a_path_a_form_or_a_list_but_not_in_a_read() {
    let run = |method: &'static str, path: &'static str, body: &'static str| {
        with_code(
            &once("endpoints: { out: { reply: { status: 202, body: queued } } }"),
            move |context, record| async move {
                let [path, body] = [path, body].map(|text| text.replace("ID", &id_of(&record)));
                let reply = context
                    .endpoint("out")
                    .send(http::Request::builder().method(method).uri(path).body(body)?)
                    .await?;
                assert_eq!((reply.status().as_u16(), &reply.body()[..]), (202, &b"queued"[..]));
                Ok(())
            },
        )
    };
    for (path, body) in [
        ("/orders/ID", "{}"),
        ("/?order=ID", ""),
        ("/", "a=1&order=ID"),
        ("/", r#"[{"deep":[{"ID":1}]}]"#),
    ] {
        run("PUT", path, body).assert_passed();
    }
    assert_diagnosis(
        &run("GET", "/orders/ID", ""),
        NeverPublished,
        "which delivers nothing",
        "publish",
    );
}

#[test]
fn a_path_of_one_api_can_be_a_sink_of_its_own() {
    let yaml = "
events: { count: 4 }
queues: { q: {} }
endpoints: { api: {}, mail: { part_of: { endpoint: api, path: /mail } } }
relay: { from: q, to: [api, mail] }
faults: [outage: { target: mail, for: 1h }]";
    let outcome = with_code(yaml, |context, record| async move {
        // Only the second is below /mail, and its failure is ignored.
        for path in ["/mailbox", "/mail/new?urgent"] {
            let request = http::Request::post(path).body(id_of(&record))?;
            context.endpoint("api").send(request).await?;
        }
        Ok(())
    });
    assert_sink(&outcome, "api", [4, 4, 0, 0, 0, 0, 0]);
    assert_sink(&outcome, "mail", [4, 0, 0, 0, 0, 4, 0]);
}

#[test]
fn a_call_that_is_not_served_is_no_verdict() {
    for (target, request, words) in [
        (
            "DynamoDB_20120810.GetItem",
            json!({"TableName": "locks", "Key": {"n": {"N": "1"}}}),
            "`tables: { locks: { key: [{ n: number }] } }`",
        ),
        (
            "Kinesis_20131202.PutRecord",
            json!({"StreamName": "clicks", "Data": "e30=", "PartitionKey": "a"}),
            "`streams: { clicks: { kind: kinesis } }`",
        ),
        ("secretsmanager.PutSecretValue", json!({}), "`services: { secretsmanager: "),
    ] {
        let handler = move |invocation: dlq_drill::Invocation| {
            let request = request.clone();
            async move { aws(&invocation.context, target, request).await.map(|_| Vec::new()) }
        };
        let error = prepare(PASSING).handler("relay", handler).run().unwrap_err();
        assert!(matches!(&error, RunError::Broken(message) if message.contains(words)), "{error}");
    }
}
