//! Writes that have an event's id in them, and yet are not its delivery.

use std::sync::atomic::{AtomicU32, Ordering};

use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::{BoxError, Context, Drill, Outcome, Search, Verdict};
use serde_json::json;

use super::{assert_sink, aws, drill_with_code, dynamodb, id_of, parsed, s3, with_code};
use crate::support::*;

/// Events ten seconds apart, each with an invocation of its own.
fn scenario(count: u32, rest: &str) -> String {
    format!(
        "
events: {{ count: {count}, for: {count}0s }}
queues: {{ q: {{ dead_letter: {{ queue: dlq, max_receives: 2 }} }}, dlq: {{}} }}
tables: {{ out: {{}} }}
relay: {{ from: q, to: out }}
{rest}"
    )
}

async fn put(context: &Context, key: String) -> Result<(), BoxError> {
    dynamodb(context, "PutItem", json!({"TableName": "out", "Item": {"id": {"S": key}}})).await
}

fn fresh_number() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[track_caller]
fn assert_doubts(outcome: &Outcome, words: &str) {
    assert_eq!(outcome.verdict, Verdict::Inconclusive, "{outcome}");
    assert!(outcome.summary.contains(words), "{outcome}");
}

const FIRST_WRITE_FAILS: &str = "faults: [outage: { target: out, times: 1 }]";

#[test]
fn an_event_of_several_items_needs_them_all() {
    let careless = |count| {
        with_code(&scenario(count, FIRST_WRITE_FAILS), |context, record| async move {
            for part in ["head", "line"] {
                let _ = put(&context, format!("{part}/{}", id_of(&record))).await;
            }
            Ok(())
        })
    };
    assert_findings(&careless(3), &[(Lost, PartlyWritten, 1)]);
    assert_sink(&careless(3), "out", [3, 2, 0, 0, 0, 1, 0]);
    assert_findings(&careless(1), &[(Lost, PartlyWritten, 1)]);
}

#[test]
fn a_refused_write_is_made_good_by_the_same_key_or_by_the_next_handling_s_own() {
    for has_fresh_keys in [false, true] {
        let outcome =
            with_code(&scenario(3, FIRST_WRITE_FAILS), move |context, record| async move {
                let salt = if has_fresh_keys { fresh_number() } else { 0 };
                for part in ["head", "line"] {
                    put(&context, format!("{part}/{salt}/{}", id_of(&record))).await?;
                }
                Ok(())
            });
        outcome.assert_passed();
    }
}

/// If its log cannot be written in time, it stores the event under a key that it uses at no other time.
fn diverting(rest: &str) -> Drill {
    diverting_in(&scenario(3, &format!("buckets: {{ side: {{}} }}\n{rest}")))
}

fn diverting_in(yaml: &str) -> Drill {
    drill_with_code(yaml, |context, record| async move {
        let log = s3(&context, "PUT", "side/log", "x");
        let logged = tokio::time::timeout(std::time::Duration::from_millis(2500), log).await;
        let folder = if matches!(logged, Ok(Ok(_))) { "logged" } else { "later" };
        put(&context, format!("{folder}/{}", id_of(&record))).await
    })
}

const UNSURE: &str = "may or may not deliver it";

#[test]
fn a_lock_in_the_sink_that_makes_a_retry_skip_the_work_loses_the_event() {
    let yaml = scenario(3, "buckets: { side: {} }\nfaults: [outage: { target: side, times: 1 }]");
    let outcome = with_code(&yaml, |context, record| async move {
        let lock = json!({"id": {"S": format!("lock/{}", id_of(&record))}});
        let claim = json!({"TableName": "out", "Item": lock, "ConditionExpression": "attribute_not_exists(id)"});
        match dynamodb(&context, "PutItem", claim).await {
            Err(error) if error.to_string().contains("ConditionalCheckFailed") => return Ok(()),
            claimed => claimed?,
        }
        s3(&context, "PUT", "side/log", "x").await?;
        put(&context, id_of(&record)).await
    });
    assert_findings(&outcome, &[(Lost, PartlyWritten, 1)]);
}

