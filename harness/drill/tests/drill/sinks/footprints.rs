//! What counts as a delivery by the user's code is learnt from a run with no faults.

use crate::support::assert_doubted_saying;
use dlq_drill::Reason;
use std::cell::Cell;

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::{BoxError, Context, Invocation, Outcome, Record, Verdict};
use serde_json::{Value, json};

use super::{dynamodb, id_of, parsed, s3, with_code};
use crate::support::*;

/// Four events a minute apart. The sink `out` is of the kind `list`.
pub fn scenario(list: &str, faults: &str) -> String {
    let (endpoints, sink) = match list {
        "endpoints" => ("prices: {}, out: {}", String::new()),
        _ => ("prices: {}", format!("{list}: {{ out: {{}} }}")),
    };
    format!(
        "events: {{ count: 4, for: 4m }}\nqueues: {{ q: {{}} }}\nendpoints: {{ {endpoints} }}\n{sink}
relay: {{ from: q, to: out }}\nfaults: [{faults}]"
    )
}

/// It begins after the second event, and so hits the last two.
pub const NO_PRICES: &str = "outage: { target: prices, at: 90s, for: 10m }";
/// The last two events then come in one batch.
const BACKLOG: &str = "pause: { target: relay, at: 90s, for: 10m }";

pub async fn post(context: &Context, to: &str, path: &str, body: String) -> Result<(), BoxError> {
    let reply = context.endpoint(to).send(http::Request::post(path).body(body)?).await?;
    if reply.status().is_success() { Ok(()) } else { Err("refused".into()) }
}

pub async fn price(context: &Context) -> Result<(), BoxError> {
    post(context, "prices", "/", String::new()).await
}

fn with_batches<F>(yaml: &str, handle: fn(Context, Vec<Record>) -> F) -> Outcome
where
    F: Future<Output = Result<(), BoxError>> + Send + 'static,
{
    let handler = move |Invocation { records, context, .. }| async move {
        handle(context, records).await.map(|()| Vec::new())
    };
    prepare(yaml).handler("relay", handler).run().unwrap()
}

