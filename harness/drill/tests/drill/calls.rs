//! Single calls through the kernel: what the caller sees, and what is counted.

use std::sync::{Arc, Mutex};

use aws_sdk_sqs::types::{
    ChangeMessageVisibilityBatchRequestEntry, DeleteMessageBatchRequestEntry, Message,
    QueueAttributeName, SendMessageBatchRequestEntry,
};
use dlq_drill::Measure::*;
use dlq_drill::{Context, Drill, Outcome, RunError};

use crate::support::{Sandbox, assert_measures, prepare, with_own_events};

/// Ten events lie in `q`, and the one pass at 100s is the test's own.
fn one_pass(more: &str) -> Drill {
    prepare(&with_own_events(&format!(
        "events: {{ count: 10, to: q, size: 256B }}\nqueues: {{ q: {{}}, lot: {{ max_size: 1KiB }} }}\nmax_time: 190s
redrive: {{ from: q, cron: {{ every: 100s }} }}\n{more}"
    )))
}

fn script<T: Send + 'static, F: Future<Output = T> + Send + 'static>(
    more: &str,
    calls: impl Fn(Context) -> F + Send + Sync + 'static,
) -> (T, Outcome) {
    let seen = Arc::new(Mutex::new(None));
    let slot = seen.clone();
    let is_first = std::sync::atomic::AtomicBool::new(true);
    let pass = move |context| {
        // The control comes after the drill, and has none of the faults that the script expects.
        let calls =
            is_first.swap(false, std::sync::atomic::Ordering::Relaxed).then(|| calls(context));
        let slot = slot.clone();
        async move {
            if let Some(calls) = calls {
                let value = calls.await;
                *slot.lock().unwrap() = Some(value);
            }
            Ok(())
        }
    };
    let outcome = one_pass(more).redrive("redrive", pass).run().unwrap();
    (seen.lock().unwrap().take().unwrap_or_else(|| panic!("{outcome}")), outcome)
}

async fn receive(context: &Context, queue: &str) -> Vec<Message> {
    let request = context.sqs().receive_message().queue_url(context.queue_url(queue));
    request.max_number_of_messages(10).send().await.unwrap().messages.unwrap_or_default()
}

async fn pass_on(context: &Context, message: &Message, queue: &str) {
    let send = context.sqs().send_message().queue_url(context.queue_url(queue));
    send.set_message_body(message.body.clone()).send().await.unwrap();
    let delete = context.sqs().delete_message().queue_url(context.queue_url("q"));
    delete.set_receipt_handle(message.receipt_handle.clone()).send().await.unwrap();
}