#[test]
fn a_write_of_a_form_that_only_a_fault_brings_is_no_pass_until_the_sink_says_what_it_needs() {
    let outage = "faults: [outage: { target: side, times: 1 }]";
    assert_doubts(&diverting(outage).run().unwrap(), UNSURE);
    let yaml = scenario(3, &format!("buckets: {{ side: {{}} }}\n{outage}"));
    diverting_in(&yaml.replace("out: {}", "out: { unchanged: [] }")).run().unwrap().assert_passed();
}

#[test]
fn nor_is_a_search_in_which_only_some_runs_have_that_doubt() {
    // A fault on the queue does no harm, and one on the bucket diverts an event.
    let search = |spare: &str| {
        let rest = format!("search: {{ kinds: outage, longest: 10s, spare: {spare} }}");
        Search::new(diverting(&rest)).depth(1).run().unwrap()
    };
    search("[out, side]").assert_passed();
    let found = search("[out]");
    assert!(!found.has_passed() && found.counterexample.is_none(), "{found}");
    assert_eq!(found.complete_depth, 0);
    let words = found.to_string();
    assert!(words.contains(UNSURE) && words.contains("target: side"), "{words}");
}

#[test]
fn nor_one_whose_every_fault_hides_the_harm_of_the_run_with_none() {
    // Both events go to one key, unless the log is down, when an event gets a key of its own.
    let search = |expect: &str| {
        let yaml = format!(
            "events: {{ count: 2, for: 20s }}\nqueues: {{ q: {{}} }}\nbuckets: {{ out: {{ unchanged: [] }}, side: {{}} }}
relay: {{ from: q, to: out }}\nsearch: {{ kinds: outage, spare: [q, out] }}\nexpect: {{ {expect} }}"
        );
        let drill = drill_with_code(&yaml, |context, record| async move {
            let key = match s3(&context, "PUT", "side/log", "x").await {
                Ok(_) => "out/latest".into(),
                Err(_) => format!("out/{}", id_of(&record)),
            };
            s3(&context, "PUT", &key, &record.body).await.map(drop)
        });
        // The first case is an outage that lasts.
        Search::new(drill).runs(1).run().unwrap()
    };
    search("overwritten: any").assert_passed();
    let found = search("");
    assert!(!found.has_passed() && found.counterexample.is_none(), "{found}");
    let words = found.to_string();
    assert!(words.contains("with no fault added, events were written over"), "{words}");
    assert!(!words.contains("proved nothing was run"), "{words}");
}

#[test]
fn a_total_that_names_no_event_is_doubted_only_beside_a_rewrite() {
    let run = |condition: Option<&'static str>, expect: &str| {
        with_code(
            &scenario(3, &format!("faults: [redelivery: {{}}]\n{expect}")),
            move |context, record| async move {
                let item = json!({"TableName": "out", "Item": {"id": {"S": id_of(&record)}}, "ConditionExpression": condition});
                if dynamodb(&context, "PutItem", item).await.is_ok() {
                    let add = json!({"TableName": "out", "Key": {"id": {"S": "total"}}, "UpdateExpression": "ADD n :one", "ExpressionAttributeValues": {":one": {"N": "1"}}});
                    dynamodb(&context, "UpdateItem", add).await?;
                }
                Ok(())
            },
        )
    };
    assert_doubts(&run(None, ""), "may have counted one twice");
    run(None, "expect: { repeats: any }").assert_passed();
    run(Some("attribute_not_exists(id)"), "").assert_passed();
}

#[test]
fn a_repeat_beside_a_duplicate_does_not_use_up_its_cause() {
    let outcome =
        with_code(&scenario(3, "faults: [redelivery: {}]"), |context, record| async move {
            put(&context, id_of(&record)).await?;
            put(&context, format!("{}/{}", fresh_number(), id_of(&record))).await
        });
    assert_findings(&outcome, &[(Duplicates, Redelivered, 3)]);
}

