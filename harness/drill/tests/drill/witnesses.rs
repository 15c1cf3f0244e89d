//! With the user's code, one event of each kind has every try run, however many are assumed.

use dlq_drill::Reason;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use aws_sdk_sqs::types::MessageSystemAttributeName::ApproximateReceiveCount;
use dlq_drill::Measure::*;
use dlq_drill::{Context, Drill, Invocation, Search, Verdict};

use crate::support::*;

/// Code that drops an event at its hundredth failure, if its body has `victim` in it.
fn counting(yaml: &str, victim: &'static str) -> Drill {
    thread_local!(static FAILURES: RefCell<HashMap<String, u32>> = RefCell::default());
    prepare(yaml).handler("relay", move |Invocation { records, context, .. }| async move {
        let mut failed = Vec::new();
        for record in records {
            if publish(&context, &record.body).await.is_err() {
                let count = FAILURES.with_borrow_mut(|all| {
                    *all.entry(record.id.clone()).and_modify(|it| *it += 1).or_insert(1)
                });
                failed.extend((count < 100 || !record.body.contains(victim)).then_some(record.id));
            }
        }
        Ok(failed)
    })
}

fn outage(events: &str, source: &str, length: &str) -> String {
    format!(
        "events: {events}\n{source}\nrelay: {{ from: q, lambda: {{ report_item_failures: true }} }}
faults: [outage: {{ target: bus, for: {length} }}]"
    )
}

const QUEUE: &str = "queues: { q: {} }";

#[test]
fn code_that_counts_its_attempts_is_caught_behind_a_queue_or_a_stream() {
    for source in [QUEUE, "queues: { q: { fifo: true } }", "streams: { q: { shards: 2 } }"] {
        let drill = counting(&outage("{ count: 12 }", source, "3h"), "id");
        let outcome = drill.run().unwrap();
        assert!(
            outcome.verdict == Verdict::Fail && outcome.measure(Lost) >= Some(1.0),
            "{outcome}"
        );
        let quick = drill.quick().run().unwrap();
        assert!(quick.verdict == Verdict::Pass && quick.summary.contains("quick pass"), "{quick}");
    }
}

#[test]
fn each_kind_of_event_has_a_witness() {
    let events = r#"[{ count: 30 }, { count: 1, at: 1s, body: '{"id": "{{id}}", "refund": 1}' }]"#;
    for events in [events, &events.replace("at: 1s", "at: 0s")] {
        let outcome = counting(&outage(events, QUEUE, "2h"), "refund").run().unwrap();
        assert_measures(&outcome, &[(Lost, 1.0), (Delivered, 30.0)]);
    }
}

#[test]
fn the_other_events_stay_assumed() {
    // Each of the 50 is tried 720 times in six hours. One really is, and the others some 30 times.
    let outcome = counting(&outage("{ count: 50 }", QUEUE, "6h"), "nothing").run().unwrap();
    outcome.assert_passed();
    let assumed = outcome.measure(AssumedRetries).unwrap();
    assert!((49.0 * 660.0..=49.0 * 700.0).contains(&assumed), "{outcome}");
}

#[test]
fn a_witness_is_tried_no_more_often_than_it_is_among_the_others() {
    // One worker takes 20s over each of two messages, so each is tried every 40s though it is hidden for 30s.
    let most = Arc::new(AtomicU32::new(0));
    let seen = most.clone();
    let worker = move |context: Context| {
        let most = seen.clone();
        async move {
            let (sqs, url) = (context.sqs(), context.queue_url("q"));
            let poll = sqs.receive_message().queue_url(&url).wait_time_seconds(20);
            let poll = poll.message_system_attribute_names(ApproximateReceiveCount);
            loop {
                for message in poll.clone().send().await?.messages.unwrap_or_default() {
                    let receives = message.attributes.unwrap()[&ApproximateReceiveCount].parse()?;
                    most.fetch_max(receives, Relaxed);
                    tokio::time::sleep(Duration::from_secs(20)).await;
                    if publish(&context, &message.body.unwrap()).await.is_ok() {
                        let delete = sqs.delete_message().queue_url(&url);
                        delete.set_receipt_handle(message.receipt_handle).send().await?;
                    }
                }
            }
        }
    };
    let yaml = "events: { count: 2 }
queues: { q: {} }
relay: { from: q, worker: { replicas: 1 } }
faults: [outage: { target: bus, for: 2h }]";
    let outcome = prepare(yaml).worker("relay", worker).run().unwrap();
    assert!(outcome.measure(AssumedRetries) > Some(0.0), "{outcome}");
    // That is 180 tries in the outage, and one after it.
    assert!((180..=182).contains(&most.load(Relaxed)), "{most:?}");
}

#[test]
fn a_search_finds_it_and_says_when_it_was_quick() {
    let yaml = "events: { count: 2 }\nqueues: { q: {} }\nsearch: { kinds: outage, spare: q }
relay: { from: q, lambda: { report_item_failures: true } }";
    let search = |drill| Search::new(drill).depth(1).run().unwrap();
    assert!(search(counting(yaml, "id")).counterexample.is_some());
    let quick = search(counting(yaml, "id").quick());
    assert!(quick.has_passed() && quick.to_string().contains("`--quick` kept"), "{quick}");
}

#[test]
fn fix_does_not_prove_a_change_that_brings_the_hundredth_try() {
    let source =
        "queues: { q: { dead_letter: { queue: dlq, max_receives: 5 } }, dlq: { retention: 14d } }";
    let set = counting(&outage("{ count: 2 }", source, "2h"), "id").fix().unwrap().set.unwrap();
    assert!(set.iter().all(|setting| setting.starts_with("redrive")), "{set:?}");
}

#[test]
fn an_event_that_outlives_its_functions_environment_is_no_pass() {
    thread_local!(static PENDING: RefCell<Vec<Arc<str>>> = RefCell::default());
    let run = |next: &str| {
        let events = format!("[{{ count: 1 }}, {{ count: 1, at: {next} }}]");
        let handler = |Invocation { records, context, .. }| async move {
            for body in PENDING.take().into_iter().chain(records.into_iter().map(|it| it.body)) {
                if publish(&context, &body).await.is_err() {
                    PENDING.with_borrow_mut(|pending| pending.push(body));
                }
            }
            Ok(Vec::new())
        };
        prepare(&outage(&events, QUEUE, "1m")).handler("relay", handler).run().unwrap()
    };
    run("10m").assert_passed();
    assert_doubted(&run("2h"), Reason::OutlivedEnvironment);
}
