//! A run must not end before its consequences.

use std::time::Duration;

use dlq_drill::Cause::*;
use dlq_drill::Context;
use dlq_drill::Measure::*;

use crate::support::{assert_findings, assert_measures, drill, prepare, publish};

fn parked_by(faults: &str) -> dlq_drill::Outcome {
    drill(&format!(
        "events: {{ count: 10 }}\nstreams: {{ orders: {{}} }}\nqueues: {{ dlq: {{ retention: 4d }} }}
relay: {{ from: orders, dead_letter_to: dlq }}\nfaults: [{faults}]\nexpect: {{ healthy_parked: any }}"
    ))
}

#[test]
fn what_is_parked_ages_out_if_the_outage_that_parked_it_outlasts_its_retention() {
    let outcome = parked_by("outage: { target: bus, for: 5d }");
    assert_findings(&outcome, &[(AgedOut, RetentionExpired, 10)]);
    assert_eq!(outcome.findings[0].yaml.as_deref(), Some("queues: { dlq: { retention: 14d } }"));
    let back_to_back = "outage: { target: bus, for: 3d }, outage: { target: bus, at: 3d, for: 2d }";
    assert_measures(&parked_by(back_to_back), &[(AgedOut, 10.0)]);
}

#[test]
fn it_stays_parked_if_someone_could_have_redriven_it_in_time() {
    // It ends in time; it has no end to outlast; its thirty hits are the ten events' three tries.
    for outage in ["for: 3d", "at: 0s", "for: 5d, times: 30"] {
        let outcome = parked_by(&format!("outage: {{ target: bus, {outage} }}"));
        outcome.assert_passed();
        assert_measures(&outcome, &[(Parked, 10.0)]);
    }
}

#[test]
fn poison_that_was_parked_before_the_outage_is_not_its_victim() {
    let outcome = drill(
        "events: [{ count: 1 }, { count: 1, at: 2m }]\nqueues: { dlq: {} }\nrelay: { dead_letter_to: dlq }
faults: [poison: { count: 1, for: 1s }, outage: { target: bus, at: 1m, for: 5d }]",
    );
    assert_measures(&outcome, &[(Parked, 1.0), (AgedOut, 1.0)]);
}

#[test]
fn a_worker_s_late_repeat_is_counted_if_it_comes_within_an_hour() {
    for (delay, duplicates) in [(4, 1.0), (3599, 1.0)] {
        let worker = move |context: Context| async move {
            let sqs = context.sqs();
            let url = context.queue_url("q");
            loop {
                let received =
                    sqs.receive_message().queue_url(&url).wait_time_seconds(20).send().await?;
                for message in received.messages.unwrap_or_default() {
                    publish(&context, message.body().unwrap()).await?;
                    sqs.delete_message()
                        .queue_url(&url)
                        .set_receipt_handle(message.receipt_handle)
                        .send()
                        .await?;
                    let context = context.clone();
                    tokio::spawn(async move {
                        tokio::time::sleep(Duration::from_secs(delay)).await;
                        publish(&context, &message.body.unwrap()).await
                    });
                }
            }
        };
        let yaml = "events: { count: 1 }\nqueues: { q: {} }\nrelay: { from: q, worker: {} }";
        assert_measures(
            &prepare(yaml).worker("relay", worker).run().unwrap(),
            &[(Duplicates, duplicates)],
        );
    }
}

#[test]
fn an_outage_with_a_hit_left_is_not_taken_to_refuse_everything() {
    parked_by("outage: { target: bus, for: 5d, times: 31 }").assert_passed();
    assert_measures(
        &parked_by("outage: { target: bus, for: 5d, times: 1030 }"),
        &[(AgedOut, 10.0)],
    );
}

#[test]
fn what_is_parked_ages_out_whichever_way_it_came_and_however_the_bus_refuses() {
    let outage = "faults: [outage: { target: bus, for: 5h }]";
    for pipeline in [
        format!("queues: {{ o: {{ dead_letter: {{ queue: lot, max_receives: 2 }} }}, small: {{ max_size: 1KiB }}, lot: {{ retention: 1h }} }}
relay: {{ from: o, dead_letter_to: small }}\n{outage}"),
        format!("streams: {{ o: {{}} }}\nqueues: {{ q: {{}}, lot: {{ retention: 1h }} }}\nrelay: {{ from: o, dead_letter_to: q }}
redrive: {{ from: q, to: lot, cron: {{ every: 5m }} }}\n{outage}"),
        "queues: { lot: { retention: 1h } }\nrelay: { dead_letter_to: lot }\nbus: { dialect: eventbridge }
faults: [partial_failure: { target: bus, for: 5h }]".into(),
    ] {
        let outcome = drill(&format!("events: {{ count: 4, size: 2KiB }}\n{pipeline}\nexpect: {{ healthy_parked: any }}"));
        assert_measures(&outcome, &[(AgedOut, 4.0)]);
    }
}

#[test]
fn one_failed_call_at_the_tick_does_not_excuse_the_wait_for_it() {
    let outcome = drill("events: { count: 4, for: 4m }\nqueues: { o: {}, q: {} }\nrelay: { from: o, dead_letter_to: q }
redrive: { from: q, cron: { every: 6h } }\nexpect: { recovery: 5h }
faults: [outage: { target: bus, at: 1m, for: 1m }, outage: { target: bus, by: redrive, times: 1 }]");
    assert_eq!(outcome.findings[0].measure, Recovery);
}

#[test]
fn a_drain_that_hangs_with_nothing_to_drain_does_not_age_out_what_is_parked() {
    // The pass at 1m hangs in its first receive. The one event is parked at 2m, for four days.
    let outcome = prepare(
        "events: { count: 1 }\nstreams: { orders: {} }\nqueues: { dlq: {}, lot: {} }
relay: { from: orders, dead_letter_to: dlq, rejects_to: lot }
redrive: { from: dlq, cron: { every: 1m } }
faults: [poison: { count: 1 }, pause: { target: relay, for: 2m }, outage: { target: dlq, as: hang }]",
    )
    .redrive("redrive", |context: Context| async move {
        context.sqs().receive_message().queue_url(context.queue_url("dlq")).send().await?;
        Ok(())
    });
    assert_measures(&outcome.run().unwrap(), &[(Parked, 1.0), (AgedOut, 0.0)]);
}