#[test]
fn an_error_log_or_an_empty_object_is_no_delivery() {
    type Stand = fn(&Record) -> (&'static str, String);
    let stand_ins: [Stand; 4] = [
        |_| ("errors", "lookup failed".into()),
        |record| ("failed", record.body.to_string()),
        |_| ("orders", String::new()),
        |record| ("orders", json!({"id": id_of(record), "error": "no price"}).to_string()),
    ];
    for stand_in in stand_ins {
        let outcome =
            with_code(&scenario("buckets", NO_PRICES), move |context, record| async move {
                let (folder, body) = match price(&context).await {
                    Ok(()) => ("orders", record.body.to_string()),
                    Err(_) => stand_in(&record),
                };
                s3(&context, "PUT", &format!("out/{folder}/{}", id_of(&record)), &body)
                    .await
                    .map(drop)
            });
        assert_findings(&outcome, &[(Lost, OtherCallFailed, 2)]);
        assert_diagnosis(&outcome, OtherCallFailed, "which is no delivery", "prices");
    }
}

#[test]
fn a_claim_is_no_delivery_even_if_the_finished_item_has_only_the_id_too() {
    let run = |may_claim_again: bool| {
        with_code(&scenario("tables", NO_PRICES), move |context, record| async move {
            let item = |status| json!({"id": {"S": id_of(&record)}, "status": {"S": status}});
            let condition = (!may_claim_again).then_some("attribute_not_exists(id)");
            let claim = json!({"TableName": "out", "Item": item("IN_PROGRESS"), "ConditionExpression": condition});
            if dynamodb(&context, "PutItem", claim).await.is_err() {
                return Ok(());
            }
            price(&context).await?;
            dynamodb(&context, "PutItem", json!({"TableName": "out", "Item": item("DONE")})).await
        })
    };
    assert_findings(&run(false), &[(Lost, TakenForRepeat, 2)]);
    run(true).assert_passed();
}

#[test]
fn a_mention_in_the_next_event_neither_delivers_nor_repeats() {
    thread_local!(static LAST: std::cell::RefCell<Value> = Default::default());
    let yaml = scenario("endpoints", "outage: { target: out, at: 90s, times: 1 }");
    let outcome = with_code(&yaml, |context, record| async move {
        let mut body = parsed(&record);
        body["previous"] = LAST.replace(body["id"].clone());
        let _ = post(&context, "out", "/", body.to_string()).await;
        Ok(())
    });
    assert_findings(&outcome, &[(Lost, ErrorSwallowed, 1)]);
}

#[test]
fn an_object_with_another_events_body_is_no_delivery() {
    let outcome = with_batches(&scenario("buckets", BACKLOG), |context, records| async move {
        for record in &records {
            s3(&context, "PUT", &format!("out/{}", id_of(record)), &records[0].body).await?;
        }
        Ok(())
    });
    assert_findings(&outcome, &[(Lost, WrongWrite, 1)]);
    assert_diagnosis(&outcome, WrongWrite, "its body is about another event", "comes alone");
}

#[test]
fn writes_that_vary_with_chance_the_attempt_or_the_event_all_deliver() {
    thread_local!(static TRIES: Cell<u32> = const { Cell::new(0) });
    let outcome = with_code(&scenario("buckets", NO_PRICES), |context, record| async move {
        let attempt = TRIES.replace(TRIES.get() + 1);
        price(&context).await?;
        let mut random = fastrand::Rng::with_seed(attempt.into());
        let word: String = (0..8).map(|_| random.lowercase()).collect();
        let mut body = json!({"order": parsed(&record), "attempt": attempt, "trace": word});
        if attempt > 30 {
            body["last_error"] = "timeout".into();
        }
        let shelf = ["even", "odd"][parsed(&record)["seq"].as_u64().unwrap() as usize % 2];
        let key = format!("out/{shelf}/{attempt}/{word}/{}.json", id_of(&record));
        s3(&context, "PUT", &key, &body.to_string()).await.map(drop)
    });
    outcome.assert_passed();
}

#[test]
fn a_batch_may_go_to_another_path_than_a_single_event() {
    let outcome = with_batches(&scenario("endpoints", BACKLOG), |context, records| async move {
        match &records[..] {
            [only] => post(&context, "out", "/order", only.body.to_string()).await,
            all => {
                post(&context, "out", "/bulk", Value::from_iter(all.iter().map(parsed)).to_string())
                    .await
            }
        }
    });
    outcome.assert_passed();
}

#[test]
fn two_different_requests_to_one_path_are_one_delivery_and_both_are_needed() {
    let run = |faults| {
        with_code(&scenario("endpoints", faults), |context, record| async move {
            for step in ["reserve", "charge"] {
                let _ = post(
                    &context,
                    "out",
                    "/",
                    json!({"id": id_of(&record), "step": step}).to_string(),
                )
                .await;
            }
            Ok(())
        })
    };
    run("").assert_passed();
    assert_findings(
        &run("outage: { target: out, skip: 1, times: 1 }"),
        &[(Lost, PartlyWritten, 1)],
    );
}

#[test]
fn code_that_only_reports_errors_or_counts_or_does_nothing_gets_no_verdict() {
    let reports = with_code(&scenario("buckets", ""), |context, record| async move {
        s3(&context, "PUT", &format!("out/{}", id_of(&record)), "KeyError: 'amount'")
            .await
            .map(drop)
    });
    assert_doubted_saying(&reports, Reason::UnclearDelivery, "has a word such as");

    let counts = with_code(&scenario("endpoints", ""), |context, _| async move {
        post(&context, "out", "/increment", "1".into()).await
    });
    assert_doubted(&counts, Reason::UnreadableWrite);

    let ignores = |yaml: &str| with_code(yaml, |_, _| async { Ok(()) });
    assert_doubted(&ignores(&scenario("tables", "")), Reason::MadeUpEvents);
    let own_events = with_own_events(&scenario("tables", ""));
    assert_findings(&ignores(&own_events), &[(Lost, NeverPublished, 4)]);
}

#[test]
fn a_drill_fails_if_events_are_lost_with_no_fault() {
    // It keeps only whole pairs. The backlog is one batch of four, where each event alone is dropped.
    let yaml = scenario("endpoints", "pause: { target: relay, for: 10m }");
    let outcome = with_batches(&yaml, |context, records| async move {
        for record in records.as_chunks::<2>().0.as_flattened() {
            post(&context, "out", "/", record.body.to_string()).await?;
        }
        Ok(())
    });
    assert_measures(&outcome, &[(Delivered, 4.0)]);
    assert!(
        outcome.verdict == Verdict::Fail && outcome.summary.contains("with none, it loses 4"),
        "{outcome}"
    );
}

#[test]
fn parking_everything_passes_only_for_code_that_can_deliver() {
    let yaml = r#"
events: { count: 2, body: '{"id": "{{id}}"}' }
queues: { q: { dead_letter: { queue: dlq, max_receives: 2 } }, dlq: {} }
relay: { from: q }
faults: [outage: { target: bus, for: 1h }]
expect: { healthy_parked: any }"#;
    with_code(yaml, |context, record| async move { publish(&context, &record.body).await })
        .assert_passed();
    let broken = with_code(yaml, |context, _| async move { publish(&context, "no JSON").await });
    assert_doubted(&broken, Reason::NeverDelivered);
}

#[test]
fn a_redrive_has_a_footprint_of_its_own() {
    let yaml = "
events: { count: 2 }
queues: { q: { dead_letter: { queue: dlq, max_receives: 1 } }, dlq: {} }
buckets: { out: {} }
relay: { from: q, to: out }
redrive: { from: dlq, to: out, cron: { every: 10m } }
faults: [outage: { target: out, for: 5m }]";
    let drill = super::drill_with_code(yaml, |context, record| async move {
        s3(&context, "PUT", &format!("out/live/{}", id_of(&record)), &record.body).await.map(drop)
    });
    let drill = drill.redrive("redrive", |context| async move {
        let (sqs, url) = (context.sqs(), context.queue_url("dlq"));
        for message in sqs
            .receive_message()
            .queue_url(&url)
            .max_number_of_messages(10)
            .send()
            .await?
            .messages()
        {
            let body = message.body().unwrap();
            let id = serde_json::from_str::<Value>(body)?["id"].as_str().unwrap().to_string();
            s3(&context, "PUT", &format!("out/replayed/{id}"), body).await?;
            sqs.delete_message()
                .queue_url(&url)
                .receipt_handle(message.receipt_handle().unwrap())
                .send()
                .await?;
        }
        Ok(())
    });
    drill.run().unwrap().assert_passed();
}

#[test]
fn a_message_that_is_never_deleted_counts_unless_a_fault_explains_it() {
    let run = |fails: bool, faults: &str| {
        let yaml = format!(
            "events: {{ count: 2, for: 10m }}\nexpect: {{ duplicates: any }}\nfaults: [{faults}]
queues: {{ q: {{ dead_letter: {{ queue: dlq, max_receives: 3 }} }}, dlq: {{}} }}\nrelay: {{ from: q }}"
        );
        with_code(&yaml, move |context, record| async move {
            publish(&context, &record.body).await?;
            if fails { Err("a bug after the publish".into()) } else { Ok(()) }
        })
    };
    assert_findings(&run(true, ""), &[(Undeleted, NotDeleted, 2)]);
    let explained = run(false, "outage: { target: q, calls: delete, for: 1h }");
    assert_measures(&explained, &[(DeadLettered, 2.0), (Undeleted, 0.0)]);
}