#[test]
fn the_old_image_of_a_change_neither_delivers_nor_repeats_the_earlier_event() {
    let run = |faults: &str| {
        let yaml = format!(
            "
events: {{ count: 3, for: 30s, keys: 1, to: items }}
tables: {{ items: {{ key: [key] }} }}
streams: {{ changes: {{ table: items }} }}
endpoints: {{ out: {{}} }}
relay: {{ from: changes, to: out }}
{faults}"
        );
        let old = std::sync::Arc::new(parking_lot::Mutex::new(serde_json::Value::Null));
        with_code(&yaml, move |context, record| {
            let new = parsed(&record);
            let change = json!({"NewImage": new, "OldImage": std::mem::replace(&mut *old.lock(), new.clone())});
            async move {
                context
                    .endpoint("out")
                    .send(http::Request::post("/").body(change.to_string())?)
                    .await?;
                Ok(())
            }
        })
    };
    run("").assert_passed();
    assert_findings(&run(FIRST_WRITE_FAILS), &[(Lost, ErrorSwallowed, 1)]);
}

#[test]
fn a_pointer_to_an_object_that_was_refused_delivers_nothing_though_its_key_is_the_id() {
    let yaml = "
events: { count: 3, for: 30s }
queues: { q: {} }
topics: { out: {} }
buckets: { payloads: {} }
relay: { from: q, to: out }
faults: [outage: { target: payloads, times: 1 }]";
    let outcome = with_code(yaml, |context, record| async move {
        let key = id_of(&record);
        let _ = s3(&context, "PUT", &format!("payloads/{key}"), &record.body).await;
        let pointer = json!({"s3BucketName": "payloads", "s3Key": key}).to_string();
        context.send_to("out", "", &pointer).await?;
        Ok(())
    });
    assert_sink(&outcome, "out", [3, 2, 0, 0, 0, 1, 0]);
}

#[test]
fn a_fifo_queue_takes_a_message_with_no_id_only_if_it_deduplicates_by_content() {
    let run = |is_on: bool| {
        let yaml = format!(
            "
events: {{ count: 3 }}
queues: {{ q: {{}}, out: {{ sink: true, fifo: true, content_deduplication: {is_on} }} }}
relay: {{ from: q, to: out }}"
        );
        with_code(&yaml, |context, record| async move {
            let message = json!({"QueueUrl": context.queue_url("out"), "MessageBody": record.body, "MessageGroupId": "g"});
            let _ = aws(&context, "AmazonSQS.SendMessage", message).await;
            Ok(())
        })
    };
    run(true).assert_passed();
    assert_sink(&run(false), "out", [3, 0, 0, 0, 0, 3, 0]);
}

#[test]
fn a_fix_names_the_setting_or_the_message_that_is_to_blame() {
    let fork = drill(
        "
events: { count: 3, to: t }
topics: { t: { subscriptions: [{ to: q, raw: true }, { to: mail }] } }
queues: { q: { dead_letter: { queue: dlq, max_receives: 1 } }, dlq: {} }
endpoints: { mail: {}, out: {} }
relay: { from: q, to: out }
redrive: { from: dlq, to: t, cron: { every: 1h } }
faults: [outage: { target: out, for: 10m }]",
    );
    assert_diagnosis(&fork, SentTwice, "redrive sent it to t", "back to where the branches part");

    let keys_only = drill(
        "
events: { count: 3, to: items }
tables: { items: { key: [key] } }
streams: { changes: { table: items, view: keys_only } }
endpoints: { out: {} }
relay: { from: changes, to: out }",
    );
    assert_diagnosis(&keys_only, IdMissing, "no event's id in it", "The records of `changes`");

    let notified = "
events: { count: 3, to: inbox }
buckets: { inbox: { notify: { to: q } } }
queues: { q: { dead_letter: { queue: dlq, max_receives: 1 } }, dlq: {} }
relay: { from: q, lambda: { window: 5s } }";
    let naive = with_code(&with_own_events(notified), |_, record| async move {
        parsed(&record).get("Records").map(drop).ok_or("no Records".into())
    });
    assert_diagnosis(&naive, MaxReceives, "relay failed", "`s3:TestEvent`");
}

