//! The checker catches broken code, with the right fate and cause, and passes the same code fixed.

use std::time::Duration;

use aws_sdk_sqs::types::{Message, SendMessageBatchRequestEntry};
use dlq_drill::Cause::*;
use dlq_drill::Measure::*;
use dlq_drill::{BoxError, Context, Drill, Invocation, Outcome, RunError, Verdict};
use serde_json::{Value, json};

use crate::support::{
    assert_findings, assert_measures, for_nakadi, prepare, publish, with_own_events,
};

/// Twenty events, of which the ten made from 5s to 14s meet an outage.
fn outage(faults: &str) -> Drill {
    prepare(&format!(
        "events: {{ rate: 1/s, for: 20s }}
queues: {{ orders: {{}}, dlq: {{ retention: 1h }} }}
relay: {{ from: orders, retry: {{ attempts: 1 }}, dead_letter_to: dlq }}
redrive: {{ from: dlq, cron: {{ every: 14500ms }} }}
faults: [outage: {{ target: bus, at: 5s, for: 10s }}, {faults}]"
    ))
}

async fn receive(context: &Context) -> Result<Vec<Message>, BoxError> {
    let request = context.sqs().receive_message().queue_url(context.queue_url("dlq"));
    Ok(request.max_number_of_messages(10).send().await?.messages.unwrap_or_default())
}

async fn delete(context: &Context, message: &Message) -> Result<(), BoxError> {
    let request = context.sqs().delete_message().queue_url(context.queue_url("dlq"));
    request.receipt_handle(message.receipt_handle().unwrap()).send().await?;
    Ok(())
}

/// Runs a relay that treats each record by `each`.
fn relay(
    drill: Drill,
    each: for<'a> fn(
        &'a Context,
        &'a str,
    ) -> futures_util::future::BoxFuture<'a, Result<(), BoxError>>,
) -> Outcome {
    let handler = move |Invocation { records, context, .. }| async move {
        for record in records {
            each(&context, &record.body).await?;
        }
        Ok(Vec::new())
    };
    drill.handler("relay", handler).run().unwrap()
}

/// Runs a redrive that treats each message by `each`.
fn redrive(
    each: for<'a> fn(
        &'a Context,
        &'a Message,
    ) -> futures_util::future::BoxFuture<'a, Result<(), BoxError>>,
) -> Outcome {
    let pass = move |context| async move {
        for message in receive(&context).await? {
            let _ = each(&context, &message).await;
        }
        Ok(())
    };
    outage("").redrive("redrive", pass).run().unwrap()
}

#[test]
fn sound_code_passes() {
    relay(outage(""), |context, body| Box::pin(publish(context, body))).assert_passed();
    redrive(|context, message| {
        Box::pin(async move {
            publish(context, message.body().unwrap()).await?;
            delete(context, message).await
        })
    })
    .assert_passed();
}

#[test]
fn a_redrive_that_deletes_before_publishing_loses_events() {
    let outcome = redrive(|context, message| {
        Box::pin(async move {
            delete(context, message).await?;
            publish(context, message.body().unwrap()).await
        })
    });
    assert_findings(&outcome, &[(Lost, DeletedBeforePublish, 10)]);
    assert_eq!(outcome.verdict, Verdict::Fail);
}

#[test]
fn a_redrive_that_ignores_the_reply_loses_events() {
    let outcome = redrive(|context, message| {
        Box::pin(async move {
            let _ = publish(context, message.body().unwrap()).await;
            delete(context, message).await
        })
    });
    assert_findings(&outcome, &[(Lost, DeletedAfterFailure, 10)]);
}

#[test]
fn a_redrive_that_never_drains_lets_events_age_out() {
    let outcome = outage("").redrive("redrive", |_| async { Ok(()) }).run().unwrap();
    assert_findings(&outcome, &[(AgedOut, NeverDrained, 10)]);
}

#[test]
fn a_redrive_that_never_deletes_repeats_events() {
    let outcome = redrive(|context, message| Box::pin(publish(context, message.body().unwrap())));
    assert_eq!(
        outcome.findings.iter().map(|finding| (finding.measure, finding.cause)).collect::<Vec<_>>(),
        [(Duplicates, NotDeleted), (Undeleted, NotDeleted)]
    );
}

#[test]
fn a_relay_that_swallows_an_error_loses_events() {
    let outcome = relay(outage(""), |context, body| {
        Box::pin(async move { publish(context, body).await.or(Ok(())) })
    });
    assert_findings(&outcome, &[(Lost, ErrorSwallowed, 10)]);
}

#[test]
fn a_relay_that_ignores_a_failed_batch_entry_loses_events() {
    let outcome = relay(
        outage("partial_failure: { target: dlq, calls: send, times: 4 }"),
        |context, body| {
            Box::pin(async move {
                if publish(context, body).await.is_err() {
                    let entry = SendMessageBatchRequestEntry::builder()
                        .id("0")
                        .message_body(body)
                        .build()?;
                    context
                        .sqs()
                        .send_message_batch()
                        .queue_url(context.queue_url("dlq"))
                        .entries(entry)
                        .send()
                        .await?;
                }
                Ok(())
            })
        },
    );
    assert_findings(&outcome, &[(Lost, BatchEntryIgnored, 4)]);
}

#[test]
fn a_relay_that_trusts_a_207_loses_events() {
    let drill = prepare(
        "events: { count: 5 }\nstreams: { orders: {} }\nrelay: { from: orders }
bus: { dialect: nakadi }\nfaults: [partial_failure: { target: bus, times: 2 }]",
    );
    let outcome = relay(drill, |context, body| {
        Box::pin(async move { publish(context, &for_nakadi(&[body])).await })
    });
    assert_findings(&outcome, &[(Lost, BatchEntryIgnored, 2)]);
}