async fn post(context: &Context, path: &str, target: &str) -> String {
    let request = http::Request::post(path).header("x-amz-target", target).body("x").unwrap();
    match context.bus().send(request).await {
        Ok(reply) => {
            format!("{} {}", reply.status().as_u16(), String::from_utf8_lossy(reply.body()))
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn a_canned_reply_answers_its_own_path_or_target_and_no_fault_hits_it() {
    let more = "bus: { replies: [{ path: /token, body: a }, { target: kms.Decrypt, status: 201, body: b }] }
faults: [outage: { target: bus }]";
    let (seen, _) = script(more, |context| async move {
        [
            post(&context, "/token", "x").await,
            post(&context, "/", "kms.Decrypt").await,
            post(&context, "/", "x").await,
        ]
    });
    assert_eq!([&seen[0], &seen[1], &seen[2][..3]], ["200 a", "201 b", "503"]);
}

#[test]
fn each_refusal_of_the_bus_has_its_dialect_s_form() {
    let throttle = "throttle: { target: bus, limit: 1/m }";
    let cases = [
        ("plain", throttle, "429 ", ""),
        ("plain", "outage: { target: bus, as: reset }", "connection reset", ""),
        ("eventbridge", throttle, "400 ", "ThrottlingException"),
        ("eventbridge", "outage: { target: bus, as: denied }", "403 ", "AccessDeniedException"),
        ("eventbridge", "", "400 ", "ValidationException"),
    ];
    for (dialect, fault, start, code) in cases {
        let more = format!("bus: {{ dialect: {dialect} }}\nfaults: [{fault}]");
        let (second, _) = script(&more, |context| async move {
            (post(&context, "/", "x").await, post(&context, "/", "x").await).1
        });
        assert!(second.starts_with(start) && second.contains(code), "{dialect}, {fault}: {second}");
    }
}

#[test]
fn single_deletes_and_changes_of_visibility_get_each_fault_s_own_error() {
    for (fault, error) in
        [("outage: { as: denied", "is denied"), ("throttle: { limit: 1/h", "too high")]
    {
        let more = format!("faults: [{fault}, target: q, calls: [delete, change_visibility] }}]");
        let (seen, _) = script(&more, |context| async move {
            let sqs = context.sqs();
            let url = context.queue_url("q");
            let handle = receive(&context, "q").await.remove(0).receipt_handle;
            let hide =
                sqs.change_message_visibility().queue_url(&url).set_receipt_handle(handle.clone());
            let _ = hide.clone().visibility_timeout(9).send().await;
            let hidden = hide.visibility_timeout(9).send().await;
            let deleted =
                sqs.delete_message().queue_url(&url).set_receipt_handle(handle).send().await;
            [format!("{hidden:?}"), format!("{deleted:?}")]
        });
        assert!(seen.iter().all(|reply| reply.contains(error)), "{seen:?}");
    }
}

#[test]
fn the_entries_that_a_partial_failure_spares_take_effect_and_no_others() {
    let more = "faults: [partial_failure: { target: sqs, share: 50% }]";
    let (counts, _) = script(more, |context| async move {
        let sqs = context.sqs();
        let url = context.queue_url("q");
        let mut send = sqs.send_message_batch().queue_url(context.queue_url("lot"));
        let mut release = sqs.change_message_visibility_batch().queue_url(&url);
        let mut delete = sqs.delete_message_batch().queue_url(&url);
        for (id, Message { body, receipt_handle, .. }) in ('a'..).zip(receive(&context, "q").await)
        {
            send = send.entries(
                SendMessageBatchRequestEntry::builder()
                    .id(id)
                    .set_message_body(body)
                    .build()
                    .unwrap(),
            );
            let entry = DeleteMessageBatchRequestEntry::builder()
                .id(id)
                .set_receipt_handle(receipt_handle.clone());
            delete = delete.entries(entry.build().unwrap());
            let entry = ChangeMessageVisibilityBatchRequestEntry::builder()
                .id(id)
                .set_receipt_handle(receipt_handle);
            release = release.entries(entry.visibility_timeout(0).build().unwrap());
        }
        let sent = send.send().await.unwrap();
        assert!(
            sent.failed()
                .iter()
                .all(|entry| entry.code() == "InternalFailure" && !entry.sender_fault())
        );
        let sent =
            [sent.successful().len(), sent.failed().len(), receive(&context, "lot").await.len()];
        let released = release.send().await.unwrap();
        let released = [
            released.successful().len(),
            released.failed().len(),
            receive(&context, "q").await.len(),
        ];
        let deleted = delete.send().await.unwrap();
        tokio::time::sleep(std::time::Duration::from_secs(31)).await;
        [
            sent,
            released,
            [
                deleted.successful().len(),
                deleted.failed().len(),
                10 - receive(&context, "q").await.len(),
            ],
        ]
    });
    for [successful, failed, done] in counts {
        assert!(
            successful > 0 && failed > 0 && successful + failed == 10 && done == successful,
            "{counts:?}"
        );
    }
}

#[test]
fn a_fault_that_hits_only_calls_with_no_event_has_touched_nothing() {
    let (_, outcome) =
        script("faults: [outage: { target: sqs, by: redrive }]", |context| async move {
            let send = context.sqs().send_message().queue_url(context.queue_url("q"));
            send.message_body("hello").send().await.unwrap_err();
        });
    assert!(outcome.doubts.iter().any(|it| it.contains("touched no event (widen it")), "{outcome}");
    // Nor has one that only slows them, or an empty poll.
    let (_, outcome) = script("faults: [delay: { target: lot, add: 1s }]", |context| async move {
        receive(&context, "lot").await;
        let send = context.sqs().send_message().queue_url(context.queue_url("lot"));
        send.message_body("hello").send().await.unwrap();
    });
    assert!(outcome.doubts.iter().any(|doubt| doubt.contains("touched no event")), "{outcome}");
}

#[test]
fn a_redelivery_acts_on_deletes_alone() {
    let (released, _) = script("faults: [redelivery: {}]", |context| async move {
        let handle = receive(&context, "q").await.remove(0).receipt_handle;
        let request = context.sqs().change_message_visibility().queue_url(context.queue_url("q"));
        request.set_receipt_handle(handle).visibility_timeout(0).send().await.unwrap();
        receive(&context, "q").await.len()
    });
    assert_eq!(released, 1);
}

#[test]
fn queues_that_the_code_makes_are_followed_and_rest_until_they_are_polled() {
    let (_, outcome) = script("", |context| async move {
        for name in ["kept", "polled"] {
            context.sqs().create_queue().queue_name(name).send().await.unwrap();
        }
        for (index, message) in receive(&context, "q").await.iter().enumerate() {
            pass_on(&context, message, if index < 3 { "kept" } else { "polled" }).await;
        }
        receive(&context, "polled").await
    });
    assert_measures(&outcome, &[(Parked, 3.0), (Stuck, 7.0), (Lost, 0.0)]);
    assert_eq!(outcome.duration_s, 190.0);
}

#[test]
fn a_retention_that_the_code_changes_counts_from_each_message_s_send() {
    for (seconds, aged_out, headroom) in [("60", 10.0, 0.0), ("200", 0.0, 10.0)] {
        let (_, outcome) = script("", move |context| async move {
            let request = context.sqs().set_queue_attributes().queue_url(context.queue_url("q"));
            request
                .attributes(QueueAttributeName::MessageRetentionPeriod, seconds)
                .send()
                .await
                .unwrap();
        });
        assert_measures(&outcome, &[(AgedOut, aged_out), (Headroom, headroom)]);
    }
}

#[test]
fn code_that_makes_queues_without_end_is_an_error() {
    let pass = |context: Context| async move {
        for number in 0..500 {
            context.sqs().create_queue().queue_name(format!("q{number}")).send().await?;
        }
        Ok(())
    };
    assert!(
        matches!(one_pass("").redrive("redrive", pass).run(), Err(RunError::Broken(why)) if why.contains("500"))
    );
}

#[test]
fn an_entry_that_fails_on_the_bus_has_been_touched_and_a_heartbeat_is_a_fact() {
    let yaml = "events: { count: 3, to: q }\nqueues: { q: { visibility_timeout: 3s } }\nbus: { dialect: nakadi }
redrive: { from: q, cron: { every: 1m }, rate: 1/s }\nfaults: [partial_failure: { target: bus, times: 1 }]";
    let sandbox = Sandbox::with(&[("s.yaml", yaml)]);
    sandbox.run(&["run", "s.yaml", "--history"]).expect(0, &[]);
    assert!(sandbox.read("reports/s/history.jsonl").contains(r#""fact":"hidden""#));
}

#[test]
fn a_second_sigterm_is_kept_for_the_next_pod() {
    let pass = |context: Context| async move {
        for message in receive(&context, "q").await {
            context.bus().send(http::Request::post("/").body(message.body.unwrap())?).await?;
        }
        std::future::pending().await
    };
    // Each of the two pods is killed when its grace period is over, at 130s and 170s.
    let drill = one_pass(
        "faults: [crash: { target: redrive, when: after_publish, signal: term, times: 2 }]",
    );
    let outcome = drill.redrive("redrive", pass).run().unwrap();
    assert!(outcome.to_string().contains("redrive was killed (2 times"), "{outcome}");
}