#[test]
fn events_that_replace_each_other_are_doubted_unless_the_key_is_their_own() {
    let yaml = scenario(3, "").replace("count: 3", "count: 3, keys: 1");
    for is_own in [true, false] {
        let outcome = with_code(&yaml, move |context, record| async move {
            let key = if is_own {
                format!("customer/{}", parsed(&record)["key"])
            } else {
                "latest".into()
            };
            let item = json!({"id": {"S": key}, "of": {"S": id_of(&record)}});
            dynamodb(&context, "PutItem", json!({"TableName": "out", "Item": item})).await
        });
        assert_measures(&outcome, &[(Overwritten, 2.0)]);
        if is_own {
            outcome.assert_passed()
        } else {
            assert_doubts(&outcome, "written over each other")
        }
    }
}

#[test]
fn a_fault_finds_its_table_anywhere_in_a_batch() {
    for (fault, lost) in [("outage", 1.0), ("partial_failure", 1.0), ("lost_ack", 0.0)] {
        let yaml = scenario(1, &format!("faults: [{fault}: {{ target: out }}]"))
            .replace("out: {}", "aside: {}, out: {}");
        let outcome = with_code(&yaml, |context, record| async move {
            let put = json!([{"PutRequest": {"Item": {"id": {"S": id_of(&record)}}}}]);
            let _ = dynamodb(
                &context,
                "BatchWriteItem",
                json!({"RequestItems": {"aside": put, "out": put}}),
            )
            .await;
            Ok(())
        });
        assert_measures(&outcome, &[(Lost, lost)]);
        assert!(outcome.doubts.is_empty(), "{outcome}");
    }
}

#[test]
fn fix_accepts_no_answer_that_may_be_undelivered_on_a_later_seed() {
    // Either delay does no harm. Both on one call outlast the code's patience, and it diverts the event.
    let slow = "delay: { target: side, add: 2s, share: 50% }";
    let on = |seed| diverting(&format!("faults: [{slow}, {slow}]")).seed(seed);
    let outcomes: Vec<_> = (0..40).map(|seed| on(seed).run().unwrap()).collect();
    let is_suspect = |outcome: &Outcome| outcome.summary.contains(UNSURE);
    let seed = outcomes.windows(12).position(|twelve| {
        twelve[0].verdict == Verdict::Pass
            && twelve.iter().all(|outcome| outcome.verdict != Verdict::Fail)
            && twelve.iter().any(is_suspect)
    });
    let fix = on(seed.unwrap() as u64).fix().unwrap();
    assert!(fix.set.is_none() && fix.advice[0].contains(UNSURE), "{fix:?}");
}

#[test]
fn a_fix_is_not_proven_by_a_run_with_a_sign_of_harm_even_an_old_one() {
    // Event 2 is made at 200s and expires at 260s, in the outage. Kept longer, it is written at 320s.
    let finding = |more: &[&str]| {
        let faults = [&["outage: { target: out, at: 195s, for: 105s }"], more].concat().join(", ");
        let drill = diverting_in(&format!(
            "events: {{ count: 3, for: 300s }}\nqueues: {{ q: {{ retention: 60s }} }}
tables: {{ out: {{}} }}\nbuckets: {{ side: {{}} }}
relay: {{ from: q, to: out, lambda: {{ batch: 1 }} }}\nfaults: [{faults}]"
        ));
        drill.prove(drill.run().unwrap()).unwrap().findings.remove(0)
    };
    assert_eq!(finding(&[]).proven, Some(true));
    let spoils_2 = "outage: { target: side, at: 300s, times: 1 }";
    let spoils_0 = "outage: { target: side, for: 5s }";
    for more in [&[spoils_2][..], &[spoils_2, spoils_0]] {
        let finding = finding(more);
        assert_eq!((finding.cause, finding.proven), (RetentionExpired, Some(false)));
        assert!(finding.set.is_empty(), "{finding:?}");
        let fix = finding.fix;
        assert!(fix.contains("queues.q.retention=") && fix.contains(UNSURE), "{fix}");
    }
}