#[test]
fn a_relay_that_publishes_twice_makes_duplicates() {
    let outcome = relay(outage(""), |context, body| {
        Box::pin(async move {
            publish(context, body).await?;
            publish(context, body).await
        })
    });
    assert_findings(&outcome, &[(Duplicates, PublishedTwice, 20)]);
}

fn only_the_id(body: &str) -> String {
    json!({"id": serde_json::from_str::<Value>(body).unwrap()["id"]}).to_string()
}

#[test]
fn a_relay_that_publishes_only_the_id_delivers_nothing() {
    let outcome = relay(outage(""), |context, body| {
        Box::pin(async move { publish(context, &only_the_id(body)).await })
    });
    assert_findings(&outcome, &[(Lost, PayloadChanged, 20), (Unexpected, PayloadChanged, 20)]);
}

#[test]
fn a_relay_that_dead_letters_only_the_id_has_kept_no_copy() {
    let drill =
        prepare("events: { count: 2 }\nqueues: { orders: {}, dlq: {} }\nrelay: { from: orders }");
    let outcome = relay(drill, |context, body| {
        Box::pin(async move {
            context
                .sqs()
                .send_message()
                .queue_url(context.queue_url("dlq"))
                .message_body(only_the_id(body))
                .send()
                .await?;
            Ok(())
        })
    });
    assert_findings(&outcome, &[(Lost, PayloadChanged, 2)]);
}

#[test]
fn a_relay_that_wraps_events_is_told_where_the_id_went_and_passes_once_the_scenario_says_so() {
    let run = |bus: &str| {
        let drill = prepare(&format!("events: {{ count: 2 }}\nrelay: {{}}\n{bus}"));
        relay(drill, |context, body| {
            Box::pin(async move { publish(context, &format!(r#"{{"data":{body}}}"#)).await })
        })
    };
    let outcome = run("");
    assert_findings(&outcome, &[(Lost, IdMissing, 2), (Unexpected, IdMissing, 2)]);
    run(outcome.findings[0].yaml.as_ref().unwrap()).assert_passed();
}

#[test]
fn a_publish_that_outlives_its_invocation_has_no_effect() {
    let handler = |Invocation { records, context, .. }| async move {
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(5)).await;
            publish(&context, &records[0].body).await
        });
        Ok(Vec::new())
    };
    let outcome = prepare(&with_own_events("events: { rate: 1/s, for: 4s }\nrelay: {}"))
        .handler("relay", handler)
        .run()
        .unwrap();
    assert_findings(&outcome, &[(Lost, NeverPublished, 4)]);
}

#[test]
fn a_report_that_lambda_does_not_read_loses_events() {
    let handler = |Invocation { records, context, .. }| async move {
        let failed = publish(&context, &records[0].body).await.is_err();
        Ok(records.into_iter().filter(|_| failed).map(|record| record.id).collect())
    };
    assert_findings(
        &outage("").handler("relay", handler).run().unwrap(),
        &[(Lost, ReportIgnored, 10)],
    );
}

#[test]
fn a_panic_a_time_out_and_a_foreign_item_each_fail_the_invocation() {
    let yaml = "max_time: 45s\nevents: { count: 1 }\nqueues: { orders: {} }\nrelay: { from: orders, lambda: { report_item_failures: true } }";
    let yaml = &with_own_events(yaml);
    let drills = [
        ("relay panicked", prepare(yaml).handler("relay", |_| async { panic!("on purpose") })),
        ("relay timed out", prepare(yaml).handler("relay", |_| std::future::pending())),
        (
            "relay failed",
            prepare(yaml).handler("relay", |_| async { Ok(vec!["no such record".into()]) }),
        ),
    ];
    for (line, drill) in drills {
        let outcome = drill.run().unwrap();
        assert_measures(&outcome, &[(Stuck, 1.0), (InvocationErrors, 2.0)]);
        assert!(outcome.to_string().contains(line), "{outcome}");
    }
}

#[test]
fn a_purge_and_a_repeated_deduplication_id_lose_events() {
    let purge = |context: Context| async move {
        Ok(context
            .sqs()
            .purge_queue()
            .queue_url(context.queue_url("dlq"))
            .send()
            .await
            .map(drop)?)
    };
    assert_findings(&outage("").redrive("redrive", purge).run().unwrap(), &[(Lost, Purged, 10)]);

    let drill = prepare(
        "events: { count: 1 }\nqueues: { orders: { fifo: true } }\nrelay: { from: orders }",
    );
    let outcome = relay(drill, |context, body| {
        Box::pin(async move {
            let id = serde_json::from_str::<Value>(body)?["id"].as_str().unwrap().to_string();
            let request = context
                .sqs()
                .send_message()
                .queue_url(context.queue_url("orders"))
                .message_body(body);
            Ok(request
                .message_group_id("retry")
                .message_deduplication_id(id)
                .send()
                .await
                .map(drop)?)
        })
    });
    assert_findings(&outcome, &[(Lost, Deduplicated, 1)]);
}

#[test]
fn code_under_a_wrong_name_is_refused_so_that_the_built_in_code_cannot_pass_for_it() {
    let error = outage("").handler("realy", |_| async { Ok(Vec::new()) }).run().unwrap_err();
    assert!(matches!(&error, RunError::Refused(why) if why.contains("`realy`")), "{error}");
    assert!(outage("").redrive("relay", |_| async { Ok(()) }).run().is_err());
}
